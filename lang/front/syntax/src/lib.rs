//! Text to tokens, items and trees. Internal to cg, with no stable API.
//!
//! [`lex`] reads words, [`cut`] groups them into items and settles everything that depends on layout, and [`parse`]
//! turns one item's tokens into a tree. All three accept any input. After an edit, [`recut`] cuts only around it.

pub mod ast;
mod brackets;
mod cut;
mod format;
mod indentation;
mod lex;
mod parse;
mod raw_item;
mod recut;
#[cfg(test)]
mod tests;
mod token;

pub use cut::{cut, is_incomplete};
pub use format::format;
pub use indentation::{open_lines, unclosed_brace};
pub use lex::lex;
pub use parse::{Parsed, parse, parse_statement, string_value};
pub use raw_item::{RawItem, key};
pub use recut::{Recut, recut};
pub use token::{KEYWORDS, Token, TokenKind, is_keyword};
