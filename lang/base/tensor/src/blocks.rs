//! Unpacking the blocks of quantised weights. The layouts are ggml's.
//!
//! Every format unpacks to the same [`Group`], so that one loop serves them all. That is written on arrays, which the
//! compiler turns into vectors for whichever instruction set it is inlined into.

use std::array::from_fn;
use std::sync::LazyLock;

use cg_types::BlockFormat;

use crate::Layout;

/// The elements in a [`Group`].
pub const GROUP: usize = 32;
const HALF: usize = GROUP / 2;

/// Consecutive elements, in two halves. Each is `scale * factor * code + offset`, and `factor * code` is at most 4096.
pub struct Group {
    pub codes: [[i16; HALF]; 2],
    pub factors: [i16; 2],
    pub scale: f32,
    pub offsets: [f32; 2],
}

impl Group {
    #[inline(always)]
    pub fn new(codes: [[i16; HALF]; 2], scale: f32, offset: f32) -> Group {
        Group { codes, factors: [1; 2], scale, offsets: [offset; 2] }
    }

    /// Each code times its factor.
    #[inline(always)]
    pub fn integers(&self) -> [[i16; HALF]; 2] {
        lanes(|half, at| self.codes[half][at].wrapping_mul(self.factors[half]))
    }

    #[inline(always)]
    fn values(&self) -> [[f32; HALF]; 2] {
        let integers = self.integers();
        lanes(|half, at| self.scale * f32::from(integers[half][at]) + self.offsets[half])
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "counted loops become vectors")]
pub fn lanes<T: Copy + Default>(each: impl Fn(usize, usize) -> T) -> [[T; HALF]; 2] {
    let mut all = [[T::default(); HALF]; 2];
    for at in 0..HALF {
        all[0][at] = each(0, at);
    }
    for at in 0..HALF {
        all[1][at] = each(1, at);
    }
    all
}

/// Every `f16` as an `f32`, by its bits. Many scales are subnormal, and arithmetic on those is slow.
pub type Halves = [f32; 1 << 16];

pub fn halves() -> &'static Halves {
    static ALL: LazyLock<Vec<f32>> =
        LazyLock::new(|| (0..=u16::MAX).map(|bits| half::f16::from_bits(bits).to_f32_const()).collect());
    ALL[..].try_into().expect("there is one for each `u16`")
}

/// A [`BlockFormat`] as a type, so that a loop is compiled for each.
pub trait Format {
    const FORMAT: BlockFormat;
    const HAS_OFFSETS: bool;

    /// The group at `index` of one block.
    fn group(block: &[u8], index: usize, halves: &Halves) -> Group;
}

/// Evaluates the body with `$F` as the type for a format.
#[macro_export]
macro_rules! with_format {
    ($format:expr, $F:ident => $body:expr) => {
        $crate::with_format!(@ $format, $F, $body; Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2K Q3K Q4K Q5K Q6K)
    };
    (@ $format:expr, $F:ident, $body:expr; $($name:ident)*) => {
        match $format {
            $(cg_types::BlockFormat::$name => {
                type $F = $crate::blocks::$name;
                $body
            })*
        }
    };
}

macro_rules! formats {
    ($($name:ident(offsets: $offsets:literal) |$block:ident, $index:pat_param, $half_at:ident| $body:block)*) => {$(
        pub struct $name;

        impl Format for $name {
            const FORMAT: BlockFormat = BlockFormat::$name;
            const HAS_OFFSETS: bool = $offsets;

            #[inline(always)]
            fn group(block: &[u8], $index: usize, halves: &Halves) -> Group {
                let $block = &block[..Self::FORMAT.bytes()];
                let $half_at = |at: usize| halves[usize::from(u16::from_le(bytemuck::pod_read_unaligned(&$block[at..at + 2])))];
                $body
            }
        }
    )*};
}

