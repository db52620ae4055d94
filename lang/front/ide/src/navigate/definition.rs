//! Where the name at a cursor is declared.

use cg_check::{Analysis, FileId};
use cg_source::{ItemId, Location};

use super::symbol::{Access, Occurrence, Symbol, reachable_items};

/// An import leads to its file. A tuple's field may be declared in several places, and all else in one.
pub fn definition(analysis: &Analysis, file: FileId, offset: usize) -> Vec<Location> {
    let start_of_import = |item: ItemId| {
        let imported = analysis.imported(item)?;
        Some(vec![Location { source: analysis.source(imported).clone(), range: 0..0 }])
    };
    let Some(cursor) = Occurrence::at(analysis, file, offset) else {
        let token = analysis.span_at(file, offset).filter(|&span| analysis.locate(span).range.contains(&offset));
        return token.and_then(|span| start_of_import(span.item)).unwrap_or_default();
    };
    let declarations_in = |items: Vec<ItemId>| -> Vec<Location> {
        let declarations = cursor.others_in(analysis, items).into_iter().filter(|it| it.access == Access::Declare);
        declarations.map(|declaration| analysis.locate(declaration.span)).collect()
    };
    // In an impl, a use leads to the impl's own port or graph, and that declaration leads to the contract's.
    let nearby = if cursor.access == Access::Declare { Vec::new() } else { declarations_in(vec![cursor.span.item]) };
    match cursor.symbol() {
        _ if !nearby.is_empty() => nearby,
        Some(&Symbol::Declared(span)) => start_of_import(span.item).unwrap_or_else(|| vec![analysis.locate(span)]),
        Some(Symbol::Field { .. }) => declarations_in(reachable_items(analysis, [file])),
        Some(Symbol::BuiltInStorage(_)) | None => Vec::new(),
    }
}
