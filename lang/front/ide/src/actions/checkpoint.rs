//! Writes the schemas for `let p = load("…")`, or for `let p: Model = load("…")` where there is no `Model` yet.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use cg_check::Analysis;
use cg_source::{ItemId, Name, Span, quoted};
use cg_syntax::TokenKind;
use cg_syntax::ast::{Expr, ExprKind, Node, Pattern, Statement, StatementKind, TypeKind};

use super::{Action, insertion, line_start};
use crate::headers::{point, touches};
use crate::path::words;

pub(super) fn write_schemas(
    analysis: &Analysis,
    item: ItemId,
    lines: &Range<usize>,
    schemas_of: &impl Fn(&Path) -> Option<String>,
) -> Vec<Action> {
    let offer = |node| match node {
        Node::Statement(statement) if touches(&analysis.locate(Span { item, tokens: statement.span }).range, lines) => {
            action(analysis, item, statement, schemas_of)
        }
        _ => None,
    };
    analysis.tree(item).nodes().filter_map(offer).collect()
}

fn action(
    analysis: &Analysis,
    item: ItemId,
    statement: &Statement,
    schemas_of: &impl Fn(&Path) -> Option<String>,
) -> Option<Action> {
    let StatementKind::Let { pattern: Pattern::Name(binding), ty, value, .. } = &statement.kind else { return None };
    let (path, file) = (loaded_path(value)?, analysis.file_of(item));
    let taken: BTreeSet<Name> = analysis.visible_names(file, None).into_iter().map(|it| it.name).collect();
    let wanted = match ty.as_ref().map(|ty| &ty.kind) {
        None => None,
        Some(TypeKind::Named { module: None, name, arguments, shape: None })
            if arguments.is_empty()
                && !taken.contains(&name.name)
                && cg_types::Storage::named(&name.name).is_none() =>
        {
            Some(&name.name)
        }
        Some(_) => return None,
    };
    let printed = schemas_of(&cg_types::locate(analysis.path(file).parent()?, path))?;
    let (schemas, root) = renamed(&printed, wanted, taken)?;

    let mut edits = vec![above(analysis, item, &schemas)];
    edits.extend(wanted.is_none().then(|| insertion(point(analysis, item, binding.span.end), format!(": {root}"))));
    let whole = analysis.locate(Span { item, tokens: statement.span }).range;
    let error = analysis.item_diagnostics(item).into_iter().find(|it| it.is_error() && touches(&it.at.range, &whole));
    Some(Action {
        title: format!("Write the schema for `{path}`"),
        resolves: error.map(|it| (it.code, it.at.range)),
        edits,
    })
}

fn loaded_path(value: &Expr) -> Option<&Name> {
    let ExprKind::Call { callee, args, .. } = &value.kind else { return None };
    match (&callee.kind, &args.first()?.value.kind) {
        (ExprKind::Name(name), ExprKind::String(path)) if name == "load" => Some(path),
        _ => None,
    }
}

/// Renames the printed schemas to avoid `taken`. Returns their text and the name of the root, which is the last.
fn renamed(printed: &str, root: Option<&Name>, mut taken: BTreeSet<Name>) -> Option<(String, String)> {
    // The doc comment says how to load it, which the file already does.
    let printed: String = printed.split_inclusive('\n').filter(|line| !line.starts_with("##")).collect();
    let words = words(&printed);
    let declarations = words.windows(2).filter(|it| it[0].0.kind == TokenKind::Schema && it[1].0.kind.is_name());
    let declared: Vec<Name> = declarations.map(|pair| pair[1].0.name()).collect();
    let mut names = BTreeMap::new();
    for old in declared.iter().rev() {
        let wish = root.filter(|_| names.is_empty()).unwrap_or(old);
        let mut choices = std::iter::once(wish.clone()).chain((2..).map(|number| format!("{wish}{number}").into()));
        names.insert(old, quoted(&choices.find(|name| taken.insert(name.clone()))?));
    }
    let (mut text, mut copied) = (String::new(), 0);
    for pair in words.windows(2).filter(|pair| pair[1].0.kind != TokenKind::Colon) {
        let (token, range) = &pair[0];
        if let Some(new) = names.get(&token.name()) {
            text.extend([&printed[copied..range.start], new]);
            copied = range.end;
        }
    }
    Some((text + &printed[copied..], names.remove(declared.last()?)?))
}

/// Puts `schemas` above `item` and its comments, or at the end if it shares its line with another.
fn above(analysis: &Analysis, item: ItemId, schemas: &str) -> (Range<usize>, String) {
    let whole = analysis.locate(analysis.whole(item));
    let text = &whole.source.text;
    let start = line_start(text, whole.range.start);
    if !text[start..whole.range.start].trim().is_empty() {
        return insertion(text.len(), format!("\n{schemas}"));
    }
    let comments = text[..start].split_inclusive('\n').rev().take_while(|line| line.trim_start().starts_with('#'));
    insertion(start - comments.map(str::len).sum::<usize>(), format!("{schemas}\n"))
}
