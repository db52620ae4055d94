//! Leaves out the branches that the solver has shown are never taken.

use cg_model::Solution;
use cg_onnx::{Block, Node, Op};

use crate::known::COPY;

/// `block` with each `If` whose outcome is known replaced by that branch.
pub fn with_known_branches_taken(block: Block, solution: &Solution) -> Block {
    let mut nodes = Vec::new();
    for mut node in block.nodes {
        match &mut node.op {
            Op::Loop(repeated) => {
                repeated.body = with_known_branches_taken(std::mem::take(&mut repeated.body), solution)
            }
            Op::If(branches) => {
                let is_checked = |branch: &Block| branch.results.iter().all(|id| solution.types.contains_key(id));
                let stated = node.inputs[0].and_then(|id| solution.elements.get(&id)?.first()?.as_constant());
                let unchecked = branches.iter().position(|branch| !is_checked(branch));
                let taken = stated.map(|truth| usize::from(truth == 0)).or(unchecked.map(|other| 1 - other));
                **branches = std::mem::take(&mut **branches).map(|branch| with_known_branches_taken(branch, solution));
                if let Some(branch) = taken.map(|taken| std::mem::take(&mut branches[taken])) {
                    nodes.extend(branch.nodes);
                    nodes.extend(branch.results.into_iter().zip(node.outputs).map(|(result, output)| Node {
                        title: node.title.clone(),
                        op: Op::Expression(COPY.to_owned()),
                        inputs: vec![Some(result)],
                        outputs: vec![output],
                    }));
                    continue;
                }
            }
            _ => {}
        }
        nodes.push(node);
    }
    Block { nodes, results: block.results }
}
