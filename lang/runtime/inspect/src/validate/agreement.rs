//! When two runs' numbers count as the same.

use cg_kernels::{Number, Tensor};
use cg_types::DType;

use crate::is_finite;

/// The typical size of a tensor's elements is taken from at most this many.
const SAMPLE: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub good: usize,
    pub total: usize,
}

impl Share {
    pub(super) fn of(verdicts: &[bool]) -> Share {
        Share { good: verdicts.iter().filter(|&&is_good| is_good).count(), total: verdicts.len() }
    }

    pub fn is_whole(self) -> bool {
        self.good == self.total
    }

    /// 1 where there is nothing to count.
    pub fn score(self) -> f64 {
        if self.is_whole() { 1.0 } else { self.good as f64 / self.total as f64 }
    }
}

/// Holds numbers to the tolerance of their type.
#[derive(Clone, Copy, Default)]
pub(super) struct Gauge {
    /// The type that `f32` is standing in for.
    pub precision: Option<DType>,
    /// Whether 0 differs from a number however tiny. That is no fault in an output, but may be the cause of one.
    pub minds_underflow: bool,
    /// The type whose tolerance every float is held to, in the place of its own.
    pub standard: Option<DType>,
}

impl Gauge {
    pub fn dtype(self, tensor: &Tensor) -> DType {
        self.precision.filter(|_| tensor.dtype() == DType::F32).unwrap_or(tensor.dtype())
    }

    /// The error of each element of `actual`, in tolerances, up to that at which no digit is right. Tensors of different
    /// shapes agree nowhere.
    pub fn errors<'a>(self, actual: &'a Tensor, expected: &'a Tensor) -> impl Iterator<Item = f64> + 'a {
        let (tolerance, typical) = (tolerance(self.standard.unwrap_or(self.dtype(actual))), typical_size(expected));
        let mut expected = (actual.shape() == expected.shape()).then(|| expected.numbers());
        actual.numbers().map(move |actual| match expected.as_mut().and_then(Iterator::next) {
            Some(expected) if self.is_residue(size(actual), size(expected), tolerance) => 0.0,
            Some(expected) => relative_error(actual, expected, typical).min(1.0) / tolerance,
            None => 1.0 / tolerance,
        })
    }

    /// Where the true result is zero, each run gives only rounding noise, and the wider run far less.
    fn is_residue(self, actual: f64, expected: f64, tolerance: f64) -> bool {
        let is_tiny = actual == 0.0 && !self.minds_underflow && expected < 1e-14;
        is_tiny || actual <= tolerance && expected < 1e-6 * actual
    }

    /// For each element of all the tensors of `outputs`, whether `actual` agrees with `expected` there.
    pub fn agreements(self, outputs: &[Tensor], actual: &[Tensor], expected: &[Tensor]) -> Vec<bool> {
        let mut agreements = Vec::new();
        for (position, output) in outputs.iter().enumerate() {
            let pair = actual.get(position).filter(|it| it.shape() == output.shape()).zip(expected.get(position));
            match pair {
                Some((actual, expected)) => agreements.extend(self.errors(actual, expected).map(|error| error <= 1.0)),
                None => agreements.extend(std::iter::repeat_n(false, output.len())),
            }
        }
        agreements
    }

    /// The share of `actual`'s elements that agree with `expected`.
    pub fn share(self, actual: &[Tensor], expected: &[Tensor]) -> Share {
        Share::of(&self.agreements(actual, actual, expected))
    }
}

fn tolerance(dtype: DType) -> f64 {
    match dtype.real() {
        DType::BF16 => 8e-2,
        DType::F16 => 1e-2,
        DType::F32 => 1e-4,
        _ => 1e-9,
    }
}

pub(super) fn size(number: Number) -> f64 {
    if let Number::Complex(real, imaginary) = number { real.hypot(imaginary) } else { number.to_f64().abs() }
}

/// The median of the finite sizes other than 0. An element that is small by chance is held to this, not to itself.
fn typical_size(tensor: &Tensor) -> f64 {
    let sample = tensor.numbers().step_by(tensor.len().div_ceil(SAMPLE) | 1).map(size);
    let mut sizes: Vec<f64> = sample.filter(|size| size.is_finite() && *size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

fn relative_error(actual: Number, expected: Number, typical: f64) -> f64 {
    let distance = match (actual, expected) {
        _ if actual == expected || size(actual).is_nan() && size(expected).is_nan() => return 0.0,
        _ if !is_finite(actual) || !is_finite(expected) => return 1.0,
        (Number::Float(a), Number::Float(b)) => (a - b).abs(),
        (Number::Complex(a, b), Number::Complex(c, d)) => (a - c).hypot(b - d),
        _ => return 1.0,
    };
    distance / (size(expected) + typical)
}
