//! Writing to the cache as `huggingface_hub` does: a blob named by its hash, and a link to it in a commit's snapshot.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use cg_formats::hub::HubFile;

/// A file on its way down. It has no name in the cache until it is whole.
pub struct Blob {
    file: AtomicWriteFile,
    name: String,
    digest: Option<Context>,
    bytes_left: Option<u64>,
}

impl Blob {
    pub fn new(file: &HubFile, etag: Option<String>, bytes: Option<u64>) -> io::Result<Blob> {
        let name =
            etag.filter(|etag| !etag.is_empty() && etag.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-'));
        let name = name.ok_or_else(|| io::Error::other("the server gave no hash to name the file by"))?;
        // A large file goes by its SHA-256, and a small one by its hash in Git.
        let digest = match (name.len(), bytes) {
            (64, _) => Some(Context::new(&SHA256)),
            (40, Some(bytes)) => {
                let mut digest = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
                digest.update(format!("blob {bytes}\0").as_bytes());
                Some(digest)
            }
            _ => None,
        };
        Ok(Blob { file: create(&file.folder().join("blobs").join(&name))?, name, digest, bytes_left: bytes })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let too_long = || io::Error::other("the server sent more than it announced");
        self.bytes_left =
            self.bytes_left.map(|left| left.checked_sub(bytes.len() as u64).ok_or_else(too_long)).transpose()?;
        self.digest.iter_mut().for_each(|digest| digest.update(bytes));
        self.file.write_all(bytes)
    }

    pub fn verified(mut self) -> Result<Blob, String> {
        let hex =
            |digest: Context| digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        match (self.bytes_left, self.digest.take().map(hex)) {
            (Some(left @ 1..), _) => Err(format!("its download broke off, {left} bytes before the end")),
            (_, Some(hash)) if hash != self.name => {
                Err("what was downloaded does not have the hash that the hub gives".to_owned())
            }
            _ => Ok(self),
        }
    }

    pub fn keep(self, file: &HubFile, commit: &str) -> io::Result<()> {
        self.file.commit()?;
        let (link, up) = (file.snapshot(commit), file.path.split('/').count() + 1);
        let target = PathBuf::from_iter(std::iter::repeat_n("..", up).chain(["blobs", &self.name]));
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        // A link may be left from a blob that has been deleted. Another process may be making the same one.
        _ = fs::remove_file(&link);
        symlink(&target, &link).or_else(|error| if link.is_file() { Ok(()) } else { Err(error) })?;
        note_commit(file, commit)
    }
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

/// Windows lets few users make symbolic links.
#[cfg(not(unix))]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs::hard_link(link.with_file_name("").join(target), link)
}

pub fn note_absence(file: &HubFile, commit: &str) -> io::Result<()> {
    create(&file.absence(commit))?.commit()?;
    note_commit(file, commit)
}

fn note_commit(file: &HubFile, commit: &str) -> io::Result<()> {
    let Some(reference) = file.reference() else { return Ok(()) };
    let mut reference = create(&reference)?;
    reference.write_all(commit.as_bytes())?;
    reference.commit()
}

fn create(path: &Path) -> io::Result<AtomicWriteFile> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    AtomicWriteFile::open(path)
}
