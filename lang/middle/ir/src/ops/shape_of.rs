//! A tensor's sizes as `i64`s, without the first `skip_front` and the last `skip_back`. (x)

use crate::rules::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShapeOf {
    pub skip_front: usize,
    pub skip_back: usize,
}

impl Operation for ShapeOf {
    fn name(&self) -> String {
        "shape".into()
    }

    fn settings(&self) -> Vec<String> {
        let skip = [self.skip_front, self.skip_back];
        Vec::from_iter((skip != [0, 0]).then(|| format!("skip = {skip:?}")))
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        let rank = inputs[0].shape.between(self.skip_front, self.skip_back).and_then(|sizes| sizes.rank());
        Ok(Shape::of([rank.map_or_else(Dim::wildcard, |rank| Dim::from(rank as i64))]))
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::Guarded
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let shape = Primitive::Shape(ShapeOf { skip_front: self.skip_front + 1, ..*self });
        Some(Batched::Shared(batch.build.unranked(shape, batch.values(), cg_types::Storage::I64)))
    }

    fn only_moves(&self) -> bool {
        true
    }
}
