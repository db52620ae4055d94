//! The transpose of a convolution.

use bytemuck::cast_slice_mut;
use cg_ir::Window;
use cg_tensor::{Shape, ensure};
use cg_types::DType;

use super::conv::{Operands, check_groups, conv};
use super::pixels::FEWEST_CHANNELS;
use super::{Convolution, Geometry, concrete, depthwise, dim, image_shape, slide, spatial_axes};
use crate::channels::to_first;
use crate::matmul::{Accumulator, factor_type, matmul, with_factor};
use crate::movement::{cast, contiguous, reshape, swap_axes};
use crate::reference::{at, bias, dot};
use crate::{Context, Result, Tensor};

pub fn run(
    context: &Context,
    (x, weights, bias): Operands,
    window: &Window,
    groups: usize,
    output_padding: &[usize],
) -> Result<Tensor> {
    let geometry = Geometry::transposed(&x, weights.shape().get(2..).unwrap_or_default(), window, output_padding)?;
    let (channels, expected, outputs) = (x.shape()[1], weights.shape()[0], weights.shape()[1]);
    ensure!(channels == expected, ShapeMismatch, "the input has {channels} channels, but the weights take {expected}");
    check_groups(channels, groups)?;
    let (dtype, shape) = (x.dtype(), image_shape(x.shape()[0], outputs.saturating_mul(groups), &geometry.input));
    let conv =
        Convolution { x, weights, bias, geometry, groups, inputs: channels / groups, outputs, shape }.checked()?;
    if context.is_reference() || conv.x.is_empty() {
        return by_definition(context, &conv);
    }
    let conv = conv.packed(context)?;
    let result = context.build(
        factor_type(dtype),
        &conv.shape,
        |bytes| with_factor!(dtype, T => conv.folded::<T>(context, cast_slice_mut(bytes))),
    );
    cast(context, result?, dtype)
}

/// The cotangent of a convolution's image, which has this shape.
pub fn image_of(
    context: &Context,
    features: Tensor,
    weights: Tensor,
    window: &Window,
    groups: usize,
    shape: &[usize],
) -> Result<Tensor> {
    if let Some(back) =
        reversed(window, &weights.shape()[2..]).filter(|_| !context.is_reference() && !weights.is_empty())
    {
        return conv(context, (features, flipped(context, weights, groups)?, None), &back, groups);
    }
    let (dtype, is_empty) = (features.dtype(), features.is_empty() || shape.contains(&0));
    let is_depthwise = weights.shape()[..2] == [groups, 1] && groups >= FEWEST_CHANNELS;
    if is_depthwise && dtype.wide() == DType::F32 && !is_empty && !context.is_reference() {
        let geometry = Geometry::between(shape, &weights.shape()[2..], features.shape(), window);
        return cast(context, depthwise::image_of(context, &geometry, features, weights, shape)?, dtype).map(to_first);
    }
    let unread = |axis: usize| {
        let read = slide(window, &weights.shape()[2..], axis).size_with(&dim(features.shape()[axis + 2]), &dim(0));
        concrete(&(dim(shape[axis + 2]) - read)).expect("the windows lie within the padded image")
    };
    let output_padding: Vec<usize> = (0..shape.len() - 2).map(unread).collect();
    run(context, (features, weights, None), window, groups, &output_padding)
}

/// With no stride, the transpose is a convolution with this window, which writes out no windows.
fn reversed(window: &Window, kernel: &[usize]) -> Option<Window> {
    let padding = |(axis, &(before, after)): (usize, &(usize, usize))| {
        let reach = kernel[axis].checked_sub(1).filter(|_| window.stride[axis] == 1)? * window.dilation[axis];
        reach.checked_sub(before).zip(reach.checked_sub(after))
    };
    Some(Window { padding: window.padding.iter().enumerate().map(padding).collect::<Option<_>>()?, ..window.clone() })
}

