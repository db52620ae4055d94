//! The positions of the true elements, as `i64[?, rank]`. (x)

use crate::rules::*;

pub struct NonZero;

impl Operation for NonZero {
    fn name(&self) -> String {
        "nonzero".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        let rank = inputs[0].shape.rank().map_or_else(Dim::wildcard, |rank| Dim::from(rank as i64));
        Ok(Shape::of([Dim::wildcard(), rank]))
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::None
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, _: &mut Batch) -> Option<Batched> {
        None
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        Some("`nonzero`")
    }
}
