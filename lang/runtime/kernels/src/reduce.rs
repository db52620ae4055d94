//! Reductions and running sums.
//!
//! A long reduction is cut into blocks whose results are reduced in turn. The blocks depend only on the shape, so
//! threads cannot change the result, and the rounding error grows with the logarithm of the length.

mod fold;

use std::cmp::Reverse;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cg_ir::{BinaryOp, Reduction};
use cg_tensor::{Flag, Layout, Shape, ensure, is_nan, resolve_axis};
use cg_types::DType;
use fold::Fold;
use num_complex::Complex64;
use smallvec::SmallVec;

use crate::convert::{convert, domain};
use crate::error::{undefined, undefined_op};
use crate::movement::{cast, contiguous};
use crate::reader::{CHUNK, Reader, Room, Rooms, TILE, pieces};
use crate::{Context, Number, Result, Tensor, elementwise, reference};

/// How many rows are added into a row of results before that is set aside.
const ROWS_TO_A_BLOCK: usize = 32;
/// Fewer elements than this do not fill a vector.
const NARROW: usize = 16;

pub fn reduce(context: &Context, kind: Reduction, x: Tensor, axes: Option<&[i64]>, keepdims: bool) -> Result<Tensor> {
    let mut reduced = Shape::new();
    for &axis in axes.unwrap_or_default() {
        let resolved = resolve_axis(axis, x.rank())?;
        ensure!(!reduced.contains(&resolved), InvalidAxis, "axis {axis} is repeated");
        reduced.push(resolved);
    }
    let is_reduced = |axis: &usize| axes.is_none() || reduced.contains(axis);
    let size = |axis| if is_reduced(&axis) { keepdims.then_some(1) } else { Some(x.shape()[axis]) };
    let shape: Shape = (0..x.rank()).filter_map(size).collect();
    let split = Split {
        kept: x.layout().select((0..x.rank()).filter(|axis| !is_reduced(axis))),
        reduced: x.layout().select((0..x.rank()).filter(is_reduced)),
    };

    use Reduction::*;
    let needs_order = matches!(kind, Max | Min | ArgMax | ArgMin);
    let is_exact = !x.dtype().is_float() && !x.dtype().is_complex();
    if (needs_order && x.dtype().is_complex()) || (kind == Mean && is_exact) {
        return Err(undefined_op(kind, x.dtype()));
    }
    let has_value = !needs_order || !split.reduced.is_empty();
    ensure!(has_value, EmptyReduction, "{} of no elements has no value", format!("`{kind:?}`").to_lowercase());
    let dtype = match kind {
        Any | All => DType::Bool,
        ArgMax | ArgMin => DType::I64,
        _ => x.dtype(),
    };
    let result = if context.is_reference() || x.is_empty() {
        reference::reduce(context, kind, &x, &split, dtype)?
    } else if let Some(fold) = Fold::find(kind, domain(dtype)) {
        let mut result = fold_blocks(context, fold, &x, &split.in_memory_order())?;
        if kind == Mean {
            let count = Tensor::from_number(fold.dtype, Number::Int(split.reduced.len() as i128));
            result = elementwise::binary(context, BinaryOp::Div, result, count)?;
        }
        cast(context, result, dtype)?
    } else {
        find_extremes(context, x, &split, kind == ArgMax)?
    };
    Ok(result.with_layout(Layout::row_major(&shape)))
}

/// A tensor's axes, in two groups that each have its offset.
pub struct Split {
    pub kept: Layout,
    pub reduced: Layout,
}

impl Split {
    /// A row for each result.
    pub fn rows(&self) -> Layout {
        Layout::from_axes(self.kept.axes().chain(self.reduced.axes()), self.kept.offset)
    }

    /// A fold may take its terms in any order.
    fn in_memory_order(&self) -> Split {
        let mut axes: SmallVec<[_; 4]> = self.reduced.axes().collect();
        axes.sort_by_key(|&(_, stride)| Reverse(stride.unsigned_abs()));
        Split { kept: self.kept.clone(), reduced: Layout::from_axes(axes, self.reduced.offset) }
    }

