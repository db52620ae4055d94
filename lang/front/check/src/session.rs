//! A REPL's module. It grows by entries, each of which is proposed, and then either accepted or withdrawn whole.
//!
//! An entry costs time for what it uses and for what uses it, and none for the rest of the session.

mod fixes;
mod forget;
mod identity;
mod lone_type;

use std::collections::BTreeSet;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use cg_source::{Diagnostic, ItemId, Location, Name, Source};
use cg_syntax::{RawItem, Token};
use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, FileId, Layout};
use crate::db::{Database, Db};
use crate::interface::Interface;
use crate::names::{self, Declares, Kind, Removed, Scope, SessionScope, declares};
use crate::workspace::{Host, Workspace};

pub struct Session {
    workspace: Workspace,
    file: FileId,
    trial: Trial,
    /// The accepted items that a later entry has left with errors, which have been reported.
    broken: BTreeSet<ItemId>,
    /// The graphs that have been redefined, but that a gradient may yet replay.
    replaced_graphs: Vec<ItemId>,
    /// Every schema and storage that has been accepted, by its tokens.
    types: FxHashMap<Vec<Token>, ItemId>,
    /// Whether the imported files have been read again since the last entry was accepted.
    is_refreshed: bool,
}

/// The entry that has been proposed, with what it takes to withdraw it.
#[derive(Default)]
struct Trial {
    items: Vec<ItemId>,
    /// The position of the first of them in the scope.
    start: usize,
    /// How many of them are past, with their statements settled.
    passed: usize,
    replaced: Vec<Removed>,
    /// The types that it enters again under their old ids, each with the text that it had.
    continued: Vec<(ItemId, Layout)>,
}

#[derive(Debug)]
pub struct Proposal {
    /// The entry's items and statements, in order.
    pub items: Vec<ItemId>,
    /// Those of them to run.
    pub statements: Vec<ItemId>,
    /// Of the entry itself, and of the files that it imports. Hints included.
    pub diagnostics: Vec<Diagnostic<Location>>,
}

/// What an entry has done to the rest of the session.
#[derive(Debug, Default)]
pub struct Accepted {
    /// The definitions that no longer check, and their errors.
    pub broken: Vec<ItemId>,
    pub errors: Vec<Diagnostic<Location>>,
    /// Each type that has changed, with the bindings that hold values of what it was.
    pub outdated: Vec<(Name, Vec<Name>)>,
}

impl Session {
    pub fn new(host: impl Host + 'static) -> Session {
        Session::in_workspace(Workspace::new(host))
    }

    pub fn in_workspace(mut workspace: Workspace) -> Session {
        let file = workspace.add_empty_file(Path::new("<repl>"));
        let module = workspace.analysis.module(file);
        SessionScope::start(&mut workspace.analysis.db, module);
        let (trial, broken, replaced_graphs, types) = Default::default();
        Session { workspace, file, trial, broken, replaced_graphs, types, is_refreshed: false }
    }

    pub fn analysis(&self) -> &Analysis {
        self.workspace.analysis()
    }

    pub fn file(&self) -> FileId {
        self.file
    }

    fn db(&mut self) -> &mut Database {
        &mut self.workspace.analysis.db
    }

    fn scope(&self) -> &Scope {
        names::scope(&self.analysis().db, self.analysis().module(self.file))
    }

    /// Reads imported files and tensor headers again.
    pub fn refresh(&mut self) {
        self.is_refreshed = true;
        self.workspace.refresh();
    }

    /// Adds an entry on trial, in place of any that is on trial already. Its relative paths start at the folder of
    /// its own path. The ids of a withdrawn entry's items are used again.
    pub fn propose(&mut self, entry: Source) -> Proposal {
        let proposal = self.propose_untried(entry);
        self.with_tried_fixes(proposal)
    }

    /// If the entry on trial ends in an expression that has a value, proposes it again with that value bound to `_`.
    pub fn keep_last_value(&mut self) -> Option<Proposal> {
        let (analysis, &last) = (self.analysis(), self.trial.items.last()?);
        let is_shown = matches!(analysis.interface(last), Interface::Statement(it) if !it.shown.is_unit());
        let source = analysis.layout(last).source.clone();
        (is_shown && analysis.tree(last).attributes.is_empty()).then_some(())?;
        let mut items = cg_syntax::cut(&source.text);
        let last = items.pop()?.bound_to_underscore();
        Some(self.propose_items(source, items.into_iter().chain([last]).collect()))
    }

