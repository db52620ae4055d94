//! What a batching rule works with. A value that differs among the examples has them along a new first axis.

use cg_types::{Storage, TensorType};

use crate::ops::{Concat, ShapeOf, Subscript};
use crate::{Builder, Primitive, ValueId};

#[derive(Clone, Copy)]
pub struct Operand {
    pub value: ValueId,
    /// Whether it has the batch's axis. If not, all the examples share it.
    pub varies: bool,
    /// That of one example.
    pub rank: Option<usize>,
}

pub enum Batched {
    /// The output, with the batch's axis.
    Each(ValueId),
    /// The output, which is the same for all.
    Shared(ValueId),
    /// Batch what [`Operation::decompose`](super::Operation::decompose) gives.
    Decomposed,
    /// Apply it to one example at a time, and stack the outputs.
    OneByOne,
}

/// One node, of which some input varies.
pub struct Batch<'a> {
    pub build: &'a mut Builder,
    pub primitive: &'a Primitive,
    pub inputs: &'a [Operand],
    /// That of one example.
    pub output: &'a TensorType,
    /// How many examples there are.
    pub size: ValueId,
    /// The batch's form of each example's index, which is `0..size`.
    pub indices: ValueId,
}

impl Batch<'_> {
    /// Where an example's axis is in the batch.
    pub fn axis(axis: i64) -> i64 {
        axis + i64::from(axis >= 0)
    }

    pub fn values(&self) -> Vec<ValueId> {
        self.inputs.iter().map(|input| input.value).collect()
    }

    /// Whether all the inputs from this one on are shared.
    pub fn shares_from(&self, first: usize) -> bool {
        self.inputs[first..].iter().all(|input| !input.varies)
    }

    /// A primitive that gives the batched output.
    pub fn give(&mut self, primitive: Primitive, inputs: Vec<ValueId>) -> Option<Batched> {
        Some(Batched::Each(self.build.unranked(primitive, inputs, self.output.storage.base().clone())))
    }

    /// The rule of a primitive whose first input alone may vary, and which becomes `primitive`.
    pub fn unary(&mut self, primitive: Primitive) -> Option<Batched> {
        self.shares_from(1).then(|| self.give(primitive, self.values()))?
    }

    pub fn elementwise(&mut self) -> Option<Batched> {
        let inputs = match self.inputs {
            [only] => vec![only.value],
            all => (0..all.len()).map(|input| self.aligned(input, self.output.shape.rank()?)).collect::<Option<_>>()?,
        };
        self.give(self.primitive.clone(), inputs)
    }

    /// An input that broadcasts against a batch whose examples have this rank.
    pub fn aligned(&mut self, input: usize, rank: usize) -> Option<ValueId> {
        let Operand { value, varies, rank: own } = self.inputs[input];
        Some(if varies { self.widened(value, rank.checked_sub(own?)?) } else { value })
    }

    /// Puts axes of size 1 after the batch's.
    pub fn widened(&mut self, batched: ValueId, count: usize) -> ValueId {
        let subscripts = [vec![Subscript::Whole], vec![Subscript::NewAxis; count]].concat();
        if count == 0 { batched } else { self.build.part(batched, subscripts, &[]) }
    }

    /// An input with the batch's axis, even if it is shared.
    pub fn stretched(&mut self, input: usize) -> ValueId {
        let Operand { value, varies, .. } = self.inputs[input];
        if varies { value } else { self.build.repeated(value, self.size) }
    }

    pub fn all_stretched(&mut self) -> Vec<ValueId> {
        (0..self.inputs.len()).map(|input| self.stretched(input)).collect()
    }

    /// The shape of a batch, from that of an example.
    pub fn shape(&mut self, sizes: ValueId) -> ValueId {
        self.build.prefixed(&[self.size], sizes)
    }

    /// A batch of batches as one batch.
    pub fn merged(&mut self, x: ValueId) -> ValueId {
        let inner = self.build.size(x, 1);
        let (all, rest) = (self.build.product(&[self.size, inner]), self.build.sizes_after(x, 2));
        let shape = self.build.prefixed(&[all], rest);
        self.build.apply(Primitive::Reshape, &[x, shape])
    }
}

impl Builder {
    /// A shape with these sizes before those of another.
    pub fn prefixed(&mut self, first: &[ValueId], rest: ValueId) -> ValueId {
        let first = self.vector(first);
        self.apply(Primitive::Concat(Concat { axis: 0 }), &[first, rest])
    }

    pub fn sizes_after(&mut self, x: ValueId, skip_front: usize) -> ValueId {
        self.unranked(Primitive::Shape(ShapeOf { skip_front, skip_back: 0 }), vec![x], Storage::I64)
    }

    /// A view of `count` copies of a tensor, along a new first axis.
    pub fn repeated(&mut self, x: ValueId, count: ValueId) -> ValueId {
        let shape = self.shape(x);
        let shape = self.prefixed(&[count], shape);
        self.apply(Primitive::Broadcast, &[x, shape])
    }
}
