//! Semantic highlighting of names. Keywords, literals and comments are left to an editor's grammar.

use std::ops::Range;

use cg_check::{Analysis, FileId};

use super::occurrences::occurrences;
use super::symbol::{Access, Occurrence, SymbolKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassifiedName {
    pub range: Range<usize>,
    pub kind: SymbolKind,
    pub access: Access,
    pub is_built_in: bool,
}

/// In the order of the text.
pub fn classify(analysis: &Analysis, file: FileId) -> Vec<ClassifiedName> {
    let classified = |Occurrence { span, name, access, meaning }| {
        let at = analysis.locate(span);
        // An import's path stays a string.
        let meaning = meaning.filter(|_| at.text().trim_matches('`') == name)?;
        Some(ClassifiedName { range: at.range, kind: meaning.kind, access, is_built_in: meaning.is_built_in(analysis) })
    };
    analysis.items(file).iter().flat_map(|&item| occurrences(analysis, item)).filter_map(classified).collect()
}
