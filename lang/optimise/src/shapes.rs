//! The arithmetic of shapes. Each function gives `None` unless its operands are proved to fit.

use cg_ir::{Primitive, ValueId};
use cg_types::{Dim, Extent, Shape};

use crate::Values;

pub fn is_one(extent: &Extent) -> bool {
    extent.as_dim().and_then(Dim::as_constant) == Some(1)
}

pub fn is_constant(shape: &Shape) -> bool {
    shape.0.iter().all(|extent| extent.as_dim().and_then(Dim::as_constant).is_some())
}

/// The number of elements, if it is known.
pub fn count(shape: &Shape) -> Option<usize> {
    shape.0.iter().try_fold(1usize, |count, extent| count.checked_mul(extent.as_dim()?.as_constant()?.try_into().ok()?))
}

pub fn broadcast(a: &[Extent], b: &[Extent]) -> Option<Shape> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut extents = long.to_vec();
    for (extent, other) in extents.iter_mut().rev().zip(short.iter().rev()) {
        match (&*extent, other) {
            _ if extent == other => {}
            (Extent::Dim(_), Extent::Dim(_)) if is_one(other) => {}
            (Extent::Dim(_), Extent::Dim(_)) if is_one(extent) => *extent = other.clone(),
            _ => return None,
        }
    }
    Some(Shape::new(extents))
}

pub fn elementwise(values: &Values, operands: &[ValueId]) -> Option<Shape> {
    operands.iter().try_fold(Shape::default(), |shape, &operand| broadcast(&shape.0, &values.shape(operand)?.0))
}

pub fn product(a: &Shape, b: &Shape) -> Option<Shape> {
    use Extent::Dim;
    match (&a.0[..], &b.0[..]) {
        ([rest @ .., depth @ Dim(_)], [other]) if depth == other => Some(Shape::new(rest.to_vec())),
        ([rest @ .., depth @ Dim(_)], [other, columns @ Dim(_)]) if depth == other => {
            Some(Shape::new([rest, std::slice::from_ref(columns)].concat()))
        }
        ([left @ .., rows @ Dim(_), depth @ Dim(_)], [right @ .., other, columns @ Dim(_)]) if depth == other => {
            let mut shape = broadcast(left, right)?;
            shape.0.extend([rows.clone(), columns.clone()]);
            Some(shape)
        }
        _ => None,
    }
}

pub fn reduced(x: &Shape, axes: Option<&[i64]>, keepdims: bool) -> Option<Shape> {
    let positions: Vec<usize> = match axes {
        Some(axes) => axes.iter().map(|&axis| x.position(axis)).collect::<Option<_>>()?,
        None if keepdims => (0..x.rank()?).collect(),
        None => return Some(Shape::default()),
    };
    let extent = |(position, extent): (usize, &Extent)| match positions.contains(&position) {
        true => keepdims.then(|| Extent::Dim(1.into())),
        false => Some(extent.clone()),
    };
    Some(Shape(x.0.iter().enumerate().filter_map(extent).collect()))
}

/// For each extent of the result of a transposition, its position in `x`.
pub fn order(transposition: &Primitive, x: &Shape) -> Option<Vec<usize>> {
    match transposition {
        Primitive::Transpose(None) => Some((0..x.rank()?).rev().collect()),
        Primitive::Transpose(Some(order)) => (x.rank()? == order.len()).then(|| order.clone()),
        Primitive::SwapAxes(first, second) => {
            let mut order: Vec<usize> = (0..x.0.len()).collect();
            order.swap(x.position(*first)?, x.position(*second)?);
            Some(order)
        }
        _ => None,
    }
}

pub fn permuted(x: &Shape, order: &[usize]) -> Shape {
    Shape(order.iter().map(|&position| x.0[position].clone()).collect())
}

/// Whether `axis` is the last of `shape`.
pub fn is_last(axis: i64, shape: &Shape) -> bool {
    shape.position(axis).is_some_and(|position| position + 1 == shape.0.len())
}
