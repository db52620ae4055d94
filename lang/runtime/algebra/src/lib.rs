//! Matrix decompositions (faer) and Fourier transforms (rustfft). Internal to cg, with no stable API.
//!
//! This is apart from the kernels because these libraries are generic, and slow to compile wherever they are used.
//! Matrices are row-major, finite and not empty. A function writes its factors to `out`, one below the other.

use std::sync::Mutex;

use faer::linalg::solvers::Solve;
use faer::{MatRef, Side};
use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

/// What is wrong with a matrix, as a clause about it.
pub type Outcome = Result<(), &'static str>;

const UNSETTLED: &str = "could not be decomposed";

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub elements: &'a [f64],
    pub columns: usize,
}

impl<'a> Matrix<'a> {
    fn view(self) -> MatRef<'a, f64> {
        MatRef::from_row_major_slice(self.elements, self.elements.len() / self.columns, self.columns)
    }
}

fn write(out: &mut [f64], factors: &[MatRef<f64>]) -> Outcome {
    let elements = factors.iter().flat_map(|factor| factor.row_iter().flat_map(|row| row.iter()));
    out.iter_mut().zip(elements).for_each(|(out, element)| *out = *element);
    Ok(())
}

/// A matrix is singular if the rounding of its elimination could be all that there is of a pivot.
pub fn solve(a: Matrix, b: Matrix, out: &mut [f64]) -> Outcome {
    let lu = a.view().partial_piv_lu();
    let (lower, upper) = (lu.L(), lu.U());
    let has_pivot = |at: usize| {
        let cancelled: f64 = (0..at).map(|step| (lower[(at, step)] * upper[(step, at)]).abs()).sum();
        upper[(at, at)].abs() > cancelled * f64::EPSILON * a.columns as f64
    };
    if !(0..a.columns).all(has_pivot) {
        return Err("is singular");
    }
    write(out, &[lu.solve(b.view()).as_ref()])
}

/// `epsilon` is that of the type that the matrix came in.
pub fn pinv(a: Matrix, epsilon: f64, out: &mut [f64]) -> Outcome {
    let svd = a.view().thin_svd().map_err(|_| UNSETTLED)?;
    let values = svd.S().column_vector();
    let least = values[0] * epsilon * a.view().nrows().max(a.columns) as f64;
    let scaled = |row, column| if values[column] > least { svd.V()[(row, column)] / values[column] } else { 0.0 };
    write(out, &[(faer::Mat::from_fn(a.columns, values.nrows(), scaled) * svd.U().transpose()).as_ref()])
}

pub fn slogdet(a: Matrix, out: &mut [f64]) -> Outcome {
    let lu = a.view().partial_piv_lu();
    let (mut order, mut sign, mut logarithm) = (lu.P().arrays().0.to_vec(), 1.0, 0.0);
    for at in 0..a.columns {
        while let other = order[at]
            && other != at
        {
            order.swap(at, other);
            sign = -sign;
        }
        let pivot = lu.U()[(at, at)];
        if pivot == 0.0 {
            out.copy_from_slice(&[0.0, f64::NEG_INFINITY]);
            return Ok(());
        }
        (sign, logarithm) = (sign * pivot.signum(), logarithm + pivot.abs().ln());
    }
    out.copy_from_slice(&[sign, logarithm]);
    Ok(())
}

pub fn cholesky(a: Matrix, out: &mut [f64]) -> Outcome {
    write(out, &[a.view().llt(Side::Lower).map_err(|_| "is not positive definite")?.L()])
}

pub fn qr(a: Matrix, out: &mut [f64]) -> Outcome {
    let qr = a.view().qr();
    write(out, &[qr.compute_thin_Q().as_ref(), qr.thin_R()])
}

pub fn eigh(a: Matrix, out: &mut [f64]) -> Outcome {
    let eigen = a.view().self_adjoint_eigen(Side::Lower).map_err(|_| UNSETTLED)?;
    write(out, &[eigen.S().column_vector().transpose().as_mat(), eigen.U()])
}

pub fn svd(a: Matrix, out: &mut [f64]) -> Outcome {
    let svd = a.view().thin_svd().map_err(|_| UNSETTLED)?;
    write(out, &[svd.U(), svd.S().column_vector().transpose().as_mat(), svd.V()])
}

/// Transforms each run of `length` elements in place, with no scaling.
pub fn fft(elements: &mut [Complex64], length: usize, inverse: bool) {
    /// It keeps every plan that it has made, so it starts afresh for another length.
    static PLANNER: Mutex<Option<(usize, FftPlanner<f64>)>> = Mutex::new(None);
    let mut kept = PLANNER.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    kept.take_if(|(own, _)| *own != length);
    let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
    let plan = kept.get_or_insert_with(|| (length, FftPlanner::new())).1.plan_fft(length, direction);
    drop(kept);
    plan.process(elements);
}
