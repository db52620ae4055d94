//! Writes the adjoint of a product by a matrix as a product, so that a step of training can be fused with it.

use cg_ir::rules::Evident;
use cg_ir::{Primitive, ValueId, ops};
use cg_types::Type;

use super::Simplifier;

impl Simplifier<'_, '_> {
    pub(super) fn adjoint_as_product(
        &mut self,
        primitive: &Primitive,
        inputs: &[ValueId],
        ty: &Type,
    ) -> Option<ValueId> {
        let (Primitive::Adjoint(ops::Adjoint { of, operand }), &[cotangent, a, b]) = (primitive, inputs) else {
            return None;
        };
        let matrix = if *operand == 0 { b } else { a };
        let shape = self.values.shape(matrix).filter(|shape| **of == Primitive::MatMul && shape.rank() == Some(2))?;
        let (swapped, given) = (shape.permuted(&[1, 0]), self.values.shape(cotangent)?);
        let factors = if *operand == 0 { [given, &swapped] } else { [&swapped, given] }.map(|it| it.clone().into());
        let product = Evident::proved(|solver| Primitive::MatMul.shape(&factors, solver));
        // Otherwise the adjoint also sums over a batch.
        if product? != ty.as_tensor()?.shape {
            return None;
        }
        let swapped = self.primitive(
            Primitive::Transpose(ops::Transpose(None)),
            vec![matrix],
            self.values.reshaped(matrix, swapped)?,
        );
        let factors = if *operand == 0 { vec![cotangent, swapped] } else { vec![swapped, cotangent] };
        Some(self.primitive(Primitive::OrZero(ops::OrZero(of.clone())), factors, ty.clone()))
    }
}
