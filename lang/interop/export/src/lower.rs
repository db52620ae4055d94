//! cg's primitives in ONNX's operators, with cg's meaning wherever the two differ.
//!
//! [`Net::apply`] folds what is known and leaves out what changes nothing; [`Net::lower`] always writes nodes. A
//! lowering that takes several steps writes them as simpler primitives, through `apply`.

mod cofactors;
mod elementwise;
mod fold;
mod guard;
mod index;
mod integer;
mod movement;
mod native;
mod operator;
mod product;
mod random;
mod reduce;
mod scatter;
mod simplify;
mod unfold;
mod window;

use cg_ir::{Primitive, Reduction, ops};
use cg_types::{DType, Dim, Shape};

pub use operator::Given;

use crate::net::{Net, Site, Wire};

/// An axis that may count from the end.
pub fn resolve(axis: i64, rank: usize) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok().filter(|&axis| axis < rank)
}

fn resolve_all(axes: Option<&[i64]>, rank: usize) -> Option<Vec<usize>> {
    let Some(axes) = axes else { return Some((0..rank).collect()) };
    let mut resolved = axes.iter().map(|&axis| resolve(axis, rank)).collect::<Option<Vec<_>>>()?;
    resolved.sort_unstable();
    Some(resolved)
}

fn product(sizes: &[Dim]) -> Dim {
    sizes.iter().product()
}

fn is(size: &Dim, value: i64) -> bool {
    size.as_constant() == Some(value)
}

/// `shape`, with another size for one axis.
fn resized(mut shape: Vec<Dim>, axis: usize, size: Dim) -> Vec<Dim> {
    shape[axis] = size;
    shape
}

impl Net {
    /// A primitive of the program. `None` if the rank of its result is not known, or its operands cannot fit.
    pub fn primitive(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType, nofold: bool) -> Option<Wire> {
        if nofold && !self.only_gathers_sizes(primitive, inputs) {
            let site = self.site();
            self.move_to(Site { is_kept: true, ..site.clone() });
            let lowered = self.lower(primitive, inputs, dtype);
            let lowered = lowered.map(|wire| if inputs.contains(&wire) { self.copy(wire) } else { wire });
            self.move_to(site);
            return lowered;
        }
        self.folded(primitive, inputs, dtype)
            .or_else(|| self.simplified(primitive, inputs, dtype))
            .or_else(|| Some(self.unless_empty(self.lower(primitive, inputs, dtype)?)))
    }

    /// A result that is sure to be empty needs no computing, and runtimes take a constant 0 in a shape for much else.
    fn unless_empty(&self, result: Wire) -> Wire {
        let shape = self.shape(result);
        if !shape.iter().any(|size| is(size, 0)) {
            return result;
        }
        let inputs = [self.integer(result.dtype, 0), self.vector(&shape)];
        self.folded(&Primitive::Broadcast, &inputs, result.dtype)
            .unwrap_or_else(|| self.op("Expand", &inputs, &[], shape))
    }

    /// A step of a lowering, whose operands are known to fit.
    fn apply(&self, primitive: Primitive, inputs: &[Wire], dtype: DType) -> Wire {
        self.primitive(&primitive, inputs, dtype, false).unwrap_or_else(|| {
            self.refuse("this cannot be exported: the shapes of its operands do not fit each other");
            inputs[0]
        })
    }

