//! What a running program reaches outside itself: where its output goes, its files, and its host's components.

use std::io;
use std::path::PathBuf;

use cg_ir::HostGraph;
use cg_source::Code;
use cg_types::{Json, Substitution, Type};

use crate::{Failure, Plot, Value, Watcher, files};

/// One call of a component. Its types have the sizes of this call.
pub struct HostCall<'a> {
    pub graph: &'a HostGraph,
    /// One for each port.
    pub inputs: Vec<(Value, Type)>,
    pub output: Type,
    pub sizes: Substitution,
}

/// A write that fails stops the run. The sizes in a type may be symbolic: the value has the actual ones.
pub trait Console {
    /// One call of `print`.
    fn print(&mut self, values: &[(Value, Type)], end: &str) -> io::Result<()>;

    /// An error is a sentence.
    fn plot(&mut self, plot: &Plot) -> Result<(), String>;

    /// Waits for the next line of input, and says whether there is one.
    fn has_line(&mut self) -> io::Result<bool> {
        Ok(false)
    }

    /// Without its line end. It is empty after the last.
    fn read_line(&mut self) -> io::Result<String> {
        Ok(String::new())
    }

    /// `known` is what the checker has relied on in the file.
    fn load(&mut self, path: PathBuf, ty: &Type, known: Option<&Json>) -> Result<Value, Failure> {
        files::load_known(&path, ty, known)
    }

    fn save(&mut self, path: PathBuf, value: Value, ty: &Type) -> Result<(), Failure> {
        files::save(&path, &value, ty)
    }

    /// What every kernel is to run through, if anything.
    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        None
    }

    /// A statement's outermost loop has made `done` steps; a `while` has no total. This comes after each of the first
    /// few thousand steps, and then less often. It is for the console to decide when a loop is long enough to show.
    fn progress(&mut self, _done: u64, _total: Option<u64>) {}

    /// The loop has ended, perhaps in an error.
    fn progress_end(&mut self) {}

    /// Runs a component. The result must have the type that the call asks for.
    fn host(&mut self, call: HostCall<'_>) -> Result<Value, Failure> {
        Err(Failure::new(Code::Unsupported, format!("there is no Rust host to run `{}`", call.graph.name)))
    }
}

/// Drops all that is printed or plotted.
#[derive(Default)]
pub struct Silent<'a> {
    pub watcher: Option<&'a mut dyn Watcher>,
}

impl Console for Silent<'_> {
    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        Some(&mut **self.watcher.as_mut()?)
    }

    fn print(&mut self, _: &[(Value, Type)], _: &str) -> io::Result<()> {
        Ok(())
    }

    fn plot(&mut self, _: &Plot) -> Result<(), String> {
        Ok(())
    }
}
