//! How an entry of several lines is laid out while it is typed: its margin, and the keys that indent it.
//!
//! The line editor has no continuation prompt. So each later line starts with a margin of spaces, which is drawn as one.

use std::sync::{Arc, Mutex, PoisonError};

use rustyline::{Cmd, ConditionalEventHandler, Event, EventContext, KeyCode, RepeatCount};

use super::input::is_unfinished;
use super::panics;

pub const INDENT: &str = "    ";
/// A line end, and a margin as wide as the prompt.
pub const MARGIN: &str = "\n    ";
pub const CONTINUATION: &str = "... ";

/// A paste has none.
pub fn has_margins(entry: &str) -> bool {
    entry.matches('\n').count() == entry.matches(MARGIN).count()
}

pub fn with_margins(entry: &str) -> String {
    entry.replace('\n', MARGIN)
}

pub fn without_margins(entry: &str) -> String {
    if has_margins(entry) { entry.replace(MARGIN, "\n") } else { entry.to_owned() }
}

/// The margin and the indentation of the line after `before`.
fn next_line(entry: &str, before: &str) -> String {
    let margin = if has_margins(entry) { MARGIN } else { "\n" };
    margin.to_owned() + &INDENT.repeat(cg_syntax::open_lines(before))
}

/// Enter adds a line inside a block, and at the end of an entry that is not finished.
pub struct Enter;

impl ConditionalEventHandler for Enter {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (entry, (before, after)) = (context.line(), context.line().split_at(context.pos()));
        // Two empty lines end any entry, so that a stray bracket is reported instead of waiting for more input.
        let is_abandoned = entry[entry.trim_end().len()..].matches('\n').count() >= 2;
        // An entry that cannot be cut goes to the session, which reports the same error.
        let goes_on = !is_abandoned && panics::catch(|| is_unfinished(entry)).unwrap_or(false);
        let is_inside = entry.contains('\n') && !after.trim().is_empty();
        Some(if goes_on || is_inside { Cmd::Insert(1, next_line(entry, before)) } else { Cmd::AcceptLine })
    }
}

/// A closing bracket that starts a line takes the indentation of the line that opened it. No command of the editor
/// both deletes and inserts before the cursor, so this leaves the edit as the one completion, and asks for that.
#[derive(Clone, Default)]
pub struct Closer(Arc<Mutex<Option<(usize, String)>>>);

impl Closer {
    /// Where the replaced text starts, and what takes its place.
    pub fn take(&self) -> Option<(usize, String)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl ConditionalEventHandler for Closer {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let KeyCode::Char(bracket) = event.get(0)?.0 else { return None };
        let (above, _) = context.line()[..context.pos()].rsplit_once('\n').filter(|(_, own)| own.trim().is_empty())?;
        let line = next_line(context.line(), &format!("{above}{bracket}"));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((above.len(), format!("{line}{bracket}")));
        Some(Cmd::Complete)
    }
}
