//! `Tangent<P>`, and the walks over a value's `diff` slots. A list is walked by a loop in the IR.

use cg_ir::{Block, Op, with_stack};
use cg_source::{Code, Diagnostic, Name, Role};
use cg_syntax::ast::{Argument, BinaryOp};
use cg_types::{Class, Dim, Record, Relation, Storage, Type};

use super::type_expr::Abstract;
use super::{Checker, Inferred, Value};
use crate::interface::Interface;

/// An operation on the tensors that several values have at one slot.
pub(super) type AtSlot<'a, 'db> = &'a mut dyn FnMut(&mut Checker<'db>, &[Value]) -> Inferred;

/// Whether `ty` is the tangent of a schema, a tuple or a list.
pub(super) fn is_tangent(ty: &Type) -> bool {
    match ty {
        Type::Record(record) if let Some(schema) = &record.schema => schema.is_tangent,
        Type::Record(_) | Type::List(..) | Type::Abstract(_) => ty.may_hold_float() && ty.tangent() == *ty,
        _ => false,
    }
}

/// The storage of a slot whose role depends on a generic: `diff` if that is a float, and otherwise `fixed`.
fn undecided(ty: &Type, in_record: bool) -> Option<&Storage> {
    match ty {
        Type::Tensor(tensor) => (in_record && !tensor.storage.element().is(Class::Float)).then_some(&tensor.storage),
        Type::List(element, _) => undecided(element, in_record),
        Type::Record(record) => {
            record.tangent_sources().into_iter().flatten().find_map(|slot| undecided(&record.slots[slot].ty, true))
        }
        _ => None,
    }
}

impl<'db> Checker<'db> {
    /// `Tangent<…>` as written.
    pub(super) fn written_tangent(&mut self, arguments: &[Argument], abstracts: Abstract) -> Inferred<Type> {
        let [Argument::Type(of)] = arguments else {
            return self.cx.error(Code::InvalidType, "`Tangent` takes one type, as in `Tangent<Mlp>`");
        };
        let of = self.ty(of, abstracts)?;
        self.tangent_type(&of)
    }

    pub(super) fn tangent_type(&mut self, ty: &Type) -> Inferred<Type> {
        if ty.has_error() {
            return self.cx.give_up();
        }
        if !ty.may_hold_float() && !matches!(ty, Type::Record(record) if record.schema.is_some()) {
            return self.cx.error(Code::InvalidGradient, format!("`{ty}` holds no float, so it has no tangent"));
        }
        let Some(storage) = undecided(ty, false) else { return Ok(ty.tangent()) };
        let message = format!("which slots the tangent of `{ty}` has depends on whether `{storage}` is a float");
        let help = format!("bound `{storage}` by `float` or `int`, or make the slots that hold it `fixed`");
        self.cx.fail(self.cx.problem(Code::AbstractStorage, message).help(help))
    }

    /// Explains why a tangent lacks a slot that its schema has.
    pub(super) fn explain_missing_slot(
        &self,
        problem: &Diagnostic,
        record: &Record,
        name: &Name,
    ) -> Option<Diagnostic> {
        let schema = record.schema.as_ref().filter(|schema| schema.is_tangent)?;
        let Interface::Schema(declared) = self.interface(schema.item) else { return None };
        let slot = declared.ports.iter().find(|slot| slot.name == *name)?;
        let reason = match slot.role {
            Some(role @ (Role::Fixed | Role::Aux)) => format!("is `{}`", role.word()),
            _ => "holds no float, and so is `fixed`".to_owned(),
        };
        let problem = Diagnostic { message: format!("{}, which {reason}", problem.message), ..problem.clone() };
        Some(problem.label(slot.declared, "declared here").help("a tangent has only the `diff` slots"))
    }

    /// `tangent(value)`
    pub(super) fn project(&mut self, value: &Value) -> Inferred {
        let value = self.cx.materialise(value)?;
        self.tangent_type(&value.ty)?;
        self.diff_part(&value)
    }

    fn diff_part(&mut self, value: &Value) -> Inferred {
        let ty = value.ty.tangent();
        with_stack(|| match &value.ty {
            own if *own == ty => Ok(value.clone()),
            Type::Record(record) => {
                let parts = record.tangent_sources().into_iter().map(|source| match source {
                    Some(index) => self.slot_at(value, index).and_then(|part| self.diff_part(&part)),
                    None => Ok(Value::unit(self.cx.here)),
                });
                let parts = parts.collect::<Inferred<Vec<_>>>()?;
                self.packed(&parts, ty)
            }
            Type::List(_, length) => self.list_of_length(length, ty, &mut |this, index| {
                this.cx.element_at(value, index).and_then(|it| this.diff_part(&it))
            }),
            Type::Abstract(_) => {
                self.on_concrete(std::slice::from_ref(value), ty, |this, values| this.diff_part(&values[0]))
            }
            _ => self.cx.retyped(value, ty),
        })
    }

