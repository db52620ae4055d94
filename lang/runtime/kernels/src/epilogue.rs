//! Finishing the elements of a product or a convolution while they are in the cache.

use bytemuck::cast_slice_mut;
use cg_ir::{Activation, Epilogue};
use cg_types::DType;
use rten_simd::Isa;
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
        let lines = lines.part(0..lines.count(), 0..lines.width());
        match self.terms {
            [None, None, None, None, None] if self.residual.is_none() && self.activation.is_none() => {}
            [Some(bias), None, None, None, None] => finish_biased(*self, bias, lines, channels, position),
            _ => finish_lines(*self, lines, channels, position),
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
    /// The usual ending. After a short sum it is half the work, so the cheap activations get loops of their own.
    fn finish_biased<'a>(finish: Finish<'a>, bias: &'a [f32], lines: Lines<'a, f32>, channels: Channels, position: usize)
    with isa {
        macro_rules! sweep {
            ($activation:expr) => {
                add_bias(isa, Finish { activation: $activation, ..finish }, bias, lines, channels, position)
            };
        }
        match finish.activation {
            None => sweep!(None),
            Some(Activation::Relu) => sweep!(Some(Activation::Relu)),
            Some(Activation::Relu6) => sweep!(Some(Activation::Relu6)),
            Some(Activation::Silu) => sweep!(Some(Activation::Silu)),
            other => sweep!(other),
        }
    }
}

#[inline(always)]
fn add_bias<I: Isa>(isa: I, finish: Finish, bias: &[f32], mut lines: Lines<f32>, channels: Channels, position: usize) {
    let (ops, width) = (isa.f32(), lines.width());
    for row in 0..lines.count() {
        let residual = finish.residual.map(|all| &all[position + row * lines.pitch()..][..width]);
        let (across, down) = match channels {
            Channels::Across(first) => (Some(&bias[first..][..width]), ops.zero()),
            Channels::Down(first) => (None, ops.splat(bias[first + row])),
        };
        let line = &mut lines.line(row)[..width];
        macro_rules! finish_vector {
            ($columns:expr) => {{
                let bias = if let Some(all) = across { load_some(isa, &all[$columns]) } else { down };
                let mut value = ops.add(load_some(isa, &line[$columns]), bias);
                if let Some(residual) = residual {
                    value = ops.add(value, load_some(isa, &residual[$columns]));
                }
                if let Some(activation) = finish.activation {
                    value = math::activated(isa, activation, value);
                }
                store_some(isa, value, &mut line[$columns]);
            }};
        }
        for vector in 0..width / ops.len() {
            finish_vector!(vector * ops.len()..(vector + 1) * ops.len());
        }
        if width % ops.len() > 0 {
            finish_vector!(width - width % ops.len()..width);
        }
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
