//! Hover, completion, navigation and fixes as plain data. Internal to cg, with no stable API.
//!
//! Offsets count bytes of a file's text; in a REPL session, of the entry on trial.

mod actions;
mod call;
mod complete;
mod describe;
mod headers;
mod hover;
mod inlay;
mod lenses;
mod methods;
mod navigate;
mod path;
mod signature_help;
mod solve;
mod stamped;
#[cfg(test)]
mod tests;
mod values;

pub use actions::{Action, actions};
pub use complete::{Candidate, CandidateKind, Completions, complete, complete_file, complete_unfiltered};
pub use describe::{Description, describe};
pub use hover::{Hover, hover};
pub use inlay::{InlayHint, inlay_hints};
pub use lenses::{Lens, Task, lenses};
pub use navigate::*;
pub use signature_help::{SignatureHelp, signature_help};
pub use values::{Fingerprints, Held, Shown, Summary};
