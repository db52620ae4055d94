//! The contracts that a value keeps, and so the graphs that may follow its dot.

use cg_check::{Analysis, FileId, Interface, Signature};
use cg_syntax::ast::ItemKind;
use cg_types::{SchemaName, Type};

use crate::solve::Solved;

/// A slot's contract, or those of a schema's impls, with their arguments put in.
pub(crate) fn contracts(analysis: &Analysis, file: FileId, ty: &Type) -> Vec<SchemaName> {
    if let Type::Abstract(slot) = ty {
        return slot.contract.iter().filter(|_| !slot.is_tangent).cloned().collect();
    }
    let Some(schema) = ty.schema().filter(|schema| !schema.is_tangent) else { return Vec::new() };
    let items = analysis.with_imports(file).into_iter().flat_map(|file| analysis.items(file));
    let impls = items.filter(|&&item| matches!(analysis.tree(item).kind, ItemKind::Impl(_)));
    let kept = |&item| {
        let Interface::Impl(implementation) = analysis.interface(item) else { return None };
        let mut solved = Solved::new(&implementation.generics);
        solved.ty(&implementation.schema, ty);
        let is_for_it = solved.values.named(implementation.schema.schema()?) == *schema;
        is_for_it.then(|| solved.values.named(&implementation.contract))
    };
    impls.filter_map(kept).collect()
}

/// The first port of each is `self`.
pub(crate) fn methods(analysis: &Analysis, file: FileId, ty: &Type) -> Vec<Signature> {
    let graphs = |kept: &SchemaName| match analysis.interface(kept.item) {
        Interface::Contract(contract) => contract.stamped(kept),
        _ => Vec::new(),
    };
    contracts(analysis, file, ty).iter().flat_map(graphs).collect()
}
