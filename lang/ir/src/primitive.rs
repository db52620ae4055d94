//! The operations on tensors that have a type rule and a kernel. Everything else is written over them, in the prelude.
//!
//! Each variant lists its inputs and has one output. A negative axis counts from the end. A shape is an `i64` vector.
//! Operands have one element type, which is the output's unless the variant says otherwise.

use cg_types::Relation;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// (x)
    Unary(UnaryOp),
    /// Broadcasts. (a, b)
    Binary(BinaryOp),
    /// Broadcasts. (condition, a, b)
    Select,
    /// To the output's element type: floats saturate into integers with NaN as 0, and integers wrap. (x)
    Cast,
    /// The same bits as the output's element type, which is as wide. Any byte but 0 is `true`. (x)
    BitCast,
    /// (x)
    StopGradient,

    /// `0..count` as `i64`. (count)
    Iota,
    /// Floats of the output's element type, the same on every machine. (shape, seed: `i64`)
    Random(Distribution),

    /// Over all axes where `axes` is `None`. (x)
    Reduce { kind: Reduction, axes: Option<Vec<i64>>, keepdims: bool },
    /// (x)
    CumSum { axis: i64 },
    /// The `i64` positions that sort it, stably, with NaN as the greatest. (x)
    ArgSort { axis: i64, descending: bool },
    /// The first `k` positions of a descending `ArgSort` of the last axis. (x, k)
    TopK,
    /// `i64[?, rank]`. (x)
    NonZero,

    /// The `i64` sizes, without the first `skip_front` and the last `skip_back`. (x)
    Shape { skip_front: usize, skip_back: usize },
    /// One size, as an `i64` scalar. (x)
    Size { axis: i64 },
    /// The shape holds no -1. (x, shape)
    Reshape,
    /// Reverses the axes where there is no order. (x)
    Transpose(Option<Vec<usize>>),
    /// (x)
    SwapAxes(i64, i64),
    /// (x, shape)
    Broadcast,
    /// (parts…), or (list)
    Concat { axis: i64 },
    /// Along a new axis. (parts…), or (list)
    Stack { axis: i64 },
    /// `low` and `high` are `i64` vectors with a width for each axis. (x, low, high, value)
    Pad,

    /// NumPy's indexing. (x, the subscripts' inputs…)
    Index(Vec<Subscript>),
    /// `x` with the part that `Index` would read replaced by `value`, which broadcasts to it.
    /// (x, value, the subscripts' inputs…)
    Update(Vec<Subscript>),
    /// `x` with `value` added to the part that `Index` would read, as often as it would. (x, value, the subscripts'
    /// inputs…)
    AddAt(Vec<Subscript>),
    /// As NumPy's, broadcasting the other axes; positions are of any integer type. (x, positions)
    TakeAlongAxis { axis: i64 },

    /// NumPy's `@`, for vectors and batches too. (a, b)
    MatMul,
    /// As ONNX's. (x, w, and perhaps a bias)
    Conv { window: Window, groups: usize },
    /// As ONNX's. (x, w, and perhaps a bias)
    ConvTranspose { window: Window, groups: usize, output_padding: Vec<usize> },
    /// As ONNX's; padding is never counted in an average. With a guide, `Max` takes from each window the first element
    /// at which the guide is greatest. (x, and perhaps a guide)
    Pool { kind: PoolKind, kernel: Vec<usize>, window: Window, ceil_mode: bool },
    /// One of the three above, set up by dims: each number in it is a position in `settings`, an `i64` vector.
    /// (settings, its own inputs…)
    Windowed(Box<Primitive>),

    // Only derivatives make those below.
    /// The transpose of `of` in an operand that it is linear in, which takes a cotangent of its output back to that
    /// operand. That of a product treats zeros as `OrZero` does.
    /// (cotangent, the inputs of `of` with that operand's shape in its place…)
    Adjoint { of: Box<Primitive>, operand: usize },
    /// A product of floats with no bias, in which each term is a [`BinaryOp::MulOrZero`]. (its own inputs…)
    OrZero(Box<Primitive>),
    /// The same tensor, but no longer a view of a much larger one, which can then be freed or updated in place. (x)
    Compact,
    /// Sums the axes that `shape` lacks or has as 1, and stretches those that `x` does. (x, shape)
    SumTo,
    /// Whether each element that `Index` would read is read for the last time, as `bool`s that broadcast to them all.
    /// (the shape of x, the subscripts' inputs…)
    LastPicks(Vec<Subscript>),
    /// For each element, the product of the others along `axes`, differentiated once in each direction.
    /// (x, directions of the same shape…)
    Cofactors { axes: Option<Vec<i64>> },
}

