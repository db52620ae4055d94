//! An ONNX model on disk. As a checkpoint, it holds its initialisers and constants.

mod external;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cg_onnx::{Bytes, Carried, Extent, Model};
use cg_tensor::{Foreign, Tensor};
use external::Files;

use crate::error::{Error, Outcome, Reason};
use crate::input::Input;
use crate::memory;

/// Whether to read the elements of a model's large tensors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weights {
    Read,
    /// They are not needed to check or translate it.
    Unread,
}

pub fn read_model(path: &Path, weights: Weights) -> Result<Model, Error> {
    let model = Input::open(path).and_then(|input| model(&input, &mut Files::of(path, &input), weights));
    model.map_err(|reason| Error::reading(path, reason))
}

/// Whether these bytes occur in a model, outside its weights. It need not be a model that cg can run.
pub fn model_mentions(path: &Path, bytes: &[u8]) -> bool {
    let outline = Input::open(path).and_then(|input| outline(&input));
    outline.is_ok_and(|outline| outline.windows(bytes.len()).any(|window| window == bytes))
}

fn outline(input: &Input) -> Outcome<Vec<u8>> {
    input.unchanged(cg_onnx::outline(input.at(0), input.length).map_err(Reason::from))
}

fn model(input: &Input, files: &mut Files, weights: Weights) -> Outcome<Model> {
    if input.length == 0 {
        return Err("it is empty".into());
    }
    let outline = outline(input)?;
    let mut fetch = |extent: &Extent, is_needed: bool| -> Outcome<Option<Bytes>> {
        let (length, end) = (files.admit(&extent.location)?, extent.range.end);
        if end > length {
            return Err(format!("it is cut short: {end} bytes are called for, and it has {length}").into());
        }
        let is_read = is_needed || weights == Weights::Read;
        is_read.then(|| Ok(Bytes::from_owner(Owner(copy(files, extent)?)))).transpose()
    };
    let model = cg_onnx::read(outline.into(), &mut |extent, is_needed| fetch(extent, is_needed).map_err(|it| it.0));
    model.map_err(|reason| input.explain(None, reason.into()))
}

fn copy(files: &Files, extent: &Extent) -> Outcome<Arc<dyn Foreign>> {
    let input = files.open(&extent.location)?;
    input.unchanged(memory::copy(&input, extent.range.clone()).map_err(Reason::from))
}

pub(crate) struct Constants {
    pub tensors: BTreeMap<String, cg_onnx::Tensor>,
    files: Files,
}

pub(crate) fn constants(path: &Path, input: &Input) -> Outcome<Constants> {
    let mut files = Files::of(path, input);
    let constants = model(input, &mut files, Weights::Unread)?.values.into_iter().filter_map(|value| value.constant);
    Ok(Constants { tensors: constants.map(|constant| (constant.key, constant.tensor)).collect(), files })
}

impl Constants {
    pub fn load(&self, tensor: &cg_onnx::Tensor) -> Outcome<Tensor> {
        match tensor.unread() {
            Some(extent) if let Some(Carried::Narrow(narrow)) = tensor.carried => {
                with_elements(tensor, Arc::new(narrow.widened((*copy(&self.files, extent)?).as_ref(), tensor.count())))
            }
            Some(extent) => with_elements(tensor, copy(&self.files, extent)?),
            None => model_tensor(tensor),
        }
    }
}

/// For a model that was read with its weights.
pub fn model_tensor(tensor: &cg_onnx::Tensor) -> Result<Tensor, Reason> {
    with_elements(tensor, Arc::new(Shared(tensor.bytes())))
}

fn with_elements(tensor: &cg_onnx::Tensor, bytes: Arc<dyn Foreign>) -> Outcome<Tensor> {
    let all = 0..(*bytes).as_ref().len();
    Ok(Tensor::from_foreign(tensor.dtype, &tensor.shape, bytes, all).map_err(|error| error.message)?)
}

/// Lends a tensor's memory to [`Bytes`].
struct Owner(Arc<dyn Foreign>);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

/// Lends [`Bytes`] to a tensor.
struct Shared(Bytes);

impl Foreign for Shared {}

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
