//! The nodes of an expression.

use cg_source::{Name, Role, TokenSpan};
use cg_syntax::ast::{Block, Expr, ExprKind, Subscript};
use cg_types::Type;

use super::{Flow, Tracer};
use crate::Kind;

impl Tracer<'_> {
    /// An expression with a node of its own, even if it reads nothing.
    pub(super) fn shown(&mut self, expr: &Expr) -> Flow {
        self.expr(expr).unwrap_or_else(|| self.value(Kind::Operation, vec![self.text(expr.span)], expr.span, []))
    }

    /// `None` for one that reads no value.
    pub(super) fn expr(&mut self, expr: &Expr) -> Option<Flow> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Name(name) => {
                self.flows.get(&self.variable(name, span)).cloned().or_else(|| self.outer(name, span))
            }
            ExprKind::Slot { of, name } => self.slot(of, &name.name, span),
            ExprKind::Unary { operand, .. } => self.operation(
                self.text(TokenSpan { end: operand.span.start, ..span }).replace('(', ""),
                [&**operand],
                span,
            ),
            ExprKind::Binary { op, left, right } => {
                let (a, b) = (self.expr(left), self.expr(right));
                let side = |flow: &Option<Flow>, written: &Expr| {
                    if flow.is_some() { "·".to_owned() } else { self.text(written.span) }
                };
                let label = if a.is_some() && b.is_some() {
                    op.symbol().to_owned()
                } else {
                    format!("{} {} {}", side(&a, left), op.symbol(), side(&b, right))
                };
                (a.is_some() || b.is_some())
                    .then(|| self.value(Kind::Operation, vec![label], span, a.into_iter().chain(b)))
            }
            ExprKind::Chain { first, rest } => {
                self.operation(self.text(span), [&**first].into_iter().chain(rest.iter().map(|(_, it)| it)), span)
            }
            ExprKind::Call { callee, args, .. } => {
                let mut inputs: Vec<Flow> = match &callee.kind {
                    ExprKind::Slot { of, .. } => self.expr(of).into_iter().collect(),
                    ExprKind::Name(name) if let local @ (_, Some(_)) = self.variable(name, callee.span) => {
                        let is_graph = |id| self.resolution[id].kind == cg_resolve::BindingKind::Graph;
                        self.flows.get(&local).filter(|_| local.1.is_some_and(is_graph)).cloned().into_iter().collect()
                    }
                    _ => Vec::new(),
                };
                let mut settings = Vec::new();
                for arg in args {
                    match self.expr(&arg.value) {
                        Some(flow) => inputs.push(flow),
                        None => {
                            let written = self
                                .text(arg.name.as_ref().map_or(arg.value.span, |name| name.span.to(arg.value.span)));
                            settings
                                .push(self.model.as_ref().map_or(written.clone(), |model| model.setting(arg, written)));
                        }
                    }
                }
                let is_scalar =
                    self.types.get(&span).and_then(|ty| ty.as_tensor()).is_some_and(|tensor| tensor.shape.is_scalar());
                let settings = if self.model.is_some() { settings } else { vec![settings.join(", ")] };
                (!inputs.is_empty() || !is_scalar).then(|| {
                    self.value(Kind::Operation, [vec![self.text(callee.span)], settings].concat(), span, inputs)
                })
            }
            ExprKind::Index { of, subscripts } => {
                let bounds = subscripts.iter().flat_map(Subscript::exprs);
                self.operation(
                    self.text(TokenSpan { start: of.span.end, ..span }),
                    [&**of].into_iter().chain(bounds),
                    span,
                )
            }
            ExprKind::Brackets(parts) => self.operation("[…]".to_owned(), parts, span),
            ExprKind::Tuple(parts) => self.operation("(…)".to_owned(), parts.iter().map(|part| &part.value), span),
            ExprKind::Repeat { value, count } => {
                self.operation(format!("[…; {}]", self.text(count.span)), [&**value], span)
            }
            ExprKind::Format { holes, .. } => self.operation(self.text(span), holes.iter().map(|it| &it.value), span),
            ExprKind::Comprehension { element, pattern, over } => {
                let head = TokenSpan { start: element.span.end, end: over.span.end };
                let collection = if self.types.contains_key(&over.span) { self.expr(over) } else { None };
                let each = self.node(Kind::Frame, vec![self.text(head)], head, collection);
                self.bind(pattern, each);
                let element = self.shown(element);
                Some(self.value(Kind::Frame, vec!["[…]".to_owned()], span, [element]))
            }
            ExprKind::As { value, ty } => self.operation(format!("as {}", self.text(ty.span)), [&**value], span),
            ExprKind::If { condition, then, otherwise } => {
                Some(self.branch(condition, then, otherwise.as_deref(), span))
            }
            _ => None,
        }
    }

    fn operation<'e>(
        &mut self,
        label: String,
        operands: impl IntoIterator<Item = &'e Expr>,
        span: TokenSpan,
    ) -> Option<Flow> {
        let inputs: Vec<Flow> = operands.into_iter().filter_map(|operand| self.expr(operand)).collect();
        (!inputs.is_empty()).then(|| self.value(Kind::Operation, vec![label], span, inputs))
    }

    fn outer(&mut self, name: &Name, span: TokenSpan) -> Option<Flow> {
        self.top_level.contains(&span).then(|| {
            let flow = self.value(Kind::Frame, vec![format!("let {name}")], span, []);
            self.set(name, span, flow.clone());
            flow
        })
    }

    /// A path of slots is one node. It takes the role of its first slot that is not `diff`.
    fn slot(&mut self, of: &Expr, name: &str, span: TokenSpan) -> Option<Flow> {
        let (mut root, mut slots) = (of, vec![(of.span, name)]);
        while let ExprKind::Slot { of, name } = &root.kind {
            slots.push((of.span, &name.name));
            root = of;
        }
        let role_of = |&(owner, name): &(TokenSpan, &str)| match self.types.get(&owner)? {
            Type::Record(record) => Some(record.slots[record.position(name)?].effective_role()),
            _ => None,
        };
        let role = slots.iter().rev().filter_map(role_of).find(|role| *role != Role::Diff);
        let path = self.text(if matches!(root.kind, ExprKind::Name(_)) {
            span
        } else {
            TokenSpan { start: root.span.end, ..span }
        });
        let whole = self.expr(root)?;
        let role = match self.picture.nodes[whole.node].kind {
            Kind::Port(outer @ (Role::Fixed | Role::Aux)) => outer,
            _ => role.unwrap_or(Role::Diff),
        };
        Some(self.value(
            Kind::Port(role),
            vec![format!("{} {path}", role.word())],
            span,
            [Flow { label: String::new(), ..whole }],
        ))
    }

    fn branch(&mut self, condition: &Expr, then: &Block, otherwise: Option<&Block>, span: TokenSpan) -> Flow {
        let (label, test) = (format!("if {}", self.text(condition.span)), self.expr(condition));
        let mut carried = self.assigned_in(then.span.to(otherwise.unwrap_or(then).span));
        let first = self.block(then);
        // Restore the values from before the branch, and keep those that the first arm left.
        for (variable, flow) in &mut carried {
            self.flows.entry(variable.clone()).and_modify(|current| std::mem::swap(current, flow));
        }
        let second = otherwise.and_then(|block| self.block(block));
        let count = self.picture.nodes.len();
        for (variable, flow) in carried {
            let other = Some(flow).filter(|flow| *flow != self.flows[&variable]);
            self.merge(variable, &label, span, test.clone().into_iter().chain(other));
        }
        match (first.is_none() && second.is_none(), self.picture.nodes.len() > count) {
            // An `if` with no value is already drawn by its merge nodes.
            (true, true) => Flow { node: count, label: String::new() },
            _ => self.value(Kind::Frame, vec![label], span, test.into_iter().chain(first).chain(second)),
        }
    }
}
