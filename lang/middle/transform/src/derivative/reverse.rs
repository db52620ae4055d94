//! The sweep from `y` back to `x`.

mod construct;
mod control;
mod list;
mod tape;

use std::collections::BTreeMap;
use std::mem;

use cg_ir::rules::{self, Pullback};
use cg_ir::{Builder, Construct, Node, Op, Primitive, UnaryOp, ValueId};
use cg_source::{Code, Diagnostic};

use super::Derived;
use super::activity::Activity;
use super::cell::{self, Cell, cotangent_type};
use super::tangent::{self, Cotangents, has_tangent};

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

/// The cotangents of a sweep, as a derivative rule sees them.
struct Totals<'a> {
    activity: &'a Activity,
    cotangents: &'a mut BTreeMap<Cell, ValueId>,
}

impl Totals<'_> {
    /// `original` is a cell that gathers a cotangent.
    fn gather(&mut self, build: &mut Builder, original: &Cell, term: ValueId) {
        let term = build.retyped(term, cotangent_type(build.type_of(original.value), &original.slots));
        let total = self.cotangents.remove(original).map_or(term, |earlier| tangent::sum(build, earlier, term));
        self.cotangents.insert(original.clone(), total);
    }
}

impl rules::Cotangents for Totals<'_> {
    fn is_active(&self, value: ValueId) -> bool {
        self.activity.original(&Cell::whole(value)).is_some()
    }

    fn add(&mut self, build: &mut Builder, value: ValueId, term: ValueId) {
        self.gather(build, self.activity.original(&Cell::whole(value)).expect("the value is active"), term);
    }

    fn take(&mut self, value: ValueId) -> Option<ValueId> {
        self.cotangents.remove(self.activity.original(&Cell::whole(value))?)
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
                self.give(&cell, |this| tangent::cell_of(this.build, tangent, &ty, &cell.slots));
            }
        }
    }

    /// Emits the reverse of `nodes`, and changes them to provide what it reads.
    pub fn sweep(&mut self, nodes: &mut Vec<Node>) -> Derived<()> {
        let (outer, span, nofold) = (mem::take(&mut self.around), self.build.span, self.build.nofold);
        let inlined = self.build.inlined.clone();
        let mut swept = Vec::with_capacity(nodes.len());
        while let Some(mut node) = nodes.pop() {
            (self.build.span, self.build.nofold) = (node.span, nofold || node.nofold);
            self.build.inlined = node.inlined.clone().or_else(|| inlined.clone());
            self.node(&mut node)?;
            crate::inline::require_room(self.build, 0, span)?;
            let Around { before, after } = mem::take(&mut self.around);
            swept.extend(before.into_iter().chain([node]).chain(after).rev());
        }
        nodes.extend(swept.into_iter().rev());
        (self.around, self.build.span, self.build.nofold, self.build.inlined) = (outer, span, nofold, inlined);
        Ok(())
    }

    pub fn take_all(&mut self, value: ValueId) -> Cotangents {
        self.cotangents.extract_if(Cell::all_of(value), |_, _| true).map(|(cell, it)| (cell.slots, it)).collect()
    }

    fn node(&mut self, node: &mut Node) -> Derived<()> {
        match node.op.construct() {
            Some(&Construct::Vjp { rule }) => return self.by_given_rule(node, rule),
            Some(Construct::Recompute) => return self.recomputed(node),
            Some(Construct::Opened(_)) => return self.recomputed(node).map(|()| node.close_kernel()),
            Some(Construct::Comprehension) | None => {}
        }
        if let Op::Composite { kernel: None, body, .. } = &mut node.op {
            return self.sweep(&mut body.nodes);
        }
        if !node.outputs.iter().any(|&output| self.cotangents.range(Cell::all_of(output)).next().is_some()) {
            return Ok(());
        }
        let span = node.span;
        let refuse = |message: &str| Err(Diagnostic::new(Code::Unsupported, span, message).into());
        match &node.op {
            Op::If { .. } => return self.branch(node),
            Op::For { .. } | Op::While { .. } => return self.repetition(node),
            Op::Pack | Op::Repeat | Op::Element | Op::SetElement | Op::Append => self.list(node),
            Op::Host(graph) => {
                return refuse(&format!("a gradient cannot pass through `{}`, which is a Rust component", graph.name));
            }
            Op::Primitive(Primitive::Unary(UnaryOp::Sign)) if self.build.is_complex(node.inputs[0]) => {
                return refuse("a gradient cannot pass through the `sign` of a complex value; write `z / abs(z)`");
            }
            Op::Primitive(primitive) => self.by_rule(node, |back| primitive.pull_back(back)),
            Op::Composite { kernel: Some(kernel), .. } => self.by_rule(node, |back| {
                let derivative = kernel.derivative(&back.build.storage(back.output));
                back.give(back.inputs[0], derivative.expect("tracing opens the composites that have no derivative"));
            }),
            _ => return refuse("a gradient cannot pass through this, which has no derivative"),
        }
        Ok(())
    }

    /// For a node whose output is one tensor.
    fn by_rule(&mut self, node: &Node, rule: impl FnOnce(&mut Pullback)) {
        let (inputs, output, preamble) = (&node.inputs[..], node.outputs[0], &mut self.around.before);
        let cotangent = self.cotangents.remove(&Cell::whole(output)).expect("the output has a cotangent");
        let totals = &mut Totals { activity: self.activity, cotangents: &mut self.cotangents };
        rule(&mut Pullback { build: self.build, inputs, output, cotangent, preamble, totals });
    }

    /// Adds to a cell's cotangent, if it needs one.
    fn give(&mut self, cell: &Cell, term: impl FnOnce(&mut Self) -> ValueId) {
        let Some(original) = self.activity.original(cell) else { return };
        let term = term(self);
        Totals { activity: self.activity, cotangents: &mut self.cotangents }.gather(self.build, original, term);
    }

    /// Changes a part of a cell's cotangent, if it needs one. That costs only as much as the part is large.
    fn amend(&mut self, cell: &Cell, change: impl FnOnce(&mut Self, ValueId) -> ValueId) {
        let Some(original) = self.activity.original(cell) else { return };
        let earlier = self.cotangents.remove(original).unwrap_or_else(|| self.zeros_before(cell));
        self.give(cell, |this| change(this, earlier));
    }

    fn before<T>(&mut self, build: impl FnOnce(&mut Builder) -> T) -> T {
        self.build.within(&mut self.around.before, build)
    }

    fn zeros_before(&mut self, cell: &Cell) -> ValueId {
        self.before(|build| tangent::zeros(build, cell.value, &cell.slots))
    }
}
