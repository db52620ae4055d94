//! Which elements a list of subscripts selects, by NumPy's rules.

use bytemuck::cast_slice_mut;
use cg_ir::{BinaryOp, Subscript};
use cg_tensor::{Layout, Shape, checked_bytes, ensure};
use cg_types::DType;

use super::count_true;
use crate::arguments::{Arguments, expected};
use crate::error::out_of_bounds;
use crate::movement::{contiguous, copy};
use crate::{Context, Result, Tensor, elementwise};

pub enum Selection {
    View(Layout),
    Picks(Box<Picks>),
}

/// For each element of `outer` and each of the `offsets` from it, a part that is laid out as `inner`.
pub struct Picks {
    outer: Layout,
    /// Row-major `i64`s.
    pub offsets: Tensor,
    pub inner: Layout,
}

impl Picks {
    pub fn shape(&self) -> Shape {
        [&self.outer.shape, self.offsets.shape(), &self.inner.shape].into_iter().flatten().copied().collect()
    }

    /// Whether the second axis of the result is one whose elements are neighbours in memory.
    pub fn keeps_channels(&self) -> bool {
        self.outer.strides.get(1) == Some(&1)
    }

    /// With that axis moved to the end.
    pub fn with_channels_last(mut self) -> Picks {
        self.inner.push(self.outer.shape.remove(1), self.outer.strides.remove(1));
        self
    }

    /// Where each part starts, leaving out the first `skipped`. `offsets` are this selection's own.
    pub fn starts<'a>(&'a self, offsets: &'a [i64], skipped: usize) -> impl Iterator<Item = usize> + 'a {
        let (first, skipped) = (skipped / offsets.len(), skipped % offsets.len());
        (first..self.outer.len()).flat_map(move |outer| {
            let (base, skipped) = (self.outer.position(outer), if outer == first { skipped } else { 0 });
            offsets[skipped..].iter().map(move |&offset| base.wrapping_add_signed(offset as isize))
        })
    }
}

impl Selection {
    pub fn new(
        context: &Context,
        whole: &Layout,
        subscripts: &[Subscript],
        arguments: &mut Arguments,
    ) -> Result<Selection> {
        let (rank, named) = (whole.shape.len(), axes_named(subscripts, arguments.rest()));
        ensure!(named <= rank, RankMismatch, "{named} axes are indexed, but the tensor has rank {rank}");
        let mut view = Layout { offset: whole.offset, ..Layout::default() };
        let (mut axis, mut unnamed) = (0, rank - named);
        let (mut offsets, mut picked_at) = (None, None);
        let skip_to = |view: &mut Layout, position: usize, axis: usize| {
            view.offset = view.offset.wrapping_add_signed(position as isize * whole.strides[axis]);
        };
        for subscript in subscripts.iter().chain(&[Subscript::Rest]) {
            if subscript.is_pick() {
                picked_at.get_or_insert(view.shape.len());
            }
            let mut picked = None;
            axis += match subscript {
                Subscript::At => {
                    skip_to(&mut view, checked_position(arguments.integer()?, axis, whole.shape[axis])?, axis);
                    1
                }
                Subscript::Slice => {
                    let (start, count, step) = (arguments.integer()?, arguments.size()?, arguments.integer()?);
                    ensure!(step != 0, FailedCheck, "the step of a slice cannot be zero");
                    if count > 0 {
                        skip_to(&mut view, checked_position(start, axis, whole.shape[axis])?, axis);
                        let last = start.saturating_add(step.saturating_mul(count as i128 - 1));
                        checked_position(last, axis, whole.shape[axis])?;
                    }
                    view.push(count, if count > 1 { whole.strides[axis] * step as isize } else { 0 });
                    1
                }
                Subscript::NewAxis => {
                    view.push(1, 0);
                    0
                }
                Subscript::Whole | Subscript::Rest => {
                    let count = if *subscript == Subscript::Whole { 1 } else { std::mem::take(&mut unnamed) };
                    (axis..axis + count).for_each(|axis| view.push(whole.shape[axis], whole.strides[axis]));
                    count
                }
                Subscript::Positions => {
                    picked = Some(checked_offsets(context, arguments.tensor()?, whole, axis)?);
                    1
                }
                Subscript::Mask => {
                    let mask = arguments.tensor()?;
                    let count = mask.rank();
                    picked = Some(mask_offsets(context, mask, &whole.select(axis..axis + count))?);
                    count
                }
            };
            offsets = match (offsets, picked) {
                (Some(a), Some(b)) => Some(elementwise::binary(context, BinaryOp::Add, a, b)?),
                (a, b) => a.or(b),
            };
        }
        let Some(offsets) = offsets else {
            checked_bytes(DType::Bool, &view.shape)?;
            return Ok(Selection::View(view));
        };
        // The picked axes stay in place if their subscripts are adjacent, and otherwise come first.
        let groups = subscripts.split(|subscript| !subscript.is_pick()).filter(|group| !group.is_empty());
        let split = picked_at.filter(|_| groups.count() == 1).unwrap_or(0);
        let (outer, inner) = (view.select(0..split), view.select(split..view.shape.len()));
        Ok(Selection::Picks(Box::new(Picks { outer, offsets, inner })))
    }

