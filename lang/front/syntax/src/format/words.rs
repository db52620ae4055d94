//! A text as the formatter sees it: its tokens, each with the line breaks and comments around it.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::INDENT;
use crate::raw_item::attribute_end;
use crate::{RawItem, TokenKind as T, lex};

pub(super) struct Word<'a> {
    pub kind: T,
    pub text: &'a str,
    /// The opener of the innermost brackets around it. A closer is inside its own.
    pub within: Option<usize>,
    /// What an opener opens.
    pub group: Option<Group>,
    /// It starts a statement, an attribute, or whatever follows an attribute.
    pub starts_statement: bool,
    pub in_attribute: bool,
    pub starts_line: bool,
    /// A space comes before it, unless it starts a line.
    pub spaced: bool,
    /// The comment lines above it, with an empty one for each run of blank lines.
    pub above: Vec<&'a str>,
    pub comment: Option<TrailingComment<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Group {
    pub holds: Holds,
    pub closer: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    Statements,
    Slots,
    /// Elements that may take a trailing comma.
    List,
    /// `(a)`, `(a,)`, `[a; N]` or a comprehension.
    One,
}

/// A comment after code.
#[derive(Clone, Copy)]
pub(super) struct TrailingComment<'a> {
    pub text: &'a str,
    pub column: usize,
    /// More than one space came before it.
    pub is_padded: bool,
}

impl Word<'_> {
    pub fn closes(&self) -> bool {
        self.kind.is_closer() || self.kind == T::CloseAngle
    }
}

/// What the brackets around the word at `index` hold.
pub(super) fn holder(words: &[Word], index: usize) -> Holds {
    words[index].within.and_then(|opener| words[opener].group).map_or(Holds::Statements, |group| group.holds)
}

/// Whether the word at `index` carries on from an operand, as a call's `(` or a binary `-` does.
pub(super) fn follows_operand(words: &[Word], index: usize) -> bool {
    !words[index].starts_statement && {
        let before = &words[index - 1];
        before.kind.ends_operand() && !(before.kind == T::Var && before.starts_statement)
    }
}

/// The words of a text that parses, and then an empty one, which holds the comments at the end.
pub(super) fn read<'a>(text: &'a str, items: &[RawItem]) -> Vec<Word<'a>> {
    let mut reader = Reader { text, words: Vec::new(), end: 0, line_start: 0, above: Vec::new() };
    for item in items {
        let mut starts_statement = true;
        let mut tokens = item.tokens.iter().zip(item.ranges());
        while let Some((token, range)) = tokens.next() {
            if token.kind == T::FormatHead {
                // An f-string stays as it is written.
                let end = tokens.find(|(token, _)| token.kind == T::FormatTail).map_or(range.end, |(_, tail)| tail.end);
                reader.word(T::String, range.start..end, starts_statement);
            } else if token.kind != T::Newline {
                reader.word(token.kind, range, starts_statement);
            }
            starts_statement = matches!(token.kind, T::Newline | T::OpenBrace);
        }
    }
    reader.word(T::Newline, text.len()..text.len(), true);
    let mut words = reader.words;
    pair_brackets(&mut words);
    mark_attributes(&mut words);
    words
}

struct Reader<'a> {
    text: &'a str,
    words: Vec<Word<'a>>,
    /// Where the last word ended.
    end: usize,
    line_start: usize,
    above: Vec<&'a str>,
}

impl Reader<'_> {
    /// Reads up to the end of the token at `range`. Before it are only comments, line ends and top-level `;`s.
    fn word(&mut self, kind: T, range: Range<usize>, starts_statement: bool) {
        let gap = self.end;
        let mut is_blank = false;
        for (kind, found) in lex(&self.text[gap..range.start]) {
            let found = gap + found.start..gap + found.end;
            match kind {
                T::Newline => {
                    if is_blank && self.above.last() != Some(&"") {
                        self.above.push("");
                    }
                    self.line_start = found.end;
                }
                T::Semicolon => self.push(kind, found, self.is_at_line_start()),
                _ => self.comment(found),
            }
            is_blank = kind == T::Newline;
        }
        self.push(kind, range, starts_statement);
    }

    fn is_at_line_start(&self) -> bool {
        self.end <= self.line_start
    }

    fn comment(&mut self, range: Range<usize>) {
        let (text, is_alone) = (self.text[range.clone()].trim_end(), self.is_at_line_start());
        match self.words.last_mut() {
            Some(word) if !is_alone => {
                let [code, column] = [self.end, range.start].map(|end| columns(&self.text[self.line_start..end]));
                word.comment = Some(TrailingComment { text, column, is_padded: column > code + 1 });
            }
            _ => self.above.push(text),
        }
    }

    fn push(&mut self, kind: T, range: Range<usize>, starts_statement: bool) {
        self.words.push(Word {
            kind,
            text: &self.text[range.clone()],
            within: None,
            group: None,
            starts_statement,
            in_attribute: false,
            starts_line: self.is_at_line_start() || kind == T::Newline,
            spaced: false,
            above: std::mem::take(&mut self.above),
            comment: None,
        });
        self.end = range.end;
    }
}

/// The width of the start of a line, with a tab stop at each level of indentation.
fn columns(text: &str) -> usize {
    let mut parts = text.split('\t').map(UnicodeWidthStr::width);
    let first = parts.next().unwrap_or(0);
    parts.fold(first, |column, width| (column + 1).next_multiple_of(INDENT) + width)
}

fn pair_brackets(words: &mut [Word]) {
    let mut open: Vec<(usize, Holds)> = Vec::new();
    let mut in_schema = false;
    for index in 0..words.len() {
        words[index].within = open.last().map(|&(opener, _)| opener);
        if open.is_empty() {
            in_schema |= words[index].kind == T::Schema && words[index + 1].kind.is_name();
            in_schema &= !words[index].starts_statement || words[index].kind == T::Schema;
        }
        match (words[index].kind, open.last_mut()) {
            (T::OpenBrace, None) if in_schema => open.push((index, Holds::Slots)),
            (T::OpenBrace, _) => open.push((index, Holds::Statements)),
            (T::OpenParen, _) if !follows_operand(words, index) => open.push((index, Holds::One)),
            (T::OpenParen | T::OpenBracket | T::OpenAngle, _) => open.push((index, Holds::List)),
            (T::Comma, Some((_, holds @ Holds::One))) if !words[index + 1].closes() => *holds = Holds::List,
            (T::Semicolon | T::For, Some((_, holds @ Holds::List))) => *holds = Holds::One,
            (T::Semicolon, Some((_, Holds::Statements))) | (T::Comma | T::Semicolon, Some((_, Holds::Slots))) => {
                words[index + 1].starts_statement = true;
            }
            (_, Some(&mut (opener, holds))) if words[index].closes() => {
                words[opener].group = Some(Group { holds, closer: index });
                open.pop();
            }
            _ => {}
        }
    }
}

fn mark_attributes(words: &mut [Word]) {
    for start in 0..words.len() {
        if let Some(end) = attribute_end(start, |index| words[index].kind).filter(|_| words[start].starts_statement) {
            words[start..end].iter_mut().for_each(|word| word.in_attribute = true);
            words[end].starts_statement = true;
        }
    }
}
