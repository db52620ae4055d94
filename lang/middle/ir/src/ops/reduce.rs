//! Reduces some axes, or all of them where `axes` is `None`. (x)

use Reduction::*;

use super::{BinaryOp, Cofactors};
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    pub kind: Reduction,
    pub axes: Option<Vec<i64>>,
    pub keepdims: bool,
}

/// `Max`, `Min`, `ArgMax` and `ArgMin` of nothing are errors, and NaN wins in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Mean,
    Prod,
    Max,
    Min,
    Any,
    All,
    /// The `i64` position of the first greatest, along one axis or in the flattened tensor.
    ArgMax,
    ArgMin,
}

impl Operation for Reduce {
    fn name(&self) -> String {
        variant(&self.kind)
    }

    fn settings(&self) -> Vec<String> {
        self.axes.iter().map(|axes| format!("axis = {axes:?}")).chain(flag("keepdims", self.keepdims)).collect()
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        let x = &inputs[0].shape;
        let reduced: Vec<usize> = match &self.axes {
            Some(axes) => axes.iter().map(|&axis| position(x, axis, solver)).collect::<Fit<_>>()?,
            None => (0..x.0.len()).collect(),
        };
        if matches!(self.kind, Max | Min | ArgMax | ArgMin) {
            let message = format_args!("`{{op}}` of no elements has no value: {x} is empty where it is reduced");
            for size in reduced.iter().map(|&position| x.permuted(&[position]).count()) {
                let is_filled = Condition::new(size.clone(), Relation::Ge, 1.into());
                solver.require(is_filled, Code::EmptyReduction, &[(0, &size)], message)?;
            }
        }
        let extent = |(position, extent): (usize, &Extent)| match extent {
            _ if !reduced.contains(&position) => Some(extent.clone()),
            Extent::Dim(_) => self.keepdims.then(|| Extent::Dim(1.into())),
            Extent::Run(_) => self.keepdims.then(Extent::wildcard),
        };
        Ok(Shape(x.0.iter().enumerate().filter_map(extent).collect()))
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        let x = fold.input(0).filter(|x| !x.is_float)?;
        let (op, neutral) = match self.kind {
            Sum => (BinaryOp::Add, Entry::Whole(0.into())),
            Prod => (BinaryOp::Mul, Entry::Whole(1.into())),
            Any => (BinaryOp::Or, Entry::Bool(false)),
            All => (BinaryOp::And, Entry::Bool(true)),
            Max => (BinaryOp::Maximum, Entry::Unknown),
            Min => (BinaryOp::Minimum, Entry::Unknown),
            Mean | ArgMax | ArgMin => return None,
        };
        let is_reduced = |position| {
            self.axes.as_ref().is_none_or(|axes| axes.iter().any(|&axis| x.shape().position(axis) == Some(position)))
        };
        let steps = |reduced: bool| {
            let steps = x.steps().into_iter().enumerate().filter(|(position, _)| is_reduced(*position) == reduced);
            offsets(&steps.map(|(_, steps)| steps).collect::<Vec<_>>())
        };
        let terms = steps(true);
        let total = |start: usize| {
            let terms = terms.iter().map(|offset| x.entries[start + offset].clone());
            terms.reduce(|a, b| Entry::binary(op, &a, &b, false, fold.facts)).unwrap_or(neutral.clone())
        };
        Some(steps(false).into_iter().map(total).collect())
    }

    fn effects(&self, site: &Site) -> Effects {
        Effects::none_if(site.fits())
    }

    fn pull_back(&self, back: &mut Pullback) {
        let (x, sum) = (back.inputs[0], Primitive::Reduce(Reduce { kind: Sum, ..self.clone() }));
        let spread = |back: &mut Pullback, result| back.adjoint(&sum, &[x], 0, result);
        match self.kind {
            Sum | Mean => back.multilinear(&Primitive::Reduce(self.clone()), &[x]),
            Prod => back.give(x, |back| {
                let others = back.build.like(Primitive::Cofactors(Cofactors { axes: self.axes.clone() }), vec![x], x);
                let cotangent = spread(back, back.cotangent);
                back.build.times(cotangent, others)
            }),
            // Ties share equally.
            Max | Min => back.give(x, |back| {
                let (extreme, storage) = (spread(back, back.output), back.build.storage(x));
                let is_extreme = back.build.binary(BinaryOp::Eq, x, extreme);
                let ones = back.build.cast(is_extreme, storage.wide());
                let cotangent = back.build.cast(back.cotangent, storage.wide());
                let count = back.build.like(sum.clone(), vec![ones], cotangent);
                let share = back.build.over(cotangent, count);
                let share = back.build.cast(share, storage);
                let shares = spread(back, share);
                back.build.masked(shares, is_extreme, true)
            }),
            Any | All | ArgMax | ArgMin => {}
        }
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let axes: Vec<i64> = match &self.axes {
            Some(axes) => axes.iter().copied().map(Batch::axis).collect(),
            None => (1..=batch.inputs[0].rank? as i64).collect(),
        };
        if axes.is_empty() || matches!(self.kind, ArgMax | ArgMin) && axes.len() > 1 {
            return Some(Batched::OneByOne);
        }
        batch.unary(Primitive::Reduce(Reduce { axes: Some(axes), ..self.clone() }))
    }

    fn gradient_barrier(&self) -> Option<&'static str> {
        match self.kind {
            ArgMax => Some("`argmax`"),
            ArgMin => Some("`argmin`"),
            Sum | Mean | Prod | Max | Min | Any | All => None,
        }
    }
}
