//! Finishing the elements of a product or a convolution while they are in the cache.

use bytemuck::cast_slice_mut;
use cg_ir::{Activation, Epilogue};
use cg_types::DType;

use crate::arguments::Arguments;
use crate::movement::{broadcast, contiguous, reshape};
use crate::simd::vectorized;
use crate::{Context, Result, Tensor, math};

/// An [`Epilogue`] with its inputs.
#[derive(Default)]
pub struct Ending {
    scale: Option<Tensor>,
    shift: Option<Tensor>,
    residual: Option<Tensor>,
    activation: Option<Activation>,
}

/// An [`Ending`] as loops read it: a scale and a shift for each channel, and a residual for each element.
#[derive(Clone, Copy, Default)]
pub struct Finish<'a> {
    scale: Option<&'a [f32]>,
    shift: Option<&'a [f32]>,
    residual: Option<&'a [f32]>,
    activation: Option<Activation>,
}

impl Ending {
    pub fn new(epilogue: Epilogue, inputs: &mut Arguments, dtype: DType) -> Result<Ending> {
        let mut input = |is_present: bool| {
            is_present.then(|| inputs.tensor().and_then(|x| x.expect_dtype(dtype).map(|()| x))).transpose()
        };
        let (scale, shift, residual) = (input(epilogue.scale)?, input(epilogue.shift)?, input(epilogue.residual)?);
        Ok(Ending { scale, shift, residual, activation: epilogue.activation })
    }

    /// Fits the inputs to a result of this shape.
    pub fn prepare(&mut self, context: &Context, shape: &[usize], channels: usize) -> Result<Finish<'_>> {
        for slot in [&mut self.scale, &mut self.shift] {
            if let Some(x) = slot.take() {
                let len = x.len();
                *slot = Some(contiguous(context, broadcast(reshape(context, x, &[len])?, &[channels])?, DType::F32)?);
            }
        }
        if let Some(x) = self.residual.take() {
            self.residual = Some(contiguous(context, broadcast(x, shape)?, DType::F32)?);
        }
        let [scale, shift, residual] =
            [&self.scale, &self.shift, &self.residual].map(|x| x.as_ref().map(Tensor::elements).transpose());
        Ok(Finish { scale: scale?, shift: shift?, residual: residual?, activation: self.activation })
    }
}

impl Finish<'_> {
    /// Elements of successive channels from `channel`, the first of which is at `position` in the result.
    pub fn across(&self, line: &mut [f32], channel: usize, position: usize) {
        vectorized(
            #[inline(always)]
            || {
                if let Some(scale) = self.scale {
                    line.iter_mut().zip(&scale[channel..]).for_each(|(value, scale)| *value *= scale);
                }
                if let Some(shift) = self.shift {
                    line.iter_mut().zip(&shift[channel..]).for_each(|(value, shift)| *value += shift);
                }
            },
        );
        self.conclude(line, position);
    }

    /// Elements of one channel, the first of which is at `position` in the result.
    pub fn within(&self, line: &mut [f32], channel: usize, position: usize) {
        vectorized(
            #[inline(always)]
            || {
                if let Some(scale) = self.scale.map(|scale| scale[channel]) {
                    line.iter_mut().for_each(|value| *value *= scale);
                }
                if let Some(shift) = self.shift.map(|shift| shift[channel]) {
                    line.iter_mut().for_each(|value| *value += shift);
                }
            },
        );
        self.conclude(line, position);
    }

    fn conclude(&self, line: &mut [f32], position: usize) {
        if let Some(residual) = self.residual {
            vectorized(
                #[inline(always)]
                || line.iter_mut().zip(&residual[position..]).for_each(|(value, term)| *value += term),
            );
        }
        if let Some(activation) = self.activation {
            math::activate(activation, line);
        }
    }

    /// The result where every sum has no terms. The channels are along `axis`.
    pub fn of_zeros(&self, context: &Context, shape: &[usize], axis: usize) -> Result<Tensor> {
        context.build(DType::F32, shape, |bytes| {
            bytes.fill(0);
            let len = shape[axis + 1..].iter().product();
            for (at, line) in cast_slice_mut(bytes).chunks_mut(len).enumerate() {
                self.within(line, at % shape[axis], at * len);
            }
            Ok(())
        })
    }
}
