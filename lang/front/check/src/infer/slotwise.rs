//! Arithmetic on tangents: what an operation does to tensors, it does to each slot.
//!
//! A tangent holds only floats, so ones and zeros stand for `bool`s in it.

use cg_ir::{Block, Op};
use cg_source::Code;
use cg_syntax::ast::{BinaryOp, UnaryOp};
use cg_types::{Class, Dim, Storage, Substitution, Type};

use super::coerce::Wanted;
use super::structural::has_parts;
use super::tangent::{AtSlot, is_tangent};
use super::{Checker, Inferred, Known, Reported, Value};
use crate::builtins;
use crate::interface::{Port, Signature};

/// The element type that an operation on a slot works in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Precision {
    /// The slot's.
    Own,
    /// The slot's, or `f32` if that is narrower.
    Wide,
    /// Scalars keep theirs, for a built-in that converts them itself.
    AsGiven,
}

/// Whether `ty` is, or has in it, a schema or a schema's tangent.
fn has_schema(ty: &Type) -> bool {
    ty.any(|ty| matches!(ty, Type::Abstract(_)) || matches!(ty, Type::Record(record) if record.schema.is_some()))
}

/// Whether `value` is a compound to which a tangent could be added.
fn is_movable(value: &Value) -> bool {
    value.ty.as_tensor().is_none() && (value.ty.may_hold_float() || has_schema(&value.ty))
}

impl<'db> Checker<'db> {
    /// `left op right`, on tensors, tangents or schema values.
    pub(super) fn operator(&mut self, op: BinaryOp, left: Value, right: Value) -> Inferred {
        let are_tangents = is_tangent(&left.ty) && is_tangent(&right.ty);
        if matches!(op, BinaryOp::Eq | BinaryOp::Ne) && has_parts(&left) && has_parts(&right) && !are_tangents {
            return self.compare_parts(op, &left, &right);
        }
        let has_slots = |value: &Value| is_tangent(&value.ty) || has_schema(&value.ty);
        if !(has_slots(&left) || has_slots(&right)) || left.is_none() || right.is_none() {
            return builtins::binary(&mut self.cx, op, &left, &right);
        }
        let operands = [left, right];
        let [left, right] = &operands;
        let apply = &mut |this: &mut Self, operands: &[Value]| match op {
            BinaryOp::And | BinaryOp::Or => {
                let (left, right) = (this.truth(&operands[0])?, this.truth(&operands[1])?);
                this.operator(op, left, right)
            }
            _ => this.operator(op, operands[0].clone(), operands[1].clone()),
        };
        match (op, is_tangent(&left.ty), is_tangent(&right.ty)) {
            (BinaryOp::MatMul, ..) => Err(self.cx.expected("a tensor", if is_movable(left) { left } else { right })),
            (BinaryOp::Add | BinaryOp::Sub, false, true) if is_movable(left) => self.moved(left, right, apply),
            (BinaryOp::Add, true, false) if is_movable(right) => self.moved(right, left, apply),
            // A factor such as 1e-8 may not fit a narrow slot, though the product does.
            (BinaryOp::Mul | BinaryOp::Div, a, b) if a != b => self.slot_by_slot(&operands, Precision::Wide, apply),
            _ => self.slot_by_slot(&operands, Precision::Own, apply),
        }
    }

    pub(super) fn prefix(&mut self, op: UnaryOp, operand: Value) -> Inferred {
        if !is_tangent(&operand.ty) && !has_schema(&operand.ty) {
            return builtins::prefix(&mut self.cx, op, &operand);
        }
        self.slot_by_slot(&[operand], Precision::Own, &mut |this, operands| {
            let operand = if op == UnaryOp::Not { this.truth(&operands[0])? } else { operands[0].clone() };
            this.prefix(op, operand)
        })
    }

    /// Whether `value` is left to [`Checker::built_in_on_slots`], whatever type its port has.
    pub(super) fn is_taken_by_slot(&self, callee: &Signature, value: &Value) -> bool {
        self.built_in_attribute(callee.declared.item, "slotwise").is_some()
            && (is_tangent(&value.ty) || has_schema(&value.ty))
    }

