//! Read-only copies of the library and of models' translations, since an editor can open only what is in a file.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cg_check::Host;
use cg_formats::Disk;
use cg_source::Source;
use etcetera::BaseStrategy;

fn folder() -> io::Result<PathBuf> {
    Ok(etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir().join("cg").join("library"))
}

pub fn is_copy(path: &Path) -> bool {
    folder().is_ok_and(|folder| Disk.identify(path).starts_with(Disk.identify(&folder)))
}

/// Writes the copy unless it is there. Its path depends on its text, so that versions of cg can share the cache.
pub fn copy_of(source: &Source) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    source.text.hash(&mut hasher);
    let folder = folder()?.join(format!("{:016x}", hasher.finish()));
    let name = source.path.file_name().filter(|_| source.path.is_absolute()).map_or(source.path.as_path(), Path::new);
    let path = folder.join(name).with_extension("cg");
    if fs::read(&path).is_ok_and(|bytes| bytes == source.text.as_bytes()) {
        return Ok(path);
    }
    fs::create_dir_all(path.parent().unwrap_or(&folder))?;
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(source.text.as_bytes())?;
    let file = file.persist(&path)?;
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(true);
    file.set_permissions(permissions)?;
    Ok(path)
}
