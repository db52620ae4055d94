//! The protocol's methods. Each queues its job before any `await`, since handlers interleave there.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::*;
use tower_lsp::{Client, LanguageServer};

use crate::assist;
use crate::capabilities::{Capabilities, known};
use crate::documents::Documents;
use crate::navigate::{folding, formatting, goto, rename, semantic, symbols};
use crate::worker::Worker;

/// Sources, all that `load` reads, and the usual names for a model's external data.
const WATCHED: &str = "**/*.{cg,npy,npz,safetensors,gguf,pt,pth,bin,onnx,data,onnx_data,csv,tsv,png,jpg,jpeg,webp,wav,flac,mp3,txt,md,json}";

pub struct Handlers {
    pub client: Client,
    worker: Worker,
    capabilities: OnceLock<Arc<Capabilities>>,
}

impl Handlers {
    pub fn new(client: Client, worker: Worker) -> Handlers {
        Handlers { client, worker, capabilities: OnceLock::new() }
    }
}

fn folder_paths(folders: Vec<WorkspaceFolder>) -> Vec<PathBuf> {
    folders.into_iter().filter_map(|folder| folder.uri.to_file_path().ok()).collect()
}

#[tower_lsp::async_trait]
impl LanguageServer for Handlers {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        // `lifecycle` has put the client's own params here, since our types might refuse them.
        let params = params.initialization_options.unwrap_or_default();
        let client = self.capabilities.get_or_init(|| Arc::new(Capabilities::read(&params["capabilities"])));
        let shared = client.clone();
        self.worker.change(|documents| documents.client = shared);
        let mut folders = folder_paths(known(&params["workspaceFolders"]).unwrap_or_default());
        if folders.is_empty() {
            folders.extend(params["rootUri"].as_str().and_then(|uri| Url::parse(uri).ok()?.to_file_path().ok()));
        }
        if let Some(root) = folders.first().cloned() {
            self.worker.change(|documents| (documents.root, documents.folders) = (root, folders));
        }
        let sync = TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::INCREMENTAL),
            save: Some(TextDocumentSyncSaveOptions::Supported(true)),
            ..TextDocumentSyncOptions::default()
        };
        Ok(InitializeResult {
            capabilities: ServerCapabilities {
                position_encoding: Some(PositionEncodingKind::UTF16),
                text_document_sync: Some(TextDocumentSyncCapability::Options(sync)),
                hover_provider: Some(HoverProviderCapability::Simple(true)),
                inlay_hint_provider: Some(OneOf::Left(true)),
                code_action_provider: assist::code_action_options(client),
                execute_command_provider: assist::command_options(client),
                code_lens_provider: Some(CodeLensOptions { resolve_provider: None }),
                completion_provider: Some(assist::completion_options()),
                signature_help_provider: Some(assist::signature_help_options()),
                definition_provider: Some(OneOf::Left(true)),
                implementation_provider: Some(ImplementationProviderCapability::Simple(true)),
                references_provider: Some(OneOf::Left(true)),
                document_highlight_provider: Some(OneOf::Left(true)),
                rename_provider: Some(rename::options(client)),
                document_symbol_provider: Some(OneOf::Left(true)),
                workspace_symbol_provider: Some(OneOf::Left(true)),
                folding_range_provider: Some(FoldingRangeProviderCapability::Simple(true)),
                semantic_tokens_provider: Some(semantic::options().into()),
                document_formatting_provider: Some(OneOf::Left(true)),
                workspace: Some(WorkspaceServerCapabilities {
                    workspace_folders: Some(WorkspaceFoldersServerCapabilities {
                        supported: Some(true),
                        change_notifications: Some(OneOf::Left(true)),
                    }),
                    file_operations: None,
                }),
                ..ServerCapabilities::default()
            },
            server_info: Some(ServerInfo { name: "cg".into(), version: Some(env!("CARGO_PKG_VERSION").into()) }),
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        if self.capabilities.get().is_some_and(|client| client.watches_files) {
            let registration = Registration {
                id: "files".into(),
                method: "workspace/didChangeWatchedFiles".into(),
                register_options: Some(serde_json::json!({ "watchers": [{ "globPattern": WATCHED }] })),
            };
            // Nothing waits on the answer: if the client declines, files are still read again at each save.
            let client = self.client.clone();
            tokio::spawn(async move { client.register_capability(vec![registration]).await });
        }
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.worker.change(|documents| documents.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.worker.change(|documents| documents.edit(params.text_document, params.content_changes));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.worker.change(move |documents| documents.close(&params.text_document.uri));
    }

    async fn did_save(&self, _: DidSaveTextDocumentParams) {
        self.worker.change(Documents::read_disk_again);
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let (added, removed) = (folder_paths(params.event.added), folder_paths(params.event.removed));
        self.worker.change(move |documents| {
            documents.folders.retain(|folder| !removed.contains(folder));
            documents.folders.extend(added);
        });
    }

    async fn did_change_watched_files(&self, _: DidChangeWatchedFilesParams) {
        self.worker.change(Documents::read_disk_again);
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.worker.ask(|documents| assist::inlay_hints(documents, params)).await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.worker.ask(|documents| assist::code_actions(documents, params)).await
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        if let Some(summary) = assist::values::summary_of(&params) {
            self.worker.change(|documents| documents.summary = summary);
            if self.capabilities.get().is_some_and(|client| client.refreshes_hints) {
                let client = self.client.clone();
                tokio::spawn(async move { client.inlay_hint_refresh().await });
            }
            return Ok(None);
        }
        if let Some(path) = assist::to_fetch(&params) {
            self.client.show_message(MessageType::INFO, format!("Downloading {path}")).await;
            match tokio::task::spawn_blocking(move || assist::fetch(&path))
                .await
                .map_err(|_| Error::internal_error())?
            {
                Ok(()) => self.worker.change(Documents::read_disk_again),
                Err(message) => self.client.show_message(MessageType::ERROR, message).await,
            }
            return Ok(None);
        }
        let edit = assist::edit_of(params).ok_or_else(|| Error::invalid_params("there is no such command"))?;
        // The client may answer at any time, even after it has cancelled this request.
        let client = self.client.clone();
        tokio::spawn(async move { client.send_request::<assist::ApplyEdit>(edit).await });
        Ok(None)
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.worker.ask(|documents| assist::code_lenses(documents, params)).await
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.worker.ask(|documents| assist::completion(documents, params)).await
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        let at = params.text_document_position_params;
        self.worker.ask(|documents| assist::signature_help(documents, at)).await
    }

    async fn goto_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        self.worker.ask(|documents| goto::definition(documents, params.text_document_position_params)).await?
    }

    async fn goto_implementation(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        let at = params.text_document_position_params;
        self.worker.ask_of_project(|documents| goto::implementation(documents, at)).await?
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        self.worker.ask_of_project(|documents| goto::references(documents, params)).await?
    }

    async fn document_highlight(&self, params: DocumentHighlightParams) -> Result<Option<Vec<DocumentHighlight>>> {
        self.worker.ask(|documents| goto::highlights(documents, params.text_document_position_params)).await
    }

    async fn prepare_rename(&self, params: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
        self.worker.ask(|documents| rename::prepare(documents, params)).await?
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        self.worker.ask_of_project(|documents| rename::rename(documents, params)).await?
    }

    async fn document_symbol(&self, params: DocumentSymbolParams) -> Result<Option<DocumentSymbolResponse>> {
        self.worker.ask(move |documents| symbols::in_document(documents, params.text_document)).await?
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<Vec<SymbolInformation>>> {
        self.worker.ask_of_project(move |documents| symbols::in_workspace(documents, &params.query)).await?
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.worker.ask(|documents| folding::folding(documents, params.text_document)).await
    }

    async fn semantic_tokens_full(&self, params: SemanticTokensParams) -> Result<Option<SemanticTokensResult>> {
        self.worker.ask(|documents| semantic::tokens(documents, params.text_document).map(Into::into)).await
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.worker.ask(|documents| formatting::formatting(documents, params.text_document)).await
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.worker.ask(|documents| crate::hover::hover(documents, params.text_document_position_params)).await
    }
}
