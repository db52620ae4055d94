//! Models from their messages, in few words.

use std::fmt::Debug;
use std::str::FromStr;

use cg_onnx::proto::{self, Attribute, AttributeKind, Graph, Model, Node, OperatorSet, Size, Tensor, ValueInfo};
use cg_onnx::{Message, element_code};
use cg_types::DType;

use crate::support::Sandbox;

/// From text such as `x f32 N 3`, in which a size of `?` has no name.
pub fn port(text: &str) -> ValueInfo {
    let mut words = text.split(' ');
    let (name, dtype) = (words.next().unwrap().to_owned(), words.next().and_then(DType::named));
    let size = |word: &str| (word != "?").then(|| word.parse().map_or(Size::Param(word.to_owned()), Size::Value));
    let shape = Some(proto::Shape { dim: words.map(|word| proto::Dimension { size: size(word) }).collect() });
    let kind = dtype.map(|dtype| proto::TypeKind::Tensor(proto::TensorType { elem_type: element_code(dtype), shape }));
    ValueInfo { name, ty: Some(proto::Type { kind }), ..ValueInfo::default() }
}

/// From text such as `y = Add a b`. The node is called `y_node`.
pub fn node(text: &str, attribute: impl IntoIterator<Item = Attribute>) -> Node {
    let (outputs, call) = text.split_once(" = ").unwrap();
    let words = |text: &str| text.split(' ').map(str::to_owned).collect::<Vec<_>>();
    let (output, mut input) = (words(outputs), words(call));
    let operator = input.remove(0);
    let (domain, op_type) = operator.rsplit_once('.').unwrap_or(("", &operator));
    let (name, domain, op_type) = (format!("{}_node", output[0]), domain.into(), op_type.into());
    Node { name, input, output, domain, op_type, attribute: attribute.into_iter().collect(), ..Node::default() }
}

pub fn int(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), i: Some(value), kind: AttributeKind::Int.into(), ..Attribute::default() }
}

pub fn subgraph(name: &str, graph: Graph) -> Attribute {
    Attribute { name: name.into(), g: Some(graph.into()), kind: AttributeKind::Graph.into(), ..Attribute::default() }
}

pub fn tensor(name: &str, dtype: DType, dims: &[i64]) -> Tensor {
    Tensor { name: name.into(), dims: dims.to_vec(), data_type: element_code(dtype), ..Tensor::default() }
}

/// Its elements count up from 0.
pub fn ramp(name: &str, dims: &[i64]) -> Tensor {
    let bytes: Vec<u8> = (0..dims.iter().product()).flat_map(|at: i64| (at as f32).to_le_bytes()).collect();
    Tensor { raw_data: Some(bytes.into()), ..tensor(name, DType::F32, dims) }
}

pub fn integers(name: &str, values: &[i64]) -> Tensor {
    Tensor { int64_data: values.to_vec(), ..tensor(name, DType::I64, &[values.len() as i64]) }
}

pub fn floats(name: &str, dims: &[i64], values: impl IntoIterator<Item = f32>) -> Tensor {
    Tensor { float_data: values.into_iter().collect(), ..tensor(name, DType::F32, dims) }
}

/// Makes nodes from text such as `s = Shape x; y = Concat s [-1,2] axis=0`. A number or a list is a constant.
#[derive(Default)]
pub struct Script {
    pub tensors: Vec<Tensor>,
}

impl Script {
    pub fn nodes(&mut self, text: &str) -> Vec<Node> {
        text.split(';').map(|text| self.node(text)).collect()
    }

    fn node(&mut self, text: &str) -> Node {
        let (mut words, mut attributes) = (Vec::new(), Vec::new());
        for word in text.split_whitespace() {
            match word.split_once('=').filter(|_| word != "=") {
                Some((name, value)) => attributes.push(attribute(name, value)),
                None if word.starts_with(|it: char| it.is_ascii_digit() || "[-".contains(it)) => {
                    words.push(self.constant(word));
                }
                None => words.push(word.to_owned()),
            }
        }
        node(&words.join(" "), attributes)
    }

    fn constant(&mut self, text: &str) -> String {
        let name = format!("val_{}", self.tensors.len() + 1000);
        let dims = if text.starts_with('[') { vec![text.split(',').count() as i64] } else { Vec::new() };
        self.tensors.push(match text.contains('.') {
            true => floats(&name, &dims, numbers(text)),
            false => Tensor { int64_data: numbers(text), ..tensor(&name, DType::I64, &dims) },
        });
        name
    }
}

fn numbers<T: FromStr<Err: Debug>>(text: &str) -> Vec<T> {
    text.trim_matches(['[', ']']).split(',').map(|number| number.parse().unwrap()).collect()
}

fn attribute(name: &str, value: &str) -> Attribute {
    let of = |kind: AttributeKind| Attribute { name: name.into(), kind: kind.into(), ..Attribute::default() };
    match (value.parse(), value.parse()) {
        (Ok(whole), _) => int(name, whole),
        (_, Ok(float)) => Attribute { f: Some(float), ..of(AttributeKind::Float) },
        _ if value.starts_with('[') => Attribute { ints: numbers(value), ..of(AttributeKind::Ints) },
        _ => Attribute { s: Some(value.as_bytes().to_vec().into()), ..of(AttributeKind::String) },
    }
}

/// A model from the text of a [`Script`].
pub fn scripted(inputs: &[&str], text: &str, outputs: &[&str], tensors: Vec<Tensor>) -> Model {
    let mut script = Script { tensors };
    let nodes = script.nodes(text);
    model(graph(inputs, nodes, outputs, script.tensors))
}

pub fn graph(inputs: &[&str], node: Vec<Node>, outputs: &[&str], initializer: Vec<Tensor>) -> Graph {
    let ports = |texts: &[&str]| texts.iter().map(|text| port(text)).collect();
    Graph { input: ports(inputs), output: ports(outputs), node, initializer, ..Graph::default() }
}

pub fn model(graph: Graph) -> Model {
    let opset_import = vec![OperatorSet { domain: String::new(), version: 17 }];
    Model { ir_version: 8, graph: Some(graph), opset_import, ..Model::default() }
}

/// A folder with this as `m.onnx`.
pub fn saved(model: &Model) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("m.onnx", model.encode_to_vec());
    sandbox
}

impl Sandbox {
    /// Each as `name: type`.
    pub fn model_types(&self) -> Vec<String> {
        let rows = self.cg(&["check", "m.onnx", "--types", "--format", "json"]).rows("type");
        rows.iter().map(|row| format!("{}: {}", row["name"].as_str().unwrap(), row["type"].as_str().unwrap())).collect()
    }

    /// Runs statements that have `m.onnx` as `m`.
    #[track_caller]
    pub fn with_model(&self, statements: &str) {
        self.write("main.cg", format!("import \"m.onnx\"\n{statements}"));
        self.cg(&["run", "main.cg"]).output();
    }

    /// Makes `in.npz` from the parts of a named tuple.
    pub fn save_inputs(&self, parts: &str) {
        self.pipe(&[], &format!("save(\"in.npz\", ({parts}))")).output();
    }
}
