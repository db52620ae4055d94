//! Branches and loops, and taking back what has been built.

use std::mem;

use cg_ir::{Block, Op};
use cg_source::Code;
use cg_types::{Condition, DType, Dim, Facts, Relation, Type, VarKind};

use super::{Layout, Net, Origin, Wire};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BlockId(pub usize);

impl BlockId {
    pub const MAIN: BlockId = BlockId(0);
}

/// A block that is being built, and what is known of the sizes in it.
#[derive(Default)]
pub(super) struct Scope {
    pub block: Block,
    pub facts: Facts,
    pub assumptions: usize,
}

/// The body of a loop, before it has any nodes.
pub(crate) struct Body {
    pub block: BlockId,
    /// Counted from 0.
    pub step: Dim,
    pub carried: Vec<Wire>,
}

pub(crate) enum Until {
    Count(Dim),
    /// Two `bool`s: whether to make the first step, and, in the body, whether to make another.
    False {
        first: Wire,
        again: Wire,
    },
}

/// How far the net had got.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    wires: usize,
    nodes: usize,
    refusals: usize,
}

impl Net {
    /// A new block inside the one being built.
    pub(crate) fn block(&self) -> BlockId {
        let state = &mut *self.state.borrow_mut();
        let Scope { facts, assumptions, .. } = &state.blocks[state.innermost().0];
        state.blocks.push(Scope { facts: facts.clone(), assumptions: *assumptions, block: Block::default() });
        BlockId(state.blocks.len() - 1)
    }

    pub(crate) fn within<T>(&self, block: BlockId, build: impl FnOnce() -> T) -> T {
        self.state.borrow_mut().open.push(block);
        let built = build();
        self.state.borrow_mut().open.pop();
        built
    }

    /// Builds what cannot fail in the outermost block that has all of `inputs`, and so perhaps outside a loop.
    pub(super) fn hoisted<T>(&self, inputs: &[Wire], build: impl FnOnce() -> T) -> T {
        let blocks: Vec<BlockId> = inputs.iter().map(|input| self.state.borrow().wires[input.id].block).collect();
        let depth = self.state.borrow().open.iter().rposition(|block| blocks.contains(block)).unwrap_or(0);
        let inner = self.state.borrow_mut().open.split_off(depth + 1);
        let built = build();
        self.state.borrow_mut().open.extend(inner);
        built
    }

    /// Whether what is being built runs whenever the core does.
    pub(crate) fn is_unconditional(&self) -> bool {
        self.state.borrow().open.len() == 1
    }

    /// Its sizes are those that the block being built can compute.
    pub(crate) fn layout(&self, wire: Wire) -> Layout {
        let shape = self.shape(wire).into_iter().map(|size| self.reaches_dim(&size).then_some(size)).collect();
        Layout { dtype: wire.dtype, shape, is_list: matches!(self.state.borrow().wires[wire.id].ty, Type::List(..)) }
    }

    fn parameters(&self, block: BlockId, layouts: &[Layout]) -> Vec<Wire> {
        let state = &mut *self.state.borrow_mut();
        let wires: Vec<Wire> = layouts.iter().map(|it| state.define(it.clone(), Origin::Computed, block)).collect();
        state.blocks[block.0].block.parameters.extend(wires.iter().map(Wire::value));
        wires
    }

    fn close(&self, block: BlockId, results: &[Wire]) -> Block {
        let results = self.within(block, || results.iter().map(|&result| self.computed(result).value()).collect());
        Block { results, ..mem::take(&mut self.state.borrow_mut().blocks[block.0].block) }
    }

    /// Adds a branch or a loop. One that holds a guard runs even if nothing reads it.
    fn control(&self, op: Op, inputs: &[Wire], outputs: Vec<Layout>) -> Vec<Wire> {
        let mut has_guard = false;
        op.blocks().for_each(|block| block.walk(&mut |node| has_guard |= matches!(node.op, Op::Effect(_))));
        if outputs.is_empty() && !has_guard {
            return Vec::new();
        }
        let outputs = self.push(op, inputs, outputs);
        if let Some(first) = outputs.first() {
            self.state.borrow_mut().wires[first.id].is_kept |= has_guard;
        }
        outputs
    }

    /// Each arm has its block and its results.
    pub(crate) fn branch(&self, condition: Wire, arms: [(BlockId, Vec<Wire>); 2], outputs: Vec<Layout>) -> Vec<Wire> {
        let [then, otherwise] = arms.map(|(block, results)| self.close(block, &results));
        self.control(Op::If { then, otherwise }, &[condition], outputs)
    }

