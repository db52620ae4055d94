use cg_ir::PoolKind::{Average, Max};
use cg_ir::ops::{ConvTranspose, WindowOp};
use cg_source::Code;
use cg_types::DType;

use crate::support::*;

#[test]
fn convolution_paths_agree() {
    for (index, dtype) in DType::ALL.into_iter().enumerate().skip(1) {
        for (plane, kernel, window) in geometries() {
            for [groups, inputs, outputs] in [[1, 3, 2], [2, 2, 3], [3, 1, 1], [2, 1, 2]] {
                let shape = [&[2, groups * inputs], plane].concat();
                let x = if dtype.is_float() { awkward(dtype, &shape, 1) } else { sample(dtype, &shape, 1) };
                let (x, bias) = (layouts(&x)[(index + groups) % 4].clone(), sample(dtype, &[groups * outputs], 2));
                let weights = sample(dtype, &[&[groups * outputs, inputs], kernel].concat(), 3);
                compare(&conv(window.clone(), groups), &[x.clone(), weights, bias.clone()], 30.0).unwrap();

                let weights = sample(dtype, &[&[groups * inputs, outputs], kernel].concat(), 3);
                let transposed = windowed(
                    WindowOp::ConvTranspose(ConvTranspose { groups, output_padding: vec![2; plane.len()] }),
                    window.clone(),
                );
                compare(&transposed, &[x, weights, bias], 30.0).unwrap();
            }
        }
    }
}

#[test]
fn any_stride_dilation_and_padding() {
    let seeds = sample(DType::F32, &[400, 16], 2)
        .to_vec::<f32>()
        .into_iter()
        .map(|x| (x.abs() * 1e4) as usize)
        .collect::<Vec<_>>();
    for draw in seeds.chunks(16) {
        let along = |at: usize, most: usize| {
            (0..draw[0] % 3 + 1).map(|axis| draw[at + axis] / (at + 1) % most + 1).collect::<Vec<_>>()
        };
        let (plane, kernel) = (along(1, [90, 14, 6][draw[0] % 3]), along(4, 4));
        let padding: Vec<_> =
            along(2, 4).into_iter().zip(along(13, 4)).map(|(low, high)| (low - 1, high - 1)).collect();
        let window = window(&along(7, 3), &along(10, 3), &padding);
        let [groups, inputs, outputs] = [[1, 2, 7], [4, 1, 1], [2, 2, 1], [2, 1, 17], [4, 1, 2]][draw[15] % 5];
        let x = sample(DType::F32, &[&[1, groups * inputs], &plane[..]].concat(), 3);
        let weights = sample(DType::F32, &[&[groups * outputs, inputs], &kernel[..]].concat(), 4);
        // Some of the windows do not fit, and the paths then have to refuse alike.
        compare(&conv(window.clone(), groups), &[x.clone(), weights], 30.0).ok();
        compare(&pool([Max, Average][draw[14] % 2], &kernel, window, draw[12] % 2 == 0), &[x], 4.0).ok();
    }
}

#[test]
fn large_planes_span_tiles() {
    let same = window(&[1, 1], &[1, 1], &[(1, 1); 2]);
    let convolve = |groups, x: &[usize], weights: &[usize]| {
        let inputs = [sample(DType::F32, x, 4), sample(DType::F32, weights, 5)];
        compare(&conv(same.clone(), groups), &inputs, 30.0).unwrap()
    };
    assert_eq!(convolve(1, &[1, 2, 13, 23], &[67, 2, 3, 3]).shape(), [1, 67, 13, 23]);
    assert_eq!(convolve(17, &[1, 17, 47, 45], &[17, 1, 3, 3]).shape(), [1, 17, 47, 45]);
    compare(&pool(Average, &[3, 3], same, false), &[sample(DType::F32, &[1, 17, 47, 45], 6)], 2.0).unwrap();
}

#[test]
fn pooling_paths_agree() {
    for dtype in DType::ALL {
        for (plane, kernel, window) in geometries() {
            let views = layouts(&awkward(dtype, &[&[2, 3], plane].concat(), 7));
            for (x, (kind, ceil)) in
                views.into_iter().zip([(Max, false), (Max, true), (Average, true), (Average, false)])
            {
                let result = compare(&pool(kind, kernel, window.clone(), ceil), &[x], 2.0);
                assert_eq!(result.is_ok(), dtype.is_float() || (dtype.is_int() && kind == Max));
            }
        }
    }
}

#[test]
fn known_values() {
    let (x, weights) = (counting(&[1, 1, 5]), counting(&[1, 1, 3]));
    let halving = window(&[2], &[1], &[(1, 1)]);
    let conv = conv(halving.clone(), 1);
    assert_eq!(run(conv.clone(), &[x.clone(), weights.clone()]).to_vec::<i64>(), [2, 8, 4]);
    let transposed =
        windowed(WindowOp::ConvTranspose(ConvTranspose { groups: 1, output_padding: vec![1] }), halving.clone());
    assert_eq!(run(transposed, &[weights.clone(), weights]).to_vec::<i64>(), [0, 0, 1, 2, 2, 4]);
    let floats = cast(x.clone(), DType::F32);
    assert_eq!(run(pool(Average, &[3], halving.clone(), false), &[floats]).to_vec::<f32>(), [0.5, 2.0, 3.5]);
    // A fourth window would start in the trailing padding.
    assert_eq!(run(pool(Max, &[2], halving, true), std::slice::from_ref(&x)).to_vec::<i64>(), [0, 2, 4]);
    fails(conv.clone(), &[x.clone(), counting(&[1, 2, 3])], Code::ShapeMismatch);
    fails(conv, &[x.clone(), counting(&[1, 1, 30])], Code::ShapeMismatch);
    fails(pool(Max, &[2], window(&[0], &[1], &[(0, 0)]), false), &[x], Code::BadArguments);
}
