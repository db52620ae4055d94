//! Finishing the elements of a product or a convolution while they are in the cache.

use bytemuck::cast_slice_mut;
use cg_ir::{Activation, Epilogue};
use cg_types::DType;
use rten_simd::ops::{BitOps, FloatOps, NumOps};

use crate::arguments::Arguments;
use crate::matmul::Lines;
use crate::movement::{broadcast, contiguous, reshape};
use crate::simd::{load_some, simd_function, store_some};
use crate::{Context, Result, Tensor, math};

/// An [`Epilogue`] with its inputs.
pub struct Ending {
    terms: [Option<Tensor>; Epilogue::TERMS.len()],
    residual: Option<Tensor>,
    activation: Option<Activation>,
}

/// An [`Ending`] as loops read it: each term has a number for each channel, and the residual for each element.
#[derive(Clone, Copy)]
pub struct Finish<'a> {
    terms: [Option<&'a [f32]>; Epilogue::TERMS.len()],
    residual: Option<&'a [f32]>,
    activation: Option<Activation>,
}

impl Ending {
    pub fn new(epilogue: Epilogue, inputs: &mut Arguments, dtype: DType) -> Result<Ending> {
        let mut input = |is_present: bool| {
            is_present.then(|| inputs.tensor().and_then(|x| x.expect_dtype(dtype).map(|()| x))).transpose()
        };
        let [bias, mean, deviation, scale, shift] = epilogue.terms.map(&mut input);
        let terms = [bias?, mean?, deviation?, scale?, shift?];
        Ok(Ending { terms, residual: input(epilogue.residual)?, activation: epilogue.activation })
    }

    /// Fits the inputs to a result of this shape.
    pub fn prepare(&mut self, context: &Context, shape: &[usize], channels: usize) -> Result<Finish<'_>> {
        for slot in &mut self.terms {
            if let Some(x) = slot.take() {
                let len = x.len();
                *slot = Some(contiguous(context, broadcast(reshape(context, x, &[len])?, &[channels])?, DType::F32)?);
            }
        }
        if let Some(x) = self.residual.take() {
            self.residual = Some(contiguous(context, broadcast(x, shape)?, DType::F32)?);
        }
        let [bias, mean, deviation, scale, shift] =
            self.terms.each_ref().map(|x| x.as_ref().map(Tensor::elements).transpose());
        let residual = self.residual.as_ref().map(Tensor::elements).transpose()?;
        Ok(Finish { terms: [bias?, mean?, deviation?, scale?, shift?], residual, activation: self.activation })
    }
}

/// How the channels of some lines run, and which is the first.
#[derive(Clone, Copy)]
pub enum Channels {
    /// Along each line.
    Across(usize),
    /// From one line to the next.
    Down(usize),
}

impl Finish<'_> {
    /// The first of the lines starts at `position` in the result.
    pub fn apply(&self, lines: &mut Lines<f32>, channels: Channels, position: usize) {
        if self.terms.iter().any(Option::is_some) || self.residual.is_some() || self.activation.is_some() {
            finish_lines(*self, lines.part(0..lines.count(), 0..lines.width()), channels, position);
        }
    }

    /// The result where every sum has no terms. The channels are along `axis`.
    pub fn of_zeros(&self, context: &Context, shape: &[usize], axis: usize) -> Result<Tensor> {
        context.build(DType::F32, shape, |bytes| {
            bytes.fill(0);
            let (width, len) = (shape[axis + 1..].iter().product(), shape[axis..].iter().product());
            for (at, lines) in cast_slice_mut(bytes).chunks_mut(len).enumerate() {
                self.apply(&mut Lines::new(lines, width), Channels::Down(0), at * len);
            }
            Ok(())
        })
    }
}

simd_function! {
    fn finish_lines<'a>(finish: Finish<'a>, lines: Lines<'a, f32>, channels: Channels, position: usize) with isa {
        let (ops, mut lines) = (isa.f32(), lines);
        let [bias, mean, deviation, scale, shift] = finish.terms;
        for row in 0..lines.count() {
            let residual = finish.residual.map(|all| &all[position + row * lines.pitch()..][..lines.width()]);
            let (line, mut column) = (lines.line(row), 0);
            while column < line.len() {
                let parameter = |all: &[f32]| match channels {
                    Channels::Across(first) => load_some(isa, &all[first + column..]),
                    Channels::Down(first) => ops.splat(all[first + row]),
                };
                let mut value = load_some(isa, &line[column..]);
                if let Some(bias) = bias {
                    value = ops.add(value, parameter(bias));
                }
                if let Some(mean) = mean {
                    value = ops.sub(value, parameter(mean));
                }
                if let Some(deviation) = deviation {
                    value = ops.div(value, parameter(deviation));
                }
                if let Some(scale) = scale {
                    value = ops.mul(value, parameter(scale));
                }
                if let Some(shift) = shift {
                    value = ops.add(value, parameter(shift));
                }
                if let Some(residual) = residual {
                    value = ops.add(value, load_some(isa, &residual[column..]));
                }
                if let Some(activation) = finish.activation {
                    value = math::activated(isa, activation, value);
                }
                store_some(isa, value, &mut line[column..]);
                column += ops.len();
            }
        }
    }
}
