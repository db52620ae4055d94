//! Adds to an impl the graphs that its contract promises. Their bodies are left empty, and so are errors until written.

use cg_check::{Analysis, Interface, Signature};
use cg_source::{Code, ItemId, Span};
use cg_syntax::ast::ItemKind;
use cg_syntax::is_incomplete;

use super::{Action, line_start};
use crate::path::spelling;

pub(super) fn add(analysis: &Analysis, item: ItemId) -> Option<Action> {
    let (ItemKind::Impl(written), Interface::Impl(checked)) = (&analysis.tree(item).kind, analysis.interface(item))
    else {
        return None;
    };
    let Interface::Contract(contract) = analysis.interface(checked.contract.item) else { return None };
    let is_written = |graph: &Signature| written.graphs.iter().any(|(_, own)| own.name.name == graph.name);
    let promised = contract.graphs.iter().zip(&contract.has_default);
    let missing: Vec<_> = promised.filter(|&(graph, &has_default)| !has_default && !is_written(graph)).collect();
    let title = match &missing[..] {
        [] => return None,
        [(graph, _)] => format!("Add the missing graph `{}`", graph.name),
        _ => format!("Add the {} missing graphs", missing.len()),
    };

    let whole = analysis.locate(analysis.whole(item));
    let inside = whole.text().strip_suffix('}').filter(|_| !is_incomplete(whole.text()))?;
    let (end, brace) = (whole.range.start + inside.trim_end().len(), whole.range.end - 1);
    let text = &whole.source.text;
    let indent = written.graphs.first().map_or("", |(_, graph)| {
        let line = &text[line_start(text, analysis.locate(Span { item, tokens: graph.name.span }).range.start)..];
        &line[..line.len() - line.trim_start().len()]
    });
    let indent = if indent.is_empty() { "    " } else { indent };
    let graphs: String = missing.iter().map(|(graph, _)| format!("\n{indent}{}", empty(graph))).collect();
    let at = analysis.locate(Span { item, tokens: written.contract.span }).range;
    Some(Action { title, resolves: Some((Code::ImplMismatch, at)), edits: vec![(end..brace, graphs + "\n")] })
}

fn empty(graph: &Signature) -> String {
    let ports: Vec<String> = graph.ports.iter().skip(1).map(|port| spelling(&port.name)).collect();
    format!("graph {}({}) {{}}", spelling(&graph.name), ports.join(", "))
}
