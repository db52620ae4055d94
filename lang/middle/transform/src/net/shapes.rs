//! The shape of an output, by the primitive's own rule.

use cg_ir::Primitive;
use cg_ir::rules::{self, Fit, Flaw, Input, Message, Misfit, Size, Solver};
use cg_source::Code;
use cg_types::{Condition, DType, Dim, Shape};

use super::{Net, Wire};

pub fn fixed(shape: &[usize]) -> Vec<Dim> {
    shape.iter().map(|&size| Dim::from(size as i64)).collect()
}

pub fn is(size: &Dim, value: i64) -> bool {
    size.as_constant() == Some(value)
}

/// `shape`, with another size for one axis.
pub fn resized(mut shape: Vec<Dim>, axis: usize, size: Dim) -> Vec<Dim> {
    shape[axis] = size;
    shape
}

/// Takes obligations on trust: the checker has proved them or added a check, or else every runtime refuses the node.
struct Trusting<'a> {
    net: &'a Net,
    /// Whether the sizes have to be computable before there is a node to read them from.
    needs_formulas: bool,
}

impl Solver for Trusting<'_> {
    fn equate(&mut self, (_, left): Size, (_, right): Size, _: Message) -> Fit<Dim> {
        Ok(if right.as_constant().is_some() { right } else { left }.clone())
    }

    fn broadcast(&mut self, left: Size, right: Size, message: Message) -> Fit<Dim> {
        let (a, b) = (left.1, right.1);
        match a.as_constant().or(b.as_constant()).is_some() || self.net.are_equal(a, b) {
            true => self.equate(left, right, message),
            false if self.needs_formulas => Ok(a.maximum(b) * a.minimum(b).minimum(&Dim::from(1))),
            false => Ok(Dim::wildcard()),
        }
    }

    fn stretch(&mut self, _: Size, _: &Dim, _: Option<usize>, _: Message) -> Fit<()> {
        Ok(())
    }

    /// A runtime would give the greatest of nothing a value.
    fn require(&mut self, condition: Condition, code: Code, _: &[Size], _: Message) -> Fit<()> {
        if code == Code::EmptyReduction {
            self.net.require(condition, "an empty axis has no greatest or least element");
        }
        Ok(())
    }

    fn reject(&mut self, _: Flaw, _: Message) -> Misfit {
        Misfit
    }
}

impl Net {
    /// A size that the rule cannot know is a new variable, which the first wire to have it will define.
    fn solved(&self, needs_formulas: bool, rule: impl FnOnce(&mut dyn Solver) -> Fit<Shape>) -> Option<Vec<Dim>> {
        let sizes = rule(&mut Trusting { net: self, needs_formulas }).ok()?.dims()?;
        Some(sizes.into_iter().map(|size| if size.is_wildcard() { self.unknown() } else { size }).collect())
    }

    /// `None` if the rank is not known, or the operands cannot fit.
    pub fn infer(&self, primitive: &Primitive, inputs: &[Wire]) -> Option<Vec<Dim>> {
        let input = |&wire: &Wire| {
            let contents = (wire.dtype == DType::I64 && wire.rank <= 1).then(|| self.dims(wire)).flatten();
            Input { contents: contents.map(Shape::of), ..Shape::of(self.shape(wire)).into() }
        };
        let inputs: Vec<Input> = inputs.iter().map(input).collect();
        self.solved(false, |solver| primitive.shape(&inputs, solver))
    }

    fn broadcast_together(&self, needs_formulas: bool, shapes: impl IntoIterator<Item = Vec<Dim>>) -> Vec<Dim> {
        let inputs: Vec<Input> = shapes.into_iter().map(|shape| Shape::of(shape).into()).collect();
        self.solved(needs_formulas, |solver| rules::elementwise(&inputs, solver)).expect("ranked shapes broadcast")
    }

    /// For the output of a node that broadcasts its operands itself.
    pub fn elementwise_shape(&self, operands: &[Wire]) -> Vec<Dim> {
        self.broadcast_together(false, operands.iter().map(|&operand| self.shape(operand)))
    }

    /// What shapes broadcast to, in sizes that can be computed before there is such a node.
    pub fn broadcast_shape(&self, shapes: impl IntoIterator<Item = Vec<Dim>>) -> Vec<Dim> {
        self.broadcast_together(true, shapes)
    }
}
