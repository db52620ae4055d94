//! Prints the blocks of a core as ONNX's graphs.
//!
//! ONNX has no operator that stops a run, but a `Gather` outside its tensor is an error in every runtime. So each guard
//! gathers from the output of the one before, a *token* of zeros. A subgraph gives its last token to the graph around
//! it, and one output of the model waits for the last of all, so that no optimiser can drop a guard.

use cg_ir::{Block, Constant, Effect, Node, Op, Primitive, ValueId, with_stack};
use cg_onnx::element_code;
use cg_onnx::proto::{self, AttributeKind, ValueInfo};
use cg_tensor::Tensor;
use cg_transform::net::{Core, Parameter, Site};
use cg_types::{Dim, Shape, Storage, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{self, Names};
use super::tapes::Tapes;
use crate::onnx::Opset;
use crate::onnx::schema::Schema;

/// A position that no token has.
const OUTSIDE: i64 = i32::MAX as i64;

pub struct Writer<'a> {
    core: &'a Core,
    opset: Opset,
    names: Names<'a>,
    parameters: FxHashMap<ValueId, &'a Parameter>,
    tapes: Tapes,
    /// For each tape, the name of the stack that its loop gives.
    stacks: FxHashMap<ValueId, String>,
    /// The short constants, by their values.
    literals: FxHashMap<String, String>,
    pub initializers: Vec<(String, Tensor)>,
    pub uses_microsoft: bool,
    /// That of the node being printed.
    site: Site,
    /// The graph being printed, and the output of its last guard.
    graph: proto::Graph,
    token: Option<String>,
}

fn described(name: &str, ty: &Type) -> ValueInfo {
    let size = |size: &Dim| match size.as_constant() {
        Some(value) => Some(proto::Size::Value(value)).filter(|_| value >= 0),
        None if let Some(var) = size.as_var() => var.name.as_ref().map(|name| proto::Size::Param(name.to_string())),
        None => size.vars().iter().all(|var| var.name.is_some()).then(|| proto::Size::Param(size.to_string())),
    };
    let tensor = |ty: &Type, shape| proto::TypeKind::Tensor(proto::TensorType { elem_type: element_of(ty), shape });
    let kind = match ty {
        Type::List(element, _) => {
            let element = proto::Type { kind: Some(tensor(element, None)) };
            proto::TypeKind::Sequence(proto::SequenceType { element: Some(element.into()) })
        }
        _ => tensor(
            ty,
            Some(proto::Shape { dim: sizes(ty).iter().map(|it| proto::Dimension { size: size(it) }).collect() }),
        ),
    };
    ValueInfo { name: name.to_owned(), ty: Some(proto::Type { kind: Some(kind) }), ..Default::default() }
}

fn sizes(tensor: &Type) -> Vec<Dim> {
    tensor.as_tensor().and_then(|tensor| tensor.shape.dims()).expect("the core is ranked")
}

fn element_of(tensor: &Type) -> i32 {
    element_code(tensor.as_tensor().and_then(|tensor| tensor.storage.dtype()).expect("the core is specialised"))
}

fn token_port(name: &str) -> ValueInfo {
    described(name, &Type::tensor(Storage::I64, Shape::of([Dim::wildcard()])))
}

fn int(name: &str, value: i64) -> proto::Attribute {
    proto::Attribute { name: name.to_owned(), kind: AttributeKind::Int.into(), i: Some(value), ..Default::default() }
}

fn subgraph(name: &str, graph: proto::Graph) -> proto::Attribute {
    let kind = AttributeKind::Graph.into();
    proto::Attribute { name: name.to_owned(), kind, g: Some(graph.into()), ..Default::default() }
}

