//! A REPL's module. It grows by entries, each of which is proposed, and then either accepted or withdrawn whole.

mod fixes;
mod forget;
mod lone_type;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;

use cg_ir::derivative::History;
use cg_ir::{Global, Op, Program};
use cg_source::{Diagnostic, ItemId, Location, Source};

use crate::analysis::{Analysis, FileId, NameKind};
use crate::db::Db;
use crate::infer::{Known, Number};
use crate::interface::Interface;
use crate::names::{Declares, Kind, declares};
use crate::workspace::{Host, Workspace};

pub struct Session {
    workspace: Workspace,
    file: FileId,
    accepted: Vec<ItemId>,
    proposed: Vec<ItemId>,
    /// The accepted items that a redefinition has left with errors, which have been reported.
    broken: BTreeSet<ItemId>,
    /// The graphs that have been redefined, but that a gradient may yet replay.
    replaced_graphs: Vec<ItemId>,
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

impl Session {
    pub fn new(host: impl Host + 'static) -> Session {
        let mut workspace = Workspace::new(host);
        let file = workspace.add_empty_file(Path::new("<repl>"));
        Session {
            workspace,
            file,
            accepted: Vec::new(),
            proposed: Vec::new(),
            broken: BTreeSet::new(),
            replaced_graphs: Vec::new(),
        }
    }

    pub fn analysis(&self) -> &Analysis {
        self.workspace.analysis()
    }

    pub fn file(&self) -> FileId {
        self.file
    }

    /// Reads imported files and tensor headers again.
    pub fn refresh(&mut self) {
        self.workspace.refresh();
    }

    /// Adds an entry on trial, in place of any that is on trial already. Its relative paths start at the folder of
    /// its own path. The ids of a withdrawn entry's items are used again.
    pub fn propose(&mut self, entry: Source) -> Proposal {
        let proposal = self.propose_each(vec![entry]).remove(0);
        self.with_tried_fixes(proposal)
    }

    /// Adds several entries on trial as one, and tells of each.
    pub fn propose_each(&mut self, entries: Vec<Source>) -> Vec<Proposal> {
        self.withdraw();
        let entries: Vec<Vec<ItemId>> =
            entries.into_iter().map(|entry| self.workspace.add_items(self.file, entry)).collect();
        self.proposed = entries.concat();
        self.show_proposed();
        self.workspace.link();
        entries.into_iter().map(|items| self.proposal(items)).collect()
    }

    /// Takes back all but the first `count` items on trial.
    pub fn shorten(&mut self, count: usize) {
        let rest = self.proposed.split_off(count);
        self.show_proposed();
        self.workspace.discard(&rest);
    }

    fn show_proposed(&mut self) {
        let is_definition = |item: &ItemId| self.analysis().kind(*item) != Kind::Statement;
        let definitions: Vec<ItemId> = self.proposed.iter().copied().filter(is_definition).collect();
        let kept = self.accepted.iter().filter(|&&old| !definitions.iter().any(|&new| self.redefines(new, old)));
        self.workspace.set_items(self.file, kept.chain(&self.proposed).copied().collect());
    }

    fn proposal(&self, items: Vec<ItemId>) -> Proposal {
        let analysis = self.analysis();
        let imports = items.iter().filter_map(|&item| analysis.imported(item));
        let imports: BTreeSet<FileId> = imports.flat_map(|file| analysis.with_imports(file)).collect();
        let imported = imports.into_iter().flat_map(|file| analysis.diagnostics(file));
        let diagnostics = imported.chain(items.iter().flat_map(|&item| analysis.item_diagnostics(item))).collect();
        Proposal { statements: self.statements_among(&items), items, diagnostics }
    }

    /// Takes back the entry on trial, if there is one.
    pub fn withdraw(&mut self) {
        self.shorten(0);
    }

    /// Keeps the entry on trial, whose statements have run. Gives the errors of the earlier items that it has broken.
    pub fn accept(&mut self) -> Vec<Diagnostic<Location>> {
        self.workspace.settle(&self.statements_among(&self.proposed));
        self.proposed.clear();
        let analysis = self.workspace.analysis();
        let earlier = std::mem::replace(&mut self.accepted, analysis.items(self.file).to_vec());
        let positions = &crate::names::scope(&analysis.db, analysis.module(self.file)).positions;
        let is_replaced_graph = |item: &ItemId| !positions.contains_key(item) && analysis.kind(*item) == Kind::Graph;
        self.replaced_graphs.extend(earlier.into_iter().filter(is_replaced_graph));
        let (mut broken, mut news) = (BTreeSet::new(), Vec::new());
        for &item in &self.accepted {
            for error in self.analysis().item_diagnostics(item).into_iter().filter(Diagnostic::is_error) {
                broken.insert(item);
                news.extend((!self.broken.contains(&item)).then_some(error));
            }
        }
        self.broken = broken;
        news
    }

    /// Whether an entry to come could still read `global`, by its name, through a graph or test, or for a gradient.
    pub fn liveness(&self) -> impl Fn(Global) -> bool + '_ {
        let (analysis, live, replayed) = (self.analysis(), self.named_statements(), OnceCell::new());
        move |global| {
            let is_named = |statement| live.contains(&statement) || analysis.file_of(statement) != self.file;
            let inputs = || History::new(analysis).inputs_between(live.iter().copied(), &is_named);
            is_named(global.statement) || replayed.get_or_init(inputs).contains(&global)
        }
    }

    /// The statements that a name still leads to, directly or through a graph or test.
    fn named_statements(&self) -> BTreeSet<ItemId> {
        let analysis = self.analysis();
        let mut live = BTreeSet::new();
        for member in analysis.members(self.file) {
            if let NameKind::TopLevel { ty, global, .. } = member.kind {
                live.insert(global.statement);
                live.extend(ty.vars().iter().map(|size| size.owner));
                if let Interface::Statement(statement) = analysis.interface(global.statement)
                    && let Known::Numbers(numbers) = &statement.exports[global.index as usize].known
                {
                    live.extend(numbers.iter().flat_map(Number::vars).map(|size| size.owner));
                }
            }
        }
        let scope = crate::names::scope(&analysis.db, analysis.module(self.file));
        for &item in self.accepted.iter().filter(|&&item| analysis.kind(item) != Kind::Statement) {
            // By name as well, since a broken graph has no function, and may yet be mended.
            let reads = &crate::names::mentions(&analysis.db, analysis.db.item(item)).reads;
            live.extend(reads.iter().filter_map(|name| scope.binding_above(item, name)));
            analysis.function(item).into_iter().for_each(|function| {
                function.body.walk(&mut |node| {
                    if let Op::Global(global) = node.op {
                        live.insert(global.statement);
                    }
                });
            });
        }
        live
    }

    fn statements_among(&self, items: &[ItemId]) -> Vec<ItemId> {
        items.iter().copied().filter(|&item| self.analysis().kind(item) == Kind::Statement).collect()
    }

    fn redefines(&self, new: ItemId, old: ItemId) -> bool {
        let db = &self.analysis().db;
        match (declares(db, db.item(new)), declares(db, db.item(old))) {
            (Declares::Item(new, new_spaces), Declares::Item(old, old_spaces)) => {
                new == old && new_spaces.iter().any(|space| old_spaces.contains(space))
            }
            _ => false,
        }
    }
}
