//! The size of one axis, as an `i64` scalar. (x)

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SizeOf {
    pub axis: i64,
}

impl Operation for SizeOf {
    fn name(&self) -> String {
        "size".into()
    }

    fn settings(&self) -> Vec<String> {
        vec![format!("axis = {}", self.axis)]
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        position(&inputs[0].shape, self.axis, solver)?;
        Ok(Shape::default())
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::none_if(site.fits())
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        Some(Batched::Shared(batch.build.size(batch.inputs[0].value, Batch::axis(self.axis))))
    }

    fn only_moves(&self) -> bool {
        true
    }
}
