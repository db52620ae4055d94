//! Integers as dims: where each variable can be read, what is known of them, and the nodes that compute one.

use cg_ir::BinaryOp;
use cg_kernels::Tensor;
use cg_source::Name;
use cg_types::{Condition, DType, Dim, Operation, Owner, Relation, Var, VarKind, Verdict};
use rustc_hash::FxHashMap;

use super::{Attribute, BlockId, FOLLOWED, Net, Origin, Site, State, Wire, fixed};

/// The most conditions that a block assumes, since each makes a proof slower.
const ASSUMPTIONS: usize = 64;
/// No proof is tried about a dim of more operations. It would be slow, and only save a few nodes.
const PROVED_OPERATIONS: usize = 8;

fn operations(dim: &Dim) -> usize {
    use Operation::*;
    match dim.operation() {
        Ok(Add(a, b) | Sub(a, b) | Mul(a, b) | FloorDiv(a, b) | Minimum(a, b) | Maximum(a, b)) => {
            1 + operations(&a) + operations(&b)
        }
        _ => 0,
    }
}

#[derive(Clone, Copy)]
enum Source {
    Axis(Wire, usize),
    /// Of a scalar or a vector of `i64`s.
    Element(Wire, usize),
}

#[derive(Default)]
pub struct Table {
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

    pub fn unknown(&mut self) -> Dim {
        self.variable(None, VarKind::Size, None)
    }

    /// Has a new wire be the source of the sizes that lack one.
    pub fn locate_in(&mut self, wire: Wire, shape: &mut [Dim]) {
        for (axis, size) in shape.iter_mut().enumerate() {
            if size.fault().is_some() {
                *size = self.unknown();
            }
            if let Some(var) = size.as_var() {
                self.sources[var.index as usize].get_or_insert(Source::Axis(wire, axis));
            }
        }
    }
}

impl State {
    /// Whether it takes one of the wires from `first` on to compute it.
    pub(super) fn needs_wire_from(&self, dim: &Dim, first: usize) -> bool {
        dim.vars().iter().any(|var| match self.sizes.sources[var.index as usize] {
            Some(Source::Axis(wire, _) | Source::Element(wire, _)) => wire.id >= first,
            None => true,
        })
    }

