//! Two operations for each term of a product, and one for each element of any other arithmetic.

use cg_ir::ops::{Adjoint, OrZero, WindowOp, Windowed};
use cg_ir::{Node, Op, Primitive};
use cg_types::{Dim, Shape};

use super::Frame;

pub(super) fn of(primitive: &Primitive, node: &Node, frame: &Frame) -> Dim {
    let (output, input) = (frame.shape(node.outputs[0]), |at: usize| frame.shape(node.inputs[at]));
    let from_end = |shape: &Shape, back: usize| {
        shape.0.iter().nth_back(back).map_or(1.into(), |it| it.as_dim().cloned().unwrap_or_else(Dim::wildcard))
    };
    let filter = |weights: &Shape| weights.between(1, 0).map_or_else(Dim::wildcard, |rest| rest.count());
    let terms = |places: &Shape, each: Dim| &(&places.count() * &each) * &2.into();
    let is_conv = |it: &Primitive| matches!(it, Primitive::Windowed(Windowed { op: WindowOp::Conv(_), .. }));
    match primitive {
        Primitive::OrZero(OrZero(product)) => of(product, node, frame),
        Primitive::MatMul => terms(&output, from_end(&input(0), 0)),
        _ if is_conv(primitive) => terms(&output, filter(&input(1))),
        Primitive::Windowed(Windowed { op: WindowOp::ConvTranspose(_), .. }) => terms(&input(0), filter(&input(1))),
        Primitive::Adjoint(Adjoint { of, operand }) if **of == Primitive::MatMul => {
            terms(&input(0), from_end(&output, *operand))
        }
        Primitive::Adjoint(Adjoint { of, operand }) if is_conv(of) => {
            terms(&input(0), filter(&if *operand == 0 { input(1) } else { output }))
        }
        Primitive::Reduce(_) | Primitive::SumTo => input(0).count(),
        // Arithmetic on sizes is left out.
        _ if primitive.only_moves() || output.is_scalar() || matches!(primitive, Primitive::Cast | Primitive::Iota) => {
            0.into()
        }
        _ => output.count(),
    }
}

/// Whether it writes a new tensor, though it computes nothing.
pub(super) fn copies(op: &Op) -> bool {
    use Primitive::*;
    match op {
        Op::Primitive(Index(index)) => index.0.iter().any(|subscript| subscript.is_pick()),
        op => matches!(op, Op::Primitive(Concat(_) | Stack(_) | Pad | Cast | TakeAlongAxis(_))),
    }
}
