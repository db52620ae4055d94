//! The requests that find names and a file's structure, and those that rewrite whole files.

pub mod folding;
pub mod formatting;
pub mod goto;
pub mod rename;
pub mod semantic;
pub mod symbols;

use std::fmt::Display;

use cg_check::FileId;
use cg_source::Location;
use tower_lsp::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp::lsp_types::{self as lsp, TextDocumentPositionParams};

use crate::documents::Documents;
use crate::locator::Locator;

/// The protocol's `RequestFailed`, whose message an editor shows.
fn failure(reason: impl Display) -> Error {
    Error { code: ErrorCode::ServerError(-32803), message: reason.to_string().into(), data: None }
}

fn cursor(documents: &Documents, at: &TextDocumentPositionParams) -> Option<(FileId, usize)> {
    documents.opened(&at.text_document).map(|(_, file, lines)| (file, lines.offset(at.position)))
}

fn location(locator: &mut Locator, at: &Location) -> Result<lsp::Location> {
    let path = at.source.path.display();
    locator
        .location(at)
        .map_err(|error| failure(format!("cannot write a copy of `{path}` to the cache folder: {error}")))
}
