//! The builder of the *ranked core*: IR in which every value is a tensor of known rank and element type, or a list of
//! such. The core has no calls, records or globals, and its constants are parameters. A `For` counts up from 0, a
//! `While` goes on by its first carried value, and the only check is an `Assert`.
//!
//! Each size is a dim, so arithmetic on shapes is folded as the core is built. What cannot be built is reported, and
//! gives a stand-in, so that one pass finds every problem.

mod blocks;
mod constants;
mod fold;
mod guards;
mod lists;
mod primitives;
mod shapes;
mod simplify;
mod sizes;
mod steps;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

pub(crate) use blocks::Until;
use blocks::{BlockId, Scope};
use cg_ir::rules::SMALL as FOLLOWED;
use cg_ir::{Block, Constant, Function, Inlined, Native, Node, Op, Primitive, ValueId};
use cg_source::{Code, Diagnostic, Name, Span};
use cg_tensor::Tensor;
use cg_types::{DType, Dim, Shape, Storage, Type};
pub use lists::ListStep;
use rustc_hash::FxHashMap;
pub use shapes::{fixed, is, resized};

/// A constant is folded and shared up to this many elements, or as many as the operands that it comes from.
const SMALL: usize = 1024;

/// The format that a core is for. It decides which operations the core may hold.
pub trait Target {
    /// Adds a primitive whose output has this type: as it is, by [`Net::decomposed`], or as the target's own operators.
    /// It is never a `Size`, nor a part of a `Shape`. `None` if its operands cannot fit.
    fn lower(&self, net: &Net, primitive: &Primitive, inputs: &[Wire], dtype: DType, shape: Vec<Dim>) -> Option<Wire>;

    /// Adds a composite that has a kernel, or gives `None` to have its body written out.
    fn native(&self, _net: &Net, _kernel: &Native, _inputs: &[Wire]) -> Option<Wire> {
        None
    }

    /// An operator, with its inputs, to replace a transparent composite whose body has given `outputs`.
    fn operator(&self, _net: &Net, _node: &Node, _inputs: &[Wire], _outputs: &[Wire]) -> Option<(Op, Vec<Wire>)> {
        None
    }

    /// The element type in which a tensor passes into a block, or into a list.
    fn carrier(&self, dtype: DType, _is_in_list: bool) -> DType {
        dtype
    }

    /// Adds a step on a list, where the format has no lists of its own. The layout is that of an element.
    fn list(&self, _net: &Net, _step: ListStep, _layout: &Layout) -> Option<Wire> {
        None
    }

    /// Whether it would rather have a short loop unrolled than have sizes in it that change.
    fn prefers_fixed_sizes(&self) -> bool {
        false
    }
}

/// Runs a primitive on constants. It is asked for because this crate links no kernels.
type Evaluator = dyn Fn(&Primitive, Vec<Tensor>, DType) -> Option<Tensor>;

pub struct Core {
    pub function: Function,
    /// One for each of the function's.
    pub parameters: Vec<Parameter>,
    pub texts: Texts,
}

/// The core has no strings. An input or an output that has some is a tensor of their ids.
#[derive(Default)]
pub struct Texts {
    /// Ids count from 0. Any other string has a greater one.
    pub ids: BTreeMap<Name, i64>,
    /// For the name of such a tensor, that of its port.
    pub ports: FxHashMap<String, String>,
}

pub struct Parameter {
    pub name: Option<String>,
    /// A constant, or an input's default.
    pub value: Option<Tensor>,
    pub is_input: bool,
}

/// A value of the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wire {
    id: usize,
    pub dtype: DType,
    pub rank: usize,
}

impl Wire {
    /// `none`, for an optional input that is left out.
    pub const OMITTED: Wire = Wire { id: 0, dtype: DType::Bool, rank: 0 };

    fn value(&self) -> ValueId {
        ValueId(self.id as u32)
    }
}

/// The type of a wire that is yet to be made. For a list, the shape is that of its elements.
#[derive(Clone)]
pub struct Layout {
    pub dtype: DType,
    /// `None` for a size that only the wire itself will tell.
    pub shape: Vec<Option<Dim>>,
    pub is_list: bool,
}

impl Layout {
    pub fn tensor(dtype: DType, shape: Vec<Dim>) -> Layout {
        Layout { dtype, shape: shape.into_iter().map(Some).collect(), is_list: false }
    }
}

struct Info {
    ty: Type,
    /// Of a list, that of its elements, with a wildcard for a size that varies.
    shape: Vec<Dim>,
    origin: Origin,
    /// What the program calls it.
    name: Option<String>,
    block: BlockId,
    /// The primitive that it is the output of, however the target has lowered that.
    definition: Option<(Primitive, Vec<Wire>)>,
    /// It is computed even if nothing reads it.
    is_kept: bool,
}

