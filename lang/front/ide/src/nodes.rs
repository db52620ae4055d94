//! Visits the statements and expressions that an item runs. Types, and the dims in them, are not among those.

use cg_syntax::ast::{Block, Child, Expr, Item, ItemKind, Statement, StatementKind};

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
        let add = |child| match child {
            Child::Expr(expr) => nodes.push(Node::Expr(expr)),
            Child::Block(block) => nodes.extend(statements(block)),
            Child::Type(_) => {}
        };
        match node {
            Node::Statement(statement) => children(statement).into_iter().for_each(add),
            Node::Expr(expr) => expr.each_child(add),
        }
        next += 1;
    }
    nodes
}

fn statements(block: &Block) -> impl Iterator<Item = Node<'_>> {
    block.statements.iter().map(Node::Statement)
}

fn children(statement: &Statement) -> Vec<Child<'_>> {
    match &statement.kind {
        StatementKind::Let { value, .. } | StatementKind::Expr(value) => vec![Child::Expr(value)],
        StatementKind::Assign { target, value, .. } => vec![Child::Expr(target), Child::Expr(value)],
        StatementKind::For { over: head, body, .. } | StatementKind::While { condition: head, body } => {
            vec![Child::Expr(head), Child::Block(body)]
        }
    }
}
