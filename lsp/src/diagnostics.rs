//! The checker's diagnostics in the protocol's terms.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cg_check::{Analysis, Cancelled};
use cg_source::{Code, Diagnostic, ItemId, Label, Location, Severity};
use tower_lsp::lsp_types::{self as lsp, DiagnosticSeverity, DiagnosticTag, NumberOrString};

use crate::documents::Documents;
use crate::locator::Locator;

/// A model cannot be opened, so what is wrong with one is shown at its `import`.
fn diagnostics(analysis: &Analysis, item: ItemId) -> Vec<Diagnostic<Location>> {
    let model = analysis.imported(item).filter(|&file| analysis.is_translation(file));
    let at_import = |fault: Diagnostic<Location>| {
        let inside = fault.at.clone();
        Diagnostic { at: analysis.locate(analysis.whole(item)), ..fault }.label(inside, "in the model")
    };
    let faults = model.into_iter().flat_map(|model| analysis.diagnostics(model)).map(at_import);
    analysis.item_diagnostics(item).into_iter().chain(faults).collect()
}

pub struct Translator<'a> {
    documents: &'a Documents,
    locator: Locator<'a>,
}

impl<'a> Translator<'a> {
    pub fn new(documents: &'a Documents) -> Self {
        Translator { documents, locator: Locator::new(documents) }
    }

    /// If the checker panics on this item, that is its diagnostic, and the other items are still checked.
    /// `None` if the check is cancelled.
    pub fn item(&mut self, analysis: &Analysis, item: ItemId) -> Option<Vec<lsp::Diagnostic>> {
        Some(match catch_unwind(AssertUnwindSafe(|| diagnostics(analysis, item))) {
            Ok(diagnostics) => diagnostics.into_iter().map(|diagnostic| self.diagnostic(diagnostic)).collect(),
            Err(reason) if matches!(reason.downcast_ref(), Some(Cancelled::Local)) => return None,
            Err(_) => {
                let start = self.locator.range(&analysis.locate(analysis.whole(item))).start;
                let message = "a bug in cg stopped the check of this item; the server's log has the details";
                vec![lsp::Diagnostic::new_simple(lsp::Range { start, end: start }, message.to_owned())]
            }
        })
    }

    fn diagnostic(&mut self, diagnostic: Diagnostic<Location>) -> lsp::Diagnostic {
        let Diagnostic { code, at, message, labels, help, .. } = diagnostic;
        let client = &self.documents.client;
        let labels = labels.into_iter().filter(|_| client.related_information);
        let related: Vec<_> = labels.filter_map(|label| self.related(label)).collect();
        lsp::Diagnostic {
            range: self.locator.range(&at),
            severity: Some(match code.severity() {
                Severity::Error => DiagnosticSeverity::ERROR,
                Severity::Warning => DiagnosticSeverity::WARNING,
                Severity::Hint => DiagnosticSeverity::HINT,
            }),
            code: Some(NumberOrString::String(code.name().to_owned())),
            source: Some("cg".to_owned()),
            message: help.into_iter().fold(message, |message, help| format!("{message}\nhelp: {help}")),
            related_information: (!related.is_empty()).then_some(related),
            tags: (code == Code::UnusedName && client.unnecessary_tag).then(|| vec![DiagnosticTag::UNNECESSARY]),
            ..lsp::Diagnostic::default()
        }
    }

    fn related(&mut self, Label { at, message }: Label<Location>) -> Option<lsp::DiagnosticRelatedInformation> {
        Some(lsp::DiagnosticRelatedInformation { location: self.locator.location(&at).ok()?, message })
    }
}
