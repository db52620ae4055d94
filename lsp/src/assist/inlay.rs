//! `textDocument/inlayHint`.

use tower_lsp::lsp_types::{InlayHint, InlayHintKind, InlayHintLabel, InlayHintParams};

use crate::documents::Documents;

pub fn inlay_hints(documents: &Documents, params: InlayHintParams) -> Option<Vec<InlayHint>> {
    let (analysis, file, lines) = documents.opened(&params.text_document)?;
    let hint = |cg_ide::InlayHint { offset, label }| InlayHint {
        position: lines.range(&(offset..offset)).start,
        label: InlayHintLabel::String(label.trim().to_owned()),
        kind: Some(InlayHintKind::TYPE),
        text_edits: None,
        tooltip: None,
        padding_left: Some(label.starts_with(' ')),
        padding_right: Some(label.ends_with(' ')),
        data: None,
    };
    Some(cg_ide::inlay_hints(analysis, file, lines.bytes(params.range)).into_iter().map(hint).collect())
}
