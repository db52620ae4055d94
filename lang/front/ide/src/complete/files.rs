//! The paths that may be typed in the string of an `import` or a `load`.

use std::path::Path;

use cg_check::{Analysis, FileId, STANDARD_LIBRARY};
use cg_syntax::TokenKind as T;

use super::{Candidate, CandidateKind, Completions};
use crate::path::words;

/// `None` outside such a string. `list` returns a folder's entries, with a `/` after each subfolder. `is_data` says
/// whether `load` reads a file of this name.
pub fn complete_file(
    analysis: &Analysis,
    file: FileId,
    offset: usize,
    is_data: fn(&str) -> bool,
    list: impl FnOnce(&Path) -> Vec<String>,
) -> Option<Completions> {
    let mut words = words(analysis.source(file).text.get(..offset)?);
    let (string, range) = words.pop().filter(|(token, range)| token.kind == T::Unterminated && range.end == offset)?;
    let typed = string.text.strip_prefix('"')?;
    let (is_readable, library): (fn(&str) -> bool, _) = match &words[..] {
        [.., (keyword, _)] if keyword.kind == T::Import => {
            (|name| [".cg", ".onnx"].iter().any(|end| name.ends_with(end)), STANDARD_LIBRARY)
        }
        [.., (callee, _), (open, _)] if callee.text == "load" && open.kind == T::OpenParen => (is_data, &[][..]),
        _ => return None,
    };

    let (folder, own) = (&typed[..typed.rfind('/').map_or(0, |slash| slash + 1)], analysis.path(file));
    let on_disk = own.parent()?.join(folder);
    let is_wanted = |name: &String| {
        let fits = name.ends_with('/') || is_readable(name);
        fits && !name.starts_with('.') && !name.contains(['"', '\\', '\n', '\r']) && on_disk.join(name) != own
    };
    let mut names: Vec<String> = list(&on_disk).into_iter().filter(is_wanted).collect();
    names.sort();
    let kind = |name: &str| if name.ends_with('/') { CandidateKind::Folder } else { CandidateKind::File };
    let files = names.iter().map(|name| Candidate::bare(name, kind(name)));
    let modules = library.iter().filter_map(|(module, _)| module.strip_prefix(folder));
    let candidates = files.chain(modules.map(|module| Candidate::bare(module, CandidateKind::Import))).collect();
    Some(Completions { replaces: range.start + 1 + folder.len()..offset, candidates })
}
