//! Reads source and ONNX models, and reads and writes npy, npz and safetensors. Internal to cg, with no stable API.

mod disk;
mod elements;
mod error;
mod file;
mod format;
mod input;
mod links;
mod memory;
mod npy;
mod npz;
mod onnx;
mod parallel;
mod safetensors;
mod save;
mod schema;
mod shards;
#[cfg(test)]
mod tests;

pub use self::safetensors::write as write_safetensors;
pub use disk::{Disk, source_text};
pub use error::{Error, Reason};
pub use file::{TensorFile, read_header};
pub use format::Format;
pub use input::{open_ordinary, remember_inputs, was_read};
pub use onnx::{Weights, model_mentions, model_tensor, read_model};
pub use save::{Contents, save, write_whole, write_whole_with};
pub use schema::{Schemas, Step, schema_text};
