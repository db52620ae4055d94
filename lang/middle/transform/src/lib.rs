//! Passes from IR to IR that change what form a function has. Internal to cg, with no stable API.
//!
//! [`derivative`] serves every run. An export goes on with [`specialise`] and [`flatten`], which builds the ranked core
//! in a [`net`].

mod batch;
pub mod cost;
pub mod derivative;
pub mod flatten;
mod inline;
pub mod net;
mod prune;

pub use inline::specialise;

type Derived<T> = Result<T, Box<cg_source::Diagnostic>>;
