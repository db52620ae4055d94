//! ONNX's messages, and their translation to cg source. Internal to cg, with no stable API.

mod element;
pub mod proto;

pub use element::{element_code, element_type};
/// Gives the messages `decode` and `encode_to_vec`.
pub use prost::Message;
pub use prost::bytes::Bytes;
