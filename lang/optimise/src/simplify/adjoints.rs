//! Writes the adjoint of a product by a matrix as a product, so that a step of training can be fused with it.

use cg_ir::{Primitive, ValueId};
use cg_types::Type;

use super::Simplifier;
use crate::shapes;

impl Simplifier<'_, '_> {
    pub(super) fn adjoint_as_product(
        &mut self,
        primitive: &Primitive,
        inputs: &[ValueId],
        ty: &Type,
    ) -> Option<ValueId> {
        let (Primitive::Adjoint { of, operand }, &[cotangent, a, b]) = (primitive, inputs) else { return None };
        let matrix = if *operand == 0 { b } else { a };
        let shape = self.values.shape(matrix).filter(|shape| **of == Primitive::MatMul && shape.rank() == Some(2))?;
        let (swapped, given) = (shapes::permuted(shape, &[1, 0]), self.values.shape(cotangent)?);
        let product = if *operand == 0 { shapes::product(given, &swapped) } else { shapes::product(&swapped, given) };
        // Otherwise the adjoint also sums over a batch.
        if product? != ty.as_tensor()?.shape {
            return None;
        }
        let swapped = self.primitive(Primitive::Transpose(None), vec![matrix], self.values.reshaped(matrix, swapped)?);
        let factors = if *operand == 0 { vec![cotangent, swapped] } else { vec![swapped, cotangent] };
        Some(self.primitive(Primitive::OrZero(of.clone()), factors, ty.clone()))
    }
}
