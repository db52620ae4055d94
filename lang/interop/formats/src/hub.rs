//! Paths such as `hf://owner/name/file`, and where Hugging Face's cache keeps their files.
//!
//! Nothing here touches the network. A command that may do so installs a [`Downloader`].

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fmt, fs};

use cg_tensor::lock;
use cg_types::HUB_SCHEME;

use crate::error::{Outcome, Reason};

/// Puts a file in the cache, or marks it there as absent from the hub. An error is a clause about the file.
pub type Downloader = fn(&HubFile) -> Result<(), String>;

static DOWNLOADER: Mutex<Option<Downloader>> = Mutex::new(None);

/// While `work` runs, a file that the cache lacks is downloaded when it is first read.
pub fn downloading<T>(downloader: Downloader, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Downloader>);
    impl Drop for Restore {
        fn drop(&mut self) {
            *lock(&DOWNLOADER) = self.0;
        }
    }
    let _restore = Restore(lock(&DOWNLOADER).replace(downloader));
    work()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HubFile {
    /// `models`, `datasets` or `spaces`.
    pub kind: &'static str,
    /// `owner/name`
    pub repository: String,
    pub revision: String,
    /// Within the repository.
    pub path: String,
}

/// What the cache says of a file.
pub enum Cached {
    At(PathBuf),
    /// The hub has said that there is no such file.
    Absent,
    Unknown,
}

impl HubFile {
    /// `None` for a path on disk.
    pub fn of(path: &Path) -> Option<Result<HubFile, String>> {
        let rest = path.to_str()?.strip_prefix(HUB_SCHEME)?;
        let misspelt = "a file on the hub is written `hf://owner/name/file`, or `hf://owner/name@revision/file`";
        Some(HubFile::parse(rest).ok_or_else(|| misspelt.to_owned()))
    }

    fn parse(text: &str) -> Option<HubFile> {
        let mut parts: Vec<&str> = text.split(['/', '\\']).filter(|part| *part != ".").collect();
        let kind = ["datasets", "spaces"].into_iter().find(|kind| parts.first() == Some(kind));
        let [owner, name, path @ ..] = &mut parts[usize::from(kind.is_some())..] else { return None };
        // The revision follows the repository, as in `huggingface_hub`, or else the file's extension.
        let last = path.last_mut()?;
        let revision = match (name.split_once('@'), last.rsplit_once('@')) {
            (Some((own, revision)), _) => (*name = own, revision).1,
            (None, Some((file, revision))) if file.contains('.') => (*last = file, revision).1,
            _ => "main",
        };
        let revision = revision.replace("%2F", "/");
        let is_plain =
            |part: &str| !["", ".", ".."].contains(&part) && !part.contains(|it: char| it.is_control() || it == ':');
        let is_sound = [*owner, *name].into_iter().chain(path.iter().copied()).chain(revision.split('/')).all(is_plain);
        let (repository, path) = (format!("{owner}/{name}"), path.join("/"));
        is_sound.then_some(HubFile { kind: kind.unwrap_or("models"), repository, revision, path })
    }

    /// The repository's folder in the cache.
    pub fn folder(&self) -> PathBuf {
        let cache =
            ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"].into_iter().find_map(path_in).unwrap_or(home().join("hub"));
        cache.join(format!("{}--{}", self.kind, self.repository.replace('/', "--")))
    }

    /// The file that says which commit the revision stands for. A commit needs none.
    pub fn reference(&self) -> Option<PathBuf> {
        (!is_commit(&self.revision)).then(|| self.folder().join("refs").join(&self.revision))
    }

    pub fn commit(&self) -> Option<String> {
        let commit = self.reference().map_or(Ok(self.revision.clone()), fs::read_to_string).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder().join("snapshots").join(commit).join(&self.path)
    }

    /// The empty file which says that this commit has no such file.
    pub fn absence(&self, commit: &str) -> PathBuf {
        self.folder().join(".no_exist").join(commit).join(&self.path)
    }

    pub fn cached(&self) -> Cached {
        match self.commit() {
            Some(commit) if self.snapshot(&commit).is_file() => Cached::At(self.snapshot(&commit)),
            Some(commit) if self.absence(&commit).exists() => Cached::Absent,
            _ => Cached::Unknown,
        }
    }
}

impl fmt::Display for HubFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.kind == "models" { String::new() } else { format!("{}/", self.kind) };
        let revision =
            if self.revision == "main" { String::new() } else { format!("@{}", self.revision.replace('/', "%2F")) };
        write!(f, "{HUB_SCHEME}{kind}{}{revision}/{}", self.repository, self.path)
    }
}

pub fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Hugging Face's own folder, which also holds the user's token.
pub fn home() -> PathBuf {
    let cache = || path_in("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
    path_in("HF_HOME").unwrap_or_else(|| cache().join("huggingface"))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable).filter(|value| !value.is_empty())?);
    Some(path.strip_prefix("~").ok().zip(env::home_dir()).map_or_else(|| path.clone(), |(rest, home)| home.join(rest)))
}

/// `path` with any revision after the repository, so that its extension and its folder are those of the file.
pub fn normalised(path: &Path) -> Cow<'_, Path> {
    HubFile::of(path).and_then(Result::ok).map_or(path.into(), |file| PathBuf::from(file.to_string()).into())
}

/// Where `path` is on disk, unless it is on the hub and the repository has no such file.
pub(crate) fn find(path: &Path) -> Outcome<Option<Cow<'_, Path>>> {
    let Some(file) = HubFile::of(path).transpose()? else { return Ok(Some(path.into())) };
    let downloader = *lock(&DOWNLOADER);
    if let (Cached::Unknown, Some(download)) = (file.cached(), downloader) {
        download(&file)?;
    }
    match file.cached() {
        Cached::At(path) => Ok(Some(path.into())),
        Cached::Absent => Ok(None),
        Cached::Unknown => Err("it has not been downloaded yet; `cg fetch` or `cg run` gets it".into()),
    }
}

/// Where `path` is on disk.
pub fn local(path: &Path) -> Result<Cow<'_, Path>, Reason> {
    Ok(find(path)?.ok_or("the repository has no such file")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_a_repository_a_revision_and_a_file() {
        let parsed = |text: &str| HubFile::of(Path::new(text)).unwrap().map(|it| (it.kind, it.revision, it.path));
        let file = |kind, revision: &str, path: &str| Ok((kind, revision.to_owned(), path.to_owned()));
        assert_eq!(parsed("hf://a/b/onnx/./m.onnx"), file("models", "main", "onnx/m.onnx"));
        assert_eq!(parsed("hf://a/b@refs%2Fpr%2F1/m.pt"), file("models", "refs/pr/1", "m.pt"));
        assert_eq!(parsed("hf://datasets/a/b/t.csv@v1.0"), file("datasets", "v1.0", "t.csv"));
        assert_eq!(parsed("hf://a/b/cat@2x.png"), file("models", "main", "cat@2x.png"));
        for wrong in ["hf://a/b", "hf://a/b/", "hf://a/b/../c", "hf://a/b@../c", "hf://a/b@..%2F../c", "hf:///b/c"] {
            assert!(parsed(wrong).is_err(), "{wrong}");
        }
    }
}
