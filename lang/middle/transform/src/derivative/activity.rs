//! Which cells lie on a way from `x` to `y`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cg_ir::{Block, Builder, Construct, Node, Op, ValueId, with_stack};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{self, Cell};

pub struct Activity {
    /// For each cell that depends on `x`, or may, the first that held the same tensor. Packing, unpacking and renaming
    /// make no new one, so that they need no derivative and a cotangent is gathered in one place.
    originals: BTreeMap<Cell, Cell>,
    /// From an original cell to one that is computed from it.
    edges: Vec<(Cell, Cell)>,
    /// The edges inside each loop and branch, by its first output.
    inside: FxHashMap<ValueId, Range<usize>>,
    active: BTreeSet<Cell>,
}

impl Activity {
    pub fn new(
        build: &Builder,
        varied: &FxHashSet<ValueId>,
        stretches: &[Vec<Node>],
        (x, slots): (ValueId, &[usize]),
        y: ValueId,
    ) -> Activity {
        let (originals, edges, inside, active) = Default::default();
        let mut linker = Linker { build, varied, graph: Activity { originals, edges, inside, active } };
        let sources: Vec<Cell> = linker.cells(x).into_iter().filter(|cell| cell.slots.starts_with(slots)).collect();
        linker.graph.originals.extend(sources.iter().map(|cell| (cell.clone(), cell.clone())));
        stretches.iter().flatten().for_each(|node| linker.node(node));

        let graph = linker.graph;
        let ends = graph.originals.range(Cell::all_of(y)).map(|(_, original)| original);
        let reached = reachable(sources.iter(), graph.edges.iter().map(|(from, to)| (from, to)));
        let needed = reachable(ends, graph.edges.iter().map(|(from, to)| (to, from)));
        let active = reached.intersection(&needed).map(|&cell| cell.clone()).collect();
        Activity { active, ..graph }
    }

    /// The cell that gathers this one's cotangent, if it needs one.
    pub fn original(&self, cell: &Cell) -> Option<&Cell> {
        self.originals.get(cell).filter(|original| self.active.contains(original))
    }

    pub fn passes_through(&self, value: ValueId) -> bool {
        self.originals.range(Cell::all_of(value)).any(|(_, original)| self.active.contains(original))
    }

    /// The active cells that are a value's own.
    pub fn cells(&self, value: ValueId) -> impl Iterator<Item = &Cell> {
        self.active.range(Cell::all_of(value))
    }

    /// The cells from outside a loop or a branch whose cotangents its blocks add to.
    pub fn captured(&self, node: &Node) -> Vec<Cell> {
        let mut own = FxHashSet::<ValueId>::default();
        let mut parameters = |node: &Node| node.op.blocks().for_each(|block| own.extend(&block.parameters));
        parameters(node);
        node.op.blocks().for_each(|block| block.walk(&mut |inner| parameters(inner)));
        node.op.blocks().for_each(|block| block.walk(&mut |inner| own.extend(&inner.outputs)));
        let crosses = |(from, to): &&(Cell, Cell)| {
            !own.contains(&from.value) && self.active.contains(from) && self.active.contains(to)
        };
        let edges = self.edges[self.inside[&node.outputs[0]].clone()].iter().filter(crosses);
        edges.map(|(from, _)| from).collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }
}

fn reachable<'a>(
    starts: impl Iterator<Item = &'a Cell>,
    edges: impl Iterator<Item = (&'a Cell, &'a Cell)>,
) -> BTreeSet<&'a Cell> {
    let mut next: BTreeMap<&Cell, Vec<&Cell>> = BTreeMap::new();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(cell) = pending.pop() {
        reached.insert(cell);
        pending.extend(next.remove(cell).into_iter().flatten());
    }
    reached
}

struct Linker<'a> {
    build: &'a Builder,
    varied: &'a FxHashSet<ValueId>,
    graph: Activity,
}

