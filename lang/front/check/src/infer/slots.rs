//! Taking the parts out of schemas, tuples and lists.

use cg_source::{Code, Span};
use cg_syntax::ast::Ident;
use cg_types::{Condition, Dim, Record, Relation, Shape, Type};

use super::{Checker, Inferred, Known, Value, counted, listed};
use crate::builtins::{self, Bound, Subscript};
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
            && self.cx.diagnostics.keeps_notes()
            && let Some(declared) = self.slot_span(record, index)
        {
            self.cx.note(name.span, || (Some(part.ty.clone()), Subject::Use(declared)));
        }
        Ok(part)
    }

    pub(super) fn slot_position(&mut self, of: &Value, ident: &Ident) -> Inferred<usize> {
        let (name, span) = (&ident.name, self.cx.shown(ident.span));
        if let Type::Record(record) = &of.ty
            && let Some(index) = record.position(name)
        {
            return Ok(index);
        }
        // A checkpoint's type may fill a screen.
        let whole = Some(format!("`{}`", of.ty)).filter(|spelt| spelt.len() <= 100).unwrap_or("this value".to_owned());
        let problem = self.cx.diagnostic(Code::UnknownSlot, span, format!("{whole} has no slot `{name}`"));
        let problem = match &of.ty {
            Type::Record(record) => match self.explain_missing_slot(&problem, record, name) {
                Some(problem) => problem,
                None => {
                    let keys: Vec<String> = (0..record.slots.len()).map(|index| record.key(index)).collect();
                    let all = listed(keys.iter().map(|key| format!("`{key}`")));
                    let all = if keys.is_empty() { "none" } else { &all };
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
                        self.cx
                            .problem(Code::ForeignSyntax, format!("a tensor has no `.{name}`"))
                            .help(format!("write `{operation}(…)`"))
                            .surround(self.cx.span_of(of.span), format!("{operation}("), "")
                            .replace(self.cx.span_of(suffix), ")")
                    }
                    None => problem,
                }
            }
            _ => problem,
        };
        self.cx.fail(problem)
    }

    /// Where a schema declares the slot at `index`.
    pub(super) fn slot_span(&self, record: &Record, index: usize) -> Option<Span> {
        match self.interface(record.schema.as_ref()?.item) {
            Interface::Schema(schema) => {
                // A tangent lacks some slots, so positions differ.
                let name = record.slots.get(index)?.name.as_ref()?;
                let is_it = |slot: &&Port| slot.name == *name;
                schema.ports.get(index).filter(is_it).or_else(|| schema.ports.iter().find(is_it)).map(|it| it.declared)
            }
            _ => None,
        }
    }

    /// The slot at `index`. Diagnostics trace its type to the schema's declaration.
    pub(super) fn slot_at(&mut self, of: &Value, index: usize) -> Inferred {
        let part = self.cx.slot_value(of, index)?;
        if let (Type::Record(record), false) = (&of.ty, matches!(of.known, Known::Parts(_))) {
            self.slot_span(record, index).into_iter().for_each(|declared| self.cx.declared_at(&part, declared));
        }
        Ok(part)
    }

    pub(super) fn subscripted(&mut self, of: Value, subscripts: Vec<Subscript>) -> Inferred {
        if let Type::List(_, length) = &of.ty
            && !matches!(&subscripts[..], [Subscript::Value(index)] if index.value.shape().is_none_or(Shape::is_scalar))
        {
            self.cx.name_operation("[…]");
            return self.sublist(&of, length, &subscripts);
        }
        let part = self.part_named(&of, subscripts)?;
        self.read_part(&of, &part)
    }

    pub(super) fn read_part(&mut self, of: &Value, part: &Part) -> Inferred {
        match part {
            Part::Slot(index) => self.slot_at(of, *index),
            Part::Element(index) => self.cx.element_at(of, index),
            Part::Elements(subscripts) => builtins::index(&mut self.cx, of, subscripts),
        }
    }

    pub(super) fn part_named(&mut self, of: &Value, subscripts: Vec<Subscript>) -> Inferred<Part> {
        self.cx.name_operation("[…]");
        match (&of.ty, &subscripts[..]) {
            (Type::List(_, length), [Subscript::Value(index)]) => {
                self.position_in(length, index, "list").map(Part::Element)
            }
            (Type::Record(record), [Subscript::Value(index)]) if record.schema.is_none() => {
                match self.position_in(&Dim::from(record.slots.len() as i64), index, "tuple")?.as_constant() {
                    Some(index) if (0..record.slots.len() as i64).contains(&index) => Ok(Part::Slot(index as usize)),
                    _ => {
                        let message = "a tuple's index must be a constant, as its parts may differ in type";
                        self.cx.error_at(Code::NotConstant, index.value.span, message)
                    }
                }
            }
            (Type::List(..), _) => {
                let found = counted(subscripts.len(), "slice", "subscripts");
                let problem = self.cx.problem(
                    Code::TypeMismatch,
                    format!("only one element of a list can be assigned or differentiated, found {found}"),
                );
                self.cx.fail(problem.help("`stack` makes a tensor of a list of tensors"))
            }
            _ => Ok(Part::Elements(subscripts)),
        }
    }

    fn position_in(&mut self, length: &Dim, index: &Bound, what: &str) -> Inferred<Dim> {
        let (written, zero) = (self.cx.integer(&index.value)?, Dim::from(0));
        let from_end = (index.negated && written != zero) || self.cx.proves(&written, Relation::Lt, &zero);
        let mut require = |left: Dim, relation, right: &Dim, message: &str| {
            let condition = Condition::new(left, relation, right.clone());
            self.cx.at(index.value.span, |cx| cx.require(condition, Code::IndexOutOfBounds, message))
        };
        let outside = format!("is out of bounds for a {what} of length {{right}}");
        if from_end {
            require(-&written, Relation::Le, length, &format!("index -{{left}} {outside}"))?;
            return Ok(length + &written);
        }
        require(written.clone(), Relation::Lt, length, &format!("index {{left}} {outside}"))?;
        let message = "index {left} is negative: only one that is written `-e` counts from the end";
        require(written.clone(), Relation::Ge, &zero, message).map(|()| written)
    }
}
