//! What describes the kernels that do the work of several nodes. Only the optimiser makes them, after derivatives.

use cg_types::DType;

use crate::{BinaryOp, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    Relu,
    Gelu { approximate: bool },
    Sigmoid,
    Silu,
    Tanh,
}

/// What is done to each element of a product while it is in the cache: `activation(x * scale + shift + residual)`.
/// Each flag that is set stands for one more input, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Epilogue {
    /// One number for each column of a product or channel of a convolution, in any shape, or one for them all.
    pub scale: bool,
    /// As `scale`. It is a layer's bias.
    pub shift: bool,
    /// It broadcasts to the result.
    pub residual: bool,
    pub activation: Option<Activation>,
}

/// A step of an elementwise chain. Its operands count the chain's inputs first, and then the links before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Unary(UnaryOp, usize),
    Binary(BinaryOp, usize, usize),
    /// The condition comes first.
    Select(usize, usize, usize),
    /// Only for the types that are worked in `f32`.
    Activate(Activation, usize),
    Cast(DType, usize),
}
