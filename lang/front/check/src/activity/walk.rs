//! One pass backwards over a function. Where it cannot tell, it lets the gradient through, so no warning is false.

use std::mem;

use cg_ir::{Block, Construct, Function, Node, Op, Primitive, ValueId, with_stack};
use cg_source::ItemId;
use cg_types::Type;
use rustc_hash::FxHashMap;

use super::demand::{Demand, Passage};
use super::obstacle::Obstacles;
use super::{Activity, activity};
use crate::db::Db;

pub(super) struct Walk<'a> {
    db: &'a dyn Db,
    function: &'a Function,
    obstacles: Obstacles,
    demands: FxHashMap<ValueId, Demand>,
    activity: Activity,
}

/// What a walk had found when it was set aside.
pub(super) struct Found(FxHashMap<ValueId, Demand>, Activity);

impl<'a> Walk<'a> {
    /// One that has passed no node yet.
    pub fn new(
        db: &'a dyn Db,
        id: ItemId,
        function: &'a Function,
        start: impl IntoIterator<Item = (ValueId, Demand)>,
    ) -> Walk<'a> {
        let obstacles = Obstacles::of(db, id, function);
        let mut walk = Walk { db, function, obstacles, demands: FxHashMap::default(), activity: Activity::default() };
        start.into_iter().for_each(|(value, demand)| _ = walk.add(value, &demand));
        walk
    }

    /// `None` if the gradient meets a mistake, past which nothing is known.
    pub fn back_from(
        db: &'a dyn Db,
        id: ItemId,
        function: &'a Function,
        start: impl IntoIterator<Item = (ValueId, Demand)>,
    ) -> Option<Walk<'a>> {
        let mut walk = Walk::new(db, id, function, start);
        walk.block(&function.body)?;
        Some(walk)
    }

    pub fn at(&self, value: ValueId) -> &Demand {
        self.demands.get(&value).unwrap_or(&Demand::NOTHING)
    }

    /// Removes and gives the demand on a value.
    pub fn take(&mut self, value: ValueId) -> Demand {
        self.demands.remove(&value).unwrap_or_default()
    }

    /// Starts afresh, until [`Walk::resume`].
    pub fn set_aside(&mut self, start: Vec<(ValueId, Demand)>) -> Found {
        let found = Found(mem::take(&mut self.demands), mem::take(&mut self.activity));
        start.into_iter().for_each(|(value, demand)| _ = self.add(value, &demand));
        found
    }

    /// Restores `earlier`. With `keeps`, the findings since then are merged in.
    pub fn resume(&mut self, earlier: Found, keeps: bool) {
        let (demands, reach) =
            (mem::replace(&mut self.demands, earlier.0), mem::replace(&mut self.activity, earlier.1));
        if keeps {
            demands.into_iter().for_each(|(value, demand)| _ = self.add(value, &demand));
            self.activity.add(&reach);
        }
    }

    pub fn into_activity(self) -> Activity {
        let parameters = self.function.body.parameters.iter().map(|&value| self.at(value).clone()).collect();
        Activity { parameters, ..self.activity }
    }

    fn add(&mut self, value: ValueId, demand: &Demand) -> bool {
        *demand != Demand::NOTHING && self.demands.entry(value).or_default().add(demand)
    }

    /// Adds the demand on each value in `from` to its counterpart in `to`. Gives whether anything changed.
    pub fn pass(&mut self, from: &[ValueId], to: &[ValueId]) -> bool {
        from.iter().zip(to).fold(false, |changed, (&from, &to)| self.add(to, &self.at(from).clone()) | changed)
    }

    pub fn block(&mut self, block: &Block) -> Option<()> {
        with_stack(|| block.nodes.iter().rev().try_for_each(|node| self.node(node)))
    }

    pub fn node(&mut self, node: &Node) -> Option<()> {
        let mut any = Demand::NOTHING;
        node.outputs.iter().for_each(|&output| _ = any.add(&Demand::Whole(self.at(output).best().clone())));
        // A block is walked whatever is asked of it, as the gradient may start inside.
        match &node.op {
            op if let Some(Construct::Vjp { .. }) = op.construct() => {
                node.inputs[1..].iter().for_each(|&port| _ = self.add(port, &any));
                // Only a gradient that starts inside it is asked of its body.
                op.blocks().try_for_each(|body| self.block(body))
            }
            Op::Composite { body, .. } => self.arms(node, &[body]),
            Op::If { then, otherwise } => {
                self.add(node.inputs[0], &any);
                self.arms(node, &[then, otherwise])
            }
            Op::For { body } => {
                node.inputs[..3].iter().for_each(|&bound| _ = self.add(bound, &any));
                self.repeat(node, &node.inputs[3..], &[body])
            }
            Op::While { condition, body } => {
                condition.results.iter().for_each(|&test| _ = self.add(test, &any));
                self.repeat(node, &node.inputs, &[body, condition])
            }
            _ if any == Demand::NOTHING => Some(()),
            _ => self.step(node, &self.at(node.outputs[0]).clone(), &any),
        }
    }

    fn arms(&mut self, node: &Node, blocks: &[&Block]) -> Option<()> {
        blocks.iter().try_for_each(|block| {
            self.pass(&node.outputs, &block.results);
            self.block(block)
        })
    }

    /// A loop, whose body is the first of `blocks`. It may run any number of times, or never.
    fn repeat(&mut self, node: &Node, initial: &[ValueId], blocks: &[&Block]) -> Option<()> {
        let next = &blocks[0].results;
        // A body with a mistake in it has lost its results.
        if next.len() != initial.len() {
            return None;
        }
        self.pass(&node.outputs, next);
        self.pass(&node.outputs, initial);
        loop {
            let mut changed = false;
            for block in blocks {
                self.block(block)?;
                let carried = &block.parameters[block.parameters.len() - initial.len()..];
                self.pass(carried, initial);
                changed |= self.pass(carried, next);
            }
            if !changed {
                return Some(());
            }
        }
    }

    /// A node with no blocks. `asked` is the demand on its output, and `any` the best passage in that.
    fn step(&mut self, node: &Node, asked: &Demand, any: &Demand) -> Option<()> {
        let (function, inputs) = (self.function, &node.inputs);
        let slot_count = |value: ValueId| match function.type_of(value) {
            Type::Record(record) => record.slots.len(),
            _ => 0,
        };
        let past = |input: usize, demand: &Demand| match self.obstacles.between(node, input) {
            Some(obstacle) => demand.past(obstacle),
            None => demand.clone(),
        };
        let demands: Vec<Demand> = match &node.op {
            Op::Length | Op::Primitive(Primitive::Shape(_) | Primitive::Size(_)) => Vec::new(),
            Op::Host(_) if !super::component::enters(function.type_of(node.outputs[0]), asked) => Vec::new(),
            Op::Retype | Op::Detach => vec![past(0, asked)],
            Op::Slot(index) => {
                let part = past(0, asked);
                self.demands.entry(inputs[0]).or_default().slot_mut(*index, slot_count(inputs[0])).add(&part);
                Vec::new()
            }
            Op::SetSlot(index) => {
                let mut kept = asked.clone();
                let replaced = mem::take(kept.slot_mut(*index, slot_count(inputs[0])));
                vec![kept, past(1, &replaced)]
            }
            Op::Pack => match function.type_of(node.outputs[0]) {
                Type::Record(record) if record.slots.len() == inputs.len() => {
                    (0..inputs.len()).map(|index| past(index, asked.slot(index))).collect()
                }
                Type::List(_, length) if !inputs.is_empty() || length.as_constant().is_none_or(|it| it == 0) => {
                    vec![asked.clone(); inputs.len()]
                }
                // It stands in for the value of a `let` that failed.
                _ => return None,
            },
            Op::Repeat | Op::Element => vec![asked.clone(), any.clone()],
            Op::SetElement => vec![asked.clone(), any.clone(), asked.clone()],
            Op::Append => vec![asked.clone(); 2],
            Op::Global(global) => {
                self.activity.globals.entry(*global).or_default().add(asked);
                Vec::new()
            }
            Op::Call { callee, .. } => {
                let inner = activity(self.db, *callee, vec![asked.clone()]).as_ref()?;
                self.activity.add(inner);
                inner.parameters.clone()
            }
            // It is computed from its seed and from what `y` is computed from, which need not be all of `x`.
            Op::Derivative { .. } => vec![any.clone(), Demand::NOTHING, any.clone()],
            op => {
                self.activity.is_open_ended |= *op == Op::Unbound && *any == Demand::Whole(Passage::Open);
                (0..inputs.len()).map(|index| past(index, any)).collect()
            }
        };
        inputs.iter().zip(&demands).for_each(|(&input, demand)| _ = self.add(input, demand));
        Some(())
    }
}
