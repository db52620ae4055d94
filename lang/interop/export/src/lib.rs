//! A graph as an ONNX model or a StableHLO module. Internal to cg, with no stable API.
//!
//! `trace` has `cg_transform` specialise the graph and flatten it to the ranked core. As it does, a format spells each
//! primitive in its own operators, with the steps in `expand` that both share. The format then prints the core.

mod data;
mod expand;
pub mod onnx;
mod ports;
pub mod stablehlo;
mod trace;

use cg_source::Diagnostic;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Whether the model is to fail where cg would.
    pub has_guards: bool,
    /// The dims that are fixed.
    pub sizes: &'a [(String, i64)],
}

/// How much of a function could be exported.
pub struct Compatibility {
    /// The places in the source where the function, or one that it calls, computes something or has an effect.
    pub operations: usize,
    /// At most one for each of them.
    pub refusals: Vec<Diagnostic>,
}
