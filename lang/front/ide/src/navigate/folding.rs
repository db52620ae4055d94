//! Folding ranges.

use std::ops::Range;

use cg_check::{Analysis, FileId};
use cg_syntax::ast::ItemKind;
use cg_syntax::{TokenKind as T, lex};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    /// May lie within one line. It excludes a closing bracket, which stays visible.
    pub range: Range<usize>,
    pub kind: FoldKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoldKind {
    Brackets,
    Comments,
    Imports,
}

/// Sorted by start.
pub fn folds(analysis: &Analysis, file: FileId) -> Vec<Fold> {
    let (items, range) = (analysis.items(file), |item| analysis.locate(analysis.whole(item)).range);
    let text = &analysis.source(file).text;
    let mut folds = comments(text);
    // Item by item, so that a bracket that is never closed affects no other item.
    folds.extend(items.iter().flat_map(|&item| brackets(text, range(item))));
    let imports = items.split(|&item| !matches!(analysis.tree(item).kind, ItemKind::Import(_)));
    let imports = imports.filter_map(|run| Some(range(*run.first()?).start..range(*run.last()?).end));
    folds.extend(imports.map(|range| Fold { range, kind: FoldKind::Imports }));
    folds.sort_by_key(|fold| fold.range.start);
    folds
}

fn brackets(text: &str, item: Range<usize>) -> Vec<Fold> {
    let (mut folds, mut open, mut end) = (Vec::new(), Vec::new(), item.start);
    for (kind, range) in lex(&text[item.clone()]).filter(|(kind, _)| *kind != T::Newline) {
        match kind {
            T::OpenParen | T::OpenBracket | T::OpenBrace => open.push(item.start + range.start),
            T::CloseParen | T::CloseBracket | T::CloseBrace => folds.extend(open.pop().map(|start| start..end)),
            _ => {}
        }
        end = item.start + range.end;
    }
    folds.extend(open.into_iter().map(|start| start..end));
    folds.into_iter().map(|range| Fold { range, kind: FoldKind::Brackets }).collect()
}

/// Each run of lines that hold only a comment.
fn comments(text: &str) -> Vec<Fold> {
    let (mut folds, mut starts_line, mut is_in_run) = (Vec::<Fold>::new(), true, false);
    for (kind, range) in lex(text) {
        if starts_line {
            match folds.last_mut() {
                Some(run) if kind.is_comment() && is_in_run => run.range.end = range.end,
                _ if kind.is_comment() => folds.push(Fold { range, kind: FoldKind::Comments }),
                _ => {}
            }
            is_in_run = kind.is_comment();
        }
        starts_line = kind == T::Newline;
    }
    folds
}
