//! `textDocument/documentSymbol` and `workspace/symbol`.

use cg_check::FileId;
use cg_ide::{Declaration, Found, SymbolKind as Kind};
use tower_lsp::jsonrpc::Result;
use tower_lsp::lsp_types::{
    DocumentSymbol, DocumentSymbolResponse, SymbolInformation, SymbolKind, TextDocumentIdentifier,
};

use super::location;
use crate::documents::Documents;
use crate::locator::Locator;

/// The kinds that a client has listed, if it has.
type Known<'a> = Option<&'a [SymbolKind]>;

pub fn in_document(documents: &Documents, document: TextDocumentIdentifier) -> Result<Option<DocumentSymbolResponse>> {
    let Some(file) = documents.get(&document.uri).and_then(|document| document.file) else { return Ok(None) };
    let known = documents.client.document_symbol_kinds.as_deref();
    if !documents.client.symbol_trees {
        return Ok(Some(listed(documents, &[file], "", known)?.into()));
    }
    Ok(Some(nested(&mut Locator::new(documents), cg_ide::outline(documents.analysis(), file), known).into()))
}

pub fn in_workspace(documents: &Documents, query: &str) -> Result<Option<Vec<SymbolInformation>>> {
    listed(documents, documents.project(), query, documents.client.workspace_symbol_kinds.as_deref()).map(Some)
}

#[expect(deprecated, reason = "the protocol's struct cannot be made without its field `deprecated`")]
fn nested(locator: &mut Locator, declarations: Vec<Declaration>, known: Known) -> Vec<DocumentSymbol> {
    let symbol = |declaration: Declaration| DocumentSymbol {
        name: declaration.name.into(),
        detail: None,
        kind: known_kind(symbol_kind(declaration.kind), known),
        tags: None,
        deprecated: None,
        range: locator.range(&declaration.whole),
        selection_range: locator.range(&declaration.named_at),
        children: (!declaration.members.is_empty()).then(|| nested(locator, declaration.members, known)),
    };
    declarations.into_iter().map(symbol).collect()
}

#[expect(deprecated, reason = "the protocol's struct cannot be made without its field `deprecated`")]
fn listed(documents: &Documents, files: &[FileId], query: &str, known: Known) -> Result<Vec<SymbolInformation>> {
    let mut locator = Locator::new(documents);
    let symbol = |Found { declaration, owner }| {
        Ok(SymbolInformation {
            name: declaration.name.into(),
            kind: known_kind(symbol_kind(declaration.kind), known),
            tags: None,
            deprecated: None,
            location: location(&mut locator, &declaration.named_at)?,
            container_name: owner.map(Into::into),
        })
    };
    cg_ide::search(documents.analysis(), files, query).into_iter().map(symbol).collect()
}

/// Every client knows the kinds of the protocol's first version.
fn known_kind(kind: SymbolKind, known: Known) -> SymbolKind {
    match kind {
        _ if known.is_some_and(|known| known.contains(&kind)) => kind,
        SymbolKind::STRUCT | SymbolKind::OBJECT | SymbolKind::TYPE_PARAMETER => SymbolKind::CLASS,
        _ => kind,
    }
}

fn symbol_kind(kind: Kind) -> SymbolKind {
    match kind {
        Kind::Import => SymbolKind::MODULE,
        Kind::Dim => SymbolKind::CONSTANT,
        Kind::Storage => SymbolKind::CLASS,
        Kind::TypeVariable => SymbolKind::TYPE_PARAMETER,
        Kind::Schema => SymbolKind::STRUCT,
        Kind::Contract => SymbolKind::INTERFACE,
        Kind::Impl => SymbolKind::OBJECT,
        Kind::Graph | Kind::Test => SymbolKind::FUNCTION,
        Kind::Method => SymbolKind::METHOD,
        Kind::Slot => SymbolKind::FIELD,
        Kind::Port | Kind::Let | Kind::Var => SymbolKind::VARIABLE,
    }
}
