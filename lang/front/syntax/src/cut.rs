//! Cuts a text into items, and settles all that depends on layout: which line ends count, and which `<` opens generics.

mod frame;
mod halves;
mod words;

use std::ops::Range;

use crate::{RawItem, Token, TokenKind as T};
use frame::{Enclosure, Frame, Statement};
use words::Words;

/// One [`RawItem`] for each item and each top-level statement, in order.
pub fn cut(text: &str) -> Vec<RawItem> {
    halves::cut(text).unwrap_or_else(|| cut_whole(text))
}

fn cut_whole(text: &str) -> Vec<RawItem> {
    let words = Words::read(text);
    let mut cutter = Cutter::run(text, &words);
    cutter.finish_item();
    place_foreign_comments(text, cutter.items, &words.foreign_comments)
}

/// Whether a further line could finish `text`: it ends in an open bracket, an operator, `=`, `|>` or an attribute.
pub fn is_incomplete(text: &str) -> bool {
    let words = Words::read(text);
    let cutter = Cutter::run(text, &words);
    let is_open = cutter.frames.iter().any(|frame| matches!(frame.enclosure, Enclosure::Bracket { .. }));
    match cutter.previous() {
        T::Newline | T::Unterminated => false,
        last => is_open || continues_after(last) || cutter.attribute_end == words.words.len(),
    }
}

struct Cutter<'a> {
    text: &'a str,
    words: &'a Words,
    /// Never empty: the first is the file's.
    frames: Vec<Frame>,
    /// The index just past the latest attribute.
    attribute_end: usize,
    /// The item being read: its first word, its tokens, their bytes and its doc comment.
    first_word: usize,
    tokens: Vec<Token>,
    ranges: Vec<Range<u32>>,
    doc: String,
    items: Vec<RawItem>,
}

impl<'a> Cutter<'a> {
    fn run(text: &'a str, words: &'a Words) -> Self {
        let mut cutter = Cutter {
            text,
            words,
            frames: vec![Frame::new(Enclosure::File, false, false)],
            attribute_end: 0,
            first_word: 0,
            tokens: Vec::new(),
            ranges: Vec::new(),
            doc: String::new(),
            items: Vec::new(),
        };
        for (index, word) in words.words.iter().enumerate() {
            if word.starts_line && index > 0 {
                cutter.line_break(index);
            }
            cutter.word(index);
        }
        cutter
    }

    fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    fn frame_mut(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    fn previous(&self) -> T {
        self.tokens.last().map_or(T::Newline, |token| token.kind)
    }

    fn line_break(&mut self, index: usize) {
        let word = &self.words.words[index];
        let ends_statement = self.ends_statement(index);
        if word.forces_item || ends_statement && self.leaves_unclosed_block(index) {
            return self.finish_item();
        }
        while ends_statement && self.frame().is_group() && !self.frame().is_closed_bracket() {
            self.leave();
        }
        while matches!(self.frame().enclosure, Enclosure::Indented { indent } if word.indent <= indent) {
            self.leave();
        }
        if !ends_statement {
            return;
        }
        if self.frames.len() == 1 && !self.is_body_without_brace(index) {
            return self.finish_item();
        }
        if !matches!(self.previous(), T::OpenBrace | T::Semicolon) && word.kind != T::CloseBrace {
            self.push_unwritten(T::Newline);
        }
        if self.frames.len() > 1 {
            self.frame_mut().statement = Statement::default();
        }
    }

    /// Whether the line end before the word at `index` ends a statement.
    fn ends_statement(&self, index: usize) -> bool {
        let (frame, next) = (self.frame(), self.words.kind(index));
        if frame.is_group() && frame.is_closed_bracket() || self.attribute_end == index {
            return false;
        }
        if self.words.starts_statement(index) {
            return true;
        }
        let names_slot = frame.holds_slots && self.words.next_on_line(index) == T::Colon;
        let continues = match next {
            T::Pipe | T::Arrow | T::OpenBrace => true,
            T::Else | T::Requires => !names_slot,
            T::Greater | T::ShiftRight if frame.statement.open_angles > 0 => true,
            _ => frame.is_group() && (next.binary_op().is_some() || next.is_closer() || next == T::Comma),
        };
        !continues && !continues_after(self.previous())
    }

    /// An unclosed `{` ends where the indentation does, so that the statements below it still parse.
    fn leaves_unclosed_block(&self, index: usize) -> bool {
        let Some(Enclosure::Bracket { kind: T::OpenBrace, index: brace, closed: false }) =
            self.frames.get(1).map(|frame| frame.enclosure)
        else {
            return false;
        };
        let first = &self.words.words[brace + 1];
        let body_is_unindented = first.starts_line && first.indent == 0;
        let in_closed_bracket = self.frame().is_closed_bracket();
        self.words.words[index].indent == 0 && !body_is_unindented && !in_closed_bracket
    }

    /// The indented lines below a header that lacks its `{` are its body, not top-level statements.
    fn is_body_without_brace(&self, index: usize) -> bool {
        let word = &self.words.words[index];
        self.frame().statement.awaits_block.is_some()
            && (word.indent > 0 || word.kind == T::CloseBrace)
            && !self.words.starts_item(index)
    }

    fn word(&mut self, index: usize) {
        let words = self.words;
        let (kind, range) = (words.kind(index), words.words[index].range.clone());
        if self.frame().statement.head.is_none() && !self.frame().is_group() && index >= self.attribute_end {
            self.begin_statement(index);
        }
        if self.tokens.is_empty() {
            self.first_word = index;
        }
        let Statement { in_type, open_angles, .. } = self.frame().statement;
        match kind {
            T::Semicolon if self.frames.len() == 1 => self.finish_item(),
            T::Semicolon if !self.frame().is_group() => {
                self.push(kind, range);
                self.frame_mut().statement = Statement::default();
            }
            T::Less if in_type && self.previous().is_name() => self.push(T::OpenAngle, range),
            T::Greater | T::ShiftRight | T::GreaterEqual | T::OperatorAssign if open_angles > 0 => {
                self.close_angles(kind, range);
            }
            T::Colon if self.opens_indented_block(index) => {
                self.push(T::OpenBrace, range);
                self.frames.push(Frame::new(Enclosure::Indented { indent: words.words[index].indent }, false, false));
            }
            _ if kind.is_opener() => {
                let statement = &self.frame().statement;
                let holds_slots = kind == T::OpenBrace && statement.is_item && statement.head == Some(T::Schema);
                let is_shape = kind == T::OpenBracket && self.previous().ends_operand();
                let holds_types = in_type && kind != T::OpenBrace && !is_shape;
                let enclosure = Enclosure::Bracket { kind, index, closed: words.brackets.partner(index).is_some() };
                self.push(kind, range);
                self.frames.push(Frame::new(enclosure, holds_slots, holds_types));
            }
            _ => {
                if let Some(opener) = words.brackets.partner(index) {
                    self.leave_through(opener);
                }
                self.push(kind, range);
            }
        }
    }

    fn begin_statement(&mut self, index: usize) {
        let words = self.words;
        if self.frames.len() == 1
            && let Some(doc) = words.docs.get(&index)
        {
            self.doc.clone_from(doc);
        }
        match words.attribute_end(index) {
            Some(end) => self.attribute_end = end,
            None => self.frame_mut().begin_statement(words.kind(index), words.starts_item(index)),
        }
    }

    fn opens_indented_block(&self, colon: usize) -> bool {
        let (statement, next) = (&self.frame().statement, self.words.next_on_line(colon));
        match statement.awaits_block {
            _ if statement.open_angles > 0 || self.words.kind(colon + 1) == T::OpenBrace => false,
            Some(T::Graph | T::Test) => matches!(next, T::Newline | T::Return),
            keyword => keyword.is_some(),
        }
    }

    /// Splits `>>`, `>=` and `>>=` where they close generics.
    fn close_angles(&mut self, kind: T, range: Range<u32>) {
        if self.text.as_bytes()[range.start as usize] != b'>' {
            return self.push(kind, range);
        }
        for byte in range {
            let kind = match self.text.as_bytes()[byte as usize] {
                b'=' => T::Assign,
                _ if self.frame().statement.open_angles > 0 => T::CloseAngle,
                _ => T::Greater,
            };
            self.push(kind, byte..byte + 1);
        }
    }

    fn leave_through(&mut self, opener: usize) {
        while self.frames.len() > 1 {
            let found = matches!(self.frame().enclosure, Enclosure::Bracket { index, .. } if index == opener);
            self.leave();
            if found {
                break;
            }
        }
    }

    fn leave(&mut self) {
        if let Some(Frame { enclosure: Enclosure::Indented { .. }, .. }) = self.frames.pop() {
            self.push_unwritten(T::CloseBrace);
        }
    }

    fn finish_item(&mut self) {
        while self.frames.len() > 1 {
            self.leave();
        }
        self.frame_mut().statement = Statement::default();
        let doc = std::mem::take(&mut self.doc);
        if !self.tokens.is_empty() {
            let mut item = RawItem::new(self.tokens.drain(..).collect(), &self.ranges);
            (item.doc, item.is_anchor) = (doc, self.words.is_anchor(self.first_word));
            self.items.push(item);
            self.ranges.clear();
        }
    }

    fn push(&mut self, kind: T, range: Range<u32>) {
        self.frame_mut().note(kind);
        self.tokens.push(Token::new(kind, &self.text[range.start as usize..range.end as usize]));
        self.ranges.push(range);
    }

    /// Adds a token with no text, just after the last one.
    fn push_unwritten(&mut self, kind: T) {
        let end = self.ranges.last().map_or(0, |range| range.end);
        self.push(kind, end..end);
    }
}

fn continues_after(kind: T) -> bool {
    kind.binary_op().is_some()
        || matches!(kind, T::Assign | T::OperatorAssign | T::Pipe | T::As | T::Arrow | T::Requires | T::Else)
        || matches!(kind, T::Comma | T::OpenParen | T::OpenBracket | T::OpenAngle)
}

/// Foreign comments do not affect cutting. Each joins the item around it, or becomes an item, so that it is reported.
fn place_foreign_comments(text: &str, items: Vec<RawItem>, comments: &[Range<usize>]) -> Vec<RawItem> {
    if comments.is_empty() {
        return items;
    }
    let mut comments = comments.iter().map(|range| foreign_comment(text, range.clone())).peekable();
    let alone = |(token, range)| RawItem::new([token].into(), &[range]);
    let mut placed = Vec::new();
    for item in items {
        let (mut tokens, mut ranges) = (Vec::new(), Vec::new());
        for (token, range) in item.tokens.iter().zip(item.ranges()) {
            while let Some(comment) = comments.next_if(|(_, comment)| (comment.start as usize) < range.start) {
                if tokens.is_empty() {
                    placed.push(alone(comment));
                } else {
                    tokens.push(comment.0);
                    ranges.push(comment.1);
                }
            }
            tokens.push(token.clone());
            ranges.push(range.start as u32..range.end as u32);
        }
        let joined = placed.push_mut(RawItem::new(tokens.into(), &ranges));
        (joined.doc, joined.is_anchor) = (item.doc, item.is_anchor);
    }
    placed.extend(comments.map(alone));
    placed
}

/// The part of a foreign comment that a fix would replace. With code after it on its line, that is only its marker.
fn foreign_comment(text: &str, range: Range<usize>) -> (Token, Range<u32>) {
    let ends_line =
        matches!(text[range.end..].trim_start_matches([' ', '\t']).chars().next(), None | Some('\r' | '\n'));
    let end = if ends_line && !text[range.start..].starts_with("//") { range.end } else { range.start + 2 };
    (Token { kind: T::ForeignComment, text: text[range.start..end].into() }, range.start as u32..end as u32)
}
