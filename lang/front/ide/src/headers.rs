//! The headers of an item's graphs, each paired with its checked signature.

use std::ops::Range;
use std::sync::Arc;

use cg_check::{Analysis, FileId, Interface, Requirement, Signature};
use cg_source::{ItemId, Span, TokenSpan};
use cg_syntax::ast;
use cg_types::Type;

pub(crate) struct Header<'a> {
    analysis: &'a Analysis,
    item: ItemId,
    pub written: &'a ast::Graph,
    pub signature: &'a Signature,
}

/// The items of `file` that touch `range`.
pub(crate) fn items_in(analysis: &Analysis, file: FileId, range: &Range<usize>) -> Vec<ItemId> {
    let is_near = |item: &ItemId| touches(&analysis.locate(analysis.whole(*item)).range, range);
    analysis.items(file).iter().copied().filter(is_near).collect()
}

pub(crate) fn touches(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start <= other.end && other.start <= one.end
}

/// The byte just after the token before `token`.
pub(crate) fn point(analysis: &Analysis, item: ItemId, token: u32) -> usize {
    analysis.locate(Span { item, tokens: TokenSpan { start: token, end: token } }).range.start
}

/// The checked signatures of the item's graphs.
pub(crate) fn signatures(analysis: &Analysis, item: ItemId) -> &[Arc<Signature>] {
    match analysis.interface(item) {
        Interface::Graph(graph) => std::slice::from_ref(graph),
        Interface::Contract(contract) => &contract.graphs,
        Interface::Impl(implementation) => &implementation.graphs,
        _ => &[],
    }
}

pub(crate) fn headers(analysis: &Analysis, item: ItemId) -> Vec<Header<'_>> {
    let signatures = signatures(analysis, item);
    let graphs = Vec::from_iter(analysis.tree(item).graphs());
    let paired = signatures.iter().filter_map(|it| Some((*graphs.get(it.member.unwrap_or(0))?, &**it)));
    paired.map(|(written, signature)| Header { analysis, item, written, signature }).collect()
}

/// The signature whose variables are in scope at `span`: a graph's, or a schema's.
pub(crate) fn signature_around(analysis: &Analysis, span: Span) -> Option<&Signature> {
    if let Interface::Schema(schema) = analysis.interface(span.item) {
        return Some(schema);
    }
    let mut headers = headers(analysis, span.item).into_iter();
    headers.rfind(|header| header.written.name.span.start <= span.tokens.start).map(|header| header.signature)
}

impl<'a> Header<'a> {
    /// The inferred output, if none is written, and the offset to insert it at.
    pub fn unwritten_output(&self) -> Option<(usize, &'a Type)> {
        let (output, body) = (&self.signature.output, self.written.body.as_ref()?);
        let next = self.written.requires.first().map_or(body.span.start, |first| first.span.start - 1);
        let is_worth_showing = self.written.output.is_none() && !output.has_error() && !output.is_unit();
        is_worth_showing.then(|| (point(self.analysis, self.item, next), output))
    }

    /// The `wanted` inferred requirements as source text, and the offset to insert it at.
    pub fn unwritten_requirements(&self, wanted: impl Fn(&Requirement) -> bool) -> Option<(usize, String)> {
        let inferred = self.analysis.inferred_requirements(self.item, self.signature.member, self.written);
        let texts: Vec<String> = inferred.into_iter().filter(|it| wanted(it)).map(ToString::to_string).collect();
        let (next, lead) = match self.written.requires.last() {
            Some(last) => (last.span.end, ","),
            None => (self.written.body.as_ref()?.span.start, " requires"),
        };
        (!texts.is_empty()).then(|| (point(self.analysis, self.item, next), format!("{lead} {}", texts.join(", "))))
    }
}
