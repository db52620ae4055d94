//! `textDocument/semanticTokens/full`.

use cg_ide::{Access, ClassifiedName, SymbolKind as Kind};
use tower_lsp::lsp_types::{
    Position, Range, SemanticToken, SemanticTokenModifier as Modifier, SemanticTokenType as Type, SemanticTokens,
    SemanticTokensFullOptions, SemanticTokensLegend, SemanticTokensOptions, TextDocumentIdentifier,
};

use crate::capabilities::allows;
use crate::documents::Documents;

const TYPES: [(Type, &[Kind]); 10] = [
    (Type::NAMESPACE, &[Kind::Import]),
    (Type::TYPE, &[Kind::Storage]),
    (Type::TYPE_PARAMETER, &[Kind::Dim, Kind::TypeVariable]),
    (Type::STRUCT, &[Kind::Schema]),
    (Type::INTERFACE, &[Kind::Contract]),
    (Type::FUNCTION, &[Kind::Graph]),
    (Type::METHOD, &[Kind::Method]),
    (Type::PARAMETER, &[Kind::Port]),
    (Type::PROPERTY, &[Kind::Slot]),
    (Type::VARIABLE, &[Kind::Let, Kind::Var]),
];

/// Our own, which no client can list. An editor learns of it from the legend.
const MUTABLE: Modifier = Modifier::new("mutable");

type Applies = fn(&ClassifiedName) -> bool;

const MODIFIERS: [(Modifier, Applies); 4] = [
    (Modifier::DECLARATION, |name| name.access == Access::Declare),
    (Modifier::MODIFICATION, |name| name.access == Access::Write),
    (Modifier::DEFAULT_LIBRARY, |name| name.is_built_in),
    (MUTABLE, |name| name.kind == Kind::Var),
];

pub fn options() -> SemanticTokensOptions {
    let legend = SemanticTokensLegend {
        token_types: TYPES.map(|(ty, _)| ty).into(),
        token_modifiers: MODIFIERS.map(|(modifier, _)| modifier).into(),
    };
    SemanticTokensOptions { legend, full: Some(SemanticTokensFullOptions::Bool(true)), ..Default::default() }
}

pub fn tokens(documents: &Documents, document: TextDocumentIdentifier) -> Option<SemanticTokens> {
    let (analysis, file, lines) = documents.opened(&document)?;
    let client = &documents.client;
    let types = TYPES.map(|(ty, kinds)| if allows(&client.token_types, &ty) { kinds } else { &[] });
    let modifiers = MODIFIERS.map(|(it, applies)| (it == MUTABLE || allows(&client.token_modifiers, &it), applies));
    let mut last = Position::default();
    let token = |name: ClassifiedName| {
        let token_type = types.iter().position(|kinds| kinds.contains(&name.kind))? as u32;
        let Range { start, end } = lines.range(&name.range);
        let previous = std::mem::replace(&mut last, start);
        Some(SemanticToken {
            delta_line: start.line - previous.line,
            delta_start: start.character - if start.line == previous.line { previous.character } else { 0 },
            length: end.character - start.character,
            token_type,
            token_modifiers_bitset: (0..)
                .zip(modifiers)
                .map(|(bit, (is_known, applies))| u32::from(is_known && applies(&name)) << bit)
                .sum(),
        })
    };
    let data = cg_ide::classify(analysis, file).into_iter().filter_map(token).collect();
    Some(SemanticTokens { result_id: None, data })
}
