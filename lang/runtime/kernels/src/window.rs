//! Kernels that slide a window over spatial axes, and the geometry that they share.

mod adjoint;
pub mod bytes;
mod conv;
mod depthwise;
mod direct;
mod padded;
mod patches;
mod pixels;
mod pool;
mod transposed;
mod unfold;
mod unpool;

use std::borrow::Cow;
use std::ops::Range;

use adjoint::{features_of, weights_of};
use cg_ir::Window;
use cg_ir::ops::{Conv, ConvTranspose, Numbers, Pool, Slide, WindowOp, Windowed};
use cg_source::Code;
use cg_tensor::{Layout, Shape, checked_bytes, ensure, try_vec};
use cg_types::Dim;
use conv::conv;
pub use conv::{Convolution, fused_conv};
use unpool::{guided_pool, unpool};

use crate::arguments::Arguments;
use crate::or_zero::product_or_zero;
use crate::reader::CHUNK;
use crate::{Context, Result, Tensor, TensorError};

/// `op` with static settings. Dynamic ones are taken from the last of `inputs`.
pub fn settled<'a>(op: &'a Windowed, inputs: &mut Arguments) -> Result<Cow<'a, Windowed>> {
    Ok(if op.is_dynamic {
        Cow::Owned(op.clone().with_settings(&inputs.split_last().shape()?))
    } else {
        Cow::Borrowed(op)
    })
}

pub fn run(context: &Context, op: &Windowed, inputs: &mut Arguments) -> Result<Tensor> {
    let (Windowed { op, window, .. }, x) = (&*settled(op, inputs)?, inputs.tensor()?);
    match op {
        WindowOp::Conv(Conv { groups }) => conv(context, (x, inputs.tensor()?, inputs.optional()), window, *groups),
        WindowOp::ConvTranspose(op) => {
            transposed::run(context, (x, inputs.tensor()?, inputs.optional()), window, op.groups, &op.output_padding)
        }
        WindowOp::Pool(Pool { kind, kernel, ceil_mode }) => match inputs.optional() {
            None => pool::pool(context, x, *kind, kernel, window, *ceil_mode),
            Some(guide) => guided_pool(context, x, guide, kernel, window, *ceil_mode),
        },
    }
}

/// The cotangent of the input at `operand`, which has this shape. `other` is the other operand, or a pool's guide.
pub fn adjoint(
    context: &Context,
    Windowed { op, window, .. }: &Windowed,
    operand: usize,
    cotangent: Tensor,
    other: Option<Tensor>,
    shape: &[usize],
) -> Result<Tensor> {
    let groups = match op {
        WindowOp::Pool(Pool { kernel, .. }) => return unpool(context, cotangent, other, kernel, window, shape),
        WindowOp::Conv(Conv { groups }) | WindowOp::ConvTranspose(ConvTranspose { groups, .. }) => *groups,
    };
    let other = other.ok_or_else(|| TensorError::new(Code::BadArguments, "an operand is missing"))?;
    product_or_zero(context, cotangent, other, &|cotangent, other| match (op, operand) {
        (WindowOp::Conv(_), 0) => transposed::image_of(context, cotangent, other, window, groups, shape),
        (WindowOp::Conv(_), _) => weights_of(context, other, cotangent, window, groups, shape),
        (_, 0) => features_of(context, cotangent, other, window, groups, shape),
        _ => weights_of(context, cotangent, other, window, groups, shape),
    })
}

fn dim(size: usize) -> Dim {
    Dim::from(size as i64)
}

fn slide(window: &Window, kernel: &[usize], axis: usize) -> Slide {
    window.slide(axis, dim(kernel[axis]), Numbers::default())
}

/// `None` if it is negative. One that has overflowed is too large for any tensor.
fn concrete(size: &Dim) -> Option<usize> {
    size.as_constant().map_or(Some(usize::MAX), |size| size.try_into().ok())
}

/// Which element of an input plane each tap of the kernel reads, for each element of an output plane.
pub struct Geometry<'a> {
    pub input: Shape,
    pub kernel: Shape,
    pub output: Shape,
    window: &'a Window,
}

/// Neighbouring outputs for which one tap falls inside the input. Its inputs are [`Geometry::step`] apart.
#[derive(Clone, Copy)]
pub struct Run {
    pub tap: usize,
    /// Counted from the first output that was asked about.
    pub output: usize,
    pub input: usize,
    pub len: usize,
}

/// The sizes after the batch and the channels, of which the kernel and the window have to cover each.
fn spatial_axes<'a>(x: &'a Tensor, kernel: &[usize], window: &Window) -> Result<&'a [usize]> {
    /// Keeps arithmetic on positions far from overflow.
    const LARGEST: usize = i32::MAX as usize;
    let (shape, count) = (x.shape(), kernel.len());
    let fits = count > 0 && shape.len() == count + 2;
    ensure!(fits, RankMismatch, "a kernel of shape {kernel:?} cannot slide over a tensor of shape {shape:?}");
    let complete = [window.stride.len(), window.dilation.len(), window.padding.len()] == [count; 3];
    ensure!(complete, BadArguments, "the stride, dilation and padding need an entry for each of {count} axes");
    let mut steps = kernel.iter().chain(&window.stride).chain(&window.dilation);
    ensure!(steps.clone().all(|&step| step > 0), BadArguments, "the kernel, stride and dilation have to be at least 1");
    let modest = steps.all(|&step| step <= LARGEST) && window.padding.iter().all(|&(a, b)| a.max(b) <= LARGEST);
    ensure!(modest, LimitExceeded, "the kernel, stride, dilation and padding can be at most {LARGEST}");
    Ok(&shape[2..])
}

