//! The grammar of statements and blocks. A statement is the unit of recovery: a broken one is skipped to its end.

use cg_source::{Code, Diagnostic, TokenSpan};
use chumsky::prelude::*;
use logos::Logos;

use super::atoms::*;
use super::expression::error;
use super::item::Grammar;
use super::problem::STATEMENT_END;
use super::{point_after, recovery};
use crate::TokenKind as T;
use crate::ast::{Arg, Block, Exit, Expr, ExprKind, Pattern, Statement, StatementKind, TypeExpr};

fn is_separator(kind: T) -> bool {
    matches!(kind, T::Newline | T::Semicolon)
}

pub(super) fn separators() -> Rule<()> {
    one_if(is_separator).repeated().boxed()
}

pub(super) fn statement_end() -> Rule<()> {
    let terminator = one_if(|kind| is_separator(kind) || kind == T::CloseBrace).ignored();
    terminator.or(end()).rewind().labelled(STATEMENT_END).boxed()
}

fn rest_of_statement() -> Rule<()> {
    custom(|input| {
        let (mut braces, mut brackets) = (0_usize, 0_usize);
        while let Some(kind) = input.peek() {
            match kind {
                T::Newline | T::CloseBrace if braces == 0 => break,
                T::Semicolon if braces == 0 && brackets == 0 => break,
                T::OpenBrace => braces += 1,
                T::CloseBrace => braces -= 1,
                T::OpenBracket => brackets += 1,
                T::CloseBracket => brackets = brackets.saturating_sub(1),
                _ => {}
            }
            input.skip();
        }
        Ok(())
    })
    .boxed()
}

pub(super) fn block(expr: Rule<Expr>, ty: Rule<TypeExpr>) -> Rule<Block> {
    recursive(|block| {
        let whole = attributes().then(statement(expr, ty, block.boxed()));
        let whole = whole.map(|(attributes, statement)| Statement { attributes, ..statement });
        let broken = rest_of_statement().map_with(|(), matched| recovery::statement(lexemes(matched)));
        let has_more = one_if(|kind| kind != T::CloseBrace).rewind();
        let statements = has_more.ignore_then(whole.recover_with(via_parser(broken))).then_ignore(separators());
        let closer = expect(T::CloseBrace, "`}`").to(true).recover_with(via_parser(end().to(false)));
        expect(T::OpenBrace, "`{`")
            .ignore_then(separators())
            .ignore_then(statements.boxed().repeated().collect::<Vec<_>>())
            .then(closer)
            .map_with(|(statements, is_closed), matched| finish_block(statements, is_closed, span(matched)))
            .boxed()
    })
    .boxed()
}

/// An error at the end of a block may have swallowed its result, so its value is an error, and not `()`.
fn finish_block(mut statements: Vec<Statement>, is_closed: bool, span: TokenSpan) -> Block {
    let last = statements.last().map(|statement| &statement.kind);
    if !is_closed || matches!(last, Some(StatementKind::Let { value: Expr { kind: ExprKind::Error, .. }, .. })) {
        let span = point_after(span);
        statements.push(Statement { attributes: Vec::new(), kind: StatementKind::Expr(error(span)), span });
    }
    statements.shrink_to_fit();
    Block { statements, span }
}

pub(super) fn statement(expr: Rule<Expr>, ty: Rule<TypeExpr>, block: Rule<Block>) -> Rule<Statement> {
    let grammar = Grammar { expr: expr.clone(), ty: ty.clone(), block: block.clone() };
    let for_loop = iteration(expr.clone()).then(block.clone()).map(|((pattern, over), body)| StatementKind::For {
        pattern,
        over,
        body,
    });
    let while_loop = one(T::While)
        .ignore_then(expr.clone())
        .then(block)
        .map(|(condition, body)| StatementKind::While { condition, body });
    let exit = select! { T::Continue => Exit::Continue, T::Break => Exit::Break }
        .map(|kind| (kind, None))
        .or(one(T::Return).to(Exit::Return).then(expr.clone().or_not()))
        .map(|(kind, value)| StatementKind::Exit { kind, value });
    let graph = at(|kind| kind == T::Graph)
        .ignore_then(before(T::is_name))
        .ignore_then(grammar.graph(grammar.body()))
        .map(|graph| StatementKind::Graph(Box::new(graph)));
    let (for_loop, while_loop) = (for_loop.boxed(), while_loop.boxed());
    choice((binding(expr.clone(), ty), for_loop, while_loop, exit.boxed(), graph.boxed(), assignment(expr)))
        .map_with(|kind, matched| Statement { attributes: Vec::new(), kind, span: span(matched) })
        .then_ignore(statement_end())
        .boxed()
}

