//! The grammar of expressions.

use std::f64::consts::PI;

use cg_source::{Code, Diagnostic, TokenSpan};
use chumsky::prelude::*;

use super::atoms::*;
use super::problem::EXPRESSION;
use super::{Lexeme, literal, operators};
use crate::TokenKind as T;
use crate::ast::{
    Arg, Block, Expr, ExprKind, Hole, Ident, Pattern, Statement, StatementKind, Subscript, TypeExpr, UnaryOp,
};

pub(super) fn error(span: TokenSpan) -> Expr {
    Expr { kind: ExprKind::Error, span }
}

/// Every rule here is chosen by its first tokens, which keeps parsing linear.
pub(super) fn expression(expr: Rule<Expr>, ty: Rule<TypeExpr>, block: Rule<Block>) -> Rule<Expr> {
    let text = string(T::String).map(|(value, _)| value.map_or(ExprKind::Error, ExprKind::String));
    let atom = choice((
        text.boxed(),
        format_string(expr.clone()),
        tuple(expr.clone()),
        brackets(expr.clone()),
        conditional(expr.clone(), block),
    ));
    let atom = word(|_| false).or(atom.map_with(|kind, matched| Expr { kind, span: span(matched) })).boxed();
    let operand = word(starts_suffix).or(postfix(atom, expr)).boxed();
    // Most expressions are one word, and need not try each thing that could follow one.
    let continues = |next: T| starts_suffix(next) || next.binary_op().is_some() || matches!(next, T::Pipe | T::As);
    word(continues).or(pipeline(operation(operand), ty)).labelled(EXPRESSION).boxed()
}

/// An expression, or what else may stand in a shape: `?`, `..` or `..S`.
pub(super) fn size(expr: Rule<Expr>) -> Rule<Expr> {
    let run = one(T::DotDot).ignore_then(name().or_not()).map(ExprKind::Run);
    let other = run.or(one(T::Question).to(ExprKind::Unknown));
    other.map_with(|kind, matched| Expr { kind, span: span(matched) }).or(expr).boxed()
}

/// A string's contents; a malformed one is reported, and has none.
pub(super) fn string(kind: T) -> Rule<(Option<cg_source::Name>, TokenSpan)> {
    token(kind)
        .map_with(|(token, span), matched| {
            (literal::string(&token.text, span).map_err(|error| report(matched, *error)).ok(), span)
        })
        .boxed()
}

fn format_string(expr: Rule<Expr>) -> Rule<ExprKind> {
    // The format of the hole before a piece of text, and that text.
    let piece = |kind: T| {
        token(kind).map_with(|(token, span), matched| {
            literal::format_piece(&token.text, span).map_err(|error| report(matched, *error)).unwrap_or_default()
        })
    };
    let middle = piece(T::FormatMiddle).then(expr.clone()).repeated().collect::<Vec<_>>();
    (piece(T::FormatHead).then(expr).then(middle).then(piece(T::FormatTail).labelled("`}`")))
        .map(|((((_, head), first), middle), tail)| {
            let (pieces, values): (Vec<_>, Vec<_>) = middle.into_iter().unzip();
            let holes = [first].into_iter().chain(values).zip(pieces.into_iter().chain([tail]));
            ExprKind::Format { head, holes: holes.map(|(value, (spec, after))| Hole { value, spec, after }).collect() }
        })
        .boxed()
}

/// A name or a literal of one word, unless `continues` holds of the token after it.
fn word(continues: impl Fn(T) -> bool + 'static) -> Rule<Expr> {
    chumsky::primitive::select(move |kind: T, matched: &mut Matched| {
        let is_word = kind.is_name() || kind.is_literal_word() || matches!(kind, T::Number | T::Var);
        (is_word && !continues(following(matched))).then_some(())
    })
    .map_with(|(), matched| {
        let Lexeme { token, span } = &lexemes(matched)[0];
        let span = *span;
        let kind = match token.kind {
            T::Number => literal::number(&token.text, span).unwrap_or_else(|error| {
                report(matched, *error);
                ExprKind::Error
            }),
            T::True => ExprKind::Bool(true),
            T::False => ExprKind::Bool(false),
            T::None => ExprKind::None,
            T::Inf => ExprKind::Float(f64::INFINITY),
            T::Nan => ExprKind::Nan,
            T::Pi => ExprKind::Float(PI),
            _ => ExprKind::Name(token.name()),
        };
        Expr { kind, span }
    })
    .boxed()
}

