//! The parser's types, and the smallest rules, which all the others are made of.

use cg_source::{Code, Diagnostic, Role, TokenSpan};
use chumsky::extra::{Full, SimpleState};
use chumsky::input::{MapExtra, Stream};
use chumsky::prelude::*;

use super::problem::Problem;
use super::{Lexeme, span_of};
use crate::ast::{Attribute, Ident};
use crate::{Token, TokenKind as T};

/// The grammar reads only kinds; texts and spans are looked up in its state.
pub(super) type Kinds = Stream<std::vec::IntoIter<T>>;
pub(super) type Extra = Full<Problem, SimpleState<Vec<Lexeme>>, ()>;
/// Every rule is boxed, which keeps types small and builds quick.
pub(super) type Rule<O> = Boxed<'static, 'static, Kinds, O, Extra>;
pub(super) type Matched<'a> = MapExtra<'static, 'a, Kinds, Extra>;

pub(super) fn span(matched: &mut Matched) -> TokenSpan {
    let range = matched.span().into_range();
    span_of(matched.state(), range)
}

pub(super) fn lexemes<'a>(matched: &'a mut Matched) -> &'a [Lexeme] {
    let range = matched.span().into_range();
    &matched.state()[range]
}

/// The kind of the token after those just matched.
pub(super) fn following(matched: &mut Matched) -> T {
    let end = matched.span().end;
    matched.state().get(end).map_or(T::Newline, |lexeme| lexeme.token.kind)
}

/// One token of lookahead, which consumes nothing. It saves a rule from trying each of its alternatives.
pub(super) fn at(accept: impl Fn(T) -> bool + 'static) -> Rule<T> {
    one_if(accept).rewind().boxed()
}

/// As [`at`], for the token after the next.
pub(super) fn before(accept: impl Fn(T) -> bool + 'static) -> Rule<()> {
    chumsky::primitive::select(move |_, matched: &mut Matched| accept(following(matched)).then_some(()))
        .rewind()
        .boxed()
}

pub(super) fn report(matched: &mut Matched, diagnostic: Diagnostic<TokenSpan>) {
    matched.emit(Problem::Described(Box::new(diagnostic)));
}

pub(super) fn one_if(accept: impl Fn(T) -> bool + 'static) -> Rule<T> {
    chumsky::primitive::select(move |kind, _: &mut Matched| accept(kind).then_some(kind)).boxed()
}

/// A token that may come next, and that no message needs to mention.
pub(super) fn one(kind: T) -> Rule<T> {
    one_if(move |found| found == kind)
}

/// A token that a message names as `expected` when it is missing.
pub(super) fn expect(kind: T, expected: &'static str) -> Rule<T> {
    one(kind).labelled(expected).boxed()
}

pub(super) fn token_if(accept: impl Fn(T) -> bool + 'static) -> Rule<(Token, TokenSpan)> {
    one_if(accept).map_with(|_, matched| (lexemes(matched)[0].token.clone(), span(matched))).boxed()
}

pub(super) fn token(kind: T) -> Rule<(Token, TokenSpan)> {
    token_if(move |found| found == kind)
}

pub(super) fn ident_if(accept: impl Fn(T) -> bool + 'static) -> Rule<Ident> {
    let ident = move |kind, matched: &mut Matched| {
        let Lexeme { token, span } = accept(kind).then(|| &lexemes(matched)[0])?;
        Some(Ident { name: token.name(), span: *span })
    };
    chumsky::primitive::select(ident).labelled("a name").boxed()
}

pub(super) fn name() -> Rule<Ident> {
    ident_if(T::is_name)
}

pub(super) fn slot_name() -> Rule<Ident> {
    ident_if(T::is_word)
}

/// The name of a new value. A keyword is reported, but still bound.
pub(super) fn new_name() -> Rule<Ident> {
    let follows_name = one_if(|kind| matches!(kind, T::Assign | T::Colon | T::Comma | T::CloseParen | T::In));
    let keyword = token_if(T::is_keyword).then_ignore(follows_name.rewind()).map_with(|(token, span), matched| {
        let what = if token.kind.is_literal_word() { "a literal" } else { "a keyword" };
        let error =
            Diagnostic::new(Code::SyntaxError, span, format!("expected a name, but `{}` is {what}", token.text));
        report(matched, error.help("choose another name, or quote this one in backticks wherever it is used"));
        Ident { name: token.text, span }
    });
    name().or(keyword).boxed()
}

pub(super) fn roles() -> Rule<Vec<(Role, TokenSpan)>> {
    let role = token(T::Role).map(|(token, span)| match token.text.as_str() {
        "diff" => (Role::Diff, span),
        "fixed" => (Role::Fixed, span),
        _ => (Role::Aux, span),
    });
    role.repeated().collect().boxed()
}

/// Any number of `element`, with commas between them and perhaps after.
pub(super) fn commas<O: 'static>(element: Rule<O>) -> Rule<Vec<O>> {
    element.separated_by(expect(T::Comma, "`,`")).allow_trailing().collect().boxed()
}

pub(super) fn parenthesized<O: 'static>(inside: Rule<O>) -> Rule<O> {
    inside.delimited_by(one(T::OpenParen), expect(T::CloseParen, "`)`")).boxed()
}

pub(super) fn bracketed<O: 'static>(inside: Rule<O>) -> Rule<O> {
    inside.delimited_by(one(T::OpenBracket), expect(T::CloseBracket, "`]`")).boxed()
}

/// Generic parameters or arguments, which may be left out.
pub(super) fn angled<O: 'static>(element: Rule<O>) -> Rule<Vec<O>> {
    let list = commas(element).delimited_by(one(T::OpenAngle), expect(T::CloseAngle, "`>`"));
    list.or_not().map(Option::unwrap_or_default).boxed()
}

/// Whether what was just matched has a comma before its last token, as `(a,)` does.
pub(super) fn has_trailing_comma(matched: &mut Matched) -> bool {
    matches!(lexemes(matched), [.., comma, _] if comma.token.kind == T::Comma)
}

pub(super) fn attributes() -> Rule<Vec<Attribute>> {
    let hyphenated = slot_name().foldl(one(T::Minus).ignore_then(slot_name()).repeated(), |left, right| Ident {
        name: format!("{}-{}", left.name, right.name).into(),
        span: left.span.to(right.span),
    });
    one(T::At)
        .ignore_then(name())
        .then(parenthesized(commas(hyphenated.or(ident_if(|kind| kind == T::Number)).boxed())).or_not())
        .map(|(name, arguments)| Attribute { name, arguments: arguments.unwrap_or_default() })
        .repeated()
        .collect()
        .boxed()
}
