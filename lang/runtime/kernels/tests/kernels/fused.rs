//! The kernels that do the work of several nodes, against those nodes one by one.

use cg_ir::BinaryOp::*;
use cg_ir::Primitive::{Binary, MatMul, SwapAxes};
use cg_ir::ops::{Conv, WindowOp};
use cg_ir::{Activation, Epilogue, Link, Native, Primitive, UnaryOp, Window, ops};
use cg_kernels::{Context, Tensor};
use cg_source::Code;
use cg_types::DType;

use crate::support::*;

/// It has the same bits on any number of threads, and once its weights have been seen.
#[track_caller]
fn fused(native: &Native, inputs: &[Tensor], dtype: DType) -> Tensor {
    let [first, second, third] =
        [&FAST, &SERIAL, &FAST].map(|on| cg_kernels::run_native(on, native, inputs.into(), dtype).unwrap().unwrap());
    assert_same(&first, &second, "on one thread");
    assert_same(&first, &third, "a third time");
    first
}

fn plain(primitive: Primitive, inputs: &[Tensor]) -> Tensor {
    run_on(&REFERENCE, &primitive, inputs).unwrap()
}

fn activate(activation: Activation, x: Tensor) -> Tensor {
    let (dtype, native) = match activation {
        Activation::Tanh => return run_on(&SERIAL, &Primitive::Unary(UnaryOp::Tanh), &[x]).unwrap(),
        Activation::Relu6 => {
            let six = Tensor::from_number(x.dtype(), cg_kernels::Number::Float(6.0));
            return plain(Primitive::Binary(Minimum), &[activate(Activation::Relu, x), six]);
        }
        Activation::Relu => (x.dtype(), Native::Relu),
        Activation::Gelu { approximate } => (x.dtype(), Native::Gelu { approximate }),
        Activation::Sigmoid => (x.dtype(), Native::Sigmoid),
        Activation::Silu => (x.dtype(), Native::Silu),
    };
    fused(&native, &[x], dtype)
}

fn one_by_one(context: &Context, links: &[Link], inputs: &[Tensor]) -> Tensor {
    let mut values = inputs.to_vec();
    for &link in links {
        let apply = |primitive, operands: &[usize], dtype| {
            cg_kernels::run(context, &primitive, operands.iter().map(|&at| values[at].clone()).collect(), dtype)
                .unwrap()
        };
        values.push(match link {
            Link::Unary(UnaryOp::IsNan, x) => apply(Primitive::Unary(UnaryOp::IsNan), &[x], DType::Bool),
            Link::Unary(op, x) => apply(Primitive::Unary(op), &[x], values[x].dtype()),
            Link::Binary(op, a, b) => apply(Binary(op), &[a, b], values[a].dtype()),
            Link::Select(condition, a, b) => apply(Primitive::Select, &[condition, a, b], values[a].dtype()),
            Link::Activate(activation, x) => activate(activation, values[x].clone()),
            Link::Cast(dtype, x) => apply(Primitive::Cast, &[x], dtype),
        });
    }
    values.pop().unwrap()
}

#[test]
fn a_chain_has_the_bits_of_its_links() {
    for dtype in [DType::F32, DType::F16, DType::F64, DType::I8, DType::U64] {
        let last =
            if dtype.wide() == DType::F32 { Link::Activate(Activation::Silu, 12) } else { Link::Cast(dtype, 11) };
        let links = [
            Link::Binary(Mul, 0, 1),
            Link::Binary(Add, 4, 4),
            Link::Binary(Lt, 5, 2),
            Link::Unary(UnaryOp::Neg, 0),
            Link::Select(6, 7, 3),
            Link::Cast(dtype, 6),
            Link::Binary(Sub, 8, 9),
            Link::Binary(Maximum, 10, 4),
            Link::Binary(Mul, 11, 3),
            last,
        ];
        for [rows, columns] in [[1, 1], [3, 5], [70, 1031], [0, 4]] {
            let shapes = [&[rows, columns][..], &[columns], &[rows, 1], &[]];
            for layout in 0..4 {
                let inputs = [0, 1, 2, 3].map(|at| layouts(&sample(dtype, shapes[at], at as u64))[layout].clone());
                let (native, expected) = (Native::Chain(links.into()), one_by_one(&FAST, &links, &inputs));
                assert_same(&fused(&native, &inputs, dtype), &expected, "a chain");
                assert_close(&expected, &one_by_one(&REFERENCE, &links, &inputs), 8.0, "its links");
                let owned = inputs.map(|x| Tensor::from_le_bytes(dtype, x.shape(), &x.to_le_bytes().unwrap()).unwrap());
                let in_place = cg_kernels::run_native(&FAST, &native, owned.into_iter().collect(), dtype);
                assert_same(&in_place.unwrap().unwrap(), &expected, "in place");
            }
        }
    }
}

#[test]
fn a_chain_fails_as_its_links_do() {
    let chain = Native::Chain(vec![Link::Binary(Sub, 0, 0), Link::Binary(FloorDiv, 0, 1)]);
    let outcome = cg_kernels::run_native(&FAST, &chain, [counting(&[9])].into_iter().collect(), DType::I64);
    assert_eq!(outcome.unwrap_err().code, Code::DivisionByZero);
}

fn epilogues() -> impl Iterator<Item = Epilogue> {
    let activations = [
        None,
        Some(Activation::Relu),
        Some(Activation::Relu6),
        Some(Activation::Gelu { approximate: false }),
        Some(Activation::Tanh),
    ];
    let epilogue = move |at: usize| Epilogue {
        terms: [at % 3 == 1, at % 3 == 2, at == 5, at & 1 > 0, at & 2 > 0],
        residual: at & 4 > 0,
        activation: activations[at % 5],
    };
    (0..8).map(epilogue)
}

