//! What may be typed at a cursor.

mod files;
mod scope;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use cg_check::{Analysis, FileId, NameKind, VisibleName};
use cg_source::{Source, Span};
use cg_syntax::ast::ItemKind;
use cg_syntax::{TokenKind, is_incomplete};
pub use files::complete_file;

use crate::describe::{Description, describe_item, doc_of_graph, doc_of_slot};
use crate::methods::methods;
use crate::path::{Path, Word, member_spelling, members, type_of, words};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completions {
    /// The typed prefix, which a candidate replaces.
    pub replaces: Range<usize>,
    /// The nearest in scope first.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// As it must be written, with any backticks.
    pub text: String,
    pub kind: CandidateKind,
    /// A value's type, or an item's declaration.
    pub description: Option<Description>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CandidateKind {
    Value,
    Slot,
    Argument,
    Graph,
    Type,
    Dim,
    Import,
    Keyword,
    File,
    Folder,
}

impl Candidate {
    fn bare(text: impl Into<String>, kind: CandidateKind) -> Candidate {
        Candidate { text: text.into(), kind, description: None }
    }
}

/// The candidates that start with what has been typed.
pub fn complete(analysis: &Analysis, file: FileId, offset: usize) -> Completions {
    let mut found = complete_unfiltered(analysis, file, offset);
    let source = latest_source(analysis, file);
    let typed = source.text.get(found.replaces.clone()).unwrap_or_default().trim_matches('`');
    found.candidates.retain(|it| it.text.trim_start_matches('`').starts_with(typed));
    found
}

/// Every candidate at `offset`, for an editor that filters them itself.
pub fn complete_unfiltered(analysis: &Analysis, file: FileId, offset: usize) -> Completions {
    let source = latest_source(analysis, file);
    let mut words = words(source.text.get(..offset).unwrap_or_default());
    let partial = words.pop_if(|(token, range)| {
        range.end == offset && (token.kind.is_word() || token.kind == TokenKind::Number || token.text.starts_with('`'))
    });
    let replaces = partial.as_ref().map_or(offset..offset, |(_, range)| range.clone());

    let mut candidates = match words.split_last() {
        Some(((token, _), _)) if token.kind.is_comment() || token.kind == TokenKind::Unterminated => Vec::new(),
        Some(((token, _), receiver)) if token.kind == TokenKind::Dot => after_dot(analysis, file, receiver),
        _ if partial.is_some_and(|(token, _)| token.kind == TokenKind::Number) => Vec::new(),
        _ => scope::in_scope(analysis, file, span_of_cursor(analysis, file, replaces.start), replaces.start),
    };
    let mut seen = HashSet::new();
    candidates.retain(|it| seen.insert(it.text.clone()));
    Completions { replaces, candidates }
}

/// A file's text, or a session's latest entry.
fn latest_source(analysis: &Analysis, file: FileId) -> Arc<Source> {
    match analysis.items(file).last() {
        Some(&item) => analysis.locate(analysis.whole(item)).source,
        None => analysis.source(file).clone(),
    }
}

/// `None` if the cursor is below a finished item, and so in no item at all.
fn span_of_cursor(analysis: &Analysis, file: FileId, offset: usize) -> Option<Span> {
    let span = analysis.span_at(file, offset)?;
    let item = analysis.locate(analysis.whole(span.item));
    let is_below = item.source.text.get(item.range.end..offset).is_some_and(|gap| gap.contains(['\n', ';']));
    (!is_below || is_incomplete(item.text())).then_some(span)
}

/// The items of an import, or a value's slots and then the graphs of its contracts.
fn after_dot(analysis: &Analysis, file: FileId, receiver: &[Word]) -> Vec<Candidate> {
    let Some(path) = Path::ending(receiver) else { return Vec::new() };
    let Some(owner) = path.resolve(analysis, file, analysis.span_at(file, receiver[path.start].1.start)) else {
        let operators = if path.is_onnx() { analysis.operator_names() } else { Vec::new() };
        return operators.iter().map(|operator| candidate(analysis, operator, member_spelling)).collect();
    };
    let members = members(analysis, &owner.kind);
    let candidates = members.iter().map(|member| candidate(analysis, member, member_spelling));
    let Some(ty) = type_of(&owner.kind) else { return candidates.collect() };
    let slots = candidates.zip(&members).map(|(candidate, member)| Candidate {
        kind: CandidateKind::Slot,
        description: candidate.description.map(|it| Description { doc: doc_of_slot(analysis, ty, &member.name), ..it }),
        ..candidate
    });
    let graphs = methods(analysis, file, ty).into_iter().map(|graph| Candidate {
        text: member_spelling(&graph.name),
        kind: CandidateKind::Graph,
        description: Some(Description { code: format!("graph {graph}"), doc: doc_of_graph(analysis, &graph) }),
    });
    slots.chain(graphs).collect()
}

fn candidate(analysis: &Analysis, visible: &VisibleName, spell: fn(&str) -> String) -> Candidate {
    let (kind, description) = match &visible.kind {
        NameKind::Local(ty) | NameKind::TopLevel { ty, .. } => {
            (CandidateKind::Value, (!ty.has_error()).then(|| Description::undocumented(ty.to_string())))
        }
        NameKind::Item(item) => {
            let kind = match analysis.tree(*item).kind {
                ItemKind::Import(_) => CandidateKind::Import,
                ItemKind::Dim { .. } => CandidateKind::Dim,
                ItemKind::Graph(_) | ItemKind::Error { .. } => CandidateKind::Graph,
                _ => CandidateKind::Type,
            };
            (kind, describe_item(analysis, *item))
        }
    };
    Candidate { text: spell(&visible.name), kind, description }
}
