//! The figures that stand for a tensor that is too large to show.

use cg_types::DType;

use crate::{Number, Tensor};

/// Of all the elements that have been added. A complex one counts by its magnitude.
#[derive(Clone, Copy)]
pub struct Statistics {
    pub nans: u64,
    pub infinities: u64,
    finite: u64,
    least: f64,
    most: f64,
    sum: f64,
}

impl Default for Statistics {
    fn default() -> Statistics {
        Statistics { nans: 0, infinities: 0, finite: 0, least: f64::INFINITY, most: f64::NEG_INFINITY, sum: 0.0 }
    }
}

impl Statistics {
    pub fn add(&mut self, tensor: &Tensor) {
        match tensor.elements::<f32>() {
            Ok(all) if tensor.dtype() == DType::F32 => all.chunks(1 << 10).for_each(|run| self.add_run(run)),
            _ => tensor.numbers().for_each(|number| self.add_one(size(number))),
        }
    }

    /// In lanes that the compiler can keep in vectors, since this runs on every value of a training loop.
    fn add_run(&mut self, run: &[f32]) {
        const LANES: usize = 8;
        let (groups, rest) = run.as_chunks::<LANES>();
        let (mut least, mut most, mut sum) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES], [0.0; LANES]);
        for group in groups {
            for (lane, &value) in group.iter().enumerate() {
                least[lane] = if value < least[lane] { value } else { least[lane] };
                most[lane] = if value > most[lane] { value } else { most[lane] };
                sum[lane] += value;
            }
        }
        let sum = f64::from(sum.iter().sum::<f32>());
        if sum.is_finite() {
            (self.finite, self.sum) = (self.finite + (groups.len() * LANES) as u64, self.sum + sum);
            self.least = least.into_iter().map(f64::from).fold(self.least, f64::min);
            self.most = most.into_iter().map(f64::from).fold(self.most, f64::max);
        }
        (if sum.is_finite() { rest } else { run }).iter().for_each(|&value| self.add_one(value.into()));
    }

    fn add_one(&mut self, value: f64) {
        if value.is_finite() {
            (self.finite, self.sum) = (self.finite + 1, self.sum + value);
            (self.least, self.most) = (self.least.min(value), self.most.max(value));
        }
        self.nans += u64::from(value.is_nan());
        self.infinities += u64::from(value.is_infinite());
    }

    /// The least, the mean and the greatest of the finite elements.
    pub fn spread(&self) -> Option<[f64; 3]> {
        (self.finite > 0).then(|| [self.least, (self.sum / self.finite as f64).clamp(self.least, self.most), self.most])
    }
}

impl Tensor {
    /// At most `count` elements, at places that depend only on its length and that follow no axis.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = f64> {
        const GOLDEN: f64 = 0.618_033_988_75;
        let scattered = |at: usize| ((at as f64 * GOLDEN).fract() * self.len() as f64) as usize;
        let places = (0..self.len().min(count)).map(move |at| if self.len() <= count { at } else { scattered(at) });
        places.map(|place| size(self.number_at(self.layout().position(place))))
    }
}

fn size(number: Number) -> f64 {
    if let Number::Complex(real, imaginary) = number { real.hypot(imaginary) } else { number.to_f64() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_finite_is_counted_apart() {
        let mut elements: Vec<f32> = (0..2051).map(|at| at as f32).collect();
        (elements[0], elements[2050]) = (f32::NAN, f32::NEG_INFINITY);
        let mut all = Statistics::default();
        all.add(&Tensor::from_slice(&[2051], &elements).unwrap());
        assert_eq!((all.spread(), all.nans, all.infinities), (Some([1.0, 1025.0, 2049.0]), 1, 1));
    }
}
