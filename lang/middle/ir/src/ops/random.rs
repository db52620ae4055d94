//! Floats of the output's element type, the same on every machine. (shape, seed: `i64`)

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    Normal,
    /// In `[0, 1)`.
    Uniform,
}

impl Operation for Distribution {
    fn name(&self) -> String {
        variant(self)
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[0].sizes())
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::guarded_if(Site::are_checked(&site.output.0))
    }

    fn pull_back(&self, _: &mut Pullback) {}
}
