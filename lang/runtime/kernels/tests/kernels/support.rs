//! Sample tensors in every layout, and comparisons between the paths.

use std::sync::{Arc, LazyLock};

use cg_ir::ops::{WindowOp, Windowed};
use cg_ir::{PoolKind, Primitive, Scalar, Subscript, Window, ops};
use cg_kernels::{Context, Element, Number, Tensor, TensorError};
use cg_source::Code;
use cg_types::DType;

pub static FAST: LazyLock<Context> = LazyLock::new(|| Context::new(3));
pub static SERIAL: LazyLock<Context> = LazyLock::new(|| Context::new(1));
pub static REFERENCE: LazyLock<Context> = LazyLock::new(Context::reference);

pub fn run_on(context: &Context, primitive: &Primitive, inputs: &[Tensor]) -> Result<Tensor, TensorError> {
    cg_kernels::run(context, primitive, inputs.into(), inputs[0].dtype())
}

/// The fast path's result, which has to agree with the reference path's.
#[track_caller]
pub fn run(primitive: Primitive, inputs: &[Tensor]) -> Tensor {
    compare(&primitive, inputs, 0.0).unwrap()
}

#[track_caller]
pub fn fails(primitive: Primitive, inputs: &[Tensor], code: Code) -> String {
    let error = compare(&primitive, inputs, 0.0).unwrap_err();
    assert_eq!(error.code, code, "{error}");
    error.message
}

/// Checks that the paths agree, errors included, and that threads change no bit. A result's error is measured against
/// its own size plus `scale`, which stands for terms that may have cancelled.
#[track_caller]
pub fn compare(primitive: &Primitive, inputs: &[Tensor], scale: f64) -> Result<Tensor, TensorError> {
    let what = format!("{primitive:?} of {inputs:?}");
    let [fast, serial, reference] = [&FAST, &SERIAL, &REFERENCE].map(|context| run_on(context, primitive, inputs));
    match (&fast, &serial, &reference) {
        (Ok(fast), Ok(serial), Ok(reference)) => {
            assert_same(fast, serial, &what);
            assert_close(fast, reference, scale, &what);
        }
        _ => assert_eq!(fast.as_ref().err().map(|e| e.code), reference.as_ref().err().map(|e| e.code), "{what}"),
    }
    fast
}

#[track_caller]
pub fn assert_same(a: &Tensor, b: &Tensor, what: &str) {
    assert_eq!((a.dtype(), a.shape()), (b.dtype(), b.shape()), "{what}");
    assert!(a.to_le_bytes().unwrap() == b.to_le_bytes().unwrap(), "{what}: {a:?} is not {b:?}");
}

#[track_caller]
pub fn assert_close(actual: &Tensor, expected: &Tensor, scale: f64, what: &str) {
    assert_eq!((actual.dtype(), actual.shape()), (expected.dtype(), expected.shape()), "{what}");
    let (relative, tiniest) = match actual.dtype().real() {
        DType::BF16 => (8e-3, 1e-38),
        DType::F16 => (1e-3, 6e-8),
        DType::F32 => (2e-6, 1e-38),
        _ => (1e-13, 0.0),
    };
    let close = |a: f64, b: f64, size: f64| {
        a == b || (a.is_nan() && b.is_nan()) || (b.is_finite() && (a - b).abs() <= relative * (size + scale) + tiniest)
    };
    for (at, pair) in actual.numbers().zip(expected.numbers()).enumerate() {
        let agrees = match pair {
            (Number::Float(a), Number::Float(b)) => close(a, b, b.abs()),
            (Number::Complex(a, b), Number::Complex(c, d)) => close(a, c, c.hypot(d)) && close(b, d, c.hypot(d)),
            (a, b) => a == b,
        };
        assert!(agrees, "element {at} is {:?}, not {:?}, in {what}", pair.0, pair.1);
    }
}

pub fn vector<T: Element>(elements: &[T]) -> Tensor {
    Tensor::from_slice(&[elements.len()], elements).unwrap()
}

pub fn sizes(shape: &[usize]) -> Tensor {
    vector(&shape.iter().map(|&size| size as i64).collect::<Vec<_>>())
}

pub fn int(value: i64) -> Tensor {
    Tensor::scalar(value)
}

/// `0, 1, 2, …` as `i64`.
pub fn counting(shape: &[usize]) -> Tensor {
    Tensor::from_slice(shape, &(0..shape.iter().product::<usize>() as i64).collect::<Vec<_>>()).unwrap()
}

pub fn cast(x: Tensor, dtype: DType) -> Tensor {
    cg_kernels::run(&REFERENCE, &Primitive::Cast, [x].into_iter().collect(), dtype).unwrap()
}

/// Values that are the same on every run: floats in `-2..2`, and integers of any size.
pub fn sample(dtype: DType, shape: &[usize], seed: u64) -> Tensor {
    sample_with(dtype, shape, seed, &[])
}

