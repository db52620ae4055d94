use cg_ir::Primitive::{self, ArgSort, Broadcast, CumSum, Stack, TakeAlongAxis, TopK};
use cg_ir::Reduction::{self, *};
use cg_ir::ops;
use cg_kernels::Tensor;
use cg_source::Code;
use cg_types::DType;
use half::f16;

use crate::support::*;

fn reduce(kind: Reduction, axes: Option<&[i64]>) -> Primitive {
    Primitive::Reduce(ops::Reduce { kind, axes: axes.map(<[i64]>::to_vec), keepdims: false })
}

#[test]
fn paths_agree() {
    for dtype in DType::ALL {
        let odd = if dtype.is_complex() { sample(dtype, &[3, 2, 17], 2) } else { awkward(dtype, &[3, 2, 17], 2) };
        for x in [sample(dtype, &[3, 2, 17], 1), odd, sample(dtype, &[2, 0, 3], 1)].iter().flat_map(layouts) {
            for kind in [Sum, Mean, Prod, Max, Min, Any, All, ArgMax, ArgMin] {
                for axes in [None, Some(&[0][..]), Some(&[1]), Some(&[-1]), Some(&[2, 0]), Some(&[])] {
                    let result = compare(&reduce(kind, axes), std::slice::from_ref(&x), 4.0);
                    assert!(result.is_ok() || !matches!(kind, Sum | Prod | Any | All), "{kind:?} of {dtype}");
                }
            }
        }
    }
}

#[test]
fn long_reductions_are_cut_into_blocks() {
    for (dtype, kind) in [(DType::F32, Sum), (DType::F32, Max), (DType::I32, Sum), (DType::BF16, ArgMin)] {
        for shape in [[37, 1101], [1101, 37], [20_001, 2]] {
            for axes in [None, Some(&[0][..]), Some(&[1])] {
                compare(&reduce(kind, axes), &[sample(dtype, &shape, 3)], 100.0).unwrap();
            }
        }
    }
}

#[test]
fn sums_of_many_elements_stay_accurate() {
    let tenths = |shape: &[usize]| run_on(&FAST, &Broadcast, &[Tensor::scalar(0.1f32), sizes(shape)]).unwrap();
    let columns = run_on(&FAST, &Stack(ops::Stack { axis: 1 }), &vec![tenths(&[1 << 18]); 16]).unwrap();
    for (x, axis) in [(tenths(&[1 << 24]), 0), (columns, 0)] {
        let means = run_on(&FAST, &reduce(Mean, Some(&[axis])), &[x]).unwrap();
        assert!(means.to_vec::<f64>().iter().all(|mean| (mean - 0.1).abs() < 2e-7), "{means:?}");
    }
    assert_eq!(run(reduce(Sum, None), &[vector(&[f16::ONE; 4096])]).to_vec::<f32>(), [4096.0]);
    let running = run_on(&FAST, &CumSum(ops::CumSum { axis: 0 }), &[tenths(&[1 << 20])]).unwrap();
    assert_eq!(running.get(&[(1 << 20) - 1]).unwrap().to_f64(), f64::from(0.1f32) * 1048576.0);
}

#[test]
fn the_first_extreme_is_found_in_any_block() {
    for (value, kind) in [(1.0, ArgMax), (-1.0, ArgMin), (f32::NAN, ArgMax), (f32::NAN, ArgMin)] {
        for first in [0, 1023, 1024, 2500] {
            let mut row = [0.0f32; 4000];
            (row[first], row[first + 1], row[3999]) = (value, value, value);
            assert_eq!(run(reduce(kind, None), &[vector(&row)]).to_vec::<i64>(), [first as i64]);
        }
    }
}

#[test]
fn known_values() {
    let kept = run(
        Primitive::Reduce(ops::Reduce { kind: Sum, axes: Some(vec![0, -1]), keepdims: true }),
        &[counting(&[2, 2, 2])],
    );
    assert_eq!((kept.shape(), kept.to_vec::<i64>()), (&[1, 2, 1][..], vec![10, 18]));
    assert_eq!(run(reduce(ArgMax, None), &[vector(&[1.0, 3.0, 3.0])]).to_vec::<i64>(), [1]);
    assert_eq!(run(reduce(ArgMin, None), &[vector(&[1.0, f32::NAN, f32::NAN])]).to_vec::<i64>(), [1]);
    assert_eq!(run(reduce(Prod, None), &[counting(&[0])]).to_vec::<i64>(), [1]);
    assert_eq!(run(CumSum(ops::CumSum { axis: 0 }), &[counting(&[3, 2])]).to_vec::<i64>(), [0, 1, 2, 4, 6, 9]);
    fails(reduce(Max, Some(&[1])), &[counting(&[2, 0])], Code::EmptyReduction);
    fails(reduce(Sum, Some(&[1, -1])), &[counting(&[2, 2])], Code::InvalidAxis);
}

#[test]
fn sorting_is_stable_with_nan_greatest() {
    let x = vector(&[0.0, f32::NAN, -1.0, -0.0, f32::INFINITY, -1.0]);
    let order =
        |descending| run(ArgSort(ops::ArgSort { axis: 0, descending }), std::slice::from_ref(&x)).to_vec::<i64>();
    assert_eq!((order(false), order(true)), (vec![2, 5, 0, 3, 4, 1], vec![1, 4, 0, 3, 2, 5]));
    assert_eq!(run(TopK, &[x.clone(), int(3)]).to_vec::<i64>(), [1, 4, 0]);
    fails(TopK, &[x, int(7)], Code::IndexOutOfBounds);
}

#[test]
fn every_ordered_type_sorts() {
    for dtype in DType::ALL.into_iter().filter(|dtype| !dtype.is_complex()) {
        for x in layouts(&sample(dtype, &[33, 3], 4)) {
            let order = run(ArgSort(ops::ArgSort { axis: 0, descending: false }), std::slice::from_ref(&x));
            let sorted = run(TakeAlongAxis(ops::TakeAlongAxis { axis: 0 }), &[x, order]).to_vec::<f64>();
            assert!(sorted.iter().zip(&sorted[3..]).all(|(a, b)| a <= b), "{dtype}");
        }
    }
    let long = sample(DType::F32, &[1_100_000], 5);
    let order =
        run_on(&FAST, &ArgSort(ops::ArgSort { axis: 0, descending: false }), std::slice::from_ref(&long)).unwrap();
    assert!(
        run_on(&FAST, &TakeAlongAxis(ops::TakeAlongAxis { axis: 0 }), &[long, order])
            .unwrap()
            .to_vec::<f32>()
            .is_sorted()
    );
}
