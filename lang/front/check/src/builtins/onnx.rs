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
