//! The language's limits. They only ever rise.

use std::ops::RangeInclusive;

pub const SOURCE_BYTES: usize = 64 << 20;
pub const NESTING: usize = 128;
/// The operators, calls and `else if`s that may stand one above another in an expression's tree.
pub const CHAIN: usize = 1024;
pub const RANK: usize = 32;
pub const TYPE_NODES: usize = 10_000;
pub const GENERIC_LEVELS: usize = 64;
pub const GENERIC_INSTANCES: usize = 10_000;
/// The values in one function, once the calls that its gradients pass through are inlined.
pub const DERIVATIVE_VALUES: usize = 2_000_000;
/// Past this, or past [`DIM_DEGREE`], a dim becomes an unknown size.
pub const DIM_TERMS: usize = 64;
pub const DIM_DEGREE: usize = 8;
/// Past this, a graph's requirements become run-time checks.
pub const REQUIREMENTS: usize = 64;
/// The opsets of ONNX's default domain that cg reads.
pub const OPSETS: RangeInclusive<i64> = 7..=29;
/// In one picture.
pub const PIXELS: usize = 1 << 28;
/// In one sound, over all its channels.
pub const SAMPLES: usize = 1 << 29;
pub const JSON_BYTES: usize = 256 << 20;
