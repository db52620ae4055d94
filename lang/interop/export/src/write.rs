//! A finished net as ONNX's messages.

mod description;
mod files;
mod names;

use cg_check::{Analysis, Signature};
use cg_ir::with_stack;
use cg_kernels::Tensor;
use cg_onnx::{Bytes, element_code, proto};
use cg_source::Name;
use cg_types::{Condition, Dim};
use names::Names;

use crate::net::{Attribute, BlockId, Graphs, Node, Origin, Wire};

pub struct Model {
    /// Without its initializers.
    message: proto::Model,
    initializers: Vec<(String, Tensor)>,
    /// What the graph requires of its sizes.
    pub requirements: Vec<Condition>,
}

struct Writer<'a> {
    graphs: &'a Graphs,
    names: Names<'a>,
    initializers: Vec<(String, Tensor)>,
}

impl Model {
    pub(crate) fn new(
        analysis: &Analysis,
        graph: &Signature,
        requirements: &[Condition],
        graphs: &Graphs,
        outputs: &[(String, Wire)],
    ) -> Model {
        let mut writer = Writer { graphs, names: Names::new(analysis), initializers: Vec::new() };
        graphs.inputs.iter().for_each(|&input| _ = writer.name(input));
        outputs.iter().for_each(|(name, wire)| writer.names.give(*wire, name));
        let mut main = writer.graph(BlockId::MAIN, &graph.name);
        main.input = graphs.inputs.iter().map(|&input| writer.value_info(input)).collect();
        let stated = requirements.iter().map(|condition| format!("requires {condition}"));
        let doc = Some(analysis.doc(graph.declared.item).to_owned()).filter(|doc| !doc.is_empty());
        let message = proto::Model {
            ir_version: graphs.opset.ir_version(),
            producer_name: "cg".to_owned(),
            producer_version: env!("CARGO_PKG_VERSION").to_owned(),
            doc_string: doc.into_iter().chain(stated).collect::<Vec<_>>().join("\n"),
            graph: Some(main),
            opset_import: vec![proto::OperatorSet { domain: String::new(), version: graphs.opset.0 }],
            ..proto::Model::default()
        };
        Model { message, initializers: writer.initializers, requirements: requirements.to_vec() }
    }
}

impl Writer<'_> {
    /// The first use of a constant makes it an initializer.
    fn name(&mut self, wire: Wire) -> String {
        if let Some(name) = self.names.of(wire) {
            return name.to_owned();
        }
        let info = &self.graphs.wires[wire.id];
        let tensor =
            if let Origin::Constant(tensor) | Origin::Input(Some(tensor)) = &info.origin { Some(tensor) } else { None };
        let wanted = info.name.clone().or_else(|| tensor.map(names::of_literal));
        let name = self.names.unique(wanted.as_deref().unwrap_or("value"));
        self.names.give(wire, &name);
        self.initializers.extend(tensor.map(|tensor| (name.clone(), tensor.clone())));
        name
    }

    fn graph(&mut self, block: BlockId, name: &str) -> proto::Graph {
        let block = &self.graphs.blocks[block.0];
        for (position, &parameter) in block.parameters.iter().enumerate() {
            let role = ["step", "goes_on"]
                .get(position)
                .map_or_else(|| format!("carried_{}", position - 2), |it| it.to_string());
            let name = self.names.unique(&format!("{name}/{role}"));
            self.names.give(parameter, &name);
        }
        let nodes = || block.nodes.iter().map(|&node| &self.graphs.nodes[node]);
        let (all, inner) = (nodes().collect::<Vec<_>>(), nodes().flat_map(|node| &node.outputs).collect::<Vec<_>>());
        proto::Graph {
            name: name.to_owned(),
            node: all.into_iter().map(|node| with_stack(|| self.node(node))).collect(),
            input: block.parameters.iter().map(|&parameter| self.value_info(parameter)).collect(),
            output: block.results.iter().map(|&result| self.value_info(result)).collect(),
            value_info: (inner.into_iter().filter(|wire| !block.results.contains(wire)))
                .map(|&wire| self.value_info(wire))
                .collect(),
            ..proto::Graph::default()
        }
    }

    fn node(&mut self, node: &Node) -> proto::Node {
        let (name, doc_string) = self.names.of_node(node);
        for (position, &output) in node.outputs.iter().enumerate() {
            if self.names.of(output).is_none() {
                let own = self.names.unique(&format!("{name}:{position}"));
                self.names.give(output, &own);
            }
        }
        proto::Node {
            op_type: node.call.op.to_owned(),
            input: node.call.inputs.iter().map(|&input| self.name(input)).collect(),
            output: node.outputs.iter().map(|&output| self.name(output)).collect(),
            attribute: node.call.attributes.iter().map(|(key, value)| self.attribute(&name, key, value)).collect(),
            name,
            doc_string,
            ..proto::Node::default()
        }
    }

    fn attribute(&mut self, node: &str, name: &str, value: &Attribute) -> proto::Attribute {
        use proto::AttributeKind as Kind;
        let bytes = |text: &Name| Bytes::copy_from_slice(text.as_bytes());
        let of = |kind: Kind| proto::Attribute { name: name.to_owned(), kind: kind.into(), ..Default::default() };
        match value {
            Attribute::Int(value) => proto::Attribute { i: Some(*value), ..of(Kind::Int) },
            Attribute::Ints(values) => proto::Attribute { ints: values.clone(), ..of(Kind::Ints) },
            Attribute::Float(bits) => proto::Attribute { f: Some(f32::from_bits(*bits)), ..of(Kind::Float) },
            Attribute::Floats(all) => {
                proto::Attribute { floats: all.iter().copied().map(f32::from_bits).collect(), ..of(Kind::Floats) }
            }
            Attribute::Text(text) => proto::Attribute { s: Some(bytes(text)), ..of(Kind::String) },
            Attribute::Texts(all) => proto::Attribute { strings: all.iter().map(bytes).collect(), ..of(Kind::Strings) },
            Attribute::Graph(block) => {
                proto::Attribute { g: Some(self.graph(*block, &format!("{node}/{name}")).into()), ..of(Kind::Graph) }
            }
        }
    }

    fn value_info(&mut self, wire: Wire) -> proto::ValueInfo {
        let info = &self.graphs.wires[wire.id];
        let size = |size: &Dim| match size.as_constant() {
            Some(value) => Some(proto::Size::Value(value)).filter(|_| value >= 0),
            None if let Some(var) = size.as_var() => var.name.as_ref().map(|name| proto::Size::Param(name.to_string())),
            None => size.vars().iter().all(|var| var.name.is_some()).then(|| proto::Size::Param(size.to_string())),
        };
        let shape = proto::Shape { dim: info.shape.iter().map(|it| proto::Dimension { size: size(it) }).collect() };
        let tensor =
            proto::TensorType { elem_type: element_code(wire.dtype), shape: (!info.is_sequence).then_some(shape) };
        let mut ty = proto::Type { kind: Some(proto::TypeKind::Tensor(tensor)) };
        if info.is_sequence {
            ty =
                proto::Type { kind: Some(proto::TypeKind::Sequence(proto::SequenceType { element: Some(ty.into()) })) };
        }
        proto::ValueInfo { name: self.name(wire), ty: Some(ty), ..Default::default() }
    }
}
