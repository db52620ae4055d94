//! ONNX's nodes, as they are being put together. Every wire has a rank, and a dim for each of its sizes.
//!
//! What cannot be written is noted, and gives a wire of the right type all the same, so that one pass finds it all.

mod blocks;
mod constants;
mod finish;
mod guards;
mod marks;
mod nodes;
mod sequences;
mod sizes;

use std::cell::RefCell;

pub use blocks::{BlockId, Layout, Until};
use cg_kernels::{Context, Tensor};
use cg_source::{Code, Diagnostic, Name, Span};
use cg_types::{DType, Dim};
pub use finish::Graphs;
pub use marks::Mark;
use rustc_hash::FxHashMap;

use crate::opset::Opset;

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
    Floats(Vec<u32>),
    Text(Name),
    Texts(Vec<Name>),
    Graph(BlockId),
}

pub type Attributes<'a> = &'a [(&'static str, Attribute)];

/// Where in the source the nodes being made come from.
#[derive(Clone)]
pub struct Site {
    pub span: Span,
    pub graph: Name,
    /// Under `@nofold`: the nodes are neither shared nor dropped.
    pub is_kept: bool,
    /// In a guard, what it stops the run for.
    pub check: Option<Name>,
}

/// Its methods take `&self`, so that their calls can nest as the formula does.
pub struct Net {
    pub opset: Opset,
    /// Whether the model is to fail where cg would.
    pub has_guards: bool,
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
    pub fn new(opset: Opset, has_guards: bool, span: Span) -> Net {
        let mut state = State {
            wires: Vec::new(),
            nodes: Vec::new(),
            blocks: vec![blocks::Block::default()],
            open: vec![BlockId::MAIN],
            inputs: Vec::new(),
            calls: FxHashMap::default(),
            literals: FxHashMap::default(),
            sizes: sizes::Table::default(),
            site: Site { span, graph: Name::default(), is_kept: false, check: None },
            refusals: Vec::new(),
        };
        state.define(Wire::OMITTED.dtype, Vec::new(), Origin::Nowhere, BlockId::MAIN);
        Net { opset, has_guards, context: Context::new(1), state: RefCell::new(state) }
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
        self.report(Diagnostic::new(Code::Unsupported, self.site().span, message));
    }

    /// Refuses `what` before the opset `version`.
    pub fn require_opset(&self, version: i64, what: &str) {
        if self.opset.0 < version {
            self.report(too_early(self.opset, version, what, self.site().span));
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

    pub fn origin(&self, wire: Wire) -> Origin {
        self.state.borrow().wires[wire.id].origin.clone()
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

    pub fn inputs(&self) -> Vec<(String, Wire)> {
        let state = self.state.borrow();
        state.inputs.iter().filter_map(|&input| Some((state.wires[input.id].name.clone()?, input))).collect()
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

fn too_early(opset: Opset, version: i64, what: &str, span: Span) -> Diagnostic {
    Diagnostic::new(Code::Unsupported, span, format!("{what} cannot be exported at opset {opset}"))
        .help(format!("ONNX has it from `--opset {version}`"))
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
