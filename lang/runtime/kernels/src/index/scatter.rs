//! Adding to parts of a tensor, which is the transpose of reading them.

use std::collections::HashSet;
use std::num::Wrapping;
use std::ops::AddAssign;

use bytemuck::{Pod, cast_slice_mut};
use cg_ir::{BinaryOp, Subscript};
use cg_tensor::{Layout, Shape, resolve_axis};
use cg_types::DType;
use num_complex::Complex64;

use super::selection::{Picks, Selection, checked_offsets};
use crate::adjoint::zeros;
use crate::arguments::Arguments;
use crate::movement::{broadcast, cast, contiguous, owned, paste};
use crate::{Context, Result, Tensor, elementwise};

pub fn add_at(
    context: &Context,
    x: Tensor,
    value: Tensor,
    subscripts: &[Subscript],
    arguments: &mut Arguments,
) -> Result<Tensor> {
    let (dtype, selection) =
        (x.dtype(), Selection::new(context, &Layout::row_major(x.shape()), subscripts, arguments)?);
    let value = broadcast(value, &selection.shape())?;
    if value.is_empty() {
        return Ok(x);
    }
    match selection {
        Selection::View(place) => {
            let mut x = owned(context, x, dtype)?;
            let part = Layout { offset: place.offset + x.layout().offset, ..place.clone() };
            let total = elementwise::binary(context, BinaryOp::Add, value, x.clone().with_layout(part))?;
            paste(context, &total, &place, x.elements_mut().expect("the view is gone"))?;
            Ok(x)
        }
        Selection::Picks(picks) => {
            let wide = accumulator(dtype);
            let (mut x, value) = (owned(context, x, wide)?, contiguous(context, value, wide)?);
            match wide {
                DType::I64 => add_picks::<Wrapping<i64>>(&mut x, &value, &picks)?,
                DType::F32 => add_picks::<f32>(&mut x, &value, &picks)?,
                DType::F64 => add_picks::<f64>(&mut x, &value, &picks)?,
                _ => add_picks::<Complex64>(&mut x, &value, &picks)?,
            }
            cast(context, x, dtype)
        }
    }
}

fn accumulator(dtype: DType) -> DType {
    match dtype {
        DType::C64 => DType::C128,
        _ if dtype.is_int() => DType::I64,
        _ => dtype.wide(),
    }
}

fn add_picks<T: Pod + AddAssign>(x: &mut Tensor, value: &Tensor, picks: &Picks) -> Result<()> {
    let sums: &mut [T] = cast_slice_mut(x.elements_mut().expect("it has one owner"));
    let (mut inner, terms) = (picks.inner.coalesced(), value.elements::<T>()?);
    let (len, stride) = (inner.len(), inner.strides.last().copied().unwrap_or(1));
    for (terms, start) in terms.chunks_exact(len).zip(picks.starts(picks.offsets.elements()?, 0)) {
        inner.offset = start;
        inner.for_each_run(0..len, |done, first, count| {
            let terms = &terms[done..][..count];
            if stride == 1 {
                return sums[first..].iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term);
            }
            terms.iter().zip(0..).for_each(|(&term, at)| sums[first.wrapping_add_signed(at * stride)] += term);
        });
    }
    Ok(())
}

/// A tensor of this shape, in which each of `terms` is added to where `take_along_axis` would read it.
pub fn add_along_axis(
    context: &Context,
    terms: Tensor,
    positions: Tensor,
    axis: i64,
    shape: &[usize],
) -> Result<Tensor> {
    let (dtype, whole, axis) = (terms.dtype(), Layout::row_major(shape), resolve_axis(axis, shape.len())?);
    let offsets = broadcast(checked_offsets(context, positions, &whole, axis)?, terms.shape())?;
    let firsts = whole.narrow(axis, 0..1).broadcast(terms.shape())?.coalesced();
    let offsets = contiguous(context, offsets, DType::I64)?;
    let wide = accumulator(dtype);
    let (mut sums, terms) = (owned(context, zeros(&terms, shape)?, wide)?, contiguous(context, terms, wide)?);
    match wide {
        DType::I64 => add_each::<Wrapping<i64>>(&mut sums, terms.elements()?, &firsts, offsets.elements()?),
        DType::F32 => add_each::<f32>(&mut sums, terms.elements()?, &firsts, offsets.elements()?),
        DType::F64 => add_each::<f64>(&mut sums, terms.elements()?, &firsts, offsets.elements()?),
        _ => add_each::<Complex64>(&mut sums, terms.elements()?, &firsts, offsets.elements()?),
    }
    cast(context, sums, dtype)
}

fn add_each<T: Pod + AddAssign>(sums: &mut Tensor, terms: &[T], firsts: &Layout, offsets: &[i64]) {
    let sums: &mut [T] = cast_slice_mut(sums.elements_mut().expect("it has one owner"));
    let stride = firsts.strides[firsts.strides.len() - 1];
    firsts.for_each_run(0..terms.len(), |done, first, len| {
        for at in 0..len {
            sums[first.wrapping_add_signed(at as isize * stride + offsets[done + at] as isize)] += terms[done + at];
        }
    });
}

/// See [`cg_ir::Primitive::LastPicks`].
pub fn last_picks(context: &Context, subscripts: &[Subscript], arguments: &mut Arguments) -> Result<Tensor> {
    let whole = Layout::row_major(&arguments.shape()?);
    let Selection::Picks(picks) = Selection::new(context, &whole, subscripts, arguments)? else {
        return Ok(Tensor::scalar(true));
    };
    let (offsets, mut seen) = (picks.offsets.elements::<i64>()?, HashSet::new());
    let shape: Shape = picks.offsets.shape().iter().copied().chain(picks.inner.shape.iter().map(|_| 1)).collect();
    context.build(DType::Bool, &shape, |flags| {
        flags.iter_mut().zip(offsets).rev().for_each(|(flag, offset)| *flag = seen.insert(offset).into());
        Ok(())
    })
}
