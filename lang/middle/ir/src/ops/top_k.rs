//! The first `k` positions of a descending sort of the last axis. (x, k)

use crate::rules::*;

pub struct TopK;

impl Operation for TopK {
    fn name(&self) -> String {
        "top_k".into()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let (x, k) = (&inputs[0].shape, inputs[1].size());
        let Some(Extent::Dim(size)) = x.0.last() else {
            return Err(solver.reject(Flaw::Rank(0), format_args!("a tensor with a last axis")));
        };
        let message = format_args!("`{{op}}` is asked for {{left}} elements, but the last axis has only {{right}}");
        let fits = Condition::new(k.clone(), Relation::Le, size.clone());
        solver.require(fits, Code::IndexOutOfBounds, &[(0, size)], message)?;
        Ok(x.resized(x.0.len() - 1, k))
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::MayFail
    }

    fn pull_back(&self, _: &mut Pullback) {}

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        batch.unary(Primitive::TopK)
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        Some("taking the indices of `top_k`")
    }
}
