//! A node's inputs and attributes, as the rules for native spellings read them.

use cg_onnx::{Attribute, Node, Operator, ValueId};
use cg_types::Dim;

use crate::known::Known;
use crate::term::Term;

/// A node that is an operator.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub known: &'a Known<'a>,
    pub node: &'a Node,
    pub operator: &'a Operator,
}

impl Call<'_> {
    pub fn input(&self, position: usize) -> Option<ValueId> {
        self.node.input(position).map(|id| self.known.original(id))
    }

    pub fn inputs(&self) -> Option<Vec<ValueId>> {
        (0..self.node.inputs.len()).map(|position| self.input(position)).collect()
    }

    pub fn output(&self) -> ValueId {
        self.node.outputs[0]
    }

    pub fn dim(&self, dim: &Dim) -> Option<Term> {
        self.known.dim(dim, self.output())
    }

    pub fn sizes(&self, dims: &[Dim]) -> Option<Term> {
        self.known.sizes(dims, self.output())
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        if let Some(Attribute::Int(value)) = self.operator.attribute(name) { *value } else { default }
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        match self.operator.attribute(name) {
            Some(Attribute::Float(value)) => *value,
            Some(Attribute::Int(value)) => *value as f32,
            _ => default,
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        if let Attribute::Text(text) = self.operator.attribute(name)? { Some(text) } else { None }
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        let Attribute::List(all) = self.operator.attribute(name)? else { return None };
        all.iter().map(|part| if let Attribute::Int(value) = part { Some(*value) } else { None }).collect()
    }

    /// A list that is an attribute in some opsets and an input in others: empty if it is left out, and `None` if only
    /// the run knows it.
    pub fn list(&self, name: &str, position: usize) -> Option<Vec<Dim>> {
        match self.input(position) {
            Some(input) => self.known.elements(input),
            None => Some(self.ints(name).unwrap_or_default().into_iter().map(Dim::from).collect()),
        }
    }

    /// As [`Call::list`], for constants.
    pub fn constants(&self, name: &str, position: usize) -> Option<Vec<i64>> {
        self.list(name, position)?.iter().map(Dim::as_constant).collect()
    }
}
