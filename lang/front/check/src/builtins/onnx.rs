//! The type rules of what `onnx/` declares without a body.

mod clamp;

mod given;
mod intrinsics;
mod layout;
mod model;
mod private;
pub(super) mod rank;
pub(super) mod stretch;
mod window;

use cg_source::Code;

use super::einsum;
use crate::context::{Context, Inferred, Value};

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

/// Applies an operator that has no body. `outputs` is 0 where the call does not say how many it has.
pub(crate) fn call_operator(cx: &mut Context, name: &str, args: &[Value], outputs: usize) -> Inferred {
    if let ("Einsum", [operands, equation]) = (name, args) {
        let operands = cx.parts(operands)?.unwrap_or_default();
        return einsum::einsum(cx, equation, &operands);
    }
    (intrinsics::call(cx, name, args))
        .or_else(|| layout::call(cx, name, args, outputs))
        .or_else(|| window::call(cx, name, args))
        .or_else(|| private::call(cx, name, args))
        .or_else(|| model::call(cx, name, args))
        .unwrap_or_else(|| cx.error(Code::BadArguments, format!("`{name}` does not take these arguments")))
}
