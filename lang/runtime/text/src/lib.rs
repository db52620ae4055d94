//! Tokenizers, chat templates and formatted numbers. Internal to cg, with no stable API.
//!
//! Each error is a sentence for the user.

mod chat;
mod format;
mod gguf;
mod search;
mod tokenizer;

pub use format::{formatted, padded};
pub use search::{full_matches, pieces};
pub use tokenizer::Tokenizer;
