//! Kernels that rearrange elements, as a view where they can.

use cg_tensor::{Layout, Shape, checked_bytes, ensure, resolve_axis, scatter};
use cg_types::DType;

use crate::channels::{keeping_order, lie_last, shape_to_last, to_first, to_last};
use crate::reader::{CHUNK, Reader, Rooms, TILE, pieces};
use crate::{Context, Result, Tensor};

/// A new row-major tensor, converted as `cast` does.
pub fn copy(context: &Context, x: &Tensor, dtype: DType) -> Result<Tensor> {
    context.build(dtype, x.shape(), |bytes| copy_into(context, x, dtype, bytes))
}

fn copy_into(context: &Context, x: &Tensor, dtype: DType, bytes: &mut [u8]) -> Result<()> {
    if context.is_reference() {
        x.numbers().zip(bytes.chunks_exact_mut(dtype.size())).for_each(|(number, target)| number.write(dtype, target));
        return Ok(());
    }
    // A transpose is quick only in bands of whole rows.
    let layout = x.layout().coalesced();
    let chunk = match layout.axes().next_back() {
        Some((width, 2..)) if layout.shape.len() > 1 => CHUNK.next_multiple_of(64 * width),
        _ => CHUNK,
    };
    let reader = Reader::new(x, &layout, dtype);
    context.for_each_chunk(bytes, chunk * dtype.size(), x.len(), &|index, target| {
        reader.read_into(index * chunk, target);
        Ok(())
    })
}

pub fn cast(context: &Context, x: Tensor, dtype: DType) -> Result<Tensor> {
    if x.dtype() == dtype { Ok(x) } else { keeping_order(x, |x| copy(context, &x, dtype)) }
}

pub fn bit_cast(context: &Context, x: Tensor, dtype: DType) -> Result<Tensor> {
    let from = x.dtype();
    ensure!(from.size() == dtype.size(), StorageMismatch, "`{from}` and `{dtype}` are not equally wide");
    let x = contiguous(context, x, from)?;
    Tensor::from_le_bytes(dtype, x.shape(), x.elements()?)
}

/// The tensor in row-major order and of this type, copied only if it is not so already.
pub fn contiguous(context: &Context, x: Tensor, dtype: DType) -> Result<Tensor> {
    if x.dtype() == dtype && x.layout().is_contiguous() { Ok(x) } else { copy(context, &x, dtype) }
}

/// A packed vector, from a number for each channel in any shape, or one for them all.
pub fn for_each_channel(context: &Context, x: Tensor, channels: usize, dtype: DType) -> Result<Tensor> {
    let len = x.len();
    contiguous(context, broadcast(reshape(context, x, &[len])?, &[channels])?, dtype)
}

/// The tensor in this type, in row-major order and with no other owner.
pub fn owned(context: &Context, mut x: Tensor, dtype: DType) -> Result<Tensor> {
    if x.dtype() == dtype && x.elements_mut().is_some() {
        return Ok(x);
    }
    let mut own = copy(context, &x, dtype)?;
    if x.dtype() == dtype && x.layout().is_contiguous() {
        own.replaces(&x);
    }
    Ok(own)
}

pub fn compact(context: &Context, x: Tensor) -> Result<Tensor> {
    let is_plain = x.format().is_none() && x.source().is_none();
    if is_plain && x.len() * x.dtype().size() <= x.buffer().len() / 2 { copy(context, &x, x.dtype()) } else { Ok(x) }
}

pub fn reshape(context: &Context, x: Tensor, shape: &[usize]) -> Result<Tensor> {
    let (from, len) = (x.shape(), x.len());
    let wanted = shape.iter().try_fold(1usize, |len, &size| len.checked_mul(size));
    ensure!(wanted == Some(len), ReshapeMismatch, "cannot reshape {from:?}, which has {len} elements, to {shape:?}");
    checked_bytes(x.dtype(), shape)?;
    Ok(match x.layout().reshaped(shape) {
        Some(layout) => x.with_layout(layout),
        None => copy(context, &x, x.dtype())?.with_layout(Layout::row_major(shape)),
    })
}

pub fn broadcast(x: Tensor, shape: &[usize]) -> Result<Tensor> {
    let layout = x.layout().broadcast(shape)?;
    checked_bytes(x.dtype(), shape)?;
    Ok(x.with_layout(layout))
}

pub fn swap_axes(x: Tensor, first: i64, second: i64) -> Result<Tensor> {
    let (first, second) = (resolve_axis(first, x.rank())?, resolve_axis(second, x.rank())?);
    let mut layout = x.layout().clone();
    layout.shape.swap(first, second);
    layout.strides.swap(first, second);
    Ok(x.with_layout(layout))
}

