//! Sizes as a user would write them. They are never simplified, so they owe nothing to the solver's algebra.

use std::fmt;
use std::ops::{Add, Div, Mul, Sub};

use super::TRIALS;

#[derive(Clone, PartialEq)]
pub struct Size {
    pub text: String,
    pub values: [i64; TRIALS],
}

impl Size {
    pub fn least(&self) -> i64 {
        self.values.into_iter().fold(i64::MAX, i64::min)
    }

    pub fn most(&self) -> i64 {
        self.values.into_iter().fold(i64::MIN, i64::max)
    }

    pub fn product(sizes: &[Size]) -> Size {
        sizes.iter().cloned().reduce(Mul::mul).unwrap_or(1.into())
    }

    pub fn min(&self, other: &Size) -> Size {
        self.combined(other, format!("min({self}, {other})"), i64::min)
    }

    fn combined(&self, other: &Size, text: String, operation: fn(i64, i64) -> i64) -> Size {
        let values = std::array::from_fn(|trial| operation(self.values[trial], other.values[trial]));
        let is_constant = [self, other].iter().all(|size| size.text.parse::<i64>().is_ok());
        if is_constant { values[0].into() } else { Size { text, values } }
    }
}

impl From<i64> for Size {
    fn from(value: i64) -> Size {
        Size { text: value.to_string(), values: [value; TRIALS] }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $symbol:literal, $operation:expr) => {
        impl<T: Into<Size>> $trait<T> for Size {
            type Output = Size;

            fn $method(self, other: T) -> Size {
                let other = other.into();
                self.combined(&other, format!("({self} {} {other})", $symbol), $operation)
            }
        }
    };
}

operator!(Add, add, "+", i64::add);
operator!(Sub, sub, "-", i64::sub);
operator!(Mul, mul, "*", i64::mul);
operator!(Div, div, "//", i64::div_euclid);

/// `shape` with `sizes` in the place of one axis.
pub fn replaced(shape: &[Size], axis: usize, sizes: &[Size]) -> Vec<Size> {
    [&shape[..axis], sizes, &shape[axis + 1..]].concat()
}

pub fn listed(parts: impl IntoIterator<Item = impl ToString>) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(", ")
}
