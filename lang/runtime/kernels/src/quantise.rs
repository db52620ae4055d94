//! Rounding rows to blocks, with the same bits as ggml's reference quantisers.

use cg_tensor::blocks::GROUP;
use cg_tensor::ensure;
use cg_types::{BlockFormat, DType};
use half::f16;

use crate::movement::contiguous;
use crate::{Context, Result, Tensor};

pub fn quantise(context: &Context, x: Tensor, format: BlockFormat) -> Result<Tensor> {
    const BLOCKS_TO_A_TASK: usize = 512;
    let x = contiguous(context, x, DType::F32)?;
    let groups = x.elements::<f32>()?.as_chunks::<GROUP>().0;
    let bytes = context.build(DType::U8, &[groups.len() * format.bytes()], |bytes| {
        context.for_each_chunk(bytes, BLOCKS_TO_A_TASK * format.bytes(), 4 * x.len(), &|task, blocks| {
            let mut pairs = blocks.chunks_exact_mut(format.bytes()).zip(&groups[task * BLOCKS_TO_A_TASK..]);
            pairs.try_for_each(|(block, values)| write_block(format, values, block))
        })
    })?;
    Tensor::from_blocks(format, x.shape(), bytes)
}

fn write_block(format: BlockFormat, values: &[f32; GROUP], block: &mut [u8]) -> Result<()> {
    use BlockFormat::*;
    let farthest = values.iter().fold(0.0f32, |far, &value| if value.abs() > far.abs() { value } else { far });
    let (least, most) = values.iter().fold((f32::MAX, f32::MIN), |(low, high), &it| (low.min(it), high.max(it)));
    let levels: f32 = if matches!(format, Q4_0 | Q4_1) { 16.0 } else { 32.0 };
    let (scale, floor, middle) = match format {
        Q8_0 => (farthest.abs() / 127.0, None, 0.0),
        Q4_0 | Q5_0 => (farthest / (-levels / 2.0), None, levels / 2.0),
        _ => ((most - least) / (levels - 1.0), Some(least), 0.0),
    };
    let halves = [Some(scale), floor].into_iter().flatten().map(f16::from_f32);
    let fits = halves.clone().all(f16::is_finite) && values.iter().all(|value| value.is_finite());
    ensure!(fits, FailedCheck, "{format} cannot hold a NaN, an infinity, or a number whose scale overflows `f16`");
    let (head, rest) = block.split_at_mut(2 * halves.clone().count());
    head.iter_mut().zip(halves.flat_map(f16::to_le_bytes)).for_each(|(target, byte)| *target = byte);

    let inverse = if scale == 0.0 { 0.0 } else { scale.recip() };
    if format == Q8_0 {
        rest.iter_mut().zip(values).for_each(|(code, value)| *code = (value * inverse).round() as i8 as u8);
        return Ok(());
    }
    let codes = values.map(|value| ((value - floor.unwrap_or(0.0)) * inverse + (middle + 0.5)).min(levels - 1.0) as u8);
    let (high, low) = rest.split_at_mut(rest.len() - GROUP / 2);
    let fifth_bits = codes.iter().rev().fold(0u32, |bits, code| bits << 1 | u32::from(code >> 4));
    high.copy_from_slice(&fifth_bits.to_le_bytes()[..high.len()]);
    low.iter_mut().enumerate().for_each(|(at, byte)| *byte = codes[at] & 15 | codes[at + GROUP / 2] << 4);
    Ok(())
}
