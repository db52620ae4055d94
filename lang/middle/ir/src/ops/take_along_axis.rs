//! As NumPy's, broadcasting the other axes. The positions are of any integer type. (x, positions)

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TakeAlongAxis {
    pub axis: i64,
}

impl Operation for TakeAlongAxis {
    fn name(&self) -> String {
        "take_along_axis".into()
    }

    fn settings(&self) -> Vec<String> {
        vec![format!("axis = {}", self.axis)]
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let (x, positions) = (&inputs[0].shape, &inputs[1].shape);
        if positions.0.len() != x.0.len() || positions.run() != x.run() {
            return Err(solver.reject(Flaw::Rank(1), format_args!("indices with as many axes as {x}")));
        }
        let others = x.resized(position(x, self.axis, solver)?, 1.into());
        broadcast(inputs, &[(0, &others.0), (1, &positions.0)], solver)
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::MayFail
    }

    fn pull_back(&self, back: &mut Pullback) {
        back.multilinear(&Primitive::TakeAlongAxis(*self), back.inputs);
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let inputs = batch.all_stretched();
        batch.give(Primitive::TakeAlongAxis(TakeAlongAxis { axis: Batch::axis(self.axis) }), inputs)
    }

    fn only_moves(&self) -> bool {
        true
    }
}