    /// A built-in operation, if it has a meaning for these values that is not the one for tensors.
    pub(super) fn built_in_on_slots(&mut self, graph: &Signature, values: &[Value]) -> Option<Inferred> {
        let name = graph.name.as_str();
        Some(match (name, values) {
            ("tangent", [value]) => self.project(value),
            ("cast" | "promote", [value, Value { known: Known::Storage(to), .. }])
                if value.shape().is_none() && !value.is_none() =>
            {
                self.convert_slots(name, value, to)
            }
            ("stop_gradient", [value]) if is_movable(value) => self.passed_through(Op::Detach, value.clone()),
            ("stack", [list @ Value { ty: Type::List(element, _), .. }, axis])
                if element.as_tensor().is_none() && !element.is_unit() =>
            {
                self.stack_slots(list, axis)
            }
            ("assert_close", [a, b, settings @ ..])
                if has_parts(a)
                    && has_parts(b)
                    && !is_tangent(&a.ty)
                    && (has_schema(&a.ty) || [a, b].iter().all(|it| it.ir.is_some())) =>
            {
                self.assert_parts_close(a, b, settings)
            }
            _ if !values.iter().any(|value| self.is_taken_by_slot(graph, value)) => return None,
            ("sum" | "any" | "all", [tangent, axis, keepdims, dtype @ ..]) => {
                self.total(name, tangent, [axis, keepdims], dtype.first())
            }
            // Tuples and lists that are written out are compared part by part, whatever they hold.
            ("assert_close", [a, b, ..]) if [a, b].iter().any(|it| matches!(it.known, Known::Parts(_))) => return None,
            ("assert_close", [a, b, settings @ ..]) => self.check_slots(name, &[a.clone(), b.clone()], settings),
            ("assert", [condition, settings @ ..]) => self.check_slots(name, std::slice::from_ref(condition), settings),
            ("sum_squares", [tangent, dtype]) => self.sum_squares(tangent, dtype),
            _ => {
                let precision = if name.starts_with("adam_") { Precision::AsGiven } else { Precision::Own };
                self.slot_by_slot(values, precision, &mut |this, values| this.call_on_tensors(graph, values))
            }
        })
    }

    fn call_on_tensors(&mut self, graph: &Signature, values: &[Value]) -> Inferred {
        let argument = |(port, value): (&Port, &Value)| {
            if port.name == "condition" { self.truth(value) } else { Ok(value.clone()) }
        };
        let values = graph.ports.iter().zip(values).map(argument).collect::<Inferred<_>>()?;
        let bound = self.bind_values(graph, values, &Substitution::default())?;
        self.apply_built_in(graph, bound, None)
    }

    /// `value + tangent` or `value - tangent`.
    fn moved(&mut self, value: &Value, tangent: &Value, apply: AtSlot<'_, 'db>) -> Inferred {
        let value = self.cx.materialise(value)?;
        let (wanted, what) = (self.tangent_type(&value.ty)?, format!("`{}` on `{}`", self.cx.operation, value.ty));
        let tangent = self.coerce(tangent, &wanted, &Wanted { what: &what, declared: None })?;
        self.map_slots(&[value, tangent], apply)
    }

    /// Applies an operation whose operands are tangents of one type, and scalars.
    fn slot_by_slot(&mut self, operands: &[Value], precision: Precision, apply: AtSlot<'_, 'db>) -> Inferred {
        let is_other = |value: &&Value| !is_tangent(&value.ty) && !value.is_scalar() && !value.is_none();
        if let Some(other) = operands.iter().find(is_other) {
            return Err(self.refuse_operand(other));
        }
        let mut tangents: Vec<usize> = (0..operands.len()).filter(|&at| is_tangent(&operands[at].ty)).collect();
        // One that is written out takes its element types from the others.
        tangents.sort_by_key(|&at| operands[at].ir.is_none());
        let lead = self.cx.materialise(&operands[tangents[0]])?;
        let (mut aligned, what) = (vec![lead.clone()], format!("`{}`", self.cx.operation));
        for &at in &tangents[1..] {
            aligned.push(self.coerce(&operands[at], &lead.ty, &Wanted { what: &what, declared: None })?);
        }
        let at_slot = &mut |this: &mut Self, tensors: &[Value]| {
            let storage = tensors[0].storage().ok_or(Reported)?;
            let working = if precision == Precision::Wide { storage.base().wide() } else { storage.clone() };
            let is_converted = |scalar: &Value| {
                precision != Precision::AsGiven && scalar.storage().is_some_and(|own| own.is(Class::Float))
            };
            let operands =
                operands.iter().enumerate().map(|(at, operand)| match tangents.iter().position(|&it| it == at) {
                    Some(position) if precision == Precision::Wide => {
                        this.cast(&Value { span: operand.span, ..tensors[position].clone() }, &working)
                    }
                    Some(position) => Ok(Value { span: operand.span, ..tensors[position].clone() }),
                    None if is_converted(operand) => this.cast(operand, &working),
                    None => Ok(operand.clone()),
                });
            let operands = operands.collect::<Inferred<Vec<_>>>()?;
            let result = apply(this, &operands)?;
            this.cast(&result, storage)
        };
        if lead.ty.any(|ty| matches!(ty, Type::Abstract(_))) {
            // The operation must work for every schema, so try it on a float now.
            let (_, tried) = self.inside(Block::default(), |this| {
                let stand_in = this.cx.parameter(Type::scalar(Storage::F32), this.cx.span());
                at_slot(this, &vec![stand_in; aligned.len()])
            });
            tried?;
        }
        self.map_slots(&aligned, at_slot)
    }

