//! From a file's bytes to a [`Model`]. Malformed input is an error. What cg lacks becomes an [`Op::Unsupported`].

mod attribute;
mod carried;
mod classical;
mod control;
mod forest;
mod function;
mod node;
mod order;
mod scan;
mod sequence;
mod texts;

use std::collections::{HashMap, HashSet};

use cg_source::{limits, quoted};
use prost::Message;
use prost::bytes::Bytes;

use crate::element::{Carried, carrier};
use crate::model::Names;
use crate::proto::{self, TypeKind};
use crate::tensor::Fault;
use crate::{Block, Constant, Declared, Description, Extent, Model, Node, Op, Size, Tensor, Value, ValueId};

/// Reads an extent, whose location is inside the model's folder. Unless the flag is set, it may just check that the
/// bytes exist, and return `None`. An error is a clause about the file.
pub type ExternalData<'a> = dyn FnMut(&Extent, bool) -> Result<Option<Bytes>, String> + 'a;

/// An error is a clause about the file.
type Outcome<T> = Result<T, String>;

/// Subgraphs, one inside another. Protobuf's readers stop 100 messages deep, and each subgraph takes three.
pub const SUBGRAPH_DEPTH: usize = 31;
/// Subgraphs and calls of functions, one inside another.
const DEPTH: usize = 48;
/// About what a line of source takes, apart from the names in it.
const LINE_BYTES: usize = 32;

/// An error is a clause about the file, such as "it has no graph".
pub fn read(bytes: Bytes, external: &mut ExternalData) -> Result<Model, String> {
    let model = proto::Model::decode(bytes).map_err(|error| {
        let error = error.to_string();
        let cause = error.rsplit(": ").next().unwrap_or_default();
        match cause {
            "buffer underflow" => "it is cut short, as by an unfinished download, or is not an ONNX model".to_owned(),
            "recursion limit reached" => format!("its subgraphs are nested past the limit of {SUBGRAPH_DEPTH}"),
            _ => format!("it is damaged, or is not an ONNX model ({cause})"),
        }
    })?;
    let graph = model.graph.as_ref().ok_or("it has no graph, so it is cut short or is not an ONNX model")?;
    if model.opset_import.is_empty() {
        return Err("it imports no operator set, so it is cut short or is not a whole ONNX model".to_owned());
    }
    // Few models need to tell apart strings that are not their own, and the others stay simple and can be exported.
    let mut reader = Reader::new(&model, external, false);
    let mut main = reader.main(graph)?;
    if reader.carried.wants_interning {
        reader = Reader::new(&model, reader.external, true);
        main = reader.main(graph)?;
    }
    let (inputs, body) = main;
    Ok(Model {
        provenances: std::mem::take(&mut reader.provenances),
        values: reader.named_values(),
        inputs,
        body,
        lists_all_initializers: model.ir_version < 4,
        description: Description::of(&model, graph),
    })
}

fn is_default_domain(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn default_opset(imports: &[proto::OperatorSet]) -> Option<i64> {
    imports.iter().filter(|set| is_default_domain(&set.domain)).map(|set| set.version).max()
}

/// A name from the model, as a message shows it.
fn shown(name: &str) -> String {
    format!("`{}`", quoted(name).trim_matches('`'))
}

struct Reader<'a, 'e> {
    external: &'a mut ExternalData<'e>,
    /// By domain, name and overload.
    functions: HashMap<[String; 3], &'a proto::Function>,
    frame: Frame<'a>,
    values: Vec<Value>,
    /// Those of the main graph. One that has an initialiser is no constant, since a run may give it another value.
    inputs: HashSet<ValueId>,
    /// The values whose names are not the model's own, and are not yet unique.
    made_up: Vec<ValueId>,
    carried: carried::Carriers,
    /// Those whose parts are known.
    sequences: HashMap<ValueId, sequence::Parts>,
    /// Those of the block that is being read.
    provenances: HashMap<String, cg_source::Provenance>,
    nodes: Vec<Node>,
    depth: usize,
    loops: usize,
    /// The size that the source will have, roughly. Functions can make it grow much faster than the file.
    spent: usize,
}

/// The main graph, or one call of a function.
#[derive(Default)]
struct Frame<'a> {
    /// Innermost last. A function's input that was left out has no value.
    scopes: Vec<HashMap<&'a str, Option<ValueId>>>,
    opset: Option<i64>,
    call: Option<function::Call<'a>>,
}

