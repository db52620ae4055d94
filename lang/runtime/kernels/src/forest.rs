//! Decision trees. See [`cg_ir::Native::Forest`].

use bytemuck::cast_slice_mut;
use cg_tensor::ensure;
use cg_types::DType;

use crate::arguments::Arguments;
use crate::movement::{cast, contiguous};
use crate::{Context, Result, Tensor};

/// The rows that go down a tree together, so that one need not wait for memory while another can move.
const ABREAST: usize = 16;

pub fn leaf_sums(context: &Context, x: Tensor, inputs: &mut Arguments) -> Result<Tensor> {
    let (dtype, x) = (x.dtype(), contiguous(context, x, DType::F32)?);
    let mut next = |dtype| contiguous(context, inputs.tensor()?, dtype);
    let tables = [next(DType::I32)?, next(DType::F32)?, next(DType::I32)?, next(DType::F32)?, next(DType::I32)?];
    let (features, thresholds) = (tables[0].elements::<u32>()?, tables[1].elements::<f32>()?);
    let (children, weights) = (tables[2].elements::<u32>()?.as_chunks::<4>().0, tables[3].elements::<f32>()?);
    let (roots, depth) = (tables[4].elements::<u32>()?, inputs.size()?);
    let ([rows, width], targets, values) = ([x.shape()[0], x.shape()[1]], tables[3].shape()[1], x.elements::<f32>()?);

    let sums = context.build(DType::F32, &[rows, targets], |bytes| {
        let height = rows.div_ceil(2 * context.threads()).min(16 * ABREAST).next_multiple_of(ABREAST);
        context.for_each_chunk(
            cast_slice_mut(bytes),
            height * targets,
            rows * roots.len() * depth,
            &|task, sums: &mut [f32]| {
                sums.fill(0.0);
                for &root in roots {
                    for (part, sums) in sums.chunks_mut(ABREAST * targets).enumerate() {
                        let (first, mut places) = (task * height + part * ABREAST, [root as usize; ABREAST]);
                        let places = &mut places[..sums.len() / targets];
                        for _ in 0..depth.max(1) {
                            let mut has_moved = false;
                            for (row, place) in places.iter_mut().enumerate() {
                                let feature = features.get(*place).map_or(width, |&feature| feature as usize);
                                ensure!(
                                    feature < width,
                                    IndexOutOfBounds,
                                    "a tree reads a node or a feature that is not there"
                                );
                                let (value, threshold) = (values[(first + row) * width + feature], thresholds[*place]);
                                let way = 3
                                    - 3 * usize::from(value < threshold)
                                    - 2 * usize::from(value == threshold)
                                    - usize::from(value > threshold);
                                let child = if depth == 0 { *place } else { children[*place][way] as usize };
                                (has_moved, *place) = (has_moved | (child != *place), child);
                            }
                            if !has_moved {
                                break;
                            }
                        }
                        for (sums, &place) in sums.chunks_exact_mut(targets).zip(&*places) {
                            ensure!(place < features.len(), IndexOutOfBounds, "a tree reads a node that is not there");
                            sums.iter_mut().zip(&weights[place * targets..]).for_each(|(sum, weight)| *sum += weight);
                        }
                    }
                }
                Ok(())
            },
        )
    })?;
    cast(context, sums, dtype)
}
