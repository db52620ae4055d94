//! Integers as dims: where each variable can be read, what is known of them, and the nodes that compute one.

use cg_ir::{BinaryOp, Primitive, ops};
use cg_source::Name;
use cg_tensor::Tensor;
use cg_types::{Condition, DType, Dim, Facts, Operation, Owner, Relation, Var, VarKind, Verdict};
use rustc_hash::FxHashMap;

use super::{BlockId, FOLLOWED, Layout, Net, Origin, Wire, fixed};

/// The most conditions that a block assumes, since each makes a proof slower.
const ASSUMPTIONS: usize = 64;
/// No proof is tried about a dim of more operations. It would be slow, and only save a few nodes.
const PROVED_OPERATIONS: usize = 8;

/// The outermost operation of a dim that is neither a constant nor a variable.
fn split(dim: &Dim) -> Option<(BinaryOp, Dim, Dim)> {
    Some(match dim.operation().ok()? {
        Operation::Add(a, b) => (BinaryOp::Add, a, b),
        Operation::Sub(a, b) => (BinaryOp::Sub, a, b),
        Operation::Mul(a, b) => (BinaryOp::Mul, a, b),
        Operation::FloorDiv(a, b) => (BinaryOp::FloorDiv, a, b),
        Operation::Minimum(a, b) => (BinaryOp::Minimum, a, b),
        Operation::Maximum(a, b) => (BinaryOp::Maximum, a, b),
        Operation::Constant(_) | Operation::Var(_) => return None,
    })
}

fn operations(dim: &Dim) -> usize {
    split(dim).map_or(0, |(_, a, b)| 1 + operations(&a) + operations(&b))
}

pub(super) fn is_worth_a_proof(dim: &Dim) -> bool {
    operations(dim) <= PROVED_OPERATIONS
}

/// Where the value of a variable is read.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Axis(Wire, usize),
    /// Of a scalar or a vector of `i64`s.
    Element(Wire, usize),
}

impl Source {
    pub fn wire(self) -> Wire {
        let (Source::Axis(wire, _) | Source::Element(wire, _)) = self;
        wire
    }
}

#[derive(Default)]
pub(super) struct Table {
    /// By the variable's index. One has none until the first wire of that size is made.
    sources: Vec<Option<Source>>,
    wires: FxHashMap<(Vec<usize>, Vec<Dim>), Wire>,
    elements: FxHashMap<Wire, Vec<Dim>>,
}

impl Table {
    fn variable(&mut self, name: Option<Name>, kind: VarKind, source: Option<Source>) -> Dim {
        self.sources.push(source);
        Dim::var(Var { name, owner: Owner::Export, index: self.sources.len() as u32 - 1, kind })
    }

    /// The shape of a new wire, which becomes the source of the sizes that lack one.
    pub fn read_from(&mut self, wire: Wire, shape: Vec<Option<Dim>>) -> Vec<Dim> {
        let size = |(axis, size): (usize, Option<Dim>)| {
            let size =
                size.filter(|it| it.fault().is_none()).unwrap_or_else(|| self.variable(None, VarKind::Size, None));
            if let Some(var) = size.as_var() {
                self.sources[var.index as usize].get_or_insert(Source::Axis(wire, axis));
            }
            size
        };
        shape.into_iter().enumerate().map(size).collect()
    }
}

impl Net {
    /// A size that the next wire to have it will define.
    pub fn unknown(&self) -> Dim {
        self.named_size(None)
    }

    pub fn named_size(&self, name: Option<Name>) -> Dim {
        self.state.borrow_mut().sizes.variable(name, VarKind::Size, None)
    }

    /// Says that `size`, a variable, is the value of an `i64` scalar.
    pub fn define_size(&self, size: &Dim, scalar: Wire) {
        let var = size.as_var().expect("a variable");
        self.state.borrow_mut().sizes.sources[var.index as usize] = Some(Source::Element(scalar, 0));
    }

    pub(super) fn source(&self, var: &Var) -> Option<Source> {
        *self.state.borrow().sizes.sources.get(var.index as usize).filter(|_| var.owner == Owner::Export)?
    }

