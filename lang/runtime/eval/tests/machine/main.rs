//! What a fixture under `tests/cases/run` cannot see: buffers, memory, globals and the console.

mod aliasing;
mod files;
mod gradients;
mod memory;
mod ranked;
mod statements;
mod support;
