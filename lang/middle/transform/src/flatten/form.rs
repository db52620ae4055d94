//! A *form* is what the arms of a branch, the steps of a loop or the elements of a list have in common. Only the parts
//! in which they differ need wires.

use std::rc::Rc;

use cg_source::Name;
use cg_types::{DType, Dim};

use super::{List, Tracer, Value};
use crate::net::{Layout, Wire};

#[derive(Clone, PartialEq)]
pub enum Form {
    /// That of a filler, or of the elements of an empty list, which suits any other.
    Nothing,
    /// Always this wire.
    Same(Wire),
    Text(Name),
    /// `None` for a size that varies.
    Tensor(DType, Vec<Option<Dim>>),
    Parts(Vec<Form>),
    List {
        length: Box<Form>,
        element: Box<Form>,
    },
}

/// Where a value's wires go.
#[derive(Clone, Copy, PartialEq)]
pub enum Passage {
    /// Into or out of a block.
    Block,
    /// Into a list of the core, which holds only tensors.
    Element,
}

impl Tracer<'_> {
    fn carrier(&self, dtype: DType, passage: Passage) -> DType {
        self.net.target.carrier(dtype, passage == Passage::Element)
    }

    /// It names only wires and sizes that the block being built can reach.
    pub(super) fn form(&self, value: &Value) -> Form {
        match value {
            Value::Tensor(wire) => self.reachable(&Form::Same(*wire)),
            Value::Filler(_) | Value::Unknown => Form::Nothing,
            Value::Text(text) => Form::Text(text.clone()),
            Value::Message(_) | Value::Texts { .. } => {
                self.net.refuse("a string that only the run knows cannot be exported");
                Form::Nothing
            }
            Value::Parts(parts) => Form::Parts(parts.iter().map(|part| self.form(part)).collect()),
            Value::List(list) => Form::List {
                length: self.reachable(&Form::Same(list.length)).into(),
                element: self.reachable(&list.element).into(),
            },
        }
    }

    fn reachable(&self, form: &Form) -> Form {
        match form {
            Form::Same(wire) if !self.net.reaches(*wire) => self.varying(form),
            Form::Tensor(dtype, shape) => {
                let size = |size: &Option<Dim>| size.clone().filter(|size| self.net.reaches_dim(size));
                Form::Tensor(*dtype, shape.iter().map(size).collect())
            }
            Form::Parts(parts) => Form::Parts(parts.iter().map(|part| self.reachable(part)).collect()),
            Form::List { length, element } => {
                Form::List { length: self.reachable(length).into(), element: self.reachable(element).into() }
            }
            _ => form.clone(),
        }
    }

    /// That of any tensor like this one.
    pub(super) fn varying(&self, form: &Form) -> Form {
        match form {
            Form::Same(wire) => Form::Tensor(wire.dtype, self.net.layout(*wire).shape),
            _ => form.clone(),
        }
    }

    /// A form that covers both, or else a refusal.
    pub(super) fn join(&self, a: &Form, b: &Form) -> Option<Form> {
        let refuse = |reason: &str| {
            self.net.refuse(format!("this cannot be exported: {reason} depends on the run"));
            None
        };
        Some(match (a, b) {
            _ if a == b => a.clone(),
            (Form::Nothing, other) | (other, Form::Nothing) => other.clone(),
            (Form::Same(_), _) | (_, Form::Same(_)) => self.join(&self.varying(a), &self.varying(b))?,
            (Form::Tensor(dtype, a), Form::Tensor(_, b)) if a.len() == b.len() => {
                let size = |(a, b): (&Option<Dim>, &Option<Dim>)| {
                    a.clone().filter(|a| b.as_ref().is_some_and(|b| self.net.are_equal(a, b)))
                };
                Form::Tensor(*dtype, a.iter().zip(b).map(size).collect())
            }
            (Form::Tensor(..), _) | (_, Form::Tensor(..)) => return refuse("the rank of a tensor in it"),
            (Form::Text(_), _) | (_, Form::Text(_)) => return refuse("a string in it"),
            (Form::Parts(a), Form::Parts(b)) if a.len() == b.len() => {
                Form::Parts(a.iter().zip(b).map(|(a, b)| self.join(a, b)).collect::<Option<_>>()?)
            }
            _ => {
                let (a, b) = (self.as_list(a)?, self.as_list(b)?);
                Form::List { length: self.join(&a.0, &b.0)?.into(), element: self.join(&a.1, &b.1)?.into() }
            }
        })
    }

    /// The forms of a list's length and of its elements.
    pub(super) fn as_list(&self, form: &Form) -> Option<(Form, Form)> {
        match form {
            Form::List { length, element } => Some((Form::clone(length), Form::clone(element))),
            Form::Parts(parts) => {
                let element = parts.iter().try_fold(Form::Nothing, |all, part| self.join(&all, part))?;
                Some((Form::Same(self.net.integer(DType::I64, parts.len() as i128)), element))
            }
            _ => None,
        }
    }

    /// Those of the wires that a value of this form passes as.
    pub(super) fn layouts(&self, form: &Form, passage: Passage) -> Vec<Layout> {
        match form {
            Form::Nothing | Form::Same(_) | Form::Text(_) => Vec::new(),
            Form::Tensor(dtype, shape) => {
                vec![Layout { dtype: self.carrier(*dtype, passage), shape: shape.clone(), is_list: false }]
            }
            Form::Parts(parts) => parts.iter().flat_map(|part| self.layouts(part, passage)).collect(),
            Form::List { length, element } => {
                let column = |column: Layout| match passage {
                    Passage::Block => vec![Layout { is_list: true, ..column }],
                    Passage::Element => self.packed_layouts(column, length),
                };
                let columns = self.layouts(element, Passage::Element).into_iter().flat_map(column);
                self.layouts(length, passage).into_iter().chain(columns).collect()
            }
        }
    }

    /// A wire for each of the layouts of a form that covers the value.
    pub(super) fn wires(&self, value: &Value, form: &Form, passage: Passage) -> Vec<Wire> {
        match (value, form) {
            (_, Form::Nothing | Form::Same(_) | Form::Text(_)) => Vec::new(),
            (Value::Tensor(wire), Form::Tensor(dtype, _)) => vec![self.net.cast(*wire, self.carrier(*dtype, passage))],
            (_, Form::Tensor(dtype, shape)) => {
                let shape: Vec<Dim> = shape.iter().map(|size| size.clone().unwrap_or(Dim::from(0))).collect();
                vec![self.net.zeros(self.carrier(*dtype, passage), &shape)]
            }
            (Value::Parts(parts), Form::Parts(forms)) => {
                parts.iter().zip(forms).flat_map(|(part, form)| self.wires(part, form, passage)).collect()
            }
            (_, Form::Parts(forms)) => {
                forms.iter().flat_map(|form| self.wires(&Value::Unknown, form, passage)).collect()
            }
            (_, Form::List { length, element }) => {
                let list = self.in_columns(value, element);
                let columns = list.columns.iter().zip(self.layouts(element, Passage::Element));
                let column = |(&column, layout)| match passage {
                    Passage::Block => vec![column],
                    Passage::Element => self.packed(column, layout, &self.net.dim(list.length)),
                };
                self.wires(&Value::Tensor(list.length), length, passage)
                    .into_iter()
                    .chain(columns.flat_map(column))
                    .collect()
            }
        }
    }

    /// The inverse of [`Tracer::wires`].
    pub(super) fn value(&self, form: &Form, passage: Passage, wires: &mut dyn Iterator<Item = Wire>) -> Value {
        match form {
            Form::Nothing => Value::Unknown,
            Form::Same(wire) => Value::Tensor(*wire),
            Form::Text(text) => Value::Text(text.clone()),
            Form::Tensor(dtype, _) => {
                Value::Tensor(self.net.cast(wires.next().expect("a wire for each layout"), *dtype))
            }
            Form::Parts(parts) => parts.iter().map(|part| self.value(part, passage, wires)).collect(),
            Form::List { length, element } => {
                let length = self.value(length, passage, wires).wire().expect("a length is a tensor");
                let column = |layout| match passage {
                    Passage::Block => wires.next().expect("a wire for each layout"),
                    Passage::Element => self.unpacked(wires, layout, &self.net.dim(length)),
                };
                let columns = self.layouts(element, Passage::Element).into_iter().map(column).collect();
                Value::List(Rc::new(List { length, element: Form::clone(element), columns }))
            }
        }
    }
}