    fn propose_untried(&mut self, entry: Source) -> Proposal {
        let items = cg_syntax::cut(&entry.text);
        self.propose_items(Arc::new(entry), items)
    }

    fn propose_items(&mut self, source: Arc<Source>, items: Vec<RawItem>) -> Proposal {
        self.withdraw();
        self.trial.start = SessionScope::of(self.db()).end();
        for raw in items {
            let continued = self.continue_type(&raw.tokens);
            let item = self.workspace.put_item(continued, self.file, &source, raw);
            self.trial.items.push(item);
        }
        let items = self.trial.items.clone();
        let replaced: Vec<ItemId> = items.iter().flat_map(|&item| self.replaced_by(item)).collect();
        self.replace(&replaced);
        let Analysis { db, layouts, .. } = &mut self.workspace.analysis;
        // A file that is loaded again outdates what it bound the last time. Typed entries have no extension.
        SessionScope::push(db, &items, &|item| {
            let earlier = &layouts[item.0 as usize].source;
            source.path.extension().is_some() && earlier.path == source.path && !Arc::ptr_eq(earlier, &source)
        });
        if items.iter().any(|&item| self.analysis().kind(item) == Kind::Import) {
            self.workspace.link();
        }
        self.workspace.add_wanted_libraries();
        self.find_cycles(&items);
        Proposal { statements: self.statements_among(&items), diagnostics: self.check_trial(), items }
    }

    /// The accepted definitions of the name that `item` declares.
    fn replaced_by(&self, item: ItemId) -> Vec<ItemId> {
        let db = &self.analysis().db;
        let Declares::Item(name, namespaces) = declares(db, db.item(item)) else { return Vec::new() };
        namespaces.iter().filter_map(|&namespace| self.scope().names.get(name)?.get(namespace)).collect()
    }

    fn replace(&mut self, definitions: &[ItemId]) {
        if !definitions.is_empty() {
            let removed = SessionScope::remove(self.db(), definitions);
            self.trial.replaced.extend(removed);
        }
    }

    /// Statements alone close no cycle, as nothing that has been accepted can see them until they are settled.
    fn find_cycles(&mut self, changed: &[ItemId]) {
        if changed.iter().any(|&item| self.analysis().kind(item) != Kind::Statement) {
            let affected = SessionScope::affected_by(self.db(), changed);
            SessionScope::find_cycles(self.db(), &affected);
        }
    }

    /// Checks each item on trial as things will stand when its turn comes.
    fn check_trial(&mut self) -> Vec<Diagnostic<Location>> {
        let (analysis, items) = (self.analysis(), self.trial.items.clone());
        let imports = items.iter().filter_map(|&item| analysis.imported(item));
        let imports: BTreeSet<FileId> = imports.flat_map(|file| analysis.with_imports(file)).collect();
        let mut diagnostics: Vec<_> = imports.into_iter().flat_map(|file| analysis.diagnostics(file)).collect();
        for stage in self.stages(&items) {
            self.advance_to(stage[0]);
            diagnostics.extend(stage.iter().flat_map(|&item| self.explained_diagnostics(item)));
        }
        if mem::take(&mut self.trial.passed) > 0 {
            self.workspace.unsettle(&items);
            let start = self.trial.start;
            SessionScope::set_horizon(self.db(), start);
        }
        diagnostics
    }

