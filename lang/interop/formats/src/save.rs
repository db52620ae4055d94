//! Writing files, so that each is whole or absent.

use std::collections::HashSet;
use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use cg_tensor::Tensor;
use cg_types::Type;

use crate::error::{Error, Outcome, Reason};
use crate::{Data, Format, data, gguf, links, npy, npz, safetensors};

pub enum Contents {
    /// For a checkpoint, by dotted name. An npy file takes just one.
    Named(Vec<(String, Data)>),
    /// For any other file.
    Document(Data, Type),
}

impl FromIterator<(String, Tensor)> for Contents {
    fn from_iter<I: IntoIterator<Item = (String, Tensor)>>(tensors: I) -> Contents {
        Contents::Named(tensors.into_iter().map(|(name, tensor)| (name, Data::Tensor(tensor))).collect())
    }
}

/// Writes the format that the extension names.
pub fn save(path: &Path, contents: &Contents) -> Result<(), Error> {
    let saved = Format::to_write(path).map_err(Reason::from).and_then(|format| match (format, contents) {
        (_, Contents::Document(value, ty)) if !format.holds_tensors() => {
            replace(path, |out| data::write(out, format, value, ty))
        }
        (Format::Npy, Contents::Named(all)) if let [(_, only)] = &all[..] => replace(path, |out| npy::write(out, only)),
        (Format::Npy, Contents::Named(_)) => {
            Err("an npy file holds a single tensor; save named ones to .npz or .safetensors".into())
        }
        (Format::Npz, Contents::Named(all)) => replace(path, |out| npz::write(out, distinct(all)?)),
        (Format::Gguf, Contents::Named(all)) => replace(path, |out| gguf::write(out, distinct(all)?)),
        (Format::Safetensors, Contents::Named(all)) => {
            let tensors = distinct(all)?.iter().map(|(name, data)| match data {
                Data::Tensor(tensor) => Ok((name.clone(), tensor.clone())),
                _ => Err(Reason::from("safetensors holds only tensors; save strings to .npz").within(name)),
            });
            let tensors = tensors.collect::<Outcome<Vec<_>>>()?;
            replace(path, |out| safetensors::write(out, &tensors))
        }
        _ => Err(format!("a .{} file cannot hold this", format.name()).into()),
    });
    saved.map_err(|reason| Error::writing(path, reason))
}

/// Writes any other file with the same care.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    write_whole_with(path, |out| out.write_all(bytes))
}

/// As [`write_whole`], for contents that need not all be in memory.
pub fn write_whole_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<(), Error> {
    replace(path, |out| Ok(fill(out)?)).map_err(|reason| Error::writing(path, reason))
}

fn distinct(tensors: &[(String, Data)]) -> Outcome<&[(String, Data)]> {
    let mut seen = HashSet::new();
    match tensors.iter().find(|(name, _)| !seen.insert(name)) {
        Some((name, _)) => Err(format!("two tensors would both be named `{name}`").into()),
        None => Ok(tensors),
    }
}

/// Fills a temporary file beside `path`, then renames it. On Linux it has no name until then, so not even a killed
/// process leaves it behind.
fn replace(path: &Path, fill: impl FnOnce(&mut BufWriter<AtomicWriteFile>) -> Outcome<()>) -> Outcome<()> {
    // A link stays a link: it is its target that is replaced, or made.
    let path = links::chain(&std::path::absolute(path)?).last().filter(|target| !target.is_symlink());
    let path = path.ok_or("it is a link that leads back to itself")?;
    match fs::metadata(&path).ok() {
        Some(old) if old.is_dir() => return Err("it is a folder".into()),
        Some(old) if !old.is_file() => return Err("it is not an ordinary file".into()),
        Some(old) if old.permissions().readonly() => return Err("it is read-only".into()),
        _ => {}
    }
    path.parent().filter(|folder| folder.is_dir()).ok_or("its folder does not exist")?;
    let mut out = BufWriter::with_capacity(1 << 16, AtomicWriteFile::open(&path)?);
    fill(&mut out)?;
    Ok(out.into_inner().map_err(|failure| failure.into_error())?.commit()?)
}
