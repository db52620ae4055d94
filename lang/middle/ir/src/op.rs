//! What a node does. Each variant lists its inputs; it has one output unless it says otherwise.

use std::path::PathBuf;
use std::sync::Arc;

use cg_source::{Code, ItemId, Name};
use cg_types::{Condition, Dim, Json, Scalar, Storage, Var};

use crate::{Block, Composite, Extern, Global, Native, Primitive};

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Constant(Constant),
    /// An `i64` scalar. Inputs: one for each of `Dim::vars`, an `i64` scalar or, for a run, an `i64` vector.
    Dim(Dim),
    Global(Global),
    Primitive(Primitive),
    /// An operation that is written over others. `body` has no parameters, and its results are the outputs. It defines
    /// them, and serves every consumer that does not know the operation: the reference path, an element type that the
    /// kernel lacks, most derivatives. The optimiser opens those that have no kernel to run, and empties the others.
    /// (the kernel's inputs; or an operator's, with `none` for one that is left out)
    Composite {
        composite: Arc<Composite>,
        kernel: Option<Native>,
        body: Block,
    },
    /// The same value at another type: a declared storage, a checked size, a tuple's names. (value)
    Retype,
    /// The same value, of any type, which no gradient crosses. (value)
    Detach,
    /// The derivative of `y` with respect to the part of `x` that `path` leads to. It is taken with respect to that
    /// one SSA value, which may be a global's or be defined in a block around the node. In reverse, `seed` is a tangent
    /// of `y` and the output one of the part; forwards it is the other way round. It is replaced by other nodes before
    /// a function runs. (y, x, seed, the path's indices…)
    Derivative {
        mode: Mode,
        path: Vec<PathStep>,
    },

    /// A schema value, tuple or list. (parts…)
    Pack,
    /// (record)
    Slot(usize),
    /// (record, part)
    SetSlot(usize),
    /// A list of one value many times. (value, count)
    Repeat,
    /// (list)
    Length,
    /// The index is an `i64`, and an error outside `0..length`. (list, index)
    Element,
    /// (list, index, part)
    SetElement,
    /// Its derivative holds only for a list that nothing else reads, so a user's list of floats is copied. (list, part)
    Append,

    /// The inputs are the callee's parameters.
    Call {
        callee: ItemId,
        storages: Vec<Storage>,
    },
    /// A step that waits for a slot to be bound. It is only in a graph as checked for all schemas, which never runs.
    Unbound,
    /// A graph of an impl that the host has written. It may have effects, and has no derivative. (sizes…, ports…)
    Host(Arc<HostGraph>),
    /// (the ports that the prelude declares)
    Extern(Extern),
    /// The outputs are the results of the block that ran. (condition)
    If {
        then: Block,
        otherwise: Block,
    },
    /// `body` takes the index and the carried values, and gives the next carried values, which are also the outputs.
    /// (start, stop, step, carried…)
    For {
        body: Block,
    },
    /// `condition` takes the carried values and gives a `bool`; `body` is as in `For`, with no index. (carried…)
    While {
        condition: Block,
        body: Block,
    },

    /// Stops the run unless it holds. No outputs.
    Check(Check),
    /// Runs once each time that it is reached, in order. No outputs.
    Effect(Effect),
    /// Reads a value of the output's type, matching slots to dotted names. The file may have changed since checking,
    /// so element types, ranks and constant sizes are held against it again; other sizes are taken from it, and so is
    /// the length of a list that has no constant one. A relative path starts at `folder`. (path)
    Load {
        folder: PathBuf,
        /// The values in the file that the checker has relied on.
        known: Option<Json>,
    },
}

#[derive(Debug, PartialEq)]
pub struct HostGraph {
    pub name: Name,
    /// The dims and runs in the types of its ports and its output.
    pub sizes: Vec<Var>,
    /// The first is `self`.
    pub ports: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// `grad` and `vjp`.
    Reverse,
    /// `jvp`.
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathStep {
    Slot(usize),
    /// (`i64` index)
    Element,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// Row-major, and converted to the output's element type.
    Tensor {
        shape: Vec<usize>,
        elements: Arc<[Scalar]>,
    },
    /// A string, an address or an opaque value.
    Text(Name),
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Check {
    /// The error is `message`, as `Condition::explain` fills it in.
    /// (one input for each of `Condition::vars`, as for [`Op::Dim`])
    Holds { condition: Condition, code: Code, message: String },
    /// That a tensor has the shape `expected`, in which -1 stands for any size. With `run`, any number of sizes may
    /// stand before that position. `wanted` is the type as the user would write it. (tensor, expected: `i64` vector)
    Shape { run: Option<usize>, wanted: String },
    /// That an `i64` scalar fits the element type of the tensor. (scalar, tensor)
    Fits,
    /// That a step of a loop that a gradient passes through has kept a tensor's shape. (shape before, shape after)
    Steady,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// (end, values…)
    Print,
    /// What is left out is `none`. (x, series, a scatter's line or a histogram's bins, title, xlabel, ylabel, to)
    Plot { kind: PlotKind, folder: PathBuf },
    /// That every element is true. (condition; perhaps a message or `none`; perhaps the two values that it compares)
    Assert,
    /// (actual, expected, rtol: `f64`, atol: `f64`, and perhaps a message)
    AssertClose,
    /// A relative path starts at `folder`. (path, value)
    Save { folder: PathBuf },
    /// Shows a watcher the tensor that a name is given. Only a workspace that records has these. (tensor)
    Bind(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlotKind {
    /// Of a matrix, a heat map.
    Lines,
    Points,
    Histogram,
    Image,
}

impl Op {
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        match self {
            Op::Composite { body, .. } | Op::For { body } => [Some(body), None],
            Op::If { then, otherwise } => [Some(then), Some(otherwise)],
            Op::While { condition, body } => [Some(condition), Some(body)],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        match self {
            Op::Composite { body, .. } | Op::For { body } => [Some(body), None],
            Op::If { then, otherwise } => [Some(then), Some(otherwise)],
            Op::While { condition, body } => [Some(condition), Some(body)],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    }
}
