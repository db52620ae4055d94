//! In a model's translation, constants and arithmetic on shapes outnumber the rest. They are text in the nodes that
//! read them.

use std::collections::HashMap;

use cg_check::{Analysis, Subject};
use cg_source::{ItemId, Name, TokenSpan};
use cg_syntax::ast::{Arg, Expr, ExprKind, Pattern, Statement, StatementKind};
use cg_types::Dim;

pub struct Model<'a> {
    /// The elements of each binding that constant propagation knows, by its span.
    elements: HashMap<TokenSpan, &'a [Dim]>,
    /// The text shown for each name that has no node.
    texts: HashMap<Name, String>,
}

impl<'a> Model<'a> {
    pub fn of(analysis: &'a Analysis, item: ItemId) -> Option<Model<'a>> {
        let elements = analysis.notes(item).iter().filter_map(|note| match &note.subject {
            Subject::Elements(all) => Some((note.span, &all[..])),
            _ => None,
        });
        analysis
            .is_translation(analysis.file_of(item))
            .then(|| Model { elements: elements.collect(), texts: HashMap::new() })
    }

    /// Whether `statement` needs no node. `text` gives the source at a span.
    pub fn absorbs(&mut self, statement: &Statement, text: impl Fn(TokenSpan) -> String) -> bool {
        let (ident, ty, value) = match &statement.kind {
            StatementKind::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. }) => {
                return text(callee.span) == "_declared";
            }
            StatementKind::Let { pattern: Pattern::Name(ident), ty, value, mutable: false } => (ident, ty, value),
            _ => return false,
        };
        let shown = match (ty, self.elements.get(&ident.span)) {
            (Some(ty), _) if matches!(value.kind, ExprKind::Slot { .. }) => {
                let last_parts = ident.name.rmatch_indices(['.', '/']).nth(1).map_or(0, |(at, _)| at + 1);
                format!("{}: {}", &ident.name[last_parts..], text(ty.span))
            }
            (Some(_), _) => text(value.span),
            (None, Some([only])) => only.to_string(),
            (None, Some(all)) => format!("[{}]", all.iter().map(Dim::to_string).collect::<Vec<_>>().join(", ")),
            // An exporter stores equal weights once, and names the copies.
            (None, None) => match &value.kind {
                ExprKind::Call { callee, args, .. } if text(callee.span) == "onnx.Identity" => {
                    let ExprKind::Name(name) = &args[0].value.kind else { return false };
                    let Some(shown) = self.texts.get(name) else { return false };
                    shown.clone()
                }
                _ => return false,
            },
        };
        self.texts.insert(ident.name.clone(), shown);
        true
    }

    /// The label for an argument that has no node. `written` is its source text.
    pub fn setting(&self, arg: &Arg, written: String) -> String {
        match (&arg.name, &arg.value.kind) {
            (Some(ident), _) if ident.name == "opset" => String::new(),
            (None, ExprKind::Name(name)) => self.texts.get(name).cloned().unwrap_or(written),
            _ => written,
        }
    }
}
