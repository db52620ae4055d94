//! One item's tokens, and the way back from them to bytes.

use std::ops::Range;
use std::sync::Arc;

use cg_source::{Name, TokenSpan};

use crate::{Token, TokenKind as T};

/// An item or a top-level statement, with its attributes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawItem {
    /// The same whatever the spacing, blank lines and comments. Never empty.
    pub tokens: Arc<[Token]>,
    /// Its first byte in the text.
    pub start: usize,
    /// The bytes of each token, counted from `start`, so that an edit above moves the item in one step.
    ranges: Box<[Range<u32>]>,
    /// The `##` lines above it, without their markers.
    pub doc: String,
    /// Whether cutting can restart here: the text before this item and the text from it on are cut independently.
    pub(crate) is_anchor: bool,
}

impl RawItem {
    pub(crate) fn new(tokens: Arc<[Token]>, ranges: &[Range<u32>]) -> RawItem {
        let start = ranges[0].start;
        let ranges = ranges.iter().map(|range| range.start - start..range.end - start).collect();
        RawItem { tokens, start: start as usize, ranges, doc: String::new(), is_anchor: false }
    }

    /// The bytes of each token in the text.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.ranges.iter().map(|range| self.start + range.start as usize..self.start + range.end as usize)
    }

    /// The same text as the value of `let _ =`, whose tokens take no room in it.
    pub fn bound_to_underscore(self) -> RawItem {
        let lead = [(T::Let, "let"), (T::Name, "_"), (T::Assign, "=")].map(|(kind, text)| Token::new(kind, text));
        let ranges = lead.iter().map(|_| 0..0).chain(self.ranges).collect();
        RawItem { tokens: lead.into_iter().chain(self.tokens.iter().cloned()).collect(), ranges, ..self }
    }

    /// With `statement`, which was cut from the text at `offset`, in the place of the tokens `old`. A line end follows
    /// those, and the text after it has moved by `shift`.
    pub(crate) fn with_statement(
        &self,
        old: Range<usize>,
        statement: &RawItem,
        offset: usize,
        shift: isize,
    ) -> RawItem {
        let moved = |range: &Range<u32>, by: isize| {
            range.start.strict_add_signed(by as i32)..range.end.strict_add_signed(by as i32)
        };
        let own = statement.ranges.iter().map(|range| moved(range, (offset + statement.start - self.start) as isize));
        let end = own.clone().next_back().map_or(0, |range| range.end);
        let rest = self.ranges[old.end + 1..].iter().map(|range| moved(range, shift));
        let ranges = self.ranges[..old.start].iter().cloned().chain(own).chain(std::iter::once(end..end)).chain(rest);
        let tokens = self.tokens[..old.start].iter().chain(&*statement.tokens).chain(&self.tokens[old.end..]);
        RawItem { tokens: tokens.cloned().collect(), ranges: ranges.collect(), doc: self.doc.clone(), ..*self }
    }

    pub fn whole(&self) -> TokenSpan {
        TokenSpan { start: 0, end: self.tokens.len() as u32 }
    }

    /// The bytes of `span`, clamped to this item.
    pub fn range(&self, span: TokenSpan) -> Range<usize> {
        let end = self.ranges.len().min(span.end as usize);
        let start = self.ranges.len().min(span.start as usize);
        if start < end {
            return self.start + self.ranges[start].start as usize..self.start + self.ranges[end - 1].end as usize;
        }
        let point = self.start + start.checked_sub(1).map_or(0, |before| self.ranges[before].end as usize);
        point..point
    }

    /// The last token that starts at or before a byte of the text.
    pub fn token_at(&self, offset: usize) -> Option<TokenSpan> {
        let end = self.ranges.partition_point(|range| self.start + range.start as usize <= offset) as u32;
        Some(TokenSpan { start: end.checked_sub(1)?, end })
    }
}

/// An item's keyword and first name, which identify it across edits; `(None, "")` if it declares nothing.
pub fn key(tokens: &[Token]) -> (Option<T>, Name) {
    let kind = |index: usize| tokens.get(index).map_or(T::Newline, |token| token.kind);
    let mut start = 0;
    while let Some(end) = attribute_end(start, kind) {
        start = end;
    }
    if !starts_item(kind(start), kind(start + 1)) && !matches!(kind(start), T::Let | T::Var) {
        return (None, Name::default());
    }
    let name = tokens[start + 1..].iter().find(|token| token.kind.is_name() || token.kind == T::String);
    (Some(kind(start)), name.map(Token::name).unwrap_or_default())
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
