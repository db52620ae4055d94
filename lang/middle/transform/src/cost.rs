//! What a graph holds and computes, as formulas in its dims. Nothing is run.

mod flops;
mod memory;

use std::collections::BTreeSet;

use cg_ir::{Block, Constant, Function, Global, Node, Op, Program, Scalar, ValueId, with_stack};
use cg_source::Span;
use cg_types::{DType, Dim, Extent, Shape, Substitution, Type};
use memory::{Lifetimes, bytes, greater};
use rustc_hash::FxHashMap;

/// A tree of calls can be exponentially larger than its source. Past this many nodes, the rest is unknown.
const MOST_NODES: usize = 2_000_000;

/// A figure with an unnamed variable in it is one that only the run knows.
#[derive(Clone)]
pub struct Cost {
    pub parameters: Dim,
    /// Of the parameters.
    pub bytes: Dim,
    pub flops: Dim,
    /// The parameters, the inputs and the values that are held at once.
    pub peak_bytes: Dim,
}

impl Default for Cost {
    fn default() -> Cost {
        Cost { parameters: 0.into(), bytes: 0.into(), flops: 0.into(), peak_bytes: 0.into() }
    }
}

impl Cost {
    /// `figure`, unless only the run knows it.
    pub fn known(figure: &Dim) -> Option<&Dim> {
        (figure.fault().is_none() && !figure.has_var(|var| var.name.is_none())).then_some(figure)
    }

    fn add_weights(&mut self, ty: &Type) {
        self.parameters = &self.parameters + &memory::total(ty, &|dtype| i64::from(is_weight(dtype)).into());
        self.bytes =
            &self.bytes + &memory::total(ty, &|dtype| if is_weight(dtype) { memory::width(dtype) } else { 0.into() });
    }
}

/// Tables of positions and masks are no parameters.
fn is_weight(dtype: Option<DType>) -> bool {
    !matches!(dtype, Some(DType::Bool | DType::I64))
}

/// The whole, and then each part in the order in which it first runs. `module` names that of a model's node.
pub fn estimate(
    program: &dyn Program,
    function: &Function,
    sizes: Substitution,
    module: &dyn Fn(Span) -> Option<String>,
) -> Vec<(String, Cost)> {
    let rows = vec![(function.name.to_string(), Cost::default())];
    let mut walk = Walk { program, module, rows, places: FxHashMap::default(), globals: defaults(function), nodes: 0 };
    let (flops, peak) = walk.function(function, sizes.clone(), &1.into());
    let whole = &mut walk.rows[0].1;
    let inputs = ports(function, &sizes, whole);
    (whole.flops, whole.peak_bytes) = (flops, &(&whole.bytes + &inputs) + &peak);
    walk.rows
}

/// The globals that no node reads. They are the defaults of ports, and are counted with those.
fn defaults(function: &Function) -> BTreeSet<Global> {
    let Block { nodes, results, .. } = &function.body;
    let read =
        nodes.iter().flat_map(|node| node.inputs.iter().copied().chain(node.op.blocks().flat_map(Block::captured)));
    let read = BTreeSet::from_iter(read.chain(results.iter().copied()));
    let unread = nodes.iter().filter(|node| !node.outputs.iter().any(|output| read.contains(output)));
    unread.filter_map(|node| if let Op::Global(global) = node.op { Some(global) } else { None }).collect()
}

/// Adds the schemas and lists among the ports to `cost`, and gives the bytes of the others.
fn ports(function: &Function, sizes: &Substitution, cost: &mut Cost) -> Dim {
    let is_size = |value: &&ValueId| function.sizes.iter().any(|(_, holder)| holder == *value);
    let types = function.body.parameters.iter().filter(|it| !is_size(it)).map(|&it| sizes.ty(function.type_of(it)));
    let (inputs, weights): (Vec<_>, Vec<_>) = types.partition(|ty| ty.as_tensor().is_some());
    weights.iter().for_each(|ty| cost.add_weights(ty));
    inputs.iter().fold(0.into(), |sum, ty| sum + &bytes(ty))
}

struct Walk<'a> {
    program: &'a dyn Program,
    module: &'a dyn Fn(Span) -> Option<String>,
    rows: Vec<(String, Cost)>,
    /// The row of each part.
    places: FxHashMap<String, usize>,
    globals: BTreeSet<Global>,
    nodes: usize,
}

/// One call.
struct Frame<'a> {
    function: &'a Function,
    sizes: Substitution,
    /// The integers that are known as dims.
    dims: FxHashMap<ValueId, Dim>,
    /// A model's weights that no node has read yet.
    unread: BTreeSet<ValueId>,
}

