//! The graphs inside `If` and `Loop`.

use cg_types::{DType, Dim, Facts};

use super::{Attribute, Call, Net, Origin, State, Wire};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BlockId(pub usize);

impl BlockId {
    pub const MAIN: BlockId = BlockId(0);
}

#[derive(Default)]
pub struct Block {
    /// Of a loop: the step's number, whether to go on, and the carried values.
    pub parameters: Vec<Wire>,
    pub nodes: Vec<usize>,
    /// Of a loop: whether to go on, the carried values, and then those that are stacked.
    pub results: Vec<Wire>,
    pub(super) facts: Facts,
    pub(super) assumptions: usize,
    /// The output of its last guard.
    pub(super) token: Option<Wire>,
}

/// The type of a wire that is yet to be made.
#[derive(Clone)]
pub struct Layout {
    pub dtype: DType,
    /// `None` for a size that only the wire itself will tell.
    pub shape: Vec<Option<Dim>>,
    pub is_sequence: bool,
}

impl Layout {
    pub fn tensor(dtype: DType, shape: Vec<Dim>) -> Layout {
        Layout { dtype, shape: shape.into_iter().map(Some).collect(), is_sequence: false }
    }
}

impl State {
    pub(super) fn define_as(&mut self, layout: Layout, origin: Origin, block: BlockId) -> Wire {
        let shape = layout.shape.into_iter().map(|size| size.unwrap_or_else(|| self.sizes.unknown())).collect();
        let wire = self.define(layout.dtype, shape, origin, block);
        self.wires[wire.id].is_sequence = layout.is_sequence;
        wire
    }

    /// The block for a new node. Some that cannot fail are moved out of any loop that they do not depend on.
    pub(super) fn home_of(&self, call: &Call) -> BlockId {
        let defines_input = |block: &&BlockId| call.inputs.iter().any(|input| self.wires[input.id].block == **block);
        match call.op {
            "Shape" | "SequenceConstruct" => *self.open.iter().rfind(defines_input).unwrap_or(&BlockId::MAIN),
            _ => self.innermost(),
        }
    }
}

/// The body of a loop, before it has any nodes.
pub struct Body {
    pub block: BlockId,
    /// Counted from 0.
    pub step: Dim,
    pub carried: Vec<Wire>,
}

impl Net {
    /// A new block inside the one being built.
    pub fn block(&self) -> BlockId {
        let state = &mut *self.state.borrow_mut();
        let Block { facts, assumptions, .. } = &state.blocks[state.innermost().0];
        state.blocks.push(Block { facts: facts.clone(), assumptions: *assumptions, ..Block::default() });
        BlockId(state.blocks.len() - 1)
    }

    pub fn within<T>(&self, block: BlockId, build: impl FnOnce() -> T) -> T {
        self.state.borrow_mut().open.push(block);
        let built = build();
        self.state.borrow_mut().open.pop();
        built
    }

    /// Whether what is being built runs whenever the model does.
    pub fn is_unconditional(&self) -> bool {
        self.state.borrow().open.len() == 1
    }

    /// Its sizes are those that the block being built can compute.
    pub fn layout(&self, wire: Wire) -> Layout {
        let shape = self.shape(wire).into_iter().map(|size| self.reaches_dim(&size).then_some(size)).collect();
        Layout { dtype: wire.dtype, shape, is_sequence: self.state.borrow().wires[wire.id].is_sequence }
    }

    /// A wire that the innermost block can give: ONNX wants a node of the block's own for each result.
    pub fn result(&self, wire: Wire, others: &[Wire]) -> Wire {
        let wire = self.computed(wire);
        let is_own = {
            let state = self.state.borrow();
            let info = &state.wires[wire.id];
            info.block == state.innermost() && matches!(info.origin, Origin::Output { .. })
        };
        if is_own && !others.contains(&wire) { wire } else { self.copy(wire) }
    }

    pub fn copy(&self, wire: Wire) -> Wire {
        self.node("Identity", &[wire], &[], vec![self.layout(wire)])[0]
    }

    fn close(&self, block: BlockId, results: &[Wire]) {
        let mut own = Vec::new();
        self.within(block, || results.iter().for_each(|&result| own.push(self.result(result, &own))));
        self.state.borrow_mut().blocks[block.0].results = own;
    }

