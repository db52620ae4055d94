//! Convolution: checks its operands, and reduces it to a matrix product.

use bytemuck::cast_slice_mut;
use cg_ir::Window;
use cg_tensor::{Shape, checked_bytes, ensure};
use cg_types::DType;

use super::direct::{Finisher, convolve};
use super::pixels::FEWEST_CHANNELS;
use super::{Geometry, depthwise, image_shape, patches};
use crate::channels::{lie_last, shape_to_last, to_first, to_last};
use crate::epilogue::{Channels, Ending};
use crate::error::undefined;
use crate::matmul::{Accumulator, WIDEST_VECTOR, factor_type, linear, with_factor};
use crate::movement::{cast, contiguous, reshape, swap_axes};
use crate::{Context, Result, Tensor, reference};

/// The checked operands of a convolution or its transpose.
pub struct Convolution<'a> {
    pub x: Tensor,
    pub weights: Tensor,
    pub bias: Option<Tensor>,
    pub geometry: Geometry<'a>,
    pub groups: usize,
    /// The input and output channels of each group.
    pub inputs: usize,
    pub outputs: usize,
    pub shape: Shape,
}

pub type Operands = (Tensor, Tensor, Option<Tensor>);

pub fn conv(context: &Context, operands: Operands, window: &Window, groups: usize) -> Result<Tensor> {
    let conv = Convolution::new(operands, window, groups)?;
    if context.is_reference() || conv.x.is_empty() || conv.shape.contains(&0) {
        return reference::conv(context, &conv);
    }
    if factor_type(conv.x.dtype()) == DType::F32 {
        let ending = Ending::of_bias(conv.bias.clone());
        return conv.in_singles(context, ending);
    }
    let bias = conv.bias.clone().map(|bias| contiguous(context, bias, factor_type(conv.x.dtype()))).transpose()?;
    with_factor!(conv.x.dtype(), T => {
        let biases = bias.as_ref().map_or(Ok(&[][..]), Tensor::elements::<T>)?;
        conv.direct::<T>(context, &|lines, channel, _| {
            for (row, &bias) in (0..lines.count()).zip(biases.iter().skip(channel)) {
                lines.line(row).iter_mut().for_each(|sum| *sum += bias);
            }
        })
    })
}

/// A convolution with an epilogue, worked in `f32`.
pub fn fused_conv(
    context: &Context,
    (x, weights, mut ending): (Tensor, Tensor, Ending),
    window: &Window,
    groups: usize,
) -> Result<Tensor> {
    let conv = Convolution::new((x, weights, None), window, groups)?;
    if conv.x.is_empty() || conv.shape.contains(&0) {
        let finish = ending.prepare(context, &conv.shape, conv.shape[1])?;
        return cast(context, finish.of_zeros(context, &conv.shape, 1)?, conv.x.dtype());
    }
    conv.in_singles(context, ending)
}

pub fn check_groups(channels: usize, groups: usize) -> Result<()> {
    let divides = groups > 0 && channels.is_multiple_of(groups);
    ensure!(divides, ShapeMismatch, "{channels} channels cannot be split into {groups} groups");
    Ok(())
}

impl<'a> Convolution<'a> {
    fn new((x, weights, bias): Operands, window: &'a Window, groups: usize) -> Result<Self> {
        Convolution { bias, ..Convolution::of(x, weights, window, groups)? }.checked()
    }

    /// Only the shapes are checked.
    pub fn of(x: Tensor, weights: Tensor, window: &'a Window, groups: usize) -> Result<Self> {
        let geometry = Geometry::new(&x, weights.shape().get(2..).unwrap_or_default(), window, false)?;
        let (channels, filters, inputs) = (x.shape()[1], weights.shape()[0], weights.shape()[1]);
        check_groups(filters, groups)?;
        let expected = inputs.saturating_mul(groups);
        ensure!(
            channels == expected,
            ShapeMismatch,
            "the input has {channels} channels, but the weights take {expected}"
        );
        let shape = image_shape(x.shape()[0], filters, &geometry.output);
        Ok(Convolution { x, weights, bias: None, geometry, groups, inputs, outputs: filters / groups, shape })
    }

    pub fn checked(self) -> Result<Self> {
        let (dtype, channels) = (self.x.dtype(), self.shape[1]);
        if dtype == DType::Bool {
            return Err(undefined("a convolution", dtype));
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

    pub fn is_depthwise(&self) -> bool {
        (self.inputs, self.outputs) == (1, 1) && self.groups >= FEWEST_CHANNELS
    }

    /// Neither the image nor the result is empty.
    fn in_singles(self, context: &Context, mut ending: Ending) -> Result<Tensor> {
        let (dtype, channels) = (self.x.dtype(), self.shape[1]);
        // Some lanes may go to waste, if that spares transposing the image.
        let fewest = if lie_last(&self.x) && self.groups == 1 { WIDEST_VECTOR / 4 } else { WIDEST_VECTOR };
        if self.outputs < fewest && !self.is_depthwise() {
            let finish = ending.prepare(context, &self.shape, channels)?;
            return self.direct(context, &|lines, channel, at| finish.apply(lines, Channels::Down(channel), at));
        }
        ending.put_channels_last(&self.shape)?;
        if self.geometry.is_pointwise() && self.groups == 1 {
            let filters = reshape(context, self.weights, &[channels, self.inputs])?.transposed();
            return linear(context, contiguous(context, to_last(self.x), dtype)?, filters, false, ending).map(to_first);
        }
        let finish = ending.prepare(context, &shape_to_last(&self.shape), channels)?;
        let convolve = if self.is_depthwise() { depthwise::convolve } else { patches::convolve };
        cast(context, convolve(context, &self, &finish)?, dtype).map(to_first)
    }

    /// Neither the image nor the result is empty.
    fn direct<T: Accumulator>(self, context: &Context, finish: Finisher<T>) -> Result<Tensor> {
        let (dtype, filters) = (self.x.dtype(), [self.groups, self.outputs, self.inputs * self.geometry.taps()]);
        let conv = Self {
            x: contiguous(context, self.x, T::DTYPE)?,
            weights: swap_axes(reshape(context, self.weights, &filters)?, 1, 2)?,
            ..self
        };
        let result =
            context.build(T::DTYPE, &conv.shape, |bytes| convolve(context, &conv, cast_slice_mut(bytes), finish));
        cast(context, result?, dtype)
    }
}
