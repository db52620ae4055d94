//! The same tensor, but no longer a view of a much larger one, which can then be freed or updated in place. (x)

use crate::rules::*;

pub struct Compact;

impl Operation for Compact {
    fn name(&self) -> String {
        "compact".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::None
    }

    fn pull_back(&self, back: &mut Pullback) {
        back.give(back.inputs[0], |back| back.cotangent);
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }

    fn only_moves(&self) -> bool {
        true
    }
}