    /// A column for each result.
    fn columns(&self) -> Layout {
        Layout::from_axes(self.reduced.axes().chain(self.kept.axes()), self.kept.offset)
    }

    /// Whether to vectorise across neighbouring results, rather than along the reduced axis.
    fn favours_columns(&self) -> bool {
        let step = |layout: &Layout| layout.coalesced().strides.last().map(|stride| stride.unsigned_abs());
        self.kept.len() >= NARROW && step(&self.kept) < step(&self.reduced)
    }
}

fn fold_blocks(context: &Context, fold: Fold, x: &Tensor, split: &Split) -> Result<Tensor> {
    let (partial, kept, reduced) = match split.favours_columns() {
        true => (fold_columns(context, fold, x, split)?, 1, 0),
        false => (fold_rows(context, fold, x, split)?, 0, 1),
    };
    if partial.shape()[reduced] == 1 {
        return Ok(partial);
    }
    let split = Split { kept: partial.layout().select([kept]), reduced: partial.layout().select([reduced]) };
    fold_blocks(context, fold, &partial, &split)
}

/// Gives `[results, blocks]`.
fn fold_rows(context: &Context, fold: Fold, x: &Tensor, split: &Split) -> Result<Tensor> {
    let (len, size) = (split.reduced.len(), fold.dtype.size());
    let (blocks, rows_to_a_tile) = (len.div_ceil(TILE), (TILE / len).max(1));
    let chunk = rows_to_a_tile * CHUNK / TILE;
    let reader = Reader::new(x, &split.rows(), fold.dtype);
    context.build(fold.dtype, &[split.kept.len(), blocks], |bytes| {
        context.for_each_chunk(bytes, chunk * size, x.len(), &|index, results| {
            let mut rooms = Rooms::default();
            for (tile, results) in results.chunks_mut(rows_to_a_tile * size).enumerate() {
                let first = index * chunk + tile * rows_to_a_tile;
                let (row, skipped) = (first / blocks, first % blocks * TILE);
                let (start, width) = (row * len + skipped, TILE.min(len - skipped));
                (fold.rows)(reader.read(start..start + width * results.len() / size, &mut rooms), results);
            }
            Ok(())
        })
    })
}

/// Gives `[blocks, results]`.
fn fold_columns(context: &Context, fold: Fold, x: &Tensor, split: &Split) -> Result<Tensor> {
    let (height, width, size) = (split.reduced.len(), split.kept.len(), fold.dtype.size());
    let chunk = if width > TILE { TILE } else { TILE / width * width };
    let reader = Reader::new(x, &split.columns(), fold.dtype);
    context.build(fold.dtype, &[height.div_ceil(ROWS_TO_A_BLOCK), width], |bytes| {
        context.for_each_chunk(bytes, chunk * size, x.len(), &|index, mut rest| {
            let (mut at, mut rooms) = (index * chunk, Rooms::default());
            while !rest.is_empty() {
                let (top, column) = (at / width * ROWS_TO_A_BLOCK, at % width);
                let len = (width - column).min(rest.len() / size);
                let results;
                (results, rest) = rest.split_at_mut(len * size);
                reader.read_into(top * width + column, results);
                // Whole rows follow each other, and so are read several at a time.
                let together = if len == width { (2 * TILE / width).max(1) } else { 1 };
                for rows in pieces(top + 1..height.min(top + ROWS_TO_A_BLOCK), together) {
                    let start = rows.start * width + column;
                    (fold.accumulate)(reader.read(start..start + rows.len() * len, &mut rooms), results);
                }
                at += len;
            }
            Ok(())
        })
    })
}

