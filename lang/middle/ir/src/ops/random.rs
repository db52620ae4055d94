//! Floats of the output's element type, the same on every machine. (shape, seed: `i64`)

use cg_types::{DType, Storage};

use super::BinaryOp::{Add, Mul, ShiftRight, Xor};
use super::{Reduction, UnaryOp};
use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    Normal,
    /// In `[0, 1)`.
    Uniform,
}

impl Operation for Distribution {
    fn name(&self) -> String {
        variant(self)
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[0].sizes())
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::guarded_if(Site::are_checked(&site.output.0))
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        (!batch.inputs[0].varies).then_some(Batched::OneByOne)
    }

    /// The kernel's generator, step for step.
    fn decompose(&self, build: &mut Builder, inputs: &[ValueId], output: &TensorType) -> Option<ValueId> {
        let count = build.reduce(Reduction::Prod, inputs[0], vec![0], false);
        let (zero, index) = (build.integer(0), build.apply(Primitive::Iota, &[count]));
        let [zero, index, seed] = [zero, index, inputs[1]].map(|it| build.cast(it, Storage::Element(DType::U64)));
        let stream = split_mix(build, zero, seed);
        let samples = match (self, output.storage.dtype()?) {
            (Distribution::Uniform, DType::BF16) => fraction(build, stream, index, 8),
            (Distribution::Uniform, DType::F16) => fraction(build, stream, index, 11),
            (Distribution::Uniform, DType::F32) => fraction(build, stream, index, 24),
            (Distribution::Uniform, _) => fraction(build, stream, index, 53),
            (Distribution::Normal, _) => box_muller(build, stream, index),
        };
        let samples = build.cast(samples, output.storage.clone());
        Some(build.apply(Primitive::Reshape, &[samples, inputs[0]]))
    }
}

fn split_mix(build: &mut Builder, seed: ValueId, index: ValueId) -> ValueId {
    let steps = build.with_integer(Add, index, 1);
    let distance = build.with_integer(Mul, steps, 0x9e37_79b9_7f4a_7c15);
    let mut state = build.binary(Add, seed, distance);
    for (shift, factor) in [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)] {
        let shifted = build.with_integer(ShiftRight, state, shift);
        let mixed = build.binary(Xor, state, shifted);
        state = build.with_integer(Mul, mixed, factor);
    }
    state
}

/// An `f64` in `[0, 1)` with this many random bits.
fn fraction(build: &mut Builder, stream: ValueId, index: ValueId, bits: i32) -> ValueId {
    let word = split_mix(build, stream, index);
    let top = build.with_integer(ShiftRight, word, (64 - bits).into());
    let top = build.cast(top, Storage::F64);
    build.with_number(Mul, top, 0.5f64.powi(bits))
}

fn box_muller(build: &mut Builder, stream: ValueId, index: ValueId) -> ValueId {
    let even = build.with_integer(Mul, index, 2);
    let [u, v] = [even, build.with_integer(Add, even, 1)].map(|index| fraction(build, stream, index, 53));
    let negated = build.unary(UnaryOp::Neg, u);
    let rest = build.with_number(Add, negated, 1.0);
    let logarithm = build.unary(UnaryOp::Log, rest);
    let (square, angle) = (build.with_number(Mul, logarithm, -2.0), build.with_number(Mul, v, std::f64::consts::TAU));
    let (radius, cosine) = (build.unary(UnaryOp::Sqrt, square), build.unary(UnaryOp::Cos, angle));
    build.binary(Mul, radius, cosine)
}
