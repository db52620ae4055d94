//! What checking an item has to say: errors, warnings, and notes for editors.

use std::mem;

use cg_source::{Code, Diagnostic};

use crate::interface::Note;

/// Proof that an error has been reported.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reported;

#[derive(Default)]
pub(crate) struct Diagnostics {
    found: Vec<Diagnostic>,
    /// The warnings that `@allow` silences here.
    allowed: Vec<Code>,
    failed: bool,
    /// Kept only when an editor or `--types` asks.
    notes: Option<Vec<Note>>,
}

pub(crate) struct Snapshot {
    found: usize,
    notes: usize,
    failed: bool,
}

impl Diagnostics {
    pub fn report(&mut self, diagnostic: Diagnostic) -> Reported {
        // The same mistake may be met twice, as in a port's type and then in its default.
        if self.found.last() != Some(&diagnostic) {
            self.found.push(diagnostic);
        }
        self.fail_quietly()
    }

    /// Records a failure whose cause is reported elsewhere.
    pub fn fail_quietly(&mut self) -> Reported {
        self.failed = true;
        Reported
    }

    /// Whether anything failed, so that the IR is incomplete.
    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// Reports a warning or a hint, unless it is allowed.
    pub fn warn(&mut self, diagnostic: Diagnostic) {
        if !self.allows(diagnostic.code) {
            self.found.push(diagnostic);
        }
    }

    pub fn allows(&self, code: Code) -> bool {
        self.allowed.contains(&code)
    }

    pub fn allow(&mut self, code: Code) {
        self.allowed.push(code);
    }

    pub fn allowed_count(&self) -> usize {
        self.allowed.len()
    }

    pub fn truncate_allowed(&mut self, count: usize) {
        self.allowed.truncate(count);
    }

    pub fn count(&self) -> usize {
        self.found.len()
    }

    /// All but the first `count`, to be reworded.
    pub fn since(&mut self, count: usize) -> &mut [Diagnostic] {
        &mut self.found[count..]
    }

    pub fn retain(&mut self, keep: impl FnMut(&Diagnostic) -> bool) {
        self.found.retain(keep);
    }

    pub fn take(&mut self) -> Vec<Diagnostic> {
        mem::take(&mut self.found)
    }

    pub fn keeps_notes(&self) -> bool {
        self.notes.is_some()
    }

    pub fn note(&mut self, note: impl FnOnce() -> Note) {
        if let Some(notes) = &mut self.notes {
            notes.push(note());
        }
    }

    /// With `None`, no notes are kept from now on.
    pub fn replace_notes(&mut self, notes: Option<Vec<Note>>) -> Option<Vec<Note>> {
        mem::replace(&mut self.notes, notes)
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot { found: self.found.len(), notes: self.notes.as_ref().map_or(0, Vec::len), failed: self.failed }
    }

    pub fn roll_back(&mut self, to: Snapshot) {
        self.found.truncate(to.found);
        self.notes.iter_mut().for_each(|notes| notes.truncate(to.notes));
        self.failed = to.failed;
    }

    /// For a part of the item that is checked on its own, and then joined.
    pub fn fork(&mut self) -> Diagnostics {
        Diagnostics { found: Vec::new(), allowed: self.allowed.clone(), failed: self.failed, notes: self.notes.take() }
    }

    pub fn join(&mut self, part: Diagnostics) {
        self.found.extend(part.found);
        self.notes = part.notes;
    }
}
