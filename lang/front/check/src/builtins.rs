//! The type rules of operators, indexing, and the operations that the prelude declares without a body.

mod algebra;
mod argument;
mod arrange;
mod broadcast;
mod compare;
mod container;
mod convert;
mod create;
mod domain;
mod effect;
mod einsum;
mod elementwise;
mod plot;
mod query;
mod text;

mod fold;
mod grow;
mod index;
mod join;
mod matmul;
mod native;
mod onnx;
mod operator;
mod reduce;
mod reshape;
mod rule;
mod scan;
mod slice;
mod window;

use cg_types::Storage;
pub(crate) use container::contained;
pub(crate) use grow::padded_axes;
pub(crate) use index::{Subscript, iota, read as index, row, update};
pub(crate) use native::kernel as native;
pub(crate) use onnx::call_operator;
pub(crate) use operator::{binary, prefix, relation};
pub(crate) use plot::call as plot;
pub(crate) use slice::Bound;
pub(crate) use text::{concat, formatted};

use crate::context::{Context, Inferred, Value};

/// Applies a built-in that has no body. `args` are in the order of its ports, with the defaults filled in. `context` is
/// the element type that the surrounding expression expects.
pub(crate) fn call(cx: &mut Context, name: &str, args: &[Value], context: Option<&Storage>) -> Inferred {
    if let ("einsum", [equation, operands @ ..]) = (name, args) {
        return einsum::einsum(cx, equation, operands);
    }
    (convert::call(cx, name, args, context))
        .or_else(|| elementwise::call(cx, name, args, context))
        .or_else(|| operator::call(cx, name, args))
        .or_else(|| reduce::call(cx, name, args))
        .or_else(|| reshape::call(cx, name, args))
        .or_else(|| create::call(cx, name, args, context))
        .or_else(|| arrange::call(cx, name, args))
        .or_else(|| join::call(cx, name, args))
        .or_else(|| grow::call(cx, name, args))
        .or_else(|| scan::call(cx, name, args))
        .or_else(|| algebra::call(cx, name, args))
        .or_else(|| query::call(cx, name, args))
        .or_else(|| window::call(cx, name, args))
        .or_else(|| text::call(cx, name, args))
        .or_else(|| effect::call(cx, name, args))
        .unwrap_or_else(|| call_operator(cx, name, args, 0))
}
