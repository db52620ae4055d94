//! The sources that reports have quoted so far, each indexed once.

use std::collections::HashMap;
use std::fmt::{Debug, Display};
use std::rc::Rc;
use std::sync::Arc;

use cg_source::Source;

use super::lines::Lines;
use crate::escape::{harmless, is_harmful};

#[derive(Default)]
pub struct Files {
    /// By the source's address, which stays taken because `Lines` holds the source.
    known: HashMap<*const Source, Rc<File>>,
}

pub struct File {
    pub name: String,
    pub lines: Lines,
    quotable: ariadne::Source,
}

impl Files {
    pub fn get(&mut self, source: &Arc<Source>) -> Rc<File> {
        let file = self.known.entry(Arc::as_ptr(source)).or_insert_with(|| {
            Rc::new(File {
                name: source.path.display().to_string(),
                lines: Lines::new(source.clone()),
                quotable: printable(&source.text).into(),
            })
        });
        file.clone()
    }
}

/// `text` with a space for each control character, and for each that only ariadne treats as a line break.
pub fn printable(text: &str) -> String {
    text.replace(is_harmful, " ")
}

/// The files of one report, by index.
pub struct Quoted<'a>(pub &'a [Rc<File>]);

impl ariadne::Cache<usize> for Quoted<'_> {
    type Storage = String;

    fn fetch(&mut self, index: &usize) -> Result<&ariadne::Source, impl Debug> {
        self.0.get(*index).map(|file| &file.quotable).ok_or(*index)
    }

    fn display<'a>(&self, index: &'a usize) -> Option<impl Display + 'a> {
        self.0.get(*index).map(|file| harmless(&file.name).into_owned())
    }
}
