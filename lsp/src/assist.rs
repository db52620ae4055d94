//! The requests that help to write code. `cg_ide` answers each, and a file here puts that in the protocol's terms.

mod actions;
mod completion;
mod fetch;
mod inlay;
mod lenses;
mod signature;
pub mod values;

pub use actions::{ApplyEdit, code_action_options, code_actions, command_options, edit_of};
pub use completion::{completion, completion_options};
pub use fetch::{fetch, to_fetch};
pub use inlay::inlay_hints;
pub use lenses::code_lenses;
pub use signature::{signature_help, signature_help_options};
use tower_lsp::lsp_types::{Documentation, MarkupContent, MarkupKind};

fn documentation(doc: &str, as_markdown: bool) -> Option<Documentation> {
    (!doc.is_empty()).then(|| match as_markdown {
        false => Documentation::String(doc.to_owned()),
        true => {
            let value = crate::hover::doc_markdown(doc).trim_start().to_owned();
            Documentation::MarkupContent(MarkupContent { kind: MarkupKind::Markdown, value })
        }
    })
}
