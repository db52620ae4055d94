//! An open tensor file, whatever its format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cg_tensor::Tensor;
use cg_types::{Document, Header, Holding, TensorInfo, Type};

use crate::elements::{self, Layout};
use crate::error::{Error, Outcome};
use crate::format::Format;
use crate::input::Input;
use crate::{Data, data, gguf, hub, json, npy, npz, onnx, parallel, safetensors, shards, torch};

/// All that the checker needs of a file. No element of a tensor is read.
pub fn read_header(path: &Path) -> Result<Header, Error> {
    Input::with(path, |format, input| match format {
        _ if format.holds_tensors() => Index::read(path, format, input).map(|index| index.header()),
        Format::Tokenizer => {
            // A run has then downloaded them before it starts. Only a use of what they hold can fail for want of them.
            tokenizer_companions(path).iter().for_each(|companion| _ = hub::find(companion));
            let start = String::from_utf8_lossy(&input.signature()).replace(['\u{feff}', '\u{fffd}', '\0'], "");
            let document = start.trim_start().starts_with('{').then_some(Document::Tokenizer);
            Ok(Header::Document(document.ok_or("it is not JSON")?))
        }
        Format::Json => {
            let document = data::describe(format, input)?;
            match document.known().filter(shards::is_index) {
                Some(_) => Index::read(path, format, input).map(|index| index.header()),
                None => Ok(Header::Document(document)),
            }
        }
        _ => data::describe(format, input).map(Header::Document),
    })
}

/// The files beside a `tokenizer.json` that hold its special tokens and its chat template.
pub fn tokenizer_companions(path: &Path) -> [PathBuf; 2] {
    ["tokenizer_config.json", "chat_template.jinja"].map(|name| hub::normalised(path).with_file_name(name))
}

/// Makes sure that a file from the hub is in the cache, with all that belongs to it.
pub fn fetch(path: &Path) -> Result<(), Error> {
    hub::local(path).map_err(|reason| Error::reading(path, reason))?;
    match Format::of(path) {
        Some(Format::Tokenizer) => tokenizer_companions(path).iter().try_for_each(|it| crate::exists(it).map(drop)),
        Some(Format::Shards | Format::Onnx) => read_header(path).map(drop),
        _ => Ok(()),
    }
}

/// Opening it reads only its header. Each tensor is a copy, which nothing that later happens to the file can change.
pub struct TensorFile {
    path: PathBuf,
    input: Input,
    index: Index,
}

pub(crate) enum Index {
    Npy(Layout),
    Npz(BTreeMap<String, Layout>, npz::Archive),
    Safetensors(BTreeMap<String, Layout>),
    Onnx(onnx::Constants),
    Torch(BTreeMap<String, torch::Entry>),
    Shards(shards::Shards),
    Gguf(gguf::Table),
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<TensorFile, Error> {
        Input::with(path, |format, input| {
            Ok(TensorFile { path: path.to_owned(), index: Index::read(path, format, input)?, input: input.clone() })
        })
    }

    pub fn header(&self) -> Header {
        self.index.header()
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

    /// An entry that is no tensor, in the form that `ty` asks for. That of an npy file has the empty name.
    pub fn document(&self, name: &str, info: &TensorInfo, ty: &Type) -> Result<Data, Error> {
        let data = match (&self.index, &info.holding) {
            (_, Holding::Settings(settings)) => json::data(settings, ty),
            (Index::Gguf(table), _) => table.load(&self.input, &table.entries[name]),
            (Index::Npz(layouts, archive), _) => {
                archive.read(name, &layouts[name].as_characters()).and_then(|all| npy::texts(&all, &layouts[name], ty))
            }
            (Index::Npy(layout), _) => {
                elements::load(&self.input, &layout.as_characters()).and_then(|all| npy::texts(&all, layout, ty))
            }
            _ => Err("only its tensors can be read".into()),
        };
        self.input.unchanged(data).map_err(|reason| Error::reading(&self.path, reason.within(name)))
    }

    /// A key that sorts the tensors as they lie in the file.
    pub fn position(&self, name: &str) -> Option<usize> {
        match &self.index {
            Index::Npz(_, archive) => archive.position(name),
            Index::Safetensors(layouts) => layouts.get(name).map(|layout| layout.start),
            _ => None,
        }
    }

    /// A tensor of a file that has several.
    pub fn named(&self, name: &str) -> Result<Tensor, Error> {
        let tensor = self.index.named(&self.input, name);
        let tensor = tensor.ok_or_else(|| Error::reading(&self.path, format!("it has no tensor `{name}`")))?;
        tensor.map_err(|reason| Error::reading(&self.path, reason.within(name)))
    }
}

impl Index {
    pub fn read(path: &Path, format: Format, input: &Input) -> Outcome<Index> {
        Ok(match format {
            Format::Npy => Index::Npy(npy::read_layout(&mut input.at(0), input.length)?),
            Format::Safetensors => Index::Safetensors(safetensors::layouts(input)?),
            Format::Npz => {
                let mut archive = npz::Archive::open(input)?;
                Index::Npz(archive.layouts()?, archive)
            }
            Format::Torch => Index::Torch(torch::entries(&hub::local(path)?)?),
            Format::Gguf => Index::Gguf(gguf::Table::read(input)?),
            Format::Onnx => Index::Onnx(onnx::constants(path, input)?),
            Format::Shards | Format::Json => Index::Shards(shards::Shards::open(input, &hub::normalised(path))?),
            _ => return Err("it holds no tensors by name".into()),
        })
    }

    pub fn header(&self) -> Header {
        fn named<T>(all: &BTreeMap<String, T>, info: impl Fn(&T) -> TensorInfo) -> Header {
            Header::Named(all.iter().map(|(name, entry)| (name.clone(), info(entry))).collect())
        }
        match self {
            Index::Npy(layout) => Header::Single(layout.info.clone()),
            Index::Npz(layouts, _) | Index::Safetensors(layouts) => named(layouts, |layout| layout.info.clone()),
            Index::Onnx(constants) => named(&constants.tensors, cg_onnx::Tensor::info),
            Index::Torch(entries) => named(entries, torch::Entry::info),
            Index::Gguf(table) => named(&table.entries, |(info, _)| info.clone()),
            Index::Shards(shards) => named(&shards.tensors, |(_, info)| info.clone()),
        }
    }

    pub fn named(&self, input: &Input, name: &str) -> Option<Outcome<Tensor>> {
        match self {
            Index::Npy(_) => Some(Err("an npy file holds one tensor, with no name".into())),
            Index::Npz(layouts, archive) => layouts.get(name).map(|layout| input.unchanged(archive.read(name, layout))),
            Index::Safetensors(layouts) => layouts.get(name).map(|layout| elements::load(input, layout)),
            Index::Onnx(constants) => constants.tensors.get(name).map(|tensor| constants.load(tensor)),
            Index::Torch(entries) => entries.get(name).map(|entry| input.unchanged(entry.load())),
            Index::Gguf(table) => table.entries.get(name).map(|entry| match table.load(input, entry)? {
                Data::Tensor(tensor) => Ok(tensor),
                _ => Err("it is no tensor".into()),
            }),
            Index::Shards(shards) => {
                let (input, index) = &shards.files[shards.tensors.get(name)?.0];
                index.named(input, name)
            }
        }
    }
}
