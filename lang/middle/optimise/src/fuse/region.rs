//! A run of nodes that may be fused with each other: how a rule looks at them, and how its fusion takes their place.

use std::mem;

use cg_ir::{BinaryOp, Block, Native, Node, Op, Primitive, UnaryOp, ValueId, with_stack};
use cg_kernels::Tensor;
use cg_types::{DType, Type};
use rustc_hash::FxHashMap;

use super::{Fusion, Rule};
use crate::Values;
use crate::effects;
use crate::simplify::evaluate;

/// How each value of the function is read.
pub struct Reads {
    counts: Vec<usize>,
    /// The output of the last node to read it.
    readers: Vec<Option<ValueId>>,
}

impl Reads {
    pub fn of(body: &Block, values: &Values) -> Reads {
        let mut reads = Reads { counts: vec![0; values.count()], readers: vec![None; values.count()] };
        reads.add(body);
        reads
    }

    fn add(&mut self, block: &Block) {
        for node in &block.nodes {
            for input in &node.inputs {
                self.counts[input.0 as usize] += 1;
                self.readers[input.0 as usize] = node.outputs.first().copied();
            }
            node.op.blocks().for_each(|inner| with_stack(|| self.add(inner)));
        }
        block.results.iter().for_each(|result| self.counts[result.0 as usize] += 1);
    }
}

pub struct Region<'a, 'c> {
    pub values: &'a mut Values<'c>,
    nodes: &'a [Node],
    reads: &'a Reads,
    /// The position of the node that makes each value, if it is a kernel that may move and is in no fusion yet.
    open: FxHashMap<ValueId, usize>,
    /// What the rule being tried needs computed first: each value, with its operation and inputs.
    prepared: Vec<(ValueId, Op, Vec<ValueId>)>,
}

impl<'a, 'c> Region<'a, 'c> {
    pub fn new(nodes: &'a [Node], reads: &'a Reads, values: &'a mut Values<'c>) -> Self {
        let is_open = |node: &Node| {
            matches!(node.op, Op::Primitive(_) | Op::Composite { .. }) && effects::of(node, values).is_silent()
        };
        let open = (0..nodes.len()).filter(|&at| is_open(&nodes[at])).map(|at| (nodes[at].outputs[0], at)).collect();
        Region { values, nodes, reads, open, prepared: Vec::new() }
    }

    /// For each node, what takes its place, if anything does. Later nodes are tried first, so that larger fusions win.
    pub fn rewrite(mut self, rules: &[Rule]) -> Vec<Option<Vec<Node>>> {
        let mut replacements = vec![None; self.nodes.len()];
        for &output in self.nodes.iter().rev().filter_map(|node| node.outputs.first()) {
            for rule in rules {
                self.prepared.clear();
                if self.open.contains_key(&output)
                    && let Some(fusion) = rule(&mut self, output).filter(|fusion| self.is_closed(fusion))
                {
                    self.replace(fusion, &mut replacements);
                }
            }
        }
        replacements
    }

    /// Whether nothing outside the fusion reads any of its parts but the last.
    fn is_closed(&self, fusion: &Fusion) -> bool {
        let last = fusion.parts.iter().max_by_key(|part| self.open[part]);
        let inside = || fusion.parts.iter().flat_map(|part| &self.nodes[self.open[part]].inputs);
        let mut needed = fusion.inputs.iter().chain(self.prepared.iter().flat_map(|(_, _, inputs)| inputs));
        let is_private = |part: &ValueId| inside().filter(|&input| input == part).count() == self.read_count(*part);
        fusion.parts.iter().all(|part| Some(part) == last || is_private(part))
            && !needed.any(|input| fusion.parts.contains(input))
    }

