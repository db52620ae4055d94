//! Hands several nodes to one kernel. A rule finds the parts, and the fused node runs where the last of them did.

mod attention;
mod chain;
mod channelwise;
mod epilogue;
mod idioms;
mod quantised;
mod region;

use std::mem;

use cg_ir::{Block, Native, Node, Op, Primitive, ValueId, with_stack};
use region::{Reads, Region};

use crate::{Values, dead};

struct Fusion {
    /// The outputs of the nodes that it replaces, that of the costliest first.
    parts: Vec<ValueId>,
    kernel: Native,
    inputs: Vec<ValueId>,
}

/// Looks for a fusion around the node that makes a value.
type Rule = fn(&mut Region, ValueId) -> Option<Fusion>;

/// Operations that are spelled out come first, before others take their parts.
const ROUNDS: [&[Rule]; 4] =
    [&[attention::recognise, idioms::norm, idioms::activation], &[quantised::fuse], &[epilogue::fuse], &[chain::fuse]];

pub fn fuse(body: &mut Block, values: &mut Values) {
    for rules in ROUNDS {
        let reads = Reads::of(body, values);
        apply(rules, body, &reads, values);
        dead::remove(body, values);
    }
}

fn apply(rules: &[Rule], block: &mut Block, reads: &Reads, values: &mut Values) {
    for inner in block.nodes.iter_mut().flat_map(|node| node.op.blocks_mut()) {
        with_stack(|| apply(rules, inner, reads, values));
    }
    let mut replacements = Vec::with_capacity(block.nodes.len());
    for nodes in block.nodes.split_inclusive(is_barrier) {
        replacements.extend(Region::new(nodes, reads, values).rewrite(rules));
    }
    for (node, replacement) in mem::take(&mut block.nodes).into_iter().zip(replacements) {
        match replacement {
            Some(nodes) => block.nodes.extend(nodes),
            None => block.nodes.push(node),
        }
    }
}

/// Whether it may update a tensor in place. A read of that tensor must not move past it, or it would make a copy.
fn is_barrier(node: &Node) -> bool {
    matches!(node.op, Op::Primitive(Primitive::Update(_) | Primitive::AddAt(_)))
        || matches!(node.op, Op::Call { .. } | Op::If { .. } | Op::For { .. } | Op::While { .. })
}
