//! Loads the files that items name: the modules that they import, and the headers of the files that they load.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cg_source::{ItemId, Name};
use cg_syntax::TokenKind;
use cg_syntax::ast::ItemKind;
use cg_types::locate;
use salsa::Setter;

use super::Workspace;
use super::library::needs_operators;
use crate::analysis::FileId;
use crate::db::{Db, ImportFault};
use crate::names::{components, mentions};

impl Workspace {
    /// Notes whether an item that has just changed names other files.
    pub(super) fn find_links(&mut self, id: ItemId) {
        let has_string = self.analysis.layout(id).raw.tokens.iter().any(|token| token.kind == TokenKind::String);
        let is_user_item = !self.analysis.is_built_in(self.analysis.file_of(id));
        let mut tokens = self.analysis.layout(id).raw.tokens.iter();
        self.wants_operators |=
            is_user_item && tokens.any(|token| token.kind.is_name() && needs_operators(&token.name()));
        if has_string && is_user_item {
            self.linked.insert(id);
            self.read_headers(id);
        } else {
            self.linked.remove(&id);
        }
    }

    pub(super) fn read_headers(&mut self, id: ItemId) {
        let db = &mut self.analysis.db;
        let item = db.item(id);
        let read = |path: &Name| self.host.read_header(&locate(item.folder(db), path)).map(Arc::new);
        let headers: BTreeMap<_, _> = mentions(db, item).paths.iter().map(|path| (path.clone(), read(path))).collect();
        self.wants_text |= headers.values().flatten().any(|header| header.has_tokenizer());
        if *item.headers(db) != headers {
            item.set_headers(db).to(headers);
        }
    }

    /// Reads every imported file, and points each import at its module unless that would close a cycle.
    pub(crate) fn link(&mut self) {
        let mut imports: Vec<(ItemId, Result<FileId, ImportFault>)> = Vec::new();
        let mut seen = BTreeSet::new();
        // Reading a file may bring more imports.
        while let waiting = self.linked.difference(&seen).copied().collect::<Vec<_>>()
            && !waiting.is_empty()
        {
            for id in waiting {
                seen.insert(id);
                if let ItemKind::Import(import) = &self.analysis.tree(id).kind {
                    let path = import.path.name.clone();
                    imports.push((id, self.import(id, &path)));
                }
            }
        }

        self.add_wanted_libraries();

        let mut edges = vec![Vec::new(); self.analysis.files.len()];
        for (id, target) in &imports {
            edges[self.analysis.file_of(*id).0 as usize].extend(target.iter().map(|file| file.0 as usize));
        }
        let mut component_of = vec![0; edges.len()];
        for (number, component) in components(&edges).into_iter().enumerate() {
            component.into_iter().for_each(|file| component_of[file] = number);
        }
        for (id, target) in imports {
            let from = component_of[self.analysis.file_of(id).0 as usize];
            let imported = Some(target.and_then(|file| match component_of[file.0 as usize] == from {
                true => Err(ImportFault::Cycle),
                false => Ok(self.analysis.module(file)),
            }));
            let db = &mut self.analysis.db;
            if *db.item(id).imported(db) != imported {
                db.item(id).set_imported(db).to(imported);
            }
        }
    }

    fn import(&mut self, id: ItemId, path: &str) -> Result<FileId, ImportFault> {
        let db = &self.analysis.db;
        match Path::new(path).extension().and_then(|extension| extension.to_str()) {
            None if path.starts_with("std/") => self.standard_module(path).map_err(ImportFault::Unreadable),
            _ => self.read(&locate(db.item(id).folder(db), path)).map_err(ImportFault::Unreadable),
        }
    }
}