    fn refuse_operand(&mut self, value: &Value) -> Reported {
        let (operation, found) = (&self.cx.operation, value.described());
        let problem = |message: String| self.cx.diagnostic(Code::TypeMismatch, value.span, message);
        let problem = match &value.known {
            Known::Storage(_) => {
                problem(format!("`{operation}` of a tangent takes no `dtype`: each slot keeps its own"))
            }
            _ if is_movable(value) => {
                let help = "a value `p` moves by a tangent, as in `p - 0.1 * grad(loss, p)`; \
                            for other arithmetic on its `diff` slots, take `tangent(p)`";
                problem(format!("`{operation}` applies to tensors and tangents, found {found}")).help(help)
            }
            _ => problem(format!("`{operation}` combines a tangent with another or with a scalar, found {found}")),
        };
        self.cx.report(problem)
    }

    /// `sum`, `any` or `all`, over every slot.
    fn total(&mut self, name: &str, tangent: &Value, [axis, keepdims]: [&Value; 2], dtype: Option<&Value>) -> Inferred {
        if !is_tangent(&tangent.ty) {
            return Err(self.refuse_operand(tangent));
        }
        if !axis.is_none() || keepdims.as_bool() != Some(false) {
            let message = format!("`{name}` of {} covers every slot, and so takes no axis", tangent.described());
            let problem = self.cx.problem(Code::BadArguments, message);
            let is_list = matches!(&tangent.ty, Type::List(element, _) if element.as_tensor().is_some());
            return self.cx.fail(if is_list { problem.help("`stack` makes a tensor of a list") } else { problem });
        }
        let f32 = Value::storage_argument(Storage::F32, self.cx.here);
        let dtype = dtype.map(|dtype| if dtype.is_none() { f32 } else { dtype.clone() });
        let (op, start) = match &dtype {
            Some(dtype) => {
                (BinaryOp::Add, self.built_in("cast", &[Value::dim(Dim::from(0), self.cx.here), dtype.clone()])?)
            }
            None if name == "any" => (BinaryOp::Or, Value::truth(false, self.cx.here)),
            None => (BinaryOp::And, Value::truth(true, self.cx.here)),
        };
        let (tangent, start) = (self.cx.materialise(tangent)?, self.cx.materialise(&start)?);
        self.fold_slots(&tangent, start, &mut |this, values| {
            let arguments: Vec<_> = [&values[1], axis, keepdims].into_iter().chain(&dtype).cloned().collect();
            let part = this.built_in(name, &arguments)?;
            this.operator(op, values[0].clone(), part)
        })
    }

    /// The sum of the squares in every slot, each taken in `dtype`.
    fn sum_squares(&mut self, tangent: &Value, dtype: &Value) -> Inferred {
        let (none, no) = (Value::none(self.cx.here), Value::truth(false, self.cx.here));
        let start = self.built_in("cast", &[Value::dim(Dim::from(0), self.cx.here), dtype.clone()])?;
        let (tangent, start) = (self.cx.materialise(tangent)?, self.cx.materialise(&start)?);
        self.fold_slots(&tangent, start, &mut |this, values| {
            let slot = this.built_in("cast", &[values[1].clone(), dtype.clone()])?;
            let squares = this.operator(BinaryOp::Mul, slot.clone(), slot)?;
            let part = this.built_in("sum", &[squares, none.clone(), no.clone(), none.clone()])?;
            this.operator(BinaryOp::Add, values[0].clone(), part)
        })
    }

    /// `assert` or `assert_close`, of every slot.
    fn check_slots(&mut self, name: &str, operands: &[Value], settings: &[Value]) -> Inferred {
        let lead = operands.iter().position(|operand| is_tangent(&operand.ty)).unwrap_or(0);
        self.slot_by_slot(operands, Precision::Own, &mut |this, tensors| {
            let checked = if let [condition] = tensors { vec![this.truth(condition)?] } else { tensors.to_vec() };
            this.built_in(name, &[&checked, settings].concat()).map(|_| tensors[lead].clone())
        })?;
        Ok(Value::unit(self.cx.here))
    }

    fn cast(&mut self, value: &Value, storage: &Storage) -> Inferred {
        self.built_in("cast", &[value.clone(), Value::storage_argument(storage.clone(), self.cx.here)])
    }

    fn truth(&mut self, value: &Value) -> Inferred {
        self.cast(value, &Storage::BOOL)
    }
}
