//! Convolution and its transpose, as products with a matrix of windows.

use bytemuck::cast_slice_mut;
use cg_ir::Window;
use cg_types::DType;

use super::unfold::Unfolding;
use super::{Geometry, image_shape, plane_tiling};
use crate::epilogue::Ending;
use crate::error::ensure;
use crate::movement::{cast, contiguous, reshape, swap_axes};
use crate::product::{Factor, Matrix, STRIP, Tiling, factor_type, matmul, multiply, with_factor};
use crate::tensor::{Shape, checked_bytes};
use crate::{Context, KernelError, Result, Tensor, reference};

/// The checked operands of a convolution or its transpose.
pub struct Convolution<'a> {
    pub x: Tensor,
    pub weights: Tensor,
    pub bias: Option<Tensor>,
    pub geometry: Geometry<'a>,
    pub groups: usize,
    /// The channels of `x` and of the result, to a group.
    pub inputs: usize,
    pub outputs: usize,
    pub shape: Shape,
}

pub fn conv(
    context: &Context,
    (x, weights, bias): (Tensor, Tensor, Option<Tensor>),
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let geometry = Geometry::new(&x, weights.shape().get(2..).unwrap_or_default(), window, false)?;
    let (channels, filters, inputs) = (x.shape()[1], weights.shape()[0], weights.shape()[1]);
    check_groups(filters, groups)?;
    let expected = inputs.saturating_mul(groups);
    ensure!(channels == expected, ShapeMismatch, "the input has {channels} channels, but the weights take {expected}");
    let (dtype, shape) = (x.dtype(), image_shape(x.shape()[0], filters, &geometry.output));
    let conv =
        Convolution { x, weights, bias, geometry, groups, inputs, outputs: filters / groups, shape }.checked()?;
    if context.is_reference() || conv.x.is_empty() {
        return reference::conv(context, &conv);
    }
    let conv = conv.packed(context)?;
    let result = context.build(factor_type(dtype), &conv.shape, |bytes| {
        with_factor!(dtype, T => match conv.inputs == 1 && conv.outputs < 4 {
            true => conv.depthwise::<T>(context, cast_slice_mut(bytes)),
            false => conv.unfolded::<T>(context, cast_slice_mut(bytes)),
        })
    });
    cast(context, result?, dtype)
}

/// A convolution with an epilogue, worked in `f32`.
pub fn fused_conv(
    context: &Context,
    (x, weights, mut ending): (Tensor, Tensor, Ending),
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let dtype = x.dtype();
    weights.expect_dtype(dtype)?;
    let operands = (cast(context, x, DType::F32)?, cast(context, weights, DType::F32)?, None);
    let mut result = conv(context, operands, window, groups)?;
    let shape = Shape::from_slice(result.shape());
    let (finish, plane) = (ending.prepare(context, &shape, shape[1])?, shape[2..].iter().product());
    if let Some(bytes) = result.elements_mut() {
        for (at, line) in cast_slice_mut(bytes).chunks_mut(plane).enumerate() {
            finish.within(line, at % shape[1], at * plane);
        }
    }
    cast(context, result, dtype)
}

pub fn conv_transpose(
    context: &Context,
    (x, weights, bias): (Tensor, Tensor, Option<Tensor>),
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
        return reference::conv_transpose(context, &conv);
    }
    let conv = conv.packed(context)?;
    let result = context.build(
        factor_type(dtype),
        &conv.shape,
        |bytes| with_factor!(dtype, T => conv.folded::<T>(context, cast_slice_mut(bytes))),
    );
    cast(context, result?, dtype)
}

fn check_groups(channels: usize, groups: usize) -> Result<()> {
    let divides = groups > 0 && channels.is_multiple_of(groups);
    ensure!(divides, ShapeMismatch, "{channels} channels cannot be split into {groups} groups");
    Ok(())
}

fn add_bias<T: Factor>(sums: &mut [T], biases: Option<&[T]>, channel: usize) {
    if let Some(bias) = biases.map(|biases| biases[channel]) {
        sums.iter_mut().for_each(|sum| *sum = *sum + bias);
    }
}

