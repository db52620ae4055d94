//! Matrix products, and their transposes.

use cg_ir::Primitive;
use cg_types::Dim;

use super::product;
use crate::net::{Attribute, Net, Wire};

impl Net {
    pub(super) fn matmul(&self, a: Wire, b: Wire) -> Wire {
        self.apply(Primitive::MatMul, &[a, b], a.dtype)
    }

    pub(super) fn lower_matmul(&self, a: Wire, b: Wire) -> Option<Wire> {
        if a.rank == 0 || b.rank == 0 {
            return None;
        }
        let (left, right) = (self.shape(a), self.shape(b));
        let (left, right) = (left.split_at(a.rank.saturating_sub(2)), right.split_at(b.rank.saturating_sub(2)));
        let mut shape = self.common_shape(left.0, right.0, |_, _| self.unknown());
        shape.extend(left.1[..left.1.len() - 1].iter().chain(&right.1[1..]).cloned());
        Some(self.op("MatMul", &[a, b], &[], shape))
    }

    /// A product of matrices with its bias, as one node.
    pub(super) fn gemm(&self, product: Wire, bias: Wire) -> Option<Wire> {
        let [a, b] = self.producer(product, "MatMul")?.inputs[..] else { return None };
        let shape = self.shape(product);
        if (a.rank, b.rank) != (2, 2) || !a.dtype.is_float() || self.shape(bias) != shape[1..] {
            return None;
        }
        Some(match self.producer(b, "Transpose") {
            Some(stored) => self.op("Gemm", &[a, stored.inputs[0], bias], &[("transB", Attribute::Int(1))], shape),
            None => self.op("Gemm", &[a, b, bias], &[], shape),
        })
    }

    /// The cotangent of the factor at `operand`, which has this shape.
    pub(super) fn factor_adjoint(&self, mut cotangent: Wire, other: Wire, operand: usize, shape: &[Dim]) -> Wire {
        let (left_rank, right_rank) = if operand == 0 { (shape.len(), other.rank) } else { (other.rank, shape.len()) };
        if right_rank == 1 {
            cotangent = self.unsqueeze(cotangent, cotangent.rank);
        }
        if left_rank == 1 {
            cotangent = self.unsqueeze(cotangent, cotangent.rank - 1);
        }
        let other = if other.rank == 1 { self.unsqueeze(other, 1 - operand) } else { other };
        if operand == 0 {
            return self.sum_to(self.matmul(cotangent, self.swap(other, -1, -2)), shape);
        }
        if shape.len() > 2 {
            return self.sum_to(self.matmul(self.swap(other, -1, -2), cotangent), shape);
        }
        // A whole batch shares this factor, and is summed in one deep product.
        let matrix = |x: Wire| {
            let sizes = self.shape(x);
            self.reshape(x, &[product(&sizes[..x.rank - 1]), sizes[x.rank - 1].clone()])
        };
        self.reshape(self.matmul(self.swap(matrix(other), 0, 1), matrix(cotangent)), shape)
    }
}
