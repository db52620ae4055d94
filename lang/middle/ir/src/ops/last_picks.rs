//! Whether each element that [`Index`](super::Index) would read is read for the last time, as `bool`s that broadcast to
//! them all. (the shape of x, the subscripts' inputs…)

use super::{BinaryOp, Reduction, Subscript, Update};
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LastPicks(pub Vec<Subscript>);

impl Operation for LastPicks {
    fn name(&self) -> String {
        "last_picks".into()
    }

    fn shape(&self, _: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(Shape::new(vec![Extent::wildcard()]))
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::MayFail
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        (!batch.inputs[0].varies && super::index::has_fixed_shape(&self.0, &batch.inputs[1..]))
            .then_some(Batched::OneByOne)
    }

    /// Writes the number of each pick into a table, and sees which numbers are left there.
    fn decompose(&self, build: &mut Builder, inputs: &[ValueId], _: &TensorType) -> Option<ValueId> {
        let (zero, arguments) = (build.integer(0), &inputs[1..]);
        let table = build.apply(Primitive::Broadcast, &[zero, inputs[0]]);
        let picked = build.part(table, self.0.clone(), arguments);
        let shape = build.shape(picked);
        let count = build.reduce(Reduction::Prod, shape, vec![0], false);
        let numbers = build.apply(Primitive::Iota, &[count]);
        let numbers = build.apply(Primitive::Reshape, &[numbers, shape]);
        let table = build.apply(Primitive::Update(Update(self.0.clone())), &[&[table, numbers], arguments].concat());
        let left = build.part(table, self.0.clone(), arguments);
        Some(build.binary(BinaryOp::Eq, left, numbers))
    }
}
