//! What a name means where the solver has not said, by the same order of scopes.

use cg_check::{FileId, Interface};
use cg_source::{ItemId, Name, Span};
use cg_syntax::ast::{self, ItemKind, StatementKind};
use cg_types::{Record, Storage, Type};

use super::{Resolved, Resolver};
use crate::navigate::symbol::{Meaning, Symbol, SymbolKind};

impl<'a> Resolver<'a> {
    pub(super) fn named_item(&self, item: ItemId) -> Option<Resolved<'a>> {
        let span = Span { item, tokens: self.analysis.declared_name(item)?.span };
        Some(Meaning::declared(span, SymbolKind::of_item(&self.analysis.tree(item).kind)).into())
    }

    /// A schema's slot, or a name that a top-level statement binds.
    pub(super) fn declared_elsewhere(&self, span: Span) -> Meaning {
        let kind = match &self.analysis.tree(span.item).kind {
            ItemKind::Schema(_) => SymbolKind::Slot,
            ItemKind::Statement(ast::Statement { kind: StatementKind::Let { ty: Some(ty), .. }, .. })
                if ty.span.contains(span.tokens) =>
            {
                SymbolKind::Dim
            }
            other => SymbolKind::of_item(other),
        };
        Meaning::declared(span, kind)
    }

    pub(super) fn local(&self, name: &Name) -> Option<Resolved<'a>> {
        self.values.iter().rfind(|(own, _)| own == name).map(|(_, resolved)| resolved.clone())
    }

    pub(super) fn type_variable(&self, name: &Name) -> Option<Resolved<'a>> {
        self.type_variables.iter().rfind(|(own, _)| own == name).map(|(_, meaning)| meaning.clone().into())
    }

    fn top_level(&self, file: FileId, name: &Name) -> Option<Resolved<'a>> {
        let export = self.analysis.top_level_binding(file, name, self.item)?;
        Some(Resolved { meaning: Some(self.declared_elsewhere(export.declared)), ty: Some(&export.ty) })
    }

    fn item_in(&self, file: FileId, name: &Name) -> Option<Resolved<'a>> {
        self.named_item(self.analysis.value_item(file, name).or_else(|| self.analysis.type_item(file, name))?)
    }

    pub(super) fn value(&self, name: &Name) -> Option<Resolved<'a>> {
        (self.local(name).or_else(|| self.top_level(self.file, name)))
            .or_else(|| self.type_variable(name))
            .or_else(|| self.item_in(self.file, name))
            .or_else(|| built_in_storage(name))
            .or_else(|| self.item_in(self.analysis.prelude(), name))
    }

    /// No `let` hides a graph.
    pub(super) fn callee(&self, name: &Name) -> Option<Resolved<'a>> {
        (self.local(name).filter(|local| matches!(local.ty, Some(Type::Graph(_)))))
            .or_else(|| self.item_in(self.file, name))
            .or_else(|| self.item_in(self.analysis.prelude(), name))
    }

    pub(super) fn type_named(&self, name: &Name) -> Option<Resolved<'a>> {
        let item = |file| self.named_item(self.analysis.type_item(file, name)?);
        (self.type_variable(name).or_else(|| item(self.file)))
            .or_else(|| item(self.analysis.prelude()))
            .or_else(|| built_in_storage(name))
    }

    pub(super) fn import_named(&self, name: &Name) -> Option<Resolved<'a>> {
        self.named_item(self.analysis.value_item(self.file, name)?)
    }

    /// What follows a dot: an import's member, a slot, or a graph of the contract that a slot keeps.
    pub(super) fn member(&self, owner: &Resolved<'a>, name: &Name) -> Option<Resolved<'a>> {
        if let Some(import) = owner.meaning.as_ref().filter(|meaning| meaning.kind == SymbolKind::Import) {
            let file = self.analysis.imported(import.span()?.item)?;
            return self.top_level(file, name).or_else(|| self.item_in(file, name));
        }
        match owner.ty? {
            Type::Record(record) => self.slot(record, name),
            Type::Abstract(slot) => match self.analysis.interface(slot.contract.as_ref()?.item) {
                Interface::Contract(contract) => (contract.graphs.iter().find(|graph| graph.name == *name))
                    .map(|graph| Meaning::declared(graph.declared, SymbolKind::Method).into()),
                _ => None,
            },
            _ => None,
        }
    }

    fn slot(&self, record: &'a Record, name: &Name) -> Option<Resolved<'a>> {
        let slot = &record.slots[record.position(name)?];
        let meaning = match &record.schema {
            Some(schema) => self.named_item(schema.item).and_then(|schema| self.port(&schema.meaning?, name)),
            None => slot.name.as_ref().map(|name| {
                let tuple = record.slots.iter().map(|slot| slot.name.clone()).collect();
                Meaning { symbol: Symbol::Field { tuple, name: name.clone() }, kind: SymbolKind::Slot }
            }),
        };
        Some(Resolved { meaning, ty: Some(&slot.ty) })
    }

    /// The port of a graph, or the slot of a schema.
    pub(super) fn port(&self, owner: &Meaning, name: &Name) -> Option<Meaning> {
        let Span { item, tokens: span } = owner.span()?;
        let (ports, kind) = match (&self.analysis.tree(item).kind, owner.kind) {
            (ItemKind::Schema(schema), SymbolKind::Schema) => (&schema.slots, SymbolKind::Slot),
            (ItemKind::Graph(graph), SymbolKind::Graph) => (&graph.ports, SymbolKind::Port),
            (ItemKind::Contract(contract), SymbolKind::Method) => {
                (&contract.graphs.iter().find(|(_, graph)| graph.name.span == span)?.1.ports, SymbolKind::Port)
            }
            _ => return None,
        };
        let port = ports.iter().find(|port| port.name.name == *name)?;
        Some(Meaning::declared(Span { item, tokens: port.name.span }, kind))
    }
}

fn built_in_storage<'a>(name: &Name) -> Option<Resolved<'a>> {
    let meaning = Meaning { symbol: Symbol::BuiltInStorage(name.clone()), kind: SymbolKind::Storage };
    Storage::named(name).map(|_| meaning.into())
}
