//! Reading and replacing parts of a tensor.

mod scatter;
mod selection;

use bytemuck::{cast_slice, cast_slice_mut};
use cg_ir::Subscript;
use cg_tensor::{Layout, Shape, broadcast_shapes, ensure, gather, resolve_axis, scatter, with_size};
use cg_types::DType;
pub use scatter::{add_along_axis, add_at, last_picks};
use selection::{Picks, Selection, checked_offsets};

use crate::arguments::Arguments;
use crate::channels::{lie_last, to_first};
use crate::movement::{broadcast, compact, contiguous, copy, owned, paste};
use crate::reader::{CHUNK, Reader, Rooms, TILE, pieces};
use crate::{Context, Result, Tensor, narrow};

pub fn index(context: &Context, x: Tensor, subscripts: &[Subscript], arguments: &mut Arguments) -> Result<Tensor> {
    if let Some(source) = x.narrow() {
        // Positions may pick parts of blocks, which only the decoded rows have.
        let takes_rows = subscripts == [Subscript::Positions] && x.rank() > 1 && source.block_rows().is_some();
        if source.format().is_none() || takes_rows || !subscripts.iter().any(|it| it.is_pick()) {
            return narrow::cast(context, index(context, source, subscripts, arguments)?, DType::F32);
        }
    }
    match Selection::new(context, x.layout(), subscripts, arguments)? {
        Selection::View(layout) if x.format().is_some() => Ok(x.with_layout(layout)),
        Selection::Picks(picks) if x.format().is_some() => {
            let offsets = picks.offsets.elements()?;
            let starts = (!offsets.is_empty()).then(|| picks.starts(offsets, 0)).into_iter().flatten();
            narrow::gather_rows(context, &x, &picks.inner, starts, &picks.shape())
        }
        Selection::View(layout) if layout.shape.is_empty() => {
            Tensor::from_le_bytes(x.dtype(), &[], &x.buffer()[layout.offset * x.dtype().size()..][..x.dtype().size()])
        }
        Selection::View(layout) => {
            // While a view lives, its whole buffer does too, and cannot be updated in place. So a sliver is copied,
            // and so is any small part of a tensor whose updates have had to copy it.
            let is_sliver = layout.len() <= TILE && layout.len() * 8 <= x.len();
            let view = x.with_layout(layout);
            match is_sliver {
                true => copy(context, &view, view.dtype()),
                false if view.is_contended() => compact(context, view),
                false => Ok(view),
            }
        }
        Selection::Picks(picks) if lie_last(&x) && picks.keeps_channels() => {
            read_picks(context, &x, &picks.with_channels_last()).map(to_first)
        }
        Selection::Picks(picks) => read_picks(context, &x, &picks),
    }
}

fn read_picks(context: &Context, x: &Tensor, picks: &Picks) -> Result<Tensor> {
    let (size, source) = (x.dtype().size(), x.buffer());
    context.build(x.dtype(), &picks.shape(), |bytes| {
        let (inner, offsets) = (picks.inner.coalesced(), picks.offsets.elements()?);
        let (part, chunk) = (inner.len() * size, CHUNK.div_ceil(inner.len()));
        context.for_each_chunk(bytes, chunk * part, bytes.len() / size, &|index, output| {
            let starts = picks.starts(offsets, index * chunk);
            if inner.len() == 1 {
                with_size!(size, N => {
                    let items = source.as_chunks::<N>().0;
                    output.as_chunks_mut().0.iter_mut().zip(starts).for_each(|(item, start)| *item = items[start]);
                });
                return Ok(());
            }
            if inner.is_contiguous() {
                let parts = output.chunks_exact_mut(part).zip(starts);
                parts.for_each(|(output, start)| output.copy_from_slice(&source[start * size..][..part]));
                return Ok(());
            }
            let mut inner = inner.clone();
            for (output, start) in output.chunks_exact_mut(part).zip(starts) {
                inner.offset = start;
                gather(size, source, &inner, 0, output);
            }
            Ok(())
        })
    })
}

