//! cg's primitives in StableHLO's operations, with cg's meaning wherever the two differ.
//!
//! Nothing in StableHLO broadcasts by itself, and an operation whose sizes are not all constants is another operation.

mod basis;
mod elementwise;
mod gather;
mod lists;
mod reduce;
mod reshape;
mod shape;
mod window;

use std::fmt::Display;
use std::ops::Deref;

use cg_ir::{Attribute, Op, Primitive, ops};
use cg_source::Name;
use cg_transform::net::{Layout, ListStep, Net, Target, Wire};
use cg_types::{Condition, DType, Dim, Relation, Shape};
pub use lists::{APPEND, LIST, REPLACE};

use crate::expand::{Arithmetic, Basis, Indexing, Scattering, Windows, adjoint, product};

/// The key under which a node has the text of its region.
pub const REGION: &str = "region";

pub struct StableHlo;

/// A net that is being built for StableHLO.
pub struct Lowering<'a>(pub &'a Net);

impl Deref for Lowering<'_> {
    type Target = Net;

    fn deref(&self) -> &Net {
        self.0
    }
}

impl Target for StableHlo {
    fn lower(&self, net: &Net, primitive: &Primitive, inputs: &[Wire], dtype: DType, shape: Vec<Dim>) -> Option<Wire> {
        Lowering(net).lower(primitive, inputs, dtype, shape)
    }

    fn list(&self, net: &Net, step: ListStep, layout: &Layout) -> Option<Wire> {
        Some(Lowering(net).list(step, layout))
    }

    fn prefers_fixed_sizes(&self) -> bool {
        true
    }
}

type Named = (Name, Attribute);

/// An attribute, as MLIR's text.
fn set(key: &str, value: impl Display) -> Named {
    (key.into(), Attribute::Texts(vec![value.to_string().into()]))
}

fn integer(key: &str, value: impl Display) -> Named {
    set(key, format!("{value} : i64"))
}

fn constants(sizes: &[Dim]) -> Option<Vec<i64>> {
    sizes.iter().map(Dim::as_constant).collect()
}

impl Lowering<'_> {
    fn op(&self, op: &str, inputs: &[Wire], attributes: &[Named], dtype: DType, shape: &[Dim]) -> Wire {
        self.node(Op::opaque(op, attributes.to_vec(), 1), inputs, vec![Layout::tensor(dtype, shape.to_vec())])[0]
    }

    fn lower(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType, shape: Vec<Dim>) -> Option<Wire> {
        let (x, rest) = (inputs[0], &inputs[1..]);
        let complex = [x.dtype, dtype].into_iter().find(|dtype| dtype.is_complex());
        complex.into_iter().for_each(|dtype| self.require_type(dtype));
        Some(match primitive {
            Primitive::Shape(_) | Primitive::Size(_) => self.shape_of(x),
            _ if complex.is_some() => return None,

            Primitive::Unary(op) => self.convert(self.lower_unary(*op, x), dtype),
            Primitive::Binary(op) => self.lower_binary(*op, x, rest[0]),
            Primitive::Select => self.map("select", inputs, &[], dtype),
            Primitive::Cast => self.saturated(x, dtype).unwrap_or_else(|| self.conversion(x, dtype)),
            Primitive::BitCast if [x.dtype, dtype].contains(&DType::Bool) => self.convert(x, dtype),
            Primitive::BitCast => self.op("bitcast_convert", inputs, &[], dtype, &shape),
            Primitive::StopGradient | Primitive::Compact => self.op("convert", inputs, &[], dtype, &shape),

            Primitive::Iota => self.positions(&shape, 0),
            Primitive::Reduce(reduce) => self.lower_reduce(reduce, x, &shape)?,
            Primitive::CumSum(it) => self.running_sums(x, self.position(x, it.axis)?),
            Primitive::ArgSort(it) => self.order(x, self.position(x, it.axis)?, it.descending),
            Primitive::TopK => self.narrow(self.order(x, x.rank - 1, true), x.rank - 1, &Dim::from(0), shape.last()?),
            Primitive::NonZero => self.lower_nonzero(x),

            Primitive::Reshape => {
                if self.followed(rest[0]).is_none() {
                    self.require_sizes(&shape);
                    let holds_all = Condition::new(product(&self.shape(x)), Relation::Eq, product(&shape));
                    self.require(holds_all, "`reshape` cannot change the number of elements");
                }
                self.reshaped(x, &shape)
            }
            Primitive::Transpose(_) | Primitive::SwapAxes(_) | Primitive::Pad if x.rank == 0 => x,
            Primitive::Transpose(_) | Primitive::SwapAxes(_) => {
                let order = super::text::array(primitive.permutation(&Shape::of(self.shape(x)))?);
                self.op("transpose", inputs, &[set("permutation", order)], dtype, &shape)
            }
            Primitive::Broadcast => {
                if self.followed(rest[0]).is_none() {
                    self.require_sizes(&shape);
                }
                self.stretched(x, &shape)
            }
            Primitive::Concat(it) => {
                self.op("concatenate", inputs, &[integer("dimension", self.position(x, it.axis)?)], dtype, &shape)
            }
            Primitive::Pad => self.padded(x, &self.dims(rest[0])?, rest[2], &shape),

            Primitive::Index(ops::Index(subscripts)) => match self.size_in(x, rest) {
                Some(size) => self.reshape(size, &shape),
                None => self.lower_index(x, subscripts, rest)?,
            },
            Primitive::Update(ops::Update(subscripts)) => self.lower_update(x, rest[0], subscripts, &rest[1..])?,
            Primitive::AddAt(ops::AddAt(subscripts)) => match self.added_to_rows(x, rest[0], subscripts, &rest[1..]) {
                Some(sums) => sums,
                None => self.lower_add_at(x, rest[0], subscripts, &rest[1..])?,
            },
            Primitive::TakeAlongAxis(it) => {
                let axis = self.position(x, it.axis)?;
                let is_inside = match self.definition(rest[0]) {
                    Some((Primitive::ArgSort(order), of)) => of[0] == x && self.position(x, order.axis) == Some(axis),
                    Some((Primitive::TopK, of)) => of[0] == x && axis + 1 == x.rank,
                    _ => false,
                };
                self.take_along(x, if is_inside { rest[0] } else { self.checked(rest[0], &self.shape(x)[axis]) }, axis)
            }

            Primitive::MatMul => self.product(x, rest[0], &shape),
            Primitive::Linalg(_) | Primitive::Fft(_) | Primitive::Quantise(_) => {
                self.refuse(format!("`{}` cannot be exported to StableHLO", primitive.name()));
                return None;
            }
            Primitive::Windowed(op) => self.lower_windowed(op, inputs, shape)?,

            Primitive::Adjoint(it) => adjoint(self, it, inputs, dtype, shape)?,
            Primitive::Random(_)
            | Primitive::Stack(_)
            | Primitive::OrZero(_)
            | Primitive::SumTo
            | Primitive::LastPicks(_)
            | Primitive::Cofactors(_) => self.decomposed(primitive, inputs, dtype, shape)?,
        })
    }
}