formats! {
    Q4_0(offsets: false) |block, _, half_at| {
        let low = nibbles(&block[2..]);
        Group::new(lanes(|half, at| low[half][at] - 8), half_at(0), 0.0)
    }
    Q4_1(offsets: true) |block, _, half_at| {
        Group::new(nibbles(&block[4..]), half_at(0), half_at(2))
    }
    Q5_0(offsets: false) |block, _, half_at| {
        let codes = with_fifth_bits(&block[2..]);
        Group::new(lanes(|half, at| codes[half][at] - 16), half_at(0), 0.0)
    }
    Q5_1(offsets: true) |block, _, half_at| {
        Group::new(with_fifth_bits(&block[4..]), half_at(0), half_at(2))
    }
    Q8_0(offsets: false) |block, _, half_at| {
        Group::new(lanes(|half, at| i16::from(block[2 + HALF * half + at] as i8)), half_at(0), 0.0)
    }
    Q2K(offsets: true) |block, index, half_at| {
        let packed: [u8; 2] = from_fn(|half| block[2 * index + half]);
        Group {
            codes: fields(&block[16..80], index, 2),
            factors: packed.map(|byte| i16::from(byte & 15)),
            scale: half_at(80),
            offsets: packed.map(|byte| -half_at(82) * f32::from(byte >> 4)),
        }
    }
    Q3K(offsets: false) |block, index, half_at| {
        let (high, low) = (fields(&block[..32], index, 1), fields(&block[32..96], index, 2));
        let factor = |at: usize| (block[96 + at % 8] >> (at / 8 * 4) & 15) | (block[104 + at % 4] >> (at / 4 * 2) & 3) << 4;
        let factors = from_fn(|half| i16::from(factor(2 * index + half)) - 32);
        Group { factors, ..Group::new(lanes(|half, at| low[half][at] + 4 * high[half][at] - 4), half_at(108), 0.0) }
    }
    Q4K(offsets: true) |block, index, half_at| {
        with_six_bit_scales(fields(&block[16..], index, 4), &block[4..16], index, [half_at(0), half_at(2)])
    }
    Q5K(offsets: true) |block, index, half_at| {
        let (high, low) = (fields(&block[16..48], index, 1), fields(&block[48..], index, 4));
        let codes = lanes(|half, at| low[half][at] + 16 * high[half][at]);
        with_six_bit_scales(codes, &block[4..16], index, [half_at(0), half_at(2)])
    }
    Q6K(offsets: false) |block, index, half_at| {
        let low = fields(&block[index / 4 * 64 + index % 2 * 32..], index / 2 % 2, 4);
        let high = fields(&block[128..192], index, 2);
        let factors = from_fn(|half| i16::from(block[192 + 2 * index + half] as i8));
        Group { factors, ..Group::new(lanes(|half, at| low[half][at] + 16 * high[half][at] - 32), half_at(208), 0.0) }
    }
}

/// The low halves of 16 bytes, and then the high ones.
#[inline(always)]
fn nibbles(bytes: &[u8]) -> [[i16; HALF]; 2] {
    let bytes = &bytes[..HALF];
    lanes(|half, at| i16::from(bytes[at]) >> (4 * half) & 15)
}

/// Four bytes of high bits, and then the nibbles.
#[inline(always)]
fn with_fifth_bits(bytes: &[u8]) -> [[i16; HALF]; 2] {
    /// The bits of each byte, each as 0 or 16. AVX2 cannot shift each 16-bit lane by its own count.
    static SPREAD: [[i16; 8]; 256] = {
        let (mut all, mut at) = ([[0; 8]; 256], 0);
        while at < 256 * 8 {
            all[at / 8][at % 8] = (((at / 8) >> (at % 8)) & 1) as i16 * 16;
            at += 1;
        }
        all
    };
    let spread = |at: usize| SPREAD[usize::from(bytes[at])];
    let high: [[i16; HALF]; 2] = bytemuck::cast([spread(0), spread(1), spread(2), spread(3)]);
    let low = nibbles(&bytes[4..]);
    lanes(|half, at| low[half][at] | high[half][at])
}

/// Each run of 32 bytes holds several groups, one in each field of `bits` bits.
#[inline(always)]
fn fields(bytes: &[u8], index: usize, bits: usize) -> [[i16; HALF]; 2] {
    let (run, shift) = (&bytes[index / (8 / bits) * GROUP..][..GROUP], index % (8 / bits) * bits);
    lanes(|half, at| i16::from(run[HALF * half + at]) >> shift & ((1 << bits) - 1))
}

#[inline(always)]
fn with_six_bit_scales(codes: [[i16; HALF]; 2], packed: &[u8], index: usize, [scale, depth]: [f32; 2]) -> Group {
    let (factor, floor) = match index {
        ..4 => (packed[index] & 63, packed[index + 4] & 63),
        _ => (packed[index + 4] & 15 | packed[index - 4] >> 6 << 4, packed[index + 4] >> 4 | packed[index] >> 6 << 4),
    };
    Group { factors: [factor.into(); 2], ..Group::new(codes, scale, -depth * f32::from(floor)) }
}

/// The group at `index` of a whole buffer.
#[inline(always)]
pub fn group_at<F: Format>(bytes: &[u8], index: usize, halves: &Halves) -> Group {
    let groups = F::FORMAT.elements() / GROUP;
    F::group(&bytes[index / groups * F::FORMAT.bytes()..], index % groups, halves)
}

/// Fills `target` with the elements that `layout` finds, from the one at `start` of its row-major order.
#[inline(always)]
pub fn decode<F: Format>(bytes: &[u8], layout: &Layout, start: usize, target: &mut [f32]) {
    let (stride, halves, mut done) = (layout.strides.last().copied().unwrap_or(1), halves(), 0);
    let width = layout.shape.last().copied().filter(|_| stride == 1).unwrap_or(1);
    while done < target.len() {
        let count = (width - (start + done) % width).min(target.len() - done);
        let (mut position, end) = (layout.position(start + done), done + count);
        while done < end {
            let (values, skipped) = (group_at::<F>(bytes, position / GROUP, halves).values(), position % GROUP);
            let count = (GROUP - skipped).min(end - done);
            match count {
                GROUP => target[done..][..GROUP].copy_from_slice(values.as_flattened()),
                _ => target[done..][..count].copy_from_slice(&values.as_flattened()[skipped..][..count]),
            }
            (position, done) = (position + count, done + count);
        }
    }
}
