//! The source files that a question about the whole workspace covers, open or not.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// The `.cg` files under `folders`, and the siblings of each `open` file that is outside them.
pub fn sources<'a>(folders: &[PathBuf], open: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let strays = open.filter(|path| !folders.iter().any(|folder| path.starts_with(folder)));
    let beside = strays.filter_map(Path::parent).map(|folder| WalkDir::new(folder).max_depth(1));
    let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let walks = folders.iter().map(WalkDir::new).chain(beside);
    let entries = walks.flat_map(|walk| walk.into_iter().filter_entry(|entry| !is_hidden(entry)).flatten());
    let mut paths: Vec<_> =
        entries.map(DirEntry::into_path).filter(|it| it.extension() == Some("cg".as_ref())).collect();
    paths.sort();
    paths
}
