//! Kernels that make a tensor from sizes alone.

use std::f64::consts::TAU;

use cg_ir::Distribution;
use cg_tensor::ensure;
use cg_types::DType;

use crate::error::undefined;
use crate::reader::CHUNK;
use crate::{Context, Number, Result, Tensor};

pub fn iota(context: &Context, count: usize) -> Result<Tensor> {
    context.build(DType::I64, &[count], |bytes| {
        context.for_each_chunk(bytemuck::cast_slice_mut(bytes), CHUNK, count, &|index, chunk: &mut [i64]| {
            chunk.iter_mut().zip((index * CHUNK) as i64..).for_each(|(target, value)| *target = value);
            Ok(())
        })
    })
}

pub fn shape_of(x: &Tensor, skip_front: usize, skip_back: usize) -> Result<Tensor> {
    let (rank, skipped) = (x.rank(), skip_front.saturating_add(skip_back));
    ensure!(skipped <= rank, RankMismatch, "expected a tensor of rank {skipped} or more, found rank {rank}");
    Tensor::from_fn(DType::I64, &[rank - skipped], &mut |at| Ok(Number::Int(x.shape()[skip_front + at] as i128)))
}

/// Each element depends only on the seed and its own index, through arithmetic that is the same on every machine.
pub fn random(
    context: &Context,
    distribution: Distribution,
    shape: &[usize],
    seed: i64,
    dtype: DType,
) -> Result<Tensor> {
    let precision = match dtype {
        DType::BF16 => 8,
        DType::F16 => 11,
        DType::F32 => 24,
        DType::F64 => 53,
        _ => return Err(undefined("a random number", dtype)),
    };
    // Scrambled, or else the streams of some seeds would be shifted copies of each other.
    let stream = split_mix(0, seed as u64);
    // With no more bits than the type holds, nothing rounds up to 1.
    let fraction = |index: u64, bits: u32| (split_mix(stream, index) >> (64 - bits)) as f64 / (1u64 << bits) as f64;
    let sample = |index: u64| match distribution {
        Distribution::Uniform => fraction(index, precision),
        // Box and Muller's transform.
        Distribution::Normal => {
            (-2.0 * libm::log(1.0 - fraction(2 * index, 53))).sqrt() * libm::cos(TAU * fraction(2 * index + 1, 53))
        }
    };
    context.build(dtype, shape, |bytes| {
        context.for_each_chunk(bytes, CHUNK * dtype.size(), bytes.len(), &|index, chunk| {
            for (target, index) in chunk.chunks_exact_mut(dtype.size()).zip((index * CHUNK) as u64..) {
                Number::Float(sample(index)).write(dtype, target);
            }
            Ok(())
        })
    })
}

/// The output at `index` of the SplitMix64 generator.
fn split_mix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
