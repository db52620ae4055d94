//! Building tuples, and reading the parts of tuples, schemas and lists.

use std::sync::Arc;

use cg_ir::{Op, ValueId};
use cg_source::{Name, TokenSpan};
use cg_types::{Dim, Json, Scalar, Storage, Type};

use super::literal::MAX_TRACKED;
use super::{Context, Inferred, Known, Number, Value};

impl Context<'_> {
    pub fn tuple(&mut self, parts: Vec<(Option<Name>, Value)>) -> Inferred {
        let ty =
            self.within_limits(Type::tuple_of(parts.iter().map(|(name, part)| (name.clone(), part.ty.clone()))))?;
        Ok(Value::pending(ty, Known::Parts(parts.into_iter().map(|(_, part)| part).collect()), self.here))
    }

    pub fn slot_value(&mut self, of: &Value, index: usize) -> Inferred {
        let Type::Record(record) = &of.ty else { return self.give_up() };
        if let Known::Parts(parts) = &of.known {
            return Ok(parts[index].clone());
        }
        let known = if let Known::Json(json) = &of.known { json.slot(record, index) } else { None };
        self.part_of_file(of, known, &record.slots[index].ty, |this| Ok((Op::Slot(index), vec![this.ir(of)?])))
    }

    pub fn element_at(&mut self, list: &Value, index: &Dim) -> Inferred {
        let Type::List(element, _) = &list.ty else { return self.give_up() };
        if let (Known::Parts(parts), Some(index)) = (&list.known, index.as_constant())
            && let Some(part) = parts.get(index as usize)
        {
            return Ok(part.clone());
        }
        let known = match (&list.known, index.as_constant()) {
            (Known::Json(Json::Array(parts)), Some(index)) => parts.get(index as usize),
            _ => None,
        };
        self.part_of_file(list, known, element, |this| Ok((Op::Element, vec![this.ir(list)?, this.dim_ir(index)])))
    }

    /// A part that `read` takes out of `whole`. If a file has made it `known`, a string or a few numbers are literals.
    fn part_of_file(
        &mut self,
        whole: &Value,
        known: Option<&Json>,
        ty: &Type,
        read: impl FnOnce(&mut Self) -> Inferred<(Op, Vec<ValueId>)>,
    ) -> Inferred {
        if let Some(literal) = known.and_then(|json| literal(json, ty, self.here)) {
            return Ok(literal);
        }
        let known = match known {
            _ if ty.as_tensor().is_some() => Known::Nothing,
            None if whole.known == Known::Unordered => Known::Unordered,
            known => known.map_or(Known::Nothing, |json| Known::Json(json.clone())),
        };
        if whole.ir.is_none() && known != Known::Nothing {
            return Ok(Value::pending(ty.clone(), known, self.here));
        }
        let (op, inputs) = read(self)?;
        Ok(self.emit(op, inputs, ty.clone()).with_known(known))
    }

    /// The parts of a tuple, of brackets, or of a list whose length is a small constant.
    pub fn parts(&mut self, value: &Value) -> Inferred<Option<Vec<Value>>> {
        match (&value.known, &value.ty) {
            (Known::Parts(parts), _) => Ok(Some(parts.to_vec())),
            (Known::Unordered, Type::Record(record)) if let Some(name) = record.slots.iter().find_map(word_name) => {
                let message = "a checkpoint keeps its names but not their order, so it is not taken apart by position";
                let problem = self.diagnostic(cg_source::Code::TypeMismatch, value.span, message);
                self.fail(problem.help(format!("read each part by its name, as in `.{name}`")))
            }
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

/// A slot's name, unless that is its position.
fn word_name(slot: &cg_types::Slot) -> Option<&cg_source::Name> {
    slot.name.as_ref().filter(|name| name.parse::<usize>().is_err())
}

/// Numbers adapt to their context, unless an annotation has given them a type other than their own.
fn literal(json: &Json, ty: &Type, span: TokenSpan) -> Option<Value> {
    let tensor = ty
        .as_tensor()
        .filter(|tensor| tensor.shape.constants().is_some_and(|it| it.iter().product::<usize>() <= MAX_TRACKED))?;
    if let (Json::Text(text), Storage::String) = (json, &tensor.storage) {
        return Some(Value::text(text.clone(), span));
    }
    let number = |scalar| match (scalar, &tensor.storage) {
        (Scalar::Bool(truth), &Storage::BOOL) => Some(Number::Bool(truth)),
        (Scalar::Int(whole), &Storage::I64) => Some(Number::integer(whole)),
        (Scalar::Int(whole), &Storage::F64) => Some(Number::Float(whole as f64)),
        (Scalar::Float(value), &Storage::F64) => Some(Number::Float(value)),
        _ => None,
    };
    let numbers =
        json.numbers()?.1.into_iter().map(number).collect::<Option<Arc<_>>>().filter(|all| !all.is_empty())?;
    Some(Value::literal(numbers, tensor.shape.clone(), span).defaulting_to(tensor.storage.clone()))
}
