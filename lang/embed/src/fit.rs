//! Values from a host whose own types say less than cg's.

use cg_check::Signature;
use cg_types::DType::{F32, F64, I32, I64, U32, U64};
use cg_types::{Storage, Type};

use crate::node::portable;
use crate::value::{Data, Record};
use crate::{AnyTensor, Error, Program, Value};

impl Program {
    /// `value` as a port wants it, for a host such as Python. A plain tensor takes the port's declared storage, as one
    /// that is loaded from a file does, and a tuple serves for a list. Whatever else differs is left for the call to refuse.
    pub fn fit(&self, graph: &str, port: &str, value: &Value) -> Result<Value, Error> {
        Ok(value.fitted(port_type(&*self.compiler().graph(graph)?, port), false))
    }
}

pub(crate) fn port_type<'a>(graph: &'a Signature, name: &str) -> Option<&'a Type> {
    graph.ports.iter().find(|port| port.name == name && port.dim.is_none())?.ty.as_ref()
}

impl Value {
    /// With `widens`, a tensor that has half the bits of the `wanted` type becomes a placeholder of that type.
    pub(crate) fn fitted(&self, wanted: Option<&Type>, widens: bool) -> Value {
        let list = |all: &[Value], element| Data::List(all.iter().map(|it| it.fitted(Some(element), widens)).collect());
        Value(match (&self.0, wanted) {
            (Data::Tensor(AnyTensor { data, storage: Storage::Element(own) }), Some(Type::Tensor(wanted)))
                if let Storage::Element(dtype) = *wanted.storage.base() =>
            {
                let data = match (*own, dtype) {
                    (I32, I64) | (U32, U64) | (F32, F64) if widens => {
                        cg_tensor::Tensor::placeholder(dtype, data.shape()).ok()
                    }
                    _ => (*own == dtype).then(|| data.clone()),
                };
                let Some(data) = data else { return self.clone() };
                Data::Tensor(AnyTensor { storage: portable(&wanted.storage), data })
            }
            (Data::List(all), Some(Type::List(element, _))) => list(all, element),
            (Data::Record(own), Some(Type::List(element, _))) if own.names.iter().all(Option::is_none) => {
                list(&own.parts, element)
            }
            (Data::Record(own), Some(Type::Record(wanted))) if own.origin.is_none() => {
                let slot = |at: usize| {
                    wanted.slots.get(own.names[at].as_ref().map_or(Some(at), |name| wanted.position(name))?)
                };
                let parts =
                    own.parts.iter().enumerate().map(|(at, part)| part.fitted(slot(at).map(|slot| &slot.ty), widens));
                Data::Record(
                    Record {
                        schema: own.schema.clone(),
                        names: own.names.clone(),
                        parts: parts.collect(),
                        origin: None,
                    }
                    .into(),
                )
            }
            _ => return self.clone(),
        })
    }
}