impl Linker<'_> {
    fn cells(&self, value: ValueId) -> Vec<Cell> {
        if self.varied.contains(&value) { cell::cells(value, self.build.type_of(value)) } else { Vec::new() }
    }

    fn edge(&mut self, from: &Cell, to: &Cell) {
        self.graph.originals.insert(to.clone(), to.clone());
        self.graph.edges.extend(self.graph.originals.get(from).map(|from| (from.clone(), to.clone())));
    }

    /// Each cell of `to` is computed from the same one of `from`.
    fn link(&mut self, from: ValueId, to: ValueId) {
        self.cells(to).iter().for_each(|cell| self.edge(&cell.of(from), cell));
    }

    fn link_each(&mut self, from: &[ValueId], to: &[ValueId]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.link(from, to));
    }

    /// Each cell of `value` is the one that `held` gives for its slots.
    fn alias(&mut self, value: ValueId, held: impl Fn(&[usize]) -> (ValueId, Vec<usize>)) {
        for cell in self.cells(value) {
            let (value, slots) = held(&cell.slots);
            if let Some(original) = self.graph.originals.get(&Cell { value, slots }).cloned() {
                self.graph.originals.insert(cell, original);
            }
        }
    }

    fn block(&mut self, block: &Block, receivers: &[ValueId]) {
        with_stack(|| block.nodes.iter().for_each(|node| self.node(node)));
        self.link_each(&block.results, receivers);
    }

    fn node(&mut self, node: &Node) {
        let (inputs, outputs) = (&node.inputs[..], &node.outputs[..]);
        match &node.op {
            Op::If { then, otherwise } => self.nested(node, |this| {
                this.block(then, outputs);
                this.block(otherwise, outputs);
            }),
            Op::For { body } | Op::While { body, .. } => {
                let carried = &body.parameters[body.parameters.len() - outputs.len()..];
                self.link_each(&inputs[inputs.len() - outputs.len()..], carried);
                if let Op::While { condition, .. } = &node.op {
                    self.link_each(carried, &condition.parameters);
                    self.block(condition, &[]);
                }
                self.nested(node, |this| this.block(body, carried));
                self.link_each(carried, outputs);
            }
            op if let Some(Construct::Vjp { .. }) = op.construct() => self.operation(op, &inputs[1..], outputs[0]),
            Op::Composite { kernel: None, body, .. } => self.block(body, &[]),
            _ => outputs.iter().for_each(|&output| self.operation(&node.op, inputs, output)),
        }
    }

    fn nested(&mut self, node: &Node, link: impl FnOnce(&mut Self)) {
        let start = self.graph.edges.len();
        link(self);
        self.graph.inside.extend(node.outputs.first().map(|&first| (first, start..self.graph.edges.len())));
    }

    fn operation(&mut self, op: &Op, inputs: &[ValueId], output: ValueId) {
        if !self.varied.contains(&output) {
            return;
        }
        match op {
            Op::Retype | Op::Global(_) => self.alias(output, |slots| (inputs[0], slots.to_vec())),
            Op::Slot(index) => self.alias(output, |slots| (inputs[0], [&[*index], slots].concat())),
            Op::SetSlot(index) => self.alias(output, |slots| match slots[0] == *index {
                true => (inputs[1], slots[1..].to_vec()),
                false => (inputs[0], slots.to_vec()),
            }),
            Op::Pack if !self.build.is_list(output) => {
                self.alias(output, |slots| (inputs[slots[0]], slots[1..].to_vec()));
            }
            Op::Pack | Op::Repeat | Op::Element | Op::SetElement | Op::Append => {
                inputs.iter().for_each(|&input| self.link(input, output));
            }
            Op::Primitive(primitive) => {
                for (position, &input) in inputs.iter().enumerate() {
                    if primitive.is_differentiable(position) || self.build.is_complex(input) {
                        self.link(input, output);
                    }
                }
            }
            _ => {
                let (sources, targets) =
                    (Vec::from_iter(inputs.iter().flat_map(|&it| self.cells(it))), self.cells(output));
                sources.iter().for_each(|from| targets.iter().for_each(|to| self.edge(from, to)));
            }
        }
    }
}