enum Origin {
    Constant(Tensor),
    /// Integers that follow from sizes. They are computed only where a node reads them.
    Sizes(Vec<Dim>),
    /// With its default, if it has one.
    Input(Option<Tensor>),
    /// A node's output, or a block's parameter.
    Computed,
}

/// Where in the source the nodes being made come from.
#[derive(Clone, Default)]
pub struct Site {
    pub span: Span,
    pub inlined: Option<Arc<Inlined>>,
    /// Under `@nofold`: the nodes are neither shared nor dropped.
    pub is_kept: bool,
}

/// Its methods take `&self`, so that their calls can nest as a formula does.
pub struct Net {
    pub(crate) target: Box<dyn Target>,
    evaluate: Box<Evaluator>,
    /// Whether the core is to fail where the program would.
    pub has_guards: bool,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    wires: Vec<Info>,
    blocks: Vec<Scope>,
    /// The blocks being built, outermost first.
    open: Vec<BlockId>,
    inputs: Vec<Wire>,
    /// The nodes that may be shared, by their inputs.
    shared: FxHashMap<Vec<Wire>, Vec<(Op, Vec<Wire>)>>,
    literals: FxHashMap<(DType, Vec<usize>, Vec<u8>), Wire>,
    sizes: sizes::Table,
    site: Site,
    refusals: Vec<Diagnostic>,
    texts: Texts,
}

impl State {
    fn define(&mut self, layout: Layout, origin: Origin, block: BlockId) -> Wire {
        let wire = Wire { id: self.wires.len(), dtype: layout.dtype, rank: layout.shape.len() };
        let shape = match layout.is_list {
            true => layout.shape.into_iter().map(|size| size.unwrap_or_else(Dim::wildcard)).collect(),
            false => self.sizes.read_from(wire, layout.shape),
        };
        let tensor = Type::tensor(Storage::Element(wire.dtype), Shape::of(shape.iter().cloned()));
        let ty = if layout.is_list { cg_ir::Builder::list_of(tensor) } else { tensor };
        self.wires.push(Info { ty, shape, origin, name: None, block, definition: None, is_kept: false });
        wire
    }

    fn innermost(&self) -> BlockId {
        self.open[self.open.len() - 1]
    }

    fn is_in_scope(&self, wire: Wire) -> bool {
        self.open.contains(&self.wires[wire.id].block)
    }
}

impl Net {
    pub fn new(
        target: impl Target + 'static,
        evaluate: impl Fn(&Primitive, Vec<Tensor>, DType) -> Option<Tensor> + 'static,
        has_guards: bool,
        span: Span,
    ) -> Net {
        let (blocks, open, site) = (vec![Scope::default()], vec![BlockId::MAIN], Site { span, ..Site::default() });
        let state = RefCell::new(State { blocks, open, site, ..State::default() });
        let net = Net { target: Box::new(target), evaluate: Box::new(evaluate), has_guards, state };
        net.non_tensor(Constant::None, Type::None);
        net
    }

    pub fn site(&self) -> Site {
        self.state.borrow().site.clone()
    }

    pub fn at<T>(&self, site: Site, build: impl FnOnce() -> T) -> T {
        let outer = mem::replace(&mut self.state.borrow_mut().site, site);
        let built = build();
        self.state.borrow_mut().site = outer;
        built
    }

    pub fn keeping<T>(&self, is_kept: bool, build: impl FnOnce() -> T) -> T {
        self.at(Site { is_kept, ..self.site() }, build)
    }

    pub fn report(&self, refusal: Diagnostic) {
        self.state.borrow_mut().refusals.push(refusal);
    }

    pub fn refuse(&self, message: impl Into<String>) {
        self.report(Diagnostic::new(Code::Unsupported, self.site().span, message));
    }

    pub fn shape(&self, wire: Wire) -> Vec<Dim> {
        self.state.borrow().wires[wire.id].shape.clone()
    }

    /// Adds a node just as it is given.
    pub fn push(&self, op: Op, inputs: &[Wire], outputs: Vec<Layout>) -> Vec<Wire> {
        let inputs = inputs.iter().map(|&input| self.computed(input).value()).collect();
        let state = &mut *self.state.borrow_mut();
        let (block, Site { span, inlined, is_kept }) = (state.innermost(), state.site.clone());
        let wires: Vec<Wire> = outputs.into_iter().map(|it| state.define(it, Origin::Computed, block)).collect();
        wires.iter().for_each(|wire| state.wires[wire.id].is_kept = is_kept);
        let outputs = wires.iter().map(Wire::value).collect();
        let node = Node { op, inputs, outputs, span, nofold: is_kept, is_backward: false, inlined };
        state.blocks[block.0].block.nodes.push(node);
        wires
    }

