//! MLIR's builtin types, and what they are in cg. Internal to cg, with no stable API.
//!
//! [`parse`] is the one way in from text, and is pure. It accepts what `mlir-opt` 21 accepts, and a [`Type`] displays as
//! that prints it.

mod affine;
mod bridge;
mod float;
mod info;
mod parse;
#[cfg(test)]
mod tests;
mod ty;

pub use bridge::Unknowns;
pub use info::TypeInfo;
pub use parse::{Error, parse};
pub use ty::Type;
