//! The sweep from `y` back to `x`.

mod arrange;
mod control;
mod elementwise;
mod linear;
mod list;
mod native;
mod reduce;
mod tape;

use std::collections::BTreeMap;
use std::mem;

use cg_source::{Code, Diagnostic};
pub use native::has_rule;

use super::Derived;
use super::activity::Activity;
use super::build::Builder;
use super::cell::{self, Cell, cotangent_type};
use super::tangent::{Cotangents, has_tangent};
use crate::{BinaryOp, Node, Op, Primitive, UnaryOp, ValueId};

pub struct Reverse<'a> {
    build: &'a mut Builder,
    activity: &'a Activity,
    /// What each original cell has gathered so far. One that has nothing has zero.
    cotangents: BTreeMap<Cell, ValueId>,
    around: Around,
}

/// Nodes to go beside the one being reversed. Shapes are read there rather than in the sweep, which would keep whole
/// tensors alive, and on tapes, and from being updated in place.
#[derive(Default)]
struct Around {
    before: Vec<Node>,
    after: Vec<Node>,
}

/// A node with one tensor for its output, and that output's cotangent.
#[derive(Clone, Copy)]
struct Site<'a> {
    inputs: &'a [ValueId],
    output: ValueId,
    cotangent: ValueId,
}

/// Whether a primitive's output changes smoothly with the input at `position`, if both are floats.
pub fn has_slope(primitive: &Primitive, position: usize) -> bool {
    use UnaryOp::*;
    match primitive {
        Primitive::Unary(Sign | Floor | Ceil | Round | Imag) | Primitive::Binary(BinaryOp::FloorDiv) => false,
        Primitive::BitCast => false,
        Primitive::Pool { .. } => position == 0,
        Primitive::Windowed(inner) | Primitive::Adjoint { of: inner, .. } => {
            position == 0 || has_slope(inner, position - 1)
        }
        _ => true,
    }
}

