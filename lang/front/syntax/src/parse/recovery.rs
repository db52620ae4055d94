//! Error recovery: a statement or item that did not parse keeps its names, so that their uses raise no more errors.

use super::expression::error;
use super::{Lexeme, span_of};
use crate::TokenKind as T;
use crate::ast::{Ident, Item, ItemKind, Pattern, Statement, StatementKind};
use crate::raw_item::attribute_end;

fn ident(lexeme: &Lexeme) -> Ident {
    Ident { name: lexeme.token.name(), span: lexeme.span }
}

/// Skips the attributes, or whatever precedes the first keyword if they are what is broken.
fn past_attributes(lexemes: &[Lexeme]) -> &[Lexeme] {
    let kind = |index: usize| lexemes.get(index).map_or(T::Newline, |lexeme| lexeme.token.kind);
    let mut start = 0;
    while let Some(end) = attribute_end(start, kind) {
        start = end;
    }
    if kind(start) == T::At {
        let declares = |&index: &usize| kind(index).is_item_keyword() || matches!(kind(index), T::Let | T::Var);
        start = (start..lexemes.len()).find(declares).unwrap_or(start);
    }
    &lexemes[start..]
}

pub(super) fn statement(lexemes: &[Lexeme]) -> Statement {
    let span = span_of(lexemes, 0..lexemes.len());
    let kind = match past_attributes(lexemes) {
        [keyword, rest @ ..] if is_binding(keyword, rest) => {
            let pattern = rest.iter().take_while(|it| !matches!(it.token.kind, T::Assign | T::Colon));
            let mut names: Vec<_> =
                pattern.filter(|it| it.token.kind.is_name()).map(ident).map(Pattern::Name).collect();
            let pattern = if names.len() == 1 { names.remove(0) } else { Pattern::Tuple(names, span) };
            StatementKind::Let { mutable: keyword.token.kind != T::Let, pattern, ty: None, value: error(span) }
        }
        [keyword, name, ..] if keyword.token.kind.is_item_keyword() && name.token.kind.is_name() => {
            StatementKind::Let { mutable: false, pattern: Pattern::Name(ident(name)), ty: None, value: error(span) }
        }
        _ => StatementKind::Expr(error(span)),
    };
    Statement { attributes: Vec::new(), kind, span }
}

/// `let` or `var`, or another language's word for them, as in `const n = 3`.
fn is_binding(keyword: &Lexeme, rest: &[Lexeme]) -> bool {
    match (keyword.token.kind, rest) {
        (T::Let | T::Var, _) => true,
        (T::Name, [name, sign, ..]) => name.token.kind == T::Name && matches!(sign.token.kind, T::Assign | T::Colon),
        _ => false,
    }
}

pub(super) fn item(lexemes: &[Lexeme]) -> Item {
    let kind = match past_attributes(lexemes) {
        [keyword, rest @ ..] if is_binding(keyword, rest) => ItemKind::Statement(statement(lexemes)),
        [keyword, .., rename, name] if keyword.token.kind == T::Import && rename.token.kind == T::As => {
            ItemKind::Error { name: name.token.kind.is_name().then(|| ident(name)) }
        }
        // Neither `impl Codec` nor `test name` declares that name.
        [keyword, ..] if matches!(keyword.token.kind, T::Impl | T::Test) => ItemKind::Error { name: None },
        [keyword, name, ..] if keyword.token.kind.is_item_keyword() && name.token.kind.is_name() => {
            ItemKind::Error { name: Some(ident(name)) }
        }
        // `function f(x) { … }`
        [first, name, open, ..] if [first, name, open].map(|it| it.token.kind) == [T::Name, T::Name, T::OpenParen] => {
            ItemKind::Error { name: Some(ident(name)) }
        }
        _ => ItemKind::Error { name: None },
    };
    Item { attributes: Vec::new(), kind }
}