impl<'a, 'e> Reader<'a, 'e> {
    fn new(model: &'a proto::Model, external: &'a mut ExternalData<'e>, interns: bool) -> Self {
        let key =
            |function: &'_ proto::Function| [&function.domain, &function.name, &function.overload].map(String::clone);
        Reader {
            external,
            functions: model.functions.iter().map(|function| (key(function), function)).collect(),
            frame: Frame { opset: default_opset(&model.opset_import), ..Frame::default() },
            values: Vec::new(),
            inputs: HashSet::new(),
            made_up: Vec::new(),
            carried: carried::Carriers::new(interns),
            sequences: HashMap::new(),
            provenances: HashMap::new(),
            nodes: Vec::new(),
            depth: 0,
            loops: 0,
            spent: 0,
        }
    }

    fn main(&mut self, graph: &'a proto::Graph) -> Outcome<(Vec<ValueId>, Block)> {
        self.block(|this| {
            this.initializers(graph)?;
            let mut inputs = Vec::new();
            for input in &graph.input {
                let initializer = this.find(&input.name).flatten().filter(|id| this.values[id.0].constant.is_some());
                let id = initializer.map_or_else(|| this.define(&input.name), Ok)?;
                inputs.push(id);
                let title = format!("input {}", shown(&input.name));
                match declared(input) {
                    Ok(_) if initializer.is_some() => {}
                    Ok(declared) => this.carried_input(title, &input.name, id, declared)?,
                    Err(lack) => this.node(title, Op::Unsupported(vec![lack]), [], [id])?,
                }
            }
            inputs.retain(|&input| this.inputs.insert(input));
            let results = this.contents(graph)?;
            Ok((inputs, this.carried_outputs(graph, results)?))
        })
    }

    /// Reads a block, with a scope of its own. `read` gives its results last.
    fn block<T>(&mut self, read: impl FnOnce(&mut Self) -> Outcome<(T, Vec<ValueId>)>) -> Outcome<(T, Block)> {
        let outer = std::mem::take(&mut self.nodes);
        let (found, results) = self.scoped(read)?;
        if results.iter().any(|&result| self.carried.is_text(result)) {
            self.node(
                "a subgraph".to_owned(),
                Op::Unsupported(vec!["strings that leave a branch or a loop".to_owned()]),
                [],
                [],
            )?;
        }
        let mut block = Block { nodes: std::mem::replace(&mut self.nodes, outer), results };
        if !self.sequences.is_empty() {
            block.drop_unread(|node| node.outputs.first().is_some_and(|it| self.sequences.contains_key(it)));
        }
        Ok((found, block))
    }

    fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth > DEPTH {
            return Err(format!("its subgraphs and functions are nested past the limit of {DEPTH}"));
        }
        self.depth += 1;
        self.frame.scopes.push(HashMap::new());
        let found = read(self)?;
        self.frame.scopes.pop();
        self.depth -= 1;
        Ok(found)
    }

    fn initializers(&mut self, graph: &'a proto::Graph) -> Outcome<()> {
        for proto in &graph.initializer {
            let tensor = self.tensor(proto)?;
            self.constant(format!("initialiser {}", shown(&proto.name)), &proto.name, tensor, true)?;
        }
        for proto in &graph.sparse_initializer {
            let (name, tensor) = (proto.values.as_ref().map_or("", |values| &values.name), self.sparse_tensor(proto)?);
            self.constant(format!("initialiser {}", shown(name)), name, tensor, true)?;
        }
        Ok(())
    }

    /// Reads the nodes of a graph whose inputs and initialisers are in scope, and gives its outputs.
    fn contents(&mut self, graph: &'a proto::Graph) -> Outcome<Vec<ValueId>> {
        self.all_nodes(&graph.node)?;
        for info in graph.value_info.iter().chain(&graph.output).chain(&graph.input) {
            self.spend(info.encoded_len())?;
            let own = self.frame.scopes.last().and_then(|scope| *scope.get(info.name.as_str())?);
            if let (Some(id), Ok(declared)) = (own, declared(info))
                && declared.carried != Some(Carried::Text)
            {
                self.values[id.0].declared = Some(declared);
            }
        }
        graph.output.iter().map(|output| self.result(&output.name)).collect()
    }

    fn result(&mut self, name: &str) -> Outcome<ValueId> {
        let id = self.find(name).flatten().ok_or_else(|| format!("nothing makes the output {}", shown(name)))?;
        self.spend(self.values[id.0].name.len()).map(|()| id)
    }

    fn find(&self, name: &str) -> Option<Option<ValueId>> {
        self.frame.scopes.iter().rev().find_map(|scope| scope.get(name).copied())
    }

    /// A value that the model names. An output that is left out has no name.
    fn define(&mut self, name: &'a str) -> Outcome<ValueId> {
        if name.is_empty() {
            return Ok(self.helper("unused"));
        }
        let id = ValueId(self.values.len());
        let full = self.frame.call.as_ref().map_or(name.to_owned(), |call| format!("{}/{name}", call.prefix));
        self.spend(full.len())?;
        self.made_up.extend(self.frame.call.as_ref().map(|_| id));
        self.values.push(Value { name: full, declared: None, constant: None });
        match self.frame.scopes.last_mut().and_then(|scope| scope.insert(name, Some(id))) {
            Some(_) => Err(format!("the value {} is defined twice", shown(name))),
            None => Ok(id),
        }
    }

    fn helper(&mut self, purpose: &str) -> ValueId {
        self.made_up.push(ValueId(self.values.len()));
        self.values.push(Value { name: format!("({purpose})"), declared: None, constant: None });
        ValueId(self.values.len() - 1)
    }

    fn node(
        &mut self,
        title: String,
        op: Op,
        inputs: impl IntoIterator<Item = Option<ValueId>>,
        outputs: impl IntoIterator<Item = ValueId>,
    ) -> Outcome<()> {
        let node = Node { title, op, inputs: inputs.into_iter().collect(), outputs: outputs.into_iter().collect() };
        let inputs = node.inputs.iter().map(|input| input.map_or(0, |id| self.values[id.0].name.len()) + 4);
        self.spend(LINE_BYTES + node.title.len() + inputs.sum::<usize>() + 8 * node.outputs.len())?;
        self.nodes.push(node);
        Ok(())
    }

    /// Binds `output` to a cg expression of `inputs`.
    fn bind(&mut self, title: &str, output: ValueId, expression: &str, inputs: &[ValueId]) -> Outcome<()> {
        self.node(title.to_owned(), Op::Expression(expression.to_owned()), inputs.iter().copied().map(Some), [output])
    }

    /// As [`Reader::bind`], for a value that the model has no name for.
    fn compute(&mut self, title: &str, purpose: &str, expression: &str, inputs: &[ValueId]) -> Outcome<ValueId> {
        let output = self.helper(purpose);
        self.bind(title, output, expression, inputs).map(|()| output)
    }

    fn tensor(&mut self, proto: &proto::Tensor) -> Outcome<Result<Tensor, Fault>> {
        self.spend_if_inlined(proto)?;
        Ok(match carrier(proto.data_type.into()) {
            Ok((_, Some(Carried::Text))) => self.text_ids(&proto.string_data)?.shaped(&proto.dims),
            _ => Tensor::dense(proto, self.external),
        })
    }

    fn sparse_tensor(&mut self, proto: &proto::SparseTensor) -> Outcome<Result<Tensor, Fault>> {
        self.spend_if_inlined(proto)?;
        Ok(Tensor::sparse(proto, self.external))
    }

    fn constant(
        &mut self,
        title: String,
        name: &'a str,
        tensor: Result<Tensor, Fault>,
        is_initializer: bool,
    ) -> Outcome<()> {
        let id = self.define(name)?;
        match tensor {
            Ok(tensor) => self.bind_constant(title, id, tensor, is_initializer),
            Err(Fault::Element(name)) => self.node(title, Op::Unsupported(vec![lacking_element(&name)]), [], [id]),
            Err(Fault::Malformed(clause)) => Err(format!("{title}: {clause}")),
        }
    }

    fn bind_constant(&mut self, title: String, id: ValueId, tensor: Tensor, is_initializer: bool) -> Outcome<()> {
        self.spend(if tensor.is_small() { tensor.count() * (8 + 2 * tensor.shape.len()) } else { 0 })?;
        self.carried.set(id, tensor.carried);
        self.values[id.0].constant = Some(Constant { key: String::new(), tensor, is_initializer });
        self.node(title, Op::Constant, [], [id])
    }

    /// A constant that the model has no name for.
    fn table(&mut self, title: &str, purpose: &str, tensor: Tensor) -> Outcome<ValueId> {
        let id = self.helper(purpose);
        self.bind_constant(title.to_owned(), id, tensor, false).map(|()| id)
    }

    /// Each call of a function has its own copy of what is in it.
    fn spend_if_inlined(&mut self, message: &impl Message) -> Outcome<()> {
        self.spend(if self.frame.call.is_some() { message.encoded_len() } else { 0 })
    }

    fn spend(&mut self, bytes: usize) -> Outcome<()> {
        self.spent += bytes;
        if self.spent > limits::SOURCE_BYTES { Err(crate::translate::too_large()) } else { Ok(()) }
    }

    fn named_values(mut self) -> Vec<Value> {
        let wishes: Vec<_> = self.made_up.iter().map(|id| std::mem::take(&mut self.values[id.0].name)).collect();
        let (mut names, mut keys) = (Names::default(), Names::default());
        self.values.iter().for_each(|value| names.reserve(&value.name));
        for (id, wish) in self.made_up.iter().zip(wishes) {
            self.values[id.0].name = names.fresh(&wish);
        }
        for value in &mut self.values {
            value.constant.iter_mut().for_each(|constant| constant.key = keys.fresh(&value.name));
        }
        self.values
    }
}

