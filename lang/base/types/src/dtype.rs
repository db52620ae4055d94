//! The built-in element types, and which of them promote to which.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
    /// Floats that are stored in blocks, in a format that only the run knows. It is not among [`DType::ALL`], as no
    /// arithmetic is done in it.
    Quantised,
}

use DType::*;

impl DType {
    pub const ALL: [DType; 15] = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128];

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 15] =
            ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64", "c64", "c128"];
        NAMES.get(self as usize).unwrap_or(&"quantised")
    }

    pub fn named(name: &str) -> Option<DType> {
        DType::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// Bytes per element, which for a quantised one is only about the most.
    pub fn size(self) -> usize {
        match self {
            Bool | I8 | U8 | Quantised => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 | C64 => 8,
            C128 => 16,
        }
    }

    pub fn is_int(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, C64 | C128)
    }

    /// The type that sums and products are accumulated in.
    pub fn wide(self) -> DType {
        if matches!(self, F16 | BF16) { F32 } else { self }
    }

    /// The type of a complex number's parts; any other type itself.
    pub fn real(self) -> DType {
        match self {
            C64 => F32,
            C128 => F64,
            other => other,
        }
    }

    /// The least and greatest value of `bool` or an integer type.
    pub fn int_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.size() as u32;
        match self {
            Bool => Some((0, 1)),
            I8 | I16 | I32 | I64 => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
            U8 | U16 | U32 | U64 => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }

    /// The bits of precision and the greatest exponent of a float, or of a complex number's parts.
    fn float_format(self) -> Option<(u32, i32)> {
        match self.real() {
            F16 => Some((11, 15)),
            BF16 => Some((8, 127)),
            F32 => Some((24, 127)),
            F64 => Some((53, 1023)),
            _ => None,
        }
    }

    /// Whether a literal fits: exactly in an integer type, and in a float without rounding to infinity.
    pub fn holds(self, value: f64) -> bool {
        match (self.int_range(), self.float_format()) {
            (Some((low, high)), _) => value.fract() == 0.0 && (low..=high).contains(&(value as i128)),
            (_, Some((precision, exponent))) if self.real() != F64 && value.is_finite() => {
                value.abs() < (2.0 - 0.5f64.powi(precision as i32)) * 2f64.powi(exponent)
            }
            _ => true,
        }
    }

    /// As [`DType::holds`], for an integer that an `f64` might round.
    pub fn fits(self, value: i64) -> bool {
        self.int_range().map_or_else(|| self.holds(value as f64), |(low, high)| (low..=high).contains(&value.into()))
    }

    /// Whether `to` represents every value of this type exactly.
    pub fn promotes_to(self, to: DType) -> bool {
        match (self.int_range(), to.int_range(), self.float_format(), to.float_format()) {
            _ if self == Quantised => F32.promotes_to(to),
            (Some((low, high)), Some((to_low, to_high)), ..) => to_low <= low && high <= to_high,
            (Some((low, high)), _, _, Some((precision, _))) => high.max(-low) <= 1 << precision,
            (_, _, Some(from), Some(into)) => {
                from.0 <= into.0 && from.1 <= into.1 && (to.is_complex() || !self.is_complex())
            }
            _ => false,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_literal_may_round_but_not_overflow() {
        assert!(F16.holds(65519.0) && F16.holds(1e-12) && F16.holds(f64::INFINITY));
        assert!(!F16.holds(65520.0) && !F32.holds(1e39) && !I32.holds(0.5) && !U8.holds(300.0));
    }
}
