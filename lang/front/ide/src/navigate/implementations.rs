//! The impls of a contract, of one of its graphs, or for a schema.

use cg_check::{Analysis, FileId, Interface};
use cg_source::{ItemId, Location, Span};
use cg_syntax::ast::ItemKind;

use super::symbol::{Occurrence, SymbolKind, reachable_items};

/// Looks in `file`, in `others`, and in all that they import.
pub fn implementations(analysis: &Analysis, file: FileId, offset: usize, others: &[FileId]) -> Vec<Location> {
    let Some(Occurrence { name, meaning: Some(meaning), .. }) = Occurrence::at(analysis, file, offset) else {
        return Vec::new();
    };
    let implementation = |item: ItemId| {
        let ItemKind::Impl(written) = &analysis.tree(item).kind else { return None };
        let Interface::Impl(checked) = analysis.interface(item) else { return None };
        let owner = meaning.span()?.item;
        match meaning.kind {
            SymbolKind::Contract if checked.contract.item == owner => Some(checked.declared),
            SymbolKind::Schema if checked.schema.schema()?.item == owner => Some(checked.declared),
            SymbolKind::Method if checked.contract.item == owner => {
                let (_, graph) = written.graphs.iter().find(|(_, graph)| graph.name.name == name)?;
                Some(Span { item, tokens: graph.name.span })
            }
            _ => None,
        }
    };
    let items = reachable_items(analysis, others.iter().copied().chain([file]));
    items.into_iter().filter_map(implementation).map(|span| analysis.locate(span)).collect()
}
