//! The composite operations whose derivative follows from their output, so that their kernels can still run.

use cg_ir::rules::Pullback;
use cg_ir::{BinaryOp, Builder, Native, Primitive, Reduction, UnaryOp, ValueId, ops};
use cg_types::Storage;

/// The others are differentiated through their bodies. So are the halves, whose outputs have lost too many digits.
pub fn has_rule(kernel: &Native, storage: &Storage) -> bool {
    match kernel {
        Native::Relu => true,
        Native::Sigmoid | Native::Softmax { .. } | Native::LogSoftmax { .. } => storage.wide() == *storage,
        _ => false,
    }
}

pub fn pull_back(kernel: &Native, back: &mut Pullback) {
    back.give(back.inputs[0], |back| of_input(back.build, kernel, back.output, back.cotangent));
}

fn of_input(build: &mut Builder, kernel: &Native, y: ValueId, cotangent: ValueId) -> ValueId {
    let (terms, shares, axis) = match *kernel {
        Native::Relu => {
            let is_positive = build.with_number(BinaryOp::Gt, y, 0.0);
            return build.masked(cotangent, is_positive, true);
        }
        Native::Sigmoid => {
            let one = build.number(1.0, y);
            let rest = build.binary(BinaryOp::Sub, one, y);
            let slope = build.times(rest, y);
            return build.times(cotangent, slope);
        }
        Native::Softmax { axis } => (build.times(cotangent, y), y, axis),
        Native::LogSoftmax { axis } => (cotangent, build.unary(UnaryOp::Exp, y), axis),
        _ => unreachable!("{kernel:?} is differentiated through its body"),
    };
    let sum = Primitive::Reduce(ops::Reduce { kind: Reduction::Sum, axes: Some(vec![axis]), keepdims: true });
    let total = build.unranked(sum, vec![terms], build.storage(y));
    let shared = build.times(shares, total);
    build.like(Primitive::Binary(BinaryOp::Sub), vec![terms, shared], y)
}
