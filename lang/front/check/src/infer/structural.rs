//! `stack`, `==` and `assert_close` on schemas, tuples and lists. These reach every slot, whatever its role.

use std::sync::Arc;

use cg_ir::with_stack;
use cg_source::Code;
use cg_syntax::ast::{BinaryOp, UnaryOp};
use cg_types::{Class, Record, Slot, Type};

use super::coerce::Wanted;
use super::tangent::AtSlot;
use super::{Checker, Inferred, Known, Value};

/// Whether `value` is a schema value, a tuple or a list.
pub(super) fn has_parts(value: &Value) -> bool {
    matches!(value.ty, Type::Record(_) | Type::List(..) | Type::Abstract(_))
}

impl<'db> Checker<'db> {
    /// Joins the elements of a list slot by slot. A schema's slots become those of a tuple, as their shapes change.
    pub(super) fn stack_slots(&mut self, list: &Value, axis: &Value) -> Inferred {
        let list = self.cx.materialise(list)?.with_known(Known::Nothing);
        let Type::List(element, count) = &list.ty else { return Err(self.cx.expected("a list", &list)) };
        let stack_of = |this: &mut Self, part: &dyn Fn(&mut Self, &Value) -> Inferred| {
            let parts = this.tabulated(count, None, |this, index| {
                let element = this.cx.integer(&index).and_then(|index| this.cx.element_at(&list, &index))?;
                part(this, &element)
            })?;
            with_stack(|| this.stack_slots(&parts, axis))
        };
        match &**element {
            Type::Record(record) => {
                let parts =
                    (0..record.slots.len()).map(|index| stack_of(self, &|this, it| this.cx.slot_value(it, index)));
                let parts = parts.collect::<Inferred<Vec<_>>>()?;
                let slots =
                    record.slots.iter().zip(&parts).map(|(slot, part)| Slot { ty: part.ty.clone(), ..slot.clone() });
                self.packed(&parts, Type::Record(Arc::new(Record { schema: None, slots: slots.collect() })))
            }
            Type::List(_, length) => self.tabulated(length, None, |this, index| {
                let index = this.cx.integer(&index)?;
                stack_of(this, &|this, inner| this.cx.element_at(inner, &index))
            }),
            Type::Abstract(_) => {
                self.cx.error(Code::TypeMismatch, format!("`stack` needs to know the slots of `{element}`"))
            }
            Type::Tensor(tensor) if tensor.storage.is(Class::Tensor) => {
                self.built_in("stack", &[list.clone(), axis.clone()])
            }
            _ => Ok(list.clone()),
        }
    }

    /// One `bool` for `a == b` or `a != b`.
    pub(super) fn compare_parts(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Inferred {
        let (none, no) = (Value::none(self.cx.here), Value::truth(false, self.cx.here));
        let equal = self.fold_pairs(a, b, &mut |this, values| {
            let same = this.operator(BinaryOp::Eq, values[1].clone(), values[2].clone())?;
            let same = this.built_in("all", &[same, none.clone(), no.clone()])?;
            this.operator(BinaryOp::And, values[0].clone(), same)
        })?;
        if op == BinaryOp::Eq { Ok(equal) } else { self.prefix(UnaryOp::Not, equal) }
    }

    pub(super) fn assert_parts_close(&mut self, a: &Value, b: &Value, settings: &[Value]) -> Inferred {
        self.fold_pairs(a, b, &mut |this, values| {
            match values[1].storage().is_some_and(|storage| storage.is(Class::Tensor)) {
                true => this.built_in("assert_close", &[&values[1..], settings].concat())?,
                false => {
                    let same = this.operator(BinaryOp::Eq, values[1].clone(), values[2].clone())?;
                    this.built_in("assert", &[same, settings[2].clone()])?
                }
            };
            Ok(values[0].clone())
        })?;
        Ok(Value::unit(self.cx.here))
    }

    /// Folds `step` over the pairs of tensors and strings in two values of one type, starting from `true`.
    fn fold_pairs(&mut self, a: &Value, b: &Value, step: AtSlot<'_, 'db>) -> Inferred {
        // One that is written out takes its type from the other.
        let ty = self.cx.materialise(if a.ir.is_none() && b.ir.is_some() { b } else { a })?.ty;
        let what = format!("`{}`", self.cx.operation);
        let [a, b] = [a, b].map(|it| self.coerce(it, &ty, &Wanted { what: &what, declared: None }));
        let start = self.cx.materialise(&Value::truth(true, self.cx.here))?;
        self.fold_parts([start, a?, b?], step)
    }

    fn fold_parts(&mut self, values: [Value; 3], step: AtSlot<'_, 'db>) -> Inferred {
        let [total, a, b] = &values;
        with_stack(|| match &a.ty {
            Type::Record(record) => (0..record.slots.len()).try_fold(total.clone(), |total, index| {
                let values = [total, self.cx.slot_value(a, index)?, self.cx.slot_value(b, index)?];
                self.fold_parts(values, step)
            }),
            Type::List(_, length) => self.fold_up_to(length, total.clone(), |this, index, total| {
                let values = [total, this.cx.element_at(a, index)?, this.cx.element_at(b, index)?];
                this.fold_parts(values, step).and_then(|total| this.cx.materialise(&total))
            }),
            Type::Abstract(_) => self.on_concrete(&values, total.ty.clone(), |this, values| {
                this.fold_parts(values.try_into().expect("as many as were given"), step)
            }),
            Type::None => Ok(total.clone()),
            _ => step(self, &values),
        })
    }
}
