//! What comes from outside the graph: top-level `let`s and files.

use std::sync::Arc;

use cg_check::{Analysis, Interface};
use cg_eval::{Machine, Options, Silent};
use cg_ir::{Block, Builder, Function, Global, Op};
use cg_source::{Diagnostic, Name, Span};
use cg_transform::flatten::{Source, Value, part};
use cg_types::Type;
use rustc_hash::FxHashMap;

use crate::expand::{Basis, Decoding};

pub struct Data<'a> {
    pub analysis: &'a Analysis,
    machine: Machine,
    globals: FxHashMap<Global, Value>,
}

impl Data<'_> {
    pub fn new(analysis: &Analysis) -> Data<'_> {
        Data { analysis, machine: Machine::new(Options::default(), Arc::default()), globals: FxHashMap::default() }
    }

    /// Runs what it takes to read a global, as a graph that reads it would.
    pub fn evaluate(&mut self, global: Global, ty: &Type, span: Span) -> Result<cg_eval::Value, Box<Diagnostic>> {
        let mut build = Builder::default();
        build.span = span;
        let results = vec![build.emit(Op::Global(global), Vec::new(), ty.clone())];
        let mut body = Block { parameters: Vec::new(), nodes: build.take_nodes(), results };
        body.nodes[0].is_backward = false;
        let reader =
            Function { name: Name::default(), storages: Vec::new(), body, types: build.types, sizes: Vec::new() };
        Ok(self.machine.call(self.analysis, &Arc::new(reader), Vec::new(), &mut Silent::default())?)
    }

    /// Its tensors become constants under their dotted names.
    pub fn read(&mut self, net: &impl Basis, source: Source, ty: &Type) -> Option<Value> {
        match source {
            Source::Global(global) if let Some(value) = self.globals.get(&global) => Some(value.clone()),
            Source::Global(global) => {
                let value = self.evaluate(global, ty, net.site().span).map_err(|error| net.report(*error)).ok()?;
                let Interface::Statement(statement) = self.analysis.interface(global.statement) else { return None };
                // A model's initializers keep their own names, without the one that its translation loads them by.
                let name = &statement.exports[global.index as usize].name;
                let value = weights(net, if cg_onnx::is_helper(name) { "" } else { name }, &value, ty);
                Some(self.globals.entry(global).or_insert(value).clone())
            }
            Source::File(path) => {
                let value = cg_eval::load(path, ty).map_err(|it| net.report(it.at(net.site().span))).ok()?;
                let stem = path.file_stem().filter(|_| value.as_parts().is_none()).unwrap_or_default();
                Some(weights(net, &stem.to_string_lossy(), &value, ty))
            }
        }
    }
}

fn weights(net: &impl Basis, name: &str, value: &cg_eval::Value, ty: &Type) -> Value {
    match value {
        cg_eval::Value::Tensor(tensor) if tensor.format().is_some() => {
            net.quantised_weight(name, tensor).map(Value::Tensor).unwrap_or_else(|| {
                net.refuse(format!("`{name}` cannot be exported: it is a view that cuts through its blocks"));
                Value::Unknown
            })
        }
        cg_eval::Value::Tensor(tensor) => Value::Tensor(net.weight(name, tensor.clone())),
        cg_eval::Value::Text(text) => Value::Text(text.clone()),
        cg_eval::Value::Parts(parts) => (parts.iter().enumerate())
            .map(|(index, value)| {
                let (name, ty) = part(name, ty, index);
                weights(net, &name, value, ty)
            })
            .collect(),
        cg_eval::Value::None => Value::from_iter([]),
        cg_eval::Value::Foreign(_) => {
            net.refuse(format!("`{name}` cannot be exported: a model cannot hold a tokenizer or a Rust component"));
            Value::Unknown
        }
    }
}
