//! Taking the parts out of schemas, tuples and lists.

use cg_ir::Op;
use cg_source::{Code, Span};
use cg_syntax::ast::Ident;
use cg_types::{Condition, Dim, Record, Relation, Type};

use super::literal::FOLLOWED;
use super::{Checker, Inferred, Known, Value, counted, listed};
use crate::builtins::{Bound, Subscript};
use crate::db;
use crate::interface::{Interface, Port, Subject};
use crate::names::Namespace;

/// Which part of a value a subscript or a name picks.
pub(super) enum Part {
    Slot(usize),
    Element(Dim),
    Elements(Vec<Subscript>),
}

impl Checker<'_> {
    pub(super) fn slot(&mut self, of: &Value, name: &Ident) -> Inferred {
        let index = self.slot_position(of, name)?;
        let part = self.slot_at(of, index)?;
        if let Type::Record(record) = &of.ty
            && self.notes.is_some()
            && let Some(declared) = self.slot_span(record, index)
        {
            self.note(name.span, || (Some(part.ty.clone()), Subject::Use(declared)));
        }
        Ok(part)
    }

    pub(super) fn slot_position(&mut self, of: &Value, ident: &Ident) -> Inferred<usize> {
        let (name, span) = (&ident.name, self.shown(ident.span));
        if let Type::Record(record) = &of.ty
            && let Some(index) = record.position(name)
        {
            return Ok(index);
        }
        let problem = self.diagnostic(Code::UnknownSlot, span, format!("`{}` has no slot `{name}`", of.ty));
        let problem = match &of.ty {
            Type::Record(record) => match self.explain_missing_slot(&problem, record, name) {
                Some(problem) => problem,
                None => {
                    let keys: Vec<String> = (0..record.slots.len()).map(|index| record.key(index)).collect();
                    let all = if keys.is_empty() {
                        "none".to_owned()
                    } else {
                        listed(keys.iter().map(|key| format!("`{key}`")))
                    };
                    self.suggest(problem.help(format!("it has {all}")), name, keys)
                }
            },
            Type::List(..) if name.parse::<usize>().is_ok() => problem.help(format!("a list is indexed: `[{name}]`")),
            Type::Tensor(_) => {
                let operation = if name == "T" { "transpose".into() } else { name.clone() };
                match self.built_in_item(&operation, Namespace::Values) {
                    Some(_) => {
                        // The edit takes the dot and the name.
                        let suffix = cg_source::TokenSpan { start: of.span.end, end: span.end };
                        self.problem(Code::ForeignSyntax, format!("a tensor has no `.{name}`"))
                            .help(format!("write `{operation}(…)`"))
                            .surround(self.span_of(of.span), format!("{operation}("), "")
                            .replace(self.span_of(suffix), ")")
                    }
                    None => problem,
                }
            }
            _ => problem,
        };
        self.fail(problem)
    }

    /// Where a schema declares the slot at `index`.
    pub(super) fn slot_span(&self, record: &Record, index: usize) -> Option<Span> {
        match db::interface(self.db, self.db.item(record.schema.as_ref()?.item)) {
            Interface::Schema(schema) => {
                // A tangent lacks some slots, so positions differ.
                let name = record.slots.get(index)?.name.as_ref()?;
                let is_it = |slot: &&Port| slot.name == *name;
                schema.ports.get(index).filter(is_it).or_else(|| schema.ports.iter().find(is_it)).map(|it| it.declared)
            }
            _ => None,
        }
    }

    pub(super) fn slot_at(&mut self, of: &Value, index: usize) -> Inferred {
        let Type::Record(record) = &of.ty else { return self.give_up() };
        if let Known::Parts(parts) = &of.known {
            return Ok(parts[index].clone());
        }
        let inputs = vec![self.ir(of)?];
        let part = self.emit(Op::Slot(index), inputs, record.slots[index].ty.clone());
        self.slot_span(record, index).into_iter().for_each(|declared| self.declared_at(&part, declared));
        Ok(part)
    }

    pub(super) fn element_at(&mut self, list: &Value, index: &Dim) -> Inferred {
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
                (0..record.slots.len()).map(|index| self.slot_at(value, index)).collect::<Inferred<_>>().map(Some)
            }
            (_, Type::List(_, length)) => (length.as_constant().filter(|&length| length <= FOLLOWED as i64))
                .map(|length| (0..length).map(|index| self.element_at(value, &Dim::from(index))).collect())
                .transpose(),
            _ => Ok(None),
        }
    }

    pub(super) fn subscripted(&mut self, of: Value, subscripts: Vec<Subscript>) -> Inferred {
        let part = self.part_named(&of, subscripts)?;
        self.read_part(&of, &part)
    }

    pub(super) fn read_part(&mut self, of: &Value, part: &Part) -> Inferred {
        match part {
            Part::Slot(index) => self.slot_at(of, *index),
            Part::Element(index) => self.element_at(of, index),
            Part::Elements(subscripts) => self.index(of.clone(), subscripts),
        }
    }

    pub(super) fn part_named(&mut self, of: &Value, subscripts: Vec<Subscript>) -> Inferred<Part> {
        self.announce("[…]");
        match (&of.ty, &subscripts[..]) {
            (Type::List(_, length), [Subscript::Value(index)]) => {
                self.position_in(length, index, "list").map(Part::Element)
            }
            (Type::Record(record), [Subscript::Value(index)]) if record.schema.is_none() => {
                match self.position_in(&Dim::from(record.slots.len() as i64), index, "tuple")?.as_constant() {
                    Some(index) if (0..record.slots.len() as i64).contains(&index) => Ok(Part::Slot(index as usize)),
                    _ => {
                        let message = "a tuple's index must be a constant, as its parts may differ in type";
                        self.fail(self.diagnostic(Code::NotConstant, index.value.span, message))
                    }
                }
            }
            (Type::List(..), _) => {
                let message = format!(
                    "a list takes one integer index, found {}",
                    counted(subscripts.len(), "slice", "subscripts")
                );
                self.fail(self.problem(Code::TypeMismatch, message).help("`stack` makes a tensor of a list of tensors"))
            }
            _ => Ok(Part::Elements(subscripts)),
        }
    }

    fn position_in(&mut self, length: &Dim, index: &Bound, what: &str) -> Inferred<Dim> {
        let (written, zero) = (self.integer(&index.value)?, Dim::from(0));
        let from_end = (index.negated && written != zero) || self.proves(&written, Relation::Lt, &zero);
        self.at(index.value.span, |this| {
            if from_end {
                let message = format!("index -{{left}} is out of bounds for a {what} of length {{right}}");
                this.require(
                    Condition::new(-&written, Relation::Le, length.clone()),
                    Code::IndexOutOfBounds,
                    &message,
                )?;
                return Ok(length + &written);
            }
            let message = format!("index {{left}} is out of bounds for a {what} of length {{right}}");
            this.require(
                Condition::new(written.clone(), Relation::Lt, length.clone()),
                Code::IndexOutOfBounds,
                &message,
            )?;
            let message = "index {left} is negative: only one that is written `-e` counts from the end";
            this.require(Condition::new(written.clone(), Relation::Ge, zero), Code::IndexOutOfBounds, message)?;
            Ok(written)
        })
    }
}
