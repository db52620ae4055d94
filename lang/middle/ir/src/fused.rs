//! What describes the kernels that do the work of several nodes. Only the optimiser makes them, after derivatives.

use cg_types::DType;

use crate::{BinaryOp, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    Relu,
    /// `clip(x, 0, 6)`
    Relu6,
    Gelu {
        approximate: bool,
    },
    Sigmoid,
    Silu,
    Tanh,
}

/// What is done to each element of a product while it is in the cache:
/// `activation((x + bias - mean) / deviation * scale + shift + residual)`, rounded at each step as if it were not fused.
/// Each flag that is set stands for one more input, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Epilogue {
    /// Which of [`Epilogue::TERMS`] there are. An operand has one number for each column of a product or channel of a
    /// convolution, in any shape, or one for them all.
    pub terms: [bool; 5],
    /// It broadcasts to the result.
    pub residual: bool,
    pub activation: Option<Activation>,
}

impl Epilogue {
    /// The operations of the bias, the mean, the deviation, the scale and the shift.
    pub const TERMS: [BinaryOp; 5] = [BinaryOp::Add, BinaryOp::Sub, BinaryOp::Div, BinaryOp::Mul, BinaryOp::Add];

    /// The operations that come before the activation, one for each input.
    pub fn operations(self) -> impl Iterator<Item = BinaryOp> {
        let terms = Epilogue::TERMS.into_iter().zip(self.terms).filter_map(|(op, is_present)| is_present.then_some(op));
        terms.chain(self.residual.then_some(BinaryOp::Add))
    }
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
