//! The REPL. [`State`](state::State) takes input; a terminal or a pipe supplies it.

mod batch;
mod commands;
mod editor;
mod helper;
mod input;
mod inspect;
mod pipe;
mod state;
mod transcript;

use std::io::{self, IsTerminal};
use std::path::Path;

use state::State;

use crate::stop::{Outcome, Stop};

pub fn start(file: Option<&Path>) -> Outcome {
    if let Some(file) = file {
        std::fs::metadata(file).map_err(|error| Stop::failure(cg_formats::Error::reading(file, error)))?;
    }
    if io::stdin().is_terminal() { editor::run(State::new(), file) } else { pipe::run(State::new(), file) }
}
