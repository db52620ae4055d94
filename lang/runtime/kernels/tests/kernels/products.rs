use cg_ir::Primitive::{MatMul, Update};
use cg_ir::Subscript;
use cg_ir::ops;
use cg_kernels::Tensor;
use cg_source::Code;
use cg_types::DType;

use crate::support::*;

#[test]
fn paths_agree() {
    let shapes: [(&[usize], &[usize]); 11] = [
        (&[5], &[5]),
        (&[9], &[9, 131]),
        (&[131, 9], &[9]),
        (&[7, 13], &[13, 33]),
        (&[3, 2, 5], &[5, 4]),
        (&[2, 1, 3, 5], &[4, 5, 2]),
        (&[5], &[3, 5, 2]),
        (&[3, 4, 1], &[3, 1, 1]),
        (&[3, 0], &[0, 4]),
        (&[0, 3], &[3, 4]),
        (&[0, 2, 3], &[3, 4]),
    ];
    for dtype in DType::ALL {
        for (left, right) in shapes {
            let a = if dtype.is_float() { awkward(dtype, left, 1) } else { sample(dtype, left, 1) };
            let mut rights = layouts(&sample(dtype, right, 2));
            for a in layouts(&a).into_iter().chain([sample(dtype, left, 3)]) {
                compare(&MatMul, &[a, rights[0].clone()], 30.0).unwrap();
                rights.rotate_left(1);
            }
        }
    }
}

#[test]
fn products_span_tiles_in_every_direction() {
    for dtype in [DType::F32, DType::F16, DType::F64, DType::I8] {
        for [rows, depth, columns] in
            [[131, 5, 259], [5, 531, 130], [1, 700, 300], [8, 150, 70], [2, 9, 2100], [600, 40, 3], [1, 4500, 5]]
        {
            let (a, b) = (sample(dtype, &[rows, depth], 4), sample(dtype, &[depth, columns], 5));
            let expected = run_on(&REFERENCE, &MatMul, &[a.clone(), b.clone()]).unwrap();
            for (a, b) in layouts(&a).into_iter().zip(layouts(&b)) {
                let inputs = [a, b];
                let [first, packing, packed] = [&SERIAL, &FAST, &FAST].map(|on| run_on(on, &MatMul, &inputs).unwrap());
                assert_close(&first, &expected, 30.0, "a large product");
                assert_same(&first, &packing, "while packing");
                assert_same(&first, &packed, "once packed");
            }
        }
    }
}

#[test]
fn known_values() {
    assert_eq!(run(MatMul, &[counting(&[2, 3]), counting(&[3, 2])]).to_vec::<i64>(), [10, 13, 28, 40]);
    assert_eq!(run(MatMul, &[counting(&[3]), counting(&[3])]).shape(), [0; 0]);
    fails(MatMul, &[counting(&[2, 3]), counting(&[2, 3])], Code::ShapeMismatch);
    fails(MatMul, &[int(1), counting(&[1])], Code::RankMismatch);
}

#[test]
fn a_write_in_place_drops_the_packed_weight() {
    let (a, b) = (sample(DType::F32, &[4, 40], 6), sample(DType::F32, &[40, 40], 7));
    compare(&MatMul, &[a.clone(), b.clone()], 30.0).unwrap();
    let inputs = [b, Tensor::scalar(100f32), int(3)].into();
    let b = cg_kernels::run(&FAST, &Update(ops::Update(vec![Subscript::At])), inputs, DType::F32).unwrap();
    compare(&MatMul, &[a, b], 300.0).unwrap();
}