fn find_extremes(context: &Context, x: Tensor, split: &Split, greatest: bool) -> Result<Tensor> {
    /// Vectors find the first block that holds the extreme, and only that one is searched.
    fn first_extreme<T: Pod + PartialOrd>(row: &[u8], fold: Fold, greatest: bool) -> i64 {
        let beats =
            |value: T, best: T| !is_nan(&best) & (is_nan(&value) | if greatest { value > best } else { value < best });
        if row.len() < NARROW * size_of::<T>() {
            let values = cast_slice::<u8, T>(row);
            let better =
                |best: usize, at: usize| std::hint::select_unpredictable(beats(values[at], values[best]), at, best);
            return (1..values.len()).fold(0, better) as i64;
        }
        let extremes = row.chunks(TILE * size_of::<T>()).map(|block| {
            let mut extreme = [T::zeroed()];
            (fold.rows)(block, cast_slice_mut(&mut extreme));
            extreme[0]
        });
        let first_best = extremes.enumerate().reduce(|best, next| if beats(next.1, best.1) { next } else { best });
        let (block, best) = first_best.expect("a row is not empty");
        let rest = &cast_slice::<u8, T>(row)[block * TILE..];
        (block * TILE + rest.iter().take_while(|&&value| beats(best, value)).count()) as i64
    }

    let (dtype, len) = (domain(x.dtype()), split.reduced.len());
    let kind = if greatest { Reduction::Max } else { Reduction::Min };
    let fold = Fold::find(kind, dtype).ok_or_else(|| undefined_op(kind, dtype))?;
    let search = match dtype {
        DType::Bool => first_extreme::<Flag>,
        DType::I64 => first_extreme::<i64>,
        DType::U64 => first_extreme::<u64>,
        DType::F32 => first_extreme::<f32>,
        _ => first_extreme::<f64>,
    };
    let x = contiguous(context, x.with_layout(split.rows()), dtype)?;
    let (bytes, row_bytes, chunk) = (x.elements::<u8>()?, len * dtype.size(), CHUNK.div_ceil(len));
    context.build(DType::I64, &[split.kept.len()], |output| {
        context.for_each_chunk(cast_slice_mut(output), chunk, x.len(), &|index, positions: &mut [i64]| {
            let rows = bytes[index * chunk * row_bytes..].chunks_exact(row_bytes);
            positions.iter_mut().zip(rows).for_each(|(position, row)| *position = search(row, fold, greatest));
            Ok(())
        })
    })
}

/// Along the last axis. Floats are added in double precision, since a running sum cannot be cut into blocks.
pub fn cumsum(context: &Context, x: &Tensor) -> Result<Tensor> {
    match x.dtype() {
        DType::Bool => Err(undefined("`cumsum`", x.dtype())),
        dtype if dtype.is_int() => scan(context, x, DType::I64, i64::wrapping_add),
        dtype if dtype.is_float() => scan(context, x, DType::F64, |a: f64, b| a + b),
        _ => scan(context, x, DType::C128, |a: Complex64, b| a + b),
    }
}

fn scan<T: Pod>(context: &Context, x: &Tensor, wide: DType, add: impl Fn(T, T) -> T + Sync) -> Result<Tensor> {
    let (dtype, len) = (x.dtype(), x.shape()[x.rank() - 1]);
    context.build(dtype, x.shape(), |bytes| {
        let (reader, chunk) = (Reader::new(x, x.layout(), wide), CHUNK.next_multiple_of(len));
        context.for_each_chunk(bytes, chunk * dtype.size(), x.len(), &|index, rows| {
            let (mut room, mut sum, mut column) = (Room::default(), T::zeroed(), 0);
            let range = index * chunk..index * chunk + rows.len() / dtype.size();
            for (tile, output) in pieces(range, TILE).zip(rows.chunks_mut(TILE * dtype.size())) {
                context.poll()?;
                let sums = room.bytes(tile.len() * wide.size());
                reader.read_into(tile.start, sums);
                for value in cast_slice_mut(sums) {
                    sum = if column == 0 { *value } else { add(sum, *value) };
                    column = if column + 1 == len { 0 } else { column + 1 };
                    *value = sum;
                }
                convert(wide, sums, dtype, output);
            }
            Ok(())
        })
    })
}
