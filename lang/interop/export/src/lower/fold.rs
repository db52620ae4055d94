//! Results that are known at once: constants, by cg's own kernels, and integers that follow from sizes.

use cg_ir::{BinaryOp, Primitive, Reduction, UnaryOp, ops};
use cg_kernels::{Inputs, Tensor};
use cg_types::{DType, Dim};

use crate::net::{FOLLOWED, Net, SMALL, Wire};

/// Arithmetic with a constant past this may be meant to wrap, which dims do not.
const MODEST: u64 = 1 << 24;

impl Net {
    pub fn folded(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType) -> Option<Wire> {
        self.computed_now(primitive, inputs, dtype).or_else(|| self.followed_through(primitive, inputs))
    }

    /// Whether it only reads sizes, or puts them together as a shape, which `@nofold` does not keep.
    pub(super) fn only_gathers_sizes(&self, primitive: &Primitive, inputs: &[Wire]) -> bool {
        match primitive {
            Primitive::Shape(_) | Primitive::Size(_) => true,
            Primitive::Stack(_) | Primitive::Concat(_) => inputs.iter().all(|&it| self.followed(it).is_some()),
            _ => false,
        }
    }

    fn computed_now(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType) -> Option<Wire> {
        let tensors: Inputs = inputs.iter().map(|&input| self.constant(input)).collect::<Option<_>>()?;
        let largest = tensors.iter().map(Tensor::len).fold(SMALL, usize::max);
        // One weight may decide a condition, but is otherwise left for the runtime to fold.
        let decides = dtype == DType::Bool && tensors.iter().all(|tensor| tensor.len() == 1);
        let is_long_range = *primitive == Primitive::Iota && self.item(inputs[0])? > SMALL as f64;
        if is_long_range || (!decides && inputs.iter().any(|&input| self.is_weight(input))) {
            return None;
        }
        let result = cg_kernels::run(&self.context, primitive, tensors, dtype).ok()?;
        (result.len() <= largest || matches!(primitive, Primitive::Random(_))).then(|| self.literal(result))
    }

    fn followed_through(&self, primitive: &Primitive, inputs: &[Wire]) -> Option<Wire> {
        let x = *inputs.first()?;
        match primitive {
            Primitive::Reshape
            | Primitive::Transpose(_)
            | Primitive::SwapAxes(_)
            | Primitive::Broadcast
            | Primitive::Index(_)
            | Primitive::TakeAlongAxis(_) => self.moved(primitive, inputs, |position| position == 0),
            Primitive::Update(_) => self.moved(primitive, inputs, |position| position <= 1),
            Primitive::Select => self.moved(primitive, inputs, |position| position > 0),
            Primitive::Concat(_) | Primitive::Stack(_) => self.moved(primitive, inputs, |_| true),
            Primitive::Binary(op) => self.followed_binary(*op, x, inputs[1]),
            Primitive::Unary(UnaryOp::Neg) => self.followed_binary(BinaryOp::Sub, self.scalar(&Dim::from(0)), x),
            Primitive::Reduce(ops::Reduce { kind: kind @ (Reduction::Sum | Reduction::Prod), keepdims, .. })
                if x.rank == 1 =>
            {
                let combine = |a, b| if *kind == Reduction::Sum { a + b } else { a * b };
                let total: Dim = self.followed(x)?.into_iter().reduce(combine)?;
                total.fault().is_none().then(|| self.sizes(&[1][..usize::from(*keepdims)], &[total]))
            }
            _ => None,
        }
    }

    /// For a primitive that only moves the elements of some operands: its kernel moves their numbers in a table.
    fn moved(&self, primitive: &Primitive, inputs: &[Wire], is_operand: impl Fn(usize) -> bool) -> Option<Wire> {
        let (mut table, mut tensors) = (Vec::new(), Inputs::new());
        for (position, &input) in inputs.iter().enumerate() {
            if !is_operand(position) {
                tensors.push(self.constant(input)?);
                continue;
            }
            let first = table.len() as i64;
            table.extend(self.followed(input)?);
            let numbers = Vec::from_iter(first..table.len() as i64);
            tensors.push(Tensor::from_slice(&self.fixed_shape(input)?, &numbers).ok()?);
        }
        let moved =
            cg_kernels::run(&self.context, primitive, tensors, DType::I64).ok().filter(|it| it.len() <= FOLLOWED)?;
        let dims: Vec<Dim> = moved.to_vec::<i64>().into_iter().map(|number| table[number as usize].clone()).collect();
        Some(self.sizes(moved.shape(), &dims))
    }

    fn followed_binary(&self, op: BinaryOp, a: Wire, b: Wire) -> Option<Wire> {
        let (left, right) = (self.followed(a)?, self.followed(b)?);
        let shape = match (self.fixed_shape(a)?, self.fixed_shape(b)?) {
            (own, other) if own == other || (right.len() == 1 && b.rank <= a.rank) => own,
            (_, other) if left.len() == 1 && a.rank <= b.rank => other,
            _ => return None,
        };
        let pairs = left.iter().cycle().zip(right.iter().cycle()).take(shape.iter().product());
        if let Some(relation) = op.relation() {
            let truths = pairs.map(|(a, b)| self.decide(a, relation, b)).collect::<Option<Vec<bool>>>()?;
            return Some(self.literal(Tensor::from_slice(&shape, &truths).ok()?));
        }
        let is_modest = |dim: &Dim| dim.as_constant().is_none_or(|value| value.unsigned_abs() <= MODEST);
        let apply = |(a, b): (&Dim, &Dim)| {
            let result = match op {
                BinaryOp::Minimum => a.minimum(b),
                BinaryOp::Maximum => a.maximum(b),
                _ if !is_modest(a) || !is_modest(b) => return None,
                BinaryOp::Add => a + b,
                BinaryOp::Sub => a - b,
                BinaryOp::Mul => a * b,
                BinaryOp::FloorDiv => a.floor_div(b),
                BinaryOp::Mod => a.modulo(b),
                _ => return None,
            };
            result.fault().is_none().then_some(result)
        };
        Some(self.sizes(&shape, &pairs.map(apply).collect::<Option<Vec<Dim>>>()?))
    }
}
