//! Finds the checks that are sure to pass. One that is sure to fail stays, and fails if it is reached.

use cg_ir::{Check, ValueId};
use cg_types::{Dim, Extent};

use super::Simplifier;

impl Simplifier<'_, '_> {
    pub(super) fn always_holds(&self, check: &Check, inputs: &[ValueId]) -> bool {
        self.outcome(check, inputs) == Some(true)
    }

    fn outcome(&self, check: &Check, inputs: &[ValueId]) -> Option<bool> {
        let contents = |position: usize| self.sizes.contents(inputs[position], self.values);
        match check {
            Check::Holds { condition, .. } => {
                let side = |dim| self.sizes.substituted(dim, &condition.vars(), inputs, self.values);
                let lead = &side(&condition.left)? - &side(&condition.right)?;
                Some(condition.relation.holds(lead.as_constant()?, 0))
            }
            Check::Shape { run, .. } => {
                let (shape, expected) = (self.values.shape(inputs[0])?, contents(1)?);
                let any_size = Extent::Dim(Dim::from(-1));
                let fits = |(found, wanted): (&Extent, &Extent)| {
                    found == wanted || *wanted == any_size && found.as_dim().is_some()
                };
                let (front, back) = expected.0.split_at_checked(run.unwrap_or(0))?;
                let has_rank = match run {
                    Some(_) => shape.rank()? >= expected.rank()?,
                    None => shape.0.len() == expected.0.len(),
                };
                Some(
                    has_rank
                        && shape.0.iter().zip(front).all(fits)
                        && shape.0.iter().rev().zip(back.iter().rev()).all(fits),
                )
            }
            Check::Fits => Some(self.values.dtype(inputs[1])?.fits(self.values.integer(inputs[0])?)),
            Check::Steady => Some(contents(0)? == contents(1)?),
        }
    }
}