impl<'a> Geometry<'a> {
    fn new(x: &Tensor, kernel: &[usize], window: &'a Window, ceil_mode: bool) -> Result<Geometry<'a>> {
        let input = spatial_axes(x, kernel, window)?;
        let mut output = Shape::new();
        for (axis, &size) in input.iter().enumerate() {
            let slide = slide(window, kernel, axis);
            let count = concrete(&slide.windows(&dim(size), ceil_mode));
            let padded = dim(size) + &slide.before + &slide.after;
            ensure!(
                count.is_some(),
                ShapeMismatch,
                "a window of {} does not fit a padded size of {padded}",
                slide.span()
            );
            output.extend(count);
        }
        checked_bytes(cg_types::DType::Bool, kernel)?;
        Ok(Geometry { input: input.into(), kernel: kernel.into(), output, window })
    }

    pub fn input_len(&self) -> usize {
        self.input.iter().product()
    }

    pub fn taps(&self) -> usize {
        self.kernel.iter().product()
    }

    pub fn output_len(&self) -> usize {
        self.output.iter().product()
    }

    fn step(&self) -> usize {
        self.window.stride[self.input.len() - 1]
    }

    /// Whether each output reads just the input at its own position.
    fn is_pointwise(&self) -> bool {
        let Window { stride, padding, .. } = self.window;
        self.taps() == 1 && stride.iter().all(|&step| step == 1) && padding.iter().all(|&widths| widths == (0, 0))
    }

    /// The position along one axis that a tap reads for an output, which may lie in the padding.
    fn coordinate(&self, axis: usize, output: usize, tap: usize) -> isize {
        let Window { stride, dilation, padding } = self.window;
        (output * stride[axis] + tap * dilation[axis]) as isize - padding[axis].0 as isize
    }

    /// The element that a tap reads for an output, unless that is padding. All three are row-major indices.
    pub fn source(&self, output: usize, tap: usize) -> Option<usize> {
        self.leading_source(self.input.len(), output, tap)
    }

    /// The output for which a tap reads this input, if there is one.
    pub fn reader(&self, mut input: usize, mut tap: usize) -> Option<usize> {
        let (mut output, mut stride) = (0, 1);
        for axis in (0..self.input.len()).rev() {
            let distance = (input % self.input[axis]) as isize - self.coordinate(axis, 0, tap % self.kernel[axis]);
            let (distance, step) = (usize::try_from(distance).ok()?, self.window.stride[axis]);
            output += stride * Some(distance / step).filter(|at| at * step == distance && *at < self.output[axis])?;
            (input, tap, stride) = (input / self.input[axis], tap / self.kernel[axis], stride * self.output[axis]);
        }
        Some(output)
    }

    /// [`Geometry::source`], as if there were only the first `axes`.
    fn leading_source(&self, axes: usize, mut output: usize, mut tap: usize) -> Option<usize> {
        let (mut source, mut stride) = (0, 1);
        for axis in (0..axes).rev() {
            let coordinate = self.coordinate(axis, output % self.output[axis], tap % self.kernel[axis]);
            source += stride * usize::try_from(coordinate).ok().filter(|at| *at < self.input[axis])?;
            (output, tap, stride) = (output / self.output[axis], tap / self.kernel[axis], stride * self.input[axis]);
        }
        Some(source)
    }

    /// Everything that these outputs read. The list serves every channel.
    fn runs(&self, outputs: Range<usize>) -> Result<Vec<Run>> {
        let last = self.input.len() - 1;
        let (width, size, taps, step) = (self.output[last], self.input[last], self.kernel[last], self.step());
        let mut runs = try_vec((outputs.len().div_ceil(width) + 1).saturating_mul(self.taps()))?;
        Layout::row_major(&self.output).for_each_run(outputs, |done, first, len| {
            for outer_tap in 0..self.taps() / taps {
                let Some(row) = self.leading_source(last, first / width, outer_tap) else { continue };
                for tap in 0..taps {
                    let start = self.coordinate(last, first % width, tap);
                    let reaching = |position: usize| ((position as isize - start).max(0) as usize).div_ceil(step);
                    let inside = reaching(0)..reaching(size).min(len);
                    if !inside.is_empty() {
                        let input = row * size + (inside.start * step).wrapping_add_signed(start);
                        runs.push(Run {
                            tap: outer_tap * taps + tap,
                            output: done + inside.start,
                            input,
                            len: inside.len(),
                        });
                    }
                }
            }
        });
        Ok(runs)
    }
}

/// `[batch, channels, ..plane]`.
fn image_shape(batch: usize, channels: usize, plane: &[usize]) -> Shape {
    [batch, channels].iter().chain(plane).copied().collect()
}

/// The windows that a kernel which treats each plane by itself takes at once.
const PLANE_SPAN: usize = 1024;

/// For planes of this many cells.
fn planes_to_a_task(cells: usize) -> usize {
    (2 * CHUNK).div_ceil(cells)
}
