//! Moves out of a loop what is the same at every step.

use std::mem;

use cg_ir::rules::Effects;
use cg_ir::{Block, Node, Op, ValueId, with_stack};
use rustc_hash::FxHashSet;

use crate::effects;
use crate::{Values, shapes};

/// A tensor of more elements is not made on the chance that a loop will run.
const SPECULATED_ELEMENTS: usize = 1 << 24;

pub fn invariants(block: &mut Block, values: &Values) {
    if block.nodes.iter().all(|node| node.op.blocks().all(|inner| inner.nodes.is_empty())) {
        return;
    }
    for mut node in mem::take(&mut block.nodes) {
        node.op.blocks_mut().for_each(|inner| with_stack(|| invariants(inner, values)));
        match &mut node.op {
            Op::For { body } => {
                block.nodes.extend(take_invariants(body, values.loop_runs(&node.inputs) == Some(true), values));
            }
            Op::While { condition, body } => {
                block.nodes.extend(take_invariants(condition, true, values));
                block.nodes.extend(take_invariants(body, false, values));
            }
            _ => {}
        }
        block.nodes.push(node);
    }
}

/// What may fail leaves only a block that is sure to run, and overtakes no effect and no other failure.
fn take_invariants(block: &mut Block, is_sure_to_run: bool, values: &Values) -> Vec<Node> {
    let mut varying: FxHashSet<ValueId> = block.parameters.iter().copied().collect();
    let mut is_next_to_run = is_sure_to_run;
    let is_large = |&output: &ValueId| values.shape(output).and_then(shapes::count) > Some(SPECULATED_ELEMENTS);
    let leaves = |node: &mut Node| {
        let effects = effects::of(node, values);
        let is_free = match effects {
            Effects::None => is_sure_to_run || !node.outputs.iter().any(is_large),
            Effects::Guarded | Effects::MayFail => is_next_to_run,
            Effects::Observable => false,
        };
        let is_simple = !matches!(node.op, Op::If { .. } | Op::For { .. } | Op::While { .. });
        let leaves = is_free && is_simple && !node.inputs.iter().any(|input| varying.contains(input));
        if !leaves {
            varying.extend(&node.outputs);
            is_next_to_run &= effects.is_silent();
        }
        leaves
    };
    block.nodes.extract_if(.., leaves).collect()
}
