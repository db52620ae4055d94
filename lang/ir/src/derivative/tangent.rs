//! The cotangents of cells: their zeros and sums, and the way to and from the tangents that programs see.

use cg_source::Role;
use cg_types::Type;

use super::cell::cotangent_type;
use crate::Builder;
use crate::{BinaryOp, Op, PathStep, Primitive, ValueId};

/// The cotangents of some cells of one value, by their slots.
pub type Cotangents = Vec<(Vec<usize>, ValueId)>;

impl Builder {
    /// The zero cotangent of a cell.
    pub fn zeros(&mut self, value: ValueId, slots: &[usize]) -> ValueId {
        match self.type_of(value) {
            Type::Record(_) => {
                let part = self.slot(value, slots[0]);
                self.zeros(part, &slots[1..])
            }
            list @ Type::List(..) => {
                self.map(cotangent_type(list, slots), value, |build, it, _| build.zeros(it, slots))
            }
            _ => self.filled(0.0, value),
        }
    }

    /// Of two cotangents of one cell.
    pub fn sum(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if !self.is_list(a) {
            return self.like(Primitive::Binary(BinaryOp::Add), vec![a, b], a);
        }
        self.map(self.type_of(a).clone(), a, |build, element, index| {
            let other = build.element(b, index);
            build.sum(element, other)
        })
    }

    /// What `tangent` holds for a cell of a value of type `ty`, which has to be one that [`has_tangent`].
    pub fn cell_of(&mut self, tangent: ValueId, ty: &Type, slots: &[usize]) -> ValueId {
        match ty {
            Type::Record(record) => {
                let position = record.tangent_sources().iter().position(|&source| source == Some(slots[0]));
                let part = self.slot(tangent, position.expect("a slot with a tangent"));
                self.cell_of(part, &record.slots[slots[0]].ty, &slots[1..])
            }
            Type::List(element, _) if !slots.is_empty() => {
                self.map(cotangent_type(ty, slots), tangent, |build, it, _| build.cell_of(it, element, slots))
            }
            _ => tangent,
        }
    }

    /// A tangent of `value` that is zero but for `cotangents`.
    pub fn tangent(&mut self, value: ValueId, cotangents: &[(Vec<usize>, ValueId)]) -> ValueId {
        let ty = self.type_of(value).clone();
        match (&ty, cotangents) {
            (_, [(slots, whole)]) if slots.is_empty() => *whole,
            (Type::Record(record), _) => {
                let part = |source: Option<usize>| match source {
                    Some(index) => {
                        let part = self.slot(value, index);
                        self.tangent(part, &under_slot(cotangents, index))
                    }
                    None => self.emit(Op::Pack, Vec::new(), Type::unit()),
                };
                let parts = record.tangent_sources().into_iter().map(part).collect();
                self.emit(Op::Pack, parts, ty.tangent())
            }
            (Type::List(..), _) => self.map(ty.tangent(), value, |build, part, index| {
                let cotangents = build.under_element(cotangents, index);
                build.tangent(part, &cotangents)
            }),
            (Type::Tensor(tensor), _) if tensor.storage.dtype().is_some() => self.filled(0.0, value),
            _ => value,
        }
    }

    /// The same for the part of `value` that a path and its indices lead to.
    pub fn tangent_of_part(
        &mut self,
        mut value: ValueId,
        (path, indices): (&[PathStep], &[ValueId]),
        mut cotangents: Cotangents,
    ) -> ValueId {
        let mut indices = indices.iter();
        for step in path {
            (value, cotangents) = match *step {
                PathStep::Slot(index) => (self.slot(value, index), under_slot(&cotangents, index)),
                PathStep::Element => {
                    let index = *indices.next().expect("an index for each element");
                    let element = self.element(value, index);
                    // The index is the user's, and is an error if it is past the end, even where the gradient is zero.
                    self.spare[element.0 as usize] = false;
                    (element, self.under_element(&cotangents, index))
                }
            };
        }
        self.tangent(value, &cotangents)
    }

    fn under_element(&mut self, cotangents: &[(Vec<usize>, ValueId)], index: ValueId) -> Cotangents {
        cotangents.iter().map(|(slots, list)| (slots.clone(), self.element(*list, index))).collect()
    }
}

fn under_slot(cotangents: &[(Vec<usize>, ValueId)], index: usize) -> Cotangents {
    cotangents.iter().filter_map(|(slots, value)| Some((slots.strip_prefix(&[index])?.to_vec(), *value))).collect()
}

/// Whether the tangent of a value of this type has a part for a cell. It lacks those of slots that are only complex.
pub fn has_tangent(ty: &Type, slots: &[usize]) -> bool {
    match ty {
        Type::Record(record) => {
            let slot = &record.slots[slots[0]];
            slot.effective_role() == Role::Diff && has_tangent(&slot.ty, &slots[1..])
        }
        Type::List(element, _) => has_tangent(element, slots),
        _ => true,
    }
}