fn starts_suffix(kind: T) -> bool {
    matches!(kind, T::Dot | T::OpenParen | T::OpenBracket)
}

/// `(a, name = b)`. Writing `name: b`, however often, is one error.
fn arguments(expr: Rule<Expr>) -> Rule<Vec<Arg>> {
    let is_sign = |kind: T| matches!(kind, T::Assign | T::Colon);
    let label = before(is_sign).ignore_then(slot_name()).then(token_if(is_sign));
    let argument = label.or_not().then(expr).labelled(EXPRESSION).boxed();
    parenthesized(commas(argument))
        .map_with(|arguments, matched| {
            let signs = arguments.iter().filter_map(|(label, _)| label.as_ref().map(|(_, sign)| sign));
            let colons: Vec<TokenSpan> =
                signs.filter(|(sign, _)| sign.kind == T::Colon).map(|(_, span)| *span).collect();
            if let Some(&first) = colons.first() {
                let error = Diagnostic::new(Code::ForeignSyntax, first, "cg names a value with `=`, not `:`");
                let error = colons.into_iter().fold(error, |error, colon| error.replace(colon, " ="));
                report(matched, error.help("write `name = value`"));
            }
            let mut args = Vec::with_capacity(arguments.len());
            args.extend(arguments.into_iter().map(|(label, value)| Arg { name: label.map(|(name, _)| name), value }));
            args
        })
        .boxed()
}

fn tuple(expr: Rule<Expr>) -> Rule<ExprKind> {
    arguments(expr)
        .map_with(|mut parts, matched| match parts.as_slice() {
            [Arg { name: None, .. }] if !has_trailing_comma(matched) => parts.remove(0).value.kind,
            _ => ExprKind::Tuple(parts),
        })
        .boxed()
}

/// What follows the first expression in brackets.
enum Rest {
    Elements(Vec<Expr>),
    Count(Expr),
    Iteration(Pattern, Expr),
}

fn brackets(expr: Rule<Expr>) -> Rule<ExprKind> {
    let count = one(T::Semicolon).ignore_then(expr.clone());
    let more = expect(T::Comma, "`,`").ignore_then(commas(size(expr.clone())));
    let rest = choice((
        count.map(Rest::Count),
        super::statement::iteration(expr.clone()).map(|(pattern, over)| Rest::Iteration(pattern, over)),
        more.or_not().map(|more| Rest::Elements(more.unwrap_or_default())),
    ));
    let inside = size(expr).then(rest).map(|(first, rest)| match rest {
        Rest::Elements(mut elements) => {
            elements.insert(0, first);
            ExprKind::Brackets(elements)
        }
        Rest::Count(count) => ExprKind::Repeat { value: first.into(), count: count.into() },
        Rest::Iteration(pattern, over) => {
            ExprKind::Comprehension { element: first.into(), pattern: pattern.into(), over: over.into() }
        }
    });
    bracketed(inside.or_not().map(|kind| kind.unwrap_or(ExprKind::Brackets(Vec::new()))).boxed())
}

fn conditional(expr: Rule<Expr>, block: Rule<Block>) -> Rule<ExprKind> {
    let branch = one(T::If).ignore_then(expr).then(block.clone()).map_with(|it, matched| (it, span(matched))).boxed();
    let others = one(T::Else).ignore_then(branch.clone()).repeated().collect::<Vec<_>>();
    let last = one(T::Else).ignore_then(block).or_not();
    let join = |(condition, then), otherwise: Option<Block>| ExprKind::If {
        condition: Box::new(condition),
        then: Box::new(then),
        otherwise: otherwise.map(Box::new),
    };
    branch
        .then(others)
        .then(last)
        .map(move |(((first, _), others), last)| {
            let otherwise = others.into_iter().rfold(last, |otherwise: Option<Block>, (branch, span)| {
                let span = otherwise.as_ref().map_or(span, |block| span.to(block.span));
                let kind = StatementKind::Expr(Expr { kind: join(branch, otherwise), span });
                Some(Block { statements: vec![Statement { attributes: Vec::new(), kind, span }], span })
            });
            join(first, otherwise)
        })
        .boxed()
}

