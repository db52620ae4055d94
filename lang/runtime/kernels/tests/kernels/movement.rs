use cg_ir::Distribution::{Normal, Uniform};
use cg_ir::Primitive::{self, *};
use cg_ir::ops;
use cg_kernels::{Context, Tensor};
use cg_source::Code;
use cg_types::DType;

use crate::support::*;

#[test]
fn every_layout_reshapes_and_joins_alike() {
    for dtype in DType::ALL {
        for shape in [[6, 5, 35], [6, 0, 35]] {
            let x = sample(dtype, &shape, 1);
            for view in layouts(&x) {
                assert_same(&view, &x, "a layout");
                for target in [&[x.len()][..], &[2, 3, 1, shape[1], 7, 5], &[35, shape[1] * 6]] {
                    let reshaped = run(Reshape, &[view.clone(), sizes(target)]);
                    assert_eq!((reshaped.shape(), reshaped.to_le_bytes()), (target, x.to_le_bytes()));
                }
                for join in [
                    Concat(ops::Concat { axis: 0 }),
                    Concat(ops::Concat { axis: -1 }),
                    Stack(ops::Stack { axis: 1 }),
                    Stack(ops::Stack { axis: -1 }),
                ] {
                    let expected = run(join.clone(), &[x.clone(), x.clone()]);
                    assert_same(&run(join, &[x.clone(), view.clone()]), &expected, "a join");
                }
            }
        }
    }
}

#[test]
fn a_large_transpose_is_copied_in_squares() {
    let flat =
        run(Reshape, &[run(SwapAxes(ops::SwapAxes(1, 2)), &[counting(&[3, 131, 257])]), sizes(&[3 * 131 * 257])]);
    let expected = (0..3 * 131 * 257).map(|at| at / (131 * 257) * (131 * 257) + at % 131 * 257 + at / 131 % 257);
    assert_eq!(flat.to_vec::<i64>(), expected.collect::<Vec<_>>());
}

#[test]
fn known_values() {
    let values = |primitive: Primitive, inputs: &[Tensor]| run(primitive, inputs).to_vec::<i64>();
    assert_eq!(values(Concat(ops::Concat { axis: 1 }), &[counting(&[2, 1]), counting(&[2, 2])]), [0, 0, 1, 1, 2, 3]);
    assert_eq!(values(Stack(ops::Stack { axis: -1 }), &[counting(&[2]), vector(&[7i64, 8])]), [0, 7, 1, 8]);
    assert_eq!(values(Pad, &[counting(&[1, 2]), sizes(&[1, 0]), sizes(&[0, 1]), int(9)]), [9, 9, 9, 0, 1, 9]);
    assert_eq!(values(Transpose(ops::Transpose(Some(vec![2, 0, 1]))), &[counting(&[1, 2, 2])]), [0, 2, 1, 3]);
    assert_eq!(values(Broadcast, &[counting(&[2, 1]), sizes(&[2, 2])]), [0, 0, 1, 1]);
    assert_eq!(values(Shape(ops::ShapeOf { skip_front: 1, skip_back: 1 }), &[counting(&[1, 2, 3, 4])]), [2, 3]);
    assert_eq!(values(Size(ops::SizeOf { axis: -1 }), &[counting(&[1, 2])]), [2]);
    assert_eq!(values(Iota, &[int(40_000)]), (0..40_000).collect::<Vec<_>>());
    fails(Reshape, &[counting(&[6]), sizes(&[4])], Code::ReshapeMismatch);
    fails(Concat(ops::Concat { axis: 0 }), &[counting(&[2, 1]), counting(&[2, 2])], Code::ShapeMismatch);
    fails(Transpose(ops::Transpose(Some(vec![0, 0]))), &[counting(&[2, 2])], Code::InvalidAxis);
    fails(Iota, &[int(-1)], Code::InvalidDim);
}

#[test]
fn random_numbers_depend_only_on_the_seed() {
    let draw = |context: &Context, distribution, seed, dtype| {
        let inputs = [sizes(&[100_000]), int(seed)].into_iter().collect();
        cg_kernels::run(context, &Random(distribution), inputs, dtype).unwrap().to_vec::<f64>()
    };
    let mean = |values: &[f64], power| values.iter().map(|value| value.powi(power)).sum::<f64>() / 1e5;
    let normal = draw(&FAST, Normal, 1, DType::F32);
    assert!(normal == draw(&REFERENCE, Normal, 1, DType::F32) && normal != draw(&FAST, Normal, 2, DType::F32));
    assert!(mean(&normal, 1).abs() < 0.01 && (mean(&normal, 2) - 1.0).abs() < 0.02);
    for dtype in [DType::BF16, DType::F16, DType::F32, DType::F64] {
        let uniform = draw(&FAST, Uniform, -3, dtype);
        assert!(uniform.iter().all(|value| (0.0..1.0).contains(value)) && (mean(&uniform, 1) - 0.5).abs() < 0.01);
    }
    // Seed 0's stream is the published SplitMix64 sequence that starts from that generator's first output.
    assert_eq!(draw(&FAST, Uniform, 0, DType::F64)[0], (0xa706_dd2f_4d19_7e6fu64 >> 11) as f64 / 2f64.powi(53));
}
