//! Which format a file is in, and what it is instead when it cannot be read as one.

use std::path::Path;

use crate::error::Outcome;
use crate::npy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
}

impl Format {
    /// The format that the extension names.
    pub fn of(path: &Path) -> Option<Format> {
        let extension = path.extension()?;
        [Format::Npy, Format::Npz, Format::Safetensors].into_iter().find(|it| extension.eq_ignore_ascii_case(it.name()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Format::Npy => "npy",
            Format::Npz => "npz",
            Format::Safetensors => "safetensors",
        }
    }

    pub(crate) fn require(path: &Path) -> Outcome<Format> {
        Format::of(path).ok_or_else(|| {
            let found = path.extension().map_or("it has no extension".to_owned(), |extension| {
                format!("`.{}` is not a format that cg knows", extension.display())
            });
            format!("{found}; tensor files end in .npy, .npz or .safetensors").into()
        })
    }

    fn by_signature(bytes: &[u8]) -> Option<Format> {
        match bytes {
            [b'P', b'K', 3, 4, ..] => Some(Format::Npz),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(Format::Safetensors),
            _ => bytes.starts_with(npy::MAGIC).then_some(Format::Npy),
        }
    }
}

/// What a file that failed to read as `claimed` really is, if that is a better explanation than the failure.
pub(crate) fn impostor(bytes: &[u8], claimed: Option<Format>) -> Option<String> {
    const PICKLE: &str = "it is a Python pickle, as `torch.save` writes, and reading one would run code; \
                          convert it to safetensors";
    let start = &bytes[..bytes.len().min(256)];
    let holds = |text: &[u8]| start.windows(text.len()).any(|window| window.eq_ignore_ascii_case(text));
    match Format::by_signature(bytes) {
        Some(Format::Npz) if holds(b"data.pkl") => Some(PICKLE.to_owned()),
        Some(actual) => claimed.filter(|&claimed| claimed != actual).map(|claimed| {
            format!("it is named .{}, but holds {1} data; rename it to end in .{1}", claimed.name(), actual.name())
        }),
        None if matches!(bytes, [0x80, 2..=5, ..]) => Some(PICKLE.to_owned()),
        None if bytes.starts_with(b"version https://git-lfs") => {
            Some("it is a Git LFS pointer, not the data; fetch that with `git lfs pull`".to_owned())
        }
        None if holds(b"<!doctype html") || holds(b"<html") => {
            Some("it is a web page, not the data; download it again from the file's direct link".to_owned())
        }
        None => (bytes.is_empty() && claimed.is_some()).then(|| "it is empty".to_owned()),
    }
}
