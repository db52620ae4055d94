//! Code actions: quick fixes and generated code.

mod checkpoint;
mod declarations;
mod derivatives;
mod extract;
mod fixes;
mod imports;
mod inline;
mod missing_graphs;
mod missing_slots;
mod signature;

use std::ops::Range;
use std::path::Path;

use cg_check::{Analysis, FileId, Trial};
use cg_source::Code;

use crate::headers::{items_in, touches};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub title: String,
    /// The diagnostic that it fixes.
    pub resolves: Option<(Code, Range<usize>)>,
    /// Byte ranges and their replacements, in source order.
    pub edits: Vec<(Range<usize>, String)>,
}

impl Action {
    fn applied(&self, text: &str) -> String {
        let (mut edits, mut text) = (Vec::from_iter(&self.edits), text.to_owned());
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        edits.into_iter().rev().for_each(|(range, new)| text.replace_range(range.clone(), new));
        text
    }
}

/// The actions for the lines that `selection` touches, with fixes first.
///
/// `schemas_of` gives what `cg schema` prints for the file at a path, and `exists` whether there is one.
pub fn actions(
    analysis: &Analysis,
    file: FileId,
    selection: Range<usize>,
    schemas_of: impl Fn(&Path) -> Option<String>,
    exists: impl Fn(&Path) -> bool,
) -> Vec<Action> {
    let text = &analysis.source(file).text;
    let lines = line_start(text, selection.start)..line_end(text, selection.end);
    let (mut actions, mut untried) = (Vec::new(), Vec::new());
    for item in items_in(analysis, file, &lines) {
        actions.extend(fixes::fixes(analysis, item, &lines));
        actions.extend(missing_graphs::add(analysis, item));
        actions.extend(checkpoint::write_schemas(analysis, item, &lines, &schemas_of));
        actions.extend(signature::write_out(analysis, item, &lines));
        for error in analysis.item_diagnostics(item).iter().filter(|it| touches(&it.at.range, &lines)) {
            untried.extend(declarations::add_generics(analysis, item, error));
            match error.code {
                Code::UnknownName => untried.extend(imports::find(analysis, file, error, &exists)),
                Code::NotAssignable => untried.extend(declarations::make_var(analysis, item, error)),
                Code::BadArguments => untried.extend(missing_slots::add(analysis, item, error)),
                _ => {}
            }
        }
    }
    match selection.is_empty() {
        true => untried.extend(inline::inline(analysis, file, selection.start)),
        false => untried.extend(extract::candidates(analysis, file, &selection)),
    }
    let mut trial = analysis.trial(file);
    for action in untried {
        // A fix may uncover mistakes that the one it mends has hidden. A rewrite has to leave all as it was.
        let is_sound = |trial: &mut Trial| action.resolves.is_some() || trial.is_no_worse(action.applied(text));
        if actions.iter().all(|it: &Action| it.title != action.title) && is_sound(&mut trial) {
            actions.push(action);
        }
    }
    let distance = |at: &Range<usize>| at.start.saturating_sub(selection.end) + selection.start.saturating_sub(at.end);
    actions.sort_by_key(|action| action.resolves.as_ref().map_or(usize::MAX, |(_, at)| distance(at)));
    for action in &mut actions {
        action.edits.sort_by_key(|(range, _)| (range.start, range.end));
        if text[line_end(text, 0)..].starts_with("\r\n") {
            action.edits.iter_mut().for_each(|(_, new)| *new = new.replace('\n', "\r\n"));
        }
    }
    actions
}

fn insertion(offset: usize, text: String) -> (Range<usize>, String) {
    (offset..offset, text)
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..text.floor_char_boundary(offset)].rfind(['\n', '\r']).map_or(0, |end| end + 1)
}

fn line_end(text: &str, offset: usize) -> usize {
    let offset = text.floor_char_boundary(offset);
    text[offset..].find(['\n', '\r']).map_or(text.len(), |length| offset + length)
}
