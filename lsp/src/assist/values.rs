//! The values of a run. The client runs `cg` with `--summary FILE`, and then gives that file to a command.

use cg_ide::{Shown, Summary};
use cg_source::Code;
use tower_lsp::lsp_types::{Diagnostic, DiagnosticSeverity, ExecuteCommandParams, NumberOrString};

use crate::documents::{Document, Documents};

pub const SHOW_COMMAND: &str = "cg.showValues";

/// If that is the command. A run that left no summary shows no values.
pub fn summary_of(params: &ExecuteCommandParams) -> Option<Summary> {
    let read = || serde_json::from_slice(&std::fs::read(params.arguments.first()?.as_str()?).ok()?).ok();
    (params.command == SHOW_COMMAND).then(|| read().unwrap_or_default())
}

pub fn shown<'a>(documents: &'a Documents, document: &Document) -> Vec<Shown<'a>> {
    let open = Vec::from_iter(documents.latest_first().filter_map(|document| document.file));
    document.file.map_or(Vec::new(), |file| documents.summary.shown(documents.analysis(), file, &open))
}

/// Marks the first NaN and the first infinity. An infinity may be a mask, so it is no warning.
pub fn faults(documents: &Documents, document: &Document) -> Vec<Diagnostic> {
    if documents.summary.values.iter().all(|held| held.fault().is_none()) {
        return Vec::new();
    }
    let mark = |shown: Shown| {
        let (message, is_nan) = shown.held.fault()?;
        Some(Diagnostic {
            severity: Some(if is_nan { DiagnosticSeverity::WARNING } else { DiagnosticSeverity::INFORMATION }),
            code: Some(NumberOrString::String(Code::NonFinite.name().to_owned())),
            source: Some("cg".to_owned()),
            ..Diagnostic::new_simple(document.lines.range(&shown.name), message)
        })
    };
    shown(documents, document).into_iter().filter_map(mark).collect()
}
