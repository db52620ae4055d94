//! Sums the axes that `shape` lacks or has as 1, and stretches those that `x` does. (x, shape)

use crate::rules::*;

pub struct SumTo;

impl Operation for SumTo {
    fn name(&self) -> String {
        "sum_to".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[1].sizes())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::Guarded
    }

    fn pull_back(&self, back: &mut Pullback) {
        let x = back.inputs[0];
        back.give(x, |back| back.summed_to(back.cotangent, x));
    }
}
