//! Surrounds a tensor with a scalar. `low` and `high` are `i64` vectors with a width for each axis.
//! (x, low, high, value)

use crate::rules::*;

pub struct Pad;

impl Operation for Pad {
    fn name(&self) -> String {
        "pad".into()
    }

    /// If there are only as many widths as sizes outside the run, the run is not padded.
    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        let (x, count) = (&inputs[0].shape, inputs[0].shape.0.iter().filter_map(Extent::as_dim).count());
        let [low, high] = [1, 2].map(|side| inputs[side].sizes().dims().filter(|widths| widths.len() == count));
        let Some((low, high)) = low.zip(high) else { return Ok(x.blurred()) };
        let mut widths = low.into_iter().zip(high).map(|(low, high)| low + high);
        let padded = |extent: &Extent| match extent {
            Extent::Dim(size) => Extent::Dim(size + widths.next().expect("one for each size")),
            run => run.clone(),
        };
        Ok(Shape(x.0.iter().map(padded).collect()))
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::guarded_if(site.inputs_are_checked() && Site::are_checked(&site.output.0))
    }

    fn pull_back(&self, back: &mut Pullback) {
        let [x, low, high, value] = back.inputs[..] else { unreachable!("`Pad` has four inputs") };
        back.give(x, |back| {
            let zero = back.build.number(0.0, x);
            back.adjoint(&Primitive::Pad, &[x, low, high, zero], 0, back.cotangent)
        });
        back.give(value, |back| {
            let (inside, one) = (back.before(|build| build.filled(0.0, x)), back.build.number(1.0, x));
            let border = back.build.like(Primitive::Pad, vec![inside, low, high, one], back.output);
            let terms = back.build.times(back.cotangent, border);
            back.summed_to(terms, value)
        });
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let [x, low, high, value] = *batch.inputs else { unreachable!("`Pad` has four inputs") };
        if value.varies {
            return (!low.varies && !high.varies).then_some(Batched::OneByOne);
        }
        let zero = batch.shares_from(1).then(|| batch.build.integer(0))?;
        let [low, high] = [low, high].map(|widths| batch.build.prefixed(&[zero], widths.value));
        batch.give(Primitive::Pad, vec![x.value, low, high, value.value])
    }

    fn only_moves(&self) -> bool {
        true
    }
}
