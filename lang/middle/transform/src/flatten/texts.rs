//! The labels and categories of classical models: strings that are only looked up in constant lists.

use cg_ir::BinaryOp;
use rustc_hash::FxHashMap;

use super::{Tracer, Value};

impl Tracer<'_> {
    fn ids_of(&self, list: &Value) -> Option<Vec<i64>> {
        let Value::Parts(parts) = list else { return None };
        parts
            .iter()
            .map(|part| if let Value::Text(text) = part { Some(self.net.text_id(text)) } else { None })
            .collect()
    }

    /// See [`cg_ir::TextOp::Positions`].
    pub(super) fn positions(&self, inputs: &[Value]) -> Option<Value> {
        let [Value::Texts { ids, .. }, known] = inputs else { return None };
        let places: FxHashMap<i64, i64> = self.ids_of(known)?.into_iter().zip(0..).collect();
        // The last entry stands for all the greater ids.
        let last = places.keys().max().map_or(0, |id| id + 1);
        let table: Vec<i64> = (0..=last).map(|id| places.get(&id).copied().unwrap_or(-1)).collect();
        Some(Value::Tensor(
            self.net.pick(self.net.integers(&table), self.net.with(BinaryOp::Minimum, *ids, last as f64)),
        ))
    }

    /// See [`cg_ir::TextOp::Pick`].
    pub(super) fn picked(&self, inputs: &[Value]) -> Option<Value> {
        let (positions, table) = (inputs[0].wire()?, self.net.integers(&self.ids_of(&inputs[1])?));
        Some(Value::Texts { ids: self.net.pick(table, positions), are_inputs: false })
    }
}
