//! Finds what is done to whole channels of a product or a convolution: a bias, a scale, or a batch norm.
//!
//! Each operation stays as it is written. Folding a mean into a shift would be quicker, but would cancel digits.

use cg_ir::{BinaryOp, Epilogue, Primitive, ValueId};
use cg_types::{Extent, Shape};

use super::Region;
use super::epilogue::{Found, combination};
use crate::shapes;

/// The terms, between two reshapes.
const PARTS: usize = Epilogue::TERMS.len() + 2;

/// Adds to `found` the longest run of such operations that ends in the product's shape.
pub fn take(region: &mut Region, found: &mut Found) -> Option<()> {
    let product = found.result();
    let channels = region.values.shape(product)?.0[..=found.axis].to_vec();
    let mut longer = found.clone();
    while longer.parts.len() <= PARTS {
        let reader = region.only_reader(longer.result())?;
        let shape = region.values.shape(reader)?;
        if let Some((Primitive::Reshape, _)) = region.primitive(reader) {
            shape.rank().filter(|_| shape.0.starts_with(&channels))?;
        } else {
            let next = combination(region, longer.result()).filter(|next| !next.is_reversed)?;
            is_per_channel(region.values.shape(next.other)?, shape, found.axis).then_some(())?;
            add_term(region, &mut longer, next.op, next.other)?;
        }
        longer.parts.push(reader);
        if region.values.have_same_shape(reader, product) {
            *found = longer.clone();
        }
    }
    Some(())
}

/// Puts an operation in the first place for it that follows all those taken.
fn add_term(region: &mut Region, found: &mut Found, op: BinaryOp, operand: ValueId) -> Option<()> {
    let free = found.terms.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let place = |op: BinaryOp| (free..Epilogue::TERMS.len()).find(|&at| Epilogue::TERMS[at] == op);
    let is_power_of_two = region.values.number(operand).is_some_and(|it| it.abs().log2().fract() == 0.0);
    let (at, operand) = match op {
        BinaryOp::Div if is_power_of_two => (place(BinaryOp::Mul)?, region.reciprocal(operand)?),
        BinaryOp::Sub if place(op).is_none() => (place(BinaryOp::Add)?, region.negated(operand)),
        _ => (place(op)?, operand),
    };
    found.terms[at] = Some(operand);
    Some(())
}

/// Whether an operand that broadcasts to `shape` varies along no axis but the one at `position`.
pub fn is_per_channel(operand: &Shape, shape: &Shape, position: usize) -> bool {
    let is_other = |&(back, _): &(usize, &Extent)| back + position + 1 != shape.0.len();
    operand.0.iter().rev().enumerate().filter(is_other).all(|(_, extent)| shapes::is_one(extent))
}
