//! Linear algebra and Fourier transforms over a batch. Both are worked in double precision.

use bytemuck::cast_slice_mut;
use cg_algebra::Matrix;
use cg_ir::Primitive;
use cg_ir::ops::Linalg;
use cg_ir::rules::{Evident, Input};
use cg_source::Code;
use cg_types::DType;

use crate::movement::{cast, contiguous, owned};
use crate::{Context, Result, Tensor, TensorError};

pub fn linalg(context: &Context, op: Linalg, inputs: &[Tensor]) -> Result<Tensor> {
    let shapes = Vec::from_iter(inputs.iter().map(|input| Input::from(cg_types::Shape::fixed(input.shape()))));
    let shape =
        Evident::proved(|solver| Primitive::Linalg(op).shape(&shapes, solver)).and_then(|shape| shape.constants());
    let (dtype, rank) = (inputs[0].dtype(), inputs[0].rank());
    let is_paired = |b: &Tensor| b.rank() == rank && b.shape()[..rank - 1] == inputs[0].shape()[..rank - 1];
    let Some(shape) = shape.filter(|_| inputs[1..].iter().all(is_paired)) else {
        return Err(TensorError::new(
            Code::ShapeMismatch,
            format!("a matrix of shape {:?} does not fit here", inputs[0].shape()),
        ));
    };
    let inputs =
        inputs.iter().map(|input| contiguous(context, input.clone(), DType::F64)).collect::<Result<Vec<_>>>()?;
    let result = context.build(DType::F64, &shape, |bytes| {
        let (each, depth) = (shape[rank - 2] * shape[rank - 1], inputs[0].shape()[rank - 1]);
        context.for_each_chunk(cast_slice_mut(bytes), each, inputs[0].len() * depth, &|index, out: &mut [f64]| {
            let (a, b) = (matrix(&inputs[0], index)?, matrix(&inputs[inputs.len() - 1], index)?);
            decompose(op, a, b, dtype, out).map_err(|flaw| {
                let which = if rank > 2 { format!("matrix {index} of the batch") } else { "this matrix".to_owned() };
                TensorError::new(Code::SingularMatrix, format!("{which} {flaw}"))
            })
        })
    })?;
    cast(context, result, dtype)
}

fn matrix(batch: &Tensor, index: usize) -> Result<Matrix<'_>> {
    let [.., rows, columns] = *batch.shape() else { unreachable!("the shape rule has seen to the rank") };
    Ok(Matrix { elements: &batch.elements()?[index * rows * columns..][..rows * columns], columns })
}

fn decompose(op: Linalg, a: Matrix, b: Matrix, dtype: DType, out: &mut [f64]) -> cg_algebra::Outcome {
    match op {
        _ if !a.elements.iter().all(|element| element.is_finite()) => out.fill(f64::NAN),
        // Only a determinant has anything to give for an empty matrix.
        _ if a.elements.is_empty() => out.copy_from_slice(&[1.0, 0.0]),
        Linalg::Solve => cg_algebra::solve(a, b, out)?,
        Linalg::Pinv => cg_algebra::pinv(a, if dtype == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() }, out)?,
        Linalg::Slogdet => cg_algebra::slogdet(a, out)?,
        Linalg::Cholesky => cg_algebra::cholesky(a, out)?,
        Linalg::Qr => cg_algebra::qr(a, out)?,
        Linalg::Eigh => cg_algebra::eigh(a, out)?,
        Linalg::Svd => cg_algebra::svd(a, out)?,
    }
    Ok(())
}

pub fn fft(context: &Context, x: Tensor, inverse: bool) -> Result<Tensor> {
    /// A task takes about this many elements.
    const CHUNK: usize = 1 << 14;
    let (dtype, length, count) = (x.dtype(), x.shape().last().copied().unwrap_or(1), x.len());
    let mut all = owned(context, x, DType::C128)?;
    if let Some(bytes) = all.elements_mut().filter(|_| count > 0) {
        context.for_each_chunk(cast_slice_mut(bytes), CHUNK.next_multiple_of(length), 16 * count, &|_, rows| {
            cg_algebra::fft(rows, length, inverse);
            Ok(())
        })?;
    }
    cast(context, all, dtype)
}
