//! Products in which a term with a zero factor adds nothing, even if its other factor is infinite or NaN.
//!
//! The ordinary kernel runs first. Only a result that holds a NaN can be wrong, and only that is worked again.

use bytemuck::{Pod, cast_slice_mut};
use cg_ir::{BinaryOp, Reduction};
use cg_types::DType;
use num_traits::Float;

use crate::elementwise::binary;
use crate::matmul::matmul;
use crate::movement::{cast, contiguous};
use crate::reduce::reduce;
use crate::{Context, Result, Tensor};

/// A kernel whose every result is a sum of terms, each an element of one operand times an element of the other.
type Bilinear<'a> = &'a dyn Fn(Tensor, Tensor) -> Result<Tensor>;

pub fn product_or_zero(context: &Context, a: Tensor, b: Tensor, product: Bilinear) -> Result<Tensor> {
    let plain = product(a.clone(), b.clone())?;
    // A complex infinity has no sign, so its terms are not told apart.
    if plain.is_empty() || plain.dtype().is_complex() {
        return Ok(plain);
    }
    let greatest = reduce(context, Reduction::Max, plain.clone(), None, false)?;
    if greatest.numbers().any(|it| it.to_f64().is_nan()) { reworked(context, a, b, product) } else { Ok(plain) }
}

pub fn matmul_or_zero(context: &Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let plain = matmul(context, a.clone(), b.clone())?;
    if shows_finite_factors(&plain, a.rank().min(b.rank()))? { Ok(plain) } else { reworked_matmul(context, a, b) }
}

/// Whether a matrix product shows that its factors are finite. An element that is not spoils a whole row or column, so
/// the first of each is enough to look at. `rank` is the lesser of the factors'.
pub fn shows_finite_factors(product: &Tensor, rank: usize) -> Result<bool> {
    if product.is_empty() || product.dtype().is_complex() {
        return Ok(true);
    }
    let (len, width) = match *product.shape() {
        [.., rows, columns] if rank > 1 => (rows * columns, columns),
        _ => (product.len(), product.len()),
    };
    let edges = |first: usize| (first..first + width).chain((first..first + len).step_by(width));
    let mut positions = (0..product.len()).step_by(len).flat_map(edges);
    Ok(match product.dtype() {
        DType::F32 => {
            let elements = product.elements::<f32>()?;
            positions.fold(true, |so_far, at| so_far & elements[at].is_finite())
        }
        _ => positions.all(|at| product.number_at(product.layout().offset + at).to_f64().is_finite()),
    })
}

pub fn reworked_matmul(context: &Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    reworked(context, a, b, &|a, b| matmul(context, a, b))
}

fn reworked(context: &Context, a: Tensor, b: Tensor, product: Bilinear) -> Result<Tensor> {
    let dtype = a.dtype();
    let (a, b) = (contiguous(context, a, dtype.wide())?, contiguous(context, b, dtype.wide())?);
    let result = match dtype.wide() {
        DType::F32 => by_kind_of_term::<f32>(context, &a, &b, product),
        _ => by_kind_of_term::<f64>(context, &a, &b, product),
    };
    cast(context, result?, dtype)
}

/// Adds up the finite terms, and counts the others. Each step is the same product, of other operands.
fn by_kind_of_term<T: Pod + Float>(context: &Context, a: &Tensor, b: &Tensor, product: Bilinear) -> Result<Tensor> {
    let of = |left: fn(T) -> T, right: fn(T) -> T| product(mapped(context, a, left)?, mapped(context, b, right)?);
    let add = |x, y| binary(context, BinaryOp::Add, x, y);
    let is_finite = |x: &Tensor| x.elements::<T>().map(|elements| elements.iter().all(|it| it.is_finite()));
    let mut total = of(finite_part, finite_part)?;
    for (factor, is_left) in [(a, true), (b, false)] {
        if is_finite(factor)? {
            continue;
        }
        let count = |own: fn(T) -> T, other: fn(T) -> T| if is_left { of(own, other) } else { of(other, own) };
        // A term of `inf` counts 1 in both, one of `-inf` counts 1 and -1, and a NaN counts 1 and 0.
        let all = count(|x| flag(!x.is_finite()), |x| flag(!x.is_zero()))?;
        let signed = count(|x| flag::<T>(x.is_infinite()) * sign(x), sign)?;
        let (rising, falling) = (add(all.clone(), signed.clone())?, binary(context, BinaryOp::Sub, all, signed)?);
        total = add(total, mapped(context, &rising, infinite_unless_zero::<T>)?)?;
        total = binary(context, BinaryOp::Sub, total, mapped(context, &falling, infinite_unless_zero::<T>)?)?;
    }
    Ok(total)
}

fn mapped<T: Pod>(context: &Context, x: &Tensor, function: fn(T) -> T) -> Result<Tensor> {
    let x = contiguous(context, x.clone(), x.dtype())?;
    context.build(x.dtype(), x.shape(), |bytes| {
        let results = cast_slice_mut::<u8, T>(bytes).iter_mut();
        results.zip(x.elements::<T>()?).for_each(|(result, &element)| *result = function(element));
        Ok(())
    })
}

fn flag<T: Float>(holds: bool) -> T {
    if holds { T::one() } else { T::zero() }
}

/// Zero for NaN.
fn sign<T: Float>(x: T) -> T {
    flag::<T>(x > T::zero()) - flag(x < T::zero())
}

fn finite_part<T: Float>(x: T) -> T {
    if x.is_finite() { x } else { T::zero() }
}

fn infinite_unless_zero<T: Float>(x: T) -> T {
    if x.is_zero() { x } else { T::infinity() }
}