/// `for pattern in sequence`
pub(super) fn iteration(expr: Rule<Expr>) -> Rule<(Pattern, Expr)> {
    one(T::For).ignore_then(pattern()).then_ignore(expect(T::In, "`in`")).then(sequence(expr)).boxed()
}

fn pattern() -> Rule<Pattern> {
    recursive(|pattern| {
        let tuple = parenthesized(commas(pattern.boxed())).map_with(|mut parts: Vec<Pattern>, matched| {
            let is_grouping = parts.len() == 1 && !has_trailing_comma(matched);
            if is_grouping { parts.remove(0) } else { Pattern::Tuple(parts, span(matched)) }
        });
        new_name().map(Pattern::Name).or(tuple).boxed()
    })
    .boxed()
}

fn binding(expr: Rule<Expr>, ty: Rule<TypeExpr>) -> Rule<StatementKind> {
    let broken = rest_of_statement().map_with(|(), matched| error(span(matched)));
    let value = expect(T::Assign, "`=`").ignore_then(expr).then_ignore(statement_end());
    // `let a, b = …` is left to the recovery of the whole statement, which binds both names.
    let pattern = pattern()
        .then_ignore(expect(T::Assign, "`=`").or(one_if(|kind| kind != T::Comma)).ignored().or(end()).rewind());
    one_if(|kind| matches!(kind, T::Let | T::Var))
        .then(pattern)
        .then(one(T::Colon).ignore_then(ty).map(Box::new).or_not())
        .then(value.recover_with(via_parser(broken)))
        .map(|(((keyword, pattern), ty), value)| StatementKind::Let { mutable: keyword == T::Var, pattern, ty, value })
        .boxed()
}

/// An assignment, or just an expression.
fn assignment(expr: Rule<Expr>) -> Rule<StatementKind> {
    let operator = token_if(|kind| matches!(kind, T::Assign | T::OperatorAssign))
        .map(|(token, _)| T::lexer(token.text.strip_suffix('=')?).next()?.ok()?.binary_op());
    expr.clone()
        .then(operator.then(expr).or_not())
        .map(|(target, assigned)| match assigned {
            Some((op, value)) => StatementKind::Assign { target, op, value },
            None => StatementKind::Expr(target),
        })
        .boxed()
}

/// What a `for` runs over. Rust's `a..b` is reported, and read as `range(a, b)`.
fn sequence(expr: Rule<Expr>) -> Rule<Expr> {
    let stop = token(T::DotDot).then(token(T::Assign).or_not()).then(expr.clone());
    expr.then(stop.or_not())
        .map_with(|(start, stop), matched| {
            let Some((((_, dots), inclusive), stop)) = stop else { return start };
            let span = start.span.to(stop.span);
            let (dots, close) = inclusive.map_or((dots, ")"), |(_, sign)| (dots.to(sign), " + 1)"));
            let error = Diagnostic::new(Code::ForeignSyntax, span, "cg counts with `range`, not `..`")
                .help(format!("write `range(start, stop{close}`"))
                .surround(start.span, "range(", "")
                .replace(dots, ", ")
                .surround(stop.span, "", close);
            report(matched, error);
            let callee = Box::new(Expr { kind: ExprKind::Name("range".into()), span: dots });
            let args = [start, stop].map(|value| Arg { name: None, value }).into();
            Expr { kind: ExprKind::Call { callee, args, piped: false }, span }
        })
        .boxed()
}