impl Frame<'_> {
    fn ty(&self, value: ValueId) -> Type {
        self.sizes.ty(self.function.type_of(value))
    }

    fn shape(&self, value: ValueId) -> Shape {
        self.ty(value).as_tensor().map(|tensor| tensor.shape.clone()).unwrap_or_default()
    }

    fn dim(&self, value: ValueId) -> Dim {
        self.dims.get(&value).cloned().unwrap_or_else(Dim::wildcard)
    }

    fn note_dim(&mut self, node: &Node) {
        let dim = match (&node.op, &node.inputs[..]) {
            (Op::Dim(dim), _) => self.sizes.dim(dim),
            (Op::Constant(Constant::Tensor { shape, elements }), _)
                if let ([], [Scalar::Int(it)]) = (&shape[..], &elements[..]) =>
            {
                i64::try_from(*it).map_or_else(|_| Dim::wildcard(), Dim::from)
            }
            (Op::Length, &[list]) if let Type::List(_, length) = self.ty(list) => length,
            (Op::Retype, &[value]) if let Some(dim) = self.dims.get(&value) => dim.clone(),
            _ => return,
        };
        self.dims.insert(node.outputs[0], dim);
    }
}

impl Walk<'_> {
    fn row(&mut self, name: &str) -> &mut Cost {
        let at = *self.places.entry(name.to_owned()).or_insert(self.rows.len());
        if at == self.rows.len() {
            self.rows.push((name.to_owned(), Cost::default()));
        }
        &mut self.rows[at].1
    }

    /// The operations of one call, and the most bytes that it holds. It is made `times` times.
    fn function(&mut self, function: &Function, sizes: Substitution, times: &Dim) -> (Dim, Dim) {
        let storages = Vec::from_iter(function.storages.iter().filter_map(|var| sizes.storages.get(var).cloned()));
        // A comprehension costs what its loop does, whose types are better known than those of its batch.
        let mut has_derivative = false;
        function.body.walk(&mut |node| has_derivative |= matches!(node.op, Op::Derivative { .. }));
        let expansion = (has_derivative && storages.len() == function.storages.len())
            .then(|| crate::derivative::expand(function, &storages, self.program).ok().flatten());
        let expansion = expansion.flatten();
        let function = expansion.as_ref().map_or(function, |it| &it.function);
        let dims = function.sizes.iter().map(|(var, holder)| (*holder, sizes.dim(&Dim::var(var.clone())))).collect();
        self.block(&function.body, &mut Frame { function, sizes, dims, unread: BTreeSet::new() }, times, true)
    }

    /// With `is_outermost`, its nodes are charged to their modules.
    fn block(&mut self, block: &Block, frame: &mut Frame, times: &Dim, is_outermost: bool) -> (Dim, Dim) {
        let (mut total, mut lifetimes, mut modules) = (Dim::from(0), Lifetimes::default(), Vec::new());
        for node in &block.nodes {
            frame.note_dim(node);
            let (flops, held) = with_stack(|| self.node(node, frame, times));
            let made = node.outputs.iter().fold(Dim::from(0), |sum, &it| sum + &bytes(&frame.ty(it)));
            let is_view = held == Dim::from(0) && flops == Dim::from(0) && !flops::copies(&node.op);
            lifetimes.add(node, (!is_view).then_some(made), held);
            modules.push(
                (self.module)(node.span).filter(|_| is_outermost).map(|it| self.charge(&it, node, frame, &flops)),
            );
            total = total + &flops;
        }
        let levels = lifetimes.levels(&block.results);
        for (level, module) in
            levels.iter().zip(modules).flat_map(|(level, rows)| rows.into_iter().flatten().map(move |it| (level, it)))
        {
            let cost = &mut self.rows[module].1;
            cost.peak_bytes = greater(cost.peak_bytes.clone(), &cost.bytes + level);
        }
        (total, levels.into_iter().fold(0.into(), greater))
    }

    /// Adds a model's node to its module and those around that, and gives their rows.
    fn charge(&mut self, module: &str, node: &Node, frame: &mut Frame, flops: &Dim) -> Vec<usize> {
        let is_small = matches!(node.op, Op::Constant(_)) && frame.shape(node.outputs[0]).rank() > Some(0);
        if is_small {
            self.rows[0].1.add_weights(&frame.ty(node.outputs[0]));
        }
        if is_small || matches!(node.op, Op::Slot(_)) {
            frame.unread.insert(node.outputs[0]);
            return Vec::new();
        }
        let read = node.inputs.iter().copied().chain(node.op.blocks().flat_map(Block::captured));
        let weights = Vec::from_iter(read.filter(|value| frame.unread.remove(value)));
        if matches!(node.op, Op::Retype) && !weights.is_empty() {
            frame.unread.insert(node.outputs[0]);
            return Vec::new();
        }
        let ends = module.match_indices('.').map(|(at, _)| at).chain([module.len()]).filter(|&end| end > 0);
        let charge = |end: usize| {
            let cost = self.row(&module[..end]);
            cost.flops = &cost.flops + flops;
            weights.iter().for_each(|&weight| cost.add_weights(&frame.ty(weight)));
            self.places[&module[..end]]
        };
        ends.map(charge).collect()
    }

    /// Its operations, and the most bytes that it holds while it runs.
    fn node(&mut self, node: &Node, frame: &mut Frame, times: &Dim) -> (Dim, Dim) {
        self.nodes += 1;
        let mut inner = |block: &Block, frame: &mut Frame, trips: Dim| {
            let (flops, held) = self.block(block, frame, &(times * &trips), false);
            (&flops * &trips, held)
        };
        match &node.op {
            Op::Primitive(primitive) => (flops::of(primitive, node, frame), 0.into()),
            Op::Composite { body, kernel, .. } => {
                let (flops, held) = inner(body, frame, 1.into());
                (flops, if kernel.is_some() { 0.into() } else { held })
            }
            Op::If { then, otherwise } => {
                let [a, b] = [then, otherwise].map(|block| inner(block, frame, 1.into()));
                (greater(a.0, b.0), greater(a.1, b.1))
            }
            Op::For { body } => {
                let [start, stop, step] = [0, 1, 2].map(|at| frame.dim(node.inputs[at]));
                let shy = if step.as_constant().is_some_and(|it| it < 0) { 1 } else { -1 };
                inner(body, frame, (&(&stop - &start) + &(&step + &shy.into())).floor_div(&step))
            }
            Op::While { body, .. } => inner(body, frame, Dim::wildcard()),
            Op::Call { callee, storages } => match self.program.function(*callee).filter(|_| self.nodes < MOST_NODES) {
                Some(callee) => {
                    let storages = Vec::from_iter(storages.iter().map(|it| frame.sizes.storage(it)));
                    self.call(&callee, bound(&callee, callee.substitution(&storages), &node.inputs, frame), times)
                }
                None => (Dim::wildcard(), Dim::wildcard()),
            },
            Op::Unbound | Op::Host(_) | Op::Derivative { .. } => (Dim::wildcard(), Dim::wildcard()),
            op => {
                if matches!(op, Op::Global(global) if self.globals.insert(*global)) || matches!(op, Op::Load { .. }) {
                    self.rows[0].1.add_weights(&frame.ty(node.outputs[0]));
                }
                (0.into(), 0.into())
            }
        }
    }

    /// A graph's row has the operations of all its calls, and the parameters and the peak of the largest.
    fn call(&mut self, callee: &Function, sizes: Substitution, times: &Dim) -> (Dim, Dim) {
        let mut own = Cost::default();
        let inputs = ports(callee, &sizes, &mut own);
        self.row(&callee.name);
        let (flops, held) = self.function(callee, sizes, times);
        let row = self.row(&callee.name);
        *row = Cost {
            flops: &row.flops + &(&flops * times),
            peak_bytes: greater(row.peak_bytes.clone(), &(&own.bytes + &inputs) + &held),
            parameters: greater(row.parameters.clone(), own.parameters),
            bytes: greater(row.bytes.clone(), own.bytes),
        };
        (flops, held)
    }
}

