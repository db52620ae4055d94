use cg_ir::Primitive::{Index, NonZero, TakeAlongAxis, Update};
use cg_ir::Subscript::{self, *};
use cg_ir::ops;
use cg_kernels::Tensor;
use cg_source::Code;
use cg_types::DType;

use crate::support::*;

struct Case {
    subscripts: Vec<Subscript>,
    inputs: Vec<Tensor>,
    shape: Vec<usize>,
    values: Vec<i64>,
}

/// What NumPy gives for `arange(24).reshape(2, 3, 4)`.
fn cases() -> Vec<Case> {
    let case = |subscripts: &[Subscript], inputs: &[Tensor], shape: &[usize], values: &[i64]| Case {
        subscripts: subscripts.into(),
        inputs: inputs.into(),
        shape: shape.into(),
        values: values.into(),
    };
    let column = Tensor::from_slice(&[2, 1], &[0u8, 2]).unwrap();
    let mask = Tensor::from_slice(&[2, 3], &[false, true, false, false, false, true]).unwrap();
    vec![
        case(&[At, At, At], &[int(1), int(2), int(3)], &[], &[23]),
        case(&[At, Slice, NewAxis, At], &[int(1), int(2), int(2), int(-2), int(1)], &[2, 1], &[21, 13]),
        case(&[Rest, Slice], &[int(99), int(0), int(1)], &[2, 3, 0], &[]),
        case(&[At, Positions], &[int(0), vector(&[-1i8, 0])], &[2, 4], &[8, 9, 10, 11, 0, 1, 2, 3]),
        case(&[Whole, Positions, Positions], &[column, vector(&[1, 3])], &[2, 2, 2], &[1, 3, 9, 11, 13, 15, 21, 23]),
        case(&[At, Whole, Positions], &[int(1), vector(&[0, 3])], &[2, 3], &[12, 16, 20, 15, 19, 23]),
        case(&[Mask, Slice], &[mask, int(1), int(2), int(2)], &[2, 2], &[5, 7, 21, 23]),
        case(&[Whole, Mask], &[vector(&[false; 3])], &[2, 0, 4], &[]),
    ]
}

#[test]
fn reads_follow_numpy_in_every_type_and_layout() {
    for Case { subscripts, inputs, shape, values } in cases() {
        for dtype in DType::ALL {
            for x in layouts(&cast(counting(&[2, 3, 4]), dtype)) {
                let part = run(Index(ops::Index(subscripts.clone())), &[&[x], &inputs[..]].concat());
                let expected = cast(Tensor::from_slice(&shape, &values).unwrap(), dtype);
                assert_same(&part, &expected, &format!("{subscripts:?}"));
            }
        }
    }
}

#[test]
fn updates_replace_what_reads_select() {
    for Case { subscripts, inputs, shape, values } in cases() {
        let negated = Tensor::from_slice(&shape, &values.iter().map(|value| -value).collect::<Vec<_>>()).unwrap();
        for x in layouts(&counting(&[2, 3, 4])) {
            for (value, replaced) in [(negated.clone(), (|at| -at) as fn(i64) -> i64), (int(99), |_| 99)] {
                let result = run(Update(ops::Update(subscripts.clone())), &[&[x.clone(), value], &inputs[..]].concat());
                let expected = (0..24).map(|at| if values.contains(&at) { replaced(at) } else { at });
                assert_eq!(result.to_vec::<i64>(), expected.collect::<Vec<_>>(), "{subscripts:?}");
            }
            assert_same(&x, &counting(&[2, 3, 4]), "the original");
        }
    }
}

#[test]
fn an_update_from_the_same_tensor_happens_in_place() {
    let x = counting(&[2, 2000]);
    let address = x.to_le_bytes().unwrap().as_ptr();
    let row = run(Index(ops::Index(vec![At])), &[x.clone(), int(1)]);
    let x = cg_kernels::run(&FAST, &Update(ops::Update(vec![At])), [x, row, int(0)].into(), DType::I64).unwrap();
    assert_eq!((x.to_le_bytes().unwrap().as_ptr(), x.to_vec::<i64>()[5]), (address, 2005));
}

#[test]
fn long_gathers_are_shared_between_threads() {
    let reversed = vector(&(0..5000i32).rev().collect::<Vec<_>>());
    let expected = (0..9).flat_map(|row| (0..5000).rev().map(move |at| row * 5000 + at)).collect::<Vec<i64>>();
    assert_eq!(
        run(Index(ops::Index(vec![Whole, Positions])), &[counting(&[9, 5000]), reversed.clone()]).to_vec::<i64>(),
        expected
    );
    let row = run(Index(ops::Index(vec![NewAxis])), &[reversed]);
    assert_eq!(
        run(TakeAlongAxis(ops::TakeAlongAxis { axis: 1 }), &[counting(&[9, 5000]), row]).to_vec::<i64>(),
        expected
    );
}

#[test]
fn positions_are_never_clamped() {
    let x = || counting(&[15]);
    let message =
        |subscript, inputs: &[Tensor]| fails(Index(ops::Index(vec![subscript])), inputs, Code::IndexOutOfBounds);
    assert_eq!(message(At, &[x(), int(17)]), "index 17 is out of bounds for axis 0 of size 15");
    assert!(message(At, &[x(), int(-1)]).starts_with("index -1 "));
    assert!(message(Slice, &[x(), int(10), int(6), int(1)]).starts_with("index 15 "));
    assert!(message(Positions, &[x(), vector(&[-16])]).starts_with("index -16 "));
    assert!(message(Positions, &[x(), vector(&[u64::MAX])]).starts_with("index 18446744073709551615 "));
    fails(Index(ops::Index(vec![Mask])), &[x(), vector(&[true])], Code::ShapeMismatch);
    fails(Index(ops::Index(vec![Whole, Whole])), &[x()], Code::RankMismatch);
    fails(TakeAlongAxis(ops::TakeAlongAxis { axis: 0 }), &[counting(&[0]), vector(&[0])], Code::IndexOutOfBounds);
}

#[test]
fn nonzero_lists_coordinates() {
    let x = Tensor::from_slice(&[2, 2], &[0.0, f32::NAN, 2.0, -0.0]).unwrap();
    assert_eq!(run(NonZero, &[x]).to_vec::<i64>(), [0, 1, 1, 0]);
    assert_eq!(run(NonZero, &[int(3)]).shape(), [1, 0]);
}
