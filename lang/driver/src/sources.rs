//! Opening source files and models, and checking them.

use std::collections::BTreeMap;
use std::path::Path;

use cg_check::{Analysis, FileId, Host, Records, Session, Workspace};
use cg_formats::{Disk, Format};
use cg_model::{Freed, ModelFile};
use cg_onnx::{Options, spelled_name};
use cg_source::{Code, Diagnostic, Location, Source};

use crate::{Error, Inputs, Result};

pub struct Sources {
    workspace: Workspace,
    /// For each file that has been checked, whether it is free of errors.
    is_sound: BTreeMap<FileId, bool>,
}

impl Sources {
    pub fn for_running() -> Sources {
        cg_formats::expect_loads();
        Sources::new(Workspace::new(Disk))
    }

    /// See [`Workspace::recording`].
    pub fn for_recording(records: Records) -> Sources {
        cg_formats::expect_loads();
        Sources::new(Workspace::recording(Disk, records))
    }

    pub fn for_checking() -> Sources {
        Sources::new(Workspace::for_checking(Disk))
    }

    fn new(workspace: Workspace) -> Sources {
        Sources { workspace: workspace.with_translator(cg_model::translate), is_sound: BTreeMap::new() }
    }

    pub fn analysis(&self) -> &Analysis {
        self.workspace.analysis()
    }

    pub fn open(&mut self, path: &Path) -> Result<FileId> {
        refuse_tensor_file(path)?;
        self.workspace.open(path).map_err(|reason| Error::unreadable(path, reason))
    }

    /// Opens `text` as if it were the file at `path`.
    pub fn open_text(&mut self, path: &Path, text: String) -> Result<FileId> {
        let text = cg_formats::source_text(text.into()).map_err(|reason| Error::unreadable(path, reason))?;
        Ok(self.workspace.set_text(path, text))
    }

    /// Translates a model for one run on `inputs`, which also outputs the values named in `keep`. If cg lacks a part
    /// of the model, it outputs only those.
    pub fn open_model(&mut self, path: &Path, keep: &[String], inputs: Inputs) -> Result<FileId> {
        let unreadable = |reason: String| Error::unreadable(path, reason);
        let mut file = ModelFile::outline(path).map_err(unreadable)?;
        let keep = keep.iter().map(|name| file.value_to_keep(name).map_err(Error::Misuse)).collect::<Result<_>>()?;
        let mut options = Options { keep, given: Some(inputs.shapes()), ..Options::default() };
        // Dims have the names that `cg check --types` shows, unless one has a name that unification replaced.
        if let Some(dims) = inputs.seeded.filter(|_| inputs.by_port.is_empty() && inputs.by_name.is_empty()) {
            let unified = file.unified().map_err(unreadable)?.sizes;
            if dims.iter().all(|(name, _)| unified.values().any(|sizes| sizes.contains(&spelled_name(name)))) {
                options.sizes = unified;
            }
        }
        let whole = self.workspace.set_source(file.source(&options).map_err(unreadable)?);
        let has_gap = || self.analysis().diagnostics(whole).iter().any(|problem| problem.code == Code::Unsupported);
        if options.keep.is_empty() || !has_gap() {
            return Ok(whole);
        }
        file.model.cut_at(&options.keep);
        Ok(self.workspace.set_source(file.source(&options).map_err(unreadable)?))
    }

    /// Translates a model for an export: cut at the values in `keep`, and with each of `freed` at any size.
    pub fn open_edited(&mut self, path: &Path, keep: &[String], freed: &[Freed]) -> Result<(FileId, ModelFile)> {
        let unreadable = |reason: String| Error::unreadable(path, reason);
        let mut file = ModelFile::outline(path).map_err(unreadable)?;
        let kept =
            keep.iter().map(|name| file.value_to_keep(name).map_err(Error::Misuse)).collect::<Result<Vec<_>>>()?;
        if !kept.is_empty() {
            file.model.cut_at(&kept);
        }
        freed.iter().try_for_each(|axis| file.free(axis)).map_err(Error::Failure)?;
        let source = file.unified().and_then(|options| file.source(&options)).map_err(unreadable)?;
        Ok((self.workspace.set_source(source), file))
    }

    /// See [`Workspace::add_hosted`].
    pub fn add_hosted(&mut self, path: &Path, text: String, imports: &[FileId]) -> FileId {
        self.workspace.add_hosted(path, text, imports)
    }

    /// Checks `file` and all that it imports, and fails if any of them has an error. Either way it returns the
    /// diagnostics of those that were not checked before, so a file that many import is reported once.
    pub fn check(&mut self, file: FileId) -> Result<Vec<Diagnostic<Location>>> {
        let (analysis, mut diagnostics, mut is_sound) = (self.workspace.analysis(), Vec::new(), true);
        for file in analysis.with_imports(file).into_iter().rev() {
            is_sound &= *self.is_sound.entry(file).or_insert_with(|| {
                let start = diagnostics.len();
                diagnostics.extend(analysis.diagnostics(file));
                !diagnostics[start..].iter().any(Diagnostic::is_error)
            });
        }
        if is_sound { Ok(diagnostics) } else { Err(Error::Diagnostics(diagnostics)) }
    }
}

pub fn session() -> Session {
    Session::in_workspace(Sources::for_running().workspace)
}

/// The text of a source file, or the translation of a model.
pub fn read_source(path: &Path) -> Result<Source> {
    refuse_tensor_file(path)?;
    let text = || Disk.read_source(path).map(|text| Source::new(path, text));
    let source = if cg_onnx::is_model(path) { cg_model::translate(path) } else { text() };
    source.map_err(|reason| Error::unreadable(path, reason))
}

/// Reading one as source would say only that it is not text.
fn refuse_tensor_file(path: &Path) -> Result<()> {
    match Format::of(path).filter(|format| !matches!(format, Format::Onnx | Format::Text)) {
        Some(_) => Err(Error::unreadable(path, "it holds data, not a program; `cg schema` prints what is in it")),
        None => Ok(()),
    }
}
