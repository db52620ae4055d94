//! Images whose channels lie last.

use cg_ir::PoolKind::Max;
use cg_ir::{BinaryOp, Native, Primitive, Reduction, Subscript, ops};
use cg_kernels::Tensor;
use cg_types::DType;

use crate::support::*;

fn adjoint(of: &Primitive, operand: usize) -> Primitive {
    Primitive::Adjoint(ops::Adjoint { of: of.clone().into(), operand })
}

#[test]
fn convolutions_and_their_adjoints_agree_in_both_layouts() {
    for (plane, kernel, window) in geometries() {
        for [groups, inputs, outputs] in [[1, 3, 5], [1, 128, 17], [2, 3, 70], [8, 1, 1], [43, 1, 1], [9, 1, 2]] {
            let conv = conv(window.clone(), groups);
            let x = sample(DType::F32, &[&[2, groups * inputs], plane].concat(), 1);
            let weights = sample(DType::F32, &[&[groups * outputs, inputs], kernel].concat(), 2);
            for x in [channels_last(&x), x] {
                let y = compare(&conv, &[x.clone(), weights.clone(), sample(DType::F32, &[groups * outputs], 3)], 60.0);
                let y = y.unwrap();
                compare(&adjoint(&conv, 0), &[y.clone(), sizes(x.shape()), weights.clone()], 3000.0).unwrap();
                compare(&adjoint(&conv, 1), &[y, x, sizes(weights.shape())], 3000.0).unwrap();
            }
        }
    }
}

#[test]
fn sweeps_take_any_number_of_channels_and_any_values() {
    for (plane, kernel, window) in geometries() {
        for (dtype, channels) in [(DType::F32, 8), (DType::F32, 45), (DType::F16, 33), (DType::U8, 70), (DType::I8, 9)]
        {
            let x = channels_last(&awkward(dtype, &[&[2, channels], plane].concat(), 4));
            let pool = pool(Max, kernel, window.clone(), channels > 40);
            let y = compare(&pool, std::slice::from_ref(&x), 0.0).unwrap();
            if dtype.is_float() {
                let weights = sample(dtype, &[&[channels, 1], kernel].concat(), 5);
                compare(&conv(window.clone(), channels), &[x.clone(), weights], 200.0).unwrap();
                // The reference path has the same kernel for this, so the two layouts are held against each other.
                let planar = Tensor::from_le_bytes(dtype, x.shape(), &x.to_le_bytes().unwrap()).unwrap();
                let [found, expected] = [x, planar].map(|guide| {
                    run_on(&FAST, &adjoint(&pool, 0), &[sample(dtype, y.shape(), 6), sizes(guide.shape()), guide])
                        .unwrap()
                });
                assert_same(&found, &expected, "the adjoint of a pool");
            }
        }
    }
}

#[test]
fn the_kernels_between_convolutions_keep_the_channels_last() {
    let (planar, row) = (sample(DType::F32, &[2, 12, 40, 37], 1), sample(DType::F32, &[12, 1, 1], 2));
    let (x, picks) = (channels_last(&planar), vec![Subscript::Rest, Subscript::Positions]);
    for (primitive, inputs) in [
        (Primitive::Binary(BinaryOp::Add), vec![planar.clone(), x.clone()]),
        (Primitive::Binary(BinaryOp::Mul), vec![x.clone(), row]),
        (Primitive::Concat(ops::Concat { axis: 1 }), vec![x.clone(), planar, x.clone()]),
        (Primitive::Index(ops::Index(picks)), vec![x.clone(), vector(&[3i64, 0, -1])]),
    ] {
        assert_eq!(compare(&primitive, &inputs, 0.0).unwrap().layout().strides[1], 1, "{primitive:?}");
    }
    for axes in [None, Some(vec![2, 3]), Some(vec![0, 2, 3]), Some(vec![1])] {
        let sum = Primitive::Reduce(ops::Reduce { kind: Reduction::Sum, axes, keepdims: false });
        compare(&sum, std::slice::from_ref(&x), 100.0).unwrap();
    }
}

#[test]
fn an_instance_norm_is_the_same_in_both_layouts() {
    for shape in [[2, 8, 3], [1, 21, 5000]] {
        let x = run(Primitive::Binary(BinaryOp::Add), &[sample(DType::F32, &shape, 1), Tensor::scalar(10f32)]);
        let [found, serial, expected] =
            [(&FAST, channels_last(&x)), (&SERIAL, channels_last(&x)), (&FAST, x)].map(|(on, x)| {
                let inputs = [x, Tensor::scalar(2f32), Tensor::scalar(0.5f32), Tensor::scalar(1e-5f64)];
                cg_kernels::run_native(on, &Native::LayerNorm, inputs.into_iter().collect(), DType::F32)
                    .unwrap()
                    .unwrap()
            });
        assert_eq!(found.layout().strides[1], 1);
        assert_same(&found, &serial, "on one thread");
        assert_close(&found, &expected, 10.0, "an instance norm");
    }
}
