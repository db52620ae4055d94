//! The value of a float attribute, as MLIR prints it.

use half::{bf16, f16};

use crate::Type;

/// The float types whose values cg can round.
#[derive(Clone, Copy)]
pub enum Format {
    F16,
    BF16,
    F32,
    F64,
}

impl Format {
    pub fn of(ty: &Type) -> Option<Format> {
        match ty {
            Type::Float("f16", _) => Some(Format::F16),
            Type::Float("bf16", _) => Some(Format::BF16),
            Type::Float("f32", _) => Some(Format::F32),
            Type::Float("f64", _) => Some(Format::F64),
            _ => None,
        }
    }

    fn bits(self, value: f64) -> u64 {
        match self {
            Format::F16 => f16::from_f64(value).to_bits().into(),
            Format::BF16 => bf16::from_f64(value).to_bits().into(),
            Format::F32 => (value as f32).to_bits().into(),
            Format::F64 => value.to_bits(),
        }
    }

    pub fn spell(self, value: f64) -> String {
        self.spell_bits(self.bits(value))
    }

    /// Uses six digits if they round-trip, or else the format's full precision, or else the bits in hexadecimal.
    pub fn spell_bits(self, bits: u64) -> String {
        let (value, precision) = match self {
            Format::F16 => (f16::from_bits(bits as u16).to_f64(), 5),
            Format::BF16 => (bf16::from_bits(bits as u16).to_f64(), 4),
            Format::F32 => (f32::from_bits(bits as u32).into(), 9),
            Format::F64 => (f64::from_bits(bits), 17),
        };
        let (sign, hexadecimal) = (if value.is_sign_negative() { "-" } else { "" }, format!("0x{bits:X}"));
        if !value.is_finite() {
            return hexadecimal;
        }
        let (digits, exponent) = decimal(value.abs(), 6);
        let short = format!("{sign}{}.{:0<6}e{exponent:+03}", &digits[..1], &digits[1..]);
        if short.parse().is_ok_and(|back| self.bits(back) == bits) {
            return short;
        }
        let (digits, exponent) = decimal(value.abs(), precision);
        let (whole, length) = (exponent + 1, digits.len() as i32);
        match whole {
            _ if whole >= length && whole - length <= 3 && whole <= precision as i32 => hexadecimal,
            1.. if whole < length => format!("{sign}{}.{}", &digits[..whole as usize], &digits[whole as usize..]),
            -2..=0 => format!("{sign}0.{}{digits}", "0".repeat(-whole as usize)),
            _ => format!("{sign}{}.{:0<1}E{exponent:+}", &digits[..1], &digits[1..]),
        }
    }
}

/// At most `precision` digits with no zeros at their end, and the power of ten of the first. LLVM first cuts off as many
/// digits as it reckons spare, and rounds only what is left, so the last digit may be one short of the nearest.
fn decimal(value: f64, precision: usize) -> (String, i32) {
    if value == 0.0 {
        return ("0".to_owned(), 0);
    }
    // No `f64` has more digits than this.
    let exact = format!("{value:.767e}");
    let (digits, exponent) = exact.split_once('e').expect("it is in scientific notation");
    let (digits, exponent) = (digits.replace('.', ""), exponent.parse::<i32>().expect("an exponent is an integer"));
    // The value times the least power of ten that makes it whole: its digits, and its bits.
    let length = digits.trim_end_matches('0').len().max((exponent + 1).max(0) as usize);
    let bits = (value.log2() + f64::from(length as i32 - exponent - 1) * 10f64.log2()) as usize + 1;
    let kept = &digits[..length - bits.saturating_sub((precision * 196).div_ceil(59)) * 59 / 196];
    let (head, tail) = kept.split_at(precision.min(kept.len()));
    let rounded = (head.parse::<u64>().expect("17 digits fit") + u64::from(tail >= "5")).to_string();
    (rounded.trim_end_matches('0').to_owned(), exponent + i32::from(rounded.len() > head.len()))
}
