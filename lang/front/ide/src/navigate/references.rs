//! Find references.

use cg_check::{Analysis, FileId};
use cg_source::Location;

use super::symbol::{Access, Occurrence, reachable_items};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub at: Location,
    pub access: Access,
}

/// Looks in `file`, in `others`, and in all that they import. In the library, it finds only declarations.
pub fn references(analysis: &Analysis, file: FileId, offset: usize, others: &[FileId]) -> Vec<Reference> {
    let cursor = Occurrence::at(analysis, file, offset);
    located(analysis, cursor.map(|cursor| everywhere(analysis, &cursor, others)))
}

/// The references in `file` alone.
pub fn highlights(analysis: &Analysis, file: FileId, offset: usize) -> Vec<Reference> {
    let cursor = Occurrence::at(analysis, file, offset);
    located(analysis, cursor.map(|cursor| cursor.others_in(analysis, analysis.items(file).iter().copied())))
}

pub(super) fn everywhere(analysis: &Analysis, cursor: &Occurrence, others: &[FileId]) -> Vec<Occurrence> {
    let files = others.iter().copied().chain([analysis.file_of(cursor.span.item)]);
    let mut found = cursor.others_in(analysis, reachable_items(analysis, files));
    found.retain(|it| it.access == Access::Declare || !analysis.is_library(analysis.file_of(it.span.item)));
    found
}

fn located(analysis: &Analysis, found: Option<Vec<Occurrence>>) -> Vec<Reference> {
    found.into_iter().flatten().map(|it| Reference { at: analysis.locate(it.span), access: it.access }).collect()
}
