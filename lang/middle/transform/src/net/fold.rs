//! Results that are known at once: constants, by cg's own kernels, and what follows from sizes, by each primitive's rule.

use cg_ir::rules::{Entry, Fold, Small};
use cg_ir::{BinaryOp, Primitive, ops};
use cg_tensor::Tensor;
use cg_types::{DType, Dim, Shape};

use super::{Net, SMALL, Wire, sizes};

/// Arithmetic with a constant past this may be meant to wrap, which dims do not.
const MODEST: u64 = 1 << 24;

impl Net {
    pub fn folded(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType) -> Option<Wire> {
        let (x, shape) = (inputs[0], || Shape::of(self.shape(inputs[0])));
        match primitive {
            Primitive::Shape(ops::ShapeOf { skip_front, skip_back }) => {
                Some(self.vector(&shape().between(*skip_front, *skip_back)?.dims()?))
            }
            Primitive::Size(ops::SizeOf { axis }) => Some(self.scalar(&self.shape(x)[shape().position(*axis)?])),
            Primitive::Iota if self.item(x)? > SMALL as f64 => None,
            _ if !inputs.iter().all(|&input| self.is_known(input)) => None,
            _ => match inputs.iter().map(|&input| self.constant(input)).collect() {
                Some(tensors) => self.evaluated(primitive, inputs, tensors, dtype),
                None => self.propagated(primitive, inputs, dtype),
            },
        }
    }

    /// Whether it only reads sizes, or puts them together as a shape, which `@nofold` does not keep.
    pub(super) fn only_gathers_sizes(&self, primitive: &Primitive, inputs: &[Wire]) -> bool {
        match primitive {
            Primitive::Shape(_) | Primitive::Size(_) => true,
            Primitive::Stack(_) | Primitive::Concat(_) => inputs.iter().all(|&it| self.followed(it).is_some()),
            _ => false,
        }
    }

    fn evaluated(&self, primitive: &Primitive, inputs: &[Wire], tensors: Vec<Tensor>, dtype: DType) -> Option<Wire> {
        let largest = tensors.iter().map(Tensor::len).fold(SMALL, usize::max);
        // One weight may decide a condition, but is otherwise left for the runtime to fold.
        let decides = dtype == DType::Bool && tensors.iter().all(|tensor| tensor.len() == 1);
        if !decides && inputs.iter().any(|&input| self.is_weight(input)) {
            return None;
        }
        let result = (self.evaluate)(primitive, tensors, dtype)?;
        (result.len() <= largest || matches!(primitive, Primitive::Random(_))).then(|| self.literal(result))
    }

    fn propagated(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType) -> Option<Wire> {
        let can_follow = |dim: &Dim| match primitive {
            Primitive::Binary(op) if op.relation().is_some() => sizes::is_worth_a_proof(dim),
            Primitive::Binary(BinaryOp::Minimum | BinaryOp::Maximum) => true,
            Primitive::Binary(BinaryOp::Pow | BinaryOp::ShiftLeft) => false,
            Primitive::Binary(_) => dim.as_constant().is_none_or(|value| value.unsigned_abs() <= MODEST),
            _ => true,
        };
        let small = |&wire: &Wire| {
            let entries = match self.constant(wire).filter(|_| wire.dtype == DType::Bool) {
                Some(truths) => truths.numbers().map(|truth| Entry::Bool(truth.to_f64() != 0.0)).collect(),
                None => {
                    self.followed(wire).filter(|it| it.iter().all(can_follow))?.into_iter().map(Entry::Whole).collect()
                }
            };
            Some(Small::new(&Shape::of(self.shape(wire)), Some(entries), false))
        };
        let smalls: Vec<Option<Small>> = inputs.iter().map(small).collect::<Option<_>>()?;
        let sizes = Small::sizes_of(&Shape::of(self.infer(primitive, inputs)?))?;
        let entries = self.with_facts(|facts| Fold { inputs: &smalls, sizes: &sizes, facts }.apply(primitive))?;
        let dim = |entry: &Entry| entry.as_dim().filter(|dim| dim.fault().is_none()).cloned();
        let truth = |entry: &Entry| if let Entry::Bool(truth) = entry { Some(*truth) } else { None };
        match dtype {
            DType::I64 => Some(self.sizes(&sizes, &entries.iter().map(dim).collect::<Option<Vec<_>>>()?)),
            DType::Bool => {
                let truths = entries.iter().map(truth).collect::<Option<Vec<_>>>()?;
                Some(self.literal(Tensor::from_slice(&sizes, &truths).ok()?))
            }
            _ => None,
        }
    }
}