/// Checks `native` of `operands` and an epilogue's inputs, given the `f32` sums that it starts from.
fn check_epilogue(native: Native, epilogue: Epilogue, operands: &[Tensor], sums: &Tensor, channels: &[usize]) {
    let (dtype, mut inputs, mut expected) = (operands[0].dtype(), operands.to_vec(), sums.clone());
    let terms = epilogue.terms.iter().filter(|&&is_present| is_present).count();
    for (seed, op) in epilogue.operations().enumerate() {
        let operand = match op {
            // A small divisor would magnify the rounding of the sums.
            Div => cast(Tensor::scalar(3.0f32), dtype),
            _ => sample(dtype, if seed < terms { channels } else { sums.shape() }, seed as u64),
        };
        inputs.push(if operand.rank() == 0 { operand } else { layouts(&operand)[seed % 3 + 1].clone() });
        expected = plain(Binary(op), &[expected, cast(inputs[inputs.len() - 1].clone(), DType::F32)]);
    }
    let expected = epilogue.activation.into_iter().fold(expected, |x, activation| activate(activation, x));
    assert_close(&fused(&native, &inputs, dtype), &cast(expected, dtype), 30.0, &format!("{native:?} of {inputs:?}"));
}

#[test]
fn a_product_with_an_epilogue() {
    let shapes: [(&[usize], &[usize]); 6] = [
        (&[2, 35, 21], &[21, 150]),
        (&[2, 3, 0], &[0, 5]),
        (&[140], &[140, 70]),
        (&[3, 7, 9], &[3, 9, 17]),
        (&[40, 9], &[9, 1]),
        (&[13, 300], &[300, 10]),
    ];
    for dtype in [DType::F32, DType::BF16] {
        for (left, right) in shapes {
            let (a, b) = (sample(dtype, left, 8), sample(dtype, right, 9));
            let sums = plain(MatMul, &[cast(a.clone(), DType::F32), cast(b.clone(), DType::F32)]);
            for (at, epilogue) in epilogues().enumerate() {
                let operands = [layouts(&a)[at / 2].clone(), layouts(&b)[at % 4].clone()];
                check_epilogue(
                    Native::Linear { swapped: [false; 2], or_zero: false, epilogue },
                    epilogue,
                    &operands,
                    &sums,
                    &right[right.len() - 1..],
                );
            }
        }
    }
}

#[test]
fn a_convolution_with_an_epilogue() {
    let cases: [(&[usize], &[usize], usize, usize); 8] = [
        (&[2, 260, 3, 3], &[20, 260, 1, 1], 1, 1),
        (&[2, 5, 9, 11], &[70, 5, 3, 3], 1, 1),
        (&[1, 32, 9, 10], &[32, 32, 3, 3], 1, 1),
        (&[1, 3, 21, 20], &[18, 3, 5, 5], 2, 1),
        (&[2, 6, 7, 19], &[6, 1, 3, 3], 1, 6),
        (&[2, 20, 6, 5], &[34, 10, 1, 1], 1, 2),
        (&[1, 4, 90], &[3, 4, 4], 3, 1),
        (&[1, 0, 4], &[3, 0, 1], 1, 1),
    ];
    for (image, filters, stride, groups) in cases {
        let (axes, padding) = (image.len() - 2, filters[2] / 2);
        let window =
            Window { stride: vec![stride; axes], dilation: vec![1; axes], padding: vec![(padding, padding); axes] };
        let (x, weights) = (sample(DType::F32, image, 1), sample(DType::F32, filters, 2));
        let sums = plain(windowed(WindowOp::Conv(Conv { groups }), window.clone()), &[x.clone(), weights.clone()]);
        for (at, epilogue) in epilogues().enumerate() {
            let operands = [layouts(&x)[at / 2].clone(), layouts(&weights)[at % 4].clone()];
            let native = Native::Conv { window: window.clone(), groups, epilogue };
            check_epilogue(native, epilogue, &operands, &sums, &[filters[0], 1, 1][..=axes]);
        }
    }
}

#[test]
fn scaled_attention_is_its_formula_even_where_that_is_nan() {
    for [queries, keys, depth] in [[5, 5, 7], [1, 150, 8], [131, 140, 3], [3, 0, 4], [2, 3, 0]] {
        let [q, k, v] = [([2, queries, depth], 5), ([1, keys, depth], 6), ([2, keys, 9], 7)]
            .map(|(shape, seed)| sample(DType::F32, &shape, seed));
        let masks = [
            None,
            Some(sample(DType::F32, &[3, 1, 1, keys], 1)),
            Some(awkward(DType::F32, &[queries, 1], 2)),
            Some(awkward(DType::F32, &[2, queries, keys], 3)),
            Some(Tensor::scalar(f32::NEG_INFINITY)),
            Some(Tensor::scalar(f32::MIN)),
        ];
        for (at, mask) in masks.into_iter().enumerate() {
            let scale = Tensor::scalar([0.25f32, -0.5][at % 2]);
            let scores = plain(MatMul, &[q.clone(), plain(SwapAxes(ops::SwapAxes(-1, -2)), std::slice::from_ref(&k))]);
            let scores = plain(Binary(Mul), &[scores, scale.clone()]);
            let scores = mask.iter().fold(scores, |scores, mask| plain(Binary(Add), &[scores, mask.clone()]));
            let expected = plain(MatMul, &[fused(&Native::Softmax { axis: -1 }, &[scores], DType::F32), v.clone()]);
            let inputs: Vec<_> =
                [&q, &k, &v, &scale].into_iter().chain(&mask).map(|x| layouts(x)[at % 4].clone()).collect();
            assert_close(&fused(&Native::ScaledAttention, &inputs, DType::F32), &expected, 4.0, "attention");
        }
    }
}
