//! Non-maximum suppression. See [`cg_ir::Native::Suppression`].

use bytemuck::cast_slice_mut;
use cg_types::DType;

use crate::arguments::Arguments;
use crate::movement::contiguous;
use crate::simd::vectorized;
use crate::{Context, Result, Tensor};

/// The chosen boxes that a candidate is held against at once.
const ABREAST: usize = 16;

/// Two low coordinates, two high ones and the area, for each of several boxes.
type Chosen = [[f32; ABREAST]; 5];

pub fn suppress(context: &Context, inputs: &mut Arguments) -> Result<Tensor> {
    let mut next = |dtype| contiguous(context, inputs.tensor()?, dtype);
    let tensors = [next(DType::F32)?, next(DType::F32)?, next(DType::Bool)?];
    let (most, tolerated) = (inputs.size()?, inputs.number()?.to_f64() as f32);
    let &[images, classes, count] = tensors[1].shape() else { unreachable!("the checker has seen its rank") };
    let (corners, scores) = (tensors[0].elements::<[f32; 4]>()?, tensors[1].elements::<f32>()?);
    let passing = tensors[2].elements::<u8>()?;
    context.build(DType::I64, &[images, classes, most], |bytes| {
        context.for_each_chunk(cast_slice_mut(bytes), most, scores.len(), &|row, picks: &mut [i64]| {
            let (corners, scores) = (&corners[row / classes * count..], &scores[row * count..]);
            let mut order = Vec::from_iter((0..count).filter(|at| passing[row * count + at] != 0));
            // NaN is the greatest, as in `argsort`.
            let by_nan = |a: f32, b: f32| b.is_nan().cmp(&a.is_nan());
            order.sort_by(|&a, &b| scores[b].partial_cmp(&scores[a]).unwrap_or_else(|| by_nan(scores[a], scores[b])));
            let (mut chosen, mut taken) = (Vec::<Chosen>::new(), 0);
            picks.fill(-1);
            for at in order {
                context.poll()?;
                let [a, b, c, d] = corners[at];
                let own = [a, b, c, d, (c - a) * (d - b)];
                if !vectorized(
                    #[inline(always)]
                    || {
                        chosen.iter().any(
                            #[inline(always)]
                            |others| overlaps(own, others, tolerated),
                        )
                    },
                ) {
                    chosen.resize(taken / ABREAST + 1, [[f32::NAN; ABREAST]; 5]);
                    (0..5).for_each(|field| chosen[taken / ABREAST][field][taken % ABREAST] = own[field]);
                    (picks[taken], taken) = (at as i64, taken + 1);
                }
                if taken == most {
                    break;
                }
            }
            Ok(())
        })
    })
}

/// A box with a NaN overlaps nothing.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "a lane is a place in each of five rows")]
fn overlaps(own: [f32; 5], others: &Chosen, tolerated: f32) -> bool {
    let mut any = false;
    for lane in 0..ABREAST {
        let side =
            |axis: usize| (own[axis + 2].min(others[axis + 2][lane]) - own[axis].max(others[axis][lane])).max(0.0);
        let shared = side(0) * side(1);
        any |= (shared > 0.0) & (shared / (own[4] + others[4][lane] - shared) > tolerated);
    }
    any
}
