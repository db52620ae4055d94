//! `!dialect.name<…>` and `#dialect.name<…>`, of which only the brackets are understood.

use super::Parsed;
use super::cursor::{Cursor, continues_word, starts_word};
use crate::ty::Symbol;

impl<'a> Cursor<'a> {
    /// Reads on from a `!` or a `#`.
    pub(super) fn symbol(&mut self) -> Parsed<Symbol> {
        let start = self.mark();
        self.next_character();
        let name = self.take_while(|it| continues_word(it) || it == '-');
        let written = self.since(start);
        let brackets = if self.rest().starts_with('<') { self.bracketed()? } else { "" };
        let (dialect, body) = match name.split_once('.') {
            Some((dialect, mnemonic)) => (dialect, format!("{mnemonic}{brackets}")),
            None if brackets.is_empty() => {
                return Err(
                    self.error_at(start, format!("`{written}` names no dialect, and an alias must be written out"))
                );
            }
            None => (name, brackets[1..brackets.len() - 1].to_owned()),
        };
        if !dialect.starts_with(starts_word) || dialect.contains('-') || dialect == "builtin" {
            return Err(self.error_at(
                start,
                format!("`{written}` does not start with the name of a dialect that has such names"),
            ));
        }
        Ok(Symbol { dialect: dialect.to_owned(), body })
    }

    /// From the opening bracket that is next to the one that closes it, as written.
    pub(super) fn bracketed(&mut self) -> Parsed<&'a str> {
        let (start, mut closers) = (self.mark(), Vec::new());
        if !self.rest().starts_with(['<', '(', '[', '{']) {
            return Err(self.expected("an opening bracket"));
        }
        loop {
            self.take_while(|it| !"<([{>)]}\"-\0".contains(it));
            match self.rest().chars().next() {
                Some('"') => _ = self.string()?,
                Some('-') => _ = self.eat_adjacent("->") || self.eat_adjacent("-"),
                next => {
                    match next {
                        Some('<') => closers.push('>'),
                        Some('(') => closers.push(')'),
                        Some('[') => closers.push(']'),
                        Some('{') => closers.push('}'),
                        _ if next == closers.last().copied() => _ = closers.pop(),
                        _ => return Err(self.expected(&format!("`{}`", closers[closers.len() - 1]))),
                    }
                    self.next_character();
                }
            }
            if closers.is_empty() {
                return Ok(self.since(start));
            }
        }
    }
}
