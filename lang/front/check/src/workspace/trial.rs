//! A fix is offered only once it has been tried: it must remove its diagnostic, and bring no new error.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cg_source::{Code, Diagnostic, Edit, Location, Severity, Source};
use cg_syntax::ast::ItemKind;
use cg_types::Header;
use rustc_hash::FxHashMap;

use super::{Host, Workspace};
use crate::analysis::{Analysis, FileId};
use crate::db::Db;

/// Each trial may check the whole text again, so a long one gets fewer.
const TRIALS: std::ops::RangeInclusive<usize> = 2..=32;
const TRIED_BYTES: usize = 1 << 19;

/// Whether its fix has to be tried. A hint's fix is correct by construction.
pub(crate) fn needs_trial(diagnostic: &Diagnostic<Location>) -> bool {
    diagnostic.fix.is_some() && diagnostic.severity() != Severity::Hint
}

/// Drops each fix in `source` that fails its trial. `check` returns the diagnostics of a text.
pub(crate) fn try_fixes(
    source: &Arc<Source>,
    diagnostics: &mut [Diagnostic<Location>],
    mut check: impl FnMut(String) -> Vec<Diagnostic<Location>>,
) {
    let mut fixable = diagnostics.iter_mut().filter(|it| needs_trial(it) && Arc::ptr_eq(&it.at.source, source));
    let (mut before, trials) = (None, (TRIED_BYTES / source.text.len().max(1)).clamp(*TRIALS.start(), *TRIALS.end()));
    for diagnostic in fixable.by_ref().take(trials) {
        let before = before.get_or_insert_with(|| tally(check(source.text.clone()))).clone();
        let own = (diagnostic.code, diagnostic.message.clone());
        let is_sound = diagnostic.fix.as_ref().and_then(|fix| fixed(source, fix)).is_some_and(|text| {
            let after = tally(check(text));
            let mut errors = after.iter().filter(|((code, _), _)| code.severity() == Severity::Error);
            after.get(&own) < before.get(&own) && errors.all(|(key, count)| Some(count) <= before.get(key))
        });
        diagnostic.fix.take_if(|_| !is_sound);
    }
    fixable.for_each(|diagnostic| diagnostic.fix = None);
}

fn tally(diagnostics: Vec<Diagnostic<Location>>) -> FxHashMap<(Code, String), usize> {
    let mut counts = FxHashMap::default();
    diagnostics.into_iter().for_each(|it| *counts.entry((it.code, it.message)).or_default() += 1);
    counts
}

/// `None` if the edits overlap, or are in another text.
fn fixed(source: &Arc<Source>, fix: &[(Location, Edit)]) -> Option<String> {
    let (mut edits, mut text, mut copied) = (Vec::from_iter(fix), String::new(), 0);
    edits.sort_by_key(|(at, _)| at.range.start);
    for (at, edit) in edits {
        text += source.text.get(copied..at.range.start).filter(|_| Arc::ptr_eq(&at.source, source))?;
        text += &edit.apply(at.text());
        copied = at.range.end;
    }
    Some(text + &source.text[copied..])
}

/// Checks other texts for a file, on a copy of the workspace that is made when it is first needed.
pub struct Trial<'a> {
    analysis: &'a Analysis,
    file: FileId,
    copy: Option<Workspace>,
}

impl Trial<'_> {
    fn check(&mut self, text: String) -> Vec<Diagnostic<Location>> {
        let workspace = self.copy.get_or_insert_with(|| self.analysis.copy_of(self.file));
        let file = workspace.set_text(self.analysis.path(self.file), text);
        workspace.analysis().untried_diagnostics(file)
    }

    /// Whether `text` has no error or warning that the file lacks.
    pub fn is_no_worse(&mut self, text: String) -> bool {
        let (before, after) = (tally(self.analysis.untried_diagnostics(self.file)), tally(self.check(text)));
        after.iter().all(|(key, count)| key.0.severity() == Severity::Hint || Some(count) <= before.get(key))
    }
}

impl Analysis {
    pub fn trial(&self, file: FileId) -> Trial<'_> {
        Trial { analysis: self, file, copy: None }
    }

    /// Drops the fixes that fail their trial from the diagnostics of `file`.
    pub fn try_fixes(&self, file: FileId, diagnostics: &mut [Diagnostic<Location>]) {
        let mut trial = self.trial(file);
        try_fixes(self.source(file), diagnostics, |text| trial.check(text));
    }

    /// A workspace of its own with `file` and all that it reads, as they are here.
    fn copy_of(&self, file: FileId) -> Workspace {
        let is_standard = |file: &FileId| self.module(*file).is_standard(&self.db);
        let files: Vec<FileId> = self.with_imports(file).into_iter().filter(|file| !is_standard(file)).collect();
        let mut host = Recorded::default();
        for &id in files.iter().flat_map(|&file| self.items(file)) {
            let (item, db) = (self.db.item(id), &self.db);
            let whole = |path: &str| cg_types::locate(item.folder(db), path);
            host.headers.extend(item.headers(db).iter().map(|(path, header)| (whole(path), header.clone())));
            if let (ItemKind::Import(import), Some(imported)) = (&self.tree(id).kind, self.imported(id)) {
                host.identities.insert(whole(&import.path.name), self.path(imported).to_owned());
            }
        }
        let mut workspace = Workspace::for_checking(host);
        for file in files {
            let Source { path, text, origins } = &**self.source(file);
            let copy = workspace.file_for(path);
            workspace.replace_source(copy, Source { origins: origins.clone(), ..Source::new(path, text) });
        }
        workspace
    }
}

/// What another workspace's host has answered.
#[derive(Default)]
struct Recorded {
    identities: FxHashMap<PathBuf, PathBuf>,
    headers: FxHashMap<PathBuf, Result<Arc<Header>, String>>,
}

const UNREAD: &str = "it has not been read";

impl Host for Recorded {
    fn read_source(&self, _: &Path) -> Result<String, String> {
        Err(UNREAD.to_owned())
    }

    fn read_header(&self, path: &Path) -> Result<Header, String> {
        self.headers.get(path).cloned().ok_or(UNREAD)?.map(Arc::unwrap_or_clone)
    }

    fn identify(&self, path: &Path) -> PathBuf {
        self.identities.get(path).cloned().unwrap_or_else(|| path.to_owned())
    }
}
