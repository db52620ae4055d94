//! What a fixture under `tests/cases/run` cannot see: buffers, memory, globals, the console and random programs.

mod aliasing;
mod files;
mod gradients;
mod memory;
mod ranked;
mod soundness;
mod statements;
mod support;
