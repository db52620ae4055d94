//! ONNX's nodes, as they are being put together. Every wire has a rank, and a dim for each of its sizes.
//!
//! What cannot be written is noted, and gives a wire of the right type all the same, so that one pass finds it all.

mod blocks;
mod finish;
mod sequences;
mod sizes;

use std::cell::RefCell;

pub use blocks::{BlockId, Layout, Until};
use cg_kernels::{Context, Number, Tensor};
use cg_source::{Code, Diagnostic, Name, Place};
use cg_types::{DType, Dim};
pub use finish::Graphs;
use rustc_hash::FxHashMap;

use crate::opset::{Operator, Opset};

/// A constant is folded and shared up to this many elements, or as many as the operands that it comes from.
pub const SMALL: usize = 1024;
/// The most integers in a tensor that are followed as dims.
pub const FOLLOWED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wire {
    pub id: usize,
    pub dtype: DType,
    pub rank: usize,
}

impl Wire {
    /// An optional input that is left out.
    pub const OMITTED: Wire = Wire { id: 0, dtype: DType::Bool, rank: 0 };
}

pub struct Info {
    /// Of a sequence, that of its elements.
    pub shape: Vec<Dim>,
    pub is_sequence: bool,
    pub origin: Origin,
    /// What the program calls it.
    pub name: Option<String>,
    block: BlockId,
}