    fn reaches_dim(&self, dim: &Dim) -> bool {
        dim.vars().iter().all(|var| match self.sizes.sources[var.index as usize] {
            Some(Source::Axis(wire, _) | Source::Element(wire, _)) => self.is_open(wire),
            None => false,
        })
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

    /// Whether the block being built can compute it.
    pub fn reaches_dim(&self, dim: &Dim) -> bool {
        self.state.borrow().reaches_dim(dim)
    }

    /// Whether `size` is a variable that has its value from this axis.
    pub fn is_read_from(&self, size: &Dim, wire: Wire, axis: usize) -> bool {
        matches!(size.as_var().and_then(|var| self.source(var)), Some(Source::Axis(a, b)) if (a, b) == (wire, axis))
    }

    pub fn reaches(&self, wire: Wire) -> bool {
        let state = self.state.borrow();
        match &state.wires[wire.id].origin {
            Origin::Sizes(dims) => dims.iter().all(|dim| state.reaches_dim(dim)),
            _ => state.is_open(wire),
        }
    }

    /// An `i64` tensor of these elements.
    pub fn sizes(&self, shape: &[usize], dims: &[Dim]) -> Wire {
        if let Some(values) = dims.iter().map(Dim::as_constant).collect::<Option<Vec<i64>>>() {
            return self.literal(Tensor::from_slice(shape, &values).expect("a few integers fit"));
        }
        let (state, key) = (&mut *self.state.borrow_mut(), (shape.to_vec(), dims.to_vec()));
        state.sizes.wires.get(&key).copied().unwrap_or_else(|| {
            let wire = state.define(DType::I64, fixed(shape), Origin::Sizes(dims.to_vec()), BlockId::MAIN);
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
        let wire = self.convert(wire, DType::I64);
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

    pub fn decide(&self, left: &Dim, relation: Relation, right: &Dim) -> Option<bool> {
        if operations(&(left - right)) > PROVED_OPERATIONS {
            return None;
        }
        let state = self.state.borrow();
        let facts = &state.blocks[state.innermost().0].facts;
        match facts.prove(&Condition::new(left.clone(), relation, right.clone())) {
            Verdict::True => Some(true),
            Verdict::False => Some(false),
            Verdict::Unknown => None,
        }
    }

    pub fn are_equal(&self, a: &Dim, b: &Dim) -> bool {
        a == b || self.decide(a, Relation::Eq, b) == Some(true)
    }

    pub fn is_at_least(&self, dim: &Dim, least: i64) -> bool {
        self.decide(dim, Relation::Ge, &Dim::from(least)) == Some(true)
    }

    /// For the rest of the block. It is what a guard has checked, or the model takes on trust.
    pub fn assume(&self, condition: Condition) {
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
        let Origin::Sizes(dims) = self.state.borrow().wires[wire.id].origin.clone() else { return wire };
        let site = self.site();
        self.move_to(Site { is_kept: false, ..site.clone() });
        let computed = match wire.rank {
            0 => self.compute(&dims[0], 0),
            1 => self.compute_vector(&dims),
            _ => self.op("Reshape", &[self.vector(&dims), self.vector(&self.shape(wire))], &[], self.shape(wire)),
        };
        self.move_to(site);
        computed
    }

    fn compute_vector(&self, dims: &[Dim]) -> Wire {
        if let Some(Source::Axis(wire, _)) = dims.iter().find_map(|dim| self.source(dim.as_var()?))
            && self.shape(wire) == dims
        {
            return self.shape_node(wire);
        }
        let runs = dims.chunk_by(|a, b| a.as_constant().is_some() && b.as_constant().is_some());
        let part =
            |run: &[Dim]| if run[0].as_constant().is_some() { self.vector(run) } else { self.compute(&run[0], 1) };
        match &runs.map(part).collect::<Vec<_>>()[..] {
            [only] => *only,
            parts => self.op("Concat", parts, &[Attribute::axis(0)], fixed(&[dims.len()])),
        }
    }

    fn source(&self, var: &Var) -> Option<Source> {
        self.state.borrow().sizes.sources[var.index as usize]
    }

    fn shape_node(&self, wire: Wire) -> Wire {
        self.query("Shape", &[wire], &[], DType::I64, fixed(&[wire.rank]))
    }

    /// As a scalar or as a vector of one element, by `rank`.
    fn compute(&self, dim: &Dim, rank: usize) -> Wire {
        let shape = &[1][..rank];
        let element = |vector, index: usize| {
            let index = self.sizes(shape, &[Dim::from(index as i64)]);
            self.op("Gather", &[vector, index], &[], fixed(shape))
        };
        let variable = |var: &Var| match self.source(var) {
            Some(Source::Axis(wire, axis)) => element(self.shape_node(wire), axis),
            Some(Source::Element(scalar, _)) if scalar.rank == 0 => self.reshape(scalar, &fixed(shape)),
            Some(Source::Element(vector, index)) => element(vector, index),
            None => {
                self.refuse(format!("the size `{var}` cannot be exported: no input of the model has it as a size"));
                self.stand_in(DType::I64, fixed(shape))
            }
        };
        self.evaluate(dim, shape, &variable, &|a, b| self.is_at_least(a, 0) && self.is_at_least(b, 0))
    }

    /// Computes a dim one operation at a time, given the wire of each variable.
    pub fn evaluate(
        &self,
        dim: &Dim,
        shape: &[usize],
        variable: &dyn Fn(&Var) -> Wire,
        are_natural: &dyn Fn(&Dim, &Dim) -> bool,
    ) -> Wire {
        let (op, a, b) = match dim.operation() {
            Ok(Operation::Constant(_)) => return self.sizes(shape, std::slice::from_ref(dim)),
            Ok(Operation::Var(var)) => return variable(&var),
            Ok(Operation::Add(a, b)) => (BinaryOp::Add, a, b),
            Ok(Operation::Sub(a, b)) => (BinaryOp::Sub, a, b),
            Ok(Operation::Mul(a, b)) => (BinaryOp::Mul, a, b),
            Ok(Operation::FloorDiv(a, b)) if are_natural(&a, &b) => (BinaryOp::Div, a, b),
            Ok(Operation::FloorDiv(a, b)) => (BinaryOp::FloorDiv, a, b),
            Ok(Operation::Minimum(a, b)) => (BinaryOp::Minimum, a, b),
            Ok(Operation::Maximum(a, b)) => (BinaryOp::Maximum, a, b),
            Err(fault) => {
                self.refuse(format!("a size here cannot be exported: {fault}"));
                return self.stand_in(DType::I64, fixed(shape));
            }
        };
        let [a, b] = [a, b].map(|operand| self.computed(self.evaluate(&operand, shape, variable, are_natural)));
        self.lower_binary(op, a, b)
    }
}
