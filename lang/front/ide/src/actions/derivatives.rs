//! A derivative is taken with respect to a name, so a rewrite that moves or removes that name can change it.

use cg_check::{Analysis, Subject};
use cg_source::{ItemId, Span};
use cg_syntax::ast::{Expr, ExprKind, ItemKind, Node};

pub(super) struct Derivative {
    pub call: Span,
    /// The declaration of the name that it is taken with respect to.
    pub target: Span,
}

/// Those that can see the names of `item`.
pub(super) fn around(analysis: &Analysis, item: ItemId) -> Vec<Derivative> {
    let is_script = matches!(analysis.tree(item).kind, ItemKind::Statement(_));
    let items = analysis.items(analysis.file_of(item)).iter().filter(|&&other| is_script || other == item);
    items
        .flat_map(|&item| analysis.tree(item).nodes().filter_map(move |node| derivative(analysis, item, node)))
        .collect()
}

fn derivative(analysis: &Analysis, item: ItemId, node: Node) -> Option<Derivative> {
    let Node::Expr(Expr { kind: ExprKind::Call { callee, args, .. }, span }) = node else { return None };
    matches!(&callee.kind, ExprKind::Name(name) if ["grad", "vjp", "jvp"].contains(&name.as_str())).then_some(())?;
    let path = args.iter().find(|it| it.name.as_ref().is_some_and(|it| it.name == "x")).or(args.get(1))?.value.span;
    let target = analysis.notes(item).iter().find_map(|note| match note.subject {
        Subject::Use(declared) if note.span.start == path.start => Some(declared),
        _ => None,
    })?;
    Some(Derivative { call: Span { item, tokens: *span }, target })
}
