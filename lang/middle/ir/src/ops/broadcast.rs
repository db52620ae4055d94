//! Stretches a tensor to a shape. (x, shape)

use crate::rules::*;

pub struct Broadcast;

impl Operation for Broadcast {
    fn name(&self) -> String {
        "broadcast_to".into()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let shape = inputs[1].sizes();
        stretch(inputs, 0, &shape, None, solver)?;
        Ok(shape)
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        fold.stretched(0)
    }

    fn effects(&self, site: &Site) -> Effects {
        let fits = Evident::broadcast([&site.inputs[0].shape, site.output]).as_ref() == Some(site.output);
        site.of_sizes(fits && Site::are_checked(&site.output.0))
    }

    fn pull_back(&self, back: &mut Pullback) {
        let x = back.inputs[0];
        back.give(x, |back| back.summed_to(back.cotangent, x));
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let shape = batch.shares_from(1).then(|| batch.shape(batch.inputs[1].value))?;
        let x = batch.aligned(0, batch.output.shape.rank()?)?;
        batch.give(Primitive::Broadcast, vec![x, shape])
    }

    fn only_moves(&self) -> bool {
        true
    }
}
