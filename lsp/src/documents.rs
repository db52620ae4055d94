//! The files that the editor has open, which the workspace sees instead of those on disk.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use cg_check::{Analysis, FileId, Workspace};
use cg_source::Source;
use tower_lsp::lsp_types::{
    TextDocumentContentChangeEvent, TextDocumentIdentifier, TextDocumentItem, Url, VersionedTextDocumentIdentifier,
};

use crate::capabilities::Capabilities;
use crate::files::Files;
use crate::lines::Lines;
use crate::{folders, library};

pub struct Documents {
    pub client: Arc<Capabilities>,
    /// Where the relative paths of a buffer with no file start.
    pub root: PathBuf,
    pub folders: Vec<PathBuf>,
    /// Of the last run.
    pub summary: cg_ide::Summary,
    files: Files,
    workspace: Workspace,
    project: Vec<FileId>,
    /// Ordered by their last edit, oldest first.
    open: Vec<Document>,
}

pub struct Document {
    /// As the client spells it.
    pub uri: Url,
    pub version: i32,
    /// `None` while its text makes the workspace panic.
    pub file: Option<FileId>,
    pub is_library_copy: bool,
    path: PathBuf,
    text: String,
    pub lines: Lines,
}

impl Documents {
    pub fn new(files: Files) -> Documents {
        Documents {
            client: Arc::default(),
            root: std::env::current_dir().unwrap_or_default(),
            folders: Vec::new(),
            summary: cg_ide::Summary::default(),
            workspace: Workspace::for_checking(files.clone()).with_translator(cg_model::translate),
            files,
            project: Vec::new(),
            open: Vec::new(),
        }
    }

    pub fn analysis(&self) -> &Analysis {
        self.workspace.analysis()
    }

    pub fn get(&self, uri: &Url) -> Option<&Document> {
        self.position(uri).map(|index| &self.open[index])
    }

    /// What a request about one document starts from.
    pub fn opened(&self, id: &TextDocumentIdentifier) -> Option<(&Analysis, FileId, Lines)> {
        let (analysis, file) = (self.analysis(), self.get(&id.uri)?.file?);
        Some((analysis, file, Lines::new(&analysis.source(file).text)))
    }

    /// The user's files, open or not, as of the last [`Documents::read_project`].
    pub fn project(&self) -> &[FileId] {
        &self.project
    }

    pub fn latest_first(&self) -> impl Iterator<Item = &Document> {
        self.open.iter().rev()
    }

    /// The open document whose text is `source`. If one file is open through two links, the one edited last.
    pub fn showing(&self, source: &Arc<Source>) -> Option<&Document> {
        let shows = |file| Arc::ptr_eq(self.analysis().source(file), source);
        self.latest_first().find(|document| document.file.is_some_and(shows))
    }

    pub fn open(&mut self, TextDocumentItem { uri, version, text, .. }: TextDocumentItem) {
        self.take(&uri);
        let path = self.path(&uri);
        let lines = Lines::new(&text);
        self.put(Document { is_library_copy: library::is_copy(&path), path, uri, version, file: None, text, lines });
        self.read_disk_again();
    }

    pub fn edit(&mut self, id: VersionedTextDocumentIdentifier, changes: Vec<TextDocumentContentChangeEvent>) {
        let Some(mut document) = self.take(&id.uri) else { return };
        for change in changes {
            let replaced = change.range.map_or(0..document.text.len(), |range| document.lines.bytes(range));
            document.text.replace_range(replaced.clone(), &change.text);
            document.lines.edit(replaced, &document.text);
        }
        self.put(Document { version: id.version, ..document });
    }

    pub fn close(&mut self, uri: &Url) {
        let Some(file) = self.take(uri).and_then(|document| document.file) else { return };
        // The same file may be open through a link as well.
        match self.open.iter().find(|other| other.file == Some(file)) {
            Some(other) => _ = self.workspace.set_text(&other.path, other.text.clone()),
            None => self.workspace.close(file),
        }
    }

    pub fn read_disk_again(&mut self) {
        self.workspace.refresh();
    }

    /// Loads every source file of the project, and rereads the disk so that no edit is computed from stale text.
    pub fn read_project(&mut self) {
        self.read_disk_again();
        let own = || self.open.iter().filter(|document| !document.is_library_copy);
        let on_disk = own().filter(|document| document.uri.scheme() == "file").map(|document| document.path.as_path());
        let paths = folders::sources(&self.folders, on_disk);
        let read = self.workspace.open_all(paths).into_iter().flatten();
        self.project = read.chain(own().filter_map(|document| document.file)).collect();
        self.project.sort();
        self.project.dedup();
    }

    /// Replaces a workspace that a panic may have left half edited.
    pub fn start_afresh(&mut self) {
        self.workspace = Workspace::for_checking(self.files.clone()).with_translator(cg_model::translate);
        self.project.clear();
        for document in &mut self.open {
            let set_text = || self.workspace.set_text(&document.path, document.text.clone());
            document.file = catch_unwind(AssertUnwindSafe(set_text)).ok();
        }
    }

    /// Documents are told apart by path, since one URI can be percent-encoded in many ways.
    fn path(&self, uri: &Url) -> PathBuf {
        let path = (uri.scheme() == "file").then(|| uri.to_file_path().ok()).flatten();
        path.unwrap_or_else(|| self.root.join(uri.as_str().replace('/', "%2F")))
    }

    fn position(&self, uri: &Url) -> Option<usize> {
        let path = self.path(uri);
        self.open.iter().position(|document| document.path == path)
    }

    fn take(&mut self, uri: &Url) -> Option<Document> {
        self.position(uri).map(|index| self.open.remove(index))
    }

    /// The text is kept before the workspace sees it, so that no panic there can lose an edit.
    fn put(&mut self, document: Document) {
        let document = self.open.push_mut(document);
        document.file = Some(self.workspace.set_text(&document.path, document.text.clone()));
    }
}
