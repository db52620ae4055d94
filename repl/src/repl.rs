//! The REPL. [`State`](state::State) takes input; a terminal or a pipe supplies it.

mod commands;
mod compare;
mod editor;
mod helper;
mod history;
mod input;
mod inspect;
mod interrupted;
mod kernel;
mod layout;
mod panics;
mod pipe;
mod state;
mod transcript;
mod written;

use std::io::{self, IsTerminal};
use std::path::Path;

pub use kernel::{display, is_serving, serve};
use state::State;

use crate::stop::{Outcome, Stop};

pub fn start(file: Option<&Path>) -> Outcome {
    if let Some(file) = file {
        std::fs::metadata(file).map_err(|error| Stop::failure(cg_formats::Error::reading(file, error)))?;
    }
    panics::keep_quiet();
    if io::stdin().is_terminal() { editor::run(State::new(), file) } else { pipe::run(State::new(), file) }
}
