//! One element, in the fewest digits that read back as the same value of its type.

use cg_types::DType;
use half::{bf16, f16};

use crate::{Element, Number};

impl Number {
    pub fn spelled(self, dtype: DType) -> String {
        match self {
            Number::Bool(value) => value.to_string(),
            Number::Int(value) => value.to_string(),
            Number::Float(value) => float(value, dtype),
            Number::Complex(real, imaginary) => {
                let imaginary = float(imaginary, dtype.real());
                format!(
                    "{}{}{imaginary}j",
                    float(real, dtype.real()),
                    if imaginary.starts_with('-') { "" } else { "+" }
                )
            }
        }
    }
}

fn float(value: f64, dtype: DType) -> String {
    match dtype {
        _ if value.is_nan() => "nan".to_owned(),
        DType::F16 => half::<f16>(value),
        DType::BF16 => half::<bf16>(value),
        DType::F32 => format!("{:?}", value as f32),
        _ => format!("{value:?}"),
    }
}

/// Whole numbers that need no exponent are exact, since `4096.0` says more than `4100.0` in as many characters.
fn half<T: Element>(value: f64) -> String {
    let reads_back = |near: &f64| T::from_number(Number::Float(*near)).to_number() == Number::Float(value);
    let roundings = (0..5).filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    let shortest = roundings.filter(|_| value.fract() != 0.0 || value.abs() >= 1e16).find(reads_back);
    format!("{:?}", shortest.unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_as_short_as_their_type_allows() {
        assert_eq!(0.1f32.to_number().spelled(DType::F32), "0.1");
        assert_eq!(f16::from_f32(0.1).to_number().spelled(DType::F16), "0.1");
        assert_eq!(bf16::from_f32(4096.0).to_number().spelled(DType::BF16), "4096.0");
        assert_eq!(Number::Float(0.1 + 0.2).spelled(DType::F64), "0.30000000000000004");
        assert_eq!(Number::Complex(-0.0, f64::NEG_INFINITY).spelled(DType::C64), "-0.0-infj");
    }

    #[test]
    fn every_half_reads_back() {
        for value in (0..=u16::MAX).map(f16::from_bits).filter(|value| !value.is_nan()) {
            let read = f16::from_number(Number::Float(value.to_number().spelled(DType::F16).parse().unwrap()));
            assert_eq!(read.to_bits(), value.to_bits());
        }
    }
}
