//! Lines to text, with their trailing commas, blank lines and comments.

use std::collections::HashMap;
use std::iter::repeat_n;

use unicode_width::UnicodeWidthStr;

use super::INDENT;
use super::indent::Line;
use super::words::{Holds, TrailingComment, Word, holder};
use crate::TokenKind as T;

pub(super) fn print(words: &[Word], lines: &[Line]) -> String {
    let mut text = String::new();
    let mut comments = align_comments(words, lines).into_iter().peekable();
    for (number, line) in lines.iter().enumerate() {
        let first = &words[line.words.start];
        for comment in lines_above(words, line.words.start) {
            if !comment.is_empty() {
                text.extend(repeat_n(' ', INDENT * (line.level + usize::from(first.closes()))));
            }
            text.extend([comment, "\n"]);
        }
        if first.kind == T::Newline {
            break;
        }
        text.extend(repeat_n(' ', INDENT * line.level));
        text.extend(line.words.clone().flat_map(|index| spelling(words, index)));
        if let Some(placed) = comments.next_if(|placed| placed.line == number) {
            text.extend(repeat_n(' ', placed.comment.column - placed.code));
            text.push_str(placed.comment.text);
        }
        text.push('\n');
    }
    text
}

pub(super) fn width(words: &[Word], range: std::ops::Range<usize>) -> usize {
    range.flat_map(|index| spelling(words, index)).map(UnicodeWidthStr::width).sum()
}

/// A word with its space. Redundant separators are dropped, and a multi-line list gets a trailing comma.
fn spelling<'a>(words: &[Word<'a>], index: usize) -> [&'a str; 3] {
    let word = &words[index];
    let Some(next) = words.get(index + 1) else { return [""; 3] };
    let ends_list = next.closes() && holder(words, index + 1) == Holds::List && word.group.is_none();
    let is_idle = match (word.kind, holder(words, index)) {
        (T::Comma, Holds::List) => ends_list && !next.starts_line,
        (T::Comma | T::Semicolon, Holds::Slots) | (T::Semicolon, Holds::Statements) => {
            next.starts_line || matches!(next.kind, T::CloseBrace | T::Semicolon)
        }
        _ => false,
    };
    // Leaving out the first word of a line or a block could leave it empty, and so change the layout.
    if is_idle && !word.starts_line && word.within != Some(index - 1) {
        return [""; 3];
    }
    let space = if word.spaced && !word.starts_line { " " } else { "" };
    [space, word.text, if ends_list && next.starts_line && word.kind != T::Comma { "," } else { "" }]
}

/// No blank line starts or ends a file, or the inside of brackets.
fn lines_above<'a>(words: &'a [Word], index: usize) -> &'a [&'a str] {
    let word = &words[index];
    let mut above = word.above.as_slice();
    if index == 0 || words[index - 1].group.is_some() {
        above = above.strip_prefix(&[""]).unwrap_or(above);
    }
    if word.closes() || word.kind == T::Newline {
        above = above.strip_suffix(&[""]).unwrap_or(above);
    }
    above
}

struct Placed<'a> {
    line: usize,
    /// The width of the code before it.
    code: usize,
    comment: TrailingComment<'a>,
}

/// Comments that share a column keep it, and neighbours move right together if they must. Others follow one space.
fn align_comments<'a>(words: &[Word<'a>], lines: &[Line]) -> Vec<Placed<'a>> {
    let place = |(number, line): (usize, &Line)| {
        let comment = words[line.words.end - 1].comment?;
        Some(Placed { line: number, code: INDENT * line.level + width(words, line.words.clone()), comment })
    };
    let mut all: Vec<Placed> = lines.iter().enumerate().filter_map(place).collect();
    let mut sharers: HashMap<usize, usize> = HashMap::new();
    for run in
        all.chunk_by_mut(|upper, lower| upper.line + 1 == lower.line && upper.comment.column == lower.comment.column)
    {
        let least = |it: &Placed| (it.code + 1).max(if it.comment.is_padded { it.comment.column } else { 0 });
        let column = run.iter().map(least).max().unwrap_or(0);
        run.iter_mut().for_each(|placed| placed.comment.column = column);
        *sharers.entry(column).or_default() += run.len();
    }
    for placed in &mut all {
        if sharers[&placed.comment.column] == 1 {
            placed.comment.column = placed.code + 1;
        }
    }
    all
}
