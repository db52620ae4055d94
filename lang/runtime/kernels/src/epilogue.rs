//! Finishing the elements of a product or a convolution while they are in the cache.

use bytemuck::cast_slice_mut;
use cg_ir::{Activation, Epilogue};
use cg_types::DType;
use rten_simd::Isa;
use rten_simd::functional::simd_map;
use rten_simd::ops::{BitOps, FloatOps, NumOps};

use crate::arguments::Arguments;
use crate::channels::to_last;
use crate::matmul::Lines;
use crate::movement::{broadcast, contiguous, for_each_channel};
use crate::simd::{load_some, simd_function, store_some};
use crate::{Context, Result, Tensor, math};

/// An [`Epilogue`] with its inputs.
#[derive(Default)]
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
    channels: usize,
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

    pub fn of_bias(bias: Option<Tensor>) -> Ending {
        Ending { terms: [bias, None, None, None, None], ..Ending::default() }
    }

    /// For a result that is an image of this shape, and is written with its channels last.
    pub fn put_channels_last(&mut self, shape: &[usize]) -> Result<()> {
        self.residual = self.residual.take().map(|x| broadcast(x, shape).map(to_last)).transpose()?;
        Ok(())
    }

    /// Fits the inputs to a result of this shape.
    pub fn prepare(&mut self, context: &Context, shape: &[usize], channels: usize) -> Result<Finish<'_>> {
        for slot in &mut self.terms {
            *slot = slot.take().map(|x| for_each_channel(context, x, channels, DType::F32)).transpose()?;
        }
        if let Some(x) = self.residual.take() {
            self.residual = Some(contiguous(context, broadcast(x, shape)?, DType::F32)?);
        }
        let [bias, mean, deviation, scale, shift] =
            self.terms.each_ref().map(|x| x.as_ref().map(Tensor::elements).transpose());
        let residual = self.residual.as_ref().map(Tensor::elements).transpose()?;
        Ok(Finish {
            terms: [bias?, mean?, deviation?, scale?, shift?],
            residual,
            channels,
            activation: self.activation,
        })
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
        match (self.terms, channels) {
            ([None, None, None, None, None], _) if self.residual.is_none() && self.activation.is_none() => {}
            ([bias, None, None, None, None], Channels::Across(first)) => {
                finish_usually(*self, bias.map(|all| &all[first..]), lines, position);
            }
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
    /// After a short sum the ending is half the work, so the cheap activations get loops of their own.
    fn finish_usually<'a>(finish: Finish<'a>, bias: Option<&'a [f32]>, lines: Lines<'a, f32>, position: usize)
    with isa {
        let (ops, mut lines) = (isa.f32(), lines);
        for row in 0..lines.count() {
            let line = lines.line(row);
            let residual = finish.residual.map(|all| &all[position + row * finish.channels..]);
            if let (Some(bias), Some(_)) = (bias, residual) {
                zip_line(isa, line, bias, #[inline(always)] |value, bias| ops.add(value, bias));
            }
            macro_rules! sweep {
                ($activation:expr) => {{
                    match residual.or(bias) {
                        Some(terms) => zip_line(isa, line, terms, #[inline(always)] |x, term| {
                            activated(isa, $activation, ops.add(x, term))
                        }),
                        None => _ = simd_map(ops, line, #[inline(always)] |x| activated(isa, $activation, x)),
                    }
                }};
            }
            match finish.activation {
                None => sweep!(None),
                Some(Activation::Relu) => sweep!(Some(Activation::Relu)),
                Some(Activation::Relu6) => sweep!(Some(Activation::Relu6)),
                Some(Activation::Silu) => sweep!(Some(Activation::Silu)),
                Some(Activation::Gelu { approximate: false }) => sweep!(Some(Activation::Gelu { approximate: false })),
                other => sweep!(other),
            }
        }
    }
}

#[inline(always)]
fn activated<I: Isa>(isa: I, activation: Option<Activation>, x: I::F32) -> I::F32 {
    if let Some(activation) = activation { math::activated(isa, activation, x) } else { x }
}

#[inline(always)]
fn zip_line<I: Isa>(isa: I, line: &mut [f32], terms: &[f32], combine: impl Fn(I::F32, I::F32) -> I::F32) {
    let ops = isa.f32();
    let (mut terms, mut vectors) = (terms[..line.len()].chunks_exact(ops.len()), line.chunks_exact_mut(ops.len()));
    for (vector, terms) in vectors.by_ref().zip(terms.by_ref()) {
        ops.store(combine(ops.load(vector), ops.load(terms)), vector);
    }
    if let rest @ [_, ..] = vectors.into_remainder() {
        store_some(isa, combine(load_some(isa, rest), load_some(isa, terms.remainder())), rest);
    }
}

simd_function! {
    fn finish_lines<'a>(finish: Finish<'a>, lines: Lines<'a, f32>, channels: Channels, position: usize) with isa {
        // The lines may be a copy, where the channels run across.
        let pitch = if let Channels::Across(_) = channels { finish.channels } else { lines.pitch() };
        let (ops, mut lines) = (isa.f32(), lines);
        let [bias, mean, deviation, scale, shift] = finish.terms;
        for row in 0..lines.count() {
            let residual = finish.residual.map(|all| &all[position + row * pitch..][..lines.width()]);
            let (line, mut column) = (lines.line(row), 0);
            while column < line.len() {
                macro_rules! parameter {
                    ($all:expr) => {
                        match channels {
                            Channels::Across(first) => load_some(isa, &$all[first + column..]),
                            Channels::Down(first) => ops.splat($all[first + row]),
                        }
                    };
                }
                let mut value = load_some(isa, &line[column..]);
                if let Some(bias) = bias {
                    value = ops.add(value, parameter!(bias));
                }
                if let Some(mean) = mean {
                    value = ops.sub(value, parameter!(mean));
                }
                if let Some(deviation) = deviation {
                    value = ops.div(value, parameter!(deviation));
                }
                if let Some(scale) = scale {
                    value = ops.mul(value, parameter!(scale));
                }
                if let Some(shift) = shift {
                    value = ops.add(value, parameter!(shift));
                }
                if let Some(residual) = residual {
                    value = ops.add(value, load_some(isa, &residual[column..]));
                }
                store_some(isa, activated(isa, finish.activation, value), &mut line[column..]);
                column += ops.len();
            }
        }
    }
}