#[derive(Clone)]
pub enum Origin {
    Constant(Tensor),
    /// Integers that follow from sizes. They are computed only where a node reads them.
    Sizes(Vec<Dim>),
    /// A port of the model, perhaps with its default.
    Input(Option<Tensor>),
    /// The position among those of a loop's body.
    Parameter(usize),
    Output {
        node: usize,
        position: usize,
    },
    /// It stands for something that was refused, or not looked at.
    Nowhere,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub op: &'static str,
    pub inputs: Vec<Wire>,
    pub attributes: Vec<(&'static str, Attribute)>,
}

pub struct Node {
    pub call: Call,
    pub outputs: Vec<Wire>,
    pub site: Site,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    /// The bits of an `f32`.
    Float(u32),
    Text(&'static str),
    Graph(BlockId),
}

pub type Attributes<'a> = &'a [(&'static str, Attribute)];

/// Where in the source the nodes being made come from.
#[derive(Clone)]
pub struct Site {
    pub place: Place,
    pub graph: Name,
    /// Under `@nofold`: the nodes are neither shared nor dropped.
    pub is_kept: bool,
}

/// Its methods take `&self`, so that their calls can nest as the formula does.
pub struct Net {
    pub opset: Opset,
    pub context: Context,
    state: RefCell<State>,
}

struct State {
    wires: Vec<Info>,
    nodes: Vec<Node>,
    blocks: Vec<blocks::Block>,
    /// Outermost first.
    open: Vec<BlockId>,
    inputs: Vec<Wire>,
    calls: FxHashMap<Call, usize>,
    literals: FxHashMap<(DType, Vec<usize>, Vec<u8>), Wire>,
    sizes: sizes::Table,
    site: Site,
    refusals: Vec<Diagnostic>,
}

impl State {
    fn define(&mut self, dtype: DType, mut shape: Vec<Dim>, origin: Origin, block: BlockId) -> Wire {
        let wire = Wire { id: self.wires.len(), dtype, rank: shape.len() };
        self.sizes.locate_in(wire, &mut shape);
        self.wires.push(Info { shape, is_sequence: false, origin, name: None, block });
        wire
    }

    fn innermost(&self) -> BlockId {
        self.open[self.open.len() - 1]
    }

    /// Whether it is defined in one of the open blocks.
    fn is_open(&self, wire: Wire) -> bool {
        self.open.contains(&self.wires[wire.id].block)
    }
}

pub fn fixed(shape: &[usize]) -> Vec<Dim> {
    shape.iter().map(|&size| Dim::from(size as i64)).collect()
}

impl Net {
    pub fn new(opset: Opset, place: Place) -> Net {
        let mut state = State {
            wires: Vec::new(),
            nodes: Vec::new(),
            blocks: vec![blocks::Block::default()],
            open: vec![BlockId::MAIN],
            inputs: Vec::new(),
            calls: FxHashMap::default(),
            literals: FxHashMap::default(),
            sizes: sizes::Table::default(),
            site: Site { place, graph: Name::default(), is_kept: false },
            refusals: Vec::new(),
        };
        state.define(Wire::OMITTED.dtype, Vec::new(), Origin::Nowhere, BlockId::MAIN);
        Net { opset, context: Context::new(1), state: RefCell::new(state) }
    }

    pub fn site(&self) -> Site {
        self.state.borrow().site.clone()
    }

    pub fn move_to(&self, site: Site) {
        self.state.borrow_mut().site = site;
    }

    pub fn report(&self, refusal: Diagnostic) {
        self.state.borrow_mut().refusals.push(refusal);
    }

    pub fn refuse(&self, message: impl Into<String>) {
        self.report(Diagnostic::new(Code::Unsupported, self.site().place, message));
    }

    /// Refuses `what` before the opset `version`.
    pub fn require_opset(&self, version: i64, what: &str) {
        if self.opset.0 < version {
            self.report(too_early(self.opset, version, what, self.site().place));
        }
    }

    /// Runs `attempt`, and forgets what it refused if it gives nothing.
    pub fn tentatively<T>(&self, attempt: impl FnOnce() -> Option<T>) -> Option<T> {
        let earlier = self.state.borrow().refusals.len();
        let outcome = attempt();
        if outcome.is_none() {
            self.state.borrow_mut().refusals.truncate(earlier);
        }
        outcome
    }

    pub fn shape(&self, wire: Wire) -> Vec<Dim> {
        self.state.borrow().wires[wire.id].shape.clone()
    }

    /// The call that made it, unless that has to stay as it is.
    pub fn producer(&self, wire: Wire, op: &str) -> Option<Call> {
        let state = self.state.borrow();
        let Origin::Output { node, .. } = state.wires[wire.id].origin else { return None };
        let node = &state.nodes[node];
        (node.call.op == op && !node.site.is_kept && !state.site.is_kept).then(|| node.call.clone())
    }

    pub fn stand_in(&self, dtype: DType, shape: Vec<Dim>) -> Wire {
        let mut state = self.state.borrow_mut();
        let block = state.innermost();
        state.define(dtype, shape, Origin::Nowhere, block)
    }

    fn define_named(&self, name: &str, dtype: DType, shape: Vec<Dim>, origin: Origin) -> Wire {
        let mut state = self.state.borrow_mut();
        let wire = state.define(dtype, shape, origin, BlockId::MAIN);
        state.wires[wire.id].name = Some(name.to_owned());
        wire
    }

    pub fn input(&self, name: &str, dtype: DType, shape: Vec<Dim>, default: Option<Tensor>) -> Wire {
        self.require_type(dtype);
        let wire = self.define_named(name, dtype, shape, Origin::Input(default));
        self.state.borrow_mut().inputs.push(wire);
        wire
    }

    pub fn input_named(&self, name: &str) -> Option<Wire> {
        let state = self.state.borrow();
        state.inputs.iter().copied().find(|input| state.wires[input.id].name.as_deref() == Some(name))
    }

    pub fn require_type(&self, dtype: DType) {
        if dtype.is_complex() {
            self.refuse(format!("`{dtype}` cannot be exported: ONNX has no arithmetic on complex numbers"));
        } else if dtype == DType::BF16 {
            self.require_opset(13, "`bf16`");
        }
    }
}

fn too_early(opset: Opset, version: i64, what: &str, place: Place) -> Diagnostic {
    Diagnostic::new(Code::Unsupported, place, format!("{what} cannot be exported at opset {opset}"))
        .help(format!("ONNX has it from `--opset {version}`"))
}

/// Constants.
impl Net {
    /// A constant that has a name of its own.
    pub fn weight(&self, name: &str, tensor: Tensor) -> Wire {
        self.define_named(name, tensor.dtype(), fixed(tensor.shape()), Origin::Constant(tensor))
    }

    pub fn literal(&self, tensor: Tensor) -> Wire {
        let bytes = (tensor.len() <= SMALL).then(|| tensor.to_le_bytes().ok()).flatten();
        let key = bytes.map(|bytes| (tensor.dtype(), tensor.shape().to_vec(), bytes.into_owned()));
        let mut state = self.state.borrow_mut();
        if let Some(&wire) = key.as_ref().and_then(|key| state.literals.get(key)) {
            return wire;
        }
        let wire = state.define(tensor.dtype(), fixed(tensor.shape()), Origin::Constant(tensor), BlockId::MAIN);
        state.literals.extend(key.map(|key| (key, wire)));
        wire
    }

    pub fn number(&self, dtype: DType, value: f64) -> Wire {
        self.literal(Tensor::from_number(dtype, Number::Float(value)))
    }

    pub fn integer(&self, dtype: DType, value: i128) -> Wire {
        self.literal(Tensor::from_number(dtype, Number::Int(value)))
    }

    pub fn integers(&self, values: &[i64]) -> Wire {
        self.literal(Tensor::from_slice(&[values.len()], values).expect("a short vector fits"))
    }

    pub fn constant(&self, wire: Wire) -> Option<Tensor> {
        if let Origin::Constant(tensor) = &self.state.borrow().wires[wire.id].origin {
            Some(tensor.clone())
        } else {
            None
        }
    }

    /// The value of a constant scalar.
    pub fn item(&self, wire: Wire) -> Option<f64> {
        self.constant(wire).filter(|_| wire.rank == 0)?.item().map(Number::to_f64)
    }

    /// Whether it is a constant that should reach the model under its name, and so is not computed with.
    pub fn is_weight(&self, wire: Wire) -> bool {
        let info = &self.state.borrow().wires[wire.id];
        let is_setting = |it: &Tensor| matches!(it.dtype(), DType::I64 | DType::Bool) && it.len() <= FOLLOWED;
        info.name.is_some() && matches!(&info.origin, Origin::Constant(tensor) if !is_setting(tensor))
    }
}

/// Nodes.
impl Net {
    pub fn has(&self, op: &str, dtype: DType) -> bool {
        Operator::named(op).carrier(dtype, self.opset).is_some()
    }

    /// A node whose output has the element type of its operands.
    pub fn op(&self, op: &'static str, inputs: &[Wire], attributes: Attributes, shape: Vec<Dim>) -> Wire {
        let dtype = inputs[Operator::named(op).operands[0]].dtype;
        let (inputs, carrier) = self.carried(op, inputs);
        self.convert(self.node(op, &inputs, attributes, vec![Layout::tensor(carrier, shape)])[0], dtype)
    }

    /// A node whose output has an element type of its own.
    pub fn query(
        &self,
        op: &'static str,
        inputs: &[Wire],
        attributes: Attributes,
        dtype: DType,
        shape: Vec<Dim>,
    ) -> Wire {
        self.node(op, &self.carried(op, inputs).0, attributes, vec![Layout::tensor(dtype, shape)])[0]
    }

    /// The inputs, with the operands in a type that the operator has.
    pub fn carried(&self, op: &'static str, inputs: &[Wire]) -> (Vec<Wire>, DType) {
        let operator = Operator::named(op);
        let dtype = inputs[operator.operands[0]].dtype;
        let carrier = operator.carrier(dtype, self.opset).unwrap_or_else(|| {
            let what = format!("`{op}` of `{dtype}`");
            match operator.since(dtype) {
                Some(version) => self.require_opset(version, &what),
                None => self.refuse(format!("{what} cannot be exported")),
            }
            dtype
        });
        let is_operand = |position| carrier != dtype && operator.operands.contains(&position);
        let carry = |(position, &input)| if is_operand(position) { self.convert(input, carrier) } else { input };
        (inputs.iter().enumerate().map(carry).collect(), carrier)
    }

    /// ONNX's `Cast`, which is cg's unless it takes a float to an integer that cannot hold it.
    pub fn convert(&self, x: Wire, dtype: DType) -> Wire {
        if x.dtype == dtype {
            return x;
        }
        self.folded(&cg_ir::Primitive::Cast, &[x], dtype).unwrap_or_else(|| self.cast_node(x, dtype))
    }

    pub fn cast_node(&self, x: Wire, dtype: DType) -> Wire {
        [x.dtype, dtype].into_iter().for_each(|dtype| self.require_type(dtype));
        let to = [("to", Attribute::Int(cg_onnx::element_code(dtype).into()))];
        self.node("Cast", &[x], &to, vec![Layout::tensor(dtype, self.shape(x))])[0]
    }

    /// Adds a node just as it is given, unless an equal one is in reach.
    pub fn node(&self, op: &'static str, inputs: &[Wire], attributes: Attributes, outputs: Vec<Layout>) -> Vec<Wire> {
        let inputs = inputs.iter().map(|&input| self.computed(input)).collect();
        let call = Call { op, inputs, attributes: attributes.to_vec() };
        let state = &mut *self.state.borrow_mut();
        let earlier = state.calls.get(&call).map(|&node| &state.nodes[node].outputs);
        if let Some(outputs) = earlier.filter(|outputs| !state.site.is_kept && state.is_open(outputs[0])) {
            return outputs.clone();
        }
        let (node, block) = (state.nodes.len(), state.home_of(&call));
        let define = |(position, layout)| state.define_as(layout, Origin::Output { node, position }, block);
        let outputs: Vec<Wire> = outputs.into_iter().enumerate().map(define).collect();
        // An empty sequence has a shape that its call does not decide, and a copy exists to be another wire.
        if !state.site.is_kept && !matches!(op, "SequenceEmpty" | "Identity") {
            state.calls.insert(call.clone(), node);
        }
        state.blocks[block.0].nodes.push(node);
        state.nodes.push(Node { call, outputs: outputs.clone(), site: state.site.clone() });
        outputs
    }

    /// An operator that took its axes as an attribute before the opset `since`, and takes them as an input from then.
    pub fn over_axes(
        &self,
        (op, since): (&'static str, i64),
        x: Wire,
        axes: &[usize],
        attributes: Attributes,
        shape: Vec<Dim>,
    ) -> Wire {
        let axes: Vec<i64> = axes.iter().map(|&axis| axis as i64).collect();
        match self.opset.0 >= since {
            true => self.op(op, &[x, self.integers(&axes)], attributes, shape),
            false => self.op(op, &[x], &[attributes, &[("axes", Attribute::Ints(axes))]].concat(), shape),
        }
    }
}

impl Attribute {
    pub fn axis(axis: usize) -> (&'static str, Attribute) {
        ("axis", Attribute::Int(axis as i64))
    }

    pub fn counts(counts: impl IntoIterator<Item = usize>) -> Attribute {
        Attribute::Ints(counts.into_iter().map(|count| count as i64).collect())
    }

    pub fn float(value: f64) -> Attribute {
        Attribute::Float((value as f32).to_bits())
    }
}