/// Runs a kernel that works along the last axis along another one.
pub fn along_axis(x: Tensor, axis: i64, kernel: impl FnOnce(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    swap_axes(kernel(swap_axes(x, axis, -1)?)?, axis, -1)
}

/// Writes `part` to the positions in `target` that `place`, of the same shape, gives.
pub fn paste(context: &Context, part: &Tensor, place: &Layout, target: &mut [u8]) -> Result<()> {
    let (dtype, size) = (part.dtype(), part.dtype().size());
    if part.is_empty() {
        return Ok(());
    }
    if place.is_contiguous() {
        return copy_into(context, part, dtype, &mut target[place.offset * size..][..part.len() * size]);
    }
    let (reader, place, mut rooms) = (Reader::new(part, part.layout(), dtype), place.coalesced(), Rooms::default());
    for tile in pieces(0..part.len(), TILE) {
        context.poll()?;
        scatter(size, reader.read(tile.clone(), &mut rooms), &place, tile.start, target);
    }
    Ok(())
}

pub fn concat(context: &Context, parts: &[Tensor], axis: i64) -> Result<Tensor> {
    ensure!(!parts.is_empty(), BadArguments, "there are no tensors to join");
    let first = parts[0].shape();
    let axis = resolve_axis(axis, first.len())?;
    let mut shape = Shape::from_slice(first);
    shape[axis] = 0;
    for part in parts {
        part.expect_dtype(parts[0].dtype())?;
        let other = part.shape();
        let fits = other.len() == first.len() && (0..first.len()).all(|at| at == axis || other[at] == first[at]);
        ensure!(fits, ShapeMismatch, "cannot join {first:?} and {other:?} along axis {axis}");
        shape[axis] = shape[axis].saturating_add(other[axis]);
    }
    if axis == 1 && parts.iter().any(lie_last) {
        let parts: Vec<Tensor> = parts.iter().cloned().map(to_last).collect();
        return join(context, &parts, shape.len() - 1, &shape_to_last(&shape)).map(to_first);
    }
    join(context, parts, axis, &shape)
}

fn join(context: &Context, parts: &[Tensor], axis: usize, shape: &[usize]) -> Result<Tensor> {
    let (dtype, size, row) = (parts[0].dtype(), parts[0].dtype().size(), shape[axis..].iter().product::<usize>());
    context.build(dtype, shape, |bytes| {
        // Short rows are shared between threads, which each take a stretch of every part.
        if row <= CHUNK && bytes.len() > CHUNK * size && parts.len() <= 64 && !context.is_reference() {
            let (step, rows) = (CHUNK / row, bytes.len() / size / row);
            let readers = parts.iter().filter(|part| !part.is_empty());
            let readers: Vec<_> = readers.map(|it| (Reader::new(it, it.layout(), dtype), it.len() / rows)).collect();
            return context.for_each_chunk(bytes, step * row * size, rows * row, &|task, target| {
                let (first, count, mut rooms, mut column) =
                    (task * step, target.len() / size / row, Rooms::default(), 0);
                for (reader, width) in &readers {
                    let lines = reader.read(first * width..(first + count) * width, &mut rooms).chunks(width * size);
                    for (line, target) in lines.zip(target.chunks_mut(row * size)) {
                        target[column..][..line.len()].copy_from_slice(line);
                    }
                    column += width * size;
                }
                Ok(())
            });
        }
        let (whole, mut start) = (Layout::row_major(shape), 0);
        for part in parts {
            let end = start + part.shape()[axis];
            paste(context, part, &whole.narrow(axis, start..end), bytes)?;
            start = end;
        }
        Ok(())
    })
}

pub fn stack(context: &Context, parts: &[Tensor], axis: i64) -> Result<Tensor> {
    // A shape is stacked from its sizes, which is too little work to set up a copy for.
    if let [first, ..] = parts
        && matches!(axis, -1 | 0)
        && parts.iter().all(|part| part.rank() == 0 && part.dtype() == DType::I64)
    {
        return context
            .tabulate(first.dtype(), &[parts.len()], &mut |at| Ok(parts[at].number_at(parts[at].layout().offset)));
    }
    let widen = |part: &Tensor| {
        let (first, other) = (parts[0].shape(), part.shape());
        ensure!(first == other, ShapeMismatch, "cannot stack {first:?} and {other:?}");
        let (axis, mut layout) = (resolve_axis(axis, part.rank() + 1)?, part.layout().clone());
        layout.shape.insert(axis, 1);
        layout.strides.insert(axis, 0);
        Ok(part.clone().with_layout(layout))
    };
    concat(context, &parts.iter().map(widen).collect::<Result<Vec<_>>>()?, axis)
}

pub fn pad(context: &Context, x: &Tensor, low: &[usize], high: &[usize], value: Tensor) -> Result<Tensor> {
    let rank = x.rank();
    let complete = low.len() == rank && high.len() == rank;
    ensure!(complete, RankMismatch, "padding {low:?} and {high:?} needs a width for each of {rank} axes");
    value.expect_dtype(x.dtype())?;
    let shape: Shape = (0..rank).map(|at| x.shape()[at].saturating_add(low[at]).saturating_add(high[at])).collect();
    let background = broadcast(value, &shape)?;
    context.build(x.dtype(), &shape, |bytes| {
        copy_into(context, &background, x.dtype(), bytes)?;
        let whole = Layout::row_major(&shape);
        let middle = (0..rank).fold(whole, |layout, at| layout.narrow(at, low[at]..low[at] + x.shape()[at]));
        paste(context, x, &middle, bytes)
    })
}
