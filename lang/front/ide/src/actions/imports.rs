//! For an unknown name: adds the `import` that it needs, or says which import it is in.

use std::path::Path;

use cg_check::{Analysis, FileId, NameKind, STANDARD_LIBRARY};
use cg_source::{Code, Diagnostic, Location};
use cg_syntax::ast::ItemKind;

use super::{Action, insertion, line_end};
use crate::path::spelling;

pub(super) fn find(
    analysis: &Analysis,
    file: FileId,
    unknown: &Diagnostic<Location>,
    exists: impl Fn(&Path) -> bool,
) -> Vec<Action> {
    let (name, at) = (unknown.at.text(), unknown.at.range.clone());
    let action = |title: String, edits| Action { title, resolves: Some((Code::UnknownName, at.clone())), edits };
    let import = |path: &str| import_of(analysis, file, path);
    let modules = STANDARD_LIBRARY.iter().map(|&(path, text)| (path, path.trim_start_matches("std/"), text));
    if unknown.at.source.text[at.end..].starts_with('.') {
        let neighbour = Some(format!("{name}.cg")).filter(|it| exists(&analysis.path(file).with_file_name(it)));
        let standard = modules.filter(|(_, stem, _)| *stem == name).map(|(path, ..)| path.to_owned());
        let add = |path: String| action(format!("Add `import \"{path}\"`"), vec![import(&path)]);
        return neighbour.into_iter().chain(standard).map(add).collect();
    }
    let qualified = |module: &str| insertion(at.start, format!("{}.", spelling(module)));
    let (members, mut actions) = (analysis.members(file), Vec::new());
    for member in &members {
        if let NameKind::Item(item) = member.kind
            && analysis.imported(item).is_some_and(|it| analysis.members(it).iter().any(|it| it.name == name))
        {
            actions.push(action(format!("Write `{}.{name}`", member.name), vec![qualified(&member.name)]));
        }
    }
    let declares = |text: &str| {
        let declared = text
            .lines()
            .filter_map(|line| line.split([' ', '(', '<']).nth(1).filter(|_| !line.starts_with([' ', '#'])));
        declared.into_iter().any(|it| it == name)
    };
    for (path, stem, _) in modules.filter(|(_, stem, text)| declares(text) && members.iter().all(|it| it.name != *stem))
    {
        actions
            .push(action(format!("Import \"{path}\", and write `{stem}.{name}`"), vec![import(path), qualified(stem)]));
    }
    actions
}

/// After the last import, or else after the comment that opens the file.
fn import_of(analysis: &Analysis, file: FileId, path: &str) -> (std::ops::Range<usize>, String) {
    let (text, items) = (&analysis.source(file).text, analysis.items(file));
    let extent = |item: &_| analysis.locate(analysis.whole(*item)).range;
    if let Some(last) = items.iter().rfind(|&&item| matches!(analysis.tree(item).kind, ItemKind::Import(_))) {
        return insertion(line_end(text, extent(last).end), format!("\nimport \"{path}\""));
    }
    let above = &text[..items.first().map_or(0, |first| extent(first).start)];
    let start = ["\n\n", "\n\r\n"].iter().find_map(|gap| Some(above.rfind(gap)? + gap.len()));
    insertion(start.unwrap_or(text.len() - text.trim_start_matches('\u{feff}').len()), format!("import \"{path}\"\n\n"))
}