/// A [`sample`] with extreme values strewn in.
pub fn awkward(dtype: DType, shape: &[usize], seed: u64) -> Tensor {
    sample_with(dtype, shape, seed, &[f64::NAN, f64::INFINITY, -f64::INFINITY, 0.0, -0.0, 1.0, -1.0, 1e-20, 50.5])
}

fn sample_with(dtype: DType, shape: &[usize], seed: u64, extremes: &[f64]) -> Tensor {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let bits = state ^ (state >> 29);
        match extremes.get((bits >> 58) as usize) {
            Some(&extreme) => Scalar::Float(extreme),
            None if dtype == DType::Bool => Scalar::Bool(bits >> 40 & 1 == 1),
            None if dtype.is_int() => Scalar::Int(i128::from(bits as i64 >> (bits >> 20 & 63))),
            None => Scalar::Float((bits as u32) as f64 / 2f64.powi(30) - 2.0),
        }
    };
    let count = shape.iter().product::<usize>() * dtype.size() / dtype.real().size();
    let parts = Tensor::from_scalars(dtype.real(), &[count], &(0..count).map(|_| next()).collect::<Vec<_>>()).unwrap();
    Tensor::from_le_bytes(dtype, shape, &parts.to_le_bytes().unwrap()).unwrap()
}

/// The same values as they are, in Fortran order, backwards with gaps, and misaligned in foreign memory.
pub fn layouts(x: &Tensor) -> [Tensor; 4] {
    let packed = |x: &Tensor| Tensor::from_le_bytes(x.dtype(), x.shape(), &x.to_le_bytes().unwrap()).unwrap();
    let fortran = packed(&x.clone().transposed()).transposed();

    let flip = |x: Tensor| match x.shape().last().map(|&size| size as i64) {
        Some(size) => {
            let inputs = [x, int(size - 1), int(size), int(-1)];
            run_on(&SERIAL, &Primitive::Index(ops::Index(vec![Subscript::Rest, Subscript::Slice])), &inputs).unwrap()
        }
        None => x,
    };
    let doubled =
        run_on(&SERIAL, &Primitive::Stack(ops::Stack { axis: -1 }), &[flip(x.clone()), flip(x.clone())]).unwrap();
    let spaced =
        run_on(&SERIAL, &Primitive::Index(ops::Index(vec![Subscript::Rest, Subscript::At])), &[doubled, int(1)])
            .unwrap();

    let bytes = [&[0], &*x.to_le_bytes().unwrap()].concat();
    let range = 1..bytes.len();
    [x.clone(), fortran, flip(spaced), Tensor::from_foreign(x.dtype(), x.shape(), Arc::new(bytes), range).unwrap()]
}

pub fn windowed(op: WindowOp, window: Window) -> Primitive {
    Primitive::Windowed(Windowed { op, window, is_dynamic: false })
}

pub fn window(stride: &[usize], dilation: &[usize], padding: &[(usize, usize)]) -> Window {
    Window { stride: stride.into(), dilation: dilation.into(), padding: padding.into() }
}

pub fn conv(window: Window, groups: usize) -> Primitive {
    windowed(WindowOp::Conv(ops::Conv { groups }), window)
}

pub fn pool(kind: PoolKind, kernel: &[usize], window: Window, ceil_mode: bool) -> Primitive {
    windowed(WindowOp::Pool(ops::Pool { kind, kernel: kernel.into(), ceil_mode }), window)
}

/// A plane, a kernel and a window.
pub fn geometries() -> [(&'static [usize], &'static [usize], Window); 6] {
    [
        (&[11], &[3], window(&[2], &[2], &[(1, 2)])),
        (&[2], &[2], window(&[1], &[1], &[(3, 0)])),
        (&[3, 5], &[1, 1], window(&[1, 1], &[1, 1], &[(0, 0); 2])),
        (&[7, 5], &[3, 2], window(&[2, 1], &[1, 2], &[(1, 1), (0, 2)])),
        (&[3, 4, 3], &[2, 2, 2], window(&[1, 2, 1], &[1, 1, 1], &[(1, 0), (0, 0), (1, 1)])),
        (&[0], &[1], window(&[1], &[1], &[(1, 1)])),
    ]
}

/// The same image, with each pixel's channels side by side in memory.
pub fn channels_last(x: &Tensor) -> Tensor {
    let pixels = x.clone().permuted(&[vec![0], (2..x.rank()).collect(), vec![1]].concat()).unwrap();
    let packed = Tensor::from_le_bytes(x.dtype(), pixels.shape(), &pixels.to_le_bytes().unwrap()).unwrap();
    packed.permuted(&[vec![0, x.rank() - 1], (1..x.rank() - 1).collect()].concat()).unwrap()
}
