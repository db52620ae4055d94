//! Renaming a symbol in every file.
//!
//! To detect clashes, it applies the edit in a scratch workspace and checks the result.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cg_check::{Analysis, FileId, Host, Workspace};
use cg_source::{Diagnostic, Location, Name, Severity};
use cg_syntax::{KEYWORDS, TokenKind, is_keyword, lex};
use cg_types::Header;

use super::occurrences::occurrences;
use super::references::{everywhere, unparsed};
use super::symbol::Occurrence;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub at: Location,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    NoSymbol,
    BuiltIn(Name),
    Keyword(String),
    NotAName(String),
    /// The name that is written here would mean something else.
    Capture(Location),
    /// The name is here too, in text that does not parse.
    Unparsed(Location),
    Error(Box<Diagnostic<Location>>),
}

/// The name at `offset`, and its bytes, if it can be renamed.
pub fn prepare_rename(analysis: &Analysis, file: FileId, offset: usize) -> Result<(Range<usize>, String), Refusal> {
    let (cursor, _) = renamable(analysis, file, offset, &[])?;
    Ok((analysis.locate(cursor.span).range, cg_source::quoted(&cursor.name)))
}

/// Edits `file`, `others` and what they import. `host` supplies the checkpoints for checking the result.
pub fn rename(
    analysis: &Analysis,
    (file, offset): (FileId, usize),
    new_name: &str,
    others: &[FileId],
    host: impl Host + 'static,
) -> Result<Vec<Replacement>, Refusal> {
    let (cursor, found) = renamable(analysis, file, offset, others)?;
    if let Some(at) = unparsed(analysis, &cursor, others).into_iter().next() {
        return Err(Refusal::Unparsed(at));
    }
    let new_name = valid_name(new_name.trim())?;
    let mut edits: BTreeMap<FileId, Vec<Replacement>> = BTreeMap::new();
    for occurrence in found {
        let at = analysis.locate(occurrence.span);
        let is_path = matches!(lex(at.text()).next(), Some((TokenKind::String, _)));
        let text = if is_path { format!("{} as {new_name}", at.text()) } else { new_name.to_owned() };
        edits.entry(analysis.file_of(occurrence.span.item)).or_default().push(Replacement { at, text });
    }
    let sees_an_edit = |&file: &FileId| analysis.with_imports(file).iter().any(|file| edits.contains_key(file));
    let affected = others.iter().chain(edits.keys()).copied().filter(sees_an_edit).collect();
    try_out(analysis, &edits, &affected, host)?;
    Ok(edits.into_values().flatten().collect())
}

fn renamable(
    analysis: &Analysis,
    file: FileId,
    offset: usize,
    others: &[FileId],
) -> Result<(Occurrence, Vec<Occurrence>), Refusal> {
    let cursor = Occurrence::at(analysis, file, offset).ok_or(Refusal::NoSymbol)?;
    let found = everywhere(analysis, &cursor, others);
    let is_in_library = |it: &Occurrence| analysis.is_library(analysis.file_of(it.span.item));
    if cursor.meaning.as_ref().ok_or(Refusal::NoSymbol)?.is_built_in(analysis) || found.iter().any(is_in_library) {
        return Err(Refusal::BuiltIn(cursor.name));
    }
    Ok((cursor, found))
}

fn valid_name(name: &str) -> Result<&str, Refusal> {
    match lex(name).next() {
        _ if is_keyword(name) || KEYWORDS.contains(&name) => Err(Refusal::Keyword(name.to_owned())),
        Some((kind, range)) if kind.is_name() && range.len() == name.len() => Ok(name),
        _ => Err(Refusal::NotAName(name.to_owned())),
    }
}