fn lacking_element(name: &str) -> String {
    format!("the element type {name}")
}

/// An error is what cg lacks for it.
fn declared(info: &proto::ValueInfo) -> Result<Declared, String> {
    declared_type(info.ty.as_ref())
}

/// An optional value counts as one that is there.
fn declared_type(ty: Option<&proto::Type>) -> Result<Declared, String> {
    let tensor = match ty.and_then(|ty| ty.kind.as_ref()) {
        Some(TypeKind::Tensor(tensor)) => tensor,
        Some(TypeKind::Sequence(sequence)) => {
            return match declared_type(sequence.element.as_deref())? {
                Declared { is_sequence: true, .. } => Err("sequences of sequences".to_owned()),
                Declared { carried: Some(Carried::Text), .. } => Err("sequences of strings".to_owned()),
                element => Ok(Declared { is_sequence: true, ..element }),
            };
        }
        Some(TypeKind::Optional(optional)) => return declared_type(optional.element.as_deref()),
        Some(TypeKind::Map(())) => return Err("maps".to_owned()),
        Some(TypeKind::SparseTensor(())) => return Err("sparse inputs".to_owned()),
        Some(TypeKind::Opaque(())) => return Err("opaque values".to_owned()),
        None => return Err("an input with no type".to_owned()),
    };
    let (dtype, carried) = carrier(tensor.elem_type.into()).map_err(|name| lacking_element(&name))?;
    let size = |dimension: &proto::Dimension| match &dimension.size {
        Some(proto::Size::Value(size @ 0..)) => Size::Fixed(*size),
        // Exporters write these for sizes that have nothing to do with each other.
        Some(proto::Size::Param(name)) if !matches!(name.as_str(), "" | "?" | "*" | "-1" | "None") => {
            Size::Named(name.clone())
        }
        _ => Size::Unknown,
    };
    Ok(Declared {
        dtype,
        carried,
        is_sequence: false,
        shape: tensor.shape.as_ref().map(|shape| shape.dim.iter().map(size).collect()),
    })
}
