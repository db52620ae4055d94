//! `x` with the part that [`Index`](super::Index) would read replaced by `value`, which broadcasts to it.
//! (x, value, the subscripts' inputs…)

use cg_types::Storage;

use super::{LastPicks, Subscript, index};
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Update(pub Vec<Subscript>);

impl Operation for Update {
    fn name(&self) -> String {
        "update".into()
    }

    fn print(&self, inputs: &[String]) -> String {
        format!("{} with [{}] = {}", inputs[0], index::print(&self.0, &inputs[2..]), inputs[1])
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let part = index::part(&self.0, inputs, 2, solver)?;
        stretch(inputs, 1, &part, Some(0), solver)?;
        Ok(inputs[0].shape.clone())
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        let (mut entries, part) = (fold.unchanged()?, &fold.input(1)?.entries);
        let targets = offsets(&index::addressed(&self.0, fold, 2)?);
        (part.len() == 1 || part.len() == targets.len()).then(|| {
            targets.into_iter().zip(part.iter().cycle()).for_each(|(target, entry)| entries[target] = entry.clone());
            entries
        })
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::MayFail
    }

    /// What was overwritten gets nothing: a part of `x`, or of `value` where a position is picked twice.
    fn pull_back(&self, back: &mut Pullback) {
        let [x, value, ref arguments @ ..] = *back.inputs else { unreachable!("`Update` has two operands") };
        back.give(value, |back| {
            let mut part = back.build.copied_part(back.cotangent, &self.0, arguments);
            if self.0.contains(&Subscript::Positions) {
                let inputs = [&[back.shape_of(x)], arguments].concat();
                let is_last =
                    back.build.unranked(Primitive::LastPicks(LastPicks(self.0.clone())), inputs, Storage::BOOL);
                part = back.build.masked(part, is_last, true);
            }
            back.summed_to(part, value)
        });
        back.give(x, |back| {
            let zero = back.build.number(0.0, x);
            back.build.like(Primitive::Update(self.clone()), [&[back.cotangent, zero], arguments].concat(), x)
        });
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        index::batch_write(&self.0, |each| Primitive::Update(Update(each)), batch)
    }

    fn only_moves(&self) -> bool {
        true
    }
}
