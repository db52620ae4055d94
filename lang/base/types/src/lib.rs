//! Storages, types, the dim algebra and its prover. Internal to cg, with no stable API.

mod block_format;
mod dim;
mod document;
mod dtype;
mod format_spec;
mod header;
mod host;
mod scalar;
mod storage;
mod ty;
mod var;

pub use block_format::BlockFormat;
pub use dim::{Condition, Dim, DimFault, Facts, Operation, Relation, Verdict};
pub use document::{Cells, Column, Document, Json, Table, nesting};
pub use dtype::DType;
pub use format_spec::FormatSpec;
pub use header::{
    Folded, Header, Holding, Part, RESULT, TensorInfo, dotted, has_part, length_in, spelled_type, type_of_all,
};
pub use host::{HUB_SCHEME, Host, locate};
pub use scalar::Scalar;
pub use storage::{Class, Container, Declared, Storage};
pub use ty::{
    Abstract, Extent, GraphType, Record, SchemaName, Shape, Slot, Substitution, TensorType, Type, TypeArgument,
};
pub use var::{Owner, Var, VarKind};
