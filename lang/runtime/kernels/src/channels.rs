//! Images whose channels lie last in memory, as PyTorch's `channels_last` has them.
//!
//! A convolution is quickest that way round, so it gives such a view, and the kernels between two of them keep it.

use cg_tensor::{Layout, Shape};

use crate::{Result, Tensor};

/// Whether the channels of a pixel are neighbours in memory, and its pixels are not.
pub fn lie_last(x: &Tensor) -> bool {
    let Layout { shape, strides, .. } = x.layout();
    x.rank() > 2
        && shape[1] > 1
        && strides[1] == 1
        && x.layout().axes().skip(2).any(|(size, step)| size > 1 && step > 1)
}

/// A view of `[batch, channels, ..plane]` as `[batch, ..plane, channels]`.
pub fn to_last(x: Tensor) -> Tensor {
    let layout = x.layout().select([0].into_iter().chain(2..x.rank()).chain([1]));
    x.with_layout(layout)
}

/// The inverse of [`to_last`].
pub fn to_first(x: Tensor) -> Tensor {
    let layout = x.layout().select([0, x.rank() - 1].into_iter().chain(1..x.rank() - 1));
    x.with_layout(layout)
}

pub fn shape_to_last(shape: &[usize]) -> Shape {
    [&shape[..1], &shape[2..], &shape[1..2]].into_iter().flatten().copied().collect()
}

/// Runs a kernel that treats all elements alike, so that channels which lie last stay there.
pub fn keeping_order(x: Tensor, kernel: impl FnOnce(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    if lie_last(&x) { kernel(to_last(x)).map(to_first) } else { kernel(x) }
}
