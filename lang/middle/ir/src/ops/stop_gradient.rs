//! The same tensor, which no gradient crosses. (x)

use crate::rules::*;

pub struct StopGradient;

impl Operation for StopGradient {
    fn name(&self) -> String {
        "stop_gradient".into()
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

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        Some("`stop_gradient`")
    }

    fn only_moves(&self) -> bool {
        true
    }
}
