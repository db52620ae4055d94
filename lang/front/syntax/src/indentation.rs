//! What indentation says about brackets, and brackets about indentation.

use std::ops::Range;

use crate::{TokenKind as T, lex};

/// How many lines of `text` have a bracket that is still open at its end.
pub fn open_lines(text: &str) -> usize {
    let (mut open, mut line) = (Vec::new(), 0);
    for (kind, _) in lex(text) {
        match kind {
            T::Newline => line += 1,
            _ if kind.is_opener() => open.push(line),
            _ if kind.is_closer() => _ = open.pop(),
            _ => {}
        }
    }
    open.dedup();
    open.len()
}

/// In an item that lacks a `}`, the first `{` whose partner is indented less than its own line. That `}` belongs to an
/// outer block, so this is the one that was left open. `item` starts at the start of a line.
pub fn unclosed_brace(item: &str) -> Option<Range<usize>> {
    let (mut open, mut line_start, mut indent) = (Vec::new(), 0, None);
    for (kind, range) in lex(item) {
        let (starts_line, own) = (indent.is_none(), *indent.get_or_insert(range.start - line_start));
        match kind {
            T::Newline => (line_start, indent) = (range.end, None),
            T::OpenBrace => open.push((range, own)),
            T::CloseBrace if let Some((brace, _)) = open.pop().filter(|(_, outer)| starts_line && own < *outer) => {
                return Some(brace);
            }
            _ => {}
        }
    }
    None
}
