//! What stands for a value of the program: wires, in the records and lists that are taken apart.

use std::rc::Rc;

use cg_source::Name;
use cg_types::{Dim, Type, dotted};

use super::list::{List, UNPACKED};
use crate::net::{Net, Wire};

#[derive(Clone, Default)]
pub enum Value {
    Tensor(Wire),
    /// The placeholder that a derivative puts in one arm of a branch, for a tensor that only the other arm computes.
    Filler(Wire),
    /// A record, a list that is taken apart, or `none`, which has no parts.
    Parts(Rc<Vec<Value>>),
    List(Rc<List>),
    Text(Name),
    /// A string with `…` for the parts that only the run knows. It can only name a guard.
    Message(Name),
    /// Strings in lists, by their [ids](Net::text_id). Those from an input may be any, and so cannot all be told apart.
    Texts {
        ids: Wire,
        are_inputs: bool,
    },
    /// What follows from something that was refused, or not looked at.
    #[default]
    Unknown,
}

/// The dotted name and the type of a part of a record or a list.
pub fn part<'t>(name: &str, ty: &'t Type, index: usize) -> (String, &'t Type) {
    match ty {
        Type::Record(record) => (dotted(name, record.key(index)), &record.slots[index].ty),
        Type::List(element, _) => (dotted(name, index), element),
        _ => (dotted(name, index), ty),
    }
}

impl Value {
    pub(super) fn message(&self) -> Option<&str> {
        if let Value::Text(text) | Value::Message(text) = self { Some(text) } else { None }
    }

    /// A value of this type, of which nothing else is known.
    pub fn stand_in(net: &Net, ty: &Type) -> Value {
        let size = |size: &Dim| size.as_constant().map_or_else(|| net.unknown(), Dim::from);
        match ty {
            Type::Tensor(tensor) if let Some((dtype, shape)) = tensor.storage.dtype().zip(tensor.shape.dims()) => {
                Value::Tensor(net.stand_in(dtype, shape.iter().map(size).collect()))
            }
            Type::Record(record) => record.slots.iter().map(|slot| Value::stand_in(net, &slot.ty)).collect(),
            Type::List(element, length) if let Some(length @ 0..=UNPACKED) = length.as_constant() => {
                std::iter::repeat_n(Value::stand_in(net, element), length as usize).collect()
            }
            Type::None => Value::from_iter([]),
            _ => Value::Unknown,
        }
    }

    pub fn wire(&self) -> Option<Wire> {
        if let Value::Tensor(wire) | Value::Filler(wire) = self { Some(*wire) } else { None }
    }

    pub fn wires(&self) -> Vec<Wire> {
        match self {
            Value::Parts(parts) => parts.iter().flat_map(Value::wires).collect(),
            Value::List(list) => list.columns.clone(),
            Value::Texts { ids, .. } => vec![*ids],
            _ => self.wire().into_iter().collect(),
        }
    }

    /// The same value, where it stands for one of type `wanted`.
    pub(super) fn standing_for(self, own: &Type, wanted: &Type) -> Value {
        let is_scalar = |ty: &Type| ty.as_tensor().is_some_and(|tensor| tensor.shape.is_scalar());
        match self {
            Value::Tensor(wire) if is_scalar(own) && !is_scalar(wanted) => Value::Filler(wire),
            other => other,
        }
    }

    /// A port's default, with each constant in it as an input that need not be given. The weights in a schema or a
    /// list stay constants, so that a runtime can fold and pack them.
    pub(super) fn overridable(&self, net: &Net, name: &str, ty: &Type) -> Value {
        let of_part = |(index, value): (usize, &Value)| {
            let ((name, ty), is_weight) = (part(name, ty, index), value.wire().is_some_and(|it| net.is_named(it)));
            if is_weight { value.clone() } else { value.overridable(net, &name, ty) }
        };
        match self {
            Value::Tensor(wire) if let Some(tensor) = net.constant(*wire) => {
                Value::Tensor(net.input(name, wire.dtype, net.shape(*wire), Some(tensor)))
            }
            Value::Parts(parts) => parts.iter().enumerate().map(of_part).collect(),
            _ => self.clone(),
        }
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(parts: I) -> Value {
        Value::Parts(Rc::new(parts.into_iter().collect()))
    }
}
