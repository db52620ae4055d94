//! `x` with `value` added to the part that [`Index`](super::Index) would read, as often as it would read it.
//! (x, value, the subscripts' inputs…)

use super::{Subscript, index};
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AddAt(pub Vec<Subscript>);

impl Operation for AddAt {
    fn name(&self) -> String {
        "add_at".into()
    }

    fn print(&self, inputs: &[String]) -> String {
        format!("{} with [{}] += {}", inputs[0], index::print(&self.0, &inputs[2..]), inputs[1])
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let part = index::part(&self.0, inputs, 2, solver)?;
        stretch(inputs, 1, &part, Some(0), solver)?;
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::MayFail
    }

    fn pull_back(&self, back: &mut Pullback) {
        back.give(back.inputs[1], |back| back.build.copied_part(back.cotangent, &self.0, &back.inputs[2..]));
        back.give(back.inputs[0], |back| back.cotangent);
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        index::batch_write(&self.0, |each| Primitive::AddAt(AddAt(each)), batch)
    }

    fn flops(&self, inputs: &[Vec<usize>], _: &[usize]) -> f64 {
        elements(&inputs[1])
    }
}
