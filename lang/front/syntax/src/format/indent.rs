//! Groups words into lines, and gives each its level of indentation.

use std::ops::Range;

use super::words::{Holds, Word, holder};
use crate::TokenKind as T;

pub(super) struct Line {
    pub words: Range<usize>,
    pub level: usize,
}

/// The levels that matter inside one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Frame {
    closer: usize,
    inside: usize,
    /// The level of the line on which the current statement or element started.
    element: usize,
    /// The level of the line on which the header of the next block started.
    header: usize,
}

pub(super) fn lines(words: &[Word]) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    let (mut frame, mut outer) = (Frame::default(), Vec::new());
    let (mut level, mut head) = (0, T::Newline);
    for (index, word) in words.iter().enumerate() {
        let holds = holder(words, index);
        let starts_element = word.starts_statement
            || word.within == Some(index - 1)
            || holds == Holds::List && words[index - 1].kind == T::Comma;
        if word.starts_line {
            level = match word.kind {
                _ if word.closes() => frame.closer,
                _ if starts_element || holds == Holds::One => frame.inside,
                T::OpenBrace => frame.header,
                T::Else if matches!(head, T::If | T::Else | T::CloseBrace) => level,
                _ => frame.inside.max(frame.element + 1),
            };
            head = word.kind;
            lines.push(Line { words: index..index, level });
        }
        if let Some(line) = lines.last_mut() {
            line.words.end = index + 1;
        }
        if starts_element {
            frame.element = level;
        }
        if starts_element || matches!(word.kind, T::If | T::Else) {
            frame.header = level;
        }
        if word.group.is_some() {
            let closer = if word.kind == T::OpenBrace { frame.header } else { level };
            outer.push(std::mem::replace(&mut frame, Frame { closer, inside: closer + 1, ..Frame::default() }));
        } else if word.closes() {
            frame = outer.pop().unwrap_or_default();
        }
    }
    lines
}