impl<'a> Reverse<'a> {
    pub fn new(build: &'a mut Builder, activity: &'a Activity) -> Reverse<'a> {
        Reverse { build, activity, cotangents: BTreeMap::new(), around: Around::default() }
    }

    pub fn seed(&mut self, y: ValueId, tangent: ValueId) {
        let ty = self.build.type_of(y).clone();
        for cell in cell::cells(y, &ty) {
            if has_tangent(&ty, &cell.slots) {
                self.give(&cell, |this| this.build.cell_of(tangent, &ty, &cell.slots));
            }
        }
    }

    /// Emits the reverse of `nodes`, and changes them to provide what it reads.
    pub fn sweep(&mut self, nodes: &mut Vec<Node>) -> Derived<()> {
        let (outer, place, nofold) = (mem::take(&mut self.around), self.build.place, self.build.nofold);
        let mut swept = Vec::with_capacity(nodes.len());
        while let Some(mut node) = nodes.pop() {
            (self.build.place, self.build.nofold) = (node.place, nofold || node.nofold);
            self.node(&mut node)?;
            self.build.require_room(0, place)?;
            let Around { before, after } = mem::take(&mut self.around);
            swept.extend(before.into_iter().chain([node]).chain(after).rev());
        }
        nodes.extend(swept.into_iter().rev());
        (self.around, self.build.place, self.build.nofold) = (outer, place, nofold);
        Ok(())
    }

    pub fn take_all(&mut self, value: ValueId) -> Cotangents {
        self.cotangents.extract_if(Cell::all_of(value), |_, _| true).map(|(cell, it)| (cell.slots, it)).collect()
    }

    fn node(&mut self, node: &mut Node) -> Derived<()> {
        if !node.outputs.iter().any(|&output| self.cotangents.range(Cell::all_of(output)).next().is_some()) {
            return Ok(());
        }
        let place = node.place;
        let refuse = |message: &str| Err(Diagnostic::new(Code::Unsupported, place, message).into());
        match &node.op {
            Op::If { .. } => return self.branch(node),
            Op::For { .. } | Op::While { .. } => return self.repetition(node),
            Op::Pack | Op::Repeat | Op::Element | Op::SetElement | Op::Append => self.list(node),
            Op::Host(graph) => {
                return refuse(&format!("a gradient cannot pass through `{}`, which is a Rust component", graph.name));
            }
            _ if node.inputs.iter().chain(&node.outputs).any(|&value| self.build.is_complex(value)) => {
                return refuse("a gradient cannot pass through complex values");
            }
            Op::Primitive(primitive) => {
                let site = self.site(node);
                self.primitive(primitive, site);
            }
            Op::Native { kernel, .. } => {
                let site = self.site(node);
                self.native(kernel, site);
            }
            _ => return refuse("a gradient cannot pass through this, which has no derivative"),
        }
        Ok(())
    }

    fn site<'n>(&mut self, node: &'n Node) -> Site<'n> {
        let output = node.outputs[0];
        let cotangent = self.cotangents.remove(&Cell::whole(output)).expect("the output has a cotangent");
        Site { inputs: &node.inputs, output, cotangent }
    }

    fn primitive(&mut self, primitive: &Primitive, site: Site) {
        use Primitive::*;
        match primitive {
            Unary(op) => self.unary(*op, site),
            Binary(op) => self.binary(*op, site),
            Compact => self.give_to(site.inputs[0], |_| site.cotangent),
            Select => self.select(site),
            Cast => {
                self.give_to(site.inputs[0], |this| this.build.cast(site.cotangent, this.build.storage(site.inputs[0])))
            }

            Reduce { kind, axes, keepdims } => self.reduce(*kind, axes, *keepdims, site),
            Cofactors { .. } => self.cofactors(primitive, site),
            CumSum { axis } => self.cumulative_sum(*axis, site),

            Reshape | Broadcast | SumTo | Transpose(_) | SwapAxes(..) => self.rearrangement(primitive, site),
            Concat { axis } => self.concatenation(*axis, site),
            Stack { axis } => self.stack(*axis, site),
            Index(subscripts) => self.index(subscripts, site),
            Update(subscripts) => self.update(subscripts, site),
            AddAt(subscripts) => self.add_at(subscripts, site),

            Pad => self.pad(site),
            MatMul | TakeAlongAxis { .. } => self.multilinear(primitive, site),
            Conv { .. } | ConvTranspose { .. } | Pool { .. } | Windowed(_) => self.window(primitive, site),
            OrZero(product) => self.multilinear(product, site),
            Adjoint { of, operand } => self.adjoint(of, *operand, site),

            StopGradient
            | BitCast
            | Iota
            | Random(_)
            | ArgSort { .. }
            | TopK
            | NonZero
            | Shape { .. }
            | Size { .. }
            | LastPicks(_) => unreachable!("the output of {primitive:?} is never active"),
        }
    }

    /// Adds to a cell's cotangent, if it needs one.
    fn give(&mut self, cell: &Cell, term: impl FnOnce(&mut Self) -> ValueId) {
        let Some(original) = self.activity.original(cell) else { return };
        let term = term(self);
        let term = self.typed(term, original);
        let total = self.cotangents.remove(original).map_or(term, |earlier| self.build.sum(earlier, term));
        self.cotangents.insert(original.clone(), total);
    }

    fn give_to(&mut self, tensor: ValueId, term: impl FnOnce(&mut Self) -> ValueId) {
        self.give(&Cell::whole(tensor), term);
    }

    /// Changes a part of a cell's cotangent, if it needs one. That costs only as much as the part is large.
    fn amend(&mut self, cell: &Cell, change: impl FnOnce(&mut Self, ValueId) -> ValueId) {
        let Some(original) = self.activity.original(cell) else { return };
        let earlier = self.cotangents.remove(original).unwrap_or_else(|| self.zeros_before(cell));
        let changed = change(self, earlier);
        let changed = self.typed(changed, original);
        self.cotangents.insert(original.clone(), changed);
    }

    fn typed(&mut self, cotangent: ValueId, cell: &Cell) -> ValueId {
        self.build.retyped(cotangent, cotangent_type(self.build.type_of(cell.value), &cell.slots))
    }

    fn before<T>(&mut self, build: impl FnOnce(&mut Builder) -> T) -> T {
        self.build.within(&mut self.around.before, build)
    }

    fn zeros_before(&mut self, cell: &Cell) -> ValueId {
        self.before(|build| build.zeros(cell.value, &cell.slots))
    }

    /// The shape of an input.
    fn shape(&mut self, input: ValueId) -> ValueId {
        self.before(|build| build.shape(input))
    }

    /// Undoes the broadcasting of an input.
    fn summed_to(&mut self, term: ValueId, input: ValueId) -> ValueId {
        let shape = self.shape(input);
        self.build.like(Primitive::SumTo, vec![term, shape], input)
    }
}
