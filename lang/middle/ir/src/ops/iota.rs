//! `0..count`, as `i64`. (count)

use crate::rules::*;

pub struct Iota;

impl Operation for Iota {
    fn name(&self) -> String {
        "arange".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(Shape::of([inputs[0].size()]))
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        Some((0..fold.sizes[0] as i64).map(|at| Entry::Whole(at.into())).collect())
    }

    fn effects(&self, site: &Site) -> Effects {
        site.of_sizes(site.inputs[0].integer().is_none_or(|count| count >= 0))
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, _: &mut Batch) -> Option<Batched> {
        None
    }
}
