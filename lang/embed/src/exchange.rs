//! Converts between a host's values and the evaluator's, which carry no types.

use std::sync::Arc;

use cg_source::Name;
use cg_types::{SchemaName, Storage, Type, TypeArgument};

use crate::node::portable;
use crate::program::ProgramId;
use crate::value::{Data, Record};
use crate::{AnyTensor, Component, Value};

/// With its slots in the order that they have.
pub(crate) fn lower(value: &Value) -> cg_eval::Value {
    match &value.0 {
        Data::Tensor(tensor) => tensor.data.clone().into(),
        Data::Text(_, text) => cg_eval::Value::Text(text.clone()),
        Data::Record(record) => record.parts.iter().map(lower).collect(),
        Data::List(elements) => elements.iter().map(lower).collect(),
        Data::Component(component) => [cg_eval::Value::Foreign(Arc::new(component.clone()))].into_iter().collect(),
        Data::None => cg_eval::Value::None,
    }
}

/// `value`, which has the type `ty` in `program`.
pub(crate) fn lift(value: cg_eval::Value, ty: &Type, program: ProgramId) -> Value {
    let storage = |plain: Storage| ty.as_tensor().map_or(plain, |tensor| portable(&tensor.storage));
    Value(match (value, ty) {
        (cg_eval::Value::Tensor(data), _) => {
            Data::Tensor(AnyTensor { storage: storage(Storage::Element(data.dtype())), data })
        }
        (cg_eval::Value::Text(text), _) => Data::Text(storage(Storage::String), text),
        (cg_eval::Value::Parts(ref parts), _) if let Some(component) = component_in(parts) => {
            Data::Component(component.clone())
        }
        (cg_eval::Value::Parts(parts), Type::List(element, _)) => {
            Data::List(parts.iter().map(|part| lift(part.clone(), element, program)).collect())
        }
        (cg_eval::Value::Parts(parts), Type::Record(record)) => Data::Record(Arc::new(Record {
            schema: record.schema.as_ref().map(schema_name),
            names: record.slots.iter().map(|slot| slot.name.clone()).collect(),
            parts: parts.iter().zip(&record.slots).map(|(part, slot)| lift(part.clone(), &slot.ty, program)).collect(),
            origin: record.schema.as_ref().filter(|schema| is_settled(schema)).map(|_| (program, ty.clone())),
        })),
        _ => Data::None,
    })
}

fn component_in(slots: &[cg_eval::Value]) -> Option<&Component> {
    if let [cg_eval::Value::Foreign(only)] = slots { only.downcast_ref() } else { None }
}

/// What a host calls the schema.
pub(crate) fn schema_name(schema: &SchemaName) -> Name {
    if schema.is_tangent { format!("Tangent<{}>", schema.name).into() } else { schema.name.clone() }
}

/// Whether its arguments mean the same in any call. If one is `?`, the slots tell more.
fn is_settled(schema: &SchemaName) -> bool {
    schema.arguments.iter().all(|argument| match argument {
        TypeArgument::Dim(dim) => dim.as_constant().is_some(),
        TypeArgument::Storage(_) => true,
        TypeArgument::Type(ty) => ty.schema().map_or_else(|| ty.vars().is_empty(), is_settled),
    })
}
