//! For each element, the product of the others along `axes`, differentiated once in each direction.
//! (x, directions of the same shape…)

use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cofactors {
    pub axes: Option<Vec<i64>>,
}

impl Operation for Cofactors {
    fn name(&self) -> String {
        "cofactors".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::Guarded
    }

    /// It is a derivative of the product, and so is symmetric in its directions and its own output.
    fn pull_back(&self, back: &mut Pullback) {
        for (position, &input) in back.inputs.iter().enumerate() {
            back.give(input, |back| {
                let mut inputs = back.inputs.to_vec();
                if position > 0 {
                    inputs.remove(position);
                }
                inputs.push(back.cotangent);
                back.build.like(Primitive::Cofactors(self.clone()), inputs, input)
            });
        }
    }
}
