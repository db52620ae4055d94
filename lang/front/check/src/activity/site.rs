//! Where a gradient is taken, among the blocks of its function.

use cg_ir::{Block, Function, Node, Op, with_stack};

use super::Request;

pub(super) struct Site<'a> {
    /// From the function's body inwards: each block, and the position of the node that is, or holds, the derivative.
    pub path: Vec<(&'a Block, usize)>,
    /// The position in `path` of the block that defines `x`.
    pub home: usize,
}

impl<'a> Site<'a> {
    pub fn of(function: &'a Function, request: &Request) -> Option<Site<'a>> {
        let is_asked = |node: &Node| {
            matches!(node.op, Op::Derivative { .. }) && node.span == request.at && node.inputs[1] == request.x
        };
        let mut path = path_outwards(&function.body, &is_asked)?;
        path.reverse();
        let defines_x = |&(block, end): &(&Block, usize)| {
            block.parameters.contains(&request.x) || block.nodes[..end].iter().any(|it| it.outputs.contains(&request.x))
        };
        Some(Site { home: path.iter().rposition(defines_x)?, path })
    }
}

fn path_outwards<'a>(block: &'a Block, is_wanted: &dyn Fn(&Node) -> bool) -> Option<Vec<(&'a Block, usize)>> {
    block.nodes.iter().enumerate().find_map(|(position, node)| {
        let mut path = match is_wanted(node) {
            true => Vec::new(),
            false => node.op.blocks().find_map(|inner| with_stack(|| path_outwards(inner, is_wanted)))?,
        };
        path.push((block, position));
        Some(path)
    })
}
