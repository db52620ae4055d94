//! The parser's cursor: MLIR's lexical syntax, and the limits.

use cg_source::{Code, limits};

use super::{Error, Parsed};

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    depth: usize,
    nodes: usize,
}

pub(super) fn starts_word(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}

pub(super) fn continues_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$.".contains(character)
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Cursor<'a> {
        Cursor { text, offset: 0, depth: 0, nodes: 0 }
    }

    /// All that is left, any space included.
    pub fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.offset]
    }

    pub fn next_character(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|character| self.offset += character.len_utf8())
    }

    pub fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let start = self.offset;
        self.offset = self.text.len() - self.rest().trim_start_matches(test).len();
        self.since(start)
    }

    /// Skips spaces and comments, and returns the offset of what follows.
    pub fn mark(&mut self) -> usize {
        loop {
            self.take_while(|it| " \t\r\n".contains(it));
            if !self.rest().starts_with("//") {
                return self.offset;
            }
            self.take_while(|it| it != '\n' && it != '\r');
        }
    }

    pub fn peek(&mut self) -> Option<char> {
        self.mark();
        self.rest().chars().next()
    }

    /// Takes `text` if it is next, with no space before it.
    pub fn eat_adjacent(&mut self, text: &str) -> bool {
        self.rest().starts_with(text).then(|| self.offset += text.len()).is_some()
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.mark();
        self.eat_adjacent(text)
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.peek().is_some_and(starts_word).then(|| self.take_while(continues_word))
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.mark();
        self.clone().word() == Some(word) && self.eat_adjacent(word)
    }

    /// A decimal or hexadecimal integer with no sign.
    pub fn natural(&mut self) -> Parsed<u128> {
        let start = self.mark();
        let is_hex =
            self.rest().strip_prefix("0x").is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_hexdigit()));
        let radix = if is_hex && self.eat_adjacent("0x") { 16 } else { 10 };
        match self.take_while(|it| it.is_digit(radix)) {
            "" => Err(self.expected("an integer")),
            digits => {
                u128::from_str_radix(digits, radix).map_err(|_| self.past_limit(start, "an integer", 128, "bits"))
            }
        }
    }

    /// The same, if it fits `i64`.
    pub fn small_natural(&mut self) -> Parsed<i64> {
        let start = self.mark();
        i64::try_from(self.natural()?).map_err(|_| self.error_at(start, "this integer overflows `i64`"))
    }

    /// The bytes of a string in quotes.
    pub fn string(&mut self) -> Parsed<Vec<u8>> {
        let (start, mut bytes) = (self.mark(), Vec::new());
        self.expect("\"")?;
        loop {
            bytes.extend(self.take_while(|it| !"\"\\\n\x0b\x0c".contains(it)).as_bytes());
            match self.next_character() {
                Some('"') => return Ok(bytes),
                Some('\\') => {
                    bytes.push(self.escape().ok_or_else(|| self.error_at(start, "this string has a malformed escape"))?)
                }
                _ => return Err(self.error_at(start, "this string does not end")),
            }
        }
    }

    fn escape(&mut self) -> Option<u8> {
        match self.next_character()? {
            'n' => Some(b'\n'),
            't' => Some(b'\t'),
            itself @ ('"' | '\\') => Some(itself as u8),
            high => Some((high.to_digit(16)? * 16 + self.next_character()?.to_digit(16)?) as u8),
        }
    }

    /// Parts between `open` and `close`, with commas between them and none after the last.
    pub fn list<T>(&mut self, open: &str, close: &str, mut part: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut parts = Vec::new();
        while !self.eat(close) {
            if !parts.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    /// Reads one node, which may have others in it.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.count_node()?;
        if self.depth == limits::NESTING {
            return Err(self.past_limit(self.offset, "the nesting", limits::NESTING, "levels"));
        }
        self.depth += 1;
        let node = read(self);
        self.depth -= 1;
        node
    }

    pub fn count_node(&mut self) -> Parsed<()> {
        self.nodes += 1;
        if self.nodes > limits::TYPE_NODES {
            return Err(self.past_limit(self.offset, "the type", limits::TYPE_NODES, "nodes"));
        }
        Ok(())
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> Error {
        Error { code: Code::InvalidType, column: self.text[..offset].chars().count() + 1, message: message.into() }
    }

    pub fn past_limit(&self, offset: usize, what: &str, limit: usize, unit: &str) -> Error {
        Error {
            code: Code::LimitExceeded,
            ..self.error_at(offset, format!("{what} is past the limit of {limit} {unit}"))
        }
    }

    pub fn expected(&mut self, what: &str) -> Error {
        let found = match (self.peek(), self.clone().word()) {
            (_, Some(word)) => format!("`{word}`"),
            (Some(character), _) if character.is_control() => format!("{character:?}"),
            (Some(character), _) => format!("`{character}`"),
            (None, _) => "the end".to_owned(),
        };
        self.error_at(self.offset, format!("expected {what}, found {found}"))
    }
}
