//! Running sums along an axis. (x)

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CumSum {
    pub axis: i64,
}

impl Operation for CumSum {
    fn name(&self) -> String {
        "cumsum".into()
    }

    fn settings(&self) -> Vec<String> {
        vec![format!("axis = {}", self.axis)]
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        position(&inputs[0].shape, self.axis, solver)?;
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::none_if(site.fits())
    }

    /// Running sums from the other end.
    fn pull_back(&self, back: &mut Pullback) {
        let x = back.inputs[0];
        back.give(x, |back| {
            let count = back.before(|build| build.size(x, self.axis));
            let flipped = back.build.flipped(back.cotangent, self.axis, count);
            let sums = back.build.like(Primitive::CumSum(*self), vec![flipped], x);
            back.build.flipped(sums, self.axis, count)
        });
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.unary(Primitive::CumSum(CumSum { axis: Batch::axis(self.axis) }))
    }
}