/// Adds to `sizes` what the arguments make of the callee's dims and runs.
fn bound(callee: &Function, mut sizes: Substitution, arguments: &[ValueId], frame: &Frame) -> Substitution {
    for (parameter, &argument) in callee.body.parameters.iter().zip(arguments) {
        if let Some((var, _)) = callee.sizes.iter().find(|(_, holder)| holder == parameter) {
            sizes.dims.extend(
                callee
                    .type_of(*parameter)
                    .as_tensor()
                    .filter(|it| it.shape.is_scalar())
                    .map(|_| (var.clone(), frame.dim(argument))),
            );
        } else if let Some(port) = callee.type_of(*parameter).as_tensor() {
            let given = frame.shape(argument);
            let run = port
                .shape
                .run()
                .and_then(|(at, var)| Some((var.clone(), given.between(at, port.shape.0.len() - at - 1)?)));
            sizes.runs.extend(run);
            // An argument's type may know a size that its value does not show.
            let front = port.shape.0.iter().zip(&given.0).take_while(|(own, _)| own.as_dim().is_some());
            let back =
                port.shape.0.iter().rev().zip(given.0.iter().rev()).take_while(|(own, _)| own.as_dim().is_some());
            let pair =
                |(own, given): (&Extent, &Extent)| Some((own.as_dim()?.as_var()?.clone(), given.as_dim()?.clone()));
            sizes.dims.extend(front.chain(back).filter_map(pair).filter(|(var, _)| var.name.is_some()));
        }
    }
    sizes
}
