//! The meaning of a name that is declared outside the item.

use cg_check::{FileId, Interface, Subject};
use cg_resolve::{BindingKind, Usage};
use cg_source::{ItemId, Name, Span, TokenSpan};
use cg_syntax::ast::ItemKind;
use cg_types::{Record, Storage, Type};

use super::{Finder, Resolved};
use crate::navigate::symbol::{Meaning, Symbol, SymbolKind};

impl<'a> Finder<'a> {
    /// What the checker found at `span`.
    pub(super) fn noted(&self, span: TokenSpan) -> Option<Resolved<'a>> {
        match self.subjects.get(&span)? {
            Subject::Use(declared) if declared.item != self.item => Some(self.declared_elsewhere(*declared).into()),
            Subject::Item(item) => self.named_item(*item),
            Subject::Graph(graph) => Some(Meaning::declared(graph.declared, SymbolKind::Method).into()),
            _ => None,
        }
    }

    /// What the checker would have found for a free name.
    pub(super) fn outer(&self, name: &Name, usage: Usage) -> Option<Resolved<'a>> {
        let (file, prelude) = (self.file, self.analysis.prelude());
        let type_in = |file| self.named_item(self.analysis.type_item(file, name)?);
        let value = || {
            (self.top_level(file, name).or_else(|| self.item_in(file, name)))
                .or_else(|| built_in_storage(name))
                .or_else(|| self.item_in(prelude, name))
        };
        match usage {
            Usage::Read | Usage::Write => value(),
            Usage::Call => self.item_in(file, name).or_else(|| self.item_in(prelude, name)),
            Usage::Type | Usage::Argument => {
                type_in(file).or_else(|| type_in(prelude)).or_else(|| built_in_storage(name)).or_else(value)
            }
            Usage::Qualifier => self.named_item(self.analysis.value_item(file, name)?),
        }
    }

    fn named_item(&self, item: ItemId) -> Option<Resolved<'a>> {
        let span = Span { item, tokens: self.analysis.declared_name(item)?.span };
        Some(Meaning::declared(span, SymbolKind::of_item(&self.analysis.tree(item).kind)).into())
    }

    /// A schema's slot, or a name that a top-level statement binds.
    fn declared_elsewhere(&self, span: Span) -> Meaning {
        let resolution = self.analysis.resolution(span.item);
        let kind = match (&self.analysis.tree(span.item).kind, resolution.binding_at(span.tokens)) {
            (ItemKind::Schema(_), _) => SymbolKind::Slot,
            (_, Some(id)) if resolution[id].kind == BindingKind::AnnotationDim => SymbolKind::Dim,
            (other, _) => SymbolKind::of_item(other),
        };
        Meaning::declared(span, kind)
    }

    fn top_level(&self, file: FileId, name: &Name) -> Option<Resolved<'a>> {
        let export = self.analysis.top_level_binding(file, name, self.item)?;
        Some(Resolved { ty: Some(&export.ty), ..self.declared_elsewhere(export.declared).into() })
    }

    fn item_in(&self, file: FileId, name: &Name) -> Option<Resolved<'a>> {
        self.named_item(self.analysis.value_item(file, name).or_else(|| self.analysis.type_item(file, name))?)
    }

    /// What follows a dot: an import's member, a slot, or a graph of a slot's contract.
    pub(super) fn member(&self, owner: &Resolved<'a>, name: &Name) -> Option<Resolved<'a>> {
        if let Some(import) = owner.meaning.as_ref().filter(|meaning| meaning.kind == SymbolKind::Import) {
            let file = self.analysis.imported(import.span()?.item)?;
            return self.top_level(file, name).or_else(|| self.item_in(file, name));
        }
        match owner.ty? {
            Type::Record(record) => self.slot(record, name),
            Type::Abstract(slot) => slot.contracts.iter().find_map(|it| match self.analysis.interface(it.item) {
                Interface::Contract(contract) => (contract.graphs.iter().find(|graph| graph.name == *name))
                    .map(|graph| Meaning::declared(graph.declared, SymbolKind::Method).into()),
                _ => None,
            }),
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
        Some(Resolved { meaning, ty: Some(&slot.ty), is_written: false })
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
