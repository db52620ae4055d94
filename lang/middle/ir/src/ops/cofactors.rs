//! For each element, the product of the others along `axes`, differentiated once in each direction.
//! (x, directions of the same shape…)

use super::BinaryOp::{Add, Mul};
use super::{Reduction, Stack, Subscript, Transpose};
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cofactors {
    pub axes: Option<Vec<i64>>,
}

impl Operation for Cofactors {
    fn name(&self) -> String {
        "cofactors".into()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::Guarded
    }

    /// It is a derivative of the product, and so is symmetric in its directions and its own output.
    fn pull_back(&self, back: &mut Pullback) {
        for (position, &input) in back.inputs.iter().enumerate() {
            back.give(input, |back| {
                let mut inputs = back.inputs.to_vec();
                if position > 0 {
                    inputs.remove(position);
                }
                inputs.push(back.cotangent);
                back.build.like(Primitive::Cofactors(self.clone()), inputs, input)
            });
        }
    }

    fn batch(&self, _: &mut Batch) -> Option<Batched> {
        Some(Batched::OneByOne)
    }

    /// The product of the factors before each element, times that of those after it. Nothing is divided.
    fn decompose(&self, build: &mut Builder, inputs: &[ValueId], output: &TensorType) -> Option<ValueId> {
        let axes = positions(&output.shape, self.axes.as_deref())?;
        let others = (0..output.shape.0.len()).filter(|axis| !axes.contains(axis));
        let order: Vec<usize> = axes.iter().copied().chain(others).collect();
        let sizes: Vec<ValueId> = order.iter().map(|&axis| build.size(inputs[0], axis as i64)).collect();
        let [rows, columns] = [&sizes[..axes.len()], &sizes[axes.len()..]].map(|sizes| build.product(sizes));
        let (arranged, flat, order) = (build.vector(&sizes), build.vector(&[rows, columns]), Transpose(Some(order)));
        let matrix = |&x: &ValueId| {
            let x = build.cast(x, output.storage.wide());
            let x = build.apply(Primitive::Transpose(order.clone()), &[x]);
            build.apply(Primitive::Reshape, &[x, flat])
        };
        let matrices: Vec<ValueId> = inputs.iter().map(matrix).collect();
        let reversed: Vec<ValueId> = matrices.iter().map(|&matrix| build.flipped(matrix, 0, rows)).collect();
        let [before, after] = [matrices, reversed].map(|it| running_products(build, &it, rows, columns));

        // Reversing the sets pairs each with its complement.
        let (sets, after) = (build.size(after, 1), build.flipped(after, 0, rows));
        let after = build.flipped(after, 1, sets);
        let terms = build.binary(Mul, before, after);
        let total = build.reduce(Reduction::Sum, terms, vec![1], false);
        let total = build.apply(Primitive::Reshape, &[total, arranged]);
        let total = build.apply(Primitive::Transpose(order.inverse()), &[total]);
        Some(build.cast(total, output.storage.clone()))
    }
}

/// `[rows, sets, columns]`: the product of the rows before each, differentiated in each set of directions. A set is a
/// bit mask. The first of `matrices` holds the factors, and the others the directions.
fn running_products(build: &mut Builder, matrices: &[ValueId], rows: ValueId, columns: ValueId) -> ValueId {
    let (stack, sets) = (Primitive::Stack(Stack { axis: 0 }), 1 << (matrices.len() - 1));
    let row = build.vector(&[columns]);
    let start = |set: usize| {
        let number = build.number(if set == 0 { 1.0 } else { 0.0 }, matrices[0]);
        build.apply(Primitive::Broadcast, &[number, row])
    };
    let first: Vec<ValueId> = (0..sets).map(start).collect();
    let first = build.apply(stack.clone(), &first);
    let empty = build.empty_list(Builder::list_of(build.type_of(first).clone()));
    let [last, all] = build.fold(rows, [first, empty], |build, step, [products, all]| {
        let term = |build: &mut Builder, set: usize, matrix: ValueId| {
            let (product, row) = (build.at(products, set), build.part(matrix, vec![Subscript::At], &[step]));
            build.binary(Mul, product, row)
        };
        let next = |set: usize| {
            let mut sum = term(build, set, matrices[0]);
            for (bit, &direction) in matrices[1..].iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1) {
                let moved = term(build, set ^ 1 << bit, direction);
                sum = build.binary(Add, sum, moved);
            }
            sum
        };
        let next: Vec<ValueId> = (0..sets).map(next).collect();
        [build.apply(stack.clone(), &next), build.append(all, products)]
    });
    // With no rows, `last` keeps the list from being empty.
    let (all, zero) = (build.append(all, last), build.integer(0));
    let all = build.unranked(stack, vec![all], build.storage(first));
    build.slice(all, 0, zero, rows)
}
