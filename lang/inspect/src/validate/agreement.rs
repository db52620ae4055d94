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
}

impl Gauge {
    pub fn dtype(self, tensor: &Tensor) -> DType {
        self.precision.filter(|_| tensor.dtype() == DType::F32).unwrap_or(tensor.dtype())
    }

    /// The error of each element of `actual`, in tolerances. Tensors of different shapes agree nowhere.
    pub fn errors<'a>(self, actual: &'a Tensor, expected: &'a Tensor) -> impl Iterator<Item = f64> + 'a {
        let (tolerance, typical) = (tolerance(self.dtype(actual)), typical_size(expected));
        let mut expected = (actual.shape() == expected.shape()).then(|| expected.numbers());
        actual.numbers().map(move |actual| match expected.as_mut().and_then(Iterator::next) {
            Some(expected) => error(actual, expected, tolerance, typical),
            None => f64::INFINITY,
        })
    }
}

/// For each element of a run's outputs, whether every other run so far has agreed with it.
pub(super) struct Tally(Vec<Vec<bool>>);

impl Tally {
    pub fn new(outputs: &[Tensor]) -> Tally {
        Tally(outputs.iter().map(|output| vec![true; output.len()]).collect())
    }

    /// Whether these two runs agree everywhere. An output that `expected` lacks agrees nowhere.
    pub fn hold(&mut self, gauge: Gauge, actual: &[Tensor], expected: &[Tensor]) -> bool {
        let mut is_same = true;
        for (position, (agreed, actual)) in self.0.iter_mut().zip(actual).enumerate() {
            let mut errors = expected.get(position).map(|expected| gauge.errors(actual, expected));
            for agreed in agreed {
                let agrees = errors.as_mut().and_then(Iterator::next).is_some_and(|error| error <= 1.0);
                (*agreed, is_same) = (*agreed && agrees, is_same && agrees);
            }
        }
        is_same
    }

    pub fn share(&self) -> Share {
        let elements = || self.0.iter().flatten();
        Share { good: elements().filter(|&&agreed| agreed).count(), total: elements().count() }
    }
}

/// The share of `actual`'s elements that agree with `expected`.
pub(super) fn share(gauge: Gauge, actual: &[Tensor], expected: &[Tensor]) -> Share {
    let mut tally = Tally::new(actual);
    tally.hold(gauge, actual, expected);
    tally.share()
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

fn error(actual: Number, expected: Number, tolerance: f64, typical: f64) -> f64 {
    let distance = match (actual, expected) {
        _ if actual == expected || size(actual).is_nan() && size(expected).is_nan() => return 0.0,
        (Number::Float(a), Number::Float(b)) => (a - b).abs(),
        (Number::Complex(a, b), Number::Complex(c, d)) => (a - c).hypot(b - d),
        _ => return f64::INFINITY,
    };
    if !is_finite(actual) || !is_finite(expected) {
        return f64::INFINITY;
    }
    // What should cancel to nothing leaves each run its own rounding, and the wider run far less of it.
    let is_residue = size(actual) <= tolerance && size(expected) < 1e-6 * size(actual);
    if is_residue { 0.0 } else { distance / (tolerance * (size(expected) + typical)) }
}
