//! `textDocument/codeAction`. A client that cannot take an action with an edit in it gets a command that makes the edit.

use std::path::Path;

use cg_ide::Action;
use cg_source::Code;
use serde_json::{Value, json};
use tower_lsp::lsp_types::request::{ApplyWorkspaceEdit, Request};
use tower_lsp::lsp_types::{
    CodeAction, CodeActionKind, CodeActionOptions, CodeActionOrCommand, CodeActionParams, CodeActionProviderCapability,
    CodeActionResponse, Command, Diagnostic, ExecuteCommandOptions, ExecuteCommandParams, NumberOrString, TextEdit,
    WorkspaceEdit,
};

use super::fetch::{self, FETCH_COMMAND};
use crate::capabilities::Capabilities;
use crate::documents::Documents;

const EDIT_COMMAND: &str = "cg.applyEdit";

/// `workspace/applyEdit` as JSON, so that its URI stays as the client sent it.
pub enum ApplyEdit {}

impl Request for ApplyEdit {
    type Params = Value;
    type Result = Value;
    const METHOD: &'static str = ApplyWorkspaceEdit::METHOD;
}

pub fn code_action_options(client: &Capabilities) -> Option<CodeActionProviderCapability> {
    if !client.action_literals {
        return client.applies_edits.then_some(CodeActionProviderCapability::Simple(true));
    }
    let kinds = vec![CodeActionKind::QUICKFIX, CodeActionKind::REFACTOR_REWRITE];
    Some(CodeActionOptions { code_action_kinds: Some(kinds), ..CodeActionOptions::default() }.into())
}

pub fn command_options(client: &Capabilities) -> Option<ExecuteCommandOptions> {
    let edit = (client.applies_edits && !client.action_literals).then_some(EDIT_COMMAND);
    let commands = edit.into_iter().chain([FETCH_COMMAND, super::values::SHOW_COMMAND]).map(str::to_owned).collect();
    Some(ExecuteCommandOptions { commands, ..ExecuteCommandOptions::default() })
}

/// The params of the [`ApplyEdit`] that a command asks for.
pub fn edit_of(params: ExecuteCommandParams) -> Option<Value> {
    let edit = params.arguments.first().filter(|_| params.command == EDIT_COMMAND)?;
    Some(json!({ "edit": edit }))
}

pub fn code_actions(documents: &Documents, params: CodeActionParams) -> Option<CodeActionResponse> {
    let CodeActionParams { text_document, range, context, .. } = params;
    let (analysis, file, lines) = documents.opened(&text_document)?;
    let client = &documents.client;
    let action = |Action { title, resolves, edits }| {
        let kind = if resolves.is_some() { CodeActionKind::QUICKFIX } else { CodeActionKind::REFACTOR_REWRITE };
        let is_of = |wanted: &CodeActionKind| kind.as_str().starts_with(wanted.as_str());
        if context.only.as_ref().is_some_and(|only| !only.iter().any(is_of)) {
            return None;
        }
        let diagnostics = resolves.map(|(code, at)| {
            let (code, range) = (Some(NumberOrString::String(code.name().to_owned())), lines.range(&at));
            context.diagnostics.iter().filter(|it| it.code == code && it.range == range).cloned().collect()
        });
        let edits = edits.into_iter().map(|(range, text)| TextEdit::new(lines.range(&range), text)).collect();
        let edit = WorkspaceEdit::new([(text_document.uri.clone(), edits)].into());
        if !client.action_literals {
            let command = Command::new(title, EDIT_COMMAND.to_owned(), Some(vec![json!(edit)]));
            return client.applies_edits.then_some(CodeActionOrCommand::Command(command));
        }
        let action = CodeAction {
            title,
            is_preferred: client.preferred_actions.then_some(kind == CodeActionKind::QUICKFIX),
            kind: Some(kind),
            diagnostics: diagnostics.filter(|it: &Vec<Diagnostic>| !it.is_empty()),
            edit: Some(edit),
            ..CodeAction::default()
        };
        Some(action.into())
    };
    let is_unread = |it: &&Diagnostic| {
        [Code::UnreadableFile, Code::ImportFailed]
            .iter()
            .any(|code| it.code == Some(NumberOrString::String(code.name().into())))
    };
    let unread: Vec<Diagnostic> = context.diagnostics.iter().filter(is_unread).cloned().collect();
    let download = |path: &str| {
        let command = Command::new(format!("Download {path}"), FETCH_COMMAND.to_owned(), Some(vec![json!(path)]));
        let (title, diagnostics) = (command.title.clone(), Some(unread.clone()));
        match client.action_literals {
            true => CodeAction {
                title,
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics,
                command: Some(command),
                ..CodeAction::default()
            }
            .into(),
            false => CodeActionOrCommand::Command(command),
        }
    };
    let wants_fixes = context.only.as_ref().is_none_or(|only| only.contains(&CodeActionKind::QUICKFIX));
    let missing = fetch::missing(&analysis.source(file).text, lines.bytes(range), !unread.is_empty());
    let edits =
        cg_ide::actions(analysis, file, lines.bytes(range), schemas_of, Path::is_file).into_iter().filter_map(action);
    Some(missing.into_iter().filter(|_| wants_fixes).map(download).chain(edits).collect())
}

fn schemas_of(checkpoint: &Path) -> Option<String> {
    cg_formats::Format::of(checkpoint).filter(|format| format.holds_tensors())?;
    Some(cg_formats::schema_text(&cg_formats::read_header(checkpoint).ok()?, checkpoint))
}
