//! Sorting along the last axis.

use bytemuck::{cast_slice, cast_slice_mut};
use cg_tensor::{Shape, ensure, resolve_axis};
use cg_types::DType;

use crate::error::undefined;
use crate::reader::{CHUNK, Reader};
use crate::{Context, Result, Tensor};

const SIGN: u64 = 1 << 63;

/// The positions of the first `count` elements in sorted order, or of all. Equal elements keep their order.
pub fn argsort(context: &Context, x: &Tensor, descending: bool, count: Option<usize>) -> Result<Tensor> {
    // Every type is sorted as unsigned integers in the same order.
    let (wide, key): (_, fn(u64) -> u64) = match x.dtype() {
        dtype if dtype.is_complex() => return Err(undefined("sorting", dtype)),
        dtype if dtype.is_float() => (DType::F64, float_key),
        DType::U64 => (DType::U64, |bits| bits),
        _ => (DType::I64, |bits| bits ^ SIGN),
    };
    let last = resolve_axis(-1, x.rank())?;
    let len = x.shape()[last];
    let count = count.unwrap_or(len);
    ensure!(count <= len, IndexOutOfBounds, "cannot take the top {count} of {len} elements");
    let mut shape = Shape::from_slice(x.shape());
    shape[last] = count;

    context.build(DType::I64, &shape, |bytes| {
        let (reader, rows) = (Reader::new(x, x.layout(), wide), CHUNK.div_ceil(len));
        context.for_each_chunk(cast_slice_mut(bytes), rows * count, 8 * x.len(), &|index, output: &mut [i64]| {
            let (mut values, mut entries) = (context.scratch::<u64>(len)?, context.scratch::<u128>(len)?);
            let (values, entries) = (values.bytes_mut(), entries.items_mut::<u128>());
            for (row, positions) in output.chunks_exact_mut(count).enumerate() {
                reader.read_into((index * rows + row) * len, values);
                for (position, (entry, &bits)) in entries.iter_mut().zip(cast_slice(values)).enumerate() {
                    let key = if descending { !key(bits) } else { key(bits) };
                    *entry = u128::from(key) << 64 | position as u128;
                }
                sort_first(context, entries, count)?;
                positions.iter_mut().zip(&*entries).for_each(|(position, entry)| *position = *entry as i64);
            }
            Ok(())
        })
    })
}

/// Puts the least `count` entries first, in order. A long row is halved, so that an interrupt is seen soon.
fn sort_first(context: &Context, entries: &mut [u128], count: usize) -> Result<()> {
    const LONG: usize = 1 << 20;
    context.poll()?;
    if count < entries.len() {
        sort_first(context, entries.select_nth_unstable(count).0, count)
    } else if count > LONG {
        let (low, _, high) = entries.select_nth_unstable(count / 2);
        sort_first(context, low, low.len())?;
        sort_first(context, high, high.len())
    } else {
        entries.sort_unstable();
        Ok(())
    }
}

/// NaN is the greatest, and the two zeros are equal.
fn float_key(bits: u64) -> u64 {
    match f64::from_bits(bits) {
        value if value.is_nan() => u64::MAX,
        value if value < 0.0 => !bits,
        _ => bits | SIGN,
    }
}
