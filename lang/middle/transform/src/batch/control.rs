//! Batching the nodes that have blocks.

use cg_ir::ops::Subscript;
use cg_ir::rules::{Effects, Input, Site};
use cg_ir::{Block, Builder, Construct, Native, Node, Op, Primitive, ValueId};
use cg_types::Type;

use super::{Batcher, form};

/// Whether it is safe to run a block for the examples that did not choose it.
fn is_harmless(block: &Block, build: &Builder) -> bool {
    block.nodes.iter().all(|node| {
        let shapes = || node.inputs.iter().map(|&input| build.type_of(input).as_tensor().map(|tensor| &tensor.shape));
        match (&node.op, shapes().collect::<Option<Vec<_>>>()) {
            (Op::Constant(_) | Op::Retype | Op::Detach | Op::Slot(_) | Op::Pack, _) => true,
            (Op::Dim(dim), _) => dim.as_constant().is_some(),
            (Op::If { .. } | Op::Composite { kernel: None, .. }, _) => {
                node.op.blocks().all(|inner| is_harmless(inner, build))
            }
            (Op::Composite { kernel: Some(kernel), .. }, Some(shapes)) => kernel.effects(&shapes) == Effects::None,
            (Op::Primitive(primitive), Some(shapes)) => {
                let input = |(shape, &value): (&cg_types::Shape, &ValueId)| Input {
                    dtype: build.storage(value).dtype(),
                    ..shape.clone().into()
                };
                let inputs = Vec::from_iter(shapes.into_iter().zip(&node.inputs).map(input));
                primitive.effects(&Site { primitive, inputs: &inputs, output: build.extents(node.outputs[0]) })
                    == Effects::None
            }
            _ => false,
        }
    })
}

