//! Copying a matrix whose columns are packed to one whose rows are.

use bytemuck::Pod;

const SIDE: usize = 8;

/// Each matrix is given with the stride of its other axis. It goes in small blocks, so that every cache line is used up
/// on both sides before it is evicted.
pub fn transpose<T: Pod>(source: &[T], stride: usize, [height, width]: [usize; 2], target: &mut [T], pitch: usize) {
    const BLOCK: usize = 32;
    // Rows that are far apart can all fall in one set of the cache, so each is then written at once, from a buffer.
    let mut buffer = (pitch.is_multiple_of(8 * BLOCK) && height >= SIDE).then(|| [T::zeroed(); BLOCK * BLOCK]);
    for left in (0..width).step_by(BLOCK) {
        for top in (0..height).step_by(BLOCK) {
            let [rows, columns] = [BLOCK.min(height - top), BLOCK.min(width - left)];
            let (source, target) = (&source[left * stride + top..], &mut target[top * pitch + left..]);
            let Some(buffer) = &mut buffer else {
                transpose_block(source, stride, [rows, columns], target, pitch);
                continue;
            };
            transpose_block(source, stride, [rows, columns], buffer, BLOCK);
            for (row, line) in buffer.chunks_exact(BLOCK).take(rows).enumerate() {
                target[row * pitch..][..columns].copy_from_slice(&line[..columns]);
            }
        }
    }
}

fn transpose_block<T: Pod>(source: &[T], stride: usize, [rows, columns]: [usize; 2], target: &mut [T], pitch: usize) {
    let whole = columns / SIDE * SIDE;
    let done = shuffle_squares(source, stride, [rows, whole], target, pitch);
    for column in if done == rows { whole } else { 0 }..columns {
        let first = if column < whole { done } else { 0 };
        (first..rows)
            .zip(&source[column * stride + first..])
            .for_each(|(row, &item)| target[row * pitch + column] = item);
    }
}

/// Returns how many rows it has transposed.
#[cfg(not(target_arch = "x86_64"))]
fn shuffle_squares<T>(_: &[T], _: usize, _: [usize; 2], _: &mut [T], _: usize) -> usize {
    0
}

#[cfg(target_arch = "x86_64")]
use avx::shuffle_squares;

/// The portable vectors have no shuffles of 32-bit lanes.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx {
    use std::arch::x86_64::*;

    use bytemuck::{Pod, cast_slice, cast_slice_mut};

    use super::SIDE;

    type Word = [u8; 4];

    /// Returns how many rows it has transposed. The width is a multiple of a square's.
    pub fn shuffle_squares<T: Pod>(
        source: &[T],
        stride: usize,
        [rows, width]: [usize; 2],
        target: &mut [T],
        pitch: usize,
    ) -> usize {
        if size_of::<T>() != size_of::<Word>() || !is_x86_feature_detected!("avx") {
            return 0;
        }
        let rows = rows / SIDE * SIDE;
        // SAFETY: the processor has AVX.
        unsafe { squares(cast_slice(source), stride, [rows, width], cast_slice_mut(target), pitch) };
        rows
    }

    #[target_feature(enable = "avx")]
    fn squares(source: &[Word], stride: usize, [rows, width]: [usize; 2], target: &mut [Word], pitch: usize) {
        if rows == 0 || width == 0 {
            return;
        }
        let (source, target) = (&source[..(width - 1) * stride + rows], &mut target[..(rows - 1) * pitch + width]);
        for left in (0..width / SIDE).map(|square| square * SIDE) {
            // Half a square at a time: loading the two halves of each vector apart does a third of the shuffling.
            for top in (0..rows / 4).map(|half| half * 4) {
                // SAFETY: `source` reaches to the last row of the last column.
                let load = |at: usize| unsafe {
                    source.as_ptr().add((left + at) * stride + top).cast::<__m128>().read_unaligned()
                };
                let pair = |at: usize| _mm256_set_m128(load(at + 4), load(at));
                let (a, b, c, d) = (pair(0), pair(1), pair(2), pair(3));
                let (low_ab, low_cd) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
                let (high_ab, high_cd) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
                // SAFETY: and `target` to the last column of the last row.
                let mut store = |row: usize, line: __m256| unsafe {
                    target.as_mut_ptr().add((top + row) * pitch + left).cast::<__m256>().write_unaligned(line);
                };
                store(0, _mm256_shuffle_ps::<0x44>(low_ab, low_cd));
                store(1, _mm256_shuffle_ps::<0xee>(low_ab, low_cd));
                store(2, _mm256_shuffle_ps::<0x44>(high_ab, high_cd));
                store(3, _mm256_shuffle_ps::<0xee>(high_ab, high_cd));
            }
        }
    }
}
