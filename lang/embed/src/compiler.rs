//! From a call with Rust values to a function that the solver has passed.

mod declare;
mod names;
mod spelling;

use std::path::Path;
use std::sync::Arc;

use cg_check::{Analysis, FileId, Given, Interface, Signature, Workspace};
use cg_ir::Function;
use cg_render::wording::{listed, nearest};
use cg_source::{Code, Diagnostic, ItemId, Name, limits};
use cg_types::{Shape, Storage, Type};
use names::Names;
use rustc_hash::FxHashMap;
use spelling::Text;

use crate::component::Header;
use crate::exchange::lower;
use crate::program::ProgramId;
use crate::value::Data;
use crate::{AnyTensor, Error, Value};

/// Past this many, the calls that have been checked are forgotten, so that sizes that never repeat take no memory.
const REMEMBERED_CALLS: usize = 1024;

/// Checking recurses over a program's nesting and its chains of calls. Only the part that is used takes memory.
pub(crate) fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(256 << 20, work)
}

/// A graph, and what each port that is named is given.
type Call = (ItemId, Vec<(Name, Given)>);

pub(crate) struct Compiler {
    program: ProgramId,
    workspace: Workspace,
    file: FileId,
    graphs: FxHashMap<Name, Arc<Signature>>,
    names: Names,
    /// What each file that has been written for the host declares: a storage or a component's schema.
    written: FxHashMap<Text, Result<Interface, Error>>,
    /// The header behind each of those schemas.
    components: FxHashMap<ItemId, Arc<Header>>,
    calls: FxHashMap<Call, Arc<Function>>,
}

/// The values of one call, on their way to being a function's parameters.
struct Arguments<'a> {
    graph: &'a Signature,
    parameters: Vec<cg_eval::Value>,
}

impl Compiler {
    pub fn new(program: ProgramId, workspace: Workspace, file: FileId) -> Compiler {
        let analysis = workspace.analysis();
        let graph = |&item: &ItemId| match analysis.interface(item) {
            Interface::Graph(graph) => Some((graph.name.clone(), graph.clone())),
            _ => None,
        };
        let (graphs, names) = (analysis.items(file).iter().filter_map(graph).collect(), Names::of(analysis, file));
        let (written, components, calls) = Default::default();
        Compiler { program, workspace, file, graphs, names, written, components, calls }
    }

    pub fn analysis(&self) -> &Analysis {
        self.workspace.analysis()
    }

    pub fn path(&self) -> &Path {
        self.analysis().path(self.file)
    }

    /// `None` unless the schema `item` is a component's.
    pub fn header(&self, item: ItemId) -> Option<&Arc<Header>> {
        self.components.get(&item)
    }

    pub fn graph(&self, name: &str) -> Result<Arc<Signature>, Error> {
        self.graphs.get(name).cloned().ok_or_else(|| self.unknown_graph(name))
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
            let is_dim = graph.ports.iter().any(|port| port.name == *name && port.dim.is_some());
            given.push((
                (*name).into(),
                if is_dim { size(name, value)? } else { self.given(value, &mut arguments, 0)? },
            ));
        }
        let call = (graph.declared.item, given);
        if let Some(function) = self.calls.get(&call) {
            return Ok((function.clone(), arguments.parameters));
        }
        let function = with_deep_stack(|| self.analysis().host_call(&graph, &call.1)).map_err(|errors| {
            Error::located(errors.into_iter().map(|error| self.analysis().locate_diagnostic(error)))
        })?;
        if self.calls.len() == REMEMBERED_CALLS {
            self.calls.clear();
        }
        self.calls.insert(call, function.clone());
        Ok((function, arguments.parameters))
    }

    /// An error from a run. One inside a component is shown at the call that led there, which the user wrote.
    pub fn failure(&self, mut error: Diagnostic) -> Error {
        if self.analysis().is_hosted(error.at.item) && !error.labels.is_empty() {
            error.at = error.labels.remove(0).at;
        }
        Error::located([self.analysis().locate_diagnostic(error)])
    }

    fn given(&mut self, value: &Value, arguments: &mut Arguments<'_>, depth: usize) -> Result<Given, Error> {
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
                let parts = record.names.iter().zip(&record.parts);
                let parts = parts.map(|(name, part)| Ok((name.clone(), self.given(part, arguments, depth + 1)?)));
                let parts: Vec<_> = parts.collect::<Result<_, Error>>()?;
                let Some(schema) = &record.schema else { return Ok(Given::Tuple(parts)) };
                let slots = parts.into_iter().map(|(name, part)| (name.unwrap_or_default(), part)).collect();
                return Ok(Given::Schema(self.names.schema(schema, graph)?.declared.item, slots));
            }
            Data::List(elements) => {
                let elements = elements.iter().map(|element| self.given(element, arguments, depth + 1));
                return elements.collect::<Result<_, _>>().map(Given::List);
            }
        };
        arguments.parameters.push(lower(value));
        Ok(Given::Typed(ty))
    }

    fn unknown_graph(&self, name: &str) -> Error {
        let mut names: Vec<&str> = self.graphs.keys().map(Name::as_str).collect();
        names.sort_unstable();
        let advice = match nearest(name, names.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if names.is_empty() => "it has none at all".to_owned(),
            None => format!("it has {}", listed(names)),
        };
        Error::new(Code::UnknownName, format!("{} has no graph `{name}`; {advice}", self.path().display()))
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
