//! The cotangents of cells: their zeros and sums, and the way to and from the tangents that programs see.

use cg_ir::{BinaryOp, Builder, Op, PathStep, Primitive, ValueId};
use cg_source::Role;
use cg_types::Type;

use super::cell::cotangent_type;

/// The cotangents of some cells of one value, by their slots.
pub type Cotangents = Vec<(Vec<usize>, ValueId)>;

/// The zero cotangent of a cell.
pub fn zeros(build: &mut Builder, value: ValueId, slots: &[usize]) -> ValueId {
    match build.type_of(value) {
        Type::Record(_) => {
            let part = build.slot(value, slots[0]);
            zeros(build, part, &slots[1..])
        }
        list @ Type::List(..) => build.map(cotangent_type(list, slots), value, |build, it, _| zeros(build, it, slots)),
        _ => build.filled(0.0, value),
    }
}

/// Of two cotangents of one cell.
pub fn sum(build: &mut Builder, a: ValueId, b: ValueId) -> ValueId {
    if !build.is_list(a) {
        return build.like(Primitive::Binary(BinaryOp::Add), vec![a, b], a);
    }
    build.map(build.type_of(a).clone(), a, |build, element, index| {
        let other = build.element(b, index);
        sum(build, element, other)
    })
}

/// What `tangent` holds for a cell of a value of type `ty`, which has to be one that [`has_tangent`].
pub fn cell_of(build: &mut Builder, tangent: ValueId, ty: &Type, slots: &[usize]) -> ValueId {
    match ty {
        Type::Record(record) => {
            let position = record.tangent_sources().iter().position(|&source| source == Some(slots[0]));
            let part = build.slot(tangent, position.expect("a slot with a tangent"));
            cell_of(build, part, &record.slots[slots[0]].ty, &slots[1..])
        }
        Type::List(element, _) if !slots.is_empty() => {
            build.map(cotangent_type(ty, slots), tangent, |build, it, _| cell_of(build, it, element, slots))
        }
        _ => tangent,
    }
}

/// A tangent of `value` that is zero but for `cotangents`.
pub fn tangent(build: &mut Builder, value: ValueId, cotangents: &[(Vec<usize>, ValueId)]) -> ValueId {
    let ty = build.type_of(value).clone();
    match (&ty, cotangents) {
        (_, [(slots, whole)]) if slots.is_empty() => *whole,
        (Type::Record(record), _) => {
            let part = |source: Option<usize>| match source {
                Some(index) => {
                    let part = build.slot(value, index);
                    tangent(build, part, &under_slot(cotangents, index))
                }
                None => build.emit(Op::Pack, Vec::new(), Type::unit()),
            };
            let parts = record.tangent_sources().into_iter().map(part).collect();
            build.emit(Op::Pack, parts, ty.tangent())
        }
        (Type::List(..), _) => build.map(ty.tangent(), value, |build, part, index| {
            let cotangents = under_element(build, cotangents, index);
            tangent(build, part, &cotangents)
        }),
        (Type::Tensor(tensor), _) if tensor.storage.dtype().is_some() => build.filled(0.0, value),
        _ => value,
    }
}

/// The same for the part of `value` that a path and its indices lead to.
pub fn tangent_of_part(
    build: &mut Builder,
    mut value: ValueId,
    (path, indices): (&[PathStep], &[ValueId]),
    mut cotangents: Cotangents,
) -> ValueId {
    let mut indices = indices.iter();
    for step in path {
        (value, cotangents) = match *step {
            PathStep::Slot(index) => (build.slot(value, index), under_slot(&cotangents, index)),
            PathStep::Element => {
                let index = *indices.next().expect("an index for each element");
                let element = build.element(value, index);
                // The index is the user's, and is an error if it is past the end, even where the gradient is zero.
                build.spare[element.0 as usize] = false;
                (element, under_element(build, &cotangents, index))
            }
        };
    }
    tangent(build, value, &cotangents)
}

fn under_element(build: &mut Builder, cotangents: &[(Vec<usize>, ValueId)], index: ValueId) -> Cotangents {
    cotangents.iter().map(|(slots, list)| (slots.clone(), build.element(*list, index))).collect()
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
