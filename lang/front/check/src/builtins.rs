//! The type rules of operators, indexing, and the operations that the prelude declares without a body.

mod argument;
mod arrange;
mod broadcast;
mod compare;
mod convert;
mod create;
mod domain;
mod effect;
mod einsum;
mod elementwise;
mod fold;
mod grow;
mod index;
mod join;
mod native;
mod onnx;
mod operator;
mod product;
mod reduce;
mod reshape;
mod rule;
mod scan;
mod slice;
mod window;

use cg_ir::{BinaryOp, Distribution, Native, PoolKind, Reduction, UnaryOp, ValueId};
use cg_source::TokenSpan;
use cg_syntax::ast;
use cg_types::{Container, Storage};
pub(crate) use onnx::{Entry, OPERATORS, entries};

use crate::infer::{Checker, Inferred, Value};

/// Each file's name and text, in the order of the manual.
pub(crate) const PRELUDE: &[(&str, &str)] = &[
    ("create.cg", include_str!("../../../library/prelude/create.cg")),
    ("elementwise.cg", include_str!("../../../library/prelude/elementwise.cg")),
    ("reduce.cg", include_str!("../../../library/prelude/reduce.cg")),
    ("shape.cg", include_str!("../../../library/prelude/shape.cg")),
    ("network.cg", include_str!("../../../library/prelude/network.cg")),
    ("gradient.cg", include_str!("../../../library/prelude/gradient.cg")),
    ("other.cg", include_str!("../../../library/prelude/other.cg")),
    ("moments.cg", include_str!("../../../library/prelude/moments.cg")),
];

#[expect(clippy::large_enum_variant, reason = "a few exist at a time, while one expression is checked")]
pub(crate) enum Subscript {
    /// An integer, a tensor of them, a mask, or `none`.
    Value(Bound),
    Slice {
        start: Option<Bound>,
        stop: Option<Bound>,
        step: Option<Value>,
        span: TokenSpan,
    },
    Ellipsis(TokenSpan),
}

pub(crate) struct Bound {
    /// Of the whole expression, its sign included.
    pub value: Value,
    /// Written `-e`, and so counted from the end.
    pub negated: bool,
}

