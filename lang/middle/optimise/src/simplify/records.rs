//! Takes apart the tuples, schemas and lists that are made in the function.
//!
//! A read is never forwarded past an assignment to another record: the part would have two owners, and could not change
//! in place.

use cg_ir::{Op, Primitive, ValueId};
use cg_kernels::Tensor;
use cg_types::Type;

use super::Simplifier;

/// A record with more parts is not rebuilt when one is assigned, as that would take quadratic time.
const REPACKED_PARTS: usize = 64;

impl Simplifier<'_, '_> {
    pub(super) fn known_part(&mut self, op: &Op, inputs: &[ValueId]) -> Option<ValueId> {
        match op {
            Op::Slot(index) => self.parts(inputs[0])?.get(*index).copied(),
            Op::Element => self.parts(inputs[0])?.get(self.position(inputs[1])?).copied(),
            Op::Length => Some(self.constant(Tensor::scalar(self.parts(inputs[0])?.len() as i64))),
            _ => None,
        }
    }

    pub(super) fn repacked(&mut self, op: &Op, inputs: &[ValueId], ty: &Type) -> Option<ValueId> {
        let (position, part) = match (op, inputs) {
            (Op::SetSlot(index), &[_, part]) => (*index, part),
            (Op::SetElement, &[_, index, part]) => (self.position(index)?, part),
            (Op::Primitive(Primitive::Concat(_) | Primitive::Stack(_)), &[list]) => {
                let parts = self.parts(list).filter(|parts| !parts.is_empty())?.to_vec();
                return Some(self.emit(op.clone(), parts, ty.clone()));
            }
            _ => return None,
        };
        let mut parts = self.parts(inputs[0]).filter(|parts| parts.len() <= REPACKED_PARTS)?.to_vec();
        *parts.get_mut(position)? = part;
        Some(self.emit(Op::Pack, parts, ty.clone()))
    }

    fn parts(&self, whole: ValueId) -> Option<&[ValueId]> {
        if let (Op::Pack, parts) = self.definitions.get(&whole)? { Some(parts) } else { None }
    }

    fn position(&self, index: ValueId) -> Option<usize> {
        self.values.integer(index)?.try_into().ok()
    }
}