impl Convolution<'_> {
    fn checked(self) -> Result<Self> {
        let (dtype, channels) = (self.x.dtype(), self.shape[1]);
        if dtype == DType::Bool {
            return Err(KernelError::undefined("a convolution", dtype));
        }
        self.weights.expect_dtype(dtype)?;
        if let Some(bias) = &self.bias {
            bias.expect_dtype(dtype)?;
            let found = bias.shape();
            ensure!(
                found == [channels],
                ShapeMismatch,
                "the bias has shape {found:?}, but there are {channels} channels"
            );
        }
        checked_bytes(dtype, &self.shape)?;
        Ok(self)
    }

    fn packed(self, context: &Context) -> Result<Self> {
        let dtype = factor_type(self.x.dtype());
        let pack = |tensor| contiguous(context, tensor, dtype);
        Ok(Self { x: pack(self.x)?, weights: pack(self.weights)?, bias: self.bias.map(pack).transpose()?, ..self })
    }

    fn biases<T: Factor>(&self) -> Result<Option<&[T]>> {
        self.bias.as_ref().map(Tensor::elements).transpose()
    }

    /// Each group's filters times a matrix that has a column for each window, made a strip at a time.
    fn unfolded<T: Factor>(&self, context: &Context, output: &mut [T]) -> Result<()> {
        let (x, weights, biases) = (self.x.elements::<T>()?, self.weights.elements::<T>()?, self.biases::<T>()?);
        let (plane, taps) = (self.geometry.input_len(), self.geometry.taps());
        let depth = self.inputs * taps;
        let tiling = Tiling::for_product(self.shape[0] * self.groups, self.outputs, self.geometry.output_len());
        tiling.run(context, output, depth / 16, &|tile| {
            let (first, width) = (tile.batch % self.groups * self.outputs + tile.rows.start, tile.columns.len());
            let filters = Matrix::row_major(&weights[first * depth..][..tile.rows.len() * depth], depth);
            let planes = &x[tile.batch * self.inputs * plane..][..self.inputs * plane];
            let mut room;
            let windows = if self.geometry.is_pointwise() {
                Matrix::row_major(planes, plane).slice_columns(tile.columns.clone())
            } else {
                let unfolding = Unfolding::new(&self.geometry, tile.columns.clone())?;
                room = context.scratch::<T>(depth * width)?;
                for (rows, plane) in room.items_mut().chunks_exact_mut(taps * width).zip(planes.chunks_exact(plane)) {
                    rows.fill(T::zeroed());
                    unfolding.apply(plane, rows);
                }
                Matrix::row_major(room.items(), width)
            };
            multiply(context, filters, windows, tile.lines)?;
            tile.lines.iter_mut().zip(first..).for_each(|(line, channel)| add_bias(line, biases, channel));
            Ok(())
        })
    }

    /// Groups of one channel are too small to be tiles by themselves.
    fn depthwise<T: Factor>(&self, context: &Context, output: &mut [T]) -> Result<()> {
        let (x, weights, biases) = (self.x.elements::<T>()?, self.weights.elements::<T>()?, self.biases::<T>()?);
        let (plane, taps) = (self.geometry.input_len(), self.geometry.taps());
        plane_tiling(self.shape[0] * self.shape[1], &self.geometry).run(context, output, taps, &|tile| {
            let (unfolding, width) = (Unfolding::new(&self.geometry, tile.columns.clone())?, tile.columns.len());
            // With a strip to spare at its end, the matrix can be read in whole vectors where it lies.
            let mut room = context.scratch::<T>(taps * width + STRIP)?;
            let room = room.items_mut::<T>();
            room.fill(T::zeroed());
            for (index, line) in tile.rows.clone().zip(tile.lines.chunks_mut(1)) {
                let channel = index % self.shape[1];
                unfolding.apply(&x[index / self.outputs * plane..][..plane], room);
                let filter = Matrix::row_major(&weights[channel * taps..][..taps], taps);
                multiply(context, filter, Matrix::row_major(room, width).slice_rows(0..taps), line)?;
                add_bias(line[0], biases, channel);
            }
            Ok(())
        })
    }

    /// The transpose of [`Convolution::unfolded`]: a product gives every window, and they are added where they overlap.
    fn folded<T: Factor>(&self, context: &Context, output: &mut [T]) -> Result<()> {
        let (plane, taps, step) = (self.geometry.input_len(), self.geometry.taps(), self.geometry.step());
        let (count, biases) = (self.geometry.output_len(), self.biases::<T>()?);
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
