//! Memory that is not ours, memory that there is not, and being stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cg_ir::BinaryOp;
use cg_ir::Primitive::{Binary, Broadcast, Iota, MatMul, Pad, Reshape};
use cg_kernels::{Context, Tensor};
use cg_source::Code;
use cg_types::DType;

use crate::support::*;

#[test]
fn a_weight_gives_its_pages_back_once_it_is_packed() {
    struct File(Vec<u8>, AtomicBool);

    impl AsRef<[u8]> for File {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    impl cg_tensor::Foreign for File {
        fn release(&self, _: std::ops::Range<usize>) {
            self.1.store(true, Ordering::Relaxed);
        }
    }

    let file = Arc::new(File(vec![0; 1 + 4 * 40 * 80], AtomicBool::new(false)));
    let weight = Tensor::from_foreign(DType::F32, &[40, 80], file.clone(), 1..file.0.len()).unwrap();
    let is_released_after = |rows: usize| {
        run_on(&SERIAL, &MatMul, &[sample(DType::F32, &[rows, 40], 1), weight.clone()]).unwrap();
        file.1.load(Ordering::Relaxed)
    };
    assert_eq!([1, 1, 20, 20].map(is_released_after), [false, false, false, true]);
}

#[test]
fn foreign_memory_is_viewed_in_place_and_checked() {
    let bytes = Arc::new((0..=255).collect::<Vec<u8>>());
    let view = |dtype, shape: &[usize], range| Tensor::from_foreign(dtype, shape, bytes.clone(), range);
    assert_eq!(view(DType::F32, &[4, 4], 3..67).unwrap().to_le_bytes().unwrap().as_ptr(), bytes[3..].as_ptr());
    assert_eq!(*view(DType::Bool, &[40], 0..40).unwrap().to_le_bytes().unwrap(), [[0].as_slice(), &[1; 39]].concat());
    assert!(view(DType::F32, &[16], 200..264).is_err() && view(DType::F32, &[15], 0..64).is_err());
}

#[test]
fn a_tensor_larger_than_memory_is_an_error() {
    let long = |shape: &[usize]| run_on(&FAST, &Broadcast, &[int(1), sizes(shape)]).unwrap();
    let (column, row) = (long(&[1 << 24, 1]), long(&[1, 1 << 24]));
    let attempts = [
        (Iota, vec![int(i64::MAX)]),
        (Broadcast, vec![int(1), sizes(&[1 << 40, 1 << 40])]),
        (Reshape, vec![counting(&[0]), sizes(&[0, 1 << 40, 1 << 40])]),
        (Pad, vec![counting(&[1]), sizes(&[1 << 62]), sizes(&[1 << 62]), int(0)]),
        (Binary(BinaryOp::Add), vec![column.clone(), row.clone()]),
        (MatMul, vec![column, row]),
    ];
    for (primitive, inputs) in attempts {
        assert_eq!(run_on(&FAST, &primitive, &inputs).unwrap_err().code, Code::OutOfMemory, "{primitive:?}");
    }
}

#[test]
fn the_flag_stops_a_long_kernel_and_leaves_the_context_usable() {
    let flag = Arc::new(AtomicBool::new(true));
    let context = Context::new(2).with_interrupt(flag.clone());
    let inputs = [1, 2].map(|seed| sample(DType::F32, &[200, 200], seed));
    assert_eq!(run_on(&context, &MatMul, &inputs).unwrap_err().code, Code::Interrupted);
    flag.store(false, Ordering::Relaxed);
    assert_eq!(run_on(&context, &MatMul, &inputs).unwrap().shape(), [200, 200]);
}

#[test]
fn threads_report_the_first_error() {
    let mut exponents = vec![1i64; 100_000];
    (exponents[30_000], exponents[40_000]) = (-1, -2);
    let message = fails(Binary(BinaryOp::Pow), &[int(2), vector(&exponents)], Code::FailedCheck);
    assert!(message.ends_with("power -1"), "{message}");
}
