//! Tells a diagnostic in a translated model by its node, which the comment at the end of each line names.

use cg_source::{Diagnostic, Span};
use cg_syntax::TokenKind;

use super::Analysis;

impl Analysis {
    /// A requirement that is not met is reported at a call, and has the node among its labels.
    pub(super) fn name_node(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let mut spans = [diagnostic.at].into_iter().chain(diagnostic.labels.iter().map(|label| label.at));
        if let Some(node) = spans.find_map(|span| self.node_at(span)) {
            diagnostic.message = format!("{node}: {}", diagnostic.message);
        }
        if self.is_model(diagnostic.at) {
            // Nobody can edit a translation.
            diagnostic.fix = None;
        }
        diagnostic
    }

    fn is_model(&self, span: Span) -> bool {
        self.tree(span.item).attributes.iter().any(|attribute| attribute.name.name == "onnx")
    }

    fn node_at(&self, span: Span) -> Option<String> {
        let at = self.is_model(span).then(|| self.locate(span))?;
        let rest = at.source.text[at.range.start..].lines().next()?;
        let (_, comment) = cg_syntax::lex(rest).last().filter(|(kind, _)| *kind == TokenKind::Comment)?;
        Some(rest[comment].trim_start_matches(['#', ' ']).to_owned())
    }
}
