//! The checker's locations as the protocol's URIs and ranges.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cg_check::Host;
use cg_formats::Disk;
use cg_source::{Location, Source};
use tower_lsp::lsp_types::{self as lsp, Url};

use crate::documents::Documents;
use crate::library;
use crate::lines::Lines;

/// Caches each file's lines and URI, so it must not outlive one request.
pub struct Locator<'a> {
    documents: &'a Documents,
    lines: HashMap<PathBuf, Lines>,
    uris: HashMap<PathBuf, Url>,
}

impl<'a> Locator<'a> {
    pub fn new(documents: &'a Documents) -> Self {
        Locator { documents, lines: HashMap::new(), uris: HashMap::new() }
    }

    pub fn range(&mut self, at: &Location) -> lsp::Range {
        if let Some(document) = self.documents.showing(&at.source) {
            return document.lines.range(&at.range);
        }
        self.lines.entry(at.source.path.clone()).or_insert_with(|| Lines::new(&at.source.text)).range(&at.range)
    }

    /// Fails if it is in the library, and no copy of that can be written.
    pub fn location(&mut self, at: &Location) -> io::Result<lsp::Location> {
        if !self.uris.contains_key(&at.source.path) {
            self.uris.insert(at.source.path.clone(), self.uri(&at.source)?);
        }
        Ok(lsp::Location { uri: self.uris[&at.source.path].clone(), range: self.range(at) })
    }

    fn uri(&self, source: &Arc<Source>) -> io::Result<Url> {
        if let Some(document) = self.documents.showing(source) {
            return Ok(document.uri.clone());
        }
        // Only the library's paths are relative.
        let is_in_no_file = source.path.is_relative() || cg_onnx::is_model(&source.path);
        let path = if is_in_no_file { library::copy_of(source)? } else { source.path.clone() };
        Url::from_file_path(without_parents(&path)).map_err(|()| io::ErrorKind::InvalidFilename.into())
    }
}

/// Removes each `..` by following symbolic links. A URI would remove it textually, which is wrong after a link.
fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir {
            plain.push(part);
            continue;
        }
        if plain.is_symlink() {
            plain = Disk.identify(&plain);
        }
        plain.pop();
    }
    plain
}