fn subscript(expr: Rule<Expr>) -> Rule<Subscript> {
    let bound = one(T::Colon).ignore_then(expr.clone().or_not()).boxed();
    let rest = bound.clone().then(bound.or_not().map(Option::flatten)).boxed();
    let slice = |start, (stop, step), span| Subscript::Slice { start, stop, step, span };
    choice((
        one(T::Ellipsis).map_with(|_, matched| Subscript::Ellipsis(span(matched))),
        rest.clone().map_with(move |rest, matched| slice(None, rest, span(matched))),
        expr.then(rest.or_not()).map_with(move |(first, rest), matched| match rest {
            Some(rest) => slice(Some(first), rest, span(matched)),
            None => Subscript::Expr(first),
        }),
    ))
    .labelled("an index")
    .boxed()
}

enum Suffix {
    Slot(Ident),
    Call(Vec<Arg>),
    Index(Vec<Subscript>),
}

fn postfix(atom: Rule<Expr>, expr: Rule<Expr>) -> Rule<Expr> {
    let slot = ident_if(|kind| kind.is_name() || kind == T::Number).labelled("a slot's name");
    let subscripts = subscript(expr.clone()).separated_by(expect(T::Comma, "`,`")).at_least(1).allow_trailing();
    let suffix = choice((
        one(T::Dot).ignore_then(slot).map(Suffix::Slot),
        arguments(expr).map(Suffix::Call),
        bracketed(subscripts.collect().boxed()).map(Suffix::Index),
    ));
    atom.foldl_with(at(starts_suffix).ignore_then(suffix).boxed().repeated(), |of, suffix, matched| {
        let of = Box::new(of);
        let kind = match suffix {
            Suffix::Slot(name) => ExprKind::Slot { of, name },
            Suffix::Call(args) => ExprKind::Call { callee: of, args, piped: false },
            Suffix::Index(subscripts) => ExprKind::Index { of, subscripts },
        };
        Expr { kind, span: span(matched) }
    })
    .boxed()
}

fn operation(operand: Rule<Expr>) -> Rule<Expr> {
    let prefix = select! {
        T::Minus => UnaryOp::Neg,
        T::Plus => UnaryOp::Plus,
        T::Not => UnaryOp::Not,
        T::Tilde => UnaryOp::Invert,
    };
    let prefixes = prefix.map_with(|op, matched| (op, span(matched))).repeated().collect();
    let operand = prefixes.then(operand.labelled(EXPRESSION)).boxed();
    let infix = chumsky::primitive::select(|kind: T, _: &mut Matched| kind.binary_op());
    let rest = infix.then(operand.clone()).repeated().collect();
    operand.then(rest).map(|(first, rest)| operators::associate(first, rest)).boxed()
}

enum Stage {
    Pipe(TokenSpan, Expr),
    As(TypeExpr),
}

fn pipeline(operation: Rule<Expr>, ty: Rule<TypeExpr>) -> Rule<Expr> {
    let pipe = token(T::Pipe).then(operation.clone()).map(|((_, pipe), stage)| Stage::Pipe(pipe, stage));
    let stages = pipe.or(one(T::As).ignore_then(ty).map(Stage::As)).repeated().collect::<Vec<_>>();
    operation
        .then(stages)
        .map_with(|(first, stages), matched| {
            let piped = stages.into_iter().try_fold(first, |value, stage| match stage {
                Stage::Pipe(pipe, stage) => operators::pipe(value, pipe, stage),
                Stage::As(ty) => {
                    let span = value.span.to(ty.span);
                    Ok(Expr { kind: ExprKind::As { value: Box::new(value), ty: Box::new(ty) }, span })
                }
            });
            piped.unwrap_or_else(|ambiguity| {
                report(matched, *ambiguity);
                error(span(matched))
            })
        })
        .boxed()
}
