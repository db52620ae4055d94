//! Folds a transposition into another, or into a reduction. A product takes its own when it is fused.

use cg_ir::{Primitive, Reduction, ValueId, ops};
use cg_types::Type;

use super::Simplifier;

impl Simplifier<'_, '_> {
    pub(super) fn without_transposition(
        &mut self,
        primitive: &Primitive,
        inputs: &[ValueId],
        ty: &Type,
    ) -> Option<ValueId> {
        let (x, shape) = (inputs[0], self.values.shape(inputs[0])?);
        let is_identity = |order: &[usize]| order.is_sorted();
        match primitive {
            Primitive::Transpose(_) | Primitive::SwapAxes(_) => {
                let outer = primitive.permutation(shape)?;
                if is_identity(&outer) {
                    return Some(x);
                }
                let (original, inner) = self.transposed(x)?;
                let both: Vec<usize> = outer.iter().map(|&position| inner[position]).collect();
                if is_identity(&both) {
                    return Some(original);
                }
                shape.rank()?;
                Some(self.primitive(Primitive::Transpose(ops::Transpose(Some(both))), vec![original], ty.clone()))
            }
            // The other reductions can fail or give positions, so their axes are left alone.
            Primitive::Reduce(ops::Reduce {
                kind: kind @ (Reduction::Sum | Reduction::Mean | Reduction::Any | Reduction::All),
                axes,
                keepdims: false,
            }) => {
                let (original, order) = self.transposed(x)?;
                let axes = match axes {
                    Some(axes) => Some(self.original_axes(axes, original, &order)?),
                    None => None,
                };
                Some(self.primitive(
                    Primitive::Reduce(ops::Reduce { kind: *kind, axes, keepdims: false }),
                    vec![original],
                    ty.clone(),
                ))
            }
            _ => None,
        }
    }

    /// What a value is a transposition of, and in which order.
    fn transposed(&self, value: ValueId) -> Option<(ValueId, Vec<usize>)> {
        let (primitive, inputs) = self.made_by(value)?;
        let order = primitive.permutation(self.values.shape(inputs[0])?)?;
        (order.len() == self.values.shape(value)?.0.len()).then_some((inputs[0], order))
    }

    /// The axes of `original` that these of its transposition are, if the others come in the same order in both.
    fn original_axes(&self, axes: &[i64], original: ValueId, order: &[usize]) -> Option<Vec<i64>> {
        let shape = self.values.shape(original).filter(|shape| shape.rank().is_some())?;
        let reduced: Vec<usize> = axes.iter().map(|&axis| Some(order[shape.position(axis)?])).collect::<Option<_>>()?;
        let is_in_order = order.iter().filter(|position| !reduced.contains(position)).is_sorted();
        is_in_order.then(|| reduced.iter().map(|&position| position as i64).collect())
    }
}
