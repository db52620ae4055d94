//! Passes from IR to IR that change what form a function has. Internal to cg, with no stable API.

pub mod derivative;