    /// Each arm has its block and its results.
    pub fn branch(&self, condition: Wire, mut arms: [(BlockId, Vec<Wire>); 2], mut outputs: Vec<Layout>) -> Vec<Wire> {
        let is_guarded = arms.iter().any(|(block, _)| self.token(*block).is_some());
        if is_guarded {
            arms.iter_mut().for_each(|(block, results)| results.push(self.token_or_start(*block)));
            outputs.push(Layout::token());
        }
        if outputs.is_empty() {
            return Vec::new();
        }
        arms.iter().for_each(|(block, results)| self.close(*block, results));
        let [then, otherwise] = arms.map(|(block, _)| Attribute::Graph(block));
        let mut outputs = self.node("If", &[condition], &[("then_branch", then), ("else_branch", otherwise)], outputs);
        outputs.pop_if(|_| is_guarded).into_iter().for_each(|token| self.pass(token));
        outputs
    }

    pub fn body(&self, carried: &[Layout]) -> Body {
        let (block, step) = (self.block(), self.unknown());
        let counters = [DType::I64, DType::Bool].map(|dtype| Layout::tensor(dtype, Vec::new()));
        let mut state = self.state.borrow_mut();
        let define =
            |(position, layout): (_, &Layout)| state.define_as(layout.clone(), Origin::Parameter(position), block);
        let parameters: Vec<Wire> = counters.iter().chain(carried).enumerate().map(define).collect();
        state.blocks[block.0].parameters = parameters.clone();
        drop(state);
        self.define_size(&step, parameters[0]);
        Body { block, step, carried: parameters[2..].to_vec() }
    }

    /// Closes a body with its `next` values, and gives the last ones.
    pub fn repeat(&self, body: &Body, until: Until, initial: &[Wire], next: &[Wire]) -> Vec<Wire> {
        let Some(token) = self.token(body.block) else { return self.loop_node(body, until, initial, next) };
        let mut state = self.state.borrow_mut();
        let parameter = state.define_as(Layout::token(), Origin::Parameter(2 + initial.len()), body.block);
        state.blocks[body.block.0].parameters.push(parameter);
        drop(state);
        let body =
            Body { block: body.block, step: body.step.clone(), carried: [&body.carried[..], &[parameter]].concat() };
        let (initial, next) = ([initial, &[self.integers(&[0])]].concat(), [next, &[token]].concat());
        let mut outputs = self.loop_node(&body, until, &initial, &next);
        outputs.pop().into_iter().for_each(|token| self.pass(token));
        outputs
    }

    fn loop_node(&self, body: &Body, until: Until, initial: &[Wire], next: &[Wire]) -> Vec<Wire> {
        if initial.is_empty() {
            return Vec::new();
        }
        let (count, first, again) = match until {
            Until::Count(count) => {
                let unchanged = self.state.borrow().blocks[body.block.0].parameters[1];
                (self.scalar(&count), self.integer(DType::Bool, 1), unchanged)
            }
            Until::False { first, again } => (Wire::OMITTED, first, again),
        };
        // A sequence that only gains one tensor of a steady shape at each step is also given as a stack, which takes
        // linear time. Whichever of the two is not read is dropped.
        let stackable = |position: usize| {
            self.producer(initial[position], "SequenceEmpty")?;
            let [earlier, element] = self.producer(next[position], "SequenceInsert")?.inputs[..] else { return None };
            let is_steady = self.layout(element).shape.iter().all(Option::is_some);
            (earlier == body.carried[position] && is_steady).then_some((position, element))
        };
        let (positions, elements): (Vec<usize>, Vec<Wire>) = (0..initial.len()).filter_map(stackable).unzip();
        self.close(body.block, &[&[again], next, &elements].concat());

        // With no steps, a runtime cannot know the other sizes of a stack.
        let stack = |it: &Wire| Layout { dtype: it.dtype, shape: vec![None; it.rank + 1], is_sequence: false };
        let layouts = body.carried.iter().map(|&it| self.layout(it)).chain(elements.iter().map(stack)).collect();
        let inputs = [&[count, first], initial].concat();
        let mut outputs = self.node("Loop", &inputs, &[("body", Attribute::Graph(body.block))], layouts);
        for (position, stack) in positions.into_iter().zip(outputs.split_off(initial.len())) {
            outputs[position] = self.unstacked(stack, self.layout(outputs[position]));
        }
        outputs
    }

    /// A loop whose carried values keep their shapes.
    pub fn iterate(&self, count: &Dim, initial: &[Wire], step: impl FnOnce(&Dim, &[Wire]) -> Vec<Wire>) -> Vec<Wire> {
        let body = self.body(&initial.iter().map(|&it| self.layout(it)).collect::<Vec<_>>());
        let next = self.within(body.block, || step(&body.step, &body.carried));
        self.repeat(&body, Until::Count(count.clone()), initial, &next)
    }
}

pub enum Until {
    Count(Dim),
    /// Two `bool`s: whether to make the first step, and, in the body, whether to make another.
    False {
        first: Wire,
        again: Wire,
    },
}