    pub fn shape(&self) -> Shape {
        match self {
            Selection::View(layout) => layout.shape.clone(),
            Selection::Picks(picks) => picks.shape(),
        }
    }
}

fn axes_named(subscripts: &[Subscript], inputs: &[Tensor]) -> usize {
    let (mut axes, mut input) = (0, 0);
    for subscript in subscripts {
        let (named, taken) = match subscript {
            Subscript::At | Subscript::Positions => (1, 1),
            Subscript::Whole => (1, 0),
            Subscript::Slice => (1, 3),
            Subscript::NewAxis | Subscript::Rest => (0, 0),
            Subscript::Mask => (inputs.get(input).map_or(0, Tensor::rank), 1),
        };
        (axes, input) = (axes + named, input + taken);
    }
    axes
}

fn checked_position(position: i128, axis: usize, size: usize) -> Result<usize> {
    usize::try_from(position).ok().filter(|at| *at < size).ok_or_else(|| out_of_bounds(position, axis, size))
}

/// How far each position along an axis lies from the first, as row-major `i64`s. Negative ones count from the end.
pub fn checked_offsets(context: &Context, positions: Tensor, whole: &Layout, axis: usize) -> Result<Tensor> {
    if !positions.dtype().is_int() {
        return Err(expected("integer positions", &positions));
    }
    let (size, stride) = (whole.shape[axis] as i64, whole.strides[axis] as i64);
    let is_unsigned = positions.dtype() == DType::U64;
    let mut offsets = copy(context, &positions, DType::I64)?;
    for offset in offsets.elements_mut().map(cast_slice_mut::<u8, i64>).unwrap_or_default() {
        let position = if *offset < 0 && !is_unsigned { *offset + size } else { *offset };
        if !(0..size).contains(&position) {
            let written = if is_unsigned { i128::from(*offset as u64) } else { i128::from(*offset) };
            return Err(out_of_bounds(written, axis, size as usize));
        }
        *offset = position * stride;
    }
    Ok(offsets)
}

fn mask_offsets(context: &Context, mask: Tensor, axes: &Layout) -> Result<Tensor> {
    mask.expect_dtype(DType::Bool)?;
    let (found, wanted) = (mask.shape(), axes.shape.as_slice());
    ensure!(found == wanted, ShapeMismatch, "a mask of shape {found:?} cannot select from axes of shape {wanted:?}");
    let mask = contiguous(context, mask, DType::Bool)?;
    let flags = mask.elements::<u8>()?;
    context.build(DType::I64, &[count_true(flags)], |bytes| {
        let (axes, mut offsets) = (axes.coalesced(), cast_slice_mut::<u8, i64>(bytes).iter_mut());
        let stride = axes.strides[axes.strides.len() - 1] as i64;
        axes.for_each_run(0..flags.len(), |done, first, len| {
            for (at, offset) in (0..len).filter(|at| flags[done + at] != 0).zip(&mut offsets) {
                *offset = first.wrapping_sub(axes.offset) as i64 + at as i64 * stride;
            }
        });
        Ok(())
    })
}
