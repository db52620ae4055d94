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
}
