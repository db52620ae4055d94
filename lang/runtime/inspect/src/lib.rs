//! Watches graphs run: validation, the NaN trap, the profile, and recordings to compare. Internal to cg, with no stable API.

pub mod diff;
mod profile;
mod recording;
mod trap;
pub mod validate;

use cg_kernels::{Number, Tensor};
use cg_types::{Shape, Storage, Type};
pub use profile::{Cost, Profile};
pub use recording::{Recorded, Recording};
pub use trap::Trap;

fn is_finite(number: Number) -> bool {
    match number {
        Number::Bool(_) | Number::Int(_) => true,
        Number::Float(value) => value.is_finite(),
        Number::Complex(real, imaginary) => real.is_finite() && imaginary.is_finite(),
    }
}

fn type_of(tensor: &Tensor) -> Type {
    Type::tensor(Storage::Element(tensor.dtype()), Shape::fixed(tensor.shape()))
}

/// ` at [1, 2]`, or nothing for a scalar.
fn at_index(index: &[usize]) -> String {
    if index.is_empty() { String::new() } else { format!(" at {index:?}") }
}

/// How a message refers to the operation that it points at.
fn subject(is_backward: bool) -> &'static str {
    if is_backward { "the gradient of this" } else { "this" }
}