    /// Whether the block being built can compute it.
    pub(crate) fn reaches_dim(&self, dim: &Dim) -> bool {
        !dim.has_var(|var| self.source(var).is_none_or(|source| !self.state.borrow().is_in_scope(source.wire())))
    }

    /// Whether `size` is a variable that has its value from this axis.
    pub(super) fn is_read_from(&self, size: &Dim, wire: Wire, axis: usize) -> bool {
        matches!(size.as_var().and_then(|var| self.source(var)), Some(Source::Axis(a, b)) if (a, b) == (wire, axis))
    }

    pub(crate) fn reaches(&self, wire: Wire) -> bool {
        match self.followed(wire) {
            Some(dims) => dims.iter().all(|dim| self.reaches_dim(dim)),
            None => self.state.borrow().is_in_scope(wire),
        }
    }

    /// An `i64` tensor of these elements.
    pub fn sizes(&self, shape: &[usize], dims: &[Dim]) -> Wire {
        if let Some(values) = dims.iter().map(Dim::as_constant).collect::<Option<Vec<i64>>>() {
            return self.literal(Tensor::from_slice(shape, &values).expect("a few integers fit"));
        }
        let (state, key) = (&mut *self.state.borrow_mut(), (shape.to_vec(), dims.to_vec()));
        state.sizes.wires.get(&key).copied().unwrap_or_else(|| {
            let wire =
                state.define(Layout::tensor(DType::I64, fixed(shape)), Origin::Sizes(dims.to_vec()), BlockId::MAIN);
            state.sizes.wires.insert(key, wire);
            wire
        })
    }

    pub fn scalar(&self, dim: &Dim) -> Wire {
        self.sizes(&[], std::slice::from_ref(dim))
    }

    pub fn vector(&self, dims: &[Dim]) -> Wire {
        self.sizes(&[dims.len()], dims)
    }

    pub fn fixed_shape(&self, wire: Wire) -> Option<Vec<usize>> {
        self.shape(wire).iter().map(|size| size.as_constant()?.try_into().ok()).collect()
    }

    /// The elements of a small `i64` tensor, if they follow from sizes alone.
    pub fn followed(&self, wire: Wire) -> Option<Vec<Dim>> {
        match &self.state.borrow().wires[wire.id].origin {
            Origin::Sizes(dims) => Some(dims.clone()),
            Origin::Constant(tensor) if tensor.dtype() == DType::I64 && tensor.len() <= FOLLOWED => {
                Some(tensor.to_vec::<i64>().into_iter().map(Dim::from).collect())
            }
            _ => None,
        }
    }

    /// The elements of a scalar or a vector of integers, unless only the run knows how many there are.
    pub fn dims(&self, wire: Wire) -> Option<Vec<Dim>> {
        let wire = self.cast(wire, DType::I64);
        self.followed(wire).or_else(|| {
            let count = Some(self.fixed_shape(wire)?.iter().product()).filter(|&count: &usize| count <= FOLLOWED)?;
            let table = &mut self.state.borrow_mut().sizes;
            if !table.elements.contains_key(&wire) {
                let element = |index| table.variable(None, VarKind::Integer, Some(Source::Element(wire, index)));
                let elements = (0..count).map(element).collect();
                table.elements.insert(wire, elements);
            }
            table.elements.get(&wire).cloned()
        })
    }

    /// The value of an integer scalar.
    pub fn dim(&self, scalar: Wire) -> Dim {
        self.dims(scalar).and_then(|mut dims| dims.pop()).unwrap_or_else(|| self.unknown())
    }

    pub(super) fn with_facts<T>(&self, ask: impl FnOnce(&Facts) -> T) -> T {
        let state = self.state.borrow();
        ask(&state.blocks[state.innermost().0].facts)
    }

    pub fn decide(&self, left: &Dim, relation: Relation, right: &Dim) -> Option<bool> {
        let prove = |facts: &Facts| facts.prove(&Condition::new(left.clone(), relation, right.clone()));
        let verdict = is_worth_a_proof(&(left - right)).then(|| self.with_facts(prove))?;
        (verdict != Verdict::Unknown).then_some(verdict == Verdict::True)
    }

