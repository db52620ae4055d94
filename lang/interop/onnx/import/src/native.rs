//! cg's own spelling of a node. Each rule gives `None` unless the types prove that it means the same.

mod elementwise;
mod network;
mod reduce;
mod shape;

use std::collections::HashSet;

use cg_ir::rules::Evident;
use cg_onnx::ValueId;
use cg_types::{Dim, Shape};

use crate::call::Call;
use crate::term::Term;

pub fn native(call: Call) -> Option<Term> {
    let is_ranked = call.node.inputs.iter().flatten().all(|&input| call.known.rank(input).is_some());
    if !is_ranked || call.node.outputs.is_empty() {
        return None;
    }
    if call.node.outputs.len() > 1 {
        return shape::split(call);
    }
    let rules = [crate::idioms::idiom, network::linear, elementwise::rule, shape::rule, reduce::rule, network::rule];
    rules.into_iter().find_map(|rule| rule(call))
}

impl Call<'_> {
    fn operand(&self, position: usize) -> Option<Term> {
        Some(self.known.operand(self.input(position)?))
    }

    pub fn is_float(&self) -> bool {
        self.input(0).and_then(|input| self.known.dtype(input)).is_some_and(|dtype| dtype.is_float())
    }

    /// Whether no size of `dims` has to wait for the run to stretch to `target`.
    fn stretches(&self, dims: &[Dim], target: &[Dim]) -> bool {
        Evident::stretches(Shape::of(dims.to_vec()), &Shape::of(target.to_vec()), &self.known.facts)
    }

    /// Whether `inputs` broadcast to the output by cg's rule.
    fn broadcasts(&self, inputs: &[ValueId]) -> bool {
        let stretches =
            |&input: &ValueId| Some(self.stretches(&self.known.shape(input)?, &self.known.shape(self.output())?));
        inputs.iter().all(|input| stretches(input) == Some(true))
    }

    /// An axis of the first input, counted from the front.
    pub fn position(&self, axis: i64) -> Option<usize> {
        let rank = self.known.rank(self.input(0)?)? as i64;
        (-rank..rank).contains(&axis).then(|| axis.rem_euclid(rank) as usize)
    }

    /// `None` if an axis is there twice.
    fn positions(&self, axes: &[i64]) -> Option<Vec<usize>> {
        let positions: Vec<usize> = axes.iter().map(|&axis| self.position(axis)).collect::<Option<_>>()?;
        (positions.iter().collect::<HashSet<_>>().len() == axes.len()).then_some(positions)
    }

    pub fn is_last(&self, axis: i64) -> bool {
        self.position(axis).is_some() && self.position(axis) == self.position(-1)
    }
}
