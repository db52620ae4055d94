//! What a model says of itself, besides what it computes.

use std::collections::HashMap;

use crate::{Bytes, proto, spelled_text};

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub doc_string: String,
    pub domain: String,
    pub model_version: i64,
    pub graph_name: String,
    pub graph_doc_string: String,
    pub metadata_props: Vec<(String, String)>,
    /// By the name of an input or an output.
    pub port_doc_strings: Vec<(String, String)>,
    /// From PyTorch's dynamo exporter: its list of parameters and buffers.
    pub graph_signature: Option<Bytes>,
    /// From the same, by the name of a node's first output: the call in PyTorch that the node comes from.
    pub fx_nodes: HashMap<String, Bytes>,
}

impl Description {
    /// The top-level `let` that holds it in source.
    pub const BINDING: &str = "onnx_model";

    pub(crate) fn of(model: &proto::Model, graph: &proto::Graph) -> Description {
        let described = graph.input.iter().chain(&graph.output).filter(|port| !port.doc_string.is_empty());
        let find = |all: &[proto::RawEntry], key: &str| Some(all.iter().find(|it| it.key == key)?.value.clone());
        let fx_node = |node: &proto::Node| {
            let call = find(&node.metadata_props, "pkg.torch.onnx.fx_node")?;
            Some((node.output.first()?.clone(), call))
        };
        Description {
            graph_signature: find(&graph.metadata_props, "pkg.torch.export.ExportedProgram.graph_signature"),
            fx_nodes: graph.node.iter().filter_map(fx_node).collect(),
            doc_string: model.doc_string.clone(),
            domain: model.domain.clone(),
            model_version: model.model_version,
            graph_name: graph.name.clone(),
            graph_doc_string: graph.doc_string.clone(),
            metadata_props: model.metadata_props.iter().map(|it| (it.key.clone(), it.value.clone())).collect(),
            port_doc_strings: described.map(|port| (port.name.clone(), port.doc_string.clone())).collect(),
        }
    }

    /// Its `let`, unless it has nothing to say. In source, the graph has a name of its own.
    pub fn statement(&self) -> Option<String> {
        let text = |text: &String| (!text.is_empty()).then(|| spelled_text(text));
        let pair = |(key, value): &(String, String)| format!("({}, {})", spelled_text(key), spelled_text(value));
        let pairs =
            |all: &[_]| (!all.is_empty()).then(|| format!("[{}]", Vec::from_iter(all.iter().map(pair)).join(", ")));
        let fields = [
            ("doc_string", text(&self.doc_string)),
            ("domain", text(&self.domain)),
            ("model_version", (self.model_version != 0).then(|| self.model_version.to_string())),
            ("graph_doc_string", text(&self.graph_doc_string)),
            ("metadata_props", pairs(&self.metadata_props)),
            ("port_doc_strings", pairs(&self.port_doc_strings)),
        ];
        let fields: String = fields.into_iter().filter_map(|(name, it)| Some(format!("{name} = {},", it?))).collect();
        (!fields.is_empty()).then(|| format!("let {} = ({fields})", Description::BINDING))
    }
}