    pub(crate) fn body(&self, carried: &[Layout]) -> Body {
        let (block, step) = (self.block(), self.unknown());
        self.define_size(&step, self.parameters(block, &[Layout::tensor(DType::I64, Vec::new())])[0]);
        Body { block, step, carried: self.parameters(block, carried) }
    }

    /// Closes a body with its `next` values, and gives the last ones.
    pub(crate) fn repeat(&self, body: &Body, until: Until, initial: &[Wire], next: &[Wire]) -> Vec<Wire> {
        let layouts: Vec<Layout> = body.carried.iter().map(|&it| self.layout(it)).collect();
        match until {
            Until::Count(count) => {
                let range = [Dim::from(0), count, Dim::from(1)].map(|bound| self.scalar(&bound));
                self.control(Op::For { body: self.close(body.block, next) }, &[&range, initial].concat(), layouts)
            }
            Until::False { first, again } => {
                let (layouts, test) = ([vec![self.layout(first)], layouts].concat(), self.block());
                let condition = self.close(test, &self.parameters(test, &layouts)[..1]);
                // The flag takes the place of the step's number.
                self.parameters(body.block, &layouts[..1]);
                let mut body = self.close(body.block, &[&[again], next].concat());
                body.parameters.swap_remove(0);
                self.control(Op::While { condition, body }, &[&[first], initial].concat(), layouts).split_off(1)
            }
        }
    }

    /// A loop whose carried values keep their shapes.
    pub fn iterate(&self, count: &Dim, initial: &[Wire], step: impl FnOnce(&Dim, &[Wire]) -> Vec<Wire>) -> Vec<Wire> {
        let body = self.body(&initial.iter().map(|&it| self.layout(it)).collect::<Vec<_>>());
        let next = self.within(body.block, || {
            self.assume(Condition::new(body.step.clone(), Relation::Lt, count.clone()));
            step(&body.step, &body.carried)
        });
        self.repeat(&body, Until::Count(count.clone()), initial, &next)
    }

    /// Runs `attempt`, and forgets what it refused if it gives nothing.
    pub(crate) fn tentatively<T>(&self, attempt: impl FnOnce() -> Option<T>) -> Option<T> {
        let earlier = self.state.borrow().refusals.len();
        attempt().or_else(|| {
            self.state.borrow_mut().refusals.truncate(earlier);
            None
        })
    }

    pub(crate) fn mark(&self) -> Mark {
        let state = self.state.borrow();
        let nodes = state.blocks[state.innermost().0].block.nodes.len();
        Mark { wires: state.wires.len(), nodes, refusals: state.refusals.len() }
    }

    /// Forgets the guards since `mark`, and what was unsupported. The other nodes stay only if something reads them.
    pub(crate) fn abandon(&self, mark: Mark) {
        let state = &mut *self.state.borrow_mut();
        state.refusals.extract_if(mark.refusals.., |refusal| refusal.code == Code::Unsupported).for_each(drop);
        state.wires[mark.wires..].iter_mut().for_each(|info| info.is_kept = false);
        let block = state.innermost();
        state.blocks[block.0].block.nodes.extract_if(mark.nodes.., |node| node.outputs.is_empty()).for_each(drop);
    }

    /// Whether a tensor has been made since `mark` whose size follows from a loop's step, or from what a loop carries.
    pub(crate) fn has_changing_sizes(&self, mark: Mark) -> bool {
        let state = self.state.borrow();
        let is_of_loop = |wire: Wire| {
            wire.id >= mark.wires && state.blocks[state.wires[wire.id].block.0].block.parameters.contains(&wire.value())
        };
        let changes = |size: &Dim| {
            size.is_wildcard() || size.has_var(|var| self.source(var).is_some_and(|it| is_of_loop(it.wire())))
        };
        state.wires[mark.wires..].iter().flat_map(|info| &info.shape).any(changes)
    }

    /// Whether a size is better read from a tensor: it needs the nodes since `mark`, or is a formula of data.
    pub(crate) fn is_costly(&self, size: &Dim, mark: Mark) -> bool {
        let is_of_data = size.as_var().is_none() && size.has_var(|var| var.kind == VarKind::Integer);
        is_of_data || size.has_var(|var| self.source(var).is_none_or(|source| source.wire().id >= mark.wires))
    }
}
