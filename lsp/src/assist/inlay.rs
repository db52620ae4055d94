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
    let range = lines.bytes(params.range);
    let mut hints = cg_ide::inlay_hints(analysis, file, range.clone());
    let types = hints.len();
    for shown in super::values::shown(documents, documents.get(&params.text_document.uri)?) {
        let label = format!(" {}", shown.held.brief());
        // An editor may show the hints at one place in any order, so a type and its values are one.
        match hints[..types].binary_search_by_key(&shown.offset, |hint| hint.offset) {
            Ok(ty) => hints[ty].label += &label,
            Err(_) => {
                hints.extend(range.contains(&shown.offset).then_some(cg_ide::InlayHint { offset: shown.offset, label }))
            }
        }
    }
    Some(hints.into_iter().map(hint).collect())
}
