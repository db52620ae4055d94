//! The fixes that diagnostics carry.

use std::ops::Range;
use std::sync::Arc;

use cg_check::Analysis;
use cg_source::{Diagnostic, Edit, ItemId, Location};

use super::{Action, insertion};
use crate::headers::touches;

/// A fix whose result is longer than this has the diagnostic's help for a title.
const TITLE_BYTES: usize = 60;

pub(super) fn fixes(analysis: &Analysis, item: ItemId, lines: &Range<usize>) -> Vec<Action> {
    let mut diagnostics = analysis.item_diagnostics(item);
    diagnostics.retain(|diagnostic| touches(&diagnostic.at.range, lines));
    analysis.try_fixes(analysis.file_of(item), &mut diagnostics);
    diagnostics.into_iter().filter_map(fix).collect()
}

fn fix(Diagnostic { code, at, message, help, fix, .. }: Diagnostic<Location>) -> Option<Action> {
    let fix = fix.filter(|edits| edits.iter().all(|(edited, _)| Arc::ptr_eq(&edited.source, &at.source)))?;
    let result = if let [(edited, edit)] = &fix[..] { edit.apply(edited.text()) } else { String::new() };
    let is_quotable = (1..=TITLE_BYTES).contains(&result.trim().len()) && !result.contains(['`', '\n']);
    let title = if is_quotable { format!("Write `{}`", result.trim()) } else { capitalised(&help.unwrap_or(message)) };
    let mut edits = Vec::new();
    for (Location { range, .. }, edit) in fix {
        match edit {
            Edit::Replace(new) => edits.push((range, new)),
            Edit::Surround { before, after } => {
                edits.extend([insertion(range.start, before), insertion(range.end, after)]);
            }
        }
    }
    edits.retain(|(range, new)| !range.is_empty() || !new.is_empty());
    Some(Action { title, resolves: Some((code, at.range)), edits })
}

fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
