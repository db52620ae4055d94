//! What only an operator's body may do: unroll a loop, state a claim, and give a `var` another type.

use cg_source::{Code, limits};
use cg_syntax::ast::{self, Arg, BinaryOp, Expr, ExprKind, Pattern};
use cg_types::{Condition, Dim, Relation, Storage, Type};

use crate::builtins;
use crate::infer::{Checker, Inferred, Test, Value, forget};

impl Checker<'_> {
    /// `for pattern in _unrolled(…) { body }`, or `None` for any other loop.
    pub(in crate::infer) fn unrolled_loop(
        &mut self,
        pattern: &Pattern,
        over: &Expr,
        body: &ast::Block,
    ) -> Option<Inferred<()>> {
        let ExprKind::Call { callee, args, .. } = &over.kind else { return None };
        let is_unrolled =
            matches!(&callee.kind, ExprKind::Name(name) if name == "_unrolled") && self.cx.dialect.is_in_template();
        is_unrolled.then(|| {
            self.unrolled_values(args)?.into_iter().try_for_each(|value| {
                self.scoped(|this| {
                    this.bind_pattern(pattern, Ok(value), None)?;
                    this.block(body, None).map(drop)
                })
            })
        })
    }

    fn unrolled_values(&mut self, args: &[Arg]) -> Inferred<Vec<Value>> {
        let values = args.iter().map(|arg| self.expr(&arg.value, None)).collect::<Inferred<Vec<_>>>()?;
        let index = |this: &Self, index: i64| Value::dim(index.into(), this.cx.here);
        let (start, stop) = match &values[..] {
            [stop] if stop.is_scalar() => (0.into(), self.cx.integer(stop)?),
            [start, stop] => (self.cx.integer(start)?, self.cx.integer(stop)?),
            [list] if let Some(parts) = self.cx.parts(list)? => return Ok(parts),
            [vector] if let Some(length) = vector.shape().and_then(|shape| shape.0.first()?.as_dim()) => {
                let rows = self.unrolled_range(&0.into(), length)?;
                return rows.map(|row| builtins::row(&mut self.cx, vector, row)).collect();
            }
            _ => return Err(self.cx.expected("a list", &values[0])),
        };
        Ok(self.unrolled_range(&start, &stop)?.map(|at| index(self, at)).collect())
    }

    fn unrolled_range(&mut self, start: &Dim, stop: &Dim) -> Inferred<std::ops::Range<i64>> {
        match start.as_constant().zip(stop.as_constant()) {
            Some((start, stop)) if stop.saturating_sub(start) <= limits::TYPE_NODES as i64 => Ok(start..stop),
            Some((_, stop)) => {
                let (name, limit) = (&self.cx.operation, limits::TYPE_NODES);
                let message = format!("`{name}` would take {stop} steps here, which is past the limit of {limit}");
                self.cx.error(Code::LimitExceeded, message)
            }
            None => {
                let what = format!("`{}` where only the run knows a rank, or the length of a list", self.cx.operation);
                self.cx.unsupported(self.cx.here, &what)
            }
        }
    }

    /// The argument of `_proves` or `_require`. A comparison of dims becomes a condition, with no node.
    pub(in crate::infer) fn claim(
        &mut self,
        left: &Expr,
        (op, relation): (BinaryOp, Relation),
        right: &Expr,
    ) -> Inferred {
        let (left, right) = (self.expr(left, None)?, self.expr(right, None)?);
        let truth = Type::scalar(Storage::BOOL);
        if [&left, &right].iter().any(|side| side.ty != Type::scalar(Storage::I64)) {
            return self.apply_operator(op, left, right);
        }
        let condition = Condition::new(self.cx.integer(&left)?, relation, self.cx.integer(&right)?);
        Ok(Value::pending(truth, Test::of(condition), self.cx.here))
    }

    /// Lets the `var`s that `pattern` has just bound change type, outside any run-time branch or loop.
    pub(in crate::infer) fn allow_retyping(&mut self, pattern: &Pattern) {
        let (depth, count) = (self.cx.emitter.depth(), pattern.names().len());
        self.locals.iter_mut().rev().take(count).for_each(|local| local.retypes_at = Some(depth));
    }

    /// Gives the local at `position` the type of `value`, if it may change type here.
    pub(in crate::infer) fn retype_var(&mut self, position: usize, value: &Value) -> Option<Inferred> {
        (self.locals[position].retypes_at == Some(self.cx.emitter.depth())).then(|| {
            let value = self.cx.materialise(value)?;
            self.locals[position].var_type = Some(forget(&value.ty, |var| var.name.is_none()));
            Ok(value)
        })
    }
}
