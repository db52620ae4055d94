//! Which format a file is in, and what it is instead when it cannot be read as one.

use std::path::Path;

use crate::error::Outcome;
use crate::{hub, npy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
    Torch,
    Gguf,
    /// The index of a checkpoint that is in several files.
    Shards,
    Onnx,
    Csv,
    Tsv,
    Png,
    Jpeg,
    WebP,
    Wav,
    Flac,
    Mp3,
    Text,
    Tokenizer,
    Json,
}

/// The first that fits a file's name decides.
const ENDINGS: [(&str, Format); 24] = [
    (".npy", Format::Npy),
    (".npz", Format::Npz),
    (".safetensors", Format::Safetensors),
    (".pt", Format::Torch),
    (".pth", Format::Torch),
    (".pth.tar", Format::Torch),
    (".ckpt", Format::Torch),
    (".bin", Format::Torch),
    (".gguf", Format::Gguf),
    (".index.json", Format::Shards),
    (".onnx", Format::Onnx),
    (".csv", Format::Csv),
    (".tsv", Format::Tsv),
    (".png", Format::Png),
    (".jpg", Format::Jpeg),
    (".jpeg", Format::Jpeg),
    (".webp", Format::WebP),
    (".wav", Format::Wav),
    (".flac", Format::Flac),
    (".mp3", Format::Mp3),
    (".txt", Format::Text),
    (".md", Format::Text),
    ("tokenizer.json", Format::Tokenizer),
    (".json", Format::Json),
];

impl Format {
    /// The format that the file's name ends in, in any letter case.
    pub fn of(path: &Path) -> Option<Format> {
        let name = hub::normalised(path).file_name()?.to_string_lossy().to_ascii_lowercase();
        ENDINGS.iter().find(|(ending, _)| name.ends_with(ending)).map(|&(_, format)| format)
    }

    pub fn name(self) -> &'static str {
        ENDINGS.iter().find(|(_, format)| *format == self).map_or("", |(ending, _)| ending.trim_start_matches('.'))
    }

    /// Whether it is a checkpoint or an npy file, and so no document.
    pub fn holds_tensors(self) -> bool {
        use Format::*;
        matches!(self, Npy | Npz | Safetensors | Torch | Gguf | Shards | Onnx)
    }

    /// The format in which `save` writes `path`. An error is a clause.
    pub fn to_write(path: &Path) -> Result<Format, String> {
        use Format::*;
        match Format::of(path) {
            _ if hub::HubFile::of(path).is_some() => Err("cg does not write to the hub".to_owned()),
            Some(format @ (Npy | Npz | Safetensors | Gguf | Csv | Tsv | Png | Wav | Text)) => Ok(format),
            _ => {
                Err("the name must end in .npy, .npz, .safetensors, .gguf, .csv, .tsv, .png, .wav, .txt or .md"
                    .to_owned())
            }
        }
    }

    pub(crate) fn require(path: &Path) -> Outcome<Format> {
        Format::of(path).ok_or_else(|| {
            let found = path.extension().map_or("it has no extension".to_owned(), |extension| {
                format!("`.{}` is not a format that cg knows", extension.display())
            });
            let known = ENDINGS.iter().map(|(ending, _)| *ending).filter(|ending| ending.rfind('.') == Some(0));
            format!("{found}; `load` reads {}", known.collect::<Vec<_>>().join(" ")).into()
        })
    }

    fn by_signature(bytes: &[u8]) -> Option<Format> {
        match bytes {
            [b'P', b'K', 3, 4, ..] => Some(Format::Npz),
            [b'G', b'G', b'U', b'F', ..] => Some(Format::Gguf),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(Format::Safetensors),
            _ => bytes.starts_with(npy::MAGIC).then_some(Format::Npy),
        }
    }
}

/// What a file that failed to read as `claimed` really is, if that is a better explanation than the failure.
pub(crate) fn impostor(bytes: &[u8], claimed: Option<Format>) -> Option<String> {
    const PICKLE: &str = "it is a Python pickle; if `torch.save` wrote it, rename it to end in .pt";
    let start = &bytes[..bytes.len().min(256)];
    let holds = |text: &[u8]| start.windows(text.len()).any(|window| window.eq_ignore_ascii_case(text));
    let is_pickle = matches!(bytes, [0x80, 2..=5, ..]) || bytes.starts_with(b"PK") && holds(b"data.pkl");
    match Format::by_signature(bytes) {
        _ if is_pickle => (claimed != Some(Format::Torch)).then(|| PICKLE.to_owned()),
        Some(Format::Npz) if claimed == Some(Format::Torch) => None,
        Some(Format::Npz) if holds(b"[Content_Types].xml") => {
            Some("it is a workbook; save its sheet as CSV".to_owned())
        }
        Some(actual) => claimed.filter(|&claimed| claimed != actual).map(|claimed| {
            format!("it is named .{}, but holds {1} data; rename it to end in .{1}", claimed.name(), actual.name())
        }),
        None if bytes.starts_with(b"version https://git-lfs") => {
            Some("it is a Git LFS pointer, not the data; fetch that with `git lfs pull`".to_owned())
        }
        None if holds(b"<!doctype html") || holds(b"<html") => {
            Some("it is a web page, not the data; download it again from the file's direct link".to_owned())
        }
        None => (bytes.is_empty() && claimed.is_some()).then(|| "it is empty".to_owned()),
    }
}