impl<'a> Writer<'a> {
    pub fn new(core: &'a Core, opset: Opset, names: Names<'a>, site: Site) -> Writer<'a> {
        let parameters = core.function.body.parameters.iter().copied().zip(&core.parameters).collect();
        let (tapes, (stacks, literals, initializers, graph, token)) = (Tapes::of(&core.function), Default::default());
        Writer {
            core,
            opset,
            names,
            parameters,
            tapes,
            stacks,
            literals,
            initializers,
            uses_microsoft: false,
            site,
            graph,
            token,
        }
    }

    /// `outputs` names the core's results.
    pub fn main(&mut self, name: &str, outputs: &[String]) -> proto::Graph {
        let function = &self.core.function;
        let inputs = function.body.parameters.iter().zip(&self.core.parameters).filter(|(_, it)| it.is_input);
        let input: Vec<ValueInfo> = inputs.map(|(&value, _)| self.port(value)).collect();
        let results: Vec<(&String, ValueId)> = outputs.iter().zip(function.body.results.iter().copied()).collect();

        // Waiting for the guards copies an output, so the one that looks smallest does it.
        let mut has_guards = false;
        function.body.walk(&mut |node| has_guards |= matches!(node.op, Op::Effect(_)));
        let size = |(_, value): &&(&String, ValueId)| {
            let sizes = sizes(function.type_of(*value));
            (sizes.iter().product::<Dim>().as_constant().unwrap_or(i64::MAX), sizes.len())
        };
        let computed = results.iter().filter(|(name, _)| has_guards && input.iter().all(|it| it.name != **name));
        let waiting = computed.min_by_key(size).map(|(name, _)| *name);
        for &(name, value) in &results {
            self.names.reserve(name);
            if waiting != Some(name) && !self.parameters.contains_key(&value) && self.names.of(value).is_none() {
                self.names.give(value, name);
            }
        }

        self.nodes(&function.body);
        for (name, value) in results {
            let (own, ty) = (self.name(value), function.type_of(value));
            let node = match self.token.clone().filter(|_| waiting == Some(name)) {
                // In a shape, each 0 stands for the size that is there.
                Some(token) => {
                    let zeros = self.integers(&vec![0; sizes(ty).len()]);
                    let zeros = self.step("Gather", vec![token, zeros]);
                    Some(self.start("Reshape", vec![own, zeros]))
                }
                None => (own != *name).then(|| self.start("Identity", vec![own])),
            };
            self.graph.node.extend(node.map(|node| proto::Node { output: vec![name.clone()], ..node }));
            self.graph.output.push(described(name, ty));
        }
        self.graph.value_info.retain(|info| !outputs.contains(&info.name));
        proto::Graph { name: name.to_owned(), input, ..std::mem::take(&mut self.graph) }
    }

    /// The first use of a constant makes it an initializer.
    fn name(&mut self, value: ValueId) -> String {
        if let Some(name) = self.names.of(value) {
            return name.to_owned();
        }
        let name = match self.parameters[&value] {
            Parameter { name: None, value: Some(tensor), .. } => self.literal(tensor.clone()),
            Parameter { name, value, .. } => self.initializer(name.as_deref().unwrap_or_default(), value.clone()),
        };
        self.names.give(value, &name);
        name
    }

    fn initializer(&mut self, wanted: &str, tensor: Option<Tensor>) -> String {
        let name = self.names.unique(wanted);
        self.initializers.extend(tensor.map(|tensor| (name.clone(), tensor)));
        name
    }

    fn literal(&mut self, tensor: Tensor) -> String {
        let Some(spelled) = names::of_literal(&tensor) else { return self.initializer("constant", Some(tensor)) };
        let name = self.literals.get(&spelled).cloned().unwrap_or_else(|| self.initializer(&spelled, Some(tensor)));
        self.literals.entry(spelled).or_insert(name).clone()
    }

    fn integers(&mut self, values: &[i64]) -> String {
        self.literal(Tensor::from_slice(&[values.len()], values).expect("a short vector fits"))
    }

    fn port(&mut self, value: ValueId) -> ValueInfo {
        described(&self.name(value), self.core.function.type_of(value))
    }

    /// A node that has no outputs yet.
    fn start(&mut self, op: &str, input: Vec<String>) -> proto::Node {
        let (name, doc_string) = self.names.of_node(&self.site, op);
        let (domain, op_type) =
            op.rsplit_once('.').filter(|(domain, _)| *domain == cg_onnx::MICROSOFT).unwrap_or(("", op));
        self.uses_microsoft |= !domain.is_empty();
        proto::Node {
            name,
            doc_string,
            domain: domain.to_owned(),
            op_type: op_type.to_owned(),
            input,
            ..Default::default()
        }
    }

    /// Adds a node, and gives the names of its outputs. Its first outputs are `values`, and it has `more` after them.
    fn add(&mut self, mut node: proto::Node, values: &[ValueId], more: usize) -> Vec<String> {
        for position in 0..values.len() + more {
            let given = values.get(position).and_then(|&value| self.names.of(value)).map(str::to_owned);
            let name = given.unwrap_or_else(|| self.names.unique(&format!("{}:{position}", node.name)));
            if let Some(&value) = values.get(position) {
                self.names.give(value, &name);
                self.graph.value_info.push(described(&name, self.core.function.type_of(value)));
            }
            node.output.push(name);
        }
        let names = node.output.clone();
        self.graph.node.push(node);
        names
    }

    /// Adds a node whose output is no value of the core.
    fn step(&mut self, op: &str, input: Vec<String>) -> String {
        let node = self.start(op, input);
        self.add(node, &[], 1).remove(0)
    }

    fn nodes(&mut self, block: &Block) {
        let outer = self.site.clone();
        for node in &block.nodes {
            self.site = Site { span: node.span, inlined: node.inlined.clone(), is_kept: false };
            with_stack(|| self.node(node));
        }
        self.site = outer;
    }

    fn node(&mut self, node: &Node) {
        let stack = node.inputs.first().and_then(|list| self.stacks.get(list)).cloned();
        match &node.op {
            Op::Constant(Constant::Text(text)) => return self.names.give(node.outputs[0], text),
            Op::Constant(_) => return self.names.give(node.outputs[0], ""),
            Op::Pack | Op::Append if self.tapes.steps.contains(&node.outputs[0]) => return,
            Op::If { then, otherwise } => return self.branch(node, [then, otherwise]),
            Op::For { body } | Op::While { body, .. } => return self.repeat(node, body),
            Op::Element if let Some(stack) = stack => {
                let index = self.name(node.inputs[1]);
                let gather = self.start("Gather", vec![stack, index]);
                return drop(self.add(gather, &node.outputs, 0));
            }
            _ => {}
        }
        let mut inputs: Vec<String> = node.inputs.iter().map(|&input| self.name(input)).collect();
        let (op, attribute) = match &node.op {
            Op::Composite { composite, .. } => {
                let attributes =
                    Schema::at(&composite.name, self.opset.0).and_then(|it| it.messages(&composite.attributes));
                (composite.name.as_str(), attributes.expect("the lowering has checked them"))
            }
            Op::Effect(Effect::Assert) => {
                let choices = vec![inputs.remove(0), self.integers(&[0]), self.integers(&[OUTSIDE])];
                let positions = self.step("Where", choices);
                return self.pass(positions, &format!("check: {}", inputs[0]));
            }
            Op::Pack
                if let ([], Type::List(element, _)) = (&inputs[..], self.core.function.type_of(node.outputs[0])) =>
            {
                ("SequenceEmpty", vec![int("dtype", element_of(element).into())])
            }
            Op::Pack => ("SequenceConstruct", Vec::new()),
            Op::Append => ("SequenceInsert", Vec::new()),
            Op::Element => ("SequenceAt", Vec::new()),
            Op::SetElement => {
                inputs[0] = self.step("SequenceErase", inputs[..2].to_vec());
                inputs.swap(1, 2);
                ("SequenceInsert", Vec::new())
            }
            Op::Primitive(Primitive::Stack(it)) => {
                ("ConcatFromSequence", vec![int("axis", it.axis), int("new_axis", 1)])
            }
            Op::Primitive(Primitive::Concat(it)) => ("ConcatFromSequence", vec![int("axis", it.axis)]),
            op => unreachable!("{op:?} is not in the core, or has been lowered"),
        };
        let message = proto::Node { attribute, ..self.start(op, inputs) };
        self.add(message, &node.outputs, 0);
    }

    /// Has the graph's token wait for these positions, and fail unless they are zeros. The node is named for `role`.
    fn pass(&mut self, positions: String, role: &str) {
        let token = self.token.take().unwrap_or_else(|| self.integers(&[0]));
        let node = proto::Node { op_type: "Gather".to_owned(), ..self.start(role, vec![token, positions]) };
        self.token = self.add(node, &[], 1).pop();
    }

    /// The nodes of a block as a graph of their own, and its last token.
    fn inner(&mut self, name: String, block: &Block) -> (proto::Graph, Option<String>) {
        let outer =
            (std::mem::replace(&mut self.graph, proto::Graph { name, ..Default::default() }), self.token.take());
        self.nodes(block);
        (std::mem::replace(&mut self.graph, outer.0), std::mem::replace(&mut self.token, outer.1))
    }

    /// Gives a subgraph its outputs. ONNX wants a node of the graph's own for each.
    fn close(&mut self, mut graph: proto::Graph, results: Vec<ValueInfo>) -> proto::Graph {
        let mut free: FxHashSet<String> = graph.node.iter().flat_map(|node| node.output.clone()).collect();
        std::mem::swap(&mut self.graph, &mut graph);
        for mut result in results {
            if !free.remove(&result.name) {
                result.name = self.step("Identity", vec![result.name]);
            }
            self.graph.output.push(result);
        }
        self.graph.value_info.retain(|info| free.contains(&info.name));
        std::mem::replace(&mut self.graph, graph)
    }

    fn branch(&mut self, node: &Node, blocks: [&Block; 2]) {
        let (condition, keys) = (self.name(node.inputs[0]), ["then_branch", "else_branch"]);
        let mut message = self.start("If", vec![condition]);
        let arms = [0, 1].map(|arm| self.inner(format!("{}/{}", message.name, keys[arm]), blocks[arm]));
        let has_guards = arms.iter().any(|(_, token)| token.is_some());
        for (((graph, token), block), key) in arms.into_iter().zip(blocks).zip(keys) {
            let mut results: Vec<ValueInfo> = block.results.iter().map(|&result| self.port(result)).collect();
            results.extend(has_guards.then(|| token_port(&token.unwrap_or_else(|| self.integers(&[0])))));
            message.attribute.push(subgraph(key, self.close(graph, results)));
        }
        if let Some(token) = self.add(message, &node.outputs, has_guards.into()).pop().filter(|_| has_guards) {
            self.pass(token, "Gather");
        }
    }

    /// The first parameter of a `For` is the step, and that of a `While` says whether to go on. A `Loop` has both.
    fn repeat(&mut self, node: &Node, body: &Block) {
        let (is_counted, count) = (matches!(node.op, Op::For { .. }), body.parameters.len() - 1);
        let [initial, parameters, next, last] =
            [&node.inputs, &body.parameters, &body.results, &node.outputs].map(|it| &it[it.len() - count..]);
        let (taped, carried): (Vec<_>, Vec<_>) =
            (0..count).partition(|&at| self.tapes.elements.contains_key(&last[at]));
        let limits = match is_counted {
            true => vec![self.name(node.inputs[1]), self.literal(Tensor::scalar(true))],
            false => vec![String::new(), self.name(node.inputs[0])],
        };
        let mut message = self.start("Loop", limits);
        let title = format!("{}/body", message.name);
        let [step, goes_on] = ["step", "goes_on"].map(|role| self.names.unique(&format!("{title}/{role}")));
        self.names.give(body.parameters[0], if is_counted { &step } else { &goes_on });
        let mut input =
            vec![described(&step, &Type::scalar(Storage::I64)), described(&goes_on, &Type::scalar(Storage::BOOL))];
        for &at in &carried {
            let name = self.names.unique(&format!("{title}/carried_{at}"));
            self.names.give(parameters[at], &name);
            input.push(self.port(parameters[at]));
            message.input.push(self.name(initial[at]));
        }

        let (graph, token) = self.inner(title.clone(), body);
        let mut results = vec![if is_counted { input[1].clone() } else { self.port(body.results[0]) }];
        results.extend(carried.iter().map(|&at| self.port(next[at])));
        if let Some(token) = &token {
            input.push(token_port(&self.names.unique(&format!("{title}/token"))));
            message.input.push(self.integers(&[0]));
            results.push(token_port(token));
        }
        results.extend(taped.iter().map(|&at| self.port(self.tapes.elements[&last[at]])));
        message.attribute.push(subgraph("body", self.close(proto::Graph { input, ..graph }, results)));

        let values: Vec<ValueId> = carried.iter().map(|&at| last[at]).collect();
        let mut more = self.add(message, &values, usize::from(token.is_some()) + taped.len()).split_off(values.len());
        if token.is_some() {
            self.pass(more.remove(0), "Gather");
        }
        for (tape, stack) in taped.into_iter().map(|at| last[at]).zip(more) {
            if self.tapes.is_read_whole(tape) {
                let split = self.start("SplitToSequence", vec![stack.clone()]);
                self.add(proto::Node { attribute: vec![int("keepdims", 0)], ..split }, &[tape], 0);
            }
            self.stacks.insert(tape, stack);
        }
    }
}
