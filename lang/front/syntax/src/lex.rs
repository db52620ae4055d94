//! The lexer: logos finds the tokens, and this file refines those that depend on context.

mod format_string;

use std::ops::Range;

use logos::Logos;

use crate::TokenKind as T;
use crate::raw_item::starts_item;

/// Every token of `text` with its bytes, comments and line ends included.
pub fn lex(text: &str) -> impl Iterator<Item = (T, Range<usize>)> {
    Lexer {
        raw: T::lexer(text),
        previous: T::Newline,
        line_start: true,
        open: Vec::new(),
        hole: None,
        last_comment_end: text.rfind("*/"),
    }
}

struct Lexer<'a> {
    raw: logos::Lexer<'a, T>,
    /// The previous token, skipping comments and the line ends inside `( )` or `[ ]`.
    previous: T,
    line_start: bool,
    open: Vec<T>,
    /// In a hole of an f-string, the number of brackets that are open around it.
    hole: Option<usize>,
    /// Avoids a search to the end of the text for each unclosed `/*`.
    last_comment_end: Option<usize>,
}

impl Iterator for Lexer<'_> {
    type Item = (T, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        let kind = self.raw.next()?.unwrap_or(T::Unknown);
        let kind = self.refine(kind);
        if self.line_start && self.leaves_brackets_behind(kind) {
            self.open.clear();
        }
        if kind.is_opener() {
            self.open.push(kind);
        } else if kind.is_closer() {
            self.open.pop();
        }
        match kind {
            T::FormatHead => self.hole = Some(self.open.len()),
            T::FormatTail | T::Newline => self.hole = None,
            _ => {}
        }
        let in_group = self.open.last().is_some_and(|&opener| opener != T::OpenBrace);
        if !(kind.is_comment() || kind == T::Newline && in_group) {
            self.previous = kind;
        }
        self.line_start = kind == T::Newline;
        Some((kind, self.raw.span()))
    }
}

impl Lexer<'_> {
    fn refine(&mut self, kind: T) -> T {
        let (text, rest) = (self.raw.slice(), self.raw.remainder());
        let after_dot = self.previous == T::Dot && !self.line_start;
        match kind {
            T::Name if text == "f" && rest.starts_with('"') && !after_dot && self.hole.is_none() => {
                let (kind, length) = format_string::head(rest);
                self.extend(length, kind)
            }
            T::Colon | T::CloseBrace if self.hole.is_some_and(|depth| self.open.len() <= depth) => {
                let (kind, length) = format_string::after_hole(text, rest);
                self.extend(length, kind)
            }
            T::Number if after_dot => self.extend(digits(rest), T::Number),
            T::Number => self.extend(number_length(self.source_from_here()) - 1, T::Number),
            T::Dot if digits(rest) > 0 && !rest.starts_with('_') && !self.previous.ends_operand() => {
                self.extend(number_length(self.source_from_here()) - 1, T::Number)
            }
            T::SlashSlash if !self.previous.ends_operand() || reads_as_prose(rest) => {
                self.extend(line_length(rest), T::ForeignComment)
            }
            T::ForeignComment => {
                let closes = self.last_comment_end.is_some_and(|end| end >= self.raw.span().end);
                let end = closes.then(|| rest.find("*/")).flatten();
                self.extend(end.map_or_else(|| line_length(rest), |end| end + 2), T::ForeignComment)
            }
            T::Comment if text.starts_with("##") && !text.starts_with("###") => T::DocComment,
            T::Comment if self.line_start && is_rust_attribute(text) => T::ForeignComment,
            _ if after_dot && kind.is_keyword() && text.starts_with(char::is_alphabetic) => T::Name,
            T::Name if !after_dot => self.contextual_keyword(text).unwrap_or(T::Name),
            _ => kind,
        }
    }

    /// Whether this is a `let` or an item's keyword in column 1, which discards any unclosed brackets.
    fn leaves_brackets_behind(&self, kind: T) -> bool {
        let is_unindented = || self.raw.source()[..self.raw.span().start].ends_with(['\r', '\n']);
        let next = || T::lexer(self.raw.remainder()).next().and_then(Result::ok).unwrap_or(T::Unknown);
        !self.open.is_empty() && is_unindented() && (kind == T::Let || starts_item(kind, next()))
    }

    fn contextual_keyword(&self, word: &str) -> Option<T> {
        let mut ahead = T::lexer(self.raw.remainder()).map(|kind| kind.unwrap_or(T::Unknown));
        let starts_statement = self.line_start || matches!(self.previous, T::OpenBrace | T::CloseBrace | T::Semicolon);
        match word {
            "test" => (ahead.next()? == T::String).then_some(T::Test),
            "diff" | "fixed" | "aux" => {
                let next = ahead.next()?;
                (next.is_name() || next.is_word() && ahead.next()? == T::Colon).then_some(T::Role)
            }
            "def" | "fn" if starts_statement => ahead.next()?.is_name().then_some(T::Graph),
            "struct" if starts_statement => ahead.next()?.is_name().then_some(T::Schema),
            "elif" if starts_statement => {
                let next = ahead.next()?;
                let condition =
                    next.is_name() || matches!(next, T::Number | T::OpenParen | T::Not | T::True | T::False);
                condition.then_some(T::Else)
            }
            _ => None,
        }
    }

    fn source_from_here(&self) -> &str {
        &self.raw.source()[self.raw.span().start..]
    }

    fn extend(&mut self, bytes: usize, kind: T) -> T {
        self.raw.bump(bytes);
        kind
    }
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'_').count()
}

fn line_length(text: &str) -> usize {
    text.find(['\r', '\n']).unwrap_or(text.len())
}

/// Takes in any letters that follow, so that `1f32` is one malformed number.
fn number_length(text: &str) -> usize {
    let mut end = digits(text);
    if text[end..].starts_with('.') && !text[end..].starts_with("..") {
        end += 1 + digits(&text[end + 1..]);
    }
    if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = text.as_bytes()[end..] {
        end += 2;
    }
    end + text[end..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// Whether the text after a `//` cannot start an expression, and so must be a comment.
fn reads_as_prose(text: &str) -> bool {
    let mut after_operand = false;
    let mut lexer = T::lexer(text);
    while let Some(kind) = lexer.next() {
        match kind {
            Ok(kind) if kind.is_name() || kind == T::Number => {
                if after_operand {
                    return true;
                }
                if kind == T::Number {
                    lexer.bump(number_length(&text[lexer.span().start..]) - 1);
                }
                after_operand = true;
            }
            Ok(T::And | T::Or | T::As | T::In) if after_operand => after_operand = false,
            Ok(T::Not | T::If) if !after_operand => {}
            Ok(T::And | T::Or | T::As | T::In | T::Not | T::If | T::For | T::While | T::Let) | Err(()) => return true,
            _ => return false,
        }
    }
    false
}

/// Any other comment that opens with a bracket, such as `#[B, T]`, is only a comment.
fn is_rust_attribute(comment: &str) -> bool {
    let inside = comment.trim_end().strip_prefix("#[").and_then(|rest| rest.strip_suffix(']'));
    inside.is_some_and(|inside| matches!(inside, "nofold" | "test") || inside.starts_with("allow("))
}
