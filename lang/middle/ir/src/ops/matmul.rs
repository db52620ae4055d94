//! NumPy's `@`, for vectors and batches too. (a, b)

use super::{Subscript, Transpose};
use crate::rules::*;

pub struct MatMul;

impl Operation for MatMul {
    fn name(&self) -> String {
        "matmul".into()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let (a, b) = (&inputs[0].shape, &inputs[1].shape);
        let needed = format_args!("a vector, a matrix, or a batch of matrices");
        let [outer @ .., Extent::Dim(columns)] = &a.0[..] else { return Err(solver.reject(Flaw::Rank(0), needed)) };
        let (batch, rows, last) = match &b.0[..] {
            [Extent::Dim(rows)] => (&[][..], rows, None),
            [batch @ .., Extent::Dim(rows), last @ Extent::Dim(_)] => (batch, rows, Some(last)),
            _ => return Err(solver.reject(Flaw::Rank(1), needed)),
        };
        let message = format_args!("`{{op}}` cannot multiply {a} by {b}: the inner sizes are {{left}} and {{right}}");
        solver.equate((0, columns), (1, rows), message)?;
        let mut shape = match outer {
            // With no batch on the right, the left may be a vector, a matrix or a batch alike.
            _ if batch.is_empty() => Shape::new(outer.to_vec()),
            [] => Shape::new(batch.to_vec()),
            [own_batch @ .., own_rows @ Extent::Dim(_)] => {
                let mut shape = broadcast(inputs, &[(0, own_batch), (1, batch)], solver)?;
                shape.0.push(own_rows.clone());
                shape
            }
            _ => return Err(solver.reject(Flaw::Rank(0), format_args!("a matrix, or a batch of them, before a batch"))),
        };
        shape.0.extend(last.cloned());
        Ok(shape)
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::none_if(site.fits())
    }

    fn pull_back(&self, back: &mut Pullback) {
        back.multilinear(&Primitive::MatMul, back.inputs);
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let [a, b] = *batch.inputs else { unreachable!("a product has two factors") };
        let product = batch.primitive.clone();
        // With a shared matrix or vector, the whole batch is one product.
        match b.rank? {
            ..=2 if !b.varies => return batch.give(product, vec![a.value, b.value]),
            1 if !a.varies && a.rank? <= 2 => {
                let turned = batch.build.apply(Primitive::Transpose(Transpose(None)), &[a.value]);
                return batch.give(product, vec![b.value, turned]);
            }
            _ => {}
        }
        let (ranks, mut factors) = ([a.rank?, b.rank?], Vec::new());
        for (factor, own, axis) in [(a, ranks[0], -2), (b, ranks[1], -1)] {
            let matrix = if own == 1 { batch.build.unsqueeze(factor.value, axis) } else { factor.value };
            let missing = if factor.varies { ranks[0].max(ranks[1]).max(2) - own.max(2) } else { 0 };
            factors.push(batch.widened(matrix, missing));
        }
        let (matrices, zero) = (batch.build.apply(product, &factors), batch.build.integer(0));
        let kept = ranks.map(|rank| if rank == 1 { Subscript::At } else { Subscript::Whole });
        let dropped = vec![zero; ranks.iter().filter(|&&rank| rank == 1).count()];
        Some(Batched::Each(batch.build.part(matrices, [&[Subscript::Rest], &kept[..]].concat(), &dropped)))
    }

    fn is_product(&self) -> bool {
        true
    }

    fn flops(&self, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
        2.0 * elements(output) * inputs[0].last().map_or(1.0, |&depth| depth as f64)
    }
}
