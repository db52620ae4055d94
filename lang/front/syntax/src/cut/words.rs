//! A text's tokens with their layout: indentation, bracket pairs, doc comments and forced item starts.

use std::collections::HashMap;
use std::ops::Range;

use crate::brackets::Brackets;
use crate::raw_item::{attribute_end, starts_item};
use crate::{TokenKind as T, lex};

pub(super) struct Word {
    pub kind: T,
    pub range: Range<u32>,
    pub starts_line: bool,
    /// The bytes of spacing that open its line.
    pub indent: u32,
    /// An item keyword in column 1 starts an item, even if a bracket above it is unclosed.
    pub forces_item: bool,
    /// Nothing above it is still open: no bracket, and no contract's or impl's list of members.
    pub is_clear: bool,
}

pub(super) struct Words {
    pub words: Vec<Word>,
    pub brackets: Brackets,
    /// By the index of the word below them.
    pub docs: HashMap<usize, String>,
    pub foreign_comments: Vec<Range<usize>>,
    /// The first word whose cutting may depend on any later text, because of a `/*` or an unclosed contract or impl.
    first_unsettled: usize,
}

impl Word {
    fn is_in_column_one(&self) -> bool {
        self.starts_line && self.indent == 0
    }
}

impl Words {
    pub fn read(text: &str) -> Words {
        let mut all = Words {
            words: Vec::new(),
            brackets: Brackets::new(0),
            docs: HashMap::new(),
            foreign_comments: Vec::new(),
            first_unsettled: usize::MAX,
        };
        let mut doc: Vec<&str> = Vec::new();
        let mut line_start = text.len() - text.trim_start_matches('\u{feff}').len();
        let (mut starts_line, mut blank, mut indent) = (true, true, 0);
        for (kind, range) in lex(text) {
            match kind {
                T::Newline => {
                    if blank {
                        doc.clear();
                    }
                    (line_start, starts_line) = (range.end, true);
                }
                T::DocComment if starts_line => {
                    let line = &text[range][2..];
                    doc.push(line.strip_prefix(' ').unwrap_or(line).trim_end());
                }
                T::Comment | T::DocComment => {}
                T::ForeignComment => {
                    if text[range.clone()].starts_with("/*") {
                        all.first_unsettled = all.first_unsettled.min(all.words.len());
                    }
                    all.foreign_comments.push(range);
                }
                _ => {
                    if starts_line {
                        indent = (range.start - line_start) as u32;
                    }
                    if !doc.is_empty() {
                        all.docs.insert(all.words.len(), std::mem::take(&mut doc).join("\n"));
                    }
                    let range = range.start as u32..range.end as u32;
                    all.words.push(Word { kind, range, starts_line, indent, forces_item: false, is_clear: true });
                    starts_line = false;
                }
            }
            blank = kind == T::Newline;
        }
        all.apply_column_rule();
        all.brackets = all.pair_brackets();
        all
    }

    /// Past the end, every word is a line end.
    pub fn kind(&self, index: usize) -> T {
        self.words.get(index).map_or(T::Newline, |word| word.kind)
    }

    /// The kind of the word after `index`, which is a line end if it is on another line.
    pub fn next_on_line(&self, index: usize) -> T {
        self.words.get(index + 1).filter(|word| !word.starts_line).map_or(T::Newline, |word| word.kind)
    }

    pub fn starts_item(&self, index: usize) -> bool {
        starts_item(self.kind(index), self.next_on_line(index))
    }

    /// Whether what is at `index` can be nothing but the start of a statement or an item.
    pub fn starts_statement(&self, index: usize) -> bool {
        let next = self.next_on_line(index);
        match self.kind(index) {
            T::For if self.continues_comprehension(index) => false,
            T::Let | T::For | T::While => !matches!(next, T::Colon | T::Assign),
            T::Var => next.is_name() || next == T::OpenParen,
            _ => self.starts_item(index),
        }
    }

    /// Whether the `for` at `index` meets the `]` of brackets around it, before anything that a loop would have.
    fn continues_comprehension(&self, index: usize) -> bool {
        let mut depth = 0;
        for next in index + 1..self.words.len() {
            match self.kind(next) {
                T::CloseBracket if depth == 0 => return true,
                T::OpenBracket => depth += 1,
                T::CloseBracket => depth -= 1,
                T::OpenBrace | T::CloseBrace | T::For | T::Let => break,
                _ if self.words[next].starts_line && (self.starts_item(next) || self.kind(next) == T::At) => break,
                _ => {}
            }
        }
        false
    }

    pub fn attribute_end(&self, index: usize) -> Option<usize> {
        attribute_end(index, |index| if self.is_head(index) { T::Newline } else { self.kind(index) })
    }

    /// Whether the word at `index` is in column 1, and is the keyword of an item or a `let`.
    fn is_head(&self, index: usize) -> bool {
        self.words.get(index).is_some_and(Word::is_in_column_one)
            && (self.starts_item(index) || self.kind(index) == T::Let && self.starts_statement(index))
    }

    /// Whether an item that starts at `index` is an anchor: see [`RawItem`](crate::RawItem).
    pub fn is_anchor(&self, index: usize) -> bool {
        let keyword = std::iter::successors(Some(index), |&index| self.attribute_end(index)).last().unwrap_or(index);
        let is_settled = keyword + 1 < self.first_unsettled;
        let stands_out = self.words[index].forces_item || keyword == index;
        is_settled
            && stands_out
            && self.words[index].is_clear
            && self.words[index].is_in_column_one()
            && self.is_head(keyword)
    }

    fn pair_brackets(&mut self) -> Brackets {
        let mut brackets = Brackets::new(self.words.len());
        for index in 0..self.words.len() {
            let word = &self.words[index];
            if word.forces_item {
                brackets.abandon_all();
            } else if word.starts_line && self.starts_statement(index) {
                brackets.abandon_groups();
            }
            self.words[index].is_clear &= brackets.innermost().is_none();
            brackets.feed(index, self.kind(index));
        }
        brackets
    }

    fn apply_column_rule(&mut self) {
        let mut members_end = 0;
        // The first of the attributes that lead up to the word at the second index.
        let mut attributes = (0, 0);
        for index in 0..self.words.len() {
            let first = if attributes.1 == index { attributes.0 } else { index };
            if self.kind(index) == T::At
                && (first < index || self.words[index].starts_line)
                && let Some(end) = self.attribute_end(index)
            {
                attributes = (first, end);
            }
            self.words[index].is_clear = members_end == 0 || index > members_end;
            if index < members_end || !self.starts_item(index) {
                continue;
            }
            if self.words[first].is_in_column_one() || self.words[index].is_in_column_one() {
                self.words[first].forces_item = true;
            }
            if matches!(self.kind(index), T::Contract | T::Impl) {
                members_end = self.members_end(index).unwrap_or_else(|| {
                    self.first_unsettled = self.first_unsettled.min(index + 2);
                    0
                });
            }
        }
    }

    /// The `}` of the contract or impl at `start`, if it has one before any item that could not be its member.
    fn members_end(&self, start: usize) -> Option<usize> {
        let mut depth = 0;
        for index in start + 1..self.words.len() {
            match self.kind(index) {
                T::OpenBrace => depth += 1,
                T::CloseBrace if depth <= 1 => return Some(index),
                T::CloseBrace => depth -= 1,
                T::Graph if depth > 0 => {}
                _ if self.starts_item(index) => return None,
                _ => {}
            }
        }
        None
    }
}
