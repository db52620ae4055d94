//! Sums the axes that `shape` lacks or has as 1, and stretches those that `x` does. (x, shape)

use super::{BinaryOp, Reduction::Sum};
use crate::rules::*;

pub struct SumTo;

impl Operation for SumTo {
    fn name(&self) -> String {
        "sum_to".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[1].sizes())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::Guarded
    }

    fn pull_back(&self, back: &mut Pullback) {
        let x = back.inputs[0];
        back.give(x, |back| back.summed_to(back.cotangent, x));
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let (sizes, own, wanted) = (batch.inputs[1].value, batch.inputs[0].rank?, batch.output.shape.rank()?);
        let x = batch.shares_from(1).then(|| batch.aligned(0, own.max(wanted)))??;
        let x = batch.build.reduce(Sum, x, (1..=own.saturating_sub(wanted) as i64).collect(), false);
        let shape = batch.shape(sizes);
        batch.give(Primitive::SumTo, vec![x, shape])
    }

    fn decompose(&self, build: &mut Builder, inputs: &[ValueId], output: &TensorType) -> Option<ValueId> {
        let (own, wanted) = (build.extents(inputs[0]).dims()?, output.shape.dims()?);
        let extra = own.len().saturating_sub(wanted.len());
        let (mut x, mut summed) = (build.reduce(Sum, inputs[0], (0..extra as i64).collect(), false), Vec::new());
        for (own, (position, size)) in own.iter().rev().zip(wanted.iter().enumerate().rev()) {
            let axis = position as i64 - wanted.len() as i64;
            match size.as_constant() {
                _ if own == size || own.as_constant() == Some(1) => {}
                Some(size) => summed.extend((size == 1).then_some(axis)),
                // If the sizes differ, one of them is 1, and a sum is right in both cases.
                None => {
                    let (own, size) = (build.size(x, axis), build.at(inputs[1], position));
                    let differ = build.binary(BinaryOp::Ne, own, size);
                    x = build.when(differ, |build| build.reduce(Sum, x, vec![axis], true), x);
                }
            }
        }
        let x = build.reduce(Sum, x, summed, true);
        Some(build.apply(Primitive::Broadcast, &[x, inputs[1]]))
    }
}