    /// Cuts the `items` on trial after each statement that binds a name that an accepted graph reads. Before each stage
    /// is run, [`Session::advance_to`] its first item.
    pub fn stages<'a>(&self, items: &'a [ItemId]) -> Vec<&'a [ItemId]> {
        let scope = SessionScope::of(&self.analysis().db);
        items.split_inclusive(|&item| scope.is_followed(item)).collect()
    }

    /// Takes the statements on trial above `item` to have run, so that accepted graphs read what they have bound.
    pub fn advance_to(&mut self, item: ItemId) {
        self.pass(self.scope().positions[&item] - self.trial.start);
    }

    /// Settles the statements among the first `count` items on trial.
    fn pass(&mut self, count: usize) {
        if count > self.trial.passed {
            self.workspace.settle(&self.statements_among(&self.trial.items[self.trial.passed..count]));
            self.trial.passed = count;
            let horizon = self.trial.start + count;
            SessionScope::set_horizon(self.db(), horizon);
        }
    }

    /// The items of the entry on trial.
    pub fn on_trial(&self) -> &[ItemId] {
        &self.trial.items
    }

    /// Takes back the entry on trial, if there is one.
    pub fn withdraw(&mut self) {
        let Trial { mut items, start, replaced, continued, .. } = mem::take(&mut self.trial);
        if items.is_empty() && replaced.is_empty() {
            return;
        }
        // A cycle may have passed through a name that nothing else defines, so its users are found first.
        let mut changed = if self.has_cycles() { SessionScope::affected_by(self.db(), &items) } else { Vec::new() };
        changed.extend(replaced.iter().map(|removed| removed.item));
        SessionScope::remove(self.db(), &items);
        SessionScope::restore(self.db(), replaced);
        SessionScope::set_horizon(self.db(), start);
        items.retain(|item| continued.iter().all(|(kept, _)| kept != item));
        self.workspace.discard(&items);
        for (item, Layout { file, source, raw }) in continued {
            self.workspace.put_item(Some(item), file, &source, raw);
        }
        self.find_cycles(&changed);
    }

    fn has_cycles(&self) -> bool {
        SessionScope::of(&self.analysis().db).has_cycles()
    }

    /// Keeps the entry on trial, whose statements have run.
    pub fn accept(&mut self) -> Accepted {
        self.pass(self.trial.items.len());
        let Trial { items, replaced, .. } = mem::take(&mut self.trial);
        let definitions = self.definitions_among(&items);
        SessionScope::follow(self.db(), &definitions);
        self.remember_types(&definitions);
        let replaced: Vec<ItemId> = replaced.into_iter().map(|removed| removed.item).collect();
        for item in &replaced {
            self.broken.remove(item);
            self.replaced_graphs.extend((self.workspace.analysis.kind(*item) == Kind::Graph).then_some(item));
        }
        if self.has_cycles() {
            self.find_cycles(&items);
        }

        let is_refreshed = mem::take(&mut self.is_refreshed);
        let affected = match is_refreshed {
            true => self.analysis().items(self.file).to_vec(),
            false => SessionScope::affected_by(self.db(), &items),
        };
        let mut accepted = Accepted { outdated: self.outdated_by(&replaced), ..Accepted::default() };
        for item in self.definitions_among(&affected) {
            let mut errors = self.explained_diagnostics(item);
            errors.retain(Diagnostic::is_error);
            if errors.is_empty() {
                self.broken.remove(&item);
            } else if self.broken.insert(item) {
                accepted.broken.push(item);
                accepted.errors.extend(errors);
            }
        }
        accepted
    }

    /// The session's impls that `statement` may call, which is on trial. No name in its text leads to them.
    pub fn impls_behind(&self, statement: ItemId) -> BTreeSet<ItemId> {
        let (scope, mut impls) = (self.scope(), BTreeSet::new());
        if !scope.has_impls() {
            return impls;
        }
        let functions = cg_transform::derivative::with_callees(self.analysis(), statement);
        if functions.keys().any(|&id| crate::instances::is_instance(id)) {
            let mut schemas = BTreeSet::new();
            for ty in functions.values().flat_map(|function| &function.types) {
                ty.walk(&mut |part| schemas.extend(part.schema().map(|schema| &schema.name)));
            }
            impls.extend(schemas.into_iter().flat_map(|schema| scope.impls_for(schema)).map(|(_, item)| item));
        }
        impls
    }

    fn statements_among(&self, items: &[ItemId]) -> Vec<ItemId> {
        items.iter().copied().filter(|&item| self.analysis().kind(item) == Kind::Statement).collect()
    }

    fn definitions_among(&self, items: &[ItemId]) -> Vec<ItemId> {
        items.iter().copied().filter(|&item| self.analysis().kind(item) != Kind::Statement).collect()
    }
}
