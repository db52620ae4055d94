//! Elementwise functions and operators, but for those that only integers have.

use std::f64::consts::FRAC_PI_2;

use cg_ir::BinaryOp::{self, *};
use cg_ir::Primitive;
use cg_ir::UnaryOp::{self, *};
use cg_types::DType;

use super::{Lowering, Wire};
use crate::expand::{Arithmetic, Basis};

impl Lowering<'_> {
    pub(super) fn map(&self, op: &str, operands: &[Wire]) -> Wire {
        self.op(op, operands, &[], self.elementwise_shape(operands))
    }

    fn test(&self, op: &str, operands: &[Wire]) -> Wire {
        self.query(op, operands, &[], DType::Bool, self.elementwise_shape(operands))
    }

    pub(super) fn lower_unary(&self, op: UnaryOp, x: Wire) -> Wire {
        let is_exact = !x.dtype.is_float();
        let name = match op {
            Real | Conj => return x,
            Floor | Ceil | Round if is_exact => return x,
            Imag => return self.zeros(x.dtype, &self.shape(x)),
            IsNan | IsInf if is_exact => return self.zeros(DType::Bool, &self.shape(x)),
            IsNan => return self.test("IsNaN", &[x]),
            IsInf => return self.test("IsInf", &[x]),
            Not if x.dtype.is_int() && !self.has("BitwiseNot", x.dtype) => {
                return self.sub(self.integer(x.dtype, -1), x);
            }
            Rsqrt => return self.widened([x], |[x]| self.map("Reciprocal", &[self.map("Sqrt", &[x])])),
            Expm1 => return self.widened([x], |[x]| self.expm1(x)),
            Log1p => return self.widened([x], |[x]| self.log1p(x)),
            Erf if x.dtype == DType::F64 => return self.double_erf(x),
            Atan if x.dtype == DType::F64 => return self.double_atan(x),
            Not if x.dtype.is_int() => "BitwiseNot",
            Not => "Not",
            Neg => "Neg",
            Abs => "Abs",
            Sign => "Sign",
            Exp => "Exp",
            Log => "Log",
            Sqrt => "Sqrt",
            Sin => "Sin",
            Cos => "Cos",
            Atan => "Atan",
            Tanh => "Tanh",
            Erf => "Erf",
            Floor => "Floor",
            Ceil => "Ceil",
            Round => "Round",
        };
        self.map(name, &[x])
    }

    /// `tanh(x / 2) * (exp(x) + 1)`, in which nothing cancels.
    fn expm1(&self, x: Wire) -> Wire {
        self.mul(self.unary(Tanh, self.with(Mul, x, 0.5)), self.with(Add, self.unary(Exp, x), 1.0))
    }

    /// The logarithm of the rounded sum, corrected for what was rounded off.
    fn log1p(&self, x: Wire) -> Wire {
        let sum = self.with(Add, x, 1.0);
        let excess = self.div(self.sub(self.with(Sub, sum, 1.0), x), sum);
        self.sub(self.unary(Log, sum), self.unless(self.unary(IsNan, excess), 0.0, excess))
    }

    /// The `f32` angle, plus the tangent of what that leaves over.
    fn double_atan(&self, x: Wire) -> Wire {
        let angle = self.convert(self.unary(Atan, self.convert(x, DType::F32)), x.dtype);
        let (sine, cosine) = (self.unary(Sin, angle), self.unary(Cos, angle));
        let rest = self.div(self.sub(self.mul(x, cosine), sine), self.add(cosine, self.mul(x, sine)));
        self.select(self.unary(IsInf, x), self.with(Mul, self.unary(Sign, x), FRAC_PI_2), self.add(angle, rest))
    }

    /// `minimum(maximum(x, low), high)` with constant bounds, as one node.
    pub(super) fn clip(&self, above: Wire, high: Wire) -> Option<Wire> {
        let [x, low] = self.made_by(above, Primitive::Binary(Maximum))?[..] else { return None };
        let is_bound = |bound| self.item(bound).is_some_and(|it| !it.is_nan());
        let can_serve = x.dtype.wide() == DType::F32 && is_bound(low) && is_bound(high);
        can_serve.then(|| self.op("Clip", &[x, low, high], &[], self.shape(x)))
    }

    /// `Div` of integers truncates, as ONNX's does.
    pub(super) fn lower_binary(&self, op: BinaryOp, a: Wire, b: Wire) -> Wire {
        let (dtype, both) = (a.dtype, &[a, b]);
        let is_bool = dtype == DType::Bool;
        let name = match op {
            And | Mul | Minimum if is_bool => "And",
            Or | Add | Maximum if is_bool => "Or",
            Xor | Ne if is_bool => "Xor",
            Eq => return self.test("Equal", both),
            Ne => return self.map("Not", &[self.test("Equal", both)]),
            Lt => return self.test("Less", both),
            Gt => return self.test("Greater", both),
            Le if self.has("LessOrEqual", dtype) => return self.test("LessOrEqual", both),
            Ge if self.has("GreaterOrEqual", dtype) => return self.test("GreaterOrEqual", both),
            Le | Ge => {
                let strictly = self.lower_binary(if op == Le { Lt } else { Gt }, a, b);
                return self.map("Or", &[strictly, self.test("Equal", both)]);
            }
            Minimum | Maximum if !self.has("Max", dtype) => {
                let wins = self.lower_binary(if op == Minimum { Lt } else { Gt }, a, b);
                return self.map("Where", &[wins, a, b]);
            }
            _ if let Some(formula) = self.formula(op, a, b) => return formula,
            MulOrZero | DivOrZero => unreachable!("each has a formula"),
            FloorDiv => return self.integer_quotient(a, b),
            ShiftLeft | ShiftRight => return self.shift(op == ShiftLeft, a, b),
            Add => "Add",
            Sub => "Sub",
            Mul => "Mul",
            Div => "Div",
            Mod => "Mod",
            Pow => "Pow",
            Minimum => "Min",
            Maximum => "Max",
            And => "BitwiseAnd",
            Or => "BitwiseOr",
            Xor => "BitwiseXor",
        };
        self.map(name, both)
    }
}