/// Where a position is picked twice, the last value stays.
pub fn update(
    context: &Context,
    x: Tensor,
    mut value: Tensor,
    subscripts: &[Subscript],
    arguments: &mut Arguments,
) -> Result<Tensor> {
    let (dtype, size) = (x.dtype(), x.dtype().size());
    value.expect_dtype(dtype)?;
    let selection = Selection::new(context, &Layout::row_major(x.shape()), subscripts, arguments)?;
    // In `x[i] = x[j]`, copying the part spares copying the whole.
    if value.shares_buffer(&x) {
        value = copy(context, &value, dtype)?;
    }
    let shape = selection.shape();
    let spare_axes = value.shape().iter().take(value.rank().saturating_sub(shape.len())).take_while(|&&size| size == 1);
    let layout = value.layout().select(spare_axes.count()..value.rank());
    let value = broadcast(value.with_layout(layout), &shape)?;
    if value.is_empty() {
        return Ok(x);
    }
    let mut x = owned(context, x, dtype)?;
    let target = x.elements_mut().expect("a new copy has one owner");
    match selection {
        Selection::View(place) => paste(context, &value, &place, target)?,
        Selection::Picks(picks) => {
            let (mut inner, values) = (picks.inner.coalesced(), value.to_le_bytes()?);
            for (part, start) in values.chunks_exact(inner.len() * size).zip(picks.starts(picks.offsets.elements()?, 0))
            {
                inner.offset = start;
                scatter(size, part, &inner, 0, target);
            }
        }
    }
    Ok(x)
}

pub fn take_along_axis(context: &Context, x: &Tensor, positions: Tensor, axis: i64) -> Result<Tensor> {
    let (rank, other) = (x.rank(), positions.rank());
    ensure!(rank == other, RankMismatch, "the positions have rank {other}, but the tensor has rank {rank}");
    let axis = resolve_axis(axis, rank)?;
    let firsts = x.layout().narrow(axis, 0..1);
    let shape = broadcast_shapes(&firsts.shape, positions.shape())?;
    let offsets = broadcast(checked_offsets(context, positions, x.layout(), axis)?, &shape)?;
    let firsts = firsts.broadcast(&shape)?.coalesced();
    let (size, stride) = (x.dtype().size(), firsts.strides[firsts.strides.len() - 1]);
    let reader = Reader::new(&offsets, offsets.layout(), DType::I64);
    context.build(x.dtype(), &shape, |bytes| {
        context.for_each_chunk(bytes, CHUNK * size, offsets.len(), &|index, output| {
            let (range, mut rooms) = (index * CHUNK..index * CHUNK + output.len() / size, Rooms::default());
            let offsets: &[i64] = cast_slice(reader.read(range.clone(), &mut rooms));
            with_size!(size, N => {
                let (items, output) = (x.buffer().as_chunks::<N>().0, output.as_chunks_mut().0);
                firsts.for_each_run(range, |done, first, len| {
                    for at in 0..len {
                        let offset = at as isize * stride + offsets[done + at] as isize;
                        output[done + at] = items[first.wrapping_add_signed(offset)];
                    }
                });
            });
            Ok(())
        })
    })
}

pub fn nonzero(context: &Context, x: Tensor) -> Result<Tensor> {
    let shape = Shape::from_slice(x.shape());
    let mask = contiguous(context, x, DType::Bool)?;
    let flags = mask.elements::<u8>()?;
    context.build(DType::I64, &[count_true(flags), shape.len()], |bytes| {
        let mut rows = cast_slice_mut::<u8, i64>(bytes).chunks_exact_mut(shape.len());
        for chunk in pieces(0..flags.len(), CHUNK) {
            context.poll()?;
            for (mut index, row) in chunk.filter(|&index| flags[index] != 0).zip(&mut rows) {
                for (position, &size) in row.iter_mut().zip(&shape).rev() {
                    (*position, index) = ((index % size) as i64, index / size);
                }
            }
        }
        Ok(())
    })
}

fn count_true(flags: &[u8]) -> usize {
    flags.iter().filter(|&&flag| flag != 0).count()
}
