//! The native kernels, against their formulas in double precision.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use cg_ir::{Native, Primitive};
use cg_kernels::Tensor;
use cg_types::DType;

use crate::support::*;

const NATIVE_TYPES: [DType; 3] = [DType::F32, DType::F16, DType::BF16];

#[track_caller]
fn check(native: Native, inputs: &[Tensor], expected: &[f64]) {
    let (dtype, what) = (inputs[0].dtype(), format!("{native:?} of {inputs:?}"));
    let [fast, serial] = [&FAST, &SERIAL].map(|on| cg_kernels::run_native(on, &native, inputs.into(), dtype));
    let fast = fast.unwrap().unwrap();
    assert_same(&fast, &serial.unwrap().unwrap(), &what);
    assert_close(&fast, &cast(Tensor::from_slice(fast.shape(), expected).unwrap(), dtype), 1.0, &what);
}

fn softmax(row: &[f64]) -> Vec<f64> {
    log_softmax(row).into_iter().map(f64::exp).collect()
}

fn log_softmax(row: &[f64]) -> Vec<f64> {
    let greatest = row.iter().copied().fold(-f64::INFINITY, f64::max);
    let log_sum = row.iter().map(|x| (x - greatest).exp()).sum::<f64>().ln();
    row.iter().map(|x| x - greatest - log_sum).collect()
}

fn samples() -> impl Iterator<Item = Tensor> {
    let shapes =
        NATIVE_TYPES.into_iter().flat_map(|dtype| [[40, 3], [9, 1037], [0, 4], [4, 0]].map(|shape| (dtype, shape)));
    shapes.flat_map(|(dtype, shape)| [sample(dtype, &shape, 1), awkward(dtype, &shape, 2)]).flat_map(|x| layouts(&x))
}

fn by_rows(x: &Tensor, function: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    x.to_vec::<f64>().chunks(x.shape()[1].max(1)).flat_map(function).collect()
}

#[test]
fn activations() {
    for x in samples() {
        let holds = |native, formula: fn(f64) -> f64| {
            check(native, std::slice::from_ref(&x), &x.to_vec().into_iter().map(formula).collect::<Vec<_>>());
        };
        holds(Native::Sigmoid, |x| 1.0 / (1.0 + (-x).exp()));
        holds(Native::Silu, |x| x / (1.0 + (-x).exp()));
        holds(Native::Gelu { approximate: false }, |x| x / 2.0 * (1.0 + libm::erf(x / SQRT_2)));
        holds(Native::Gelu { approximate: true }, |x| {
            x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        });
    }
}

#[test]
fn softmaxes() {
    for x in samples() {
        check(Native::Softmax { axis: -1 }, std::slice::from_ref(&x), &by_rows(&x, softmax));
        let columns = Tensor::from_slice(x.shape(), &by_rows(&x, log_softmax)).unwrap().transposed();
        check(Native::LogSoftmax { axis: 0 }, &[x.transposed()], &columns.to_vec());
    }
}

#[test]
fn norms() {
    for x in samples() {
        let [scale, bias] = [3, 4].map(|seed| layouts(&sample(x.dtype(), &x.shape()[1..], seed))[3].clone());
        let (scales, biases, eps) = (scale.to_vec::<f64>(), bias.to_vec::<f64>(), Tensor::scalar(0.125));
        let mean = |row: &[f64], power| row.iter().map(|x| x.powi(power)).sum::<f64>() / row.len() as f64;
        let rms_norm = |row: &[f64]| {
            let size = (mean(row, 2) + 0.125).sqrt();
            row.iter().zip(&scales).map(|(x, scale)| x / size * scale).collect::<Vec<_>>()
        };
        let layer_norm = |row: &[f64]| {
            let centre = mean(row, 1);
            let centred = row.iter().map(|x| x - centre).collect::<Vec<_>>();
            rms_norm(&centred).iter().zip(&biases).map(|(x, bias)| x + bias).collect()
        };
        check(Native::RmsNorm, &[x.clone(), scale.clone(), eps.clone()], &by_rows(&x, rms_norm));
        check(Native::LayerNorm, &[x.clone(), scale, bias, eps], &by_rows(&x, layer_norm));
    }
}

fn attention([q, k, v]: &[Tensor; 3], mask: Option<&Tensor>, causal: bool) -> Vec<f64> {
    let &[heads, queries, depth] = q.shape() else { panic!("three axes") };
    let keys = k.shape()[1];
    let mask =
        mask.map(|mask| run(Primitive::Broadcast, &[mask.clone(), sizes(&[heads, queries, keys])]).to_vec::<bool>());
    let [q, k, v] = [q, k, v].map(Tensor::to_vec::<f64>);
    let attend = |row: usize| {
        let seen = (0..keys).filter(|key| !causal || key + queries <= row % queries + keys);
        let seen = seen.filter(|key| mask.as_ref().is_none_or(|mask| mask[row * keys + key]));
        let seen: Vec<_> = seen.map(|key| (row / queries * keys + key) * depth).collect();
        let score = |key: &usize| (0..depth).map(|at| q[row * depth + at] * k[key + at]).sum::<f64>();
        let weights = softmax(&seen.iter().map(|key| score(key) / (depth as f64).sqrt()).collect::<Vec<_>>());
        (0..depth)
            .map(|at| seen.iter().zip(&weights).map(|(key, weight)| weight * v[key + at]).sum())
            .collect::<Vec<_>>()
    };
    (0..heads * queries).flat_map(attend).collect()
}

#[test]
fn attention_with_masks_and_causality() {
    for dtype in NATIVE_TYPES {
        for [queries, keys, depth] in [[5, 5, 7], [1, 150, 8], [131, 140, 3], [6, 2, 130], [3, 0, 4], [0, 3, 4]] {
            let operands =
                [(queries, 5), (keys, 6), (keys, 7)].map(|(len, seed)| sample(dtype, &[2, len, depth], seed));
            let masks =
                [[2, 1, keys], [1, queries, keys], [1, queries, 1]].map(|shape| Some(sample(DType::Bool, &shape, 8)));
            for (layout, mask) in masks.iter().chain([&None]).enumerate() {
                let mut inputs: Vec<_> = operands.iter().map(|x| layouts(x)[layout].clone()).collect();
                inputs.extend(mask.clone());
                for causal in [false, true] {
                    check(Native::Attention { causal }, &inputs, &attention(&operands, mask.as_ref(), causal));
                }
            }
        }
    }
}

#[test]
fn heads_that_were_cut_from_one_row_stay_side_by_side() {
    let heads_first = |x: Tensor| x.permuted(&[1, 0, 2]).unwrap();
    let operands = [5, 6, 7].map(|seed| heads_first(sample(DType::F32, &[140, 3, 20], seed)));
    let native = Native::Attention { causal: true };
    check(native.clone(), &operands, &attention(&operands, None, true));
    let result = cg_kernels::run_native(&FAST, &native, operands.into(), DType::F32).unwrap().unwrap();
    assert!(matches!(heads_first(result).to_le_bytes().unwrap(), std::borrow::Cow::Borrowed(_)));
}

#[test]
fn the_body_serves_doubles_and_the_reference_path() {
    for (context, dtype) in [(&FAST, DType::F64), (&REFERENCE, DType::F32)] {
        let inputs = [sample(dtype, &[3], 9)].into_iter().collect();
        assert!(cg_kernels::run_native(context, &Native::Silu, inputs, dtype).unwrap().is_none());
    }
}
