//! An ONNX model on disk, as source and with its types solved. Internal to cg, with no stable API.
//!
//! Each error is a clause about the file, such as "it has no graph".

mod free;
mod solution;
mod unify;

use std::path::{Path, PathBuf};

use cg_formats::Weights;
use cg_onnx::{Model, Options, Translation, ValueId};
use cg_source::Source;
use cg_source::wording::nearest;
pub use free::Freed;
pub use solution::Solution;

/// The source that a model stands for when it is checked, imported or drawn. This is a [`cg_check::Translator`].
pub fn translate(path: &Path) -> Result<Source, String> {
    let file = ModelFile::outline(path)?;
    file.source(&file.unified()?)
}

pub struct ModelFile {
    path: PathBuf,
    pub model: Model,
}

impl ModelFile {
    pub fn open(path: &Path) -> Result<ModelFile, String> {
        ModelFile::read(path, Weights::Read)
    }

    /// Without the elements of its large tensors, which a translation loads for itself.
    pub fn outline(path: &Path) -> Result<ModelFile, String> {
        ModelFile::read(path, Weights::Unread)
    }

    fn read(path: &Path, weights: Weights) -> Result<ModelFile, String> {
        let model = cg_formats::read_model(path, weights).map_err(|error| error.reason)?;
        Ok(ModelFile { path: path.to_owned(), model })
    }

    pub fn source(&self, options: &Options) -> Result<Source, String> {
        let Translation { text, origins, .. } = self.translate(options)?;
        Ok(Source { path: self.path.clone(), text, origins })
    }

    fn translate(&self, options: &Options) -> Result<Translation, String> {
        let name = self.path.file_name().and_then(|name| name.to_str()).ok_or("its name is not UTF-8")?;
        cg_onnx::translate(&self.model, name, options)
    }

    /// The value called `name`, for [`Options::keep`]. An error is a whole sentence.
    pub fn value_to_keep(&self, name: &str) -> Result<ValueId, String> {
        let model = &self.model;
        model.outermost_values().find(|&id| model[id].name == name).ok_or_else(|| {
            if model.values.iter().any(|value| value.name == name) {
                return format!("`{name}` is inside a branch or a loop, so it has no one value to keep");
            }
            match nearest(name, model.outermost_values().map(|id| model[id].name.as_str())) {
                Some(near) => format!("the model has no value `{name}` to keep; did you mean `{near}`?"),
                None => format!("the model has no value `{name}` to keep; `cg check --types` lists them"),
            }
        })
    }
}
