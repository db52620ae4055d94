//! Ways into the tree that the solver, the editor's features and the pictures share.

use super::{Block, Expr, ExprKind, Ident, Pattern, Subscript, TypeExpr, TypeKind};

/// What stands directly inside an expression.
#[derive(Clone, Copy)]
pub enum Child<'a> {
    Expr(&'a Expr),
    Type(&'a TypeExpr),
    Block(&'a Block),
}

impl Expr {
    /// Visits its children, in the order of the tree.
    pub fn each_child<'a>(&'a self, mut visit: impl FnMut(Child<'a>)) {
        let mut expr = |child: &'a Expr| visit(Child::Expr(child));
        match &self.kind {
            ExprKind::Brackets(parts) => parts.iter().for_each(expr),
            ExprKind::Tuple(parts) => parts.iter().for_each(|part| expr(&part.value)),
            ExprKind::Repeat { value: left, count: right } | ExprKind::Binary { left, right, .. } => {
                expr(left);
                expr(right);
            }
            ExprKind::Slot { of: inner, .. } | ExprKind::Unary { operand: inner, .. } => expr(inner),
            ExprKind::Index { of, subscripts } => {
                expr(of);
                subscripts.iter().flat_map(Subscript::exprs).for_each(expr);
            }
            ExprKind::Call { callee, args, .. } => {
                expr(callee);
                args.iter().for_each(|arg| expr(&arg.value));
            }
            ExprKind::Chain { first, rest } => {
                expr(first);
                rest.iter().for_each(|(_, operand)| expr(operand));
            }
            ExprKind::As { value, ty } => {
                expr(value);
                visit(Child::Type(ty));
            }
            ExprKind::If { condition, then, otherwise } => {
                expr(condition);
                std::iter::once(then).chain(otherwise).for_each(|block| visit(Child::Block(block)));
            }
            _ => {}
        }
    }

    /// Where a path of slots and indexes starts: the `p` of `p.layers[0].w`.
    pub fn root(&self) -> &Expr {
        let mut root = self;
        while let ExprKind::Slot { of, .. } | ExprKind::Index { of, .. } = &root.kind {
            root = of;
        }
        root
    }
}

impl Subscript {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        match self {
            Subscript::Expr(index) => [Some(index), None, None],
            Subscript::Slice { start, stop, step, .. } => [start, stop, step].map(Option::as_ref),
            Subscript::Ellipsis(_) => [None; 3],
        }
        .into_iter()
        .flatten()
    }
}

impl Pattern {
    pub fn names(&self) -> Vec<&Ident> {
        match self {
            Pattern::Name(ident) => vec![ident],
            Pattern::Tuple(parts, _) => parts.iter().flat_map(Pattern::names).collect(),
        }
    }
}

impl TypeExpr {
    /// The name of a type that is only a name, and so may be a dim.
    pub fn bare_name(&self) -> Option<&Ident> {
        match &self.kind {
            TypeKind::Named { module: None, name, arguments, shape: None } if arguments.is_empty() => Some(name),
            _ => None,
        }
    }

    pub fn is_dim_word(&self) -> bool {
        self.bare_name().is_some_and(|ident| ident.name == "dim")
    }
}
