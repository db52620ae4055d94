//! From a call with Rust values to a checked function.

mod declare;
mod names;
mod spelling;

use std::sync::Arc;

use cg_check::{Analysis, FileId, Given, Interface, Signature};
use cg_driver::{Graphs, Sources};
use cg_ir::Function;
use cg_source::{Code, ItemId, Name, limits};
use cg_types::{Shape, Storage, Type};
use names::Names;
use rustc_hash::FxHashMap;
use spelling::Text;

use crate::component::Header;
use crate::exchange::lower;
use crate::program::ProgramId;
use crate::value::Data;
use crate::{AnyTensor, Error, Value};

pub(crate) struct Compiler {
    program: ProgramId,
    sources: Sources,
    pub graphs: Graphs,
    names: Names,
    /// What each file that has been written for the host declares: a storage or a component's schema.
    written: FxHashMap<Text, Result<Interface, Error>>,
    /// The header behind each of those schemas.
    components: FxHashMap<ItemId, Arc<Header>>,
}

/// Collects the values of one call as a function's parameters.
struct Arguments<'a> {
    graph: &'a Signature,
    parameters: Vec<cg_eval::Value>,
}

impl Compiler {
    pub fn new(program: ProgramId, sources: Sources, file: FileId) -> Compiler {
        let (graphs, names) = (Graphs::of(sources.analysis(), file), Names::of(sources.analysis(), file));
        Compiler { program, sources, graphs, names, written: FxHashMap::default(), components: FxHashMap::default() }
    }

    pub fn analysis(&self) -> &Analysis {
        self.sources.analysis()
    }

    /// `None` unless the schema `item` is a component's.
    pub fn header(&self, item: ItemId) -> Option<&Arc<Header>> {
        self.components.get(&item)
    }

    pub fn graph(&self, name: &str) -> Result<Arc<Signature>, Error> {
        self.graphs.find(Some(name)).map_err(Error::of_driver)
    }

    /// The function that makes the call, and its parameters.
    pub fn call(
        &mut self,
        graph: &str,
        values: &[(&str, Value)],
    ) -> Result<(Arc<Function>, Vec<cg_eval::Value>), Error> {
        let graph = self.graph(graph)?;
        let mut arguments = Arguments { graph: &graph, parameters: Vec::new() };
        let mut given = Vec::with_capacity(values.len());
        for (name, value) in values {
            let port = graph.ports.iter().find(|port| port.name == *name);
            let argument = match port.is_some_and(|port| port.dim.is_some()) {
                true => size(name, value)?,
                false => self.given(value, port.and_then(|port| port.ty.as_ref()), &mut arguments, 0)?,
            };
            given.push(((*name).into(), argument));
        }
        let function = self.graphs.prepare(self.sources.analysis(), &graph, given).map_err(Error::of_driver)?;
        Ok((function, arguments.parameters))
    }

    /// `wanted` is the type of the place that it goes to.
    fn given(
        &mut self,
        value: &Value,
        wanted: Option<&Type>,
        arguments: &mut Arguments<'_>,
        depth: usize,
    ) -> Result<Given, Error> {
        if depth > limits::NESTING {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("a value is past the limit of {} levels of nesting", limits::NESTING),
            ));
        }
        let graph = arguments.graph;
        let ty = match &value.0 {
            Data::Tensor(tensor) => Type::tensor(self.storage(&tensor.storage, graph)?, Shape::fixed(tensor.shape())),
            Data::Text(storage, _) => Type::scalar(self.storage(storage, graph)?),
            Data::Component(component) => self.component_schema(component.header(), graph)?,
            Data::None => Type::None,
            Data::Record(record)
                if let Some((_, ty)) = record.origin.as_ref().filter(|(id, _)| *id == self.program) =>
            {
                ty.clone()
            }
            Data::Record(record) => {
                let wanted = if let Some(Type::Record(wanted)) = wanted { Some(wanted) } else { None };
                let slot = |name: &Option<Name>| wanted.and_then(|it| Some(&it.slots[it.position(name.as_ref()?)?].ty));
                let parts = record.names.iter().zip(&record.parts);
                let parts =
                    parts.map(|(name, part)| Ok((name.clone(), self.given(part, slot(name), arguments, depth + 1)?)));
                let parts: Vec<_> = parts.collect::<Result<_, Error>>()?;
                let schema = match (&record.schema, wanted.and_then(|it| it.schema.as_ref())) {
                    (Some(schema), _) => self.names.schema(schema, graph)?.declared.item,
                    (None, Some(schema)) if !schema.is_tangent && record.names.iter().all(Option::is_some) => {
                        schema.item
                    }
                    (None, _) => return Ok(Given::Tuple(parts)),
                };
                let slots = parts.into_iter().map(|(name, part)| (name.unwrap_or_default(), part)).collect();
                return Ok(Given::Schema(schema, slots));
            }
            Data::List(elements) => {
                let wanted = if let Some(Type::List(element, _)) = wanted { Some(&**element) } else { None };
                let elements = elements.iter().map(|element| self.given(element, wanted, arguments, depth + 1));
                return elements.collect::<Result<_, _>>().map(Given::List);
            }
        };
        arguments.parameters.push(lower(value));
        Ok(Given::Typed(ty))
    }
}

/// What a port such as `H: dim` is given.
fn size(port: &str, value: &Value) -> Result<Given, Error> {
    let is_scalar = |tensor: &&AnyTensor| tensor.shape().is_empty() && matches!(tensor.storage, Storage::Element(_));
    match value.as_tensor().ok().filter(is_scalar).and_then(|scalar| scalar.data.item()) {
        Some(cg_kernels::Number::Int(size)) => (i64::try_from(size).map(Given::Size))
            .map_err(|_| Error::new(Code::InvalidDim, format!("`{port}` is a dim, and {size} overflows `i64`"))),
        _ => Err(Error::new(
            Code::TypeMismatch,
            format!("`{port}` is a dim, and takes an integer; found {}", value.described()),
        )),
    }
}
