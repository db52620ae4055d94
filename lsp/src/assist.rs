//! The requests that help to write code. `cg_ide` answers each, and a file here puts that in the protocol's terms.

mod actions;
mod completion;
mod inlay;
mod lenses;
mod signature;

pub use actions::{code_action_options, code_actions};
pub use completion::{completion, completion_options};
pub use inlay::inlay_hints;
pub use lenses::code_lenses;
pub use signature::{signature_help, signature_help_options};
use tower_lsp::lsp_types::{Documentation, MarkupContent, MarkupKind};

fn documentation(doc: &str, kind: &MarkupKind) -> Option<Documentation> {
    (!doc.is_empty()).then(|| match kind {
        MarkupKind::PlainText => Documentation::String(doc.to_owned()),
        MarkupKind::Markdown => {
            let value = crate::hover::doc_markdown(doc).trim_start().to_owned();
            Documentation::MarkupContent(MarkupContent { kind: MarkupKind::Markdown, value })
        }
    })
}
