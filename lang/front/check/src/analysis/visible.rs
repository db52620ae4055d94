//! The names that can be used at a position, for completion and for listing a session.

use std::collections::BTreeMap;

use cg_ir::Global;
use cg_source::{ItemId, Name, Span};
use cg_types::Type;

use super::{Analysis, FileId};
use crate::interface::{Interface, Subject};
use crate::names::{self, Kind, Namespace};

#[derive(Clone, Debug, PartialEq)]
pub struct VisibleName {
    pub name: Name,
    pub kind: NameKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NameKind {
    Local(Type),
    TopLevel {
        ty: Type,
        mutable: bool,
        global: Global,
    },
    /// A graph, schema, storage, dim or import; [`Analysis::interface`] and [`Analysis::tree`] say more.
    Item(ItemId),
}

impl Analysis {
    /// A file's items, and its top-level bindings as they stand at its end, by name.
    pub fn members(&self, file: FileId) -> Vec<VisibleName> {
        self.members_at(file, None)
    }

    /// What may follow `onnx.`, once something has mentioned that.
    pub fn operator_names(&self) -> Vec<VisibleName> {
        let members = self.operators().into_iter().flat_map(|file| self.members(file));
        members.filter(|member| !member.name.starts_with('_')).collect()
    }

    /// The names in scope at `span`, or else at the end of `file`: locals, then the file's own, then built-in ones.
    /// A name that another shadows is left out. The built-in storages are not among them.
    pub fn visible_names(&self, file: FileId, span: Option<Span>) -> Vec<VisibleName> {
        let mut names = Vec::new();
        if let Some(span) = span {
            for note in self.notes(span.item).iter().rev() {
                if let (Subject::Binding { name, visible }, Some(ty)) = (&note.subject, &note.ty)
                    && (visible.start..visible.end).contains(&span.tokens.start)
                {
                    names.push(VisibleName { name: name.clone(), kind: NameKind::Local(ty.clone()) });
                }
            }
        }
        let below = span.map(|span| span.item).filter(|&item| self.kind(item) != Kind::Test);
        names.extend(self.members_at(file, below));
        names.extend(self.members(self.prelude()).into_iter().filter(|built_in| !built_in.name.starts_with('_')));
        let mut seen = std::collections::BTreeSet::new();
        names.retain(|visible| seen.insert(visible.name.clone()));
        names
    }

    fn members_at(&self, file: FileId, below: Option<ItemId>) -> Vec<VisibleName> {
        let scope = names::scope(&self.db, self.module(file));
        let mut members = Vec::new();
        for (name, definitions) in scope.names.iter().collect::<BTreeMap<_, _>>() {
            let binding = below.map_or(definitions.last_binding, |item| scope.binding_above(item, name));
            let value = definitions.get(Namespace::Values).map(NameKind::Item);
            let ty = definitions.get(Namespace::Types).map(NameKind::Item);
            let kinds =
                binding.and_then(|statement| self.top_level(statement, name)).into_iter().chain(value).chain(ty);
            members.extend(kinds.map(|kind| VisibleName { name: name.clone(), kind }));
        }
        members
    }

    fn top_level(&self, statement: ItemId, name: &Name) -> Option<NameKind> {
        let Interface::Statement(interface) = self.interface(statement) else { return None };
        let index = interface.exports.iter().position(|export| export.name == *name)?;
        let (export, global) = (&interface.exports[index], Global { statement, index: index as u32 });
        Some(NameKind::TopLevel { ty: export.ty.clone(), mutable: export.mutable, global })
    }
}
