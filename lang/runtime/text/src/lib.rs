//! Tokenizers, chat templates and formatted numbers. Internal to cg, with no stable API.
//!
//! Each error is a sentence for the user.

mod chat;
mod format;
mod gguf;
mod tokenizer;

pub use format::{formatted, padded};
pub use tokenizer::Tokenizer;
