//! The reverse of a branch, which is a branch, and of a loop, which is a loop that counts down.

use std::collections::BTreeMap;
use std::mem;

use cg_ir::{BinaryOp, Block, Check, Node, Op, ValueId, with_stack};
use cg_types::{Storage, Type};

use super::tape::{self, Tapes};
use super::{Cell, Derived, Reverse};
use crate::derivative::cell::cotangent_type;
use crate::derivative::tangent;

/// The cotangents of cells of a block's results, by the result's position and the cell's slots.
type Seeds = [(usize, Cell, ValueId)];

impl Reverse<'_> {
    pub(super) fn branch(&mut self, node: &mut Node) -> Derived<()> {
        let captured = self.activity.captured(node);
        let mut seeds = Vec::new();
        for (position, &value) in node.outputs.iter().enumerate() {
            seeds.extend(self.take_all(value).into_iter().map(|(slots, it)| (position, Cell { value, slots }, it)));
        }
        let earlier: BTreeMap<_, _> = captured.iter().filter_map(|cell| self.cotangents.remove_entry(cell)).collect();
        let zeros: Vec<ValueId> = captured.iter().map(|cell| self.zeros_before(cell)).collect();

        let Op::If { then, otherwise } = &mut node.op else { unreachable!("a branch is an `If`") };
        let mut reversed = |arm: &mut Block| {
            let (nodes, gathered) = self.block(arm, &seeds, earlier.clone())?;
            let results = captured.iter().zip(&zeros).map(|(cell, zero)| *gathered.get(cell).unwrap_or(zero));
            Derived::Ok(Block { parameters: Vec::new(), nodes, results: results.collect() })
        };
        let (mut back_then, mut back_otherwise) = (reversed(then)?, reversed(otherwise)?);
        node.outputs.extend(tape::hand_on(self.build, then, otherwise, &mut back_then));
        node.outputs.extend(tape::hand_on(self.build, otherwise, then, &mut back_otherwise));

        let outputs: Vec<ValueId> = captured.iter().map(|cell| self.define_cotangent(cell)).collect();
        self.build.push(Op::If { then: back_then, otherwise: back_otherwise }, node.inputs.clone(), outputs.clone());
        self.cotangents.extend(captured.into_iter().zip(outputs));
        Ok(())
    }

    /// It carries the cotangents of what the loop carries, and of what the loop reads from outside.
    pub(super) fn repetition(&mut self, node: &mut Node) -> Derived<()> {
        let (activity, count) = (self.activity, node.outputs.len());
        let captured = activity.captured(node);
        let initial = node.inputs[node.inputs.len() - count..].to_vec();
        let (Op::For { body } | Op::While { body, .. }) = &mut node.op else { unreachable!("a loop has a body") };

        let (mut carried, mut starts) = (Vec::new(), Vec::new());
        for (position, &parameter) in body.parameters[body.parameters.len() - count..].iter().enumerate() {
            for cell in activity.cells(parameter) {
                let end = cell.of(node.outputs[position]);
                starts.push(self.cotangents.remove(&end).unwrap_or_else(|| {
                    self.build.within(&mut self.around.after, |build| tangent::zeros(build, end.value, &end.slots))
                }));
                carried.push((position, cell.clone(), self.define_cotangent(cell)));
            }
        }
        let totals: Vec<ValueId> = captured.iter().map(|cell| self.define_cotangent(cell)).collect();
        for cell in &captured {
            starts.push(self.cotangents.remove(cell).unwrap_or_else(|| self.zeros_before(cell)));
        }

        let (nodes, gathered) = self.block(body, &carried, captured.iter().cloned().zip(totals.clone()).collect())?;
        let step = self.build.define(Type::scalar(Storage::I64));
        let parameters = [step].into_iter().chain(carried.iter().map(|(.., it)| *it)).chain(totals).collect();
        let mut backward = Block { parameters, nodes, results: Vec::new() };
        let mut first = Vec::new();
        for (position, cell, _) in &carried {
            let zeros = || self.build.within(&mut first, |build| tangent::zeros(build, cell.value, &cell.slots));
            backward.results.push(gathered.get(cell).copied().unwrap_or_else(zeros));
            self.require_steady_shape(cell, body.results[*position], &mut first, &mut body.nodes);
        }
        body.nodes.splice(..0, first);
        backward.results.extend(captured.iter().map(|cell| gathered[cell]));

        let steps = Tapes { build: self.build, before: &mut self.around.before, node }.record(&mut backward);
        let back = self.build.integer(-1);
        let last = self.build.binary(BinaryOp::Add, steps, back);
        let outputs: Vec<ValueId> = backward.parameters[1..].iter().map(|&it| self.build.define_like(it)).collect();
        self.build.push(Op::For { body: backward }, [vec![last, back, back], starts].concat(), outputs.clone());
        self.cotangents.extend(captured.into_iter().zip(outputs[carried.len()..].iter().copied()));
        for ((position, cell, _), output) in carried.into_iter().zip(outputs) {
            self.give(&cell.of(initial[position]), |_| output);
        }
        Ok(())
    }

    /// The reverse of a block's nodes, and the cotangents that there are after it, given those that there are before.
    fn block(
        &mut self,
        block: &mut Block,
        seeds: &Seeds,
        cotangents: BTreeMap<Cell, ValueId>,
    ) -> Derived<(Vec<Node>, BTreeMap<Cell, ValueId>)> {
        let outer = (self.build.take_nodes(), mem::replace(&mut self.cotangents, cotangents));
        for (position, cell, cotangent) in seeds {
            self.give(&cell.of(block.results[*position]), |_| *cotangent);
        }
        with_stack(|| self.sweep(&mut block.nodes))?;
        Ok((self.build.swap_nodes(outer.0), mem::replace(&mut self.cotangents, outer.1)))
    }

    fn define_cotangent(&mut self, cell: &Cell) -> ValueId {
        self.build.define(cotangent_type(self.build.type_of(cell.value), &cell.slots))
    }

    /// Checks that a step leaves a carried tensor with the shape that it had, where its type does not say so.
    fn require_steady_shape(&mut self, cell: &Cell, next: ValueId, first: &mut Vec<Node>, last: &mut Vec<Node>) {
        let ty = cotangent_type(self.build.type_of(cell.value), &cell.slots);
        if ty.as_tensor().is_some_and(|tensor| tensor.shape.vars().any(|size| size.name.is_none())) {
            let mut shape = |nodes: &mut Vec<Node>, value| {
                self.build.within(nodes, |build| {
                    let tensor = cell.slots.iter().fold(value, |record, &index| build.slot(record, index));
                    build.shape(tensor)
                })
            };
            let shapes = vec![shape(first, cell.value), shape(last, next)];
            self.build.within(last, |build| build.push(Op::Check(Check::Steady), shapes, Vec::new()));
        }
    }
}
