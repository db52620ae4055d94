use cg_ir::BinaryOp::{self, *};
use cg_ir::Primitive::{Binary, Cast, Select, Unary};
use cg_ir::UnaryOp::{self, *};
use cg_kernels::{Element, Tensor};
use cg_source::Code;
use cg_types::DType;
use half::{bf16, f16};
use num_complex::Complex64;

use crate::support::*;

const UNARY: [UnaryOp; 23] = [
    Neg, Not, Abs, Sign, Exp, Expm1, Log, Log1p, Sqrt, Rsqrt, Sin, Cos, Atan, Tanh, Erf, Floor, Ceil, Round, IsNan,
    IsInf, Real, Imag, Conj,
];
const BINARY: [BinaryOp; 20] = [
    Add, Sub, Mul, Div, FloorDiv, Mod, Pow, Minimum, Maximum, And, Or, Xor, ShiftLeft, ShiftRight, Eq, Ne, Lt, Le, Gt,
    Ge,
];

#[test]
fn unary_paths_agree() {
    for dtype in DType::ALL {
        for shape in [&[][..], &[0, 3], &[7, 19]] {
            for x in layouts(&awkward(dtype, shape, 1)) {
                for op in UNARY {
                    let result = compare(&Unary(op), std::slice::from_ref(&x), 0.0);
                    assert!(result.is_ok() || !dtype.is_float() || op == Not, "{op:?} of {dtype}");
                }
            }
        }
    }
}

#[test]
fn binary_paths_agree() {
    let shapes: [(&[usize], &[usize]); 5] =
        [(&[], &[]), (&[5, 13], &[5, 13]), (&[3, 1, 17], &[4, 1]), (&[], &[35]), (&[0, 2], &[2])];
    for dtype in DType::ALL {
        for (left, right) in shapes {
            let (a, b) = (awkward(dtype, left, 2), awkward(dtype, right, 3));
            // Without zeros and negatives, integers can be divided and raised to powers.
            let positive = cast(run(Binary(Add), &[counting(right), int(1)]), dtype);
            for (a, b) in layouts(&a).into_iter().zip(layouts(&b).into_iter().rev()).chain([(a.clone(), positive)]) {
                for op in BINARY {
                    let result = compare(&Binary(op), &[a.clone(), b.clone()], 0.0);
                    assert!(result.is_ok() || !matches!(op, Add | Mul | Eq), "{op:?} of {dtype}");
                }
            }
        }
    }
}

#[test]
fn long_operands_are_shared_between_threads_and_overwritten() {
    for dtype in [DType::F32, DType::F16, DType::I16] {
        let (a, b) = (awkward(dtype, &[41, 1031], 4), sample(dtype, &[1031], 5));
        let expected = run(Binary(Sub), &[b.clone(), a]);
        let owned = awkward(dtype, &[41, 1031], 4);
        let address = owned.to_le_bytes().unwrap().as_ptr();
        let result = cg_kernels::run(&FAST, &Binary(Sub), [b, owned].into_iter().collect(), dtype).unwrap();
        assert_same(&result, &expected, "in place");
        assert_eq!(result.to_le_bytes().unwrap().as_ptr(), address);
    }
}

#[test]
fn select_and_cast_paths_agree() {
    for dtype in DType::ALL {
        for x in layouts(&awkward(dtype, &[9, 131], 6)) {
            let picked = run(Select, &[sample(DType::Bool, &[9, 1], 7), x.clone(), sample(dtype, &[], 8)]);
            assert_eq!(picked.shape(), [9, 131]);
            for to in DType::ALL {
                let fast = cg_kernels::run(&FAST, &Cast, [x.clone()].into_iter().collect(), to).unwrap();
                assert_close(&fast, &cast(x.clone(), to), 0.0, &format!("{dtype} to {to}"));
            }
        }
    }
}

