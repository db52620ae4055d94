//! What comes from outside the graph: top-level `let`s, files, and the defaults of ports.

use std::path::Path;
use std::sync::Arc;

use cg_check::{Analysis, Interface};
use cg_eval::{Machine, Options, Silent};
use cg_ir::{Block, Function, Global, Node, Op, ValueId};
use cg_source::{Diagnostic, Name, Span};
use cg_types::{Dim, Type, dotted};

use super::list::AT_HAND;
use super::{Tracer, Value};

/// The dotted name and the type of a part of a record or a list.
pub fn part<'t>(name: &str, ty: &'t Type, index: usize) -> (String, &'t Type) {
    match ty {
        Type::Record(record) => (dotted(name, record.key(index)), &record.slots[index].ty),
        Type::List(element, _) => (dotted(name, index), element),
        _ => (dotted(name, index), ty),
    }
}

pub struct Evaluator<'a> {
    analysis: &'a Analysis,
    machine: Machine,
}

impl Evaluator<'_> {
    pub fn new(analysis: &Analysis) -> Evaluator<'_> {
        Evaluator { analysis, machine: Machine::new(Options::default(), Arc::default()) }
    }

    /// Runs what it takes to read a global, as a graph that reads it would.
    pub fn read(&mut self, global: Global, ty: &Type, span: Span) -> Result<(Name, cg_eval::Value), Box<Diagnostic>> {
        let results = vec![ValueId(0)];
        let node = Node {
            inlined: None,
            op: Op::Global(global),
            inputs: Vec::new(),
            outputs: results.clone(),
            span,
            nofold: false,
            is_backward: false,
        };
        let body = Block { parameters: Vec::new(), nodes: vec![node], results };
        let reader =
            Function { name: Name::default(), storages: Vec::new(), body, types: vec![ty.clone()], sizes: Vec::new() };
        let value = self.machine.call(self.analysis, &Arc::new(reader), Vec::new(), &mut Silent::default())?;
        let Interface::Statement(statement) = self.analysis.interface(global.statement) else {
            unreachable!("only a statement defines a global")
        };
        Ok((statement.exports[global.index as usize].name.clone(), value))
    }
}

impl Tracer<'_> {
    /// A value of this type, of which nothing else is known.
    pub fn stand_in(&self, ty: &Type) -> Value {
        let size = |size: &Dim| size.as_constant().map_or_else(|| self.net.unknown(), Dim::from);
        match ty {
            Type::Tensor(tensor) => match (tensor.storage.dtype(), tensor.shape.dims()) {
                (Some(dtype), Some(shape)) => Value::Tensor(self.net.stand_in(dtype, shape.iter().map(size).collect())),
                _ => Value::Unknown,
            },
            Type::Record(record) => record.slots.iter().map(|slot| self.stand_in(&slot.ty)).collect(),
            Type::List(element, length) if let Some(length @ 0..=AT_HAND) = length.as_constant() => {
                std::iter::repeat_n(self.stand_in(element), length as usize).collect()
            }
            Type::None => Value::from_iter([]),
            _ => Value::Unknown,
        }
    }

    pub(super) fn global(&mut self, global: Global, ty: &Type) -> Value {
        if let Some(value) = self.globals.get(&global) {
            return value.clone();
        }
        match self.evaluator.as_mut().map(|evaluator| evaluator.read(global, ty, self.net.site().span)) {
            Some(Ok((name, value))) => {
                // A model's initializers keep their own names, without the one that its translation loads them by.
                let value = self.weights(if cg_onnx::is_helper(&name) { "" } else { &name }, &value, ty);
                self.globals.insert(global, value.clone());
                return value;
            }
            Some(Err(error)) => self.net.report(*error),
            None => {}
        }
        self.stand_in(ty)
    }

    /// The file is read now, and its tensors keep their names.
    pub(super) fn load(&self, folder: &Path, path: &Value, ty: &Type) -> Option<Value> {
        self.evaluator.as_ref()?;
        let Value::Text(path) = path else { return None };
        let path = folder.join(path.as_str());
        let value = cg_eval::load(&path, ty).map_err(|it| self.net.report(it.at(self.net.site().span))).ok()?;
        let stem = path.file_stem().filter(|_| value.as_parts().is_none()).unwrap_or_default();
        Some(self.weights(&stem.to_string_lossy(), &value, ty))
    }

    fn weights(&self, name: &str, value: &cg_eval::Value, ty: &Type) -> Value {
        match value {
            cg_eval::Value::Tensor(tensor) => Value::Tensor(self.net.weight(name, tensor.clone())),
            cg_eval::Value::Text(text) => Value::Text(text.clone()),
            cg_eval::Value::Parts(parts) => (parts.iter().enumerate())
                .map(|(index, value)| {
                    let (name, ty) = part(name, ty, index);
                    self.weights(&name, value, ty)
                })
                .collect(),
            cg_eval::Value::None => Value::from_iter([]),
            cg_eval::Value::Foreign(_) => {
                self.net.refuse(format!("`{name}` cannot be exported: only its host can read it"));
                Value::Unknown
            }
        }
    }

    /// A port's default, with each constant in it as an input that need not be given. But a schema or a list of
    /// weights is the model's own, and as inputs they would keep a runtime from folding and packing them.
    pub(super) fn overridable(&self, name: &str, default: &Value, ty: &Type) -> Value {
        match default {
            Value::Tensor(wire) if let Some(tensor) = self.net.constant(*wire) => {
                Value::Tensor(self.net.input(name, wire.dtype, self.net.shape(*wire), Some(tensor)))
            }
            Value::Parts(parts) => (parts.iter().enumerate())
                .map(|(index, value)| {
                    let (name, ty) = part(name, ty, index);
                    let is_weight = value.wire().is_some_and(|wire| self.net.is_named(wire));
                    if is_weight { value.clone() } else { self.overridable(&name, value, ty) }
                })
                .collect(),
            _ => default.clone(),
        }
    }
}
