//! Gets values from inside a loop or a branch to its reverse.

use cg_ir::{BinaryOp, Block, Constant, Node, Op, Primitive, ValueId, with_stack};
use cg_types::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Builder;

/// Makes `backward` read stand-ins for the values that `forward` defines. Constants and sizes are simply made again,
/// starting from the stand-ins in `known`. Gives the others, each with the stand-in that is yet to be defined.
fn residuals(
    build: &mut Builder,
    forward: &Block,
    backward: &mut Block,
    mut known: FxHashMap<ValueId, ValueId>,
) -> Vec<(ValueId, ValueId)> {
    let nodes = forward.opened();
    let own: FxHashSet<ValueId> =
        forward.parameters.iter().chain(nodes.iter().flat_map(|node| &node.outputs)).copied().collect();
    let mut repeated = Vec::new();
    for node in nodes.into_iter().filter(|node| matches!(node.op, Op::Constant(_) | Op::Dim(_) | Op::Retype)) {
        let stand_in = |input: &ValueId| if own.contains(input) { known.get(input).copied() } else { Some(*input) };
        if let Some(inputs) = node.inputs.iter().map(stand_in).collect() {
            let output = build.define_like(node.outputs[0]);
            known.insert(node.outputs[0], output);
            repeated.push(Node { inputs, outputs: vec![output], nofold: false, ..node.clone() });
        }
    }
    let mut residuals = Vec::new();
    backward.rename(&mut |value| {
        if !own.contains(&value) {
            return value;
        }
        *known.entry(value).or_insert_with(|| {
            let stand_in = build.define_like(value);
            residuals.push((value, stand_in));
            stand_in
        })
    });
    backward.nodes.splice(..0, repeated);
    residuals
}

/// Has one arm of a branch give what its reverse reads, and gives the outputs that the branch gains.
pub fn hand_on(build: &mut Builder, arm: &mut Block, other: &mut Block, backward: &mut Block) -> Vec<ValueId> {
    let (values, outputs): (Vec<_>, _) = residuals(build, arm, backward, FxHashMap::default()).into_iter().unzip();
    for &value in &values {
        let ty = build.type_of(value).clone();
        other.results.push(build.within(&mut other.nodes, |build| placeholder(build, &ty)));
    }
    arm.results.extend(values);
    outputs
}

/// What the other arm gives. No number is read from it, but a later derivative may ask for zeros like it.
fn placeholder(build: &mut Builder, ty: &Type) -> ValueId {
    match ty {
        Type::List(..) => build.empty_list(ty.clone()),
        Type::Record(record) => {
            let parts = record.slots.iter().map(|slot| placeholder(build, &slot.ty)).collect();
            build.emit(Op::Pack, parts, ty.clone())
        }
        Type::Tensor(tensor) if tensor.storage.dtype().is_some() => {
            let zero = build.integer(0);
            build.cast(zero, tensor.storage.base().clone())
        }
        _ => build.emit(Op::Constant(Constant::None), Vec::new(), Type::None),
    }
}

/// Has a block copy the parts of tensors that it reads. While a view is on a tape, each update would copy the whole.
fn compact_views(build: &mut Builder, block: &mut Block) {
    for mut node in std::mem::take(&mut block.nodes) {
        node.op.blocks_mut().for_each(|inner| with_stack(|| compact_views(build, inner)));
        let is_scalar = |&value: &ValueId| build.type_of(value).as_tensor().is_some_and(|it| it.shape.is_scalar());
        if matches!(node.op, Op::Primitive(Primitive::Index(_))) && !node.outputs.iter().any(is_scalar) {
            let view = build.define_like(node.outputs[0]);
            block.nodes.push(Node { outputs: vec![view], ..node.clone() });
            node = Node { op: Op::Primitive(Primitive::Compact), inputs: vec![view], ..node };
        }
        block.nodes.push(node);
    }
}

/// A loop, and the nodes that come before it.
pub struct Tapes<'a> {
    pub build: &'a mut Builder,
    pub before: &'a mut Vec<Node>,
    pub node: &'a mut Node,
}

impl Tapes<'_> {
    /// Has the loop keep a list of each value that `backward` reads, and gives the number of its steps. The first
    /// parameter of `backward` is the step to undo.
    pub fn record(mut self, backward: &mut Block) -> ValueId {
        let (step, mut reads, mut known) = (backward.parameters[0], Vec::new(), FxHashMap::default());
        if let Op::For { body } = &self.node.op {
            let (start, stride) = (self.node.inputs[0], self.node.inputs[2]);
            let index = self.build.within(&mut reads, |build| {
                let distance = build.binary(BinaryOp::Mul, step, stride);
                build.binary(BinaryOp::Add, start, distance)
            });
            known.insert(body.parameters[0], index);
        }
        let (Op::For { body } | Op::While { body, .. }) = &mut self.node.op else { unreachable!("a loop has a body") };
        let mut updates = false;
        body.walk(&mut |node| updates |= matches!(node.op, Op::Primitive(Primitive::Update(_) | Primitive::AddAt(_))));
        if updates {
            compact_views(self.build, body);
        }
        for (value, stand_in) in residuals(self.build, body, backward, known) {
            let ty = Builder::list_of(self.build.type_of(value).clone());
            let tape = self.carry(|build| build.empty_list(ty), |build, tape| build.append(tape, value));
            self.build.within(&mut reads, |build| build.push(Op::Element, vec![tape, step], vec![stand_in]));
        }
        backward.nodes.splice(..0, reads);
        self.carry(|build| build.integer(0), |build, count| build.with_number(BinaryOp::Add, count, 1.0))
    }

    /// Has the loop carry one more value, and gives its last.
    fn carry(
        &mut self,
        initial: impl FnOnce(&mut Builder) -> ValueId,
        next: impl FnOnce(&mut Builder, ValueId) -> ValueId,
    ) -> ValueId {
        let initial = self.build.within(self.before, initial);
        let [parameter, output] = [initial; 2].map(|model| self.build.define_like(model));
        if let Op::While { condition, .. } = &mut self.node.op {
            condition.parameters.push(self.build.define_like(initial));
        }
        let (Op::For { body } | Op::While { body, .. }) = &mut self.node.op else { unreachable!("a loop has a body") };
        body.parameters.push(parameter);
        body.results.push(self.build.within(&mut body.nodes, |build| next(build, parameter)));
        self.node.inputs.push(initial);
        self.node.outputs.push(output);
        output
    }
}