/// Refuses edits that give the `affected` files a new error, or change what any name in them means.
fn try_out(
    before: &Analysis,
    edits: &BTreeMap<FileId, Vec<Replacement>>,
    affected: &BTreeSet<FileId>,
    host: impl Host + 'static,
) -> Result<(), Refusal> {
    let needed: BTreeSet<FileId> = affected.iter().flat_map(|&file| before.with_imports(file)).collect();
    let texts =
        needed.into_iter().filter(|&file| before.is_translation(file) || !before.is_library(file)).map(|file| {
            let edits = edits.get(&file).map_or(&[][..], Vec::as_slice);
            (host.identify(before.path(file)), edited(&before.source(file).text, edits))
        });
    let mut workspace = Workspace::new(Overlay { texts: texts.collect(), host });
    let copies = workspace.open_all(affected.iter().map(|&file| before.path(file)));
    let pairs: Vec<_> = affected.iter().zip(copies).filter_map(|(&file, copy)| Some((file, copy.ok()?))).collect();
    let after = workspace.analysis();

    for &(file, copy) in &pairs {
        for (&item, &edited_item) in before.items(file).iter().zip(after.items(copy)) {
            let mut old: Vec<_> = before.item_diagnostics(item).into_iter().map(|it| it.code).collect();
            let mut is_new = |error: &Diagnostic<Location>| {
                old.iter().position(|&code| code == error.code).map(|index| old.swap_remove(index)).is_none()
            };
            let mut found = after.item_diagnostics(edited_item).into_iter();
            if let Some(error) = found.find(|it| it.code.severity() == Severity::Error && is_new(it)) {
                return Err(Refusal::Error(Box::new(error)));
            }
        }
    }

    // The symbols before and after must correspond one to one. An unresolved name may become resolved.
    let (mut forward, mut backward) = (HashMap::new(), HashMap::new());
    for (file, copy) in pairs {
        let old = before.items(file).iter().flat_map(|&item| occurrences(before, item));
        let new = after.items(copy).iter().flat_map(|&item| occurrences(after, item));
        for (old, new) in old.zip(new).filter(|(old, _)| old.meaning.is_some()) {
            let (was, is) = (old.symbol().cloned(), new.symbol().cloned());
            if *forward.entry(was.clone()).or_insert(is.clone()) != is
                || *backward.entry(is).or_insert(was.clone()) != was
            {
                return Err(Refusal::Capture(before.locate(old.span)));
            }
        }
    }
    Ok(())
}

/// A host with these texts in place of its own.
struct Overlay<H> {
    texts: HashMap<PathBuf, String>,
    host: H,
}

impl<H: Host> Host for Overlay<H> {
    fn read_source(&self, path: &Path) -> Result<String, String> {
        self.texts.get(&self.identify(path)).cloned().map_or_else(|| self.host.read_source(path), Ok)
    }

    fn read_header(&self, path: &Path) -> Result<Header, String> {
        self.host.read_header(path)
    }

    fn identify(&self, path: &Path) -> PathBuf {
        self.host.identify(path)
    }
}

/// `edits` are in the order of the text.
pub(super) fn edited(text: &str, edits: &[Replacement]) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for edit in edits {
        result.extend([&text[done..edit.at.range.start], &edit.text]);
        done = edit.at.range.end;
    }
    result + &text[done..]
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line_of = |at: &Location| {
            let line = at.source.text[..at.range.start].matches('\n').count() + 1;
            format!("{}:{line}", at.source.path.file_name().unwrap_or_default().display())
        };
        match self {
            Refusal::NoSymbol => write!(f, "there is no declared name here to rename"),
            Refusal::BuiltIn(name) => write!(f, "`{name}` is declared by cg itself, and cannot be renamed"),
            Refusal::Keyword(word) => write!(f, "`{word}` is a keyword; to use it as a name, put it in backticks"),
            Refusal::NotAName(text) => {
                write!(f, "\"{text}\" is not a name; anything but an identifier needs backticks")
            }
            Refusal::Capture(at) => write!(f, "the new name clashes with the `{}` at {}", at.text(), line_of(at)),
            Refusal::Unparsed(at) => {
                write!(f, "the `{}` at {} is in text that does not parse; mend that first", at.text(), line_of(at))
            }
            Refusal::Error(error) => {
                write!(f, "renaming would cause an error at {}: {}", line_of(&error.at), error.message)
            }
        }
    }
}
