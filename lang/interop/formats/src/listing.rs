//! Which files there are.

use std::path::Path;

use glob::{MatchOptions, Pattern};

use crate::error::{Error, Outcome};
use crate::hub::{self, HubFile};

pub fn exists(path: &Path) -> Result<bool, Error> {
    let found = hub::find(path).and_then(|found| Ok(found.map_or(Ok(false), |found| found.try_exists())?));
    found.map_err(|reason| Error::reading(path, reason))
}

/// The files that match a shell's pattern, in order of their names. They are relative to `folder` if the pattern is.
pub fn files(folder: &Path, pattern: &str) -> Result<Vec<String>, Error> {
    matching(folder, pattern).map_err(|reason| Error::reading(Path::new(pattern), reason))
}

fn matching(folder: &Path, pattern: &str) -> Outcome<Vec<String>> {
    if HubFile::of(&cg_types::locate(folder, pattern)).is_some() {
        return Err("the files of a repository on the hub cannot be listed".into());
    }
    let not_text = "a path is not UTF-8";
    let folder = if Path::new(pattern).is_absolute() { Path::new("") } else { folder };
    let folder = &folder.components().filter(|part| part.as_os_str() != ".").collect::<std::path::PathBuf>();
    let whole = Path::new(&Pattern::escape(folder.to_str().ok_or(not_text)?)).join(with_any_case_of_extension(pattern));
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut paths = Vec::new();
    for path in glob::glob_with(whole.to_str().ok_or(not_text)?, options).map_err(|error| error.msg)? {
        let path = path.map_err(|error| error.to_string())?;
        if path.is_file() {
            paths.push(path.strip_prefix(folder).unwrap_or(&path).to_str().ok_or(not_text)?.to_owned());
        }
    }
    if paths.is_empty() && pattern.contains('{') {
        return Err("a pattern has no `{a,b}`: call `files` once for each".into());
    }
    paths.sort();
    Ok(paths)
}

/// Cameras write `.JPG`.
fn with_any_case_of_extension(pattern: &str) -> String {
    match pattern.rsplit_once('.') {
        Some((stem, extension)) if extension.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            let either = |it: char| format!("[{}{}]", it.to_ascii_lowercase(), it.to_ascii_uppercase());
            format!("{stem}.{}", extension.chars().map(either).collect::<String>())
        }
        _ => pattern.to_owned(),
    }
}
