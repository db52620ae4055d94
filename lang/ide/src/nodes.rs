//! Visits the statements and expressions that an item runs. Types, and the dims in them, are not among those.

use cg_syntax::ast::{Block, Expr, ExprKind, Item, ItemKind, Statement, StatementKind, Subscript};

#[derive(Clone, Copy)]
pub(crate) enum Node<'a> {
    Statement(&'a Statement),
    Expr(&'a Expr),
}

/// Each comes before those inside it.
pub(crate) fn nodes(item: &Item) -> Vec<Node<'_>> {
    let mut nodes: Vec<Node> = match &item.kind {
        ItemKind::Statement(statement) => vec![Node::Statement(statement)],
        ItemKind::Test { body, .. } => statements(body).collect(),
        _ => crate::headers::written_graphs(item).iter().flat_map(|graph| &graph.body).flat_map(statements).collect(),
    };
    let mut next = 0;
    while let Some(&node) = nodes.get(next) {
        let (exprs, blocks) = match node {
            Node::Statement(statement) => in_statement(statement),
            Node::Expr(expr) => in_expr(expr),
        };
        nodes.extend(exprs.into_iter().map(Node::Expr).chain(blocks.into_iter().flat_map(statements)));
        next += 1;
    }
    nodes
}

fn statements(block: &Block) -> impl Iterator<Item = Node<'_>> {
    block.statements.iter().map(Node::Statement)
}

fn in_statement(statement: &Statement) -> (Vec<&Expr>, Vec<&Block>) {
    match &statement.kind {
        StatementKind::Let { value, .. } | StatementKind::Expr(value) => (vec![value], vec![]),
        StatementKind::Assign { target, value, .. } => (vec![target, value], vec![]),
        StatementKind::For { over: head, body, .. } | StatementKind::While { condition: head, body } => {
            (vec![head], vec![body])
        }
    }
}

fn in_expr(expr: &Expr) -> (Vec<&Expr>, Vec<&Block>) {
    let exprs = match &expr.kind {
        ExprKind::If { condition, then, otherwise } => {
            return (vec![condition], [&**then].into_iter().chain(otherwise.as_deref()).collect());
        }
        ExprKind::Brackets(parts) => parts.iter().collect(),
        ExprKind::Tuple(args) => args.iter().map(|arg| &arg.value).collect(),
        ExprKind::Call { callee, args, .. } => [&**callee].into_iter().chain(args.iter().map(|it| &it.value)).collect(),
        ExprKind::Index { of, subscripts } => [&**of].into_iter().chain(subscripts.iter().flat_map(bounds)).collect(),
        ExprKind::Chain { first, rest } => [&**first].into_iter().chain(rest.iter().map(|(_, it)| it)).collect(),
        ExprKind::Repeat { value: left, count: right } | ExprKind::Binary { left, right, .. } => vec![&**left, right],
        ExprKind::Slot { of: only, .. } | ExprKind::Unary { operand: only, .. } | ExprKind::As { value: only, .. } => {
            vec![&**only]
        }
        _ => vec![],
    };
    (exprs, vec![])
}

fn bounds(subscript: &Subscript) -> Vec<&Expr> {
    match subscript {
        Subscript::Expr(expr) => vec![expr],
        Subscript::Slice { start, stop, step, .. } => [start, stop, step].into_iter().flatten().collect(),
        Subscript::Ellipsis(_) => vec![],
    }
}
