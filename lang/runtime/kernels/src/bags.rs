//! Weighted sums of a table's rows. See [`cg_ir::Native::Bags`].

use bytemuck::cast_slice_mut;
use cg_tensor::ensure;
use cg_types::DType;

use crate::arguments::Arguments;
use crate::derived::derived;
use crate::movement::{cast, contiguous};
use crate::reader::CHUNK;
use crate::simd::vectorized;
use crate::{Context, Result, Tensor};

pub fn bag_sums(context: &Context, table: Tensor, inputs: &mut Arguments) -> Result<Tensor> {
    // A loop may come back to the same table many times, so a copy of it is kept.
    let (dtype, packed) = (table.dtype(), || contiguous(context, table.clone(), DType::F32));
    let is_packed = dtype == DType::F32 && table.layout().is_contiguous();
    let table = if is_packed { table.clone() } else { Tensor::clone(&*derived(&table, &[], &[], packed)?) };
    let (ids, shares) =
        (contiguous(context, inputs.tensor()?, DType::I64)?, contiguous(context, inputs.tensor()?, DType::F32)?);
    let ([count, width], [bags, size]) = [&table, &ids].map(|it| [it.shape()[0], it.shape()[1]]).into();
    let (rows, ids, shares) = (table.elements::<f32>()?, ids.elements::<i64>()?, shares.elements::<f32>()?);
    let is_inside = ids.iter().all(|id| (0..count as i64).contains(id));
    ensure!(is_inside, IndexOutOfBounds, "a sample is outside the {count} rows that there are");
    let sums = context.build(DType::F32, &[bags, width], |bytes| {
        let step = (CHUNK / width / size.max(1)).max(1);
        context.for_each_chunk(cast_slice_mut(bytes), step * width, ids.len() * width / 4, &|task, sums: &mut [f32]| {
            sums.fill(0.0);
            vectorized(
                #[inline(always)]
                || {
                    for (bag, sums) in (task * step..).zip(sums.chunks_exact_mut(width)) {
                        let terms = ids[bag * size..][..size].iter().zip(&shares[bag * size..]);
                        for (&id, share) in terms.filter(|(_, share)| **share != 0.0) {
                            let row = &rows[id as usize * width..][..width];
                            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * share);
                        }
                    }
                },
            );
            Ok(())
        })
    })?;
    cast(context, sums, dtype)
}
