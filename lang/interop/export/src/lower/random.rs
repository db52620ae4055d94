//! cg's generator, step for step. ONNX's own random operators give other numbers on each runtime.

use std::f64::consts::TAU;

use cg_ir::BinaryOp::{Add, Mul, ShiftRight, Xor};
use cg_ir::Distribution;
use cg_ir::UnaryOp::{Cos, Log, Sqrt};
use cg_types::DType::{self, BF16, F16, F32, F64, U64};
use cg_types::Dim;

use super::product;
use crate::net::{Net, Wire};

impl Net {
    pub(super) fn lower_random(&self, distribution: Distribution, shape: &[Dim], seed: Wire, dtype: DType) -> Wire {
        self.require_opset(18, "drawing numbers with a shape or a seed that only the run knows");
        let stream = self.split_mix(self.integer(U64, 0), self.convert(seed, U64));
        let fraction = |index: Wire, bits: i32| {
            let top = self.with(ShiftRight, self.split_mix(stream, index), f64::from(64 - bits));
            self.with(Mul, self.convert(top, F64), 0.5f64.powi(bits))
        };
        let index = self.convert(self.iota(&product(shape)), U64);
        let samples = match (distribution, dtype) {
            (Distribution::Uniform, BF16) => fraction(index, 8),
            (Distribution::Uniform, F16) => fraction(index, 11),
            (Distribution::Uniform, F32) => fraction(index, 24),
            (Distribution::Uniform, _) => fraction(index, 53),
            (Distribution::Normal, _) => {
                let even = self.with(Mul, index, 2.0);
                let logarithm = self.unary(Log, self.sub(self.number(F64, 1.0), fraction(even, 53)));
                let angle = self.with(Mul, fraction(self.with(Add, even, 1.0), 53), TAU);
                self.mul(self.unary(Sqrt, self.with(Mul, logarithm, -2.0)), self.unary(Cos, angle))
            }
        };
        self.reshape(self.convert(samples, dtype), shape)
    }

    fn split_mix(&self, seed: Wire, index: Wire) -> Wire {
        let times = |x, factor| self.mul(x, self.integer(U64, factor));
        let mixed = |x, distance| self.binary(Xor, x, self.with(ShiftRight, x, distance));
        let state = self.add(seed, times(self.with(Add, index, 1.0), 0x9e37_79b9_7f4a_7c15));
        mixed(times(mixed(times(mixed(state, 30.0), 0xbf58_476d_1ce4_e5b9), 27.0), 0x94d0_49bb_1331_11eb), 31.0)
    }
}