    fn lower(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType) -> Option<Wire> {
        if let Some(complex) = inputs.iter().map(|input| input.dtype).chain([dtype]).find(|it| it.is_complex()) {
            self.require_type(complex);
            return None;
        }
        let (x, rest) = (*inputs.first()?, &inputs[1..]);
        let at = |axis: &i64| resolve(*axis, x.rank);
        Some(match primitive {
            Primitive::Unary(op) => self.convert(self.lower_unary(*op, x), dtype),
            Primitive::Binary(op) => self.lower_binary(*op, x, rest[0]),
            Primitive::Select => self.op("Where", inputs, &[], self.elementwise_shape(inputs)),
            Primitive::Cast => self.lower_cast(x, dtype),
            Primitive::BitCast => self.lower_bit_cast(x, dtype),
            Primitive::StopGradient | Primitive::Compact => x,

            Primitive::Iota => self.lower_iota(&self.dim(x)),
            Primitive::Random(distribution) => self.lower_random(*distribution, &self.dims(x)?, rest[0], dtype),

            Primitive::Reduce(ops::Reduce { kind, axes, keepdims }) => {
                self.lower_reduce(*kind, x, &resolve_all(axes.as_deref(), x.rank)?, *keepdims)
            }
            Primitive::CumSum(ops::CumSum { axis }) => self.lower_cumsum(x, at(axis)?),
            Primitive::ArgSort(ops::ArgSort { axis, descending }) => {
                self.top(x, at(axis)?, &self.shape(x)[at(axis)?], *descending)
            }
            Primitive::TopK => self.top(x, at(&-1)?, &self.dim(rest[0]), true),
            Primitive::NonZero => self.lower_nonzero(x),

            Primitive::Shape(ops::ShapeOf { skip_front, skip_back }) => {
                self.vector(self.shape(x).get(*skip_front..x.rank.checked_sub(*skip_back)?)?)
            }
            Primitive::Size(ops::SizeOf { axis }) => self.scalar(&self.shape(x)[at(axis)?]),
            Primitive::Reshape => self.lower_reshape(x, &self.dims(rest[0])?),
            Primitive::Transpose(_) | Primitive::SwapAxes(_) => {
                self.lower_transpose(x, &primitive.permutation(&Shape::of(self.shape(x)))?)
            }
            Primitive::Broadcast => self.lower_broadcast(x, &self.dims(rest[0])?)?,
            Primitive::Concat(ops::Concat { axis }) => self.lower_concat(inputs, at(axis)?)?,
            Primitive::Stack(ops::Stack { axis }) => self.lower_stack(inputs, resolve(*axis, x.rank + 1)?)?,
            Primitive::Pad => self.lower_pad(x, &self.dims(rest[0])?, &self.dims(rest[1])?, rest[2])?,

            Primitive::Index(ops::Index(subscripts)) => self.lower_index(x, subscripts, rest)?,
            Primitive::Update(ops::Update(subscripts)) => self.lower_update(x, rest[0], subscripts, &rest[1..])?,
            Primitive::AddAt(ops::AddAt(subscripts)) => self.lower_add_at(x, rest[0], subscripts, &rest[1..])?,
            Primitive::LastPicks(ops::LastPicks(subscripts)) => {
                self.lower_last_picks(&self.dims(x)?, subscripts, rest)?
            }
            Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis }) => self.lower_take_along(x, rest[0], at(axis)?)?,

            Primitive::MatMul => self.lower_matmul(x, rest[0])?,
            Primitive::Windowed(op) => self.lower_windowed(op, inputs)?,

            Primitive::Adjoint(ops::Adjoint { of, operand }) => self.lower_adjoint(of, *operand, x, rest)?,
            Primitive::OrZero(ops::OrZero(product)) => self.lower(product, inputs, dtype)?,
            Primitive::SumTo => self.sum_to(x, &self.dims(rest[0])?),
            Primitive::Cofactors(ops::Cofactors { axes }) => {
                self.lower_cofactors(x, rest, &resolve_all(axes.as_deref(), x.rank)?)
            }
        })
    }

    /// `inputs` are those of `of`, with the shape of the one at `operand` in its place.
    fn lower_adjoint(&self, of: &Primitive, operand: usize, cotangent: Wire, inputs: &[Wire]) -> Option<Wire> {
        let shape = self.dims(inputs[operand])?;
        let other = || inputs[1 - operand];
        Some(match of {
            Primitive::Reduce(ops::Reduce { kind, axes, .. }) => {
                self.spread(cotangent, &resolve_all(axes.as_deref(), shape.len())?, &shape, *kind == Reduction::Mean)
            }
            Primitive::Pad => self.crop(cotangent, &self.dims(inputs[1])?, &shape),
            Primitive::TakeAlongAxis(ops::TakeAlongAxis { axis }) => {
                self.add_along(cotangent, other(), resolve(*axis, shape.len())?, &shape)
            }
            Primitive::MatMul => self.factor_adjoint(cotangent, other(), operand, &shape),
            Primitive::Windowed(op) => self.windowed_adjoint(op, operand, cotangent, inputs, &shape)?,
            _ => return None,
        })
    }
}