    /// Adds a node that has outputs and no effect, unless an equal one is in scope.
    pub fn node(&self, op: Op, inputs: &[Wire], outputs: Vec<Layout>) -> Vec<Wire> {
        if self.state.borrow().site.is_kept {
            return self.push(op, inputs, outputs);
        }
        let inputs: Vec<Wire> = inputs.iter().map(|&input| self.computed(input)).collect();
        let state = self.state.borrow();
        let is_equal = |(own, wires): &&(Op, Vec<Wire>)| {
            // An operator may take its output's shape from its type alone.
            let is_shaped_alike = |(own, wanted): (&Dim, &Option<Dim>)| {
                wanted.as_ref().is_none_or(|wanted| wanted.as_constant() == own.as_constant())
            };
            let (first, shape) = (wires[0], &state.wires[wires[0].id].shape);
            let is_alike = first.dtype == outputs[0].dtype && first.rank == outputs[0].shape.len();
            state.is_in_scope(first)
                && is_alike
                && *own == op
                && shape.iter().zip(&outputs[0].shape).all(is_shaped_alike)
        };
        if let Some((_, wires)) = state.shared.get(&inputs).and_then(|nodes| nodes.iter().rfind(is_equal)) {
            return wires.clone();
        }
        drop(state);
        let wires = self.push(op.clone(), &inputs, outputs);
        self.state.borrow_mut().shared.entry(inputs).or_default().push((op, wires.clone()));
        wires
    }

    fn non_tensor(&self, constant: Constant, ty: Type) -> Wire {
        let wire = self.push(Op::Constant(constant), &[], vec![Layout::tensor(DType::Bool, Vec::new())])[0];
        self.state.borrow_mut().wires[wire.id].ty = ty;
        wire
    }

    /// Stands for something that was refused, or not looked at. A core that reads one cannot run.
    pub fn stand_in(&self, dtype: DType, shape: Vec<Dim>) -> Wire {
        self.keeping(false, || self.push(Op::Unbound, &[], vec![Layout::tensor(dtype, shape)])[0])
    }

    fn define_named(&self, name: &str, layout: Layout, origin: Origin) -> Wire {
        let mut state = self.state.borrow_mut();
        let wire = state.define(layout, origin, BlockId::MAIN);
        state.wires[wire.id].name = Some(name.to_owned());
        wire
    }

    pub fn input(&self, name: &str, dtype: DType, shape: Vec<Dim>, default: Option<Tensor>) -> Wire {
        let wire = self.define_named(name, Layout::tensor(dtype, shape), Origin::Input(default));
        self.state.borrow_mut().inputs.push(wire);
        wire
    }

    pub(crate) fn text_id(&self, text: &Name) -> i64 {
        let ids = &mut self.state.borrow_mut().texts.ids;
        let next = ids.len() as i64;
        *ids.entry(text.clone()).or_insert(next)
    }

    /// A name for the ids of the strings that pass through a port.
    pub fn text_port(&self, port: &str) -> String {
        let name = format!("{port}:ids");
        self.state.borrow_mut().texts.ports.insert(name.clone(), port.to_owned());
        name
    }

    pub fn input_named(&self, name: &str) -> Option<Wire> {
        let state = self.state.borrow();
        state.inputs.iter().copied().find(|input| state.wires[input.id].name.as_deref() == Some(name))
    }

    /// The core that computes `results` and no more, and all that was refused on the way.
    pub fn finish(self, results: &[Wire]) -> (Core, Vec<Diagnostic>) {
        let results = results.iter().map(|&result| self.computed(result).value()).collect();
        let State { wires, mut blocks, refusals, texts, .. } = self.state.into_inner();
        let mut body = Block { results, ..blocks.swap_remove(BlockId::MAIN.0).block };
        crate::prune::prune(&mut body, &Vec::from_iter(wires.iter().map(|info| !info.is_kept)));
        let (mut types, mut parameters) = (Vec::new(), Vec::new());
        for (Info { ty, origin, name, .. }, id) in wires.into_iter().zip(0..) {
            types.push(ty);
            parameters.push(match origin {
                Origin::Constant(tensor) => Parameter { name, value: Some(tensor), is_input: false },
                Origin::Input(value) => Parameter { name, value, is_input: true },
                Origin::Sizes(_) | Origin::Computed => continue,
            });
            body.parameters.push(ValueId(id));
        }
        if refusals.is_empty() {
            cg_ir::verify(&body, &types, "flattening");
        }
        let function = Function { name: Name::default(), storages: Vec::new(), body, types, sizes: Vec::new() };
        (Core { function, parameters, texts }, refusals)
    }
}