    pub fn are_equal(&self, a: &Dim, b: &Dim) -> bool {
        a == b || self.decide(a, Relation::Eq, b) == Some(true)
    }

    pub fn is_at_least(&self, dim: &Dim, least: i64) -> bool {
        self.decide(dim, Relation::Ge, &Dim::from(least)) == Some(true)
    }

    /// Holds for the rest of the block, because a guard has checked it or on trust.
    pub(crate) fn assume(&self, condition: Condition) {
        if self.decide(&condition.left, condition.relation, &condition.right).is_none() {
            let state = &mut *self.state.borrow_mut();
            let innermost = state.innermost();
            let block = &mut state.blocks[innermost.0];
            if block.assumptions < ASSUMPTIONS {
                block.facts.assume(condition);
                block.assumptions += 1;
            }
        }
    }

    /// A wire that a node can read.
    pub fn computed(&self, wire: Wire) -> Wire {
        let dims = match &self.state.borrow().wires[wire.id].origin {
            Origin::Sizes(dims) => dims.clone(),
            _ => return wire,
        };
        self.keeping(false, || match wire.rank {
            0 => self.compute(&dims[0], &[]),
            1 => self.compute_vector(&dims),
            _ => self.unfolded(Primitive::Reshape, &[self.vector(&dims), self.vector(&self.shape(wire))]),
        })
    }

    fn unfolded(&self, primitive: Primitive, inputs: &[Wire]) -> Wire {
        self.lower(&primitive, inputs, DType::I64).expect("every target has arithmetic on sizes")
    }

    /// A node that reads a tensor's shape.
    pub(super) fn shape_node(&self, wire: Wire) -> Wire {
        let wire = self.computed(wire);
        self.hoisted(&[wire], || self.unfolded(Primitive::Shape(ops::ShapeOf::default()), &[wire]))
    }

    fn compute_vector(&self, dims: &[Dim]) -> Wire {
        if let Some(Source::Axis(wire, _)) = dims.iter().find_map(|dim| self.source(dim.as_var()?))
            && self.shape(wire) == dims
        {
            return self.shape_node(wire);
        }
        if let [only] = dims {
            return self.compute(only, &[1]);
        }
        let runs = dims.chunk_by(|a, b| a.as_constant().is_some() && b.as_constant().is_some());
        self.unfolded(Primitive::Concat(ops::Concat { axis: 0 }), &Vec::from_iter(runs.map(|run| self.vector(run))))
    }

    /// A dim that is not constant, as a scalar or as a vector of one element.
    fn compute(&self, dim: &Dim, shape: &[usize]) -> Wire {
        let wire = |dim: Dim| self.sizes(shape, &[dim]);
        if let Some((op, a, b)) = split(dim) {
            return self.unfolded(Primitive::Binary(op), &[wire(a), wire(b)]);
        }
        match dim.as_var().and_then(|var| self.source(var)) {
            Some(Source::Axis(tensor, axis)) => self.pick(self.shape_node(tensor), wire(Dim::from(axis as i64))),
            Some(Source::Element(scalar, _)) if scalar.rank == 0 => self.reshape(scalar, &fixed(shape)),
            Some(Source::Element(vector, index)) => self.pick(vector, wire(Dim::from(index as i64))),
            None => {
                self.refuse(match dim.fault() {
                    Some(fault) => format!("a size here cannot be exported: {fault}"),
                    None => format!("the size `{dim}` cannot be exported: no input of the model has it as a size"),
                });
                self.stand_in(DType::I64, fixed(shape))
            }
        }
    }

    /// A scalar for `dim` after a substitution. Where the result is too large to be a dim, nodes compute it.
    pub(crate) fn substituted(&self, dim: &Dim, substitute: &dyn Fn(&Dim) -> Dim) -> Wire {
        let size = substitute(dim);
        match size.fault().and_then(|_| split(dim)) {
            Some((op, a, b)) => self.binary(op, self.substituted(&a, substitute), self.substituted(&b, substitute)),
            None => self.scalar(&size),
        }
    }
}