    fn replace(&mut self, fusion: Fusion, replacements: &mut [Option<Vec<Node>>]) {
        let positions: Vec<usize> = fusion.parts.iter().filter_map(|part| self.open.remove(part)).collect();
        let (costliest, last) = (&self.nodes[positions[0]], positions.iter().copied().fold(0, usize::max));
        positions.iter().for_each(|&position| replacements[position] = Some(Vec::new()));
        let fused = (
            self.nodes[last].outputs[0],
            Op::with_kernel("fused".into(), fusion.kernel, Block::default()),
            fusion.inputs,
        );
        let node = |(output, op, inputs)| Node {
            op,
            inputs,
            outputs: vec![output],
            inlined: costliest.inlined.clone(),
            ..*costliest
        };
        replacements[last] = Some(mem::take(&mut self.prepared).into_iter().chain([fused]).map(node).collect());
    }
}

/// Looking at nodes. Only those that may be fused are seen.
impl<'a> Region<'a, '_> {
    pub fn position(&self, value: ValueId) -> Option<usize> {
        self.open.get(&value).copied()
    }

    pub fn node(&self, value: ValueId) -> Option<&'a Node> {
        Some(&self.nodes[self.position(value)?])
    }

    pub fn primitive(&self, value: ValueId) -> Option<(&'a Primitive, &'a [ValueId])> {
        let node = self.node(value)?;
        if let Op::Primitive(primitive) = &node.op { Some((primitive, &node.inputs)) } else { None }
    }

    pub fn native(&self, value: ValueId) -> Option<(&'a Native, &'a [ValueId])> {
        let node = self.node(value)?;
        if let Op::Composite { kernel: Some(kernel), .. } = &node.op { Some((kernel, &node.inputs)) } else { None }
    }

    pub fn read_count(&self, value: ValueId) -> usize {
        self.reads.counts[value.0 as usize]
    }

    /// The output of the one node that reads a value, once.
    pub fn only_reader(&self, value: ValueId) -> Option<ValueId> {
        self.reads.readers[value.0 as usize]
            .filter(|reader| self.read_count(value) == 1 && self.open.contains_key(reader))
    }

    /// Only `f32` is fused. In other types, fusing would change where results round or overflow.
    pub fn is_f32(&self, value: ValueId) -> bool {
        self.values.dtype(value) == Some(DType::F32)
    }

    /// The values on the ways from `sources` to `result`, which is the first. Constants are not among them.
    pub fn between(&self, sources: &[ValueId], result: ValueId) -> Option<Vec<ValueId>> {
        let (mut parts, mut visited) = (vec![result], 0);
        while let Some(&part) = parts.get(visited) {
            for input in &self.node(part)?.inputs {
                if !sources.contains(input) && !parts.contains(input) && self.values.constant(*input).is_none() {
                    parts.push(*input);
                }
            }
            visited += 1;
        }
        Some(parts)
    }
}

/// Making the inputs of a fusion.
impl Region<'_, '_> {
    pub fn constant(&mut self, tensor: Tensor) -> ValueId {
        let (value, op) = self.values.define_constant(tensor);
        self.prepared.push((value, op, Vec::new()));
        value
    }

    pub fn scalar(&mut self, number: f32) -> ValueId {
        self.constant(Tensor::scalar(number))
    }

    pub fn compute(&mut self, primitive: Primitive, inputs: Vec<ValueId>, ty: Type) -> ValueId {
        let op = Op::Primitive(primitive);
        if let Some(tensor) = evaluate(&op, &inputs, &ty, self.values) {
            return self.constant(tensor);
        }
        let value = self.values.define(ty);
        self.prepared.push((value, op, inputs));
        value
    }

    pub fn negated(&mut self, x: ValueId) -> ValueId {
        self.compute(Primitive::Unary(UnaryOp::Neg), vec![x], self.values.type_of(x).clone())
    }

    pub fn combined(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> Option<ValueId> {
        let ty = self.values.reshaped(a, self.values.broadcast(&[a, b])?)?;
        Some(self.compute(Primitive::Binary(op), vec![a, b], ty))
    }

    /// What to multiply by in order to divide by `x`. There is nothing for a constant so small or so large that its
    /// reciprocal would lose digits.
    pub fn reciprocal(&mut self, x: ValueId) -> Option<ValueId> {
        if self.values.number(x).is_some_and(|number| !(number.recip() as f32).is_normal()) {
            return None;
        }
        let one = self.scalar(1.0);
        self.combined(BinaryOp::Div, one, x)
    }
}
