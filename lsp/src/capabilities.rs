//! The client's capabilities.
//!
//! Each capability is read from the JSON by itself, so that an unknown value in one does not discard the others.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tower_lsp::lsp_types::{
    CompletionItemKind, DiagnosticTag, FoldingRangeKind, MarkupKind, SemanticTokenModifier, SemanticTokenType,
    SymbolKind,
};

/// The values of an enumeration that a client knows. `None` if it has not said.
type ValueSet<T> = Option<Vec<T>>;

#[derive(Default)]
pub struct Capabilities {
    pub hover_markdown: bool,
    pub completion_markdown: bool,
    pub completion_kinds: ValueSet<CompletionItemKind>,
    pub signature_markdown: bool,
    pub label_offsets: bool,
    pub active_parameter_per_signature: bool,
    pub action_literals: bool,
    pub preferred_actions: bool,
    pub applies_edits: bool,
    pub prepare_rename: bool,
    pub symbol_trees: bool,
    pub document_symbol_kinds: ValueSet<SymbolKind>,
    pub workspace_symbol_kinds: ValueSet<SymbolKind>,
    pub folding_kinds: ValueSet<FoldingRangeKind>,
    pub folding_limit: Option<usize>,
    pub token_types: ValueSet<SemanticTokenType>,
    pub token_modifiers: ValueSet<SemanticTokenModifier>,
    pub related_information: bool,
    pub unnecessary_tag: bool,
    pub watches_files: bool,
    pub refreshes_hints: bool,
}

impl Capabilities {
    pub fn read(all: &Value) -> Capabilities {
        let (text, workspace) = (&all["textDocument"], &all["workspace"]);
        let (signature, diagnostics) = (&text["signatureHelp"]["signatureInformation"], &text["publishDiagnostics"]);
        let tags = known(&diagnostics["tagSupport"]["valueSet"]).unwrap_or_default();
        Capabilities {
            hover_markdown: prefers_markdown(&text["hover"]["contentFormat"]),
            completion_markdown: prefers_markdown(&text["completion"]["completionItem"]["documentationFormat"]),
            completion_kinds: known(&text["completion"]["completionItemKind"]["valueSet"]),
            signature_markdown: prefers_markdown(&signature["documentationFormat"]),
            label_offsets: signature["parameterInformation"]["labelOffsetSupport"] == true,
            active_parameter_per_signature: signature["activeParameterSupport"] == true,
            action_literals: text["codeAction"]["codeActionLiteralSupport"].is_object(),
            preferred_actions: text["codeAction"]["isPreferredSupport"] == true,
            applies_edits: workspace["applyEdit"] == true,
            prepare_rename: text["rename"]["prepareSupport"] == true,
            symbol_trees: text["documentSymbol"]["hierarchicalDocumentSymbolSupport"] == true,
            document_symbol_kinds: known(&text["documentSymbol"]["symbolKind"]["valueSet"]),
            workspace_symbol_kinds: known(&workspace["symbol"]["symbolKind"]["valueSet"]),
            folding_kinds: known(&text["foldingRange"]["foldingRangeKind"]["valueSet"]),
            folding_limit: text["foldingRange"]["rangeLimit"].as_u64().map(|limit| limit as usize),
            token_types: known(&text["semanticTokens"]["tokenTypes"]),
            token_modifiers: known(&text["semanticTokens"]["tokenModifiers"]),
            related_information: diagnostics["relatedInformation"] == true,
            unnecessary_tag: tags.contains(&DiagnosticTag::UNNECESSARY),
            refreshes_hints: workspace["inlayHint"]["refreshSupport"] == true,
            watches_files: workspace["didChangeWatchedFiles"]["dynamicRegistration"] == true,
        }
    }
}

/// Whether `value` is in `set`. A client that sent no set accepts every value.
pub fn allows<T: PartialEq>(set: &ValueSet<T>, value: &T) -> bool {
    set.as_ref().is_none_or(|set| set.contains(value))
}

/// The items of a list that we understand.
pub fn known<T: DeserializeOwned>(list: &Value) -> ValueSet<T> {
    Some(list.as_array()?.iter().filter_map(|item| T::deserialize(item).ok()).collect())
}

fn prefers_markdown(formats: &Value) -> bool {
    known::<MarkupKind>(formats).is_some_and(|formats| formats.first() == Some(&MarkupKind::Markdown))
}
