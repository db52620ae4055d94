//! `textDocument/completion`.

use std::path::Path;

use cg_ide::{Candidate, CandidateKind, Completions};
use tower_lsp::lsp_types::{
    CompletionItem, CompletionItemKind, CompletionOptions, CompletionParams, CompletionResponse, TextEdit,
};

use super::documentation;
use crate::documents::Documents;

pub fn completion_options() -> CompletionOptions {
    let triggers = [".", "\"", "/"].map(String::from);
    CompletionOptions { trigger_characters: Some(triggers.into()), ..CompletionOptions::default() }
}

pub fn completion(documents: &Documents, params: CompletionParams) -> Option<CompletionResponse> {
    let at = params.text_document_position;
    let (analysis, file, lines) = documents.opened(&at.text_document)?;
    let offset = lines.offset(at.position);
    // Outside a path, a `/` divides and a `"` ends a string: nobody waits for a list there.
    let wants_names = params.context.and_then(|context| context.trigger_character).is_none_or(|it| it == ".");
    let Completions { replaces, candidates } =
        cg_ide::complete_file(analysis, file, offset, |name| cg_formats::Format::of(name.as_ref()).is_some(), names_in)
            .or_else(|| wants_names.then(|| cg_ide::complete_unfiltered(analysis, file, offset)))?;
    let range = lines.range(&replaces);
    let item = |(rank, Candidate { text, kind, description })| CompletionItem {
        label: text.trim_end().to_owned(),
        kind: known_kind(item_kind(kind), documents.client.completion_kinds.as_deref()),
        documentation: description.as_ref().and_then(|it| documentation(&it.doc, documents.client.completion_markdown)),
        detail: description.map(|it| it.on_one_line()),
        sort_text: Some(format!("{rank:06}")),
        text_edit: Some(TextEdit::new(range, text).into()),
        ..CompletionItem::default()
    };
    Some(CompletionResponse::Array(candidates.into_iter().enumerate().map(item).collect()))
}

fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: std::fs::DirEntry| {
        Some(entry.file_name().into_string().ok()? + if entry.path().is_dir() { "/" } else { "" })
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(name).collect()
}

/// A client that lists no kinds knows those of the protocol's first version.
fn known_kind(kind: CompletionItemKind, known: Option<&[CompletionItemKind]>) -> Option<CompletionItemKind> {
    let early = match kind {
        CompletionItemKind::STRUCT => CompletionItemKind::CLASS,
        CompletionItemKind::CONSTANT => CompletionItemKind::VALUE,
        CompletionItemKind::FOLDER => CompletionItemKind::FILE,
        kind => kind,
    };
    known.map_or(Some(early), |known| [kind, early].into_iter().find(|kind| known.contains(kind)))
}

fn item_kind(kind: CandidateKind) -> CompletionItemKind {
    match kind {
        CandidateKind::Value => CompletionItemKind::VARIABLE,
        CandidateKind::Slot => CompletionItemKind::FIELD,
        CandidateKind::Argument => CompletionItemKind::PROPERTY,
        CandidateKind::Graph => CompletionItemKind::FUNCTION,
        CandidateKind::Type => CompletionItemKind::STRUCT,
        CandidateKind::Dim => CompletionItemKind::CONSTANT,
        CandidateKind::Import => CompletionItemKind::MODULE,
        CandidateKind::Keyword => CompletionItemKind::KEYWORD,
        CandidateKind::File => CompletionItemKind::FILE,
        CandidateKind::Folder => CompletionItemKind::FOLDER,
    }
}
