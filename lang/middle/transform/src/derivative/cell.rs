//! The unit of differentiation: one tensor of a value, or the same one of each element of a list.
//!
//! Records exist only while the pass runs, as the slots that lead to a cell, so a gradient that nothing asks for costs
//! nothing. The cotangent of a cell inside lists is as many lists around a tensor.

use std::sync::Arc;

use cg_ir::ValueId;
use cg_source::Role;
use cg_types::{Class, Type};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub value: ValueId,
    pub slots: Vec<usize>,
}

impl Cell {
    pub fn whole(value: ValueId) -> Cell {
        Cell { value, slots: Vec::new() }
    }

    /// The same slots of another value.
    pub fn of(&self, value: ValueId) -> Cell {
        Cell { value, slots: self.slots.clone() }
    }

    /// A range that holds the cells of `value`.
    pub fn all_of(value: ValueId) -> std::ops::Range<Cell> {
        Cell::whole(value)..Cell::whole(ValueId(value.0 + 1))
    }
}

/// The cotangent of `x + iy` is `dx - i dy`, so that the rule of an analytic function is the same as for real numbers.
fn is_continuous(ty: &Type) -> bool {
    ty.as_tensor().map(|tensor| tensor.storage.element()).is_some_and(|it| it.is(Class::Float) || it.is(Class::Complex))
}

pub fn can_vary(ty: &Type) -> bool {
    ty.any(is_continuous)
}

/// The cells of a value that a gradient may reach.
pub fn cells(value: ValueId, ty: &Type) -> Vec<Cell> {
    fn collect(ty: &Type, at: &mut Cell, cells: &mut Vec<Cell>) {
        match ty {
            Type::List(element, _) => collect(element, at, cells),
            Type::Record(record) => {
                for (index, slot) in record.slots.iter().enumerate() {
                    if matches!(slot.role, None | Some(Role::Diff)) {
                        at.slots.push(index);
                        collect(&slot.ty, at, cells);
                        at.slots.pop();
                    }
                }
            }
            _ => cells.extend(is_continuous(ty).then(|| at.clone())),
        }
    }
    let mut cells = Vec::new();
    collect(ty, &mut Cell::whole(value), &mut cells);
    cells
}

/// The type of the cotangent of a cell.
pub fn cotangent_type(ty: &Type, slots: &[usize]) -> Type {
    match ty {
        Type::List(element, length) => Type::List(Arc::new(cotangent_type(element, slots)), length.clone()),
        Type::Record(record) => cotangent_type(&record.slots[slots[0]].ty, &slots[1..]),
        _ => ty.tangent(),
    }
}
