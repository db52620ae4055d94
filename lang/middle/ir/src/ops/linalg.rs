//! Linear algebra on each of a batch of `M` by `N` matrices, where `K` is the smaller size. A primitive has one output,
//! so the factors of a decomposition are stacked as rows. (a), or (a, b) with the same batch

mod derivative;

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linalg {
    /// The `x` of `a @ x = b`. A singular `a` is an error.
    Solve,
    /// The pseudo-inverse. Singular values within rounding of zero count as zero.
    Pinv,
    /// Two rows of one column: the determinant's sign, and the logarithm of its size.
    Slogdet,
    /// The lower factor, from the lower triangle. It is an error if that is not positive definite.
    Cholesky,
    /// `q` above `r`, where `M >= N`.
    Qr,
    /// The values, rising, above the vectors as columns. It reads the lower triangle.
    Eigh,
    /// `u`, the falling singular values, and `v`, all of `K` columns.
    Svd,
}

impl Operation for Linalg {
    fn name(&self) -> String {
        variant(self)
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let a = &inputs[0].shape;
        let [batch @ .., Extent::Dim(m), Extent::Dim(n)] = &a.0[..] else {
            return Err(solver.reject(Flaw::Rank(0), format_args!("a matrix, or a batch of them")));
        };
        if !matches!(self, Linalg::Pinv | Linalg::Qr | Linalg::Svd) {
            solver.equate(
                (0, m),
                (0, n),
                format_args!("`{{op}}` needs a square matrix, found {a}: {{left}} is not {{right}}"),
            )?;
        }
        let sizes = match self {
            Linalg::Solve => return Ok(inputs[1].shape.clone()),
            Linalg::Pinv => [n.clone(), m.clone()],
            Linalg::Slogdet => [2.into(), 1.into()],
            Linalg::Cholesky => [m.clone(), n.clone()],
            Linalg::Qr => [m + n, n.clone()],
            Linalg::Eigh => [m + Dim::from(1), n.clone()],
            Linalg::Svd => [m + Dim::from(1) + n, solver.simplify(m.minimum(n))],
        };
        Ok(Shape::new([batch, &sizes.map(Extent::Dim)].concat()))
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::MayFail
    }

    fn pull_back(&self, back: &mut Pullback) {
        derivative::pull_back(*self, back);
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let inputs = batch.all_stretched();
        batch.give(Primitive::Linalg(*self), inputs)
    }

    fn flops(&self, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
        let depth = inputs[0].iter().rev().take(2).min().map_or(0.0, |&size| size as f64);
        2.0 * depth * elements(&inputs[0]).max(elements(output))
    }
}
