//! Rounds the rows of an `f32` tensor to the blocks of a format. The output is `quantised`. (x)

use cg_types::BlockFormat;

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantise(pub BlockFormat);

impl Operation for Quantise {
    fn name(&self) -> String {
        "quantise".into()
    }

    fn settings(&self) -> Vec<String> {
        vec![format!("format = {}", self.0)]
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        position(&inputs[0].shape, -1, solver)?;
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::MayFail
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        Some("`quantise`")
    }
}