impl Checker<'_> {
    pub fn operator(&mut self, op: ast::BinaryOp, left: Value, right: Value) -> Inferred {
        self.operator_on_slots(op, &left, &right).unwrap_or_else(|| operator::binary(self, op, &left, &right))
    }

    pub fn prefix(&mut self, op: ast::UnaryOp, operand: Value) -> Inferred {
        self.prefix_on_slots(op, &operand).unwrap_or_else(|| operator::prefix(self, op, &operand))
    }

    pub fn index(&mut self, of: Value, subscripts: &[Subscript]) -> Inferred {
        index::read(self, &of, subscripts)
    }

    /// `of[subscripts] = part`, which gives the new `of`.
    pub fn update(&mut self, of: Value, subscripts: &[Subscript], part: Value) -> Inferred {
        index::update(self, &of, subscripts, &part)
    }

    /// The kernel of a prelude graph marked `@native`, and its inputs; or `None` where only the body serves.
    pub fn native(&mut self, name: &str, args: &[Value]) -> Inferred<Option<(Native, Vec<ValueId>)>> {
        native::kernel(self, name, args)
    }

    /// Applies a prelude graph that has no body. `args` are in the order of its ports, with the defaults filled in.
    pub fn built_in(&mut self, name: &str, args: Vec<Value>, context: Option<&Storage>) -> Inferred {
        let cx = self;
        match (name, &args[..]) {
            ("zeros", [shape, dtype]) => create::filled(cx, shape, 0, dtype, context),
            ("ones", [shape, dtype]) => create::filled(cx, shape, 1, dtype, context),
            ("zeros_like", [x, dtype]) => create::filled_like(cx, x, 0, dtype),
            ("ones_like", [x, dtype]) => create::filled_like(cx, x, 1, dtype),
            ("full", [shape, value, dtype]) => create::full(cx, shape, value, dtype, context),
            ("arange", [start, stop, step, dtype]) => create::arange(cx, start, stop, step, dtype, context),
            ("linspace", [start, stop, num, endpoint, dtype]) => {
                create::linspace(cx, [start, stop], num, endpoint, dtype, context)
            }
            ("normal", [shape, seed, dtype]) => create::random(cx, Distribution::Normal, shape, seed, dtype, context),
            ("uniform", [shape, seed, dtype]) => create::random(cx, Distribution::Uniform, shape, seed, dtype, context),
            ("_created", [x, dtype]) => create::created(cx, x, dtype, context),

            ("minimum", [a, b]) => operator::arithmetic(cx, BinaryOp::Minimum, a, b),
            ("maximum", [a, b]) => operator::arithmetic(cx, BinaryOp::Maximum, a, b),
            ("where", [condition, a, b]) => elementwise::select(cx, condition, a, b, context),
            (name, [x]) if let Some(op) = function(name) => elementwise::unary(cx, op, x),

            ("sum", [x, axis, keepdims, dtype]) => reduce::total(cx, Reduction::Sum, x, axis, keepdims, dtype),
            ("prod", [x, axis, keepdims, dtype]) => reduce::total(cx, Reduction::Prod, x, axis, keepdims, dtype),
            ("mean", [x, axis, keepdims, dtype]) => reduce::total(cx, Reduction::Mean, x, axis, keepdims, dtype),
            ("max", [x, axis, keepdims]) => reduce::reduce(cx, Reduction::Max, x, axis, keepdims),
            ("min", [x, axis, keepdims]) => reduce::reduce(cx, Reduction::Min, x, axis, keepdims),
            ("any", [x, axis, keepdims]) => reduce::reduce(cx, Reduction::Any, x, axis, keepdims),
            ("all", [x, axis, keepdims]) => reduce::reduce(cx, Reduction::All, x, axis, keepdims),
            ("argmax", [x, axis, keepdims]) => reduce::reduce(cx, Reduction::ArgMax, x, axis, keepdims),
            ("argmin", [x, axis, keepdims]) => reduce::reduce(cx, Reduction::ArgMin, x, axis, keepdims),
            ("_count", [x, axis]) => reduce::count(cx, x, axis),
            ("cumsum", [x, axis]) => scan::cumsum(cx, x, axis),
            ("argsort", [x, axis, descending]) => scan::argsort(cx, x, axis, descending),
            ("top_k", [x, k]) => scan::top_k(cx, x, k),
            ("nonzero", [x]) => scan::nonzero(cx, x),

            ("shape", [x]) => reshape::shape(cx, x),
            ("reshape", [x, shape]) => reshape::reshape(cx, x, shape),
            ("transpose", [x, axes]) => arrange::transpose(cx, x, axes),
            ("swapaxes", [x, first, second]) => arrange::swapaxes(cx, x, first, second),
            ("squeeze", [x, axis]) => arrange::squeeze(cx, x, axis),
            ("unsqueeze", [x, axis]) => arrange::unsqueeze(cx, x, axis),
            ("flip", [x, axis]) => arrange::flip(cx, x, axis),
            ("concat", [parts, axis]) => join::concat(cx, parts, axis),
            ("stack", [parts, axis]) => join::stack(cx, parts, axis),
            ("split", [x, parts, axis]) => join::split(cx, x, parts, axis),
            ("broadcast_to", [x, shape]) => grow::broadcast_to(cx, x, shape),
            ("tile", [x, reps]) => grow::tile(cx, x, reps),
            ("repeat", [x, repeats, axis]) => grow::repeat(cx, x, repeats, axis),
            ("pad", [x, low, high, value]) => grow::pad(cx, x, low, high, value),
            ("take", [x, indices, axis]) => index::take(cx, x, indices, axis),
            ("take_along_axis", [x, indices, axis]) => scan::take_along_axis(cx, x, indices, axis),

            ("einsum", [equation, operands @ ..]) => einsum::einsum(cx, equation, operands),
            ("conv", [x, w, bias, stride, padding, dilation, groups]) => {
                window::conv(cx, [x, w, bias], [stride, padding, dilation], groups, None)
            }
            ("conv_transpose", [x, w, bias, stride, padding, dilation, groups, output_padding]) => {
                window::conv(cx, [x, w, bias], [stride, padding, dilation], groups, Some(output_padding))
            }
            ("max_pool", [x, kernel, stride, padding, ceil_mode]) => {
                window::pool(cx, PoolKind::Max, x, [kernel, stride, padding], ceil_mode)
            }
            ("avg_pool", [x, kernel, stride, padding, ceil_mode]) => {
                window::pool(cx, PoolKind::Average, x, [kernel, stride, padding], ceil_mode)
            }

            ("cast", [x, dtype]) => convert::cast(cx, x, dtype),
            ("promote", [x, dtype]) => convert::promote(cx, x, dtype),
            ("to_memref", [x]) => cx.put_in_container(Container::Memref, x, context),
            ("to_vector", [x]) => cx.put_in_container(Container::Vector, x, context),
            ("to_tensor", [x]) => cx.take_from_container(x),
            ("_wide", [x]) => convert::widened(cx, x),
            ("_like", [x, model]) => convert::like(cx, x, model),
            ("_scalar_like", [x, model]) => convert::scalar_like(cx, x, model),
            ("stop_gradient", [x]) => elementwise::stop_gradient(cx, x),
            ("print", values) => effect::print(cx, values),
            ("plot", [x]) => effect::plot(cx, x),
            ("assert", [condition, message]) => effect::assert(cx, condition, message),
            ("assert_close", [a, b, rtol, atol]) => effect::assert_close(cx, a, b, [rtol, atol]),
            ("save", [path, value]) => effect::save(cx, path, value),
            _ => cx.template_rule(name, &args),
        }
    }
}

/// The elementwise function of one tensor that has this name.
fn function(name: &str) -> Option<UnaryOp> {
    Some(match name {
        "abs" => UnaryOp::Abs,
        "sign" => UnaryOp::Sign,
        "exp" => UnaryOp::Exp,
        "expm1" => UnaryOp::Expm1,
        "log" => UnaryOp::Log,
        "log1p" => UnaryOp::Log1p,
        "sqrt" => UnaryOp::Sqrt,
        "rsqrt" => UnaryOp::Rsqrt,
        "sin" => UnaryOp::Sin,
        "cos" => UnaryOp::Cos,
        "tanh" => UnaryOp::Tanh,
        "erf" => UnaryOp::Erf,
        "floor" => UnaryOp::Floor,
        "ceil" => UnaryOp::Ceil,
        "round" => UnaryOp::Round,
        "isnan" => UnaryOp::IsNan,
        "isinf" => UnaryOp::IsInf,
        "real" => UnaryOp::Real,
        "imag" => UnaryOp::Imag,
        "conj" => UnaryOp::Conj,
        _ => return None,
    })
}
