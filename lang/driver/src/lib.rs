//! Opens, checks and calls programs, for the command, the REPL and hosts. Internal to cg, with no stable API.
//!
//! [`Sources`] opens and checks files, and [`Graphs`] finds a graph in one. A [`Call`] binds tensor files to its ports;
//! a host binds its own values with [`Graphs::prepare`]. Nothing here prints: a failure is an [`Error`].

mod call;
mod error;
mod graphs;
mod inputs;
mod literal;
mod seeds;
mod sources;
mod test;

pub use call::{Call, Output};
pub use cg_model::Freed;
pub use error::{Error, Result};
pub use graphs::{DEFAULT_GRAPH, Graphs};
pub use inputs::Inputs;
pub use sources::{Sources, read_source, session};
pub use test::run_test;

/// Checking recurses deeply, which a host's thread may have no room for. Only the pages that are used take memory.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(256 << 20, work)
}
