//! Composite operations that ONNX has an operator or an idiom for.

use cg_ir::BinaryOp::{Add, And, Ge, Maximum, Mul, Sub};
use cg_ir::UnaryOp::{Rsqrt, Sqrt};
use cg_ir::{Native, Primitive, Reduction, ops};
use cg_types::{DType, Dim};

use super::{Lowering, Wire, float, int, text};
use crate::expand::{Arithmetic, Basis};

impl Lowering<'_> {
    /// `None` where its body has to be written out.
    pub(super) fn native(&self, kernel: &Native, inputs: &[Wire]) -> Option<Wire> {
        let x = *inputs.first().filter(|x| x.dtype.is_float())?;
        let node = |op, inputs: &[Wire], attributes: &[_]| {
            self.has(op, x.dtype).then(|| self.op(op, inputs, attributes, self.shape(x)))
        };
        match kernel {
            Native::Relu => node("Relu", inputs, &[]),
            Native::Sigmoid => node("Sigmoid", inputs, &[]),
            Native::Silu => Some(self.mul(x, node("Sigmoid", inputs, &[])?)),
            Native::Gelu { approximate } => {
                node("Gelu", inputs, &[text("approximate", if *approximate { "tanh" } else { "none" })])
            }
            Native::Softmax { axis } | Native::LogSoftmax { axis } => {
                // Before opset 13, these work on all the axes from the given one.
                let axis = self.position(x, *axis).filter(|axis| self.opset.0 >= 13 || axis + 1 == x.rank)?;
                let op = if matches!(kernel, Native::Softmax { .. }) { "Softmax" } else { "LogSoftmax" };
                node(op, inputs, &[int("axis", axis)])
            }
            Native::LayerNorm | Native::RmsNorm => {
                let (&eps, tensors) = inputs.split_last()?;
                // Runtimes refuse to normalise nothing, and the operator's statistics are in `f32`.
                let can_serve =
                    x.dtype != DType::F64 && self.shape(x).last()?.as_constant().is_none_or(|width| width > 0);
                let attributes = [int("axis", x.rank - 1), float("epsilon", self.item(eps)?)];
                let op = if *kernel == Native::LayerNorm { "LayerNormalization" } else { "RMSNormalization" };
                can_serve.then(|| node(op, tensors, &attributes))?
            }
            Native::Attention { causal } => {
                let attend = |operands| self.attention(operands, inputs.get(3).copied(), *causal);
                Some(self.widened([x, inputs[1], inputs[2]], attend))
            }
            _ => None,
        }
    }

    fn attention(&self, [q, k, v]: [Wire; 3], mask: Option<Wire>, causal: bool) -> Wire {
        let (shape, last) = (self.shape(q), q.rank - 1);
        let (queries, keys) = (&shape[last - 1], &self.shape(k)[k.rank - 2]);
        let depth = self.convert(self.with(Maximum, self.scalar(&shape[last]), 1.0), q.dtype);
        let scale = self.div(self.number(q.dtype, 1.0), self.unary(Sqrt, depth));
        let mut scores = self.mul(self.matmul(q, self.swap(k, -1, -2)), scale);

        let earlier = causal.then(|| {
            let latest = self.add(self.iota(queries), self.scalar(&(keys - queries)));
            self.binary(Ge, self.unsqueeze(latest, 1), self.iota(keys))
        });
        let seen = mask.into_iter().chain(earlier).reduce(|a, b| self.binary(And, a, b));
        if let Some(seen) = seen {
            scores = self.select(seen, scores, self.number(q.dtype, f64::NEG_INFINITY));
        }
        let weights = self.op("Softmax", &[scores], &[int("axis", scores.rank - 1)], self.shape(scores));
        let found = self.matmul(weights, v);
        // A query that sees nothing gives zeros.
        let Some(seen) = seen.filter(|_| mask.is_some() || !self.is_at_least(&(keys - queries), 0)) else {
            return found;
        };
        let sees = if seen.rank == 0 { seen } else { self.reduce(Reduction::Any, seen, &[seen.rank - 1], true) };
        self.select(sees, found, self.number(q.dtype, 0.0))
    }

    /// A product of matrices with its bias, as one node.
    pub(super) fn gemm(&self, product: Wire, bias: Wire) -> Option<Wire> {
        let [a, b] = self.made_by(product, Primitive::MatMul)?[..] else { return None };
        let shape = self.shape(product);
        if (a.rank, b.rank) != (2, 2) || !a.dtype.is_float() || self.shape(bias) != shape[1..] {
            return None;
        }
        Some(match self.made_by(b, Primitive::Transpose(ops::Transpose(Some(vec![1, 0])))) {
            Some(stored) => self.op("Gemm", &[a, stored[0], bias], &[int("transB", 1)], shape),
            None => self.op("Gemm", &[a, b, bias], &[], shape),
        })
    }

    /// Recognises `batch_norm`'s body, which is about to give its planes this shape. Runtimes fold the operator into the
    /// convolution before it.
    pub(super) fn batch_normalization(&self, moved: Wire, shape: &[Dim]) -> Option<Wire> {
        let operands = |wire, op| <[Wire; 2]>::try_from(self.made_by(wire, Primitive::Binary(op))?).ok();
        let [scaled, bias] = operands(moved, Add)?;
        let [centered, gain] = operands(scaled, Mul)?;
        let [planes, mean] = operands(centered, Sub)?;
        let x = Some(self.made_by(planes, Primitive::Reshape)?[0])
            .filter(|&x| planes.rank == 3 && x.rank >= 2 && self.shape(x) == shape)?;
        let vector = |column: Wire| {
            (self.shape(column) == [shape[1].clone(), Dim::from(1)]).then(|| self.reshape(column, &shape[1..2]))
        };
        let (bias, gain, mean) = (vector(bias)?, vector(gain)?, vector(mean)?);
        let written = || {
            let [scale, inverse] = operands(gain, Mul)?;
            let [variance, eps] = operands(self.made_by(inverse, Primitive::Unary(Rsqrt))?[0], Add)?;
            let are_vectors = [scale, variance].iter().all(|&it| self.shape(it) == shape[1..2]);
            Some((scale, variance, self.item(eps).filter(|_| are_vectors)?))
        };
        // Part of the gain may have been folded.
        let (scale, variance, eps) =
            written().unwrap_or_else(|| (gain, self.broadcast(self.number(x.dtype, 1.0), &shape[1..2]), 0.0));
        let is_exact = x.dtype == DType::F32 && self.shape(planes)[..2] == shape[..2];
        let attributes = [float("epsilon", eps)];
        is_exact.then(|| self.op("BatchNormalization", &[x, scale, bias, mean, variance], &attributes, shape.to_vec()))
    }
}
