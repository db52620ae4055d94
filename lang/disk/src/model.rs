//! An ONNX model as a source file.

mod solution;
mod unify;

use std::path::{Path, PathBuf};

use cg_formats::Weights;
use cg_onnx::{Model, Options, Translation};
pub use solution::Solution;

/// Each error is a clause about the file.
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

    pub fn translate(&self, options: &Options) -> Result<Translation, String> {
        let name = self.path.file_name().and_then(|name| name.to_str()).ok_or("its name is not UTF-8")?;
        cg_onnx::translate(&self.model, name, options)
    }
}
