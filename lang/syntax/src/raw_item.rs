//! One item's tokens, and the way back from them to bytes.

use std::ops::Range;

use cg_source::{Name, Span};

use crate::{Token, TokenKind as T};

/// An item or a top-level statement, with its attributes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RawItem {
    /// The same whatever the spacing, blank lines and comments.
    pub tokens: Vec<Token>,
    /// The bytes of each token in the text.
    pub ranges: Vec<Range<u32>>,
    /// The `##` lines above it, without their markers.
    pub doc: String,
}

impl RawItem {
    /// The bytes of `span`, clamped to this item.
    pub fn range(&self, span: Span) -> Range<usize> {
        let end = self.ranges.len().min(span.end as usize);
        let start = self.ranges.len().min(span.start as usize);
        if start < end {
            return self.ranges[start].start as usize..self.ranges[end - 1].end as usize;
        }
        let point = match start.checked_sub(1) {
            Some(before) => self.ranges[before].end,
            None => self.ranges.first().map_or(0, |first| first.start),
        };
        point as usize..point as usize
    }

    /// Its keyword and first name, which identify it across edits; `(None, "")` if it declares nothing.
    pub fn key(&self) -> (Option<T>, Name) {
        let kind = |index: usize| self.tokens.get(index).map_or(T::Newline, |token| token.kind);
        let mut start = 0;
        while let Some(end) = attribute_end(start, kind) {
            start = end;
        }
        if !starts_item(kind(start), kind(start + 1)) && !matches!(kind(start), T::Let | T::Var) {
            return (None, Name::default());
        }
        let name = self.tokens[start + 1..].iter().find(|token| token.kind.is_name() || token.kind == T::String);
        (Some(kind(start)), name.map(Token::name).unwrap_or_default())
    }
}

pub(crate) fn starts_item(first: T, second: T) -> bool {
    // `dim < 3` compares a value that is called `dim`.
    let opens_generics = matches!(second, T::Less | T::OpenAngle) && first != T::Dim;
    first.is_item_keyword() && (second.is_name() || second == T::String || opens_generics)
}

/// The index just past the attribute at `start`, if a well-formed one is there.
pub(crate) fn attribute_end(start: usize, kind: impl Fn(usize) -> T) -> Option<usize> {
    if kind(start) != T::At || kind(start + 1) != T::Name {
        return None;
    }
    if kind(start + 2) != T::OpenParen {
        return Some(start + 2);
    }
    let close = (start + 3..)
        .find(|&index| !kind(index).is_word() && !matches!(kind(index), T::Minus | T::Comma | T::Number))?;
    (kind(close) == T::CloseParen).then_some(close + 1)
}
