//! A function, ready to run: steps over registers, for given element types.

mod build;
mod liveness;
mod paths;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use build::Planner;
use cg_ir::{Extern, Global, Inlined, Native, PlotKind, Primitive};
use cg_kernels::Tensor;
use cg_source::{Code, ItemId, Name, Span, limits};
use cg_types::{Condition, DType, Dim, Json, Storage, Type, Var};

use crate::Value;
use crate::held::{Bare, Held};

/// Written by one step or as one block's parameter, and empty once its value is no longer needed.
pub(crate) type Register = usize;

pub(crate) struct Plan {
    pub name: Name,
    pub registers: usize,
    pub body: Block,
}

#[derive(Default)]
pub(crate) struct Block {
    pub parameters: Vec<Register>,
    /// Emptied on entry.
    pub released: Vec<Register>,
    pub steps: Vec<Step>,
    pub results: Vec<Operand>,
}

pub(crate) struct Step {
    pub action: Action,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Register>,
    /// Emptied afterwards.
    pub released: Vec<Register>,
    pub span: Span,
    pub is_backward: bool,
    pub inlined: Option<Arc<Inlined>>,
}

impl Step {
    /// Whether a derivative made it, or a call that it was inlined from.
    pub fn serves_gradient(&self) -> bool {
        self.is_backward || Inlined::chain(&self.inlined).any(|call| call.is_backward)
    }
}

#[derive(Clone)]
pub(crate) enum Operand {
    Constant(Held),
    Copy(Register),
    /// The last use.
    Move(Register),
}

/// The inputs are those of the IR's node, but where a variant says otherwise.
pub(crate) enum Action {
    Compute(Compute),
    Effect(Effect),
    Global(Global),
    Call(Call),
    If {
        then: Block,
        otherwise: Block,
    },
    For(Block),
    /// `condition` has no parameters of its own: it borrows those of `body`.
    While {
        condition: Block,
        body: Block,
    },
}

/// An action with one output.
pub(crate) enum Compute {
    Kernel(Primitive, DType),
    Native(Native, DType),
    Dim(Dim, Vec<Var>),
    /// Whether two texts are equal, or whether they are not.
    SameText(bool),
    /// Its input. It need not run unless its output is read.
    Same,
    Pack,
    Repeat,
    Length,
    /// With `take`, the part is not read from this whole again, and so need not stay in it. (whole, index)
    Part {
        take: bool,
    },
    /// (whole, index, part)
    SetPart,
    Append,
    /// `types` are those of the ports, and then that of the output.
    Host {
        graph: Arc<cg_ir::HostGraph>,
        types: Vec<Type>,
    },
    Extern(Extern),
    Load {
        folder: PathBuf,
        known: Option<Json>,
        ty: Type,
    },
}

/// An action with no output.
pub(crate) enum Effect {
    Holds {
        condition: Condition,
        vars: Vec<Var>,
        code: Code,
        message: String,
    },
    HasShape {
        run: Option<usize>,
        wanted: String,
    },
    /// (scalar)
    Fits(DType),
    Steady,
    Print(Vec<Type>),
    /// `ty` is that of the series.
    Plot {
        kind: PlotKind,
        folder: PathBuf,
        ty: Type,
    },
    Assert,
    AssertClose,
    Bind(Name),
    Save {
        folder: PathBuf,
        ty: Type,
    },
    /// What could not be planned, which is an error only if it is reached.
    Fail(crate::Failure),
}

impl From<Compute> for Action {
    fn from(compute: Compute) -> Action {
        Action::Compute(compute)
    }
}

impl From<Effect> for Action {
    fn from(effect: Effect) -> Action {
        Action::Effect(effect)
    }
}

pub(crate) struct Call {
    pub callee: ItemId,
    pub storages: Vec<Storage>,
    /// One for each argument.
    pub known: Vec<Option<Known>>,
}

/// An argument that a plan may be made for: a size, or a run of them.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Known {
    Size(i64),
    Sizes(Vec<i64>),
}

impl Known {
    pub fn of(held: &Held) -> Option<Known> {
        match held {
            Held::Scalar(Bare::I64(size)) => Some(Known::Size(*size)),
            Held::Value(value)
                if let Value::Tensor(run) = &**value
                    && run.dtype() == DType::I64
                    && run.rank() == 1 =>
            {
                (run.len() <= limits::RANK).then(|| Known::Sizes(run.to_vec()))
            }
            _ => None,
        }
    }

    pub fn to_tensor(&self) -> Option<Tensor> {
        match self {
            Known::Size(size) => Some(Tensor::scalar(*size)),
            Known::Sizes(sizes) => Tensor::from_slice(&[sizes.len()], sizes).ok(),
        }
    }
}

/// What is known of an integer operand, such as the position of a part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Index {
    Constant(i64),
    In(Register),
}

impl Index {
    fn of(operand: &Operand) -> Option<Index> {
        operand.register().map(Index::In).or_else(|| operand.as_constant()?.int().ok().map(Index::Constant))
    }

    fn may_equal(self, other: Index) -> bool {
        !matches!((self, other), (Index::Constant(a), Index::Constant(b)) if a != b)
    }
}

impl Operand {
    fn register(&self) -> Option<Register> {
        if let Operand::Copy(register) | Operand::Move(register) = self { Some(*register) } else { None }
    }

    pub fn constant(held: impl Into<Held>) -> Operand {
        Operand::Constant(held.into())
    }

    pub fn as_constant(&self) -> Option<&Held> {
        if let Operand::Constant(held) = self { Some(held) } else { None }
    }
}
