//! The grammar of types.

use chumsky::prelude::*;

use super::atoms::*;
use super::expression::{size, string};
use crate::TokenKind as T;
use crate::ast::{Argument, Expr, Field, TypeExpr, TypeKind};

pub(super) fn type_expression(expr: Rule<Expr>) -> Rule<TypeExpr> {
    recursive(|ty| {
        let ty: Rule<TypeExpr> = ty.boxed();
        let mlir = string(T::Mlir).map(|(text, _)| text.map_or(TypeKind::Error, TypeKind::Mlir));
        let length = expect(T::Semicolon, "`;` and a length").ignore_then(size(expr.clone()));
        let list = bracketed(ty.clone().then(length).boxed())
            .map(|(element, length)| TypeKind::List { element: Box::new(element), length: Box::new(length) });
        let graph = one(T::Graph)
            .ignore_then(parenthesized(commas(ty.clone())))
            .then_ignore(expect(T::Arrow, "`->` and the graph's output"))
            .then(ty.clone())
            .map(|(inputs, output)| TypeKind::Graph { inputs, output: Box::new(output) });
        choice((graph.boxed(), named(ty.clone(), expr), tuple(ty), list.boxed(), mlir.boxed()))
            .map_with(|kind, matched| TypeExpr { kind, span: span(matched) })
            .labelled("a type")
            .boxed()
    })
    .boxed()
}

fn named(ty: Rule<TypeExpr>, expr: Rule<Expr>) -> Rule<TypeKind> {
    let module = name().then_ignore(one(T::Dot)).or_not();
    let name = ident_if(|kind| kind.is_name() || kind == T::None);
    let shape = bracketed(commas(size(expr.clone()).labelled("a size").boxed())).or_not();
    module
        .then(name)
        .then(angled(argument(ty, expr)))
        .then(shape)
        .map(|(((module, name), arguments), shape)| TypeKind::Named { module, name, arguments, shape })
        .boxed()
}

/// Looks ahead to tell a dim from a type, since trying one and then the other would take exponential time.
fn argument(ty: Rule<TypeExpr>, expr: Rule<Expr>) -> Rule<Argument> {
    let is_dim = custom(|input| {
        let before = input.save();
        let mut kinds = std::iter::from_fn(|| input.next()).skip_while(|&kind| kind == T::OpenParen);
        let is_dim = match kinds.next() {
            Some(T::Number | T::Minus | T::Question | T::DotDot) => true,
            Some(first) if first.is_name() && first != T::Graph => kinds
                .find(|&kind| !kind.is_name() && !matches!(kind, T::Dot | T::CloseParen))
                .is_some_and(|kind| kind == T::OpenParen || kind.binary_op().is_some()),
            _ => false,
        };
        input.rewind(before);
        Ok(is_dim)
    });
    let dim = is_dim.filter(|&is_dim| is_dim).ignore_then(size(expr)).map(Argument::Dim);
    let ty = is_dim.filter(|&is_dim| !is_dim).ignore_then(ty).map(Argument::Type);
    dim.or(ty).labelled("a type or a size").boxed()
}

fn tuple(ty: Rule<TypeExpr>) -> Rule<TypeKind> {
    let label = slot_name().then_ignore(one(T::Colon)).or_not();
    let field = roles().then(label).then(ty).map(|((roles, name), ty)| Field { roles, name, ty });
    parenthesized(commas(field.labelled("a type").boxed()))
        .map_with(|mut fields, matched| match fields.as_slice() {
            [Field { name: None, roles, .. }] if roles.is_empty() && !has_trailing_comma(matched) => {
                fields.remove(0).ty.kind
            }
            _ => TypeKind::Tuple(fields),
        })
        .boxed()
}