#[test]
fn casts_saturate_wrap_and_round_once() {
    assert_eq!(cast(vector(&[f32::NAN, 300.0, -300.0, -1.9]), DType::I8).to_vec::<i8>(), [0, 127, -128, -1]);
    assert_eq!(cast(vector(&[300i64, -1]), DType::U8).to_vec::<u8>(), [44, 255]);
    let past_a_tie = |bits: i32| vector(&[1.0 + 0.5f64.powi(bits) + 0.5f64.powi(40)]);
    assert_eq!(cast(past_a_tie(11), DType::F16).to_vec::<f16>(), [f16::ONE + f16::EPSILON]);
    assert_eq!(cast(past_a_tie(8), DType::BF16).to_vec::<bf16>(), [bf16::ONE + bf16::EPSILON]);
}

fn apply<T: Element>(op: BinaryOp, a: &[T], b: &[T]) -> Vec<T> {
    run(Binary(op), &[vector(a), vector(b)]).to_vec()
}

#[test]
fn integers_follow_python_and_wrap() {
    assert_eq!(apply::<i8>(FloorDiv, &[7, -7, 7, -7, -128], &[2, 2, -2, -2, -1]), [3, -4, -4, 3, -128]);
    assert_eq!(apply::<i64>(Mod, &[7, -7, 7, -6, i64::MIN], &[2, 2, -2, 2, -1]), [1, 1, -1, 0, 0]);
    assert_eq!(apply::<i8>(Pow, &[2, -3, 0, 2], &[7, 3, 0, 9]), [-128, -27, 1, 0]);
    assert_eq!(apply::<i16>(ShiftRight, &[-8, -8, 8], &[1, 99, -1]), [-4, -1, 0]);
    assert_eq!(apply::<u8>(ShiftLeft, &[3, 3], &[7, 8]), [128, 0]);
    assert_eq!(apply::<u64>(Maximum, &[u64::MAX], &[1]), [u64::MAX]);
    fails(Binary(Mod), &[vector(&[1u8, 2]), vector(&[1u8, 0])], Code::DivisionByZero);
    fails(Binary(Pow), &[int(2), int(-1)], Code::FailedCheck);
    fails(Binary(Add), &[counting(&[2]), counting(&[3])], Code::ShapeMismatch);
}

#[test]
fn floats_and_complex_numbers_follow_numpy() {
    let inf = f64::INFINITY;
    assert_eq!(apply(FloorDiv, &[1.0, -1.0, -1.0, 1.0], &[0.1, 4.0, inf, 0.0]), [9.0, -1.0, -1.0, inf]);
    assert_eq!(apply(Mod, &[-1.0, 1.0], &[4.0, -4.0]), [3.0, -3.0]);
    assert!(apply(Minimum, &[f32::NAN, 1.0], &[1.0, f32::NAN]).iter().all(|value| value.is_nan()));
    assert_eq!(run(Unary(Round), &[vector(&[0.5f32, 1.5, -2.5])]).to_vec::<f32>(), [0.0, 2.0, -2.0]);
    let c = Complex64::new;
    assert_eq!(apply(Div, &[c(1e200, 1e200)], &[c(0.0, 1e200)]), [c(1.0, -1.0)]);
    assert_eq!(apply(Pow, &[c(0.0, 1.0), c(0.0, 0.0)], &[c(2.0, 0.0), c(0.0, 0.0)]), [c(-1.0, 0.0), c(1.0, 0.0)]);
}

/// The bounds in `docs/performance.md`, over floats of every exponent.
#[test]
fn vector_functions_keep_their_relative_error() {
    let values: Vec<f32> = (0..=u32::MAX).step_by(8191).map(f32::from_bits).chain([-0.0]).collect();
    let (x, wide) = (vector(&values), cast(vector(&values), DType::F64));
    let bounds = [(Exp, 2), (Log, 2), (Log1p, 3), (Expm1, 4), (Sin, 1), (Cos, 1), (Tanh, 4), (Erf, 6)];
    for (op, bound) in bounds {
        let result = |x: &Tensor| run_on(&FAST, &Unary(op), std::slice::from_ref(x)).unwrap().to_vec::<f32>();
        for ((actual, exact), x) in result(&x).into_iter().zip(result(&wide)).zip(&values) {
            let ulps = actual.to_bits().abs_diff(exact.to_bits());
            assert!(ulps <= bound || (actual.is_nan() && exact.is_nan()), "{op:?}({x:e}) is {actual:e}, not {exact:e}");
        }
    }
}
