//! Products and convolutions of bytes, against the same steps in wider types.

use cg_ir::BinaryOp::{self, *};
use cg_ir::{Activation, Epilogue, Native, Primitive, UnaryOp};
use cg_kernels::Tensor;
use cg_types::DType::{self, F32, I8, I32, U8};

use crate::support::*;

/// The types of the two factors, and how many bits the weights use. Each is packed in its own way on some processor.
const KINDS: [(DType, DType, u32); 4] = [(U8, I8, 7), (I8, I8, 8), (U8, U8, 8), (I8, U8, 4)];

fn bytes(dtype: DType, shape: &[usize], bits: u32, seed: u64) -> Tensor {
    let spread = sample(F32, shape, seed).to_vec::<f32>().into_iter().map(|x| (x * 64.0).floor() as i32);
    let values: Vec<i32> = spread.map(|x| (x + if dtype == U8 { 128 } else { 0 }) >> (8 - bits)).collect();
    cast(Tensor::from_slice(shape, &values).unwrap(), dtype)
}

fn binary(op: BinaryOp, a: Tensor, b: &Tensor) -> Tensor {
    run_on(&REFERENCE, &Primitive::Binary(op), &[a, b.clone()]).unwrap()
}

fn centred(x: &Tensor, zero: &Tensor) -> Tensor {
    binary(Sub, cast(x.clone(), I32), &cast(zero.clone(), I32))
}

#[track_caller]
fn assert_gives(native: &Native, inputs: &[Tensor], expected: &Tensor) {
    for context in [&FAST, &SERIAL] {
        let found = cg_kernels::run_native(context, native, inputs.into(), expected.dtype()).unwrap().unwrap();
        assert_same(&found, expected, &format!("{native:?} of {inputs:?}"));
    }
}

#[test]
fn products_are_exact() {
    for (left, right, bits) in KINDS {
        for [rows, depth, columns] in [[1, 3, 1], [2, 140, 70], [13, 9, 17], [0, 4, 3], [2, 0, 3], [2, 4, 0]] {
            let (a, b) = (bytes(left, &[rows, depth], 8, 1), bytes(right, &[depth, columns], bits, 2));
            let (a_zero, b_zeros) =
                (bytes(left, &[], 8, 3), bytes(right, &[columns], 2 * u32::from(right == U8) + 1, 4));
            let sums = run_on(&REFERENCE, &Primitive::MatMul, &[centred(&a, &a_zero), centred(&b, &b_zeros)]).unwrap();
            assert_gives(&Native::ByteProduct, &[a, b, a_zero, b_zeros], &sums);
        }
    }
}

#[test]
fn the_greatest_bytes_do_not_saturate() {
    for weight in [64i8, -64, 65, -65, 127, -128] {
        let (a, b) = (vector(&[255u8; 1000]), Tensor::from_slice(&[1000, 1], &[weight; 1000]).unwrap());
        let zero = Tensor::scalar(0);
        assert_gives(&Native::ByteProduct, &[a, b, zero.clone(), zero], &vector(&[255_000 * i32::from(weight)]));
    }
}

#[test]
fn convolutions_are_exact_and_round_as_their_steps_do() {
    for (turn, (plane, kernel, window)) in geometries().into_iter().enumerate() {
        let sizes = [[1, 3, 5], [1, 8, 70], [3, 5, 2], [8, 1, 1], [43, 1, 1], [2, 1, 1]];
        for ([groups, inputs, outputs], (left, right, bits)) in
            sizes.into_iter().zip(KINDS.into_iter().cycle().skip(turn))
        {
            let (filters, ones) = (groups * outputs, vec![1; plane.len()]);
            let (x, x_zero) = (bytes(left, &[&[2, groups * inputs], plane].concat(), 8, 1), bytes(left, &[], 8, 2));
            let weights = bytes(right, &[&[filters, inputs], kernel].concat(), bits, 3);
            let zeros = bytes(right, &[&[filters, 1], &ones[..]].concat(), if right == U8 { bits } else { 1 }, 4);
            let bias = cast(bytes(I8, &[filters], 8, 5), I32);
            let operands = [centred(&x, &x_zero), centred(&weights, &zeros), bias.clone()];
            let sums = run_on(&REFERENCE, &conv(window.clone(), groups), &operands).unwrap();

            let [scale, shift] = [6, 7].map(|seed| sample(F32, &[&[filters], &ones[..]].concat(), seed));
            let (step, zero, residual) = (Tensor::scalar(300f32), Tensor::scalar(7f32), sample(F32, sums.shape(), 8));
            let scaled = binary(Add, binary(Mul, cast(sums.clone(), F32), &scale), &shift);
            let floats = binary(Maximum, binary(Add, scaled, &residual), &Tensor::scalar(0f32));
            let rounded = run_on(&REFERENCE, &Primitive::Unary(UnaryOp::Round), &[binary(Div, floats.clone(), &step)]);
            let quantised = cast(binary(Add, rounded.unwrap(), &zero), left);

            let x = if turn % 2 == 0 { channels_last(&x) } else { x };
            let inputs = [x, weights, x_zero, zeros, bias, scale, shift, step, zero, residual];
            let native = |epilogue| Native::Quantised { conv: Some((window.clone(), groups)), epilogue };
            let ending = native(Epilogue { residual: true, activation: Some(Activation::Relu), ..Epilogue::default() });
            assert_gives(&native(Epilogue::default()), &inputs[..9], &sums);
            assert_gives(&ending, &inputs, &floats);
            assert_gives(&ending, &inputs, &quantised);
        }
    }
}
