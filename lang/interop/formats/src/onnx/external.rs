//! The files that a model may take its data from.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use cg_onnx::OWN_FILE;

use crate::error::Outcome;
use crate::format::impostor;
use crate::hub::{self, HubFile};
use crate::input::Input;
use crate::links;

pub struct Files {
    model: PathBuf,
    own: Input,
    /// The file and the length of each location. They are not kept open, as each tensor may have its own.
    admitted: HashMap<String, (PathBuf, usize)>,
}

impl Files {
    pub fn of(model: &Path, own: &Input) -> Files {
        Files { model: model.to_owned(), own: own.clone(), admitted: HashMap::new() }
    }

    /// Finds the file at `location`, which has no `..` and is relative, and gives its length.
    pub fn admit(&mut self, location: &str) -> Outcome<usize> {
        if location == OWN_FILE {
            return Ok(self.own.length);
        }
        if let Some(&(_, length)) = self.admitted.get(location) {
            return Ok(length);
        }
        let path = match HubFile::of(&self.model) {
            Some(_) => hub::normalised(&self.model).with_file_name(location),
            None => resolve(&std::path::absolute(&self.model)?, location)?,
        };
        let input = Input::open(&path)?;
        let start = input.signature();
        if let Some(pointer) = impostor(&start, None).filter(|_| start.starts_with(b"version https://")) {
            return Err(pointer.into());
        }
        self.admitted.insert(location.to_owned(), (path, input.length));
        Ok(input.length)
    }

    /// For a location that has been admitted.
    pub fn open(&self, location: &str) -> Outcome<Input> {
        self.admitted.get(location).map_or_else(|| Ok(self.own.clone()), |(path, _)| Input::open(path))
    }
}

/// A link may lead out of the model's folder only to where the model's own link does, or into its hub cache.
fn resolve(model: &Path, location: &str) -> Outcome<PathBuf> {
    let folder_of = |path: &Path| fs::canonicalize(path.with_file_name(""));
    let folder = folder_of(model)?;
    let file = fs::canonicalize(folder.join(location))?;
    let is_cached_with = |link: PathBuf| folder_of(&link).is_ok_and(|folder| is_blob_of(&folder, &file));
    let is_allowed = file.starts_with(&folder)
        || file.parent() == fs::canonicalize(model)?.parent()
        || links::chain(model).any(is_cached_with);
    if is_allowed { Ok(file) } else { Err("it is a link that leads outside the model's own folder".into()) }
}

/// In the Hugging Face cache, `REPO/snapshots/…` holds links to `REPO/blobs/HASH`. That is the file, or a link to
/// `blobs/XX/HASH`, which all repositories share.
fn is_blob_of(folder: &Path, file: &Path) -> bool {
    let is_repository = |path: &&Path| path.file_name().is_some_and(|name| name.to_string_lossy().contains("--"));
    let is_under = |owner: &Path, depth| file.ancestors().nth(depth) == Some(&*owner.join("blobs"));
    let repositories = folder.ancestors().filter(|it| it.ends_with("snapshots")).filter_map(Path::parent);
    let mut repositories = repositories.filter(is_repository);
    repositories.any(|it| is_under(it, 1) || it.parent().is_some_and(|cache| is_under(cache, 2)))
}
