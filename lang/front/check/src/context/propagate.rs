//! Constant propagation through small tensors, whose elements may be sizes.
//!
//! Exporters compute sizes with any operator and in any element type. So inside an operator each primitive is also
//! folded, and an operator propagates sizes just by being written over primitives.

mod confirm;

use std::sync::Arc;

pub(crate) use cg_ir::rules::Entry;
use cg_ir::rules::{Fold, SMALL, Small};
use cg_ir::{Op, Primitive, ValueId};
use cg_types::{Class, Dim, Relation, Storage};

use super::{Context, Known, Number, Value};

/// `None` for a run, which is not one element.
fn entry(number: &Number) -> Option<Entry> {
    Some(match number {
        Number::Bool(truth) => Entry::Bool(*truth),
        Number::Int(dim) => Entry::Whole(dim.clone()),
        Number::Float(value) => Entry::float(*value),
        Number::Big(_) | Number::Real(_) => Entry::Unknown,
        Number::Run(_) => return None,
    })
}

pub(crate) fn number(entry: &Entry) -> Option<Number> {
    match entry {
        Entry::Bool(truth) => Some(Number::Bool(*truth)),
        Entry::Whole(dim) => Some(Number::Int(dim.clone())),
        Entry::Float(value) => Some(Number::Float(*value)),
        Entry::Unknown | Entry::Fraction(..) => None,
    }
}

fn folded(cx: &Context, primitive: &Primitive, inputs: &[ValueId], output: &Value) -> Option<Vec<Entry>> {
    let knows_any = *primitive == Primitive::Iota || inputs.iter().any(|input| cx.constants.contains_key(input));
    let sizes = Small::sizes_of(output.shape().filter(|_| knows_any)?)?;
    let small = |input: &ValueId| {
        let tensor = cx.emitter.type_of(*input).as_tensor()?;
        Small::new(&tensor.shape, cx.constants.get(input).cloned(), tensor.storage.is(Class::Float))
    };
    Fold { inputs: &Vec::from_iter(inputs.iter().map(small)), sizes: &sizes, facts: cx.facts() }.apply(primitive)
}

/// Each element of `value`, row-major, if any is known.
pub(crate) fn entries(cx: &Context, value: &Value) -> Option<Arc<[Entry]>> {
    match value.numbers() {
        Some(numbers) => numbers.iter().map(entry).collect(),
        None => cx.constants.get(&value.ir?).cloned(),
    }
}

/// One entry of a partly known shape, if it is sure not to be negative.
pub(crate) fn known_size(cx: &Context, shape: &Value, position: usize) -> Option<Dim> {
    let entries = entries(cx, shape).filter(|_| cx.dialect.propagates_constants())?;
    entries.get(position)?.as_dim().filter(|size| cx.proves(size, Relation::Ge, &Dim::from(0))).cloned()
}

fn record(cx: &mut Context, value: &Value, entries: impl IntoIterator<Item = Entry>) {
    let (Some(ir), Some(dtype)) = (value.ir, value.storage().and_then(Storage::dtype)) else { return };
    let entries: Arc<[Entry]> = entries.into_iter().map(|entry| entry.cast(dtype, cx.facts())).collect();
    if entries.is_empty() || entries.iter().any(|entry| *entry != Entry::Unknown) {
        cx.constants.insert(ir, entries);
    }
}

impl Context<'_> {
    /// Notes the numbers that `value` was made of.
    pub fn note_numbers(&mut self, value: &Value, numbers: &[Number]) {
        let is_wanted = numbers.len() <= SMALL && (self.dialect.propagates_constants() || value.numbers().is_none());
        if let Some(entries) = is_wanted.then(|| numbers.iter().map(entry).collect::<Option<Vec<_>>>()).flatten() {
            record(self, value, entries);
        }
    }

    /// Notes that `value` holds the size `dim`.
    pub fn note_size(&mut self, value: ValueId, dim: &Dim) {
        if self.dialect.propagates_constants() {
            self.constants.entry(value).or_insert_with(|| Arc::new([Entry::Whole(dim.clone())]));
        }
    }

    /// Notes that `result` is `original` in another element type.
    pub fn propagate_cast(&mut self, original: &Value, result: &Value) {
        // Outside an operator, nothing would confirm a size that may have been rounded.
        let is_trusted =
            self.dialect.propagates_constants() || !original.ir.is_some_and(|ir| confirm::may_be_rounded(self, ir));
        if let Some(entries) = entries(self, original).filter(|_| is_trusted) {
            record(self, result, entries.iter().cloned());
        }
    }

    /// Folds a node. Gives the entries of its output that the run has to confirm.
    pub fn propagate(&mut self, op: &Op, inputs: &[ValueId], output: &Value) -> Vec<(usize, Dim)> {
        match op {
            Op::Retype => {
                self.constants.extend(output.ir.zip(inputs.first().and_then(|it| self.constants.get(it).cloned())))
            }
            Op::Dim(dim) if self.dialect.propagates_constants() => record(self, output, [Entry::Whole(dim.clone())]),
            Op::Primitive(primitive) if self.dialect.propagates_constants() => {
                if let Some(entries) = folded(self, primitive, inputs, output) {
                    record(self, output, entries);
                    return confirm::assumed(self, primitive, inputs, output).unwrap_or_default();
                }
            }
            _ => {}
        }
        Vec::new()
    }

    /// Merges what propagation knows of `value` with its [`Known`] numbers, in both directions.
    pub fn reconciled(&mut self, mut value: Value) -> Value {
        let Some(ir) = value.ir.filter(|_| matches!(value.storage(), Some(&Storage::I64 | &Storage::BOOL))) else {
            return value;
        };
        let numbers = self.constants.get(&ir).and_then(|entries| entries.iter().map(number).collect());
        match (numbers, value.numbers()) {
            // A comparison of dims says more as a condition.
            _ if matches!(value.known, Known::Test(_)) && self.dialect.propagates_constants() => {}
            (Some(numbers), _) => value.known = Known::Numbers(numbers),
            (None, Some(numbers)) => self.note_numbers(&value, numbers),
            (None, None) => {}
        }
        value
    }

    pub fn constants(&self, value: ValueId) -> Option<Arc<[Entry]>> {
        self.constants.get(&value).cloned()
    }

    pub fn set_traced(&mut self, value: ValueId, entries: Arc<[Entry]>) {
        self.constants.insert(value, entries);
    }
}
