//! Find references.

use std::collections::HashSet;

use cg_check::{Analysis, FileId};
use cg_source::{Location, Span, TokenSpan};
use cg_syntax::ast::ItemKind;

use super::occurrences::occurrences;
use super::symbol::{Access, Occurrence, SymbolKind, reachable_items};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub at: Location,
    pub access: Access,
}

/// Looks in `file`, in `others`, and in all that they import. In the library, it finds only declarations. In text that
/// does not parse, it gives every use of the same name.
pub fn references(analysis: &Analysis, file: FileId, offset: usize, others: &[FileId]) -> Vec<Reference> {
    let cursor = Occurrence::at(analysis, file, offset);
    let mut found = located(analysis, cursor.as_ref().map(|cursor| everywhere(analysis, cursor, others)));
    let unread = cursor.iter().flat_map(|cursor| unparsed(analysis, cursor, others));
    found.extend(unread.map(|at| Reference { at, access: Access::Read }));
    found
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

/// Where the cursor's name stands in text that does not parse, so that nothing says what it means there.
pub(super) fn unparsed(analysis: &Analysis, cursor: &Occurrence, others: &[FileId]) -> Vec<Location> {
    let home = cursor.meaning.as_ref().and_then(|it| it.span()).unwrap_or(cursor.span);
    let is_local = !matches!(analysis.tree(home.item).kind, ItemKind::Statement(_))
        && cursor.meaning.as_ref().is_some_and(|it| matches!(it.kind, SymbolKind::Let | SymbolKind::Var));
    let items = reachable_items(analysis, others.iter().copied().chain([analysis.file_of(cursor.span.item)]));
    let mut found = Vec::new();
    for item in items.into_iter().filter(|&item| (item == home.item || !is_local) && analysis.has_syntax_errors(item)) {
        let understood = HashSet::<u32>::from_iter(occurrences(analysis, item).iter().map(|it| it.span.tokens.start));
        let names =
            (0..).zip(analysis.tokens(item).iter()).filter(|(_, it)| it.kind.is_name() && it.name() == cursor.name);
        let locate = |(start, _)| analysis.locate(Span { item, tokens: TokenSpan { start, end: start + 1 } });
        found.extend(names.filter(|(at, _)| !understood.contains(at)).map(locate));
    }
    found
}

fn located(analysis: &Analysis, found: Option<Vec<Occurrence>>) -> Vec<Reference> {
    found.into_iter().flatten().map(|it| Reference { at: analysis.locate(it.span), access: it.access }).collect()
}
