//! The elements of small tensors, as far as checking knows them. Exporters compute sizes in every element type, so
//! for ONNX's operators the solver follows more than the `i64`s and `bool`s that it does for cg's own.

use std::sync::Arc;

use cg_types::{DType, Dim, Storage};

use crate::infer::{Checker, Number, Value};

/// The most elements of a tensor that are followed.
pub(super) const MOST: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    Bool(bool),
    /// Of any element type. A size is taken to be small enough that an `i32` or an `f32` holds it.
    Whole(Dim),
    /// A constant that is no whole number, as its element type rounds it.
    Float(f64),
}

impl Entry {
    fn of(number: &Number) -> Option<Entry> {
        match number {
            Number::Bool(truth) => Some(Entry::Bool(*truth)),
            Number::Int(dim) => Some(Entry::Whole(dim.clone())),
            Number::Float(value) => Some(Entry::float(*value)),
            Number::Big(_) | Number::Real(_) | Number::Run(_) => None,
        }
    }

    pub(super) fn float(value: f64) -> Entry {
        let whole = value as i64;
        let is_whole = (whole as f64).to_bits() == value.to_bits() && whole.unsigned_abs() < 1 << 53;
        if is_whole { Entry::Whole(whole.into()) } else { Entry::Float(value) }
    }

    pub(super) fn as_constant(&self) -> Option<Number> {
        match self {
            Entry::Bool(truth) => Some(Number::Bool(*truth)),
            Entry::Whole(dim) => dim.as_constant().map(|_| Number::Int(dim.clone())),
            Entry::Float(value) => Some(Number::Float(*value)),
        }
    }

    /// What `cast` makes of it, unless that would wrap, saturate, or round in a way that is not followed.
    pub(super) fn cast(&self, to: DType) -> Option<Entry> {
        let constant = self.as_constant().and_then(|number| number.as_float());
        match (self, to, constant) {
            (Entry::Bool(_), DType::Bool, _) => Some(self.clone()),
            (Entry::Bool(truth), ..) => Entry::Whole(i64::from(*truth).into()).cast(to),
            (_, DType::Bool, constant) => Some(Entry::Bool(constant? != 0.0)),
            (Entry::Whole(dim), ..) if dim.fault().is_some() => None,
            (Entry::Whole(_), DType::I64, _) => Some(self.clone()),
            (Entry::Whole(_), DType::I32 | DType::F32 | DType::F64, None) => Some(self.clone()),
            (_, DType::F32, Some(value)) => Some(Entry::float(f64::from(value as f32))),
            (_, DType::F64, Some(value)) => Some(Entry::float(value)),
            (_, _, Some(value)) if to.is_int() && to.holds(value.trunc()) && value.abs() < 2f64.powi(53) => {
                Some(Entry::Whole((value as i64).into()))
            }
            _ => None,
        }
    }
}

/// Each element of `value`, row-major, if all are followed.
pub(super) fn entries(cx: &Checker, value: &Value) -> Option<Arc<[Entry]>> {
    match value.numbers() {
        Some(numbers) => numbers.iter().map(Entry::of).collect(),
        None => cx.traced.get(&value.ir?).cloned(),
    }
}

fn trace(cx: &mut Checker, value: &Value, entries: impl Iterator<Item = Option<Entry>>) {
    let (Some(ir), Some(dtype)) = (value.ir, value.storage().and_then(Storage::dtype)) else { return };
    if let Some(entries) = entries.map(|entry| entry?.cast(dtype)).collect() {
        cx.traced.insert(ir, entries);
    }
}

/// Notes the numbers that `value` was made of.
pub(crate) fn trace_literal(cx: &mut Checker, value: &Value, numbers: &[Number]) {
    if numbers.len() <= MOST && value.numbers().is_none() {
        trace(cx, value, numbers.iter().map(Entry::of));
    }
}

/// Notes that `result` is `original` in another element type.
pub(crate) fn trace_cast(cx: &mut Checker, original: &Value, result: &Value) {
    if let Some(entries) = entries(cx, original) {
        trace(cx, result, entries.iter().cloned().map(Some));
    }
}
