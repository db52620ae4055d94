//! Functions that the evaluator provides, on strings, files and tokenizers. They have no derivative.
//!
//! The prelude declares each as a graph with no body, and that signature is its type rule.

use std::path::PathBuf;

use cg_types::FormatSpec;

use crate::rules::Effects;

#[derive(Clone, Debug, PartialEq)]
pub enum Extern {
    Text(TextOp),
    Tokenizer(TokenizerOp),
    ReadLine,
    HasLine,
    /// A relative path starts at this folder.
    Files(PathBuf),
    Exists(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextOp {
    /// `+`, and the pieces of an f-string. (strings…)
    Concat,
    /// A hole in an f-string. (value)
    Format(FormatSpec),
    Length,
    Lines,
    Split,
    Join,
    Trim,
    Lower,
    Upper,
    Replace,
    Contains,
    StartsWith,
    EndsWith,
    Number,
    /// Where each string is in a second list, or -1.
    Positions,
    /// The strings at some positions of a list. (positions, list)
    Pick,
    /// A list, and after it those strings of some rows that it lacks. (rows, list)
    Union,
    /// Whether a regular expression matches the whole of each string. (strings, pattern)
    FullMatches,
    /// Splits each string at most so many times, and pads the rows. It gives all their pieces, the number in each row
    /// before padding, and the width. (strings, separator, most)
    PaddedPieces,
}

/// The first input of each is the tokenizer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenizerOp {
    Encode,
    EncodeBatch,
    Decode,
    DecodeLast,
    Chat,
    TokenId,
    EndId,
}

impl Extern {
    /// By its name in the prelude. `folder` is the caller's.
    pub fn named(name: &str, folder: impl FnOnce() -> PathBuf) -> Option<Extern> {
        Some(match name {
            "read_line" => Extern::ReadLine,
            "has_line" => Extern::HasLine,
            "files" => Extern::Files(folder()),
            "exists" => Extern::Exists(folder()),
            "_lines" => Extern::Text(TextOp::Lines),
            "_split_text" => Extern::Text(TextOp::Split),
            "_join_text" => Extern::Text(TextOp::Join),
            "_trim" => Extern::Text(TextOp::Trim),
            "_lower" => Extern::Text(TextOp::Lower),
            "_replace" => Extern::Text(TextOp::Replace),
            "_contains" => Extern::Text(TextOp::Contains),
            "_starts_with" => Extern::Text(TextOp::StartsWith),
            "_ends_with" => Extern::Text(TextOp::EndsWith),
            "_number" => Extern::Text(TextOp::Number),
            "_text_ids" => Extern::Text(TextOp::Positions),
            "_texts_at" => Extern::Text(TextOp::Pick),
            "_with_texts" => Extern::Text(TextOp::Union),
            "_full_matches" => Extern::Text(TextOp::FullMatches),
            "_padded_pieces" => Extern::Text(TextOp::PaddedPieces),
            "_upper" => Extern::Text(TextOp::Upper),
            "_encode" => Extern::Tokenizer(TokenizerOp::Encode),
            "_encode_batch" => Extern::Tokenizer(TokenizerOp::EncodeBatch),
            "_decode" => Extern::Tokenizer(TokenizerOp::Decode),
            "_decode_last" => Extern::Tokenizer(TokenizerOp::DecodeLast),
            "_chat" => Extern::Tokenizer(TokenizerOp::Chat),
            "_token_id" => Extern::Tokenizer(TokenizerOp::TokenId),
            "_end_id" => Extern::Tokenizer(TokenizerOp::EndId),
            _ => return None,
        })
    }

    /// Whether it asks the world, and so may answer differently each time.
    pub fn is_input(&self) -> bool {
        !matches!(self, Extern::Text(_) | Extern::Tokenizer(_))
    }

    pub fn effects(&self) -> Effects {
        match self {
            _ if self.is_input() => Effects::Observable,
            Extern::Text(TextOp::Number | TextOp::Pick | TextOp::FullMatches) | Extern::Tokenizer(_) => {
                Effects::MayFail
            }
            _ => Effects::Guarded,
        }
    }

    pub fn name(&self) -> String {
        match self {
            Extern::Text(op) => crate::print::variant(op),
            Extern::Tokenizer(op) => crate::print::variant(op),
            other => crate::print::variant(other),
        }
    }
}
