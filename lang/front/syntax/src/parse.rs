//! One item's tokens to its tree. Any input gives a tree, along with its syntax errors.

mod atoms;
mod depth;
mod expression;
mod foreign;
mod item;
mod literal;
mod operators;
mod problem;
mod recovery;
mod statement;
mod types;

use cg_source::{Diagnostic, TokenSpan};
use chumsky::Parser;
use chumsky::extra::SimpleState;
use chumsky::input::Stream;

use crate::{Token, TokenKind, ast};

#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub item: ast::Item,
    pub diagnostics: Vec<Diagnostic<TokenSpan>>,
}

/// A token as the grammar sees it, after foreign spellings are translated, with its span in the original tokens.
#[derive(Clone)]
struct Lexeme {
    token: Token,
    span: TokenSpan,
}

thread_local! {
    /// Its input is owned, so one parser can be reused for every item.
    static GRAMMAR: atoms::Rule<ast::Item> = item::item();
}

pub fn parse(tokens: &[Token]) -> Parsed {
    let (lexemes, diagnostics) = foreign::translate(tokens);
    parse_lexemes(lexemes, diagnostics)
}

/// The statement at `span` of an item's tokens, if it has no errors.
pub fn parse_statement(tokens: &[Token], span: TokenSpan) -> Option<ast::Statement> {
    let (mut lexemes, diagnostics) = foreign::translate(&tokens[span.start as usize..span.end as usize]);
    for Lexeme { span: own, .. } in &mut lexemes {
        *own = TokenSpan { start: own.start + span.start, end: own.end + span.start };
    }
    let Parsed { item, diagnostics } = parse_lexemes(lexemes, diagnostics);
    let ast::ItemKind::Statement(statement) = item.kind else { return None };
    (diagnostics.is_empty() && statement.span == span).then_some(statement)
}

fn parse_lexemes(lexemes: Vec<Lexeme>, mut diagnostics: Vec<Diagnostic<TokenSpan>>) -> Parsed {
    let mut lexemes = SimpleState(lexemes);
    let mut item = None;
    if let Err(too_deep) = depth::check(&lexemes) {
        diagnostics.push(too_deep);
    } else if !lexemes.is_empty() {
        let kinds: Vec<TokenKind> = lexemes.iter().map(|lexeme| lexeme.token.kind).collect();
        let result = GRAMMAR.with(|grammar| grammar.parse_with_state(Stream::from_iter(kinds), &mut lexemes));
        let (output, problems) = result.into_output_errors();
        diagnostics.extend(problem::describe(problems, &lexemes));
        item = output;
    }
    diagnostics.sort_by_key(|diagnostic| diagnostic.at.start);
    // A foreign word that is also out of place is still one error.
    diagnostics.dedup_by_key(|diagnostic| diagnostic.at);
    Parsed { item: item.unwrap_or_else(|| recovery::item(&lexemes)), diagnostics }
}

/// The span of `lexemes[range]`, or the point before it if it is empty.
fn span_of(lexemes: &[Lexeme], range: std::ops::Range<usize>) -> TokenSpan {
    match &lexemes[range.clone()] {
        [] => point_after(lexemes[..range.start].last().map_or(TokenSpan::default(), |before| before.span)),
        [only] => only.span,
        [first, .., last] => first.span.to(last.span),
    }
}

fn point_after(span: TokenSpan) -> TokenSpan {
    TokenSpan { start: span.end, end: span.end }
}

/// What a string or an `mlir"…"` token says, unless an escape in it is malformed.
pub fn string_value(token: &str) -> Option<cg_source::Name> {
    literal::string(token, TokenSpan::default()).ok()
}
