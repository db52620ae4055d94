//! All that cg reads from disk and writes to it: source, models, checkpoints and documents. Internal to cg, with no stable API.

mod data;
mod disk;
mod elements;
mod error;
mod file;
mod format;
pub mod gguf;
pub mod hub;
mod image;
mod input;
mod json;
mod links;
mod listing;
mod memory;
mod npy;
mod npz;
mod onnx;
mod parallel;
mod safetensors;
mod save;
mod schema;
mod shards;
mod sound;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod torch;

pub use self::safetensors::write as write_safetensors;
pub use data::{Data, load_document};
pub use disk::{Disk, source_text};
pub use error::{Error, Reason};
pub use file::{TensorFile, fetch, read_header, tokenizer_companions};
pub use format::Format;
pub use input::{open_ordinary, remember_inputs, was_read};
pub use listing::{exists, files};
pub use onnx::{Weights, model_mentions, model_tensor, read_model};
pub use save::{Contents, save, write_whole, write_whole_with};
pub use schema::{Schemas, Step, schema_text};
pub use table::expect_loads;
pub use text::read_text;
