//! The same elements in another shape, which holds no -1. (x, shape)

use crate::rules::*;

pub struct Reshape;

impl Operation for Reshape {
    fn name(&self) -> String {
        "reshape".into()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let (x, shape) = (&inputs[0].shape, inputs[1].sizes());
        let message = format_args!("`{{op}}` cannot make {shape} of {x}: that is {{right}} elements, and not {{left}}");
        solver.require(Condition::new(x.count(), Relation::Eq, shape.count()), Code::ReshapeMismatch, &[], message)?;
        Ok(shape)
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        fold.unchanged()
    }

    fn effects(&self, site: &Site) -> Effects {
        let count = site.inputs[0].shape.count();
        site.of_sizes(count == site.output.count() && count.fault().is_none())
    }

    fn pull_back(&self, back: &mut Pullback) {
        let x = back.inputs[0];
        back.give(x, |back| {
            let shape = back.shape_of(x);
            back.build.like(Primitive::Reshape, vec![back.cotangent, shape], x)
        });
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let shape = batch.shares_from(1).then(|| batch.shape(batch.inputs[1].value))?;
        batch.give(Primitive::Reshape, vec![batch.inputs[0].value, shape])
    }

    fn only_moves(&self) -> bool {
        true
    }
}
