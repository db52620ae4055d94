//! The solver that requires nothing and reports nothing. It compares sizes as they are written.

use cg_source::Code;
use cg_types::{Condition, Dim, Facts, Relation, Shape};

use super::{Fit, Flaw, Input, Message, Misfit, Size, Solver};
use crate::Primitive;

#[derive(Default)]
pub struct Evident<'a> {
    /// If there are any, they may show that a size needs no broadcasting.
    facts: Option<&'a Facts>,
    has_assumed: bool,
}

impl Evident<'_> {
    /// The shape that a rule gives, if every obligation plainly holds and no size is left open.
    pub fn proved(rule: impl FnOnce(&mut dyn Solver) -> Fit<Shape>) -> Option<Shape> {
        let mut solver = Evident::default();
        rule(&mut solver).ok().filter(|shape| !solver.has_assumed && !shape.has_wildcard())
    }

    /// The shape of a primitive's output if it does not fail. It may hold wildcards.
    pub fn assumed(primitive: &Primitive, inputs: &[Input]) -> Option<Shape> {
        primitive.shape(inputs, &mut Evident::default()).ok()
    }

    /// Whether `shape` broadcasts to `target` with nothing left for the run to decide.
    pub fn stretches(shape: Shape, target: &Shape, facts: &Facts) -> bool {
        let mut solver = Evident { facts: Some(facts), has_assumed: false };
        super::stretch(&[shape.into()], 0, target, None, &mut solver).is_ok() && !solver.has_assumed
    }

    /// What shapes broadcast to, if that is plain.
    pub fn broadcast<'a>(shapes: impl IntoIterator<Item = &'a Shape>) -> Option<Shape> {
        let inputs: Vec<Input> = shapes.into_iter().map(|shape| shape.clone().into()).collect();
        Evident::proved(|solver| super::elementwise(&inputs, solver))
    }
}

impl Solver for Evident<'_> {
    fn equate(&mut self, (_, left): Size, (_, right): Size, _: Message) -> Fit<Dim> {
        self.has_assumed |= left != right;
        Ok(if right.as_constant().is_some() { right } else { left }.clone())
    }

    fn broadcast(&mut self, _: Size, _: Size, _: Message) -> Fit<Dim> {
        self.has_assumed = true;
        Ok(Dim::wildcard())
    }

    fn stretch(&mut self, (_, size): Size, target: &Dim, _: Option<usize>, _: Message) -> Fit<()> {
        self.has_assumed |= !self.facts.is_some_and(|facts| facts.proves(size, Relation::Eq, target));
        Ok(())
    }

    fn require(&mut self, Condition { left, relation, right }: Condition, _: Code, _: &[Size], _: Message) -> Fit<()> {
        let sides = if left == right { Some((0, 0)) } else { left.as_constant().zip(right.as_constant()) };
        self.has_assumed |= left.fault().is_some() || !sides.is_some_and(|(a, b)| relation.holds(a, b));
        Ok(())
    }

    fn reject(&mut self, _: Flaw, _: Message) -> Misfit {
        Misfit
    }
}