impl Batcher<'_> {
    pub(super) fn branch(&mut self, node: &Node, arms: [&Block; 2]) -> Option<()> {
        if self.varies(&node.inputs[0]) {
            return self.selection(node, arms);
        }
        let mut blocks = Vec::new();
        for arm in arms {
            blocks.push(Block { nodes: self.nested(|this| this.nodes(&arm.nodes))?.0, ..arm.clone() });
        }
        let mut outputs = node.outputs.clone();
        for (position, output) in outputs.iter_mut().enumerate() {
            let results = arms.map(|arm| arm.results[position]);
            self.ranks.join(*output, results, self.build);
            if results.iter().any(|result| self.varies(result)) {
                for (block, result) in blocks.iter_mut().zip(results) {
                    let (nodes, batch) = self.nested(|this| this.each(result))?;
                    block.nodes.extend(nodes);
                    block.results[position] = batch;
                }
                *output = self.define_batch(*output);
            }
        }
        let [then, otherwise] = blocks.try_into().ok()?;
        self.build.extend([Node { op: Op::If { then, otherwise }, outputs, ..node.clone() }]);
        Some(())
    }

    /// A new value that is the batch of `value`.
    fn define_batch(&mut self, value: ValueId) -> ValueId {
        let batch = self.build.define(form::batched(&self.ty(value)));
        self.set(value, batch);
        batch
    }

    /// The examples differ in their condition, so both arms run and each example picks its results.
    fn selection(&mut self, node: &Node, arms: [&Block; 2]) -> Option<()> {
        let is_open = |ty: &Type| {
            matches!(ty, Type::List(..)) || ty.as_tensor().is_some_and(|it| !Site::are_checked(&it.shape.0))
        };
        let has_one_shape = node.outputs.iter().all(|&output| !self.build.type_of(output).any(is_open));
        (has_one_shape && arms.iter().all(|arm| is_harmless(arm, self.build))).then_some(())?;
        arms.iter().try_for_each(|arm| self.nodes(&arm.nodes))?;
        let condition = self.each(node.inputs[0])?;
        for (position, &output) in node.outputs.iter().enumerate() {
            let results = arms.map(|arm| arm.results[position]);
            self.ranks.join(output, results, self.build);
            let (batches, ty) = ([self.each(results[0])?, self.each(results[1])?], self.ty(output));
            let picked = self.picked(condition, batches, &ty)?;
            self.set(output, picked);
        }
        Some(())
    }

    fn picked(&mut self, condition: ValueId, batches: [ValueId; 2], ty: &Type) -> Option<ValueId> {
        let (op, inputs) = match ty {
            Type::Tensor(tensor) => {
                let subscripts = [vec![Subscript::Whole], vec![Subscript::NewAxis; tensor.shape.rank()?]].concat();
                (
                    Op::Primitive(Primitive::Select),
                    vec![self.build.part(condition, subscripts, &[]), batches[0], batches[1]],
                )
            }
            Type::Record(record) => {
                let part = |(index, slot): (usize, &cg_types::Slot)| {
                    let parts = batches.map(|batch| self.build.slot(batch, index));
                    self.picked(condition, parts, &slot.ty)
                };
                (Op::Pack, record.slots.iter().enumerate().map(part).collect::<Option<_>>()?)
            }
            _ => return Some(batches[0]),
        };
        Some(self.build.emit(op, inputs, form::batched(ty)))
    }

    /// A loop that takes the same steps for all the examples. Its body is batched again whenever another carried value
    /// turns out to vary.
    pub(super) fn repetition(&mut self, node: &Node, body: &Block, condition: Option<&Block>) -> Option<()> {
        let (range, initial) = node.inputs.split_at(node.inputs.len() - node.outputs.len());
        let carried = &body.parameters[body.parameters.len() - initial.len()..];
        range.iter().all(|bound| !self.varies(bound)).then_some(())?;
        let (mut sources, mut next) = (initial, None);
        while next.is_none()
            || carried.iter().zip(sources).any(|(it, source)| self.varies(source) && !self.carried.contains(it))
        {
            let found = Vec::from_iter(
                carried.iter().zip(sources).filter(|(_, source)| self.varies(source)).map(|(&it, _)| it),
            );
            self.carried.extend(found);
            (sources, next) = (&body.results, Some(self.step(body, initial, carried, true)?));
        }
        let (mut inputs, mut outputs, next) = (range.to_vec(), Vec::new(), next?);
        let op = match condition {
            Some(test) => Op::While { condition: self.step(test, initial, carried, false)?, body: next },
            None => Op::For { body: next },
        };
        for (position, &output) in node.outputs.iter().enumerate() {
            self.ranks.join(output, [initial[position], body.results[position]], self.build);
            self.ranks.is_steady(carried[position], body.results[position], self.build).then_some(())?;
            let varies = self.carried.contains(&carried[position]);
            inputs.push(if varies { self.each(initial[position])? } else { initial[position] });
            outputs.push(if varies { self.define_batch(output) } else { output });
        }
        self.build.extend([Node { op, inputs, outputs, ..node.clone() }]);
        Some(())
    }

    /// A loop's body, or else its condition. `carried` are the body's parameters for the `initial` values.
    fn step(&mut self, block: &Block, initial: &[ValueId], carried: &[ValueId], is_body: bool) -> Option<Block> {
        let mut parameters = block.parameters.clone();
        let varying = Vec::from_iter(carried.iter().map(|it| self.carried.contains(it)));
        for ((parameter, &first), &varies) in
            parameters.iter_mut().rev().zip(initial.iter().rev()).zip(varying.iter().rev())
        {
            self.ranks.start(*parameter, first, self.build);
            if varies {
                *parameter = self.define_batch(*parameter);
            }
        }
        let (nodes, results) = self.nested(|this| {
            this.nodes(&block.nodes)?;
            let result = |(position, result): (usize, &ValueId)| match is_body {
                true if varying[position] => this.each(*result),
                true => Some(*result),
                false => (!this.varies(result)).then_some(*result),
            };
            block.results.iter().enumerate().map(result).collect()
        })?;
        Some(Block { parameters, nodes, results })
    }

    pub(super) fn composite(&mut self, node: &Node, kernel: Option<&Native>, body: &Block) -> Option<()> {
        let (mut nodes, ()) = self.nested(|this| this.nodes(&body.nodes))?;
        let output = node.outputs[0];
        if kernel.is_some() {
            self.ranks.join(output, [body.results[0]; 2], self.build);
        }
        // A rule need not be linear, so it sees each example's tangent even where the examples share the call.
        let mut has_rule = node.op.callee().is_some();
        body.walk(&mut |inner| has_rule |= inner.op.callee().is_some());
        if !has_rule && !body.captured().iter().chain(&node.inputs).any(|value| self.varies(value)) {
            self.build.extend([node.clone()]);
            return Some(());
        }
        let varying = Vec::from_iter(node.inputs.iter().map(|input| self.varies(input)));
        match (kernel.map(|kernel| kernel.batched(&varying)), node.op.construct(), &node.op) {
            (Some(Some(kernel)), _, Op::Composite { composite, .. }) => {
                let (last, result) = self.nested(|this| this.each(body.results[0]))?;
                nodes.extend(last);
                let input = |(&input, varies)| if varies { self.each(input) } else { Some(input) };
                let inputs = node.inputs.iter().zip(varying).map(input).collect::<Option<_>>()?;
                let op = Op::with_kernel(
                    composite.name.clone(),
                    kernel,
                    Block { parameters: Vec::new(), nodes, results: vec![result] },
                );
                let outputs = vec![self.define_batch(output)];
                self.build.extend([Node { op, inputs, outputs, ..node.clone() }]);
            }
            (Some(_), ..) => {
                self.build.extend(nodes);
                self.alias(output, body.results[0]);
            }
            // Its rule is for one example, and a derivative that comes later may need it.
            (None, Some(Construct::Vjp { .. }), _) => return self.with_rule(node, nodes),
            (None, Some(Construct::Recompute), Op::Composite { composite, .. }) => {
                let outer = self.build.swap_nodes(nodes);
                let result = self
                    .each(output)
                    .map(|batch| self.build.emit(Op::Retype, vec![batch], self.build.type_of(batch).clone()));
                let (nodes, outputs) = (self.build.swap_nodes(outer), vec![result?]);
                let body = Block { parameters: Vec::new(), nodes, results: outputs.clone() };
                self.set(output, outputs[0]);
                let op = Op::Composite { composite: composite.clone(), kernel: None, body };
                self.build.extend([Node { op, outputs, ..node.clone() }]);
            }
            (None, ..) => self.build.extend(nodes),
        }
        Some(())
    }

    /// The batched `body` gives the values. Each example then passes through a node that has only the rule.
    fn with_rule(&mut self, node: &Node, body: Vec<Node>) -> Option<()> {
        let (Op::Composite { composite, .. }, output, size) = (&node.op, node.outputs[0], self.size) else {
            return None;
        };
        self.build.extend(body);
        let (batch, ty, index) = (self.each(output)?, form::vague(&self.ty(output)), self.build.define_like(size));
        let (nodes, inputs) = self.nested(|this| this.examples(&node.inputs, index))?;
        let list = self.build.tabulate(Builder::list_of(ty.clone()), size, |build, own| {
            build.push(Op::Retype, vec![own], vec![index]);
            build.extend(nodes);
            let (plain, mut body) = (build.emit(Op::Detach, vec![batch], form::batched(&ty)), Block::default());
            let result = build.within(&mut body.nodes, |build| form::example(build, plain, &ty, index));
            body.results = vec![result];
            build.push(Op::Composite { composite: composite.clone(), kernel: None, body }, inputs, vec![result]);
            result
        });
        let stacked = form::stacked(self.build, list, &ty)?;
        self.set(output, stacked);
        Some(())
    }
}
