//! Finds what the outputs need, and drops the rest: nodes, and values that a loop carries or a branch gives for nothing.

use cg_onnx::SUBGRAPH_DEPTH;
use cg_source::{Code, Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::Block;
use super::{Attribute, BlockId, Info, Net, Node, Origin, State, Wire, too_early};
use crate::opset::Opset;

/// The first opset in which a sequence can pass through `If`, `Loop` and `Identity`.
const PASSING_SEQUENCES: i64 = 14;

/// A finished net. Its blocks list only the nodes that are needed.
pub struct Graphs {
    pub opset: Opset,
    pub wires: Vec<Info>,
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub inputs: Vec<Wire>,
}

impl Graphs {
    /// The first node that reads a stand-in, which a model cannot hold.
    pub fn gap(&self) -> Option<Span> {
        let is_stand_in =
            |input: &Wire| *input != Wire::OMITTED && matches!(self.wires[input.id].origin, Origin::Nowhere);
        let mut nodes = self.blocks.iter().flat_map(|block| &block.nodes).map(|&node| &self.nodes[node]);
        nodes.find(|node| node.call.inputs.iter().any(is_stand_in)).map(|node| node.site.span)
    }
}

impl Node {
    fn blocks(&self) -> Vec<BlockId> {
        let block = |(_, value): &(_, Attribute)| if let Attribute::Graph(block) = value { Some(*block) } else { None };
        self.call.attributes.iter().filter_map(block).collect()
    }
}

struct Needs<'a> {
    state: &'a State,
    /// The `Loop` of each body.
    owners: FxHashMap<BlockId, usize>,
    wires: Vec<bool>,
    nodes: Vec<bool>,
    pending: Vec<Wire>,
}

impl Needs<'_> {
    fn of(state: &State) -> Needs<'_> {
        let owned = |(index, node): (usize, &Node)| node.blocks().into_iter().map(move |block| (block, index));
        let mut needs = Needs {
            state,
            owners: state.nodes.iter().enumerate().flat_map(owned).collect(),
            wires: vec![false; state.wires.len()],
            nodes: vec![false; state.nodes.len()],
            pending: state.blocks[BlockId::MAIN.0].results.clone(),
        };
        needs.enter(BlockId::MAIN);
        while let Some(wire) = needs.pending.pop() {
            if !std::mem::replace(&mut needs.wires[wire.id], true) {
                needs.follow(wire);
            }
        }
        needs
    }

    fn enter(&mut self, block: BlockId) {
        let nodes = self.state.blocks[block.0].nodes.iter().map(|&node| &self.state.nodes[node]);
        self.pending.extend(nodes.filter(|node| node.site.is_kept).flat_map(|node| &node.outputs));
    }

    fn follow(&mut self, wire: Wire) {
        let state = self.state;
        match state.wires[wire.id].origin {
            Origin::Parameter(position @ 2..) => {
                let node = &state.nodes[self.owners[&state.wires[wire.id].block]];
                self.pending.push(node.outputs[position - 2]);
            }
            Origin::Output { node: index, position } => {
                let (node, is_new) = (&state.nodes[index], !std::mem::replace(&mut self.nodes[index], true));
                let (blocks, inputs) = (node.blocks(), &node.call.inputs);
                if node.call.op == "Loop" {
                    let results = &state.blocks[blocks[0].0].results;
                    self.pending.extend([inputs[0], inputs[1], results[0], results[1 + position]]);
                    self.pending.extend(inputs.get(2 + position));
                } else {
                    self.pending.extend(blocks.iter().map(|block| state.blocks[block.0].results[position]));
                    self.pending.extend(inputs);
                }
                blocks.into_iter().filter(|_| is_new).for_each(|block| self.enter(block));
            }
            _ => {}
        }
    }
}

/// Keeps the first `skipped` wires, and of the others those whose flag is set.
fn sift(wires: &mut Vec<Wire>, skipped: usize, flags: &[bool]) {
    let mut flags = std::iter::repeat_n(&true, skipped).chain(flags);
    wires.retain(|_| flags.next() == Some(&true));
}

/// The first branch or loop whose subgraphs would lie too deep for protobuf to read them.
fn too_deep(nodes: &[Node], blocks: &[Block], block: BlockId, depth: usize) -> Option<Diagnostic> {
    let own = blocks[block.0].nodes.iter().map(|&node| &nodes[node]);
    own.flat_map(|node| node.blocks().into_iter().map(move |inner| (node, inner))).find_map(|(node, inner)| {
        if depth < SUBGRAPH_DEPTH {
            return too_deep(nodes, blocks, inner, depth + 1);
        }
        let message =
            format!("this cannot be exported: a model's branches and loops nest at most {SUBGRAPH_DEPTH} deep");
        let help = "each `else if` is one level: test for half of the cases first, or choose with `where`";
        Some(Diagnostic::new(Code::LimitExceeded, node.site.span, message).help(help))
    })
}

impl Net {
    /// Fails with one refusal for each place that has any.
    pub fn finish(self, outputs: Vec<Wire>) -> Result<Graphs, Vec<Diagnostic>> {
        let outputs = outputs.into_iter().map(|output| self.computed(output)).collect();
        let mut state = self.state.into_inner();
        state.blocks[BlockId::MAIN.0].results = outputs;
        let Needs { wires: is_needed, nodes: is_run, .. } = Needs::of(&state);
        let State { wires, mut nodes, mut blocks, inputs, mut refusals, .. } = state;
        blocks.iter_mut().for_each(|block| block.nodes.retain(|&node| is_run[node]));

        for node in nodes.iter_mut().filter(|node| matches!(node.call.op, "Loop" | "If")) {
            let flags: Vec<bool> = node.outputs.iter().map(|output| is_needed[output.id]).collect();
            let is_loop = node.call.op == "Loop";
            for block in node.blocks() {
                sift(&mut blocks[block.0].results, is_loop.into(), &flags);
                sift(&mut blocks[block.0].parameters, 2, &flags);
            }
            sift(&mut node.call.inputs, 2, &flags);
            sift(&mut node.outputs, 0, &flags);
            if self.opset.0 < PASSING_SEQUENCES && node.outputs.iter().any(|output| wires[output.id].is_sequence) {
                let what = "a list, or what a gradient keeps of each step, that changes in a loop or a branch";
                refusals.push(too_early(self.opset, PASSING_SEQUENCES, what, node.site.span));
            }
        }
        refusals.extend(too_deep(&nodes, &blocks, BlockId::MAIN, 0));
        let mut seen = FxHashSet::<Span>::default();
        refusals.retain(|refusal| seen.insert(refusal.at));
        if refusals.is_empty() { Ok(Graphs { opset: self.opset, wires, nodes, blocks, inputs }) } else { Err(refusals) }
    }
}
