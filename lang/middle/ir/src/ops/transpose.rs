//! Puts the axes in an order, or reverses them where there is none. (x)

use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transpose(pub Option<Vec<usize>>);

impl Transpose {
    pub(super) fn permutation(&self, x: &Shape) -> Option<Vec<usize>> {
        let rank = x.rank()?;
        Some(self.0.clone().unwrap_or_else(|| (0..rank).rev().collect())).filter(|order| order.len() == rank)
    }

    pub(super) fn inverse(&self) -> Transpose {
        Transpose(self.0.as_ref().map(|order| {
            let mut inverse = vec![0; order.len()];
            order.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
            inverse
        }))
    }
}

impl Operation for Transpose {
    fn name(&self) -> String {
        "transpose".into()
    }

    fn settings(&self) -> Vec<String> {
        self.0.iter().map(|order| format!("{order:?}")).collect()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let x = &inputs[0].shape;
        let order = self.permutation(x).ok_or_else(|| {
            solver.reject(Flaw::Rank(0), format_args!("a tensor with an axis for each entry of the order"))
        })?;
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
        back.give(x, |back| back.build.like(Primitive::Transpose(self.inverse()), vec![back.cotangent], x));
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let own = self.0.clone().or_else(|| Some((0..batch.inputs[0].rank?).rev().collect()))?;
        let order = [0].into_iter().chain(own.into_iter().map(|axis| axis + 1));
        batch.unary(Primitive::Transpose(Transpose(Some(order.collect()))))
    }

    fn only_moves(&self) -> bool {
        true
    }
}
