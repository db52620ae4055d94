//! A graph marked `@onnx`, which was translated from a model. A model states no types inside, so here:
//!
//! - an `if` checks only the branch that is taken, where that is known, and otherwise has what both have in common;
//! - a `var` takes whatever shape its loop gives it, and one that starts as `none` then starts as zeros;
//! - a result `(y = …)` is the single named output `y`;
//! - the prelude's private graphs can be called.

use std::sync::Arc;

use cg_ir::Block;
use cg_source::{Code, Name, TokenSpan};
use cg_types::{Dim, Extent, Shape, Type, VarKind};
use rustc_hash::FxHashSet;

use super::branch::shared_shape;
use super::{Checker, Inferred, Known, Number, Reach, Value};
use crate::interface::{Note, Subject};

impl Checker<'_> {
    /// Whether the text being walked is a model's own.
    pub(super) fn is_in_model(&self) -> bool {
        self.is_model && self.is_written_here()
    }

    /// Checks a loop again for as long as it widens the type of a `var`, and keeps only the last attempt.
    pub(super) fn settled_loop(&mut self, check: impl Fn(&mut Self) -> Inferred<()>) -> Inferred<()> {
        if !self.is_in_model() {
            return check(self);
        }
        // A model's `var`s stand together above their loop.
        let is_var = |&position: &usize| self.locals.stack[position].var_type.is_some();
        let vars: Vec<usize> =
            (0..self.locals.stack.len()).rev().skip_while(|it| !is_var(it)).take_while(is_var).collect();
        loop {
            let (initial, types, mark) = (self.carried_values(&vars), self.carried_types(&vars), self.var_count);
            let (facts, failed) = (self.facts.clone(), self.failed);
            let counts = (self.diagnostics.len(), self.requirements.len(), self.notes.as_ref().map_or(0, Vec::len));
            let (attempt, checked) = self.inside(Block::default(), &check);
            let widened = self.carried_types(&vars);
            if widened == types {
                self.builder.block().nodes.extend(attempt.nodes);
                // One that is still `none` was to be given a value that failed.
                for (&position, _) in vars.iter().zip(types).filter(|(_, ty)| *ty == Type::None) {
                    self.locals.stack[position].value = Value::error(self.here);
                }
                return checked;
            }
            (self.facts, self.failed) = (facts, failed);
            self.diagnostics.truncate(counts.0);
            self.requirements.truncate(counts.1);
            self.notes.iter_mut().for_each(|notes| notes.truncate(counts.2));
            for ((&position, initial), ty) in vars.iter().zip(initial).zip(widened) {
                let ty = self.closed(&ty, mark);
                let start = self.start_at(initial, &ty);
                let local = &mut self.locals.stack[position];
                local.var_type = Some(if start.is_ok() { ty } else { Type::Error });
                local.value = start.unwrap_or(Value::error(self.here));
            }
        }
    }

    /// The first value of a `var`, at the type that it has turned out to need.
    fn start_at(&mut self, initial: Value, ty: &Type) -> Inferred {
        let initial = match (&initial.ty, ty) {
            (Type::Error, _) => return self.give_up(),
            (Type::None, Type::Tensor(tensor)) => {
                let sizes = tensor.shape.0.iter().filter_map(Extent::as_dim);
                let shape = Shape::of(sizes.map(|size| if size.is_wildcard() { Dim::from(0) } else { size.clone() }));
                let dtype = Value::storage_argument(tensor.storage.clone(), self.here);
                self.built_in("zeros", vec![Value::sizes(&shape, self.here), dtype], None)?
            }
            _ => initial,
        };
        self.retyped(&initial, ty.clone())
    }

    /// Makes room for `value` in the type of the `var` at `position`.
    pub(super) fn widen(&mut self, position: usize, value: &Value) {
        let is_in_model = self.is_in_model();
        match (&mut self.locals.stack[position].var_type, &value.ty) {
            (Some(ty @ Type::None), Type::Tensor(_)) if is_in_model => *ty = value.ty.clone(),
            (Some(Type::Tensor(own)), Type::Tensor(other)) if is_in_model => {
                own.shape = shared_shape(&own.shape, &other.shape);
            }
            _ => {}
        }
    }

    /// A model's result, and its name if it is a single output.
    pub(super) fn single_output(&mut self, result: Inferred, name: Option<Name>) -> (Inferred, Option<Name>) {
        match result.as_ref().map(|result| (&result.ty, &result.known)) {
            Ok((Type::Record(tuple), Known::Parts(parts))) if self.is_model && parts.len() == 1 => {
                (Ok(parts[0].clone()), tuple.slots[0].name.clone())
            }
            _ => (result, name),
        }
    }

    /// What a model lacks is said once, however many nodes lack it.
    pub(super) fn drop_repeats(&mut self) {
        let (mut said, is_model) = (FxHashSet::default(), self.is_model);
        let may_repeat = |code| is_model && matches!(code, Code::Unsupported | Code::BadArguments);
        self.diagnostics.retain(|problem| !may_repeat(problem.code) || said.insert(problem.message.clone()));
    }

    /// Notes that every run needs two sizes to be equal, or one of them to stretch.
    pub fn note_meeting(&mut self, a: &Dim, b: &Dim) {
        if let Some(notes) = self.notes.as_mut().filter(|_| self.is_model && self.reach == Reach::Always && a != b) {
            notes.push(Note { span: self.here, ty: None, subject: Subject::Meeting(a.clone(), b.clone()) });
        }
    }

    /// Notes the elements of the value that is bound at `span`, if they are followed.
    pub(super) fn note_elements(&mut self, span: TokenSpan, value: &Value) {
        if !self.is_in_model() || self.notes.is_none() {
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
            self.note(span, || (None, Subject::Elements(elements)));
        }
    }

    /// `_item(x)`
    pub(super) fn only_element(&mut self, x: &Value) -> Inferred {
        match x.numbers() {
            _ if x.is_scalar() => Ok(x.clone()),
            Some([only @ (Number::Bool(_) | Number::Int(_))]) => Ok(Value::number(only.clone(), x.span)),
            _ => self.built_in("reshape", vec![x.clone(), Value::sizes(&Shape::default(), self.here)], None),
        }
    }

    /// `_trips(x)`
    pub(super) fn trips(&mut self, x: &Value) -> Inferred {
        let stated = self.only_element(x)?;
        let count = self.integer(&stated)?.maximum(&Dim::from(0));
        let is_from_data = count.vars().iter().any(|var| var.kind == VarKind::Integer);
        Ok(Value::dim(if is_from_data { self.opaque_size(&count) } else { count }, self.here))
    }

    /// `_declared(x, name, dtype, shape)`
    pub(super) fn hold_to_declaration(&mut self, x: &Value, name: &str, dtype: &Value, shape: &Value) -> Inferred {
        let (Some(found), Known::Storage(storage)) = (x.ty.as_tensor(), &dtype.known) else {
            return Ok(Value::unit(self.here));
        };
        let size = |number: &Number| match number {
            Number::Int(size) if size.as_constant().is_some_and(|size| size >= 0) => size.clone(),
            _ => Dim::wildcard(),
        };
        let declared: Option<Vec<Dim>> = shape.numbers().map(|sizes| sizes.iter().map(size).collect());
        let differs = |(a, b): (&Dim, &Dim)| a.as_constant().zip(b.as_constant()).is_some_and(|(a, b)| a != b);
        let misfits = declared
            .as_ref()
            .zip(found.shape.dims())
            .is_some_and(|(declared, found)| declared.len() != found.len() || declared.iter().zip(&found).any(differs));
        if misfits || found.storage != *storage {
            let declared = Type::tensor(storage.clone(), declared.map_or(found.shape.clone(), Shape::of));
            let message = format!("the model declares `{name}` as `{declared}`, but it is `{}`", x.ty);
            self.warn(self.problem(Code::ContradictedType, message));
        }
        Ok(Value::unit(self.here))
    }
}
