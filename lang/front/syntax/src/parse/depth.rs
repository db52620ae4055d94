//! Refuses, before parsing, what would make a tree too deep for the passes that recurse over it.

use cg_source::{Code, Diagnostic, TokenSpan, limits};

use super::Lexeme;
use super::operators::Precedence;
use crate::TokenKind as T;

/// What is known inside one bracket.
#[derive(Default)]
struct Level {
    is_generics: bool,
    /// For each precedence, the operators in a row since one that binds less tightly, and the most that there were.
    runs: [(usize, usize); Precedence::COUNT],
    /// The deepest bracket in the current element or statement.
    inner: usize,
    /// The deepest of the elements or statements before it.
    finished: usize,
}

impl Level {
    /// An upper bound on the tree's depth: any path in it meets at most one run of each precedence.
    fn depth(&self) -> usize {
        self.finished.max(self.inner + self.runs.iter().map(|&(_, longest)| longest).sum::<usize>())
    }

    fn count(&mut self, precedence: Precedence) {
        let (run, longest) = &mut self.runs[precedence as usize];
        *run += 1;
        *longest = (*longest).max(*run);
    }

    fn count_infix(&mut self, precedence: Precedence) {
        self.count(precedence);
        self.runs[precedence as usize + 1..].iter_mut().for_each(|(run, _)| *run = 0);
    }
}

pub(super) fn check(lexemes: &[Lexeme]) -> Result<(), Diagnostic<TokenSpan>> {
    let mut level = Level::default();
    let mut outer: Vec<(Level, T)> = Vec::new();
    let mut previous = T::Newline;
    for Lexeme { token, span } in lexemes {
        let kind = token.kind;
        let closes = |level: &Level, opener: T| match kind {
            T::CloseAngle => level.is_generics,
            // The first two end whatever an error left open inside their block.
            T::Newline | T::CloseBrace | T::CloseParen | T::CloseBracket => opener != T::OpenBrace,
            _ => false,
        };
        while let Some((enclosing, _)) = outer.pop_if(|(_, opener)| closes(&level, *opener)) {
            let was_generics = level.is_generics;
            level = leave(level, enclosing);
            if kind == T::CloseAngle || matches!(kind, T::CloseParen | T::CloseBracket) && !was_generics {
                break;
            }
        }
        match kind {
            T::CloseBrace => {
                if let Some((enclosing, _)) = outer.pop() {
                    level = leave(level, enclosing);
                }
            }
            T::OpenParen | T::OpenBracket | T::OpenBrace | T::OpenAngle => {
                if previous.ends_operand() && kind != T::OpenBrace {
                    level.count(Precedence::Postfix);
                }
                outer.push((level, kind));
                level = Level { is_generics: kind == T::OpenAngle, ..Level::default() };
            }
            T::Comma | T::Semicolon | T::Newline => {
                level = Level { is_generics: level.is_generics, finished: level.depth(), ..Level::default() };
            }
            T::FormatHead | T::Dot => level.count(Precedence::Postfix),
            T::Not => level.count(Precedence::Not),
            T::Plus | T::Minus | T::Tilde if !previous.ends_operand() => level.count(Precedence::Sign),
            T::If | T::Arrow => level.count(Precedence::Pipe),
            T::Pipe | T::As => level.count_infix(Precedence::Pipe),
            _ => {
                if let Some(op) = kind.binary_op() {
                    level.count_infix(Precedence::of(op));
                }
            }
        }
        if outer.len() > limits::NESTING {
            return Err(too_deep(*span, format!("brackets nest more than {} deep here", limits::NESTING)));
        }
        if level.depth() > limits::CHAIN {
            return Err(too_deep(*span, format!("this expression chains more than {} operations", limits::CHAIN)));
        }
        previous = kind;
    }
    Ok(())
}

fn leave(level: Level, enclosing: Level) -> Level {
    Level { inner: enclosing.inner.max(level.depth()), ..enclosing }
}

fn too_deep(span: TokenSpan, message: String) -> Diagnostic<TokenSpan> {
    Diagnostic::new(Code::LimitExceeded, span, message).help("name some of its parts with `let`")
}
