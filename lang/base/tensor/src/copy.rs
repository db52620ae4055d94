//! Moving elements between strided and packed memory. Only their size matters, and never their alignment.

use std::ops::Range;

use bytemuck::Pod;

use crate::{Layout, transpose};

/// Evaluates the body with the constant `$N` as the size of an element.
#[macro_export]
macro_rules! with_size {
    ($size:expr, $N:ident => $body:expr) => {
        match $size {
            1 => $crate::with_size!(@ 1, $N, $body),
            2 => $crate::with_size!(@ 2, $N, $body),
            4 => $crate::with_size!(@ 4, $N, $body),
            8 => $crate::with_size!(@ 8, $N, $body),
            _ => $crate::with_size!(@ 16, $N, $body),
        }
    };
    (@ $size:literal, $N:ident, $body:expr) => {{
        const $N: usize = $size;
        $body
    }};
}

/// Fills `packed` with the elements of a coalesced layout, from the one at `start` in row-major order.
pub fn gather(size: usize, source: &[u8], layout: &Layout, start: usize, packed: &mut [u8]) {
    with_size!(size, N => gather_items::<[u8; N]>(source.as_chunks().0, layout, start, packed.as_chunks_mut().0))
}

/// The inverse of [`gather`].
pub fn scatter(size: usize, packed: &[u8], layout: &Layout, start: usize, target: &mut [u8]) {
    with_size!(size, N => scatter_items::<[u8; N]>(packed.as_chunks().0, layout, start, target.as_chunks_mut().0))
}

fn gather_items<T: Pod>(source: &[T], layout: &Layout, start: usize, packed: &mut [T]) {
    let rank = layout.shape.len();
    let (width, stride) = (layout.shape[rank - 1], layout.strides[rank - 1]);
    // What is broadcast along the first axis repeats, so one period is gathered and the rest copied from it.
    let period = layout.shape[1..].iter().product();
    if rank >= 2 && layout.strides[0] == 0 && packed.len() > period {
        gather_items(source, layout, start, &mut packed[..period]);
        let mut done = period;
        while done < packed.len() {
            let len = done.min(packed.len() - done);
            packed.copy_within(..len, done);
            done += len;
        }
        return;
    }
    let range = start..start + packed.len();
    if layout.is_transposed() && is_whole_rows(&range, width) {
        return gather_transposed(source, layout, range.start / width..range.end / width, packed);
    }
    layout.for_each_run(range, |done, position, len| {
        let run = &mut packed[done..done + len];
        match stride {
            0 => run.fill(source[position]),
            1 if len > 4 => run.copy_from_slice(&source[position..position + len]),
            _ => {
                let mut position = position;
                for item in run {
                    *item = source[position];
                    position = position.wrapping_add_signed(stride);
                }
            }
        }
    });
}

fn is_whole_rows(range: &Range<usize>, width: usize) -> bool {
    range.len() > width && range.start.is_multiple_of(width) && range.end.is_multiple_of(width)
}

fn gather_transposed<T: Pod>(source: &[T], layout: &Layout, rows: Range<usize>, packed: &mut [T]) {
    let last = layout.shape.len() - 1;
    let (width, stride) = (layout.shape[last], layout.strides[last] as usize);
    layout.select(0..last).for_each_run(rows, |done, position, height| {
        transpose(&source[position..], stride, [height, width], &mut packed[done * width..], width);
    });
}

fn scatter_items<T: Copy>(packed: &[T], layout: &Layout, start: usize, target: &mut [T]) {
    let stride = layout.strides[layout.strides.len() - 1];
    layout.for_each_run(start..start + packed.len(), |done, mut position, len| {
        let run = &packed[done..done + len];
        if stride == 1 {
            return target[position..position + len].copy_from_slice(run);
        }
        for item in run {
            target[position] = *item;
            position = position.wrapping_add_signed(stride);
        }
    });
}
