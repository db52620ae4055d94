//! Diagnostics and values as people read them, for the command and for Rust hosts alike. Internal to cg, with no stable
//! API.

mod escape;
pub mod plot;
pub mod report;
pub mod show;
pub mod terminal;