    /// A list of type `ty`, with an `element` for each index. It starts as copies of its first, if it has one.
    pub(super) fn list_of_length(
        &mut self,
        length: &Dim,
        ty: Type,
        element: &mut dyn FnMut(&mut Self, &Dim) -> Inferred,
    ) -> Inferred {
        let zero = Dim::from(0);
        let mut filled = |this: &mut Self| {
            let first = element(this, &zero)?;
            let inputs = vec![this.cx.ir(&first)?, this.cx.dim_ir(length)];
            let start = this.cx.emit(Op::Repeat, inputs, ty.clone());
            this.replace_elements(start, length, &mut *element)
        };
        if self.cx.proves(length, Relation::Gt, &zero) {
            return filled(self);
        }
        let [count, none] = [length, &zero].map(|dim| Value::dim(dim.clone(), self.cx.here));
        let has_any = self.operator(BinaryOp::Gt, count, none)?;
        let inputs = vec![self.cx.ir(&has_any)?];
        let (then, otherwise) = (self.block_of(filled)?, self.block_of(|this| this.packed(&[], ty.clone()))?);
        Ok(self.cx.emit(Op::If { then, otherwise }, inputs, ty))
    }

    pub(super) fn block_of(&mut self, result: impl FnOnce(&mut Self) -> Inferred) -> Inferred<Block> {
        let (block, result) = self.inside(Block::default(), |this| result(this).and_then(|it| this.cx.ir(&it)));
        Ok(Block { results: vec![result?], ..block })
    }

    pub(super) fn packed(&mut self, parts: &[Value], ty: Type) -> Inferred {
        let inputs = parts.iter().map(|part| self.cx.ir(part)).collect::<Inferred<_>>()?;
        Ok(self.cx.emit(Op::Pack, inputs, ty))
    }

    pub(super) fn replace_elements(
        &mut self,
        list: Value,
        length: &Dim,
        element: impl FnOnce(&mut Self, &Dim) -> Inferred,
    ) -> Inferred {
        self.fold_up_to(length, list, |this, index, list| {
            let element = element(this, index)?;
            let inputs = vec![this.cx.ir(&list)?, this.cx.dim_ir(index), this.cx.ir(&element)?];
            Ok(this.cx.emit(Op::SetElement, inputs, list.ty))
        })
    }

    /// The first of `values`, with each tensor in its `diff` slots replaced. The others are tangents of it.
    pub(super) fn map_slots(&mut self, values: &[Value], change: AtSlot<'_, 'db>) -> Inferred {
        let lead = &values[0];
        with_stack(|| match &lead.ty {
            ty if !ty.may_hold_float() => Ok(lead.clone()),
            Type::Record(record) => {
                let parts = (0..record.slots.len()).map(|index| self.slot_at(lead, index));
                let mut parts = parts.collect::<Inferred<Vec<_>>>()?;
                for (position, source) in record.tangent_sources().into_iter().enumerate() {
                    let Some(index) = source else { continue };
                    let others = values[1..].iter().map(|tangent| self.slot_at(tangent, position));
                    let slots =
                        std::iter::once(Ok(parts[index].clone())).chain(others).collect::<Inferred<Vec<_>>>()?;
                    parts[index] = self.map_slots(&slots, change)?;
                }
                self.packed(&parts, lead.ty.clone())
            }
            Type::List(_, length) => self.replace_elements(lead.clone(), length, |this, index| {
                let elements =
                    values.iter().map(|list| this.cx.element_at(list, index)).collect::<Inferred<Vec<_>>>()?;
                this.map_slots(&elements, change)
            }),
            Type::Abstract(_) => {
                self.on_concrete(values, lead.ty.clone(), |this, values| this.map_slots(&values, change))
            }
            _ => {
                let changed = change(self, values)?;
                self.cx.retyped(&changed, lead.ty.clone())
            }
        })
    }

    /// Folds `add` over the tensors of `tangent`, starting from `total`.
    pub(super) fn fold_slots(&mut self, tangent: &Value, total: Value, add: AtSlot<'_, 'db>) -> Inferred {
        with_stack(|| match &tangent.ty {
            ty if !ty.may_hold_float() => Ok(total),
            Type::Record(record) => (0..record.slots.len()).try_fold(total, |total, index| {
                let part = self.slot_at(tangent, index)?;
                self.fold_slots(&part, total, add)
            }),
            Type::List(_, length) => self.fold_up_to(length, total, |this, index, total| {
                let element = this.cx.element_at(tangent, index)?;
                this.fold_slots(&element, total, add)
            }),
            Type::Abstract(_) => self.on_concrete(&[tangent.clone(), total.clone()], total.ty, |this, values| {
                this.fold_slots(&values[0], values[1].clone(), add)
            }),
            _ => add(self, &[total, tangent.clone()]),
        })
    }
}
