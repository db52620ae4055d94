//! An open tensor file, whatever its format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cg_tensor::Tensor;
use cg_types::Header;

use crate::elements::{self, Layout};
use crate::error::{Error, Outcome};
use crate::format::Format;
use crate::input::Input;
use crate::{npy, npz, onnx, parallel, safetensors, shards};

/// The types and names of a file's tensors. None of their elements are read.
pub fn read_header(path: &Path) -> Result<Header, Error> {
    TensorFile::open(path).map(|file| file.header())
}

/// Opening it reads only its header. Each tensor is a copy, which nothing that later happens to the file can change.
pub struct TensorFile {
    path: PathBuf,
    input: Input,
    index: Index,
}

enum Index {
    Npy(Layout),
    Npz(BTreeMap<String, Layout>, npz::Archive),
    Safetensors(BTreeMap<String, Layout>),
    Onnx(onnx::Constants),
    Shards(BTreeMap<String, (Input, Layout)>),
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<TensorFile, Error> {
        let input = Input::open(path).map_err(|reason| Error::reading(path, reason))?;
        let index = Index::read(path, &input).map_err(|reason| input.explain(Format::of(path), reason));
        let index = input.unchanged(index).map_err(|reason| Error::reading(path, reason))?;
        Ok(TensorFile { path: path.to_owned(), input, index })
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
            Index::Npy(layout) => elements::load(&self.input, layout),
            _ => Err("it holds named tensors, not a single one".into()),
        };
        tensor.map_err(|reason| Error::reading(&self.path, reason))
    }

    /// As [`TensorFile::named`] for each name, on several threads. `bytes` is about what they hold in all.
    pub fn all_named(&self, names: Vec<String>, bytes: usize) -> Result<Vec<Tensor>, Error> {
        parallel::map(names, bytes, |name| self.named(&name)).into_iter().collect()
    }

    /// A tensor of a file that has several.
    pub fn named(&self, name: &str) -> Result<Tensor, Error> {
        let tensor = match &self.index {
            Index::Npy(_) => Some(Err("an npy file holds one tensor, with no name".into())),
            Index::Npz(layouts, archive) => {
                layouts.get(name).map(|layout| self.input.unchanged(archive.read(name, layout)))
            }
            Index::Safetensors(layouts) => layouts.get(name).map(|layout| elements::load(&self.input, layout)),
            Index::Onnx(constants) => constants.tensors.get(name).map(|tensor| constants.load(tensor)),
            Index::Shards(tensors) => tensors.get(name).map(|(shard, layout)| elements::load(shard, layout)),
        };
        let tensor = tensor.ok_or_else(|| Error::reading(&self.path, format!("it has no tensor `{name}`")))?;
        tensor.map_err(|reason| Error::reading(&self.path, reason.within(name)))
    }
}

impl Index {
    fn read(path: &Path, input: &Input) -> Outcome<Index> {
        if cg_onnx::is_model(path) {
            return onnx::constants(path, input).map(Index::Onnx);
        }
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            return shards::open(input, path.parent().unwrap_or(Path::new(""))).map(Index::Shards);
        }
        Ok(match Format::require(path)? {
            Format::Npy => Index::Npy(npy::read_layout(&mut input.at(0), input.length)?),
            Format::Safetensors => Index::Safetensors(safetensors::layouts(input)?),
            Format::Npz => {
                let mut archive = npz::Archive::open(input)?;
                Index::Npz(archive.layouts()?, archive)
            }
        })
    }
}
