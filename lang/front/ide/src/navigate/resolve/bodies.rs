//! The walk over statements and expressions.

use cg_source::Name;
use cg_syntax::ast::{Arg, Block, Child, Expr, ExprKind, Ident, Pattern, Statement, StatementKind, Subscript};
use cg_types::Type;

use super::{Resolved, Resolver};
use crate::navigate::symbol::{Access, SymbolKind};

impl<'a> Resolver<'a> {
    pub(super) fn block(&mut self, block: &Block) {
        self.scoped(|this| block.statements.iter().for_each(|statement| this.statement(statement)));
    }

    pub(super) fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Let { mutable, pattern, ty, value } => {
                self.expr(value);
                ty.iter().for_each(|ty| _ = self.ty(ty));
                self.pattern(pattern, if *mutable { SymbolKind::Var } else { SymbolKind::Let });
            }
            StatementKind::Assign { target, value, .. } => {
                self.accessed(target, Access::Write);
                self.expr(value);
            }
            StatementKind::For { pattern, over, body } => {
                self.expr(over);
                self.scoped(|this| {
                    this.pattern(pattern, SymbolKind::Let);
                    this.block(body);
                });
            }
            StatementKind::While { condition, body } => {
                self.expr(condition);
                self.block(body);
            }
            StatementKind::Expr(expr) => _ = self.expr(expr),
        }
    }

    fn pattern(&mut self, pattern: &Pattern, kind: SymbolKind) {
        pattern.names().into_iter().for_each(|ident| _ = self.bind(ident, self.own(ident, kind)));
    }

    pub(super) fn exprs<'t>(&mut self, exprs: impl IntoIterator<Item = &'t Expr>) {
        exprs.into_iter().for_each(|expr| _ = self.expr(expr));
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Resolved<'a> {
        self.accessed(expr, Access::Read)
    }

    /// Follows a path, which may be assigned to.
    fn accessed(&mut self, expr: &Expr, access: Access) -> Resolved<'a> {
        let resolved = match &expr.kind {
            // `(a, _) = …` leaves a part out.
            ExprKind::Name(name) if name == "_" && access == Access::Write => Resolved::default(),
            ExprKind::Name(name) => self.mention(&ident(name, expr), access, Self::value),
            ExprKind::Slot { of, name } => {
                let owner = self.accessed(of, access);
                let noted = self.mention(name, access, |this, name| this.member(&owner, name));
                Resolved { ty: noted.ty.or_else(|| self.member(&owner, &name.name)?.ty), ..noted }
            }
            ExprKind::Index { of, subscripts } => {
                let owner = self.accessed(of, access);
                self.exprs(subscripts.iter().flat_map(Subscript::exprs));
                let element = if let Some(Type::List(element, _)) = owner.ty { Some(&**element) } else { None };
                Resolved { meaning: None, ty: element }
            }
            ExprKind::Tuple(parts) => {
                self.fields(parts.iter().map(|part| &part.name));
                parts.iter().for_each(|part| _ = self.accessed(&part.value, access));
                Resolved::default()
            }
            _ => {
                self.operands(expr);
                Resolved::default()
            }
        };
        Resolved { ty: self.noted_types.get(&expr.span).copied().or(resolved.ty), ..resolved }
    }

    fn operands(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Run(Some(name)) => _ = self.mention(name, Access::Read, Self::value),
            ExprKind::Call { callee, args, .. } => self.call(callee, args),
            _ => expr.each_child(|child| match child {
                Child::Expr(expr) => _ = self.expr(expr),
                Child::Type(ty) => _ = self.ty(ty),
                Child::Block(block) => self.block(block),
            }),
        }
    }

    fn call(&mut self, callee: &Expr, args: &[Arg]) {
        let called = match &callee.kind {
            ExprKind::Name(name) => self.mention(&ident(name, callee), Access::Read, Self::callee),
            _ => self.expr(callee),
        };
        for Arg { name, value } in args {
            if let Some(name) = name {
                let port = called.meaning.as_ref().and_then(|called| self.port(called, &name.name));
                self.record(name, Access::Read, port);
            }
            self.expr(value);
        }
    }
}

fn ident(name: &Name, expr: &Expr) -> Ident {
    Ident { name: name.clone(), span: expr.span }
}
