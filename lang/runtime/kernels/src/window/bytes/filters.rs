//! Filters of bytes less their zero points, in the order in which they are read. They are kept with the weights.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use cg_tensor::Block;
use cg_types::DType;

use super::rescaling::padded_width;
use super::top_bit;
use crate::channels::to_last;
use crate::derived::derived;
use crate::matmul::{Accumulator, Matrix, Quads};
use crate::movement::{contiguous, for_each_channel};
use crate::window::Convolution;
use crate::window::patches::strip_edges;
use crate::{Context, Result, Tensor};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `[taps, channels]`, a word for each.
    Depthwise,
    /// In this and the others, strips lie end to end. Each is `[taps, words of channels, filters]`.
    Pairs,
    Quads,
    Vnni,
}

pub struct Filters {
    pub form: Form,
    pub words: Block,
    /// The word at which each strip starts.
    strips: Vec<usize>,
    /// Of each filter's weights.
    pub sums: Vec<i32>,
}

impl Filters {
    pub fn of(context: &Context, conv: &Convolution, zeros: Tensor) -> Result<Arc<Filters>> {
        let settings = [zeros.clone(), Tensor::scalar(conv.groups as i64)];
        derived(&conv.weights, &settings, &[], || Filters::new(context, conv, zeros))
    }

    fn new(context: &Context, conv: &Convolution, zeros: Tensor) -> Result<Filters> {
        let Convolution { groups, inputs, outputs, ref weights, .. } = *conv;
        let (taps, flip) = (conv.geometry.taps(), top_bit(weights.dtype()));
        let bytes = contiguous(context, to_last(weights.clone()), weights.dtype())?;
        let zeros = for_each_channel(context, zeros, groups * outputs, DType::I32)?;
        let (bytes, zeros) = (bytes.elements::<u8>()?, zeros.elements::<i32>()?);
        let filter = |at: usize| {
            let own = &bytes[at * taps * inputs..][..taps * inputs];
            own.iter().map(move |byte| i16::from(byte ^ flip) - i16::from(flip) - zeros[at] as i16)
        };
        let sums = (0..zeros.len()).map(|at| filter(at).fold(0i32, |sum, it| sum.wrapping_add(it.into()))).collect();
        let (least, most) = (0..zeros.len()).flat_map(filter).fold((0, 0), |(a, b), it| (it.min(a), it.max(b)));
        let (form, count) = match () {
            _ if conv.is_depthwise() => (Form::Depthwise, 1),
            _ if Quads::<true>::serve(least, most) => (Form::Vnni, 4),
            _ if Quads::<false>::serve(least, most) => (Form::Quads, 4),
            _ => (Form::Pairs, 2),
        };
        let edges = if form == Form::Depthwise { vec![0, groups] } else { strip_edges(groups, outputs) };
        let width = |edges: &[usize]| if form == Form::Depthwise { groups } else { padded_width(edges[1] - edges[0]) };
        let (across, mut strips) = (inputs.div_ceil(count), vec![0]);
        edges.windows(2).for_each(|edges| strips.push(strips[strips.len() - 1] + taps * across * width(edges)));
        let mut words = context.block::<u32>(strips[strips.len() - 1])?;
        words.bytes_mut().fill(0);
        for (edges, &start) in edges.windows(2).zip(&strips) {
            context.poll()?;
            let (strip, width) = (&mut words.items_mut::<u32>()[start..], width(edges));
            for (column, mut weights) in (edges[0]..edges[1]).map(filter).enumerate() {
                for tap in 0..taps {
                    for (channel, weight) in weights.by_ref().take(inputs).enumerate() {
                        // A shift, where a division by `count` would take most of the time.
                        let word = (tap * across + (channel >> count.ilog2())) * width + column;
                        match count {
                            4 => cast_slice_mut::<u32, i8>(strip)[4 * word + channel % 4] = weight as i8,
                            _ => cast_slice_mut::<u32, i16>(strip)[2 * word + channel % 2] = weight,
                        }
                    }
                }
            }
        }
        Ok(Filters { form, words, strips, sums })
    }

    pub fn strip<T: Accumulator>(&self, index: usize, depth: usize, columns: usize) -> Matrix<'_, T> {
        let width = padded_width(columns);
        Matrix::row_major(&self.words.items()[self.strips[index]..][..depth * width], width).slice_columns(0..columns)
    }
}