/// The weights of that convolution: each group's inputs and outputs change places, and the taps go backwards.
fn flipped(context: &Context, weights: Tensor, groups: usize) -> Result<Tensor> {
    let mut shape = Shape::from(weights.shape());
    let (outputs, inputs, taps) = (shape[0] / groups, shape[1], shape[2..].iter().product::<usize>());
    let grouped = swap_axes(reshape(context, weights, &[groups, outputs, inputs, taps])?, 1, 2)?;
    let mut layout = grouped.layout().clone();
    layout.offset = layout.offset.wrapping_add_signed(layout.strides[3] * (taps as isize - 1));
    layout.strides[3] = -layout.strides[3];
    (shape[0], shape[1]) = (groups * inputs, outputs);
    reshape(context, grouped.with_layout(layout), &shape)
}

/// The reference kernel.
fn by_definition(context: &Context, conv: &Convolution) -> Result<Tensor> {
    let Convolution { x, weights, geometry, groups, inputs, outputs, shape, .. } = conv;
    let (taps, windows) = (geometry.taps(), geometry.output_len());
    context.tabulate(x.dtype(), shape, &mut |index| {
        let (plane, position) = (index / geometry.input_len(), index % geometry.input_len());
        let pairs = (0..inputs * taps).filter_map(|k| {
            let (source, tap) = (plane / outputs * inputs + k / taps, k % taps);
            let window = geometry.reader(position, tap)?;
            let filter = source % (groups * inputs) * outputs + plane % outputs;
            Some((at(x, source * windows + window), at(weights, filter * taps + tap)))
        });
        dot(x.dtype(), bias(conv, plane % shape[1]), pairs)
    })
}

impl<'a> Geometry<'a> {
    /// The geometry of the forward convolution that would give `x`.
    fn transposed(x: &Tensor, kernel: &[usize], window: &'a Window, extra: &[usize]) -> Result<Geometry<'a>> {
        let output = spatial_axes(x, kernel, window)?;
        ensure!(extra.len() == output.len(), BadArguments, "the output padding needs an entry for each spatial axis");
        let mut input = Shape::new();
        for (axis, &windows) in output.iter().enumerate() {
            let size = slide(window, kernel, axis).size_with(&dim(windows), &dim(extra[axis]));
            let (before, after) = window.padding[axis];
            ensure!(
                concrete(&size).is_some(),
                ShapeMismatch,
                "padding of {before} and {after} would leave a size of {size}"
            );
            input.extend(concrete(&size));
        }
        Ok(Geometry { input, kernel: kernel.into(), output: output.into(), window })
    }
}

impl Convolution<'_> {
    fn packed(self, context: &Context) -> Result<Self> {
        let dtype = factor_type(self.x.dtype());
        let pack = |tensor| contiguous(context, tensor, dtype);
        Ok(Self { x: pack(self.x)?, weights: pack(self.weights)?, bias: self.bias.map(pack).transpose()?, ..self })
    }

    /// A product gives every window of the transpose, and they are added where they overlap.
    fn folded<T: Accumulator>(&self, context: &Context, output: &mut [T]) -> Result<()> {
        let (plane, taps, step) = (self.geometry.input_len(), self.geometry.taps(), self.geometry.step());
        let (count, biases) = (self.geometry.output_len(), self.bias.as_ref().map(Tensor::elements::<T>).transpose()?);
        let filters = reshape(context, self.weights.clone(), &[self.groups, self.inputs, self.outputs * taps])?;
        let x = reshape(context, self.x.clone(), &[self.shape[0], self.groups, self.inputs, count])?;
        let windows = matmul(context, swap_axes(filters, 1, 2)?, x)?;
        let (windows, runs) = (windows.elements::<T>()?, self.geometry.runs(0..count)?);
        context.for_each_chunk(output, plane, windows.len(), &|index, sums| {
            sums.fill(biases.map_or(T::zeroed(), |biases| biases[index % self.shape[1]]));
            for run in &runs {
                let terms = &windows[(index * taps + run.tap) * count + run.output..][..run.len];
                sums[run.input..].iter_mut().step_by(step).zip(terms).for_each(|(sum, &term)| *sum = *sum + term);
            }
            Ok(())
        })
    }
}
