//! The same bits as the output's element type, which is as wide. Any byte but 0 is `true`. (x)

use crate::rules::*;

pub struct BitCast;

impl Operation for BitCast {
    fn name(&self) -> String {
        "bitcast".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::None
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        Some("`onnx.BitCast`")
    }
}
