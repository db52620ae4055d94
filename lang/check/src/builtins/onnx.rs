//! The type rules of what `onnx/` declares without a body.

mod follow;
mod means;
mod stretch;

use cg_source::Code;
pub(crate) use follow::{Entry, trace_cast, trace_literal};
pub(super) use stretch::{stretch_to, stretched_size};

use crate::infer::{Checker, Inferred, Value, Version};

/// Each file's name and text.
pub(crate) const OPERATORS: &[(&str, &str)] = &[
    ("template.cg", include_str!("../../onnx/template.cg")),
    ("arithmetic.cg", include_str!("../../onnx/arithmetic.cg")),
];

impl Checker<'_> {
    /// Applies an operator that has no body. `args` are in the order of its ports, with the defaults filled in.
    pub fn operator_rule(&mut self, name: &str, args: &[Value], _version: Version) -> Inferred {
        self.template_rule(name, args)
    }

    /// Applies one of the private graphs that operators are written with.
    pub(super) fn template_rule(&mut self, name: &str, args: &[Value]) -> Inferred {
        let cx = self;
        match (name, args) {
            ("_rank", [x]) => means::rank(cx, x),
            ("_with_rank", [x, rank]) => means::with_rank(cx, x, rank),
            ("_axis", [x, axis]) => means::axis(cx, x, axis),
            ("_length", [list]) => means::length(cx, list),
            ("_dtype", [x]) => means::dtype(cx, x),
            ("_is", [x, class]) => means::is(cx, x, class),
            ("_lowest" | "_highest" | "_bits", [x]) => means::limit(cx, name, x),
            ("_proves", [condition]) => Ok(means::proves(cx, condition)),
            ("_is_constant", [x]) => Ok(means::is_constant(cx, x)),
            ("_constant", [x]) => Ok(means::constant(cx, x)),
            ("_integers", [x]) => means::integers(cx, x),
            ("_slice", [x, axis, start, count, step]) => means::slice(cx, x, axis, [start, count, step]),
            ("_require", [condition, message @ ..]) => means::require(cx, condition, message),
            ("_refuse", message) => means::refuse(cx, message),
            ("_unsupported", message) => means::unsupported(cx, message),
            _ => cx.fail(cx.problem(Code::BadArguments, format!("`{name}` does not take these arguments"))),
        }
    }
}
