//! cg's primitives in ONNX's operators, with cg's meaning wherever the two differ.
//!
//! A lowering that takes several steps writes them as simpler primitives, through [`Net::apply`], which folds what is
//! known and comes back here with the rest.

mod basis;
mod elementwise;
mod integer;
mod native;
mod node;
mod operator;
mod quantised;
mod reduce;
mod reshape;
mod window;

use std::ops::Deref;
use std::rc::Rc;

use cg_ir::{BinaryOp, Native, Node, Op, Primitive, ops};
use cg_transform::net::{Layout, Net, Target, Wire, fixed, is, resized};
use cg_types::{DType, Dim, Shape};
use node::{float, int, ints, text};

use crate::expand::{Arithmetic, Basis, Indexing, Scattering, Windows, adjoint, product};
use crate::onnx::Opset;

#[derive(Clone)]
pub struct Onnx {
    opset: Opset,
    quantised: Rc<quantised::Quantised>,
}

/// A net that is being built for ONNX.
pub struct Lowering<'a> {
    pub net: &'a Net,
    pub opset: Opset,
    quantised: &'a quantised::Quantised,
}

impl Deref for Lowering<'_> {
    type Target = Net;

    fn deref(&self) -> &Net {
        self.net
    }
}

impl Onnx {
    pub fn new(opset: Opset) -> Onnx {
        Onnx { opset, quantised: Rc::default() }
    }

    pub fn lowering<'a>(&'a self, net: &'a Net) -> Lowering<'a> {
        Lowering { net, opset: self.opset, quantised: &self.quantised }
    }
}

impl Target for Onnx {
    fn lower(&self, net: &Net, primitive: &Primitive, inputs: &[Wire], dtype: DType, shape: Vec<Dim>) -> Option<Wire> {
        self.lowering(net).lower(primitive, inputs, dtype, shape)
    }

    fn native(&self, net: &Net, kernel: &Native, inputs: &[Wire]) -> Option<Wire> {
        self.lowering(net).native(kernel, inputs)
    }

    fn operator(&self, net: &Net, node: &Node, inputs: &[Wire], outputs: &[Wire]) -> Option<(Op, Vec<Wire>)> {
        self.lowering(net).operator(node, inputs, outputs)
    }

    /// Runtimes lack some of the operators on subgraphs and sequences for the other types.
    fn carrier(&self, dtype: DType, is_in_list: bool) -> DType {
        match dtype {
            DType::BF16 => DType::F32,
            _ if !is_in_list => dtype,
            DType::Bool | DType::I8 | DType::I16 | DType::U8 | DType::U16 => DType::I32,
            DType::U32 | DType::U64 => DType::I64,
            _ => dtype.wide(),
        }
    }
}

impl Lowering<'_> {
    fn lower(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType, shape: Vec<Dim>) -> Option<Wire> {
        let (x, rest) = (inputs[0], &inputs[1..]);
        let complex = [x.dtype, dtype].into_iter().find(|dtype| dtype.is_complex());
        complex.into_iter().for_each(|dtype| self.require_type(dtype));
        Some(match primitive {
            Primitive::Shape(_) | Primitive::Size(_) => self.query("Shape", inputs, &[], dtype, shape),
            _ if complex.is_some() => return None,

            Primitive::Unary(op) => self.convert(self.lower_unary(*op, x), dtype),
            Primitive::Binary(BinaryOp::Add) if let Some(gemm) = self.gemm(x, rest[0]) => gemm,
            Primitive::Binary(BinaryOp::Minimum) if let Some(clip) = self.clip(x, rest[0]) => clip,
            Primitive::Binary(op) => self.lower_binary(*op, x, rest[0]),
            Primitive::Select => self.op("Where", inputs, &[], shape),
            Primitive::Cast => self.saturated(x, dtype).unwrap_or_else(|| self.cast_node("Cast", x, dtype)),
            Primitive::BitCast => self.lower_bit_cast(x, dtype),
            Primitive::StopGradient | Primitive::Compact => self.op("Identity", inputs, &[], shape),

            Primitive::Iota => self.op("Range", &[self.integer(dtype, 0), x, self.integer(dtype, 1)], &[], shape),
            // ONNX's own random operators give other numbers on each runtime.
            Primitive::Random(_) => {
                self.require_opset(18, "drawing numbers with a shape or a seed that only the run knows");
                self.decomposed(primitive, inputs, dtype, shape)?
            }

            Primitive::Reduce(reduce) => self.lower_reduce(reduce, x, shape)?,
            Primitive::CumSum(it) => {
                // Sums wrap to the same bits in `i64`, which every runtime has.
                let terms = if dtype == DType::U64 { self.convert(x, DType::I64) } else { x };
                self.convert(self.op("CumSum", &[terms, self.integer(DType::I64, it.axis.into())], &[], shape), dtype)
            }
            Primitive::ArgSort(it) => self.top(x, self.position(x, it.axis)?, it.descending, shape),
            Primitive::TopK => self.top(x, x.rank - 1, true, shape),
            Primitive::NonZero => self.lower_nonzero(x),

            Primitive::Reshape => self.batch_normalization(x, &shape).unwrap_or_else(|| self.lower_reshape(x, &shape)),
            Primitive::Transpose(_) | Primitive::SwapAxes(_) | Primitive::Pad if x.rank == 0 => x,
            Primitive::Transpose(_) | Primitive::SwapAxes(_) => {
                let order = primitive.permutation(&Shape::of(self.shape(x)))?;
                self.op("Transpose", inputs, &[ints("perm", order.into_iter().map(|axis| axis as i64))], shape)
            }
            Primitive::Broadcast => self.op("Expand", &[x, self.vector(&shape)], &[], shape),
            Primitive::Concat(it) => self.op("Concat", inputs, &[int("axis", self.position(x, it.axis)?)], shape),
            Primitive::Pad => {
                let widths =
                    Some([self.dims(rest[0])?, self.dims(rest[1])?].concat()).filter(|it| it.len() == 2 * x.rank)?;
                self.op("Pad", &[x, self.vector(&widths), rest[2]], &[], shape)
            }

            Primitive::Index(ops::Index(subscripts))
                if subscripts[..] == [cg_ir::Subscript::Positions]
                    && let Some(rows) = self.quantised_rows(x, primitive, rest, &shape) =>
            {
                rows
            }
            Primitive::Index(ops::Index(subscripts)) => self.lower_index(x, subscripts, rest)?,
            Primitive::Update(ops::Update(subscripts)) => self.lower_update(x, rest[0], subscripts, &rest[1..])?,
            Primitive::AddAt(ops::AddAt(subscripts)) => self.lower_add_at(x, rest[0], subscripts, &rest[1..])?,
            Primitive::TakeAlongAxis(it) => self.take_along(x, rest[0], self.position(x, it.axis)?),

            Primitive::MatMul if let Some(product) = self.quantised_product(x, rest[0], &shape) => product,
            Primitive::MatMul => self.op("MatMul", inputs, &[], shape),
            Primitive::Linalg(_) | Primitive::Fft(_) | Primitive::Quantise(_) => {
                self.refuse(format!("`{}` cannot be exported: ONNX has no operator for it", primitive.name()));
                return None;
            }
            Primitive::Windowed(op) => self.lower_windowed(op, inputs, shape)?,

            Primitive::Adjoint(it) => adjoint(self, it, inputs, dtype, shape)?,
            Primitive::Stack(_)
            | Primitive::OrZero(_)
            | Primitive::SumTo
            | Primitive::LastPicks(_)
            | Primitive::Cofactors(_) => self.decomposed(primitive, inputs, dtype, shape)?,
        })
    }
}
