//! A product of floats with no bias, in which zero times anything is zero, even NaN. (the product's own inputs…)

use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OrZero(pub Box<Primitive>);

impl Operation for OrZero {
    fn name(&self) -> String {
        format!("{}_or_zero", self.0.name())
    }

    fn settings(&self) -> Vec<String> {
        self.0.settings()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        self.0.shape(inputs, solver)
    }

    fn effects(&self, site: &Site) -> Effects {
        self.0.effects(site).min(Effects::Guarded)
    }

    fn pull_back(&self, back: &mut Pullback) {
        back.multilinear(&self.0, back.inputs);
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        self.0.batch(batch)
    }

    fn flops(&self, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
        self.0.flops(inputs, output)
    }
}
