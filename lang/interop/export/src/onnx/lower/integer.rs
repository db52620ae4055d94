//! Integer arithmetic and conversions, where ONNX truncates, rounds through floats or leaves the result undefined.

use cg_ir::BinaryOp::*;
use cg_ir::UnaryOp::Not;
use cg_types::DType;

use super::{Lowering, Wire, text};
use crate::expand::Basis;

fn is_signed(dtype: DType) -> bool {
    dtype.int_range().is_some_and(|(least, _)| least < 0)
}

impl Lowering<'_> {
    pub(super) fn integer_quotient(&self, a: Wire, b: Wire) -> Wire {
        let truncated = self.map("Div", &[a, b]);
        let is_natural = |it| self.followed(it).is_some_and(|dims| dims.iter().all(|dim| self.is_at_least(dim, 0)));
        if !is_signed(a.dtype) || (is_natural(a) && is_natural(b)) {
            return truncated;
        }
        // ONNX's remainder has the divisor's sign, so it differs from that of its own division where that rounds up.
        let rounds_up = self.binary(Ne, self.map("Mod", &[a, b]), self.sub(a, self.mul(truncated, b)));
        self.sub(truncated, self.convert(rounds_up, a.dtype))
    }

    /// A shift that is negative or too long moves every bit out. ONNX's shifts are of unsigned integers.
    pub(super) fn shift(&self, is_left: bool, x: Wire, distance: Wire) -> Wire {
        let distance = self.convert(distance, DType::U64);
        let unsigned = |x: Wire| {
            let operands = [self.convert(x, DType::U64), self.with(Minimum, distance, 63.0)];
            let direction = [text("direction", if is_left { "LEFT" } else { "RIGHT" })];
            let shifted = self.op("BitShift", &operands, &direction, self.elementwise_shape(&operands));
            self.convert(self.unless(self.with(Gt, distance, 63.0), 0.0, shifted), x.dtype)
        };
        if is_left || !is_signed(x.dtype) {
            return unsigned(x);
        }
        let is_negative = self.with(Lt, x, 0.0);
        let shifted = unsigned(self.select(is_negative, self.unary(Not, x), x));
        self.select(is_negative, self.unary(Not, shifted), shifted)
    }

    pub(super) fn lower_bit_cast(&self, x: Wire, dtype: DType) -> Wire {
        let is_of_floats = x.dtype.is_float() || dtype.is_float();
        if is_of_floats {
            self.require_opset(26, "`onnx.BitCast` of a float");
        }
        self.cast_node(if is_of_floats { "BitCast" } else { "Cast" }, x, dtype)
    }

    /// `u64`s as `i64`s in the same order, or back again; any other type as it is.
    pub(super) fn reordered(&self, x: Wire, from: DType, to: DType) -> Wire {
        if x.dtype == from { self.add(self.convert(x, to), self.integer(to, 1 << 63)) } else { x }
    }
}
