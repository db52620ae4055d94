//! Diagnostics as text.

mod files;
mod lines;
mod text;

use cg_source::Severity;
pub use files::{Files, printable};
pub use text::render;

pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Hint => "hint",
    }
}
