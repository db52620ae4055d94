//! Code actions: quick fixes and generated code.

mod checkpoint;
mod fixes;
mod missing_graphs;
mod signature;

use std::ops::Range;
use std::path::Path;

use cg_check::{Analysis, FileId};
use cg_source::Code;

use crate::headers::items_in;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub title: String,
    /// The diagnostic that it fixes.
    pub resolves: Option<(Code, Range<usize>)>,
    /// Byte ranges and their replacements, in source order.
    pub edits: Vec<(Range<usize>, String)>,
}

/// The actions for the lines that `selection` touches, with fixes first.
///
/// `schemas_of` gives what `cg schema` prints for the file at a path.
pub fn actions(
    analysis: &Analysis,
    file: FileId,
    selection: Range<usize>,
    schemas_of: impl Fn(&Path) -> Option<String>,
) -> Vec<Action> {
    let text = &analysis.source(file).text;
    let lines = line_start(text, selection.start)..line_end(text, selection.end);
    let mut actions = Vec::new();
    for item in items_in(analysis, file, &lines) {
        actions.extend(fixes::fixes(analysis, item, &lines));
        actions.extend(missing_graphs::add(analysis, item));
        actions.extend(checkpoint::write_schemas(analysis, item, &lines, &schemas_of));
        actions.extend(signature::write_out(analysis, item, &lines));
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
