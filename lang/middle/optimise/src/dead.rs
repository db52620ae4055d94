//! Drops the nodes whose outputs nothing reads, unless they might fail or have an effect.

use cg_ir::{Block, with_stack};

use crate::Values;
use crate::effects;

pub fn remove(body: &mut Block, values: &Values) {
    sweep(body, values, &mut vec![false; values.count()]);
}

fn sweep(block: &mut Block, values: &Values, is_read: &mut [bool]) {
    block.results.iter().for_each(|result| is_read[result.0 as usize] = true);
    block.nodes.reverse();
    block.nodes.retain_mut(|node| {
        let runs =
            node.outputs.iter().any(|output| is_read[output.0 as usize]) || !effects::of(node, values).is_silent();
        if runs {
            node.inputs.iter().for_each(|input| is_read[input.0 as usize] = true);
            node.op.blocks_mut().for_each(|inner| with_stack(|| sweep(inner, values, is_read)));
        }
        runs
    });
    block.nodes.reverse();
}
