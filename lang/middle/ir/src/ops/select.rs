//! `where`, which broadcasts. (condition, a, b)

use crate::rules::*;

pub struct Select;

impl Operation for Select {
    fn name(&self) -> String {
        "where".into()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        elementwise(inputs, solver)
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        let choose = |(condition, (a, b))| match condition {
            Entry::Bool(false) => b,
            _ if condition == Entry::Bool(true) || a == b => a,
            _ => Entry::Unknown,
        };
        Some(
            fold.stretched(0)?
                .into_iter()
                .zip(fold.stretched(1)?.into_iter().zip(fold.stretched(2)?))
                .map(choose)
                .collect(),
        )
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::none_if(site.fits())
    }

    fn pull_back(&self, back: &mut Pullback) {
        for (position, is_taken_when) in [(1, true), (2, false)] {
            back.give_broadcast(back.inputs[position], |back| {
                back.build.masked(back.cotangent, back.inputs[0], is_taken_when)
            });
        }
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }
}
