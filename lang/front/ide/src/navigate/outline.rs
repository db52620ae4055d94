//! What a file declares, read from its trees alone.

use cg_check::{Analysis, FileId};
use cg_source::{ItemId, Location, Name, Span, TokenSpan};
use cg_syntax::ast::{self, Ident, ItemKind, StatementKind};

use super::symbol::SymbolKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub name: Name,
    pub kind: SymbolKind,
    pub named_at: Location,
    pub whole: Location,
    /// A schema's slots, or the graphs of a contract or an impl.
    pub members: Vec<Declaration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub declaration: Declaration,
    /// The item that it is a member of.
    pub owner: Option<Name>,
}

/// Its items and top-level bindings, in order.
pub fn outline(analysis: &Analysis, file: FileId) -> Vec<Declaration> {
    analysis.items(file).iter().flat_map(|&item| declarations(analysis, item)).collect()
}

/// The declarations in `files` whose names hold the letters of `query` in order, in either case.
pub fn search(analysis: &Analysis, files: &[FileId], query: &str) -> Vec<Found> {
    let mut found = Vec::new();
    for mut declaration in files.iter().flat_map(|&file| outline(analysis, file)) {
        let (members, owner) = (std::mem::take(&mut declaration.members), Some(declaration.name.clone()));
        found.push(Found { declaration, owner: None });
        found.extend(members.into_iter().map(|declaration| Found { declaration, owner: owner.clone() }));
    }
    let query = query.to_lowercase();
    found.retain(|Found { declaration, .. }| {
        let mut letters = declaration.name.chars().flat_map(char::to_lowercase);
        declaration.kind != SymbolKind::Import && query.chars().all(|wanted| letters.any(|letter| letter == wanted))
    });
    found
}

fn declarations(analysis: &Analysis, item: ItemId) -> Vec<Declaration> {
    let locate = |span| analysis.locate(Span { item, tokens: span });
    let declaration = |ident: &Ident, kind, whole: TokenSpan| Declaration {
        // A test's name, or an import's path, may be blank.
        name: if ident.name.trim().is_empty() { locate(ident.span).text().into() } else { ident.name.clone() },
        kind,
        named_at: locate(ident.span),
        whole: locate(whole.to(ident.span)),
        members: Vec::new(),
    };
    let (tree, whole) = (&analysis.tree(item).kind, analysis.whole(item).tokens);
    let members = match tree {
        ItemKind::Schema(schema) => {
            schema.slots.iter().map(|slot| declaration(&slot.name, SymbolKind::Slot, slot_span(slot))).collect()
        }
        ItemKind::Contract(ast::Contract { graphs, .. }) | ItemKind::Impl(ast::Impl { graphs, .. }) => {
            graphs.iter().map(|(_, graph)| declaration(&graph.name, SymbolKind::Method, graph_span(graph))).collect()
        }
        ItemKind::Statement(ast::Statement { kind: StatementKind::Let { pattern, .. }, .. }) => {
            let bound = pattern.names().into_iter().filter(|ident| !["", "_"].contains(&ident.name.as_str()));
            return bound.map(|ident| declaration(ident, SymbolKind::of_item(tree), whole)).collect();
        }
        _ => Vec::new(),
    };
    let own = analysis.declared_name(item).map(|ident| declaration(&ident, SymbolKind::of_item(tree), whole));
    own.map(|own| Declaration { members, ..own }).into_iter().filter(|own| !own.name.is_empty()).collect()
}

fn slot_span(slot: &ast::Port) -> TokenSpan {
    let roles = slot.roles.iter().map(|(_, span)| *span);
    roles
        .chain(slot.ty.iter().map(|ty| ty.span))
        .chain(slot.default.iter().map(|it| it.span))
        .fold(slot.name.span, TokenSpan::to)
}

fn graph_span(graph: &ast::Graph) -> TokenSpan {
    let keyword = TokenSpan { start: graph.name.span.start.saturating_sub(1), ..graph.name.span };
    let ports = graph.ports.iter().map(slot_span).chain(graph.output.iter().map(|output| output.span));
    ports.chain(graph.body.iter().map(|body| body.span)).fold(keyword, TokenSpan::to)
}
