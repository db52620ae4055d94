//! The `i64` positions that sort an axis, stably, with NaN as the greatest. (x)

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArgSort {
    pub axis: i64,
    pub descending: bool,
}

impl Operation for ArgSort {
    fn name(&self) -> String {
        "argsort".into()
    }

    fn settings(&self) -> Vec<String> {
        [format!("axis = {}", self.axis)].into_iter().chain(flag("descending", self.descending)).collect()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        position(&inputs[0].shape, self.axis, solver)?;
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::none_if(site.fits())
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.unary(Primitive::ArgSort(ArgSort { axis: Batch::axis(self.axis), ..*self }))
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        Some("`argsort`")
    }
}
