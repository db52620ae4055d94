//! Expressions.

use cg_ir::with_stack;
use cg_source::{Code, Name, TokenSpan};
use cg_syntax::ast::{self, BinaryOp, Expr, ExprKind, UnaryOp};
use cg_types::{Storage, Type};

use super::coerce::Wanted;
use super::type_expr::Abstract;
use super::{Checker, Inferred, Known, Number, Value};
use crate::builtins::{Bound, Subscript, concat, formatted, relation};
use crate::interface::Subject;

impl Checker<'_> {
    /// `hint` is the expected type. It guides literals and creations, and the caller still checks the result.
    pub(super) fn expr(&mut self, expr: &Expr, hint: Option<&Type>) -> Inferred {
        let span = self.cx.shown(expr.span);
        let value = with_stack(|| self.at(span, |this| this.infer(expr, hint)))?;
        let value = if self.cx.dialect.propagates_constants() { self.cx.reconciled(value) } else { value };
        if !matches!(value.known, Known::Storage(_)) {
            self.cx.note(span, || (Some(value.ty.clone()), Subject::Expression));
        }
        // In a built-in's body, a port stands for the user's own argument.
        let is_argument = !self.cx.is_written_here() && matches!(expr.kind, ExprKind::Name(_));
        Ok(if is_argument { value } else { Value { span, ..value } })
    }

    fn infer(&mut self, expr: &Expr, hint: Option<&Type>) -> Inferred {
        let here = self.cx.here;
        match &expr.kind {
            ExprKind::Int(value) => Ok(Value::number(Number::integer(*value), here)),
            ExprKind::Float(value) => Ok(Value::number(Number::Float(*value), here)),
            ExprKind::Nan => Ok(Value::number(Number::Float(f64::NAN), here)),
            ExprKind::Bool(value) => Ok(Value::truth(*value, here)),
            ExprKind::String(text) => Ok(Value::text(text.clone(), here)),
            ExprKind::Format { head, holes } => self.format_string(head, holes),
            ExprKind::None => Ok(Value::none(here)),
            ExprKind::Name(name) => self.name(name, expr.span),
            ExprKind::Unknown => {
                let problem = self.cx.problem(Code::InvalidDim, "`?` stands only for a whole size in a type");
                self.cx.fail(problem.help("in `reshape`, the size to be worked out is written `-1`"))
            }
            ExprKind::Run(_) => self.cx.error(Code::InvalidDim, "a run stands only in a shape, as in `[..S, 1]`"),
            ExprKind::Brackets(parts) => self.brackets(parts, hint, false),
            ExprKind::Repeat { value, count } => self.repeated(value, count, hint),
            ExprKind::Comprehension { element, pattern, over } => self.comprehension(element, pattern, over, hint),
            ExprKind::Tuple(parts) => self.tuple_expr(parts, hint),
            ExprKind::Slot { of, name } => match self.module_named(of) {
                Some(module) => self.member(module?, name),
                None => self.expr(of, None).and_then(|of| self.slot(&of, name)),
            },
            ExprKind::Index { of, subscripts } => {
                let (of, subscripts) = (self.expr(of, None), self.subscripts(subscripts));
                self.subscripted(of?, subscripts?)
            }
            // A pipeline may span many lines, so each stage has its own span.
            ExprKind::Call { callee, args, piped: true } => {
                let stage = self.cx.shown(TokenSpan { start: callee.span.start, end: expr.span.end });
                self.at(stage, |this| this.call(callee, args, hint))
            }
            ExprKind::Call { callee, args, .. } => self.call(callee, args, hint),
            ExprKind::Unary { op, operand } => {
                let operand = self.expr(operand, hint)?;
                self.cx.name_operation(match op {
                    UnaryOp::Neg => "-",
                    UnaryOp::Plus => "+",
                    UnaryOp::Not => "not",
                    UnaryOp::Invert => "~",
                });
                self.prefix(*op, operand)
            }
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right } => {
                let left = self.expr(left, None);
                self.short_circuit(*op, left, &mut |this| this.expr(right, None), &[right])
            }
            ExprKind::Binary { op, left, right } => self.binary_expr(*op, left, right, hint),
            ExprKind::Chain { first, rest } => {
                self.expr(first, None).and_then(|first| self.comparison_chain(first, rest))
            }
            ExprKind::As { value, ty } => {
                let target = self.ty(ty, Abstract::Refuse);
                let value = self.expr(value, target.as_ref().ok());
                let wanted = Wanted { what: "`as`", declared: Some(self.cx.span_of(self.cx.shown(ty.span))) };
                self.coerce_as(&value?, &target?, &wanted, true)
            }
            ExprKind::If { .. } if let Some(rest) = self.exits.rest_after(expr.span) => {
                self.value_or_exit(expr, rest, hint)
            }
            ExprKind::If { condition, then, otherwise } => self.if_expr(condition, then, otherwise.as_deref(), hint),
            ExprKind::Error => self.cx.give_up(),
        }
    }

    fn format_string(&mut self, head: &Name, holes: &[ast::Hole]) -> Inferred {
        let mut pieces = vec![Ok(Value::text(head.clone(), self.cx.here))];
        for hole in holes {
            pieces.push(self.expr(&hole.value, None).and_then(|value| formatted(&mut self.cx, &value, &hole.spec)));
            pieces.push(Ok(Value::text(hole.after.clone(), self.cx.here)));
        }
        concat(&mut self.cx, &pieces.into_iter().collect::<Inferred<Vec<_>>>()?)
    }

    pub(super) fn apply_operator(&mut self, op: BinaryOp, left: Value, right: Value) -> Inferred {
        self.cx.name_operation(op.symbol());
        self.operator(op, left, right)
    }

    /// An operand that takes its element type from its context takes it from the other operand.
    fn binary_expr(&mut self, op: BinaryOp, left: &Expr, right: &Expr, hint: Option<&Type>) -> Inferred {
        let hint = self.context(hint).filter(|_| relation(op).is_none()).map(Type::scalar);
        let backwards = self.takes_context(left) && !self.takes_context(right);
        let (first, second) = if backwards { (right, left) } else { (left, right) };
        let first = self.expr(first, hint.as_ref());
        let lead =
            first.as_ref().ok().filter(|first| !first.adapts).and_then(Value::storage).cloned().map(Type::scalar);
        let second = self.expr(second, lead.or(hint).as_ref());
        let (a, b) = if backwards { (second?, first?) } else { (first?, second?) };
        self.note_opset(left, op, [&a, &b]);
        self.apply_operator(op, a, b)
    }

    /// `a < b < c` is `a < b and b < c`, with `b` evaluated once.
    fn comparison_chain(&mut self, left: Value, rest: &[(BinaryOp, Expr)]) -> Inferred {
        let [(op, right), rest @ ..] = rest else { return Ok(left) };
        let right = self.expr(right, None)?;
        let test = self.apply_operator(*op, left, right.clone());
        if rest.is_empty() {
            return test;
        }
        let later: Vec<&Expr> = rest.iter().map(|(_, operand)| operand).collect();
        with_stack(|| {
            self.short_circuit(BinaryOp::And, test, &mut |this| this.comparison_chain(right.clone(), rest), &later)
        })
    }

    pub(super) fn subscripts(&mut self, written: &[ast::Subscript]) -> Inferred<Vec<Subscript>> {
        let subscripts: Vec<Inferred<Subscript>> = written.iter().map(|subscript| self.subscript(subscript)).collect();
        subscripts.into_iter().collect()
    }

    fn subscript(&mut self, written: &ast::Subscript) -> Inferred<Subscript> {
        let mut bound = |expr: &Expr| {
            let negated = matches!(expr.kind, ExprKind::Unary { op: UnaryOp::Neg, .. });
            self.expr(expr, Some(&Type::scalar(Storage::I64))).map(|value| Bound { value, negated })
        };
        Ok(match written {
            ast::Subscript::Expr(expr) => Subscript::Value(bound(expr)?),
            ast::Subscript::Slice { start, stop, step, span } => {
                let [start, stop, step] = [start, stop, step].map(|part| part.as_ref().map(&mut bound).transpose());
                let span: TokenSpan = self.cx.shown(*span);
                Subscript::Slice { start: start?, stop: stop?, step: step?.map(|step| step.value), span }
            }
            ast::Subscript::Ellipsis(span) => Subscript::Ellipsis(self.cx.shown(*span)),
        })
    }
}
