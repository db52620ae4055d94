//! Questions about shapes.

use cg_types::{Dim, Extent, Shape};

pub fn is_one(extent: &Extent) -> bool {
    extent.as_dim().and_then(Dim::as_constant) == Some(1)
}

pub fn is_constant(shape: &Shape) -> bool {
    shape.0.iter().all(|extent| extent.as_dim().and_then(Dim::as_constant).is_some())
}

/// The number of elements, if it is known.
pub fn count(shape: &Shape) -> Option<usize> {
    shape.0.iter().try_fold(1usize, |count, extent| count.checked_mul(extent.as_dim()?.as_constant()?.try_into().ok()?))
}

/// Whether `axis` is the last of `shape`.
pub fn is_last(axis: i64, shape: &Shape) -> bool {
    shape.position(axis).is_some_and(|position| position + 1 == shape.0.len())
}
