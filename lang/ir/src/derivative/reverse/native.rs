//! The composite operations whose derivative follows from their output, so that their kernels can still run.

use cg_types::Storage;

use super::{Builder, Reverse, Site};
use crate::{BinaryOp, Native, Op, Primitive, Reduction, UnaryOp, ValueId};

/// The others are differentiated through their bodies. So are the halves, whose outputs have lost too many digits.
pub fn has_rule(kernel: &Native, storage: &Storage) -> bool {
    match kernel {
        Native::Relu => true,
        Native::Sigmoid | Native::Softmax { .. } | Native::LogSoftmax { .. } => storage.wide() == *storage,
        _ => false,
    }
}

impl Reverse<'_> {
    pub(super) fn native(&mut self, kernel: &Native, site: Site) {
        self.give_to(site.inputs[0], |this| pull_back(this.build, kernel, site));
    }
}

fn pull_back(build: &mut Builder, kernel: &Native, Site { output: y, cotangent, .. }: Site) -> ValueId {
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
    let sum = Primitive::Reduce { kind: Reduction::Sum, axes: Some(vec![axis]), keepdims: true };
    let total = build.emit(Op::Primitive(sum), vec![terms], build.unranked(build.storage(y)));
    let shared = build.times(shares, total);
    build.like(Primitive::Binary(BinaryOp::Sub), vec![terms, shared], y)
}
