//! Converts to the output's element type. Floats saturate into integers, with NaN as 0, and integers wrap. (x)

use crate::rules::*;

pub struct Cast;

impl Operation for Cast {
    fn name(&self) -> String {
        "cast".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        fold.unchanged()
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::None
    }

    fn pull_back(&self, back: &mut Pullback) {
        let x = back.inputs[0];
        back.give(x, |back| back.build.cast(back.cotangent, back.build.storage(x)));
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }
}
