//! The type rules of what `onnx/` declares without a body.

mod clamp;
mod follow;
mod given;
mod layout;
mod means;
mod private;
mod stretch;
mod window;

use cg_ir::UnaryOp;
use cg_source::Code;
pub(super) use follow::followed_size;
pub(crate) use follow::{Entry, entries};
pub(super) use means::{of_rank, with_ends};
pub(super) use stretch::{stretch_to, stretched_size};

use super::{einsum, elementwise};
use crate::infer::{Checker, Inferred, Value, Version};

/// Each file's name and text.
pub(crate) const OPERATORS: &[(&str, &str)] = &[
    ("template.cg", include_str!("../../../../library/onnx/template.cg")),
    ("arithmetic.cg", include_str!("../../../../library/onnx/arithmetic.cg")),
    ("shape.cg", include_str!("../../../../library/onnx/shape.cg")),
    ("reduce.cg", include_str!("../../../../library/onnx/reduce.cg")),
    ("network.cg", include_str!("../../../../library/onnx/network.cg")),
    ("common.cg", include_str!("../../../../library/onnx/common.cg")),
    ("activation.cg", include_str!("../../../../library/onnx/activation.cg")),
    ("trigonometry.cg", include_str!("../../../../library/onnx/trigonometry.cg")),
    ("normalization.cg", include_str!("../../../../library/onnx/normalization.cg")),
    ("attention.cg", include_str!("../../../../library/onnx/attention.cg")),
    ("recurrent.cg", include_str!("../../../../library/onnx/recurrent.cg")),
    ("quantization.cg", include_str!("../../../../library/onnx/quantization.cg")),
    ("packing.cg", include_str!("../../../../library/onnx/packing.cg")),
    ("scatter.cg", include_str!("../../../../library/onnx/scatter.cg")),
    ("scan.cg", include_str!("../../../../library/onnx/scan.cg")),
    ("matrix.cg", include_str!("../../../../library/onnx/matrix.cg")),
    ("blocks.cg", include_str!("../../../../library/onnx/blocks.cg")),
    ("resize.cg", include_str!("../../../../library/onnx/resize.cg")),
    ("sampling.cg", include_str!("../../../../library/onnx/sampling.cg")),
    ("signal.cg", include_str!("../../../../library/onnx/signal.cg")),
    ("random.cg", include_str!("../../../../library/onnx/random.cg")),
    ("optional.cg", include_str!("../../../../library/onnx/optional.cg")),
];

impl Checker<'_> {
    /// Applies an operator that has no body. `args` are in the order of its ports, with the defaults filled in.
    pub fn operator_rule(&mut self, name: &str, args: &[Value], version: Version) -> Inferred {
        let cx = self;
        match (name, args) {
            ("Concat", [parts, axis]) => layout::concat(cx, parts, axis),
            ("Split", [x, sizes, axis, count]) => layout::split(cx, [x, sizes, axis, count], version.outputs),
            ("Gather", [x, indices, axis]) => layout::gather(cx, x, indices, axis),
            ("MatMul", [a, b]) => layout::matmul(cx, a, b),
            ("Expand", [x, shape]) => layout::expand(cx, x, shape),
            ("Conv" | "ConvTranspose", _) => window::conv(cx, args),
            ("Einsum", [operands, equation]) => {
                let operands = cx.parts(operands)?.unwrap_or_default();
                einsum::einsum(cx, equation, &operands)
            }
            _ => cx.template_rule(name, args),
        }
    }

    /// Applies one of the private graphs that operators are written with.
    pub(super) fn template_rule(&mut self, name: &str, args: &[Value]) -> Inferred {
        let cx = self;
        match (name, args) {
            ("_rank", [x]) => means::rank(cx, x),
            ("_with_rank", [x, rank]) => means::with_rank(cx, x, rank),
            ("_with_axes", [x, axes]) => means::with_listed_axes(cx, x, axes),
            ("_stretching_to", [x, model]) => means::stretching_to(cx, x, model),
            ("_shaped_like", [x, model]) => means::shaped_like(cx, x, model),
            ("_opaque", [x]) => means::opaque(cx, x),
            ("_as_given", [sizes]) => given::as_given(cx, sizes),
            ("_reversed_axes", [x]) => layout::reversed_axes(cx, x),
            ("_reshape", [x, shape, allowzero]) => layout::reshape(cx, x, shape, allowzero),
            ("_clamped", [x, axis, start, end, step]) => clamp::clamped(cx, x, axis, [start, end, step]),
            ("_pool", _) => window::pool(cx, args),
            ("_axis", [x, axis]) => means::axis(cx, x, axis),
            ("_length", [list]) => means::length(cx, list),
            ("_dtype", [x]) => means::dtype(cx, x),
            ("_is", [x, class]) => means::is(cx, x, class),
            ("_lowest" | "_highest" | "_bits", [x]) => means::limit(cx, name, x),
            ("_proves", [condition]) => Ok(means::proves(cx, condition)),
            ("_is_constant", [x]) => Ok(means::is_constant(cx, x)),
            ("_constant", [x]) => Ok(means::constant(cx, x)),
            ("_integers", [x]) => means::integers(cx, x),
            ("_list", [x]) => means::list(cx, x),
            ("_slice", [x, axis, start, count, step]) => means::slice(cx, x, axis, [start, count, step]),
            ("_atan", [x]) => elementwise::unary(cx, UnaryOp::Atan, x),
            ("_bit_cast", [x, dtype]) => private::bit_cast(cx, x, dtype),
            ("_add_at", [x, positions, value]) => private::add_at(cx, x, positions, value),
            ("_place_seed", []) => Ok(private::place_seed(cx)),
            ("_stepped", [seed]) => cx.stepped(seed),
            ("_require", [condition, message @ ..]) => means::require(cx, condition, message),
            ("_refuse", message) => means::refuse(cx, message),
            ("_unsupported", message) => means::unsupported(cx, message),
            _ => cx.fail(cx.problem(Code::BadArguments, format!("`{name}` does not take these arguments"))),
        }
    }
}
