//! The transpose of a primitive in an operand that it is linear in. It takes a cotangent of the primitive's output back
//! to that operand. That of a product treats zeros as [`OrZero`] does.
//! (cotangent, the inputs of `of` with that operand's shape in its place…)

use super::OrZero;
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Adjoint {
    pub of: Box<Primitive>,
    pub operand: usize,
}

impl Operation for Adjoint {
    fn name(&self) -> String {
        format!("adjoint_{}_of_{}", self.operand, self.of.name())
    }

    fn settings(&self) -> Vec<String> {
        self.of.settings()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[1 + self.operand].sizes())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::Guarded
    }

    /// The primitive's output, weighed by its cotangent, is one multilinear form, and each adjoint is a derivative of it.
    fn pull_back(&self, back: &mut Pullback) {
        let (&given, operands) = back.inputs.split_first().expect("an adjoint takes a cotangent");
        let mut filled = operands.to_vec();
        filled[self.operand] = back.cotangent;
        let forward =
            if self.of.is_product() { Primitive::OrZero(OrZero(self.of.clone())) } else { (*self.of).clone() };
        back.give(given, |back| back.build.like(forward, filled.clone(), given));
        for (other, &input) in operands.iter().enumerate().filter(|(other, _)| self.of.is_differentiable(*other)) {
            back.give(input, |back| back.adjoint(&self.of, &filled, other, given));
        }
    }

    fn is_differentiable(&self, input: usize) -> bool {
        input == 0 || self.of.is_differentiable(input - 1)
    }

    /// As much work as what it transposes, whose output has the shape of the cotangent.
    fn flops(&self, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
        let mut forward = inputs[1..].to_vec();
        forward[self.operand] = output.to_vec();
        self.of.flops(&forward, &inputs[0])
    }
}
