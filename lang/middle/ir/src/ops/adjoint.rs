//! The transpose of a primitive in an operand that it is linear in. It takes a cotangent of the primitive's output back
//! to that operand. That of a product treats zeros as [`OrZero`] does.
//! (cotangent, the inputs of `of` with that operand's shape in its place…)

use super::{BinaryOp, OrZero, Reduce, Reduction, ShapeOf, Subscript, SwapAxes, TakeAlongAxis};
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Adjoint {
    pub of: Box<Primitive>,
    pub operand: usize,
}

impl Operation for Adjoint {
    fn name(&self) -> String {
        format!("adjoint_{}_of_{}", self.operand, self.of.name())
    }

    fn settings(&self) -> Vec<String> {
        self.of.settings()
    }

    fn shape(&self, inputs: &[Input], _: &mut dyn Solver) -> Fit<Shape> {
        Ok(inputs[1 + self.operand].sizes())
    }

    fn effects(&self, _: &Site) -> Effects {
        Effects::Guarded
    }

    /// The primitive's output, weighed by its cotangent, is one multilinear form, and each adjoint is a derivative of it.
    fn pull_back(&self, back: &mut Pullback) {
        let (&given, operands) = back.inputs.split_first().expect("an adjoint takes a cotangent");
        let mut filled = operands.to_vec();
        filled[self.operand] = back.cotangent;
        let forward =
            if self.of.is_product() { Primitive::OrZero(OrZero(self.of.clone())) } else { (*self.of).clone() };
        back.give(given, |back| back.build.like(forward, filled.clone(), given));
        for (other, &input) in operands.iter().enumerate().filter(|(other, _)| self.of.is_differentiable(*other)) {
            back.give(input, |back| back.adjoint(&self.of, &filled, other, given));
        }
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let (cotangent, shape) = (batch.inputs[0], batch.inputs[1 + self.operand]);
        if shape.varies {
            return None;
        }
        match (&*self.of, batch.inputs.get(2 - self.operand.min(1)), batch.output.shape.rank()) {
            // Each example's gradient of a matrix that met a vector is an outer product.
            (Primitive::MatMul, Some(other), Some(2)) if other.rank == Some(1) => {
                let axes = if self.operand == 0 { [-1, -2] } else { [-2, -1] };
                let factors =
                    [batch.build.unsqueeze(cotangent.value, axes[0]), batch.build.unsqueeze(other.value, axes[1])];
                batch.give(Primitive::Binary(BinaryOp::MulOrZero), factors.into())
            }
            (Primitive::MatMul, Some(other), _) if self.operand == 0 && !other.varies && other.rank? <= 2 => {
                let inputs = vec![cotangent.value, batch.shape(shape.value), other.value];
                batch.give(batch.primitive.clone(), inputs)
            }
            (Primitive::TakeAlongAxis(TakeAlongAxis { axis }), ..) => {
                let of = Primitive::TakeAlongAxis(TakeAlongAxis { axis: Batch::axis(*axis) }).into();
                let inputs = vec![batch.stretched(0), batch.shape(shape.value), batch.stretched(2)];
                batch.give(Primitive::Adjoint(Adjoint { of, operand: 0 }), inputs)
            }
            (Primitive::Windowed(_), ..) => Some(Batched::OneByOne),
            _ => Some(Batched::Decomposed),
        }
    }

    fn is_differentiable(&self, input: usize) -> bool {
        input == 0 || self.of.is_differentiable(input - 1)
    }

    /// As much work as what it transposes, whose output has the shape of the cotangent.
    fn flops(&self, inputs: &[Vec<usize>], output: &[usize]) -> f64 {
        let mut forward = inputs[1..].to_vec();
        forward[self.operand] = output.to_vec();
        self.of.flops(&forward, &inputs[0])
    }

