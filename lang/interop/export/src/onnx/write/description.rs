//! A model's metadata and doc strings: those of the model that it was read from, or those that the source states.

use std::collections::HashMap;

use cg_check::{Interface, Signature};
use cg_eval::Value;
use cg_ir::Global;
use cg_onnx::{Description, Size, proto};
use cg_source::{Code, Diagnostic};
use cg_tensor::Number;
use cg_types::Type;

use super::Model;
use crate::data::Data;

fn parsed(value: &Value, ty: &Type) -> Option<Description> {
    let text = |value: &Value| if let Value::Text(text) = value { Some(text.to_string()) } else { None };
    let pair = |pair: &Value| if let [key, value] = pair.as_parts()? { text(key).zip(text(value)) } else { None };
    let pairs = |list: &Value| list.as_parts()?.iter().map(pair).collect::<Option<_>>();
    let (Type::Record(record), mut it) = (ty, Description::default()) else { return None };
    for (slot, value) in record.slots.iter().zip(value.as_parts()?.iter()) {
        match (slot.name.as_deref()?, value) {
            ("doc_string", _) => it.doc_string = text(value)?,
            ("domain", _) => it.domain = text(value)?,
            ("model_version", Value::Tensor(version)) if let Some(Number::Int(version)) = version.item() => {
                it.model_version = version.try_into().ok()?;
            }
            ("graph_doc_string", _) => it.graph_doc_string = text(value)?,
            ("metadata_props", _) => it.metadata_props = pairs(value)?,
            ("port_doc_strings", _) => it.port_doc_strings = pairs(value)?,
            _ => return None,
        }
    }
    Some(it)
}

impl Model {
    /// Also puts the inputs in the original's order, and gives the outputs' open sizes its names.
    pub(crate) fn describe_as(&mut self, original: &cg_onnx::Model) {
        self.describe(original.description.clone());
        let graph = self.message.graph.get_or_insert_default();
        let order: HashMap<&str, usize> = original.inputs.iter().map(|&id| &original[id].name[..]).zip(0..).collect();
        graph.input.sort_by_key(|input| order.get(&input.name[..]).copied());
        for (output, id) in graph.output.iter_mut().zip(original.outputs(&[])) {
            let declared = original[id].declared.as_ref().and_then(|declared| declared.shape.as_ref());
            if let Some(proto::Type { kind: Some(proto::TypeKind::Tensor(tensor)) }) = &mut output.ty
                && let Some((shape, declared)) = tensor.shape.as_mut().zip(declared)
                && shape.dim.len() == declared.len()
            {
                for (own, declared) in shape.dim.iter_mut().zip(declared) {
                    if let (None | Some(proto::Size::Param(_)), Size::Named(name)) = (&own.size, declared) {
                        own.size = Some(proto::Size::Param(name.clone()));
                    }
                }
            }
        }
    }

    pub(crate) fn describe_from_source(&mut self, data: &mut Data, graph: &Signature) -> Result<(), Box<Diagnostic>> {
        let analysis = data.analysis;
        let binding = |statement| {
            let Interface::Statement(interface) = analysis.interface(statement) else { return None };
            let index = interface.exports.iter().position(|export| export.name == Description::BINDING)?;
            Some((Global { statement, index: index as u32 }, &interface.exports[index]))
        };
        let statements = analysis.statements(analysis.file_of(graph.declared.item));
        let Some((global, export)) = statements.into_iter().rev().find_map(binding) else { return Ok(()) };
        let value = data.evaluate(global, &export.ty, export.declared)?;
        let description = parsed(&value, &export.ty).ok_or_else(|| {
            let message = format!("`{}` describes the exported model, and cannot be `{}`", export.name, export.ty);
            Diagnostic::new(Code::TypeMismatch, export.declared, message).help(
                "it is a named tuple, with any of the strings `doc_string`, `domain` and `graph_doc_string`, the \
                 integer `model_version`, and the lists of pairs of strings `metadata_props` and `port_doc_strings`",
            )
        })?;
        self.describe(Description { graph_name: graph.name.to_string(), ..description });
        Ok(())
    }

    fn describe(&mut self, description: Description) {
        let model = &mut self.message;
        (model.doc_string, model.domain) = (description.doc_string, description.domain);
        model.model_version = description.model_version;
        let entry = |(key, value)| proto::Entry { key, value };
        model.metadata_props = description.metadata_props.into_iter().map(entry).collect();
        let graph = model.graph.get_or_insert_default();
        graph.doc_string = description.graph_doc_string;
        if !description.graph_name.is_empty() {
            graph.name = description.graph_name;
        }
        let docs: HashMap<String, String> = description.port_doc_strings.into_iter().collect();
        for port in graph.input.iter_mut().chain(&mut graph.output) {
            port.doc_string = docs.get(&port.name).cloned().unwrap_or_default();
        }
    }
}
