//! Inlay hints: inferred types, outputs and requirements.

use std::collections::HashMap;
use std::ops::Range;

use cg_check::{Analysis, FileId, Subject};
use cg_source::{ItemId, TokenSpan};
use cg_syntax::ast::{Expr, ExprKind, Node, StatementKind};
use cg_types::{Slot, Type};

use crate::headers::{Header, headers, items_in, point};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlayHint {
    pub offset: usize,
    /// Includes its padding.
    pub label: String,
}

/// In order of position.
pub fn inlay_hints(analysis: &Analysis, file: FileId, range: Range<usize>) -> Vec<InlayHint> {
    let mut hints = Vec::new();
    for item in items_in(analysis, file, &range) {
        hints.extend(in_bodies(analysis, item));
        for header in headers(analysis, item) {
            hints.extend(in_header(analysis, &header));
        }
    }
    hints.retain(|hint| (range.start..=range.end).contains(&hint.offset));
    hints.sort_by_key(|hint| hint.offset);
    hints
}

/// The type of each binding that has none written, and of each step of a pipe.
fn in_bodies(analysis: &Analysis, item: ItemId) -> Vec<InlayHint> {
    let mut spans = Vec::new();
    for node in analysis.tree(item).nodes() {
        match node {
            Node::Statement(statement) => {
                if let StatementKind::Let { pattern, ty: None, .. } | StatementKind::For { pattern, .. } =
                    &statement.kind
                {
                    spans.extend(pattern.names().into_iter().filter(|it| it.name != "_").map(|it| it.span));
                }
            }
            Node::Expr(Expr { kind: ExprKind::Call { piped: true, .. }, span }) => spans.push(*span),
            _ => {}
        }
    }
    let notes = analysis.notes(item).iter();
    let values = notes.filter(|note| matches!(note.subject, Subject::Expression | Subject::Binding { .. }));
    let types: HashMap<TokenSpan, &Type> = values.filter_map(|note| Some((note.span, note.ty.as_ref()?))).collect();
    let hint = |span: TokenSpan| {
        let ty = types.get(&span).filter(|ty| !ty.has_error() && !ty.is_unit())?;
        Some(InlayHint { offset: point(analysis, item, span.end), label: format!(": {ty}") })
    };
    spans.into_iter().filter_map(hint).collect()
}

/// The ports that an impl takes from its contract, and the output and requirements that are not written.
fn in_header(analysis: &Analysis, header: &Header) -> Vec<InlayHint> {
    let (written, signature) = (header.written, header.signature);
    let mut hints = Vec::new();
    for bare in written.ports.iter().filter(|port| port.ty.is_none()) {
        let Some(port) = signature.ports.iter().find(|port| port.declared.tokens == bare.name.span) else { continue };
        let Some(ty) = port.ty.as_ref().filter(|ty| !ty.has_error()) else { continue };
        let name = analysis.locate(port.declared).range;
        let role = port.role.filter(|_| bare.roles.is_empty());
        hints.extend(role.map(|role| (name.start, format!("{} ", role.word()))));
        hints.push((name.end, if port.dim.is_some() { ": dim".to_owned() } else { format!(": {ty}") }));
    }
    hints.extend(header.unwritten_output().map(|(offset, ty)| match &signature.output_name {
        None => (offset, format!(" -> {ty}")),
        name => (offset, format!(" -> ({})", Slot { name: name.clone(), role: signature.output_role, ty: ty.clone() })),
    }));
    hints.extend(header.unwritten_requirements(|_| true));
    hints.into_iter().map(|(offset, label)| InlayHint { offset, label }).collect()
}
