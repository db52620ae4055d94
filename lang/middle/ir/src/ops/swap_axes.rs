//! Exchanges two axes, of a tensor of any rank. (x)

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SwapAxes(pub i64, pub i64);

impl SwapAxes {
    pub(super) fn permutation(&self, x: &Shape) -> Option<Vec<usize>> {
        let mut order = Vec::from_iter(0..x.0.len());
        order.swap(x.position(self.0)?, x.position(self.1)?);
        Some(order)
    }
}

impl Operation for SwapAxes {
    fn name(&self) -> String {
        "swapaxes".into()
    }

    fn settings(&self) -> Vec<String> {
        vec![self.0.to_string(), self.1.to_string()]
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let x = &inputs[0].shape;
        let order = self
            .permutation(x)
            .ok_or_else(|| solver.reject(Flaw::Rank(0), format_args!("a tensor that has both axes")))?;
        Ok(x.permuted(&order))
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        let x = fold.input(0)?;
        Some(x.permuted(&self.permutation(&x.shape())?))
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::none_if(site.fits())
    }

    fn pull_back(&self, back: &mut Pullback) {
        let x = back.inputs[0];
        back.give(x, |back| back.build.like(Primitive::SwapAxes(*self), vec![back.cotangent], x));
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.unary(Primitive::SwapAxes(SwapAxes(Batch::axis(self.0), Batch::axis(self.1))))
    }

    fn only_moves(&self) -> bool {
        true
    }
}
