//! The composites that have a kernel of their own, and what spares a pass from looking at their bodies.

use cg_types::{Shape, Storage};

use crate::rules::{Batch, Effects, Evident, Pullback};
use crate::{BinaryOp, Epilogue, Link, Primitive, Reduction, UnaryOp, ValueId, Window, ops};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Native {
    /// (x)
    Softmax { axis: i64 },
    /// (x)
    LogSoftmax { axis: i64 },
    /// Over the last axis. (x, scale, bias, eps)
    LayerNorm,
    /// Over the last axis. (x, scale, eps)
    RmsNorm,
    /// (x)
    Gelu { approximate: bool },
    /// Unlike `maximum(x, 0)`, it has a slope of 0 at 0. (x)
    Relu,
    /// (x)
    Sigmoid,
    /// (x)
    Silu,
    /// (q, k, v, and perhaps a mask)
    Attention { causal: bool },
    /// `x` times the transpose of a matrix of 4-bit or 8-bit codes, as `MatMulNBits` has them. A block is a multiple of
    /// 32 codes, and so is a row. With `may_round`, `x` may be rounded in blocks.
    /// (x, codes: `u8[N, blocks, bytes]`, scales: `[N, blocks]`, and perhaps packed zero points)
    CodedLinear { bits: usize, may_round: bool },
    /// The sum of the weights at the leaves that each row of `x` reaches. A node has a child for each way in which its
    /// feature may compare: below, equal, above or NaN. A leaf is its own child.
    /// (x, features, thresholds, children, weights, roots, depth)
    Forest,
    /// For each row of `ids`, the sum of those rows of a table, each times its share. A share of 0 counts for nothing.
    /// (table, ids, shares)
    Bags,
    /// The exact `i32` product of bytes, less their zero points. (a, a matrix b, a's zero point, one for each column of b)
    ByteProduct,
    /// For each image and class, the positions of the best boxes that overlap no better one too much, and then -1s.
    /// (corners: `[N, Boxes, 4]`, scores: `[N, Classes, Boxes]`, which of those count, how many at most, the overlap allowed)
    Suppression,

    // Only the optimiser makes those below.
    /// The value of the last link, with the bits that the links give one by one. The inputs may be of any element
    /// types, and broadcast together. (inputs…)
    Chain(Vec<Link>),
    /// A [`Native::Chain`] that makes a convolution's weights from the bytes at `weight`. They are kept for the next time.
    Decoding { links: Vec<Link>, weight: usize },
    /// `a @ b`, where `b` is not a vector. A factor that is `swapped` comes with its last two axes the other way round.
    /// With `or_zero` it is a [`Primitive::OrZero`], and has no activation. (a, b, the epilogue's inputs…)
    Linear { swapped: [bool; 2], or_zero: bool, epilogue: Epilogue },
    /// [`Primitive::Conv`], whose bias is the epilogue's. (x, w, the epilogue's inputs…)
    Conv { window: Window, groups: usize, epilogue: Epilogue },
    /// A [`Native::ByteProduct`], or the like convolution with this window and these groups, plus an `i32` bias. If the
    /// output is not `i32`, the sums become `cast(sums, f32) * scale + shift`, and go through an epilogue with no terms.
    /// If it is bytes, that then becomes `cast(round(y / step) + zero)`. The bias, the scale and the shift are as an
    /// epilogue's terms are. (a, b, a's zero point, b's, bias, scale, shift, step, zero, and perhaps a residual)
    Quantised { conv: Option<(Window, usize)>, epilogue: Epilogue },
    /// `softmax(q @ swapaxes(k, -1, -2) * scale + mask) @ v`, so a query that sees nothing gives NaN. The leading axes
    /// of all four broadcast together. (q, k, v, a scalar scale, and perhaps a float mask)
    ScaledAttention,
}

/// Gives the cotangent of the first input.
type Derivative = Box<dyn Fn(&mut Pullback) -> ValueId>;

