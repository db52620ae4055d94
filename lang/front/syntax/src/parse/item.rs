//! The grammar of items.

use chumsky::prelude::*;

use super::atoms::*;
use super::expression::{expression, string};
use super::statement::{block, separators, statement, statement_end};
use super::types::type_expression;
use crate::TokenKind as T;
use crate::ast::{
    Attribute, Block, Contract, Expr, Generic, Graph, Ident, Impl, Import, Item, ItemKind, Port, Schema, TypeExpr,
};

/// The rules that refer to one another.
pub(super) struct Grammar {
    pub expr: Rule<Expr>,
    pub ty: Rule<TypeExpr>,
    pub block: Rule<Block>,
}

pub(super) fn item() -> Rule<Item> {
    let expr = recursive(|expr| {
        let Grammar { expr, ty, block } = Grammar::around(expr.boxed());
        expression(expr, ty, block)
    });
    let grammar = Grammar::around(expr.boxed());
    let item = choice((
        import(),
        grammar.dim(),
        grammar.storage(),
        grammar.schema(),
        grammar.contract(),
        grammar.implementation(),
        // The prelude declares its primitives with no body. The checker refuses that anywhere else.
        grammar.graph(grammar.body().or(end().to(None)).boxed()).map(ItemKind::Graph).boxed(),
        grammar.test(),
    ));
    // An item keyword that is used as a value, as in `dim * 2`, starts a statement.
    let after_value = |kind: T| kind.binary_op().is_some() || matches!(kind, T::Pipe | T::As | T::Dot | T::OpenBracket);
    let is_assigned = |kind: T| matches!(kind, T::Assign | T::OperatorAssign);
    let starts_item = one_if(T::is_item_keyword).then(one_if(move |kind| !after_value(kind) && !is_assigned(kind)));
    let statement = statement(grammar.expr, grammar.ty, grammar.block).map(ItemKind::Statement);
    let kind = starts_item.clone().rewind().ignore_then(item).or(starts_item.not().ignore_then(statement));
    attributes()
        .then(kind)
        .then_ignore(end().labelled(super::problem::STATEMENT_END))
        .map(|(attributes, kind)| Item { attributes, kind })
        .boxed()
}

fn quoted(expected: &'static str) -> Rule<Ident> {
    string(T::String).map(|(text, span)| Ident { name: text.unwrap_or_default(), span }).labelled(expected).boxed()
}

fn import() -> Rule<ItemKind> {
    one(T::Import)
        .ignore_then(quoted("a path in quotes"))
        .then(one(T::As).ignore_then(name()).or_not())
        .map(|(path, rename)| ItemKind::Import(Import { path, rename }))
        .boxed()
}

fn braced<O: 'static>(inside: Rule<O>) -> Rule<O> {
    inside.delimited_by(expect(T::OpenBrace, "`{`"), expect(T::CloseBrace, "`}`")).boxed()
}

impl Grammar {
    fn around(expr: Rule<Expr>) -> Grammar {
        let ty = type_expression(expr.clone());
        Grammar { block: block(expr.clone(), ty.clone()), expr, ty }
    }

    fn dim(&self) -> Rule<ItemKind> {
        one(T::Dim)
            .ignore_then(name())
            .then_ignore(expect(T::Assign, "`=`"))
            .then(self.expr.clone())
            .map(|(name, value)| ItemKind::Dim { name, value })
            .boxed()
    }

    fn storage(&self) -> Rule<ItemKind> {
        one(T::Storage)
            .ignore_then(name())
            .then(expect(T::Colon, "`:` and a parent").or(expect(T::Assign, "`=` and a type")))
            .then(self.ty.clone())
            .map(|((name, sign), ty)| match sign {
                T::Colon => ItemKind::Storage { name, parent: ty },
                _ => ItemKind::Alias { name, target: ty },
            })
            .boxed()
    }

