//! What a derivative rule works with.

use crate::ops::Adjoint;
use crate::{Builder, Node, Primitive, ValueId};

/// The cotangents that a reverse sweep has gathered so far.
pub trait Cotangents {
    /// Whether a gradient that was asked for passes through this value.
    fn is_active(&self, value: ValueId) -> bool;

    fn add(&mut self, build: &mut Builder, value: ValueId, term: ValueId);

    fn take(&mut self, value: ValueId) -> Option<ValueId>;
}

/// One node of a reverse sweep.
pub struct Pullback<'a> {
    pub build: &'a mut Builder,
    pub inputs: &'a [ValueId],
    pub output: ValueId,
    /// That of the output.
    pub cotangent: ValueId,
    /// Nodes to go just before the forward node.
    pub preamble: &'a mut Vec<Node>,
    pub totals: &'a mut dyn Cotangents,
}

impl Pullback<'_> {
    /// Adds a term to the cotangent of an input. `term` is called only if that is needed.
    pub fn give(&mut self, input: ValueId, term: impl FnOnce(&mut Self) -> ValueId) {
        if self.totals.is_active(input) {
            let term = term(self);
            self.totals.add(self.build, input, term);
        }
    }

    /// [`Pullback::give`], for an input that was broadcast. `term` has the shape of the output.
    pub fn give_broadcast(&mut self, input: ValueId, term: impl FnOnce(&mut Self) -> ValueId) {
        self.give(input, |back| {
            let term = term(back);
            if back.build.have_same_shape(input, back.output) { term } else { back.summed_to(term, input) }
        });
    }

    /// Changes a part of the cotangent of an input, which costs only as much as the part is large.
    pub fn amend(&mut self, input: ValueId, change: impl FnOnce(&mut Builder, ValueId) -> ValueId) {
        self.give(input, |back| {
            let total = back.totals.take(input).unwrap_or_else(|| back.before(|build| build.filled(0.0, input)));
            change(back.build, total)
        });
    }

    /// Builds beside the forward node. Reading a size there, and not in the sweep, lets its tensor be freed or updated
    /// in place.
    pub fn before<T>(&mut self, build: impl FnOnce(&mut Builder) -> T) -> T {
        self.build.within(self.preamble, build)
    }

    pub fn shape_of(&mut self, input: ValueId) -> ValueId {
        self.before(|build| build.shape(input))
    }

    /// Undoes the broadcasting of an input.
    pub fn summed_to(&mut self, term: ValueId, input: ValueId) -> ValueId {
        let shape = self.shape_of(input);
        self.build.like(Primitive::SumTo, vec![term, shape], input)
    }

    /// Takes `cotangent` back through a primitive, to an operand that it is linear in.
    pub fn adjoint(&mut self, of: &Primitive, inputs: &[ValueId], operand: usize, cotangent: ValueId) -> ValueId {
        let (input, mut inputs) = (inputs[operand], [&[cotangent], inputs].concat());
        inputs[1 + operand] = self.shape_of(input);
        self.build.like(Primitive::Adjoint(Adjoint { of: Box::new(of.clone()), operand }), inputs, input)
    }

    /// The whole rule of a primitive that is linear in each of `inputs`.
    pub fn multilinear(&mut self, primitive: &Primitive, inputs: &[ValueId]) {
        for (operand, &input) in inputs.iter().enumerate().filter(|(operand, _)| primitive.is_differentiable(*operand))
        {
            self.give(input, |back| back.adjoint(primitive, inputs, operand, back.cotangent));
        }
    }
}
