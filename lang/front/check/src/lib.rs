//! Names, the solver and lowering to the IR. Internal to cg, with no stable API.
//!
//! A [`Workspace`] holds files and takes edits; a [`Session`] is the same for a REPL. Both answer questions through an
//! [`Analysis`]. Nothing here touches a disk: files come in through a [`Host`].

mod activity;
mod analysis;
mod builtins;
mod context;
mod db;
mod infer;
mod instances;
mod interface;
mod names;
mod revision;
mod session;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod wording;
mod workspace;

pub use analysis::{Analysis, Binding, FileId, NameKind, VisibleName};
pub use cg_transform::cost::Cost;
pub use infer::{Entry, EntryInputs, Given, OpenEntry};
pub use interface::{
    Contract, Export, Generic, Impl, Interface, Note, Port, Requirement, Signature, Statement, Subject,
};
pub use salsa::{CancellationToken, Cancelled};
pub use session::{Accepted, Proposal, Session};
pub use workspace::{Host, STANDARD_LIBRARY, Translator, Workspace};

/// The stack of a thread that checks. The solver recurses through calls, and pages that it never reaches cost nothing.
pub const STACK_BYTES: usize = 512 << 20;
pub use db::Records;
pub use workspace::Trial;
