//! Building tuples, and reading the parts of tuples, schemas and lists.

use std::sync::Arc;

use cg_ir::Op;
use cg_source::Name;
use cg_types::{Dim, Record, Slot, Type};

use super::literal::MAX_TRACKED;
use super::{Context, Inferred, Known, Value};

impl Context<'_> {
    pub fn tuple(&mut self, parts: Vec<(Option<Name>, Value)>) -> Inferred {
        let slots =
            parts.iter().map(|(name, part)| Slot { name: name.clone(), role: None, ty: part.ty.clone() }).collect();
        let ty = self.within_limits(Type::Record(Arc::new(Record { schema: None, slots })))?;
        Ok(Value::pending(ty, Known::Parts(parts.into_iter().map(|(_, part)| part).collect()), self.here))
    }

    pub fn slot_value(&mut self, of: &Value, index: usize) -> Inferred {
        let Type::Record(record) = &of.ty else { return self.give_up() };
        if let Known::Parts(parts) = &of.known {
            return Ok(parts[index].clone());
        }
        let inputs = vec![self.ir(of)?];
        Ok(self.emit(Op::Slot(index), inputs, record.slots[index].ty.clone()))
    }

    pub fn element_at(&mut self, list: &Value, index: &Dim) -> Inferred {
        let Type::List(element, _) = &list.ty else { return self.give_up() };
        if let (Known::Parts(parts), Some(index)) = (&list.known, index.as_constant())
            && let Some(part) = parts.get(index as usize)
        {
            return Ok(part.clone());
        }
        let inputs = vec![self.ir(list)?, self.dim_ir(index)];
        Ok(self.emit(Op::Element, inputs, Type::clone(element)))
    }

    /// The parts of a tuple, of brackets, or of a list whose length is a small constant.
    pub fn parts(&mut self, value: &Value) -> Inferred<Option<Vec<Value>>> {
        match (&value.known, &value.ty) {
            (Known::Parts(parts), _) => Ok(Some(parts.to_vec())),
            (_, Type::Record(record)) if record.schema.is_none() => {
                (0..record.slots.len()).map(|index| self.slot_value(value, index)).collect::<Inferred<_>>().map(Some)
            }
            (_, Type::List(_, length)) => (length.as_constant().filter(|&length| length <= MAX_TRACKED as i64))
                .map(|length| (0..length).map(|index| self.element_at(value, &Dim::from(index))).collect())
                .transpose(),
            _ => Ok(None),
        }
    }
}
