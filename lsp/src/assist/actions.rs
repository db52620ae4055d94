//! `textDocument/codeAction`.

use std::path::Path;

use cg_ide::Action;
use tower_lsp::lsp_types::{
    CodeAction, CodeActionKind, CodeActionOptions, CodeActionParams, CodeActionProviderCapability, CodeActionResponse,
    Diagnostic, NumberOrString, TextEdit, WorkspaceEdit,
};

use crate::documents::Documents;

pub fn code_action_options() -> CodeActionProviderCapability {
    let kinds = vec![CodeActionKind::QUICKFIX, CodeActionKind::REFACTOR_REWRITE];
    CodeActionOptions { code_action_kinds: Some(kinds), ..CodeActionOptions::default() }.into()
}

pub fn code_actions(documents: &Documents, params: CodeActionParams) -> Option<CodeActionResponse> {
    let CodeActionParams { text_document, range, context, .. } = params;
    let (analysis, file, lines) = documents.opened(&text_document)?;
    let action = |Action { title, mends, edits }| {
        let kind = if mends.is_some() { CodeActionKind::QUICKFIX } else { CodeActionKind::REFACTOR_REWRITE };
        let is_of = |wanted: &CodeActionKind| kind.as_str().starts_with(wanted.as_str());
        if context.only.as_ref().is_some_and(|only| !only.iter().any(is_of)) {
            return None;
        }
        let diagnostics = mends.map(|(code, at)| {
            let (code, range) = (Some(NumberOrString::String(code.name().to_owned())), lines.range(&at));
            context.diagnostics.iter().filter(|it| it.code == code && it.range == range).cloned().collect()
        });
        let edits = edits.into_iter().map(|(range, text)| TextEdit::new(lines.range(&range), text)).collect();
        let action = CodeAction {
            title,
            is_preferred: Some(kind == CodeActionKind::QUICKFIX),
            kind: Some(kind),
            diagnostics: diagnostics.filter(|it: &Vec<Diagnostic>| !it.is_empty()),
            edit: Some(WorkspaceEdit::new([(text_document.uri.clone(), edits)].into())),
            ..CodeAction::default()
        };
        Some(action.into())
    };
    Some(cg_ide::actions(analysis, file, lines.bytes(range), schemas_of).into_iter().filter_map(action).collect())
}

fn schemas_of(checkpoint: &Path) -> Option<String> {
    Some(cg_formats::schema_text(&cg_formats::read_header(checkpoint).ok()?, checkpoint))
}
