//! An ONNX model on disk. As a checkpoint, it holds its initialisers and constants.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cg_kernels::{Foreign, Tensor};
use cg_onnx::{Bytes, Model};

use crate::error::{Error, Outcome, Reason};
use crate::file::Map;
use crate::format::impostor;

/// Its tensors are views of memory maps, which they keep alive.
pub fn read_model(path: &Path) -> Result<Model, Error> {
    Map::open(path)
        .and_then(|map| model(path, &map, &mut HashMap::new()))
        .map_err(|reason| Error::reading(path, reason))
}

/// `files` receives those that hold its external data.
fn model(path: &Path, map: &Map, files: &mut HashMap<PathBuf, Map>) -> Outcome<Model> {
    if map.as_ref().is_empty() {
        return Err("it is empty".into());
    }
    let mut external = |location: &Path| {
        if !files.contains_key(location) {
            files.insert(location.to_owned(), external_file(path, location).map_err(|reason| reason.0)?);
        }
        Ok(Bytes::from_owner(files[location].clone()))
    };
    let model = cg_onnx::read(Bytes::from_owner(map.clone()), &mut external);
    model.map_err(|reason| Reason(impostor(map.as_ref(), None).unwrap_or(reason)))
}

/// A link may not lead out of the model's folder. Where the model is itself a link, as in a hub's cache, the folder
/// that it leads to is its own too.
fn external_file(model: &Path, location: &Path) -> Outcome<Map> {
    let folder = fs::canonicalize(std::path::absolute(model)?.with_file_name(""))?;
    let file = fs::canonicalize(folder.join(location))?;
    if !file.starts_with(&folder) && file.parent() != fs::canonicalize(model)?.parent() {
        return Err("it is a link that leads outside the model's own folder".into());
    }
    let map = Map::open(&file)?;
    match impostor(map.as_ref(), None).filter(|_| map.as_ref().starts_with(b"version https://")) {
        Some(pointer) => Err(pointer.into()),
        None => Ok(map),
    }
}

pub(crate) struct Constants {
    pub tensors: BTreeMap<String, cg_onnx::Tensor>,
    maps: Vec<Map>,
}

pub(crate) fn constants(path: &Path, map: &Map) -> Outcome<Constants> {
    let mut files = HashMap::new();
    let constants = model(path, map, &mut files)?.values.into_iter().filter_map(|value| value.constant);
    let tensors = constants.map(|constant| (constant.key, constant.tensor)).collect();
    Ok(Constants { tensors, maps: files.into_values().chain([map.clone()]).collect() })
}

impl Constants {
    /// A tensor that lies in a map is a view of that map, so that it can give its pages back.
    pub fn view(&self, tensor: &cg_onnx::Tensor) -> Outcome<Tensor> {
        let bytes = tensor.bytes();
        let Some(map) = self.maps.iter().find(|map| map.0.as_ptr_range().contains(&bytes.as_ptr())) else {
            return shared(tensor, bytes);
        };
        let start = bytes.as_ptr().addr() - map.0.as_ptr().addr();
        let view = Tensor::from_foreign(tensor.dtype, &tensor.shape, Arc::new(map.clone()), start..start + bytes.len());
        Ok(view.map_err(|error| error.message)?)
    }
}

pub fn model_tensor(tensor: &cg_onnx::Tensor) -> Result<Tensor, Reason> {
    shared(tensor, tensor.bytes())
}

fn shared(tensor: &cg_onnx::Tensor, bytes: Bytes) -> Outcome<Tensor> {
    struct Shared(Bytes);

    impl Foreign for Shared {}

    impl AsRef<[u8]> for Shared {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    let all = 0..bytes.len();
    Ok(Tensor::from_foreign(tensor.dtype, &tensor.shape, Arc::new(Shared(bytes)), all)
        .map_err(|error| error.message)?)
}
