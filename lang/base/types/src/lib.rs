//! Storages, types, the dim algebra and its prover. Internal to cg, with no stable API.

mod dim;
mod dtype;
mod header;
mod host;
mod scalar;
mod storage;
mod ty;
mod var;

pub use dim::{Condition, Dim, DimFault, Facts, Operation, Relation, Verdict};
pub use dtype::DType;
pub use header::{Header, RESULT, TensorInfo, dotted, has_part, length_in, spelled_type};
pub use host::Host;
pub use scalar::Scalar;
pub use storage::{Class, Container, Declared, Storage};
pub use ty::{
    Abstract, Extent, GraphType, Record, SchemaName, Shape, Slot, Substitution, TensorType, Type, TypeArgument,
};
pub use var::{Owner, Var, VarKind};
