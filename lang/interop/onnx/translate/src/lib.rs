//! ONNX's messages, and their translation to cg source. Internal to cg, with no stable API.
//!
//! [`read`] turns bytes into a [`Model`], which is normalised, and [`translate`] writes
//! that as source for the solver. Neither touches a disk, and both accept any input.

mod description;
mod element;
mod model;
mod narrow;
mod outline;
pub mod proto;
mod provenance;
mod read;
mod spell;
mod tensor;
mod translate;

use std::path::Path;

pub use description::Description;
pub use element::{Carried, element_code, element_type};
pub use model::{
    Attribute, Block, Constant, Declared, Loop, Model, Names, Node, Op, Operator, Size, Value, ValueId, is_helper,
};
pub use narrow::Narrow;
pub use outline::{OWN_FILE, outline};
/// Gives the messages `decode` and `encode_to_vec`.
pub use prost::Message;
pub use prost::bytes::Bytes;
pub use read::{ExternalData, SUBGRAPH_DEPTH, read};
pub use spell::{expression_pieces, spelled_name, spelled_text, spelled_texts, spelled_tuple};
pub use tensor::{Element, Extent, Tensor};
pub use translate::{Options, Translation, translate};

/// The domain of onnxruntime's own operators.
pub const MICROSOFT: &str = "com.microsoft";

/// Whether the extension says that a file is a model.
pub fn is_model(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

/// The source for a model that has no external data, and is in a file called `file`. An error is a clause about it.
pub fn source(bytes: Bytes, file: &str) -> Result<String, String> {
    let model = read(bytes, &mut |_, _| Err("there is no folder to find it in".to_owned()))?;
    translate(&model, file, &Options::default()).map(|translation| translation.text)
}
