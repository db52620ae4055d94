//! The text of an f-string, between its holes.

use crate::TokenKind as T;

/// Reads from just after the `f` that opens an f-string. Gives the token's kind and its further length.
pub(super) fn head(rest: &str) -> (T, usize) {
    piece(rest, 1, [T::FormatHead, T::String])
}

/// Reads from just after the `:` or the `}` that ends a hole's expression.
pub(super) fn after_hole(opening: &str, rest: &str) -> (T, usize) {
    let start = match rest.find(['}', '"', '\r', '\n']) {
        _ if opening == "}" => 0,
        Some(end) if rest[end..].starts_with('}') => end + 1,
        _ => return (T::Unterminated, super::line_length(rest)),
    };
    piece(rest, start, [T::FormatMiddle, T::FormatTail])
}

/// The text from `at` goes on to the next hole or to the closing quote, for which these are the kinds.
fn piece(rest: &str, mut at: usize, [before_hole, at_end]: [T; 2]) -> (T, usize) {
    loop {
        at += match rest.as_bytes()[at..] {
            [] | [b'\r' | b'\n', ..] => return (T::Unterminated, at),
            [b'"', ..] => return (at_end, at + 1),
            [b'\\', b'u', b'{', ..] => 3,
            [b'{', b'{', ..] | [b'\\', b'\\' | b'"', ..] => 2,
            [b'{', ..] => return (before_hole, at + 1),
            _ => 1,
        };
    }
}
