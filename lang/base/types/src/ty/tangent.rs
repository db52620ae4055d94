//! `Tangent<P>`: the part of a type that gradients have.

use std::sync::Arc;

use cg_source::Role;

use super::{Abstract, Record, SchemaName, Slot, Type};

impl Slot {
    pub fn effective_role(&self) -> Role {
        self.role.unwrap_or(self.ty.default_role())
    }
}

impl Record {
    /// For each slot of the tangent, the index of the slot that it comes from. A positional slot that is not `diff`
    /// stays as `()` to keep the positions, and gives `None`.
    pub fn tangent_sources(&self) -> Vec<Option<usize>> {
        let source = |(index, slot): (usize, &Slot)| match slot.effective_role() {
            Role::Diff => Some(Some(index)),
            _ => slot.name.is_none().then_some(None),
        };
        self.slots.iter().enumerate().filter_map(source).collect()
    }
}

impl Type {
    /// The role of a port or slot of this type that is given none: `diff` wherever a float can occur.
    pub fn default_role(&self) -> Role {
        if self.may_hold_float() || self.holds_schema_tangent() { Role::Diff } else { Role::Fixed }
    }

    /// A schema whose slots are all fixed has a tangent with no float, which a tangent's own tangent must still keep.
    fn holds_schema_tangent(&self) -> bool {
        match self {
            Type::Record(record) if let Some(schema) = &record.schema => schema.is_tangent,
            Type::Record(record) => record.slots.iter().any(|slot| slot.ty.holds_schema_tangent()),
            Type::List(element, _) => element.holds_schema_tangent(),
            _ => false,
        }
    }

    /// The type of a gradient with respect to a value of this type. A tangent is its own tangent.
    pub fn tangent(&self) -> Type {
        match self {
            Type::Tensor(tensor) => Type::tensor(tensor.storage.element().base().clone(), tensor.shape.clone()),
            Type::List(element, length) => Type::List(Arc::new(element.tangent()), length.clone()),
            Type::Record(record) => {
                let slot = |source: Option<usize>| match source.map(|index| &record.slots[index]) {
                    Some(slot) => Slot { name: slot.name.clone(), role: None, ty: slot.ty.tangent() },
                    None => Slot { name: None, role: None, ty: Type::unit() },
                };
                let schema = record.schema.clone().map(|schema| SchemaName { is_tangent: true, ..schema });
                let slots = record.slots.tangent(|| record.tangent_sources().into_iter().map(slot).collect());
                Type::Record(Arc::new(Record { schema, slots }))
            }
            Type::Abstract(schema) => {
                Type::Abstract(Arc::new(Abstract { is_tangent: true, ..Abstract::clone(schema) }))
            }
            Type::Error | Type::Graph(_) | Type::None => self.clone(),
        }
    }
}
