//! The source files that a command line names.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use cg_check::{Analysis, FileId, Workspace};
use cg_disk::Disk;
use walkdir::{DirEntry, WalkDir};

use crate::arguments::{Format, Job, Seeds};
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};

pub struct Sources {
    /// The process ends with the command, which frees this far faster than its destructors would.
    workspace: ManuallyDrop<Workspace>,
    pub reporter: Reporter,
    /// The files whose diagnostics have been reported, so that one that many import is reported once.
    verdicts: BTreeMap<FileId, Outcome>,
}

impl Sources {
    pub fn new(format: Format) -> Sources {
        Sources::of(Workspace::new(Disk), format)
    }

    pub fn of(workspace: Workspace, format: Format) -> Sources {
        Sources { workspace: ManuallyDrop::new(workspace), reporter: Reporter::new(format), verdicts: BTreeMap::new() }
    }

    pub fn analysis(&self) -> &Analysis {
        self.workspace.analysis()
    }

    pub fn open(&mut self, path: &Path) -> Outcome<FileId> {
        let opened = refuse_other_kinds(path).and_then(|()| self.workspace.open(path));
        opened.map_err(|reason| self.reporter.unreadable(path, &reason))
    }

    /// The file of a run.
    pub fn open_for(&mut self, job: &Job, seeds: Option<&Seeds>) -> Outcome<FileId> {
        if cg_onnx::is_model(&job.file) {
            let text = super::model::source_for(job, seeds, &mut self.reporter)?;
            return Ok(self.workspace.set_text(&job.file, text));
        }
        if !job.keep.is_empty() {
            return Err(Stop::misuse("`--keep` is for ONNX models; in source, add the value to the graph's result"));
        }
        self.open(&job.file)
    }

    /// Each of these files, and each with one of `extensions` under these folders, once. What cannot be read is reported.
    pub fn open_all(&mut self, paths: &[PathBuf], extensions: &[&str]) -> Vec<FileId> {
        let paths: Vec<_> = paths.iter().flat_map(|path| files_at(path, extensions, &mut self.reporter)).collect();
        let mut seen = BTreeSet::new();
        paths.iter().filter_map(|path| self.open(path).ok()).filter(|&file| seen.insert(file)).collect()
    }

    /// Reports on `file` and on all that it imports, and fails if any of them has an error.
    pub fn check(&mut self, file: FileId) -> Outcome {
        let analysis = self.workspace.analysis();
        let mut outcome = Ok(());
        for file in analysis.with_imports(file).into_iter().rev() {
            let verdict =
                self.verdicts.entry(file).or_insert_with(|| self.reporter.report_all(&analysis.diagnostics(file)));
            outcome = outcome.and(*verdict);
        }
        outcome
    }

    /// Reports an error from a run.
    pub fn fail(&mut self, error: cg_source::Diagnostic) -> Stop {
        let error = self.analysis().locate_diagnostic(error);
        self.reporter.fail(&error)
    }
}

/// This file, or those with one of `extensions` under this folder. What cannot be read is reported.
pub fn files_at(path: &Path, extensions: &[&str], reporter: &mut Reporter) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_wanted = |path: &Path| path.extension().is_some_and(|own| extensions.iter().any(|it| own == *it));
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() || !is_wanted(entry.path()) => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => _ = reporter.unreadable(error.path().unwrap_or(path), &error.to_string()),
        }
    }
    if files.is_empty() {
        reporter.unreadable(path, &format!("it is a folder with no .{} file in it", extensions.join(" or .")));
    }
    files
}

/// Says what a file is, where reading it as source would say only that it is not text.
pub fn refuse_other_kinds(path: &Path) -> Result<(), String> {
    match cg_formats::Format::of(path) {
        Some(_) => Err("it holds tensors, not a program; `cg schema` prints what is in it".to_owned()),
        None => Ok(()),
    }
}
