//! Has the arithmetic that a derivative repeats computed once.
//!
//! The optimiser would do so too, but only at the end. A later derivative would by then have swept over each copy, and
//! so on at each order.

use cg_ir::{BinaryOp, Builder, Constant, Node, Op, Primitive, Scalar, UnaryOp, ValueId};
use rustc_hash::FxHashMap;

#[derive(PartialEq, Eq, Hash)]
enum Expression {
    Integer(i128),
    /// By its bits.
    Float(u64),
    Unary(UnaryOp, ValueId),
    Binary(BinaryOp, ValueId, ValueId),
}

/// A node of ours that repeats an earlier one becomes another name for it, as nodes elsewhere may still read it. The
/// user's nodes stay as they are, and no binding is seen through, since a later derivative may ask about it.
pub fn share(nodes: &mut [Node], build: &Builder) {
    let (mut computed, mut originals) = (FxHashMap::default(), FxHashMap::default());
    for node in nodes.iter_mut().filter(|node| !node.nofold) {
        let [output] = node.outputs[..] else { continue };
        let is_ours = build.spare[output.0 as usize];
        // A construct's body reads its inputs by their own names.
        if is_ours && node.op.construct().is_none() {
            node.inputs.iter_mut().for_each(|input| *input = *originals.get(input).unwrap_or(input));
        }
        let original = match expression(node) {
            Some(expression) => *computed.entry((expression, build.storage(output))).or_insert(output),
            None if is_ours && matches!(node.op, Op::Retype) => node.inputs[0],
            None => continue,
        };
        if original != output && build.type_of(original) == build.type_of(output) {
            originals.insert(output, original);
            if is_ours {
                (node.op, node.inputs) = (Op::Retype, vec![original]);
            }
        }
    }
}

fn expression(node: &Node) -> Option<Expression> {
    use BinaryOp::{Add, Mul, MulOrZero};
    Some(match (&node.op, &node.inputs[..]) {
        (Op::Constant(Constant::Tensor { shape, elements }), _) => match (&shape[..], &elements[..]) {
            ([], [Scalar::Float(number)]) => Expression::Float(number.to_bits()),
            ([], &[Scalar::Int(number)]) => Expression::Integer(number),
            _ => return None,
        },
        (&Op::Primitive(Primitive::Unary(op)), &[x]) => Expression::Unary(op, x),
        (&Op::Primitive(Primitive::Binary(op @ (Add | Mul | MulOrZero))), &[a, b]) => {
            Expression::Binary(op, a.min(b), a.max(b))
        }
        (&Op::Primitive(Primitive::Binary(op)), &[a, b]) => Expression::Binary(op, a, b),
        _ => return None,
    })
}
