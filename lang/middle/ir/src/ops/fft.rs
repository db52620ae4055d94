//! The discrete Fourier transform of the last axis of a complex tensor. The inverse is not scaled. (x)

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fft {
    pub inverse: bool,
}

impl Operation for Fft {
    fn name(&self) -> String {
        if self.inverse { "ifft" } else { "fft" }.into()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        position(&inputs[0].shape, -1, solver)?;
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::none_if(site.fits())
    }

    /// Its matrix is symmetric.
    fn pull_back(&self, back: &mut Pullback) {
        let x = back.inputs[0];
        back.give(x, |back| back.build.like(Primitive::Fft(*self), vec![back.cotangent], x));
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.elementwise()
    }

    fn flops(&self, _: &[Vec<usize>], output: &[usize]) -> f64 {
        5.0 * elements(output) * output.last().map_or(0.0, |&length| (length.max(1) as f64).log2())
    }
}