    fn generics(&self) -> Rule<Vec<Generic>> {
        let bounds = self.ty.clone().separated_by(one(T::Plus)).at_least(1).collect();
        let bounds = one(T::Colon).ignore_then(bounds).or_not().map(Option::unwrap_or_default);
        angled(name().then(bounds).map(|(name, bounds)| Generic { name, bounds }).boxed())
    }

    fn port(&self, name: Rule<Ident>, ty: Rule<Option<TypeExpr>>) -> Rule<Port> {
        let default = one(T::Assign).ignore_then(self.expr.clone()).or_not();
        roles()
            .then(name)
            .then(ty)
            .then(default)
            .map(|(((roles, name), ty), default)| Port { roles, name, ty, default })
            .boxed()
    }

    fn annotation(&self) -> Rule<TypeExpr> {
        expect(T::Colon, "`:` and a type").ignore_then(self.ty.clone()).boxed()
    }

    fn schema(&self) -> Rule<ItemKind> {
        let slot = self.port(slot_name(), self.annotation().map(Some).boxed());
        let separator = one_if(|kind| matches!(kind, T::Comma | T::Newline | T::Semicolon)).labelled("`,`");
        let slots = slot.separated_by(separator.then(separators()).boxed()).allow_trailing().collect();
        one(T::Schema)
            .ignore_then(name())
            .then(self.generics())
            .then(braced(slots.boxed()))
            .map(|((name, generics), slots)| ItemKind::Schema(Schema { name, generics, slots }))
            .boxed()
    }

    pub fn body(&self) -> Rule<Option<Block>> {
        self.block.clone().map(Some).boxed()
    }

    pub fn graph(&self, body: Rule<Option<Block>>) -> Rule<Graph> {
        let ports = parenthesized(commas(self.port(new_name(), self.annotation().or_not().boxed())));
        let output = expect(T::Arrow, "`->`").ignore_then(self.ty.clone()).or_not();
        let conditions = self.expr.clone().separated_by(one(T::Comma)).at_least(1).allow_trailing().collect();
        let requires = one(T::Requires).ignore_then(conditions).or_not().map(Option::unwrap_or_default);
        let header = expect(T::Graph, "`graph`").ignore_then(name()).then(self.generics()).then(ports.labelled("`(`"));
        header
            .boxed()
            .then(output.then(requires).boxed())
            .then(body)
            .map(|((((name, generics), ports), (output, requires)), body)| Graph {
                name,
                generics,
                ports,
                output,
                requires,
                body,
            })
            .boxed()
    }

    fn members(&self, body: Rule<Option<Block>>) -> Rule<Vec<(Vec<Attribute>, Graph)>> {
        let member = attributes().then(self.graph(body)).then_ignore(statement_end()).then_ignore(separators());
        member.boxed().repeated().collect().boxed()
    }

    fn contract(&self) -> Rule<ItemKind> {
        one(T::Contract)
            .ignore_then(name())
            .then(self.generics())
            .then(braced(self.members(self.block.clone().or_not().boxed())))
            .map(|((name, generics), graphs)| ItemKind::Contract(Contract { name, generics, graphs }))
            .boxed()
    }

    fn implementation(&self) -> Rule<ItemKind> {
        // Like a block, it is kept even if it is unclosed, so that an editor knows `self` and the ports.
        let closer = expect(T::CloseBrace, "`}`").ignored().recover_with(via_parser(end()));
        one(T::Impl)
            .ignore_then(self.generics())
            .then(self.ty.clone())
            .then_ignore(expect(T::For, "`for` and a schema"))
            .then(self.ty.clone())
            .then(self.members(self.body()).delimited_by(expect(T::OpenBrace, "`{`"), closer))
            .map(|(((generics, contract), schema), graphs)| ItemKind::Impl(Impl { generics, contract, schema, graphs }))
            .boxed()
    }

    fn test(&self) -> Rule<ItemKind> {
        one(T::Test)
            .ignore_then(quoted("a name in quotes"))
            .then(self.block.clone())
            .map(|(name, body)| ItemKind::Test { name, body })
            .boxed()
    }
}
