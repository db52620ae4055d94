//! Proves the promotion table on the kernels: a pair is in it exactly if no value is changed by the conversion.

use cg_ir::Primitive;
use cg_kernels::{Context, Number, Tensor};
use cg_types::DType;

use crate::support::{FAST, REFERENCE};

/// Every value of a type of up to 16 bits. Of a wider one, those at which its range or its precision, or another
/// type's, runs out.
fn values(dtype: DType) -> Tensor {
    let integers =
        || (0..=64).flat_map(|power| [-1, 0, 1].map(|step| (1i128 << power) + step)).flat_map(|it| [it, -it]);
    let patterns: Vec<u128> = match dtype {
        DType::Bool => vec![0, 1],
        _ if dtype.size() <= 2 => (0..1 << (8 * dtype.size())).collect(),
        DType::F32 => floats(8, 23),
        DType::F64 => floats(11, 52),
        DType::C64 => pairs(&floats(8, 23), 32),
        DType::C128 => pairs(&floats(11, 52), 64),
        _ => integers().map(|it| it as u128).collect(),
    };
    let bytes: Vec<u8> = patterns.iter().flat_map(|it| it.to_le_bytes().into_iter().take(dtype.size())).collect();
    Tensor::from_le_bytes(dtype, &[patterns.len()], &bytes).unwrap()
}

/// Each sign and exponent with the least and the greatest fractions: zeros, subnormals, infinities and NaNs too.
fn floats(exponent_bits: u32, fraction_bits: u32) -> Vec<u128> {
    let fractions = [0, 1, 1 << (fraction_bits - 1), (1 << fraction_bits) - 1];
    (0..2 << exponent_bits).flat_map(|head: u128| fractions.map(|fraction| head << fraction_bits | fraction)).collect()
}

/// Each part as the real one, and as the imaginary one.
fn pairs(parts: &[u128], bits: u32) -> Vec<u128> {
    parts.iter().flat_map(|part| [*part, part << bits]).collect()
}

/// A real number in a form that compares exactly, whatever type it came from.
#[derive(PartialEq)]
enum Exact {
    Whole(i128),
    /// By its bits, so that -0 is not 0.
    Other(u64),
    Nan,
}

fn exact(number: Number) -> [Exact; 2] {
    let real = |value: f64| match value {
        _ if value.is_nan() => Exact::Nan,
        _ if (value as i128 as f64).to_bits() == value.to_bits() && value.abs() < 1e30 => Exact::Whole(value as i128),
        _ => Exact::Other(value.to_bits()),
    };
    match number {
        Number::Bool(value) => [Exact::Whole(value.into()), Exact::Whole(0)],
        Number::Int(value) => [Exact::Whole(value), Exact::Whole(0)],
        Number::Float(value) => [real(value), Exact::Whole(0)],
        Number::Complex(re, im) => [real(re), real(im)],
    }
}

/// The first value that does not survive, and what becomes of it.
fn counter_example(context: &Context, values: &Tensor, to: DType) -> Option<(Number, Number)> {
    let converted = cg_kernels::run(context, &Primitive::Cast, std::slice::from_ref(values).into(), to).unwrap();
    assert_eq!((converted.dtype(), converted.len()), (to, values.len()));
    values.numbers().zip(converted.numbers()).find(|&(before, after)| exact(before) != exact(after))
}

/// With `--nocapture`, it shows the counter-example for each pair that is refused.
#[test]
fn a_type_promotes_exactly_where_every_value_survives() {
    for from in DType::ALL {
        let values = values(from);
        for to in DType::ALL {
            let lost = [&FAST, &REFERENCE].map(|context| counter_example(context, &values, to));
            assert_eq!(lost.map(|it| it.is_none()), [from.promotes_to(to); 2], "{from} to {to}: {lost:?}");
            lost[0].inspect(|(before, after)| println!("{from} to {to}: {before:?} becomes {after:?}"));
        }
    }
}