    fn decompose(&self, build: &mut Builder, inputs: &[ValueId], output: &TensorType) -> Option<ValueId> {
        let (cotangent, shape, rank) = (inputs[0], inputs[1 + self.operand], output.shape.rank()?);
        match &*self.of {
            Primitive::Reduce(reduce) => spread(build, reduce, cotangent, shape, output),
            Primitive::MatMul => Some(self.of_factor(build, cotangent, inputs[2 - self.operand], shape, rank)),
            Primitive::Pad => {
                let slice = |axis| [build.at(inputs[2], axis), build.at(shape, axis), build.integer(1)];
                let slices: Vec<ValueId> = (0..rank).flat_map(slice).collect();
                Some(build.part(cotangent, vec![Subscript::Slice; rank], &slices))
            }
            _ => None,
        }
    }
}

impl Adjoint {
    /// The cotangent of one factor of a matrix product. That factor has this shape and rank.
    fn of_factor(
        &self,
        build: &mut Builder,
        cotangent: ValueId,
        other: ValueId,
        shape: ValueId,
        rank: usize,
    ) -> ValueId {
        let (is_left, mut factors) = (self.operand == 0, [cotangent, other]);
        let [own_axis, other_axis] = if is_left { [-2, -1] } else { [-1, -2] };
        let other_is_vector = build.extents(other).0.len() == 1;
        // A vector counts as a matrix, and the product then has its axis of size 1 too.
        for axis in [-1, -2] {
            if (axis == own_axis && rank == 1) || (axis == other_axis && other_is_vector) {
                factors[0] = build.unsqueeze(factors[0], axis);
            }
        }
        if other_is_vector {
            factors[1] = build.unsqueeze(other, other_axis);
        }
        // If a whole batch shares the factor, one deep product sums over it.
        let is_shared = !is_left && rank <= 2;
        if is_shared {
            factors = factors.map(|x| as_matrix(build, x));
        }
        factors[1] = build.apply(Primitive::SwapAxes(SwapAxes(-1, -2)), &[factors[1]]);
        factors.rotate_left(self.operand);
        let product = build.apply(Primitive::OrZero(OrZero(self.of.clone())), &factors);
        build.apply(if is_shared { Primitive::Reshape } else { Primitive::SumTo }, &[product, shape])
    }
}

/// Merges all the axes but the last.
fn as_matrix(build: &mut Builder, x: ValueId) -> ValueId {
    let leading = Primitive::Shape(ShapeOf { skip_front: 0, skip_back: 1 });
    let leading = build.unranked(leading, vec![x], cg_types::Storage::I64);
    let sizes = [build.reduce(Reduction::Prod, leading, vec![0], false), build.size(x, -1)];
    let shape = build.vector(&sizes);
    build.apply(Primitive::Reshape, &[x, shape])
}

/// Takes the cotangent of a sum or a mean back to its operand, which has this shape.
fn spread(
    build: &mut Builder,
    of: &Reduce,
    cotangent: ValueId,
    shape: ValueId,
    output: &TensorType,
) -> Option<ValueId> {
    let mut sizes: Vec<ValueId> = (0..output.shape.0.len()).map(|axis| build.at(shape, axis)).collect();
    let axes = positions(&output.shape, of.axes.as_deref())?.into_iter();
    let reduced: Vec<ValueId> = axes.map(|axis| std::mem::replace(&mut sizes[axis], build.integer(1))).collect();
    let mut x = cotangent;
    if of.kind == Reduction::Mean {
        let count = build.product(&reduced);
        let [total, count] = [x, count].map(|it| build.cast(it, output.storage.wide()));
        let share = build.binary(BinaryOp::Div, total, count);
        x = build.cast(share, output.storage.clone());
    }
    if !build.extents(cotangent).is_scalar() {
        let kept = build.vector(&sizes);
        x = build.apply(Primitive::Reshape, &[x, kept]);
    }
    Some(build.apply(Primitive::Broadcast, &[x, shape]))
}
