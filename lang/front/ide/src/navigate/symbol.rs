//! Symbols and their occurrences.

use std::collections::BTreeSet;
use std::rc::Rc;

use cg_check::{Analysis, FileId};
use cg_source::{ItemId, Name, Span};
use cg_syntax::ast::{ItemKind, StatementKind};

use super::occurrences::occurrences;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Import,
    /// A constant, a variable or a run.
    Dim,
    Storage,
    /// A storage or a schema that a caller chooses.
    TypeVariable,
    Schema,
    Contract,
    Impl,
    Graph,
    /// A graph of a contract or of an impl.
    Method,
    Test,
    Port,
    /// A schema's, or a tuple's.
    Slot,
    Let,
    Var,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Declare,
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Symbol {
    /// An impl's graphs, ports and generics are the contract's symbols.
    Declared(Span),
    /// Tuples are structural, so those with the same field names share their symbols.
    Field {
        tuple: Rc<[Option<Name>]>,
        name: Name,
    },
    BuiltInStorage(Name),
}

#[derive(Clone, Debug)]
pub(super) struct Meaning {
    pub symbol: Symbol,
    pub kind: SymbolKind,
}

#[derive(Clone, Debug)]
pub(super) struct Occurrence {
    /// One token. For an import with no `as`, its path.
    pub span: Span,
    pub name: Name,
    pub access: Access,
    /// `None` for an unresolved name, and for `self`.
    pub meaning: Option<Meaning>,
}

impl SymbolKind {
    pub(super) fn of_item(item: &ItemKind) -> SymbolKind {
        match item {
            ItemKind::Import(_) => SymbolKind::Import,
            ItemKind::Dim { .. } => SymbolKind::Dim,
            ItemKind::Storage { .. } | ItemKind::Alias { .. } => SymbolKind::Storage,
            ItemKind::Schema(_) => SymbolKind::Schema,
            ItemKind::Contract(_) => SymbolKind::Contract,
            ItemKind::Impl(_) => SymbolKind::Impl,
            ItemKind::Graph(_) | ItemKind::Error { .. } => SymbolKind::Graph,
            ItemKind::Test { .. } => SymbolKind::Test,
            ItemKind::Statement(statement) => match statement.kind {
                StatementKind::Let { mutable: true, .. } => SymbolKind::Var,
                _ => SymbolKind::Let,
            },
        }
    }
}

impl Meaning {
    pub fn declared(span: Span, kind: SymbolKind) -> Meaning {
        Meaning { symbol: Symbol::Declared(span), kind }
    }

    pub fn span(&self) -> Option<Span> {
        if let Symbol::Declared(span) = self.symbol { Some(span) } else { None }
    }

    pub fn is_built_in(&self, analysis: &Analysis) -> bool {
        matches!(self.symbol, Symbol::BuiltInStorage(_))
            || self.span().is_some_and(|span| analysis.is_library(analysis.file_of(span.item)))
    }
}

impl Occurrence {
    /// The name that a cursor is in, or at the end of.
    pub fn at(analysis: &Analysis, file: FileId, offset: usize) -> Option<Occurrence> {
        [offset, offset.saturating_sub(1)].into_iter().find_map(|byte| {
            let span = analysis.span_at(file, byte).filter(|&span| analysis.locate(span).range.contains(&byte))?;
            occurrences(analysis, span.item).into_iter().find(|occurrence| occurrence.span == span)
        })
    }

    pub fn symbol(&self) -> Option<&Symbol> {
        self.meaning.as_ref().map(|meaning| &meaning.symbol)
    }

    /// The occurrences of the same symbol in `items`.
    pub fn others_in(&self, analysis: &Analysis, items: impl IntoIterator<Item = ItemId>) -> Vec<Occurrence> {
        let Some(symbol) = self.symbol() else { return Vec::new() };
        let may_name_it = |&item: &ItemId| analysis.locate(analysis.whole(item)).text().contains(self.name.as_str());
        let all = items.into_iter().filter(may_name_it).flat_map(|item| occurrences(analysis, item));
        all.filter(|other| other.symbol() == Some(symbol)).collect()
    }
}

/// The items of `files`, of all that they import, and of the prelude.
pub(super) fn reachable_items(analysis: &Analysis, files: impl IntoIterator<Item = FileId>) -> Vec<ItemId> {
    let imported = files.into_iter().flat_map(|file| analysis.with_imports(file));
    let files: BTreeSet<FileId> = imported.chain([analysis.prelude()]).collect();
    files.into_iter().flat_map(|file| analysis.items(file)).copied().collect()
}
