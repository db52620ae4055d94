//! `textDocument/prepareRename` and `rename`.

use std::collections::HashMap;

use cg_check::FileId;
use cg_formats::Disk;
use cg_ide::Replacement;
use tower_lsp::jsonrpc::Result;
use tower_lsp::lsp_types::{
    Location, OneOf, PrepareRenameResponse, RenameOptions, RenameParams, TextDocumentPositionParams, TextEdit,
    WorkspaceEdit,
};

use super::{cursor, failure, location};
use crate::capabilities::Capabilities;
use crate::documents::Documents;
use crate::lines::Lines;
use crate::locator::Locator;

pub fn options(client: &Capabilities) -> OneOf<bool, RenameOptions> {
    let options = RenameOptions { prepare_provider: Some(true), work_done_progress_options: Default::default() };
    if client.prepare_rename { OneOf::Right(options) } else { OneOf::Left(true) }
}

pub fn prepare(documents: &Documents, at: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
    let (analysis, (file, offset)) = (documents.analysis(), editable(documents, &at)?);
    let (bytes, placeholder) = cg_ide::prepare_rename(analysis, file, offset).map_err(failure)?;
    let range = Lines::new(&analysis.source(file).text).range(&bytes);
    Ok(Some(PrepareRenameResponse::RangeWithPlaceholder { range, placeholder }))
}

pub fn rename(documents: &Documents, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
    let cursor = editable(documents, &params.text_document_position)?;
    let edits = cg_ide::rename(documents.analysis(), cursor, &params.new_name, documents.project(), Disk);
    let (mut locator, mut changes) = (Locator::new(documents), HashMap::<_, Vec<_>>::new());
    for Replacement { at, text } in edits.map_err(failure)? {
        let Location { uri, range } = location(&mut locator, &at)?;
        changes.entry(uri).or_default().push(TextEdit { range, new_text: text });
    }
    Ok(Some(WorkspaceEdit::new(changes)))
}

fn editable(documents: &Documents, at: &TextDocumentPositionParams) -> Result<(FileId, usize)> {
    if documents.get(&at.text_document.uri).is_some_and(|document| document.is_library_copy) {
        return Err(failure("this is a copy of cg's own library, in which nothing can be renamed"));
    }
    cursor(documents, at).ok_or_else(|| failure("this file is not open"))
}
