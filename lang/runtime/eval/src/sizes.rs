//! Size arithmetic and checks.

use cg_kernels::{Element, Tensor};
use cg_source::Code;
use cg_types::{Condition, DType, Dim, DimFault, Var, spelled_type};
use smallvec::SmallVec;

use crate::Value;
use crate::failure::{Failure, Outcome};
use crate::held::Held;

/// The value of each variable of a dim or a condition. That of a run is its product.
pub(crate) struct Sizes<'a> {
    vars: &'a [Var],
    values: SmallVec<[i64; 8]>,
}

impl<'a> Sizes<'a> {
    pub fn new<'h>(vars: &'a [Var], inputs: impl Iterator<Item = &'h Held>) -> Outcome<Sizes<'a>> {
        let mut values = SmallVec::new();
        for input in inputs {
            values.push(match input.as_value() {
                Some(Value::Tensor(run)) => {
                    (run.numbers().map(i64::from_number)).try_fold(1, i64::checked_mul).ok_or(DimFault::Overflow)?
                }
                _ => input.int()?,
            });
        }
        Ok(Sizes { vars, values })
    }

    pub fn of(&self, dim: &Dim) -> Outcome<i64> {
        let position = |var: &Var| self.vars.iter().position(|own| own == var).expect("a dim's own variable");
        Ok(dim.evaluate(&|var| self.values[position(var)])?)
    }

    pub fn require(&self, condition: &Condition, code: Code, message: &str) -> Outcome<()> {
        let (left, right) = (self.of(&condition.left)?, self.of(&condition.right)?);
        if condition.relation.holds(left, right) {
            return Ok(());
        }
        Err(Failure::new(code, condition.explain(message, |dim| self.of(dim).map_or_else(|_| dim.clone(), Dim::from))))
    }
}

/// See [`cg_ir::Check::Shape`].
pub(crate) fn require_shape(tensor: &Tensor, expected: &Tensor, run: Option<usize>, wanted: &str) -> Outcome<()> {
    let shape = tensor.shape();
    let mismatch = |code, detail: String| {
        let found = spelled_type(tensor.dtype(), shape);
        Err(Failure::new(code, format!("expected `{wanted}`, but found `{found}`{detail}")))
    };
    let Some(extra) = shape.len().checked_sub(expected.len()).filter(|&extra| extra == 0 || run.is_some()) else {
        return mismatch(Code::RankMismatch, format!(", which has rank {}", shape.len()));
    };
    for (position, size) in expected.numbers().map(i64::from_number).enumerate() {
        let axis = if run.is_some_and(|run| position >= run) { position + extra } else { position };
        if size != -1 && size != shape[axis] as i64 {
            return mismatch(Code::ShapeMismatch, format!(": axis {axis} has size {}, not {size}", shape[axis]));
        }
    }
    Ok(())
}

/// See [`cg_ir::Check::Steady`].
pub(crate) fn require_steady(before: &Tensor, after: &Tensor) -> Outcome<()> {
    let (before, after) = (before.to_vec::<i64>(), after.to_vec::<i64>());
    if before == after {
        return Ok(());
    }
    let message =
        format!("a gradient cannot pass through a loop whose shapes change, here from {before:?} to {after:?}");
    Err(Failure::new(Code::Unsupported, message))
}

pub(crate) fn require_fit(value: i64, dtype: DType) -> Outcome<()> {
    if dtype.fits(value) {
        return Ok(());
    }
    Err(Failure::new(Code::LiteralOutOfRange, format!("{value} does not fit in `{dtype}`")))
}
