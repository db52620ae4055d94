//! The primitives: the operations on tensors that everything else is written over.
//!
//! Each has one file, which lists its inputs and gives its [rules](crate::rules). A primitive has one output. A negative
//! axis counts from the end, and a shape is an `i64` vector. Operands have the output's element type unless the file
//! says otherwise.

mod add_at;
mod adjoint;
mod argsort;
mod binary;
mod bit_cast;
mod broadcast;
mod cast;
mod cofactors;
mod compact;
mod concat;
mod cumsum;
mod fft;
mod index;
mod iota;
mod last_picks;
mod linalg;
mod matmul;
mod nonzero;
mod or_zero;
mod pad;
mod quantise;
mod random;
mod reduce;
mod reshape;
mod select;
mod shape_of;
mod size_of;
mod stack;
mod stop_gradient;
mod sum_to;
mod swap_axes;
mod take_along_axis;
mod top_k;
mod transpose;
mod unary;
mod update;
mod windowed;

use std::ops::Deref;

pub use add_at::AddAt;
pub use adjoint::Adjoint;
pub use argsort::ArgSort;
pub use binary::BinaryOp;
pub use cofactors::Cofactors;
pub use concat::Concat;
pub use cumsum::CumSum;
pub use fft::Fft;
pub use index::{Index, Subscript};
pub use last_picks::LastPicks;
pub use linalg::Linalg;
pub use or_zero::OrZero;
pub use quantise::Quantise;
pub use random::Distribution;
pub use reduce::{Reduce, Reduction};
pub use shape_of::ShapeOf;
pub use size_of::SizeOf;
pub use stack::Stack;
pub use swap_axes::SwapAxes;
pub use take_along_axis::TakeAlongAxis;
pub use transpose::Transpose;
pub use unary::UnaryOp;
pub use update::Update;
pub use windowed::*;

use crate::rules::Operation;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Select,
    Cast,
    BitCast,
    StopGradient,

    Iota,
    Random(Distribution),

    Reduce(Reduce),
    CumSum(CumSum),
    ArgSort(ArgSort),
    TopK,
    NonZero,

    Shape(ShapeOf),
    Size(SizeOf),
    Reshape,
    Transpose(Transpose),
    SwapAxes(SwapAxes),
    Broadcast,
    Concat(Concat),
    Stack(Stack),
    Pad,

    Index(Index),
    Update(Update),
    AddAt(AddAt),
    TakeAlongAxis(TakeAlongAxis),

    MatMul,
    Windowed(Windowed),
    Linalg(Linalg),
    Fft(Fft),
    Quantise(Quantise),

    // Only derivatives make those below.
    Adjoint(Adjoint),
    OrZero(OrZero),
    Compact,
    SumTo,
    LastPicks(LastPicks),
    Cofactors(Cofactors),
}

impl Deref for Primitive {
    type Target = dyn Operation;

    fn deref(&self) -> &(dyn Operation + 'static) {
        match self {
            Primitive::Unary(op) => op,
            Primitive::Binary(op) => op,
            Primitive::Select => &select::Select,
            Primitive::Cast => &cast::Cast,
            Primitive::BitCast => &bit_cast::BitCast,
            Primitive::StopGradient => &stop_gradient::StopGradient,
            Primitive::Iota => &iota::Iota,
            Primitive::Random(op) => op,
            Primitive::Reduce(op) => op,
            Primitive::CumSum(op) => op,
            Primitive::ArgSort(op) => op,
            Primitive::TopK => &top_k::TopK,
            Primitive::NonZero => &nonzero::NonZero,
            Primitive::Shape(op) => op,
            Primitive::Size(op) => op,
            Primitive::Reshape => &reshape::Reshape,
            Primitive::Transpose(op) => op,
            Primitive::SwapAxes(op) => op,
            Primitive::Broadcast => &broadcast::Broadcast,
            Primitive::Concat(op) => op,
            Primitive::Stack(op) => op,
            Primitive::Pad => &pad::Pad,
            Primitive::Index(op) => op,
            Primitive::Update(op) => op,
            Primitive::AddAt(op) => op,
            Primitive::TakeAlongAxis(op) => op,
            Primitive::MatMul => &matmul::MatMul,
            Primitive::Windowed(op) => op,
            Primitive::Linalg(op) => op,
            Primitive::Fft(op) => op,
            Primitive::Quantise(op) => op,
            Primitive::Adjoint(op) => op,
            Primitive::OrZero(op) => op,
            Primitive::Compact => &compact::Compact,
            Primitive::SumTo => &sum_to::SumTo,
            Primitive::LastPicks(op) => op,
            Primitive::Cofactors(op) => op,
        }
    }
}

impl Primitive {
    /// If it only reorders axes: for each extent of its result, the position in `x`.
    pub fn permutation(&self, x: &cg_types::Shape) -> Option<Vec<usize>> {
        match self {
            Primitive::Transpose(op) => op.permutation(x),
            Primitive::SwapAxes(op) => op.permutation(x),
            _ => None,
        }
    }
}
