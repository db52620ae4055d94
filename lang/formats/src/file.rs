//! An open tensor file, whatever its format.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cg_kernels::{Foreign, Tensor};
use cg_types::Header;
use memmap2::Mmap;

use crate::elements::{self, Layout};
use crate::error::{Error, Outcome, Reason};
use crate::format::{Format, impostor};
use crate::{npy, npz, onnx, safetensors, shards};

/// The types and names of a file's tensors. None of their elements are read.
pub fn read_header(path: &Path) -> Result<Header, Error> {
    TensorFile::open(path).map(|file| file.header())
}

/// Tensors from npy and safetensors files are views of a memory map, which they keep alive.
pub struct TensorFile {
    path: PathBuf,
    map: Map,
    index: Index,
}

enum Index {
    Npy(Layout),
    Npz(BTreeMap<String, Layout>, npz::Archive),
    Safetensors(BTreeMap<String, Layout>),
    Onnx(onnx::Constants),
    Shards(BTreeMap<String, (Map, Layout)>),
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<TensorFile, Error> {
        let map = Map::open(path).map_err(|reason| Error::reading(path, reason))?;
        match Index::read(path, &map) {
            Ok(index) => Ok(TensorFile { path: path.to_owned(), map, index }),
            Err(reason) => Err(Error::reading(path, impostor(map.as_ref(), Format::of(path)).map_or(reason, Reason))),
        }
    }

    pub fn header(&self) -> Header {
        match &self.index {
            Index::Npy(layout) => Header::Single(layout.info.clone()),
            Index::Npz(layouts, _) | Index::Safetensors(layouts) => {
                Header::Named(layouts.iter().map(|(name, layout)| (name.clone(), layout.info.clone())).collect())
            }
            Index::Onnx(onnx::Constants { tensors, .. }) => {
                Header::Named(tensors.iter().map(|(name, tensor)| (name.clone(), tensor.info())).collect())
            }
            Index::Shards(tensors) => {
                Header::Named(tensors.iter().map(|(name, (_, layout))| (name.clone(), layout.info.clone())).collect())
            }
        }
    }

    /// The one tensor of an npy file.
    pub fn single(&self) -> Result<Tensor, Error> {
        let tensor = match &self.index {
            Index::Npy(layout) => elements::view(&self.map, layout),
            _ => Err("it holds named tensors, not a single one".into()),
        };
        tensor.map_err(|reason| Error::reading(&self.path, reason))
    }

    /// A tensor of a file that has several.
    pub fn named(&self, name: &str) -> Result<Tensor, Error> {
        let tensor = match &self.index {
            Index::Npy(_) => Some(Err("an npy file holds one tensor, with no name".into())),
            Index::Npz(layouts, archive) => layouts.get(name).map(|layout| archive.read(name, layout)),
            Index::Safetensors(layouts) => layouts.get(name).map(|layout| elements::view(&self.map, layout)),
            Index::Onnx(constants) => constants.tensors.get(name).map(|tensor| constants.view(tensor)),
            Index::Shards(tensors) => tensors.get(name).map(|(map, layout)| elements::view(map, layout)),
        };
        let tensor = tensor.ok_or_else(|| Error::reading(&self.path, format!("it has no tensor `{name}`")))?;
        tensor.map_err(|reason| Error::reading(&self.path, reason.within(name)))
    }
}

impl Index {
    fn read(path: &Path, map: &Map) -> Outcome<Index> {
        if cg_onnx::is_model(path) {
            return onnx::constants(path, map).map(Index::Onnx);
        }
        let bytes = map.as_ref();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            return shards::open(bytes, path.parent().unwrap_or(Path::new(""))).map(Index::Shards);
        }
        Ok(match Format::require(path)? {
            Format::Npy => Index::Npy(npy::read_layout(&mut &*bytes, bytes.len())?),
            Format::Safetensors => Index::Safetensors(safetensors::layouts(bytes)?),
            Format::Npz => {
                let mut archive = npz::Archive::open(map.clone())?;
                Index::Npz(archive.layouts()?, archive)
            }
        })
    }
}

/// Refuses a folder, a pipe or a device.
pub fn open_ordinary(path: &Path) -> Result<File, Reason> {
    // Asked first, because opening a pipe would wait for its writer.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(if metadata.is_dir() { "it is a folder" } else { "it is not an ordinary file" }.into());
    }
    Ok(File::open(path)?)
}

#[derive(Clone)]
pub(crate) struct Map(pub Arc<Mmap>);

impl Map {
    pub fn open(path: &Path) -> Outcome<Map> {
        let file = open_ordinary(path)?;
        // SAFETY: a map is sound while nothing rewrites its file. cg never does, since saving puts a new file in the
        // old one's place. That other programs do not is the usual condition of mapping, and the manual states it.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(&file)? };
        Ok(Map(Arc::new(map)))
    }
}

impl Foreign for Map {
    fn release(&self, bytes: Range<usize>) {
        // SAFETY: the map is of a file, and read-only, so a page that is dropped comes back the same when it is read.
        #[cfg(unix)]
        #[allow(unsafe_code)]
        let _ = unsafe { self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, bytes.start, bytes.len()) };
        #[cfg(not(unix))]
        let _ = bytes;
    }
}

impl AsRef<[u8]> for Map {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