impl Native {
    pub fn name(&self) -> &'static str {
        match self {
            Native::Softmax { .. } => "softmax",
            Native::LogSoftmax { .. } => "log_softmax",
            Native::LayerNorm => "layer_norm",
            Native::RmsNorm => "rms_norm",
            Native::Gelu { .. } => "gelu",
            Native::Relu => "relu",
            Native::Sigmoid => "sigmoid",
            Native::Silu => "silu",
            Native::Attention { .. } | Native::ScaledAttention => "attention",
            Native::CodedLinear { .. } => "coded_linear",
            Native::Forest => "forest",
            Native::Bags => "bags",
            Native::ByteProduct | Native::Quantised { conv: None, .. } => "byte_product",
            Native::Quantised { .. } => "byte_conv",
            Native::Suppression => "suppression",
            Native::Chain(_) | Native::Decoding { .. } => "elementwise",
            Native::Linear { .. } => "matmul",
            Native::Conv { .. } => "conv",
        }
    }

    /// Whether its output has the shape of its first input.
    pub fn keeps_shape(&self) -> bool {
        use Native::*;
        matches!(self, Softmax { .. } | LogSoftmax { .. } | LayerNorm | RmsNorm | Gelu { .. } | Relu | Sigmoid | Silu)
    }

    pub fn effects(&self, inputs: &[&Shape]) -> Effects {
        match (self, inputs) {
            (Native::Attention { .. }, &[q, k, _, mask]) => {
                let fits = || {
                    let mut scores = q.clone();
                    *scores.0.last_mut()? = k.0.iter().nth_back(1)?.clone();
                    Some(Evident::broadcast([&scores, mask])? == scores)
                };
                Effects::guarded_if(fits() == Some(true))
            }
            (Native::Softmax { axis } | Native::LogSoftmax { axis }, [x]) => {
                Effects::none_if(x.position(*axis).is_some())
            }
            (Native::Gelu { .. } | Native::Relu | Native::Sigmoid | Native::Silu, _) => Effects::None,
            _ => Effects::Guarded,
        }
    }

    /// The kernel for a batch of examples, if there is one where these inputs have the batch's axis.
    pub fn batched(&self, varies: &[bool]) -> Option<Native> {
        let leading = match self {
            Native::Attention { .. } => 3,
            Native::Forest | Native::Bags | Native::Suppression => return None,
            _ => 1,
        };
        varies.iter().enumerate().all(|(input, &varies)| varies == (input < leading)).then(|| match *self {
            Native::Softmax { axis } => Native::Softmax { axis: Batch::axis(axis) },
            Native::LogSoftmax { axis } => Native::LogSoftmax { axis: Batch::axis(axis) },
            _ => self.clone(),
        })
    }

    /// A derivative that reads only the output, so that the kernel can still run. Without one, the body is
    /// differentiated. An output of `f16` or `bf16` has lost too many digits for most.
    pub fn derivative(&self, storage: &Storage) -> Option<Derivative> {
        Some(match *self {
            Native::Relu => Box::new(|back| {
                let is_positive = back.build.with_number(BinaryOp::Gt, back.output, 0.0);
                back.build.masked(back.cotangent, is_positive, true)
            }),
            _ if storage.wide() != *storage => return None,
            Native::Sigmoid => Box::new(|back| {
                let one = back.build.number(1.0, back.output);
                let rest = back.build.binary(BinaryOp::Sub, one, back.output);
                let slope = back.build.times(rest, back.output);
                back.build.times(back.cotangent, slope)
            }),
            Native::Softmax { axis } => Box::new(move |back| {
                let terms = back.build.times(back.cotangent, back.output);
                less_their_share(back, terms, back.output, axis)
            }),
            Native::LogSoftmax { axis } => Box::new(move |back| {
                let shares = back.build.unary(UnaryOp::Exp, back.output);
                less_their_share(back, back.cotangent, shares, axis)
            }),
            _ => return None,
        })
    }
}

/// `terms - shares * sum(terms, axis)`
fn less_their_share(back: &mut Pullback, terms: ValueId, shares: ValueId, axis: i64) -> ValueId {
    let sum = Primitive::Reduce(ops::Reduce { kind: Reduction::Sum, axes: Some(vec![axis]), keepdims: true });
    let total = back.build.unranked(sum, vec![terms], back.build.storage(terms));
    let shared = back.build.times(shares, total);
    back.build.like(Primitive::Binary(BinaryOp::Sub), vec![terms, shared], back.output)
}
