//! `textDocument/foldingRange`.

use std::cmp::Reverse;

use cg_ide::{Fold, FoldKind};
use tower_lsp::lsp_types::{FoldingRange, FoldingRangeKind, Range, TextDocumentIdentifier};

use crate::capabilities::allows;
use crate::documents::Documents;

pub fn folding(documents: &Documents, document: TextDocumentIdentifier) -> Option<Vec<FoldingRange>> {
    let (analysis, file, lines) = documents.opened(&document)?;
    let whole_lines = |Fold { range, kind }| {
        let Range { start, end } = lines.range(&range);
        let kind = match kind {
            FoldKind::Brackets => None,
            FoldKind::Comments => Some(FoldingRangeKind::Comment),
            FoldKind::Imports => Some(FoldingRangeKind::Imports),
        };
        let kind = kind.filter(|kind| allows(&documents.client.folding_kinds, kind));
        FoldingRange { start_line: start.line, end_line: end.line, kind, ..FoldingRange::default() }
    };
    let mut folds: Vec<_> = cg_ide::folds(analysis, file).into_iter().map(whole_lines).collect();
    folds.retain(|fold| fold.start_line < fold.end_line);
    // A line has one fold: the longest that starts on it.
    folds.sort_by_key(|fold| (fold.start_line, Reverse(fold.end_line)));
    folds.dedup_by_key(|fold| fold.start_line);
    folds.truncate(documents.client.folding_limit.unwrap_or(usize::MAX));
    Some(folds)
}
