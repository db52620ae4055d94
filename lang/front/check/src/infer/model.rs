//! Checking a graph marked `@onnx`, which states no types inside. [`Dialect`](crate::context::Dialect) lists how it differs.

use std::sync::Arc;

use cg_ir::Block;
use cg_source::{Code, Name, TokenSpan};
use cg_types::{Dim, Extent, Shape, Type};
use rustc_hash::FxHashSet;

use super::branch::shared_shape;
use super::{Checker, Inferred, Known, Number, Value};
use crate::interface::Subject;

impl Checker<'_> {
    /// Checks a loop repeatedly until the types of its `var`s stop widening, and keeps the last attempt.
    pub(super) fn widened_loop(&mut self, check: impl Fn(&mut Self) -> Inferred<()>) -> Inferred<()> {
        if !self.cx.dialect.widens_loop_vars() {
            return check(self);
        }
        // A model's `var`s stand together above their loop.
        let is_var = |&position: &usize| self.locals[position].var_type.is_some();
        let vars: Vec<usize> = (0..self.locals.len()).rev().skip_while(|it| !is_var(it)).take_while(is_var).collect();
        loop {
            let (initial, types, mark) =
                (self.locals.carried_values(&vars), self.locals.carried_types(&vars), self.cx.constraints.var_count());
            let (constraints, diagnostics) = (self.cx.constraints.snapshot(), self.cx.diagnostics.snapshot());
            let (attempt, checked) = self.inside(Block::default(), &check);
            let widened = self.locals.carried_types(&vars);
            if widened == types {
                self.cx.emitter.block().nodes.extend(attempt.nodes);
                // A `var` that is still `none` had an assignment that failed.
                for (&position, _) in vars.iter().zip(types).filter(|(_, ty)| *ty == Type::None) {
                    self.locals[position].value = Value::error(self.cx.here);
                }
                return checked;
            }
            self.cx.constraints.roll_back(constraints);
            self.cx.diagnostics.roll_back(diagnostics);
            for ((&position, initial), ty) in vars.iter().zip(initial).zip(widened) {
                let ty = self.cx.constraints.closed(&ty, mark);
                let start = self.start_at(initial, &ty);
                let local = &mut self.locals[position];
                local.var_type = Some(if start.is_ok() { ty } else { Type::Error });
                local.value = start.unwrap_or(Value::error(self.cx.here));
            }
        }
    }

    /// The initial value of a `var`, at its widened type.
    fn start_at(&mut self, initial: Value, ty: &Type) -> Inferred {
        let initial = match (&initial.ty, ty) {
            (Type::Error, _) => return self.cx.give_up(),
            (Type::None, Type::Tensor(tensor)) => {
                let sizes = tensor.shape.0.iter().filter_map(Extent::as_dim);
                let shape = Shape::of(sizes.map(|size| if size.is_wildcard() { Dim::from(0) } else { size.clone() }));
                let dtype = Value::storage_argument(tensor.storage.clone(), self.cx.here);
                self.built_in("zeros", &[Value::sizes(&shape, self.cx.here), dtype])?
            }
            _ => initial,
        };
        self.cx.retyped(&initial, ty.clone())
    }

    /// Widens the type of the `var` at `position` to cover `value`.
    pub(super) fn widen(&mut self, position: usize, value: &Value) {
        let widens = self.cx.dialect.widens_loop_vars();
        match (&mut self.locals[position].var_type, &value.ty) {
            (Some(ty @ Type::None), Type::Tensor(_)) if widens => *ty = value.ty.clone(),
            (Some(Type::Tensor(own)), Type::Tensor(other)) if widens => {
                own.shape = shared_shape(&own.shape, &other.shape);
            }
            _ => {}
        }
    }

    /// A model's result, and its name if it is a single output.
    pub(super) fn single_output(&mut self, result: Inferred, name: Option<Name>) -> (Inferred, Option<Name>) {
        match result.as_ref().map(|result| (&result.ty, &result.known)) {
            Ok((Type::Record(tuple), Known::Parts(parts)))
                if self.cx.dialect.unwraps_single_output() && parts.len() == 1 =>
            {
                (Ok(parts[0].clone()), tuple.slots[0].name.clone())
            }
            _ => (result, name),
        }
    }

    /// Drops repeated reports of the same unsupported feature.
    pub(super) fn drop_repeats(&mut self) {
        let (mut said, reports_once) = (FxHashSet::default(), self.cx.dialect.reports_gaps_once());
        let may_repeat = |code| reports_once && matches!(code, Code::Unsupported | Code::BadArguments);
        self.cx.diagnostics.retain(|problem| !may_repeat(problem.code) || said.insert(problem.message.clone()));
    }

    /// Notes the elements of the value that is bound at `span`, if they are known.
    pub(super) fn note_elements(&mut self, span: TokenSpan, value: &Value) {
        if !self.cx.dialect.notes_elements() || !self.cx.diagnostics.keeps_notes() {
            return;
        }
        let element = |number: &Number| match number {
            Number::Int(dim) => Some(dim.clone()),
            Number::Bool(truth) => Some(i64::from(*truth).into()),
            _ => None,
        };
        let outcome = self.static_outcome(value).map(|truth| [Number::Bool(truth)]);
        let numbers = outcome.as_ref().map(|only| &only[..]).or(value.numbers());
        if let Some(elements) = numbers.and_then(|all| all.iter().map(element).collect::<Option<Arc<[Dim]>>>()) {
            self.cx.note(span, || (None, Subject::Elements(elements)));
        }
    }
}