impl Primitive {
    /// Whether it sums products of the elements of two operands.
    pub fn is_product(&self) -> bool {
        match self {
            Primitive::Windowed(inner) => inner.is_product(),
            _ => matches!(self, Primitive::MatMul | Primitive::Conv { .. } | Primitive::ConvTranspose { .. }),
        }
    }

    /// What [`Primitive::Windowed`] holds, with the numbers that its positions address in `settings`.
    pub fn with_settings(mut self, settings: &[usize]) -> Primitive {
        let (window, others): (_, Vec<&mut usize>) = match &mut self {
            Primitive::Conv { window, groups } => (window, vec![groups]),
            Primitive::ConvTranspose { window, groups, output_padding } => {
                (window, output_padding.iter_mut().chain([groups]).collect())
            }
            Primitive::Pool { kernel, window, .. } => (window, kernel.iter_mut().collect()),
            _ => return self,
        };
        let padding = window.padding.iter_mut().flat_map(|(before, after)| [before, after]);
        for number in window.stride.iter_mut().chain(&mut window.dilation).chain(padding).chain(others) {
            *number = settings[*number];
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    /// Logical on `bool`, bitwise on integers.
    Not,
    /// Real for a complex operand, as are `Real` and `Imag`.
    Abs,
    Sign,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    /// Of floats.
    Atan,
    Tanh,
    Erf,
    /// The identity on integers, as are `Ceil` and `Round`.
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    IsNan,
    IsInf,
    Real,
    Imag,
    Conj,
}

/// Integers wrap. Comparisons give `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    /// Of floats: zero where either is, even if the other is infinite or NaN.
    MulOrZero,
    /// Of floats: zero where the dividend is.
    DivOrZero,
    /// As Python's, like `Mod`; an integer divisor of zero is an error.
    FloorDiv,
    Mod,
    /// A negative integer exponent is an error.
    Pow,
    /// NaN wins, as in `Maximum`.
    Minimum,
    Maximum,
    /// Logical on `bool` and bitwise on integers, like `Or` and `Xor`.
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl BinaryOp {
    /// `None` unless it is a comparison.
    pub fn relation(self) -> Option<Relation> {
        Some(match self {
            BinaryOp::Eq => Relation::Eq,
            BinaryOp::Ne => Relation::Ne,
            BinaryOp::Lt => Relation::Lt,
            BinaryOp::Le => Relation::Le,
            BinaryOp::Gt => Relation::Gt,
            BinaryOp::Ge => Relation::Ge,
            _ => return None,
        })
    }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    Normal,
    /// In `[0, 1)`.
    Uniform,
}

/// A position outside its axis is an error, never clamped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subscript {
    /// Drops the axis. A negative position is an error: the solver has already counted from the end. (`i64` position)
    At,
    /// The whole axis.
    Whole,
    /// `count` elements, from `start`, `step` apart; with no elements, `start` is ignored. (start, count, step)
    Slice,
    /// `none`.
    NewAxis,
    /// `...`; implied at the end where it is absent.
    Rest,
    /// A tensor of any integer type, in which negative positions count from the end. (positions)
    Positions,
    /// A `bool` tensor over as many axes as it has. (mask)
    Mask,
}

impl Subscript {
    /// Beside a tensor of positions, NumPy counts a single position as one too.
    pub fn is_pick(self) -> bool {
        matches!(self, Subscript::At | Subscript::Positions | Subscript::Mask)
    }
}

/// One entry for each spatial axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub stride: Vec<usize>,
    pub dilation: Vec<usize>,
    /// Before and after.
    pub padding: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PoolKind {
    Max,
    Average,
}
