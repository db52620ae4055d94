//! The contracts that a value implements, and the methods that they give it.

use cg_check::{Analysis, FileId, Interface, Signature};
use cg_syntax::ast::ItemKind;
use cg_types::{SchemaName, Type};

use crate::solve::Matcher;

/// A slot's contract, or those of a schema's impls, with their arguments substituted.
pub(crate) fn contracts(analysis: &Analysis, file: FileId, ty: &Type) -> Vec<SchemaName> {
    if let Type::Abstract(slot) = ty {
        return slot.contracts.iter().filter(|_| !slot.is_tangent).cloned().collect();
    }
    let Some(schema) = ty.schema().filter(|schema| !schema.is_tangent) else { return Vec::new() };
    let items = analysis.with_imports(file).into_iter().flat_map(|file| analysis.items(file));
    let impls = items.filter(|&&item| matches!(analysis.tree(item).kind, ItemKind::Impl(_)));
    let implemented = |&item| {
        let Interface::Impl(implementation) = analysis.interface(item) else { return None };
        let mut matcher = Matcher::new(&implementation.generics);
        matcher.ty(&implementation.schema, ty);
        let is_for_it = matcher.values.named(implementation.schema.schema()?) == *schema;
        is_for_it.then(|| matcher.values.named(&implementation.contract))
    };
    impls.filter_map(implemented).collect()
}

/// The first port of each is `self`.
pub(crate) fn methods(analysis: &Analysis, file: FileId, ty: &Type) -> Vec<Signature> {
    let graphs = |implemented: &SchemaName| match analysis.interface(implemented.item) {
        Interface::Contract(contract) => contract.stamped(implemented),
        _ => Vec::new(),
    };
    contracts(analysis, file, ty).iter().flat_map(graphs).collect()
}
