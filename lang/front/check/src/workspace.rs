//! Files, and the edits to them. An edit changes only the inputs of the items whose tokens it changed.

mod hosted;
pub(crate) mod library;
mod links;
mod trial;

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cg_source::{ItemId, Source};
use cg_syntax::{RawItem, Recut, key};
pub use cg_types::Host;
pub use library::STANDARD_LIBRARY;
use rustc_hash::FxHashMap;
use salsa::{Durability, Setter};
pub use trial::Trial;
pub(crate) use trial::{needs_trial, try_fixes};

use crate::analysis::{Analysis, File, FileId, Layout};
use crate::db::{Database, Db, Item, Module, Records};
use crate::infer::Goal;
use crate::revision::Base;
use crate::syntax::Syntax;

/// Translates the ONNX model at a path to source. Unlike a [`Host`], it may run the checker, in a workspace of its own.
pub type Translator = fn(&Path) -> Result<Source, String>;

pub(crate) fn is_model(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

pub struct Workspace {
    pub(crate) analysis: Analysis,
    host: Box<dyn Host>,
    translator: Option<Translator>,
    by_identity: FxHashMap<PathBuf, FileId>,
    standard: FxHashMap<&'static str, FileId>,
    /// Files whose text comes from an editor, and not from the host.
    edited: BTreeSet<FileId>,
    /// Files that can no longer be read, with the reason.
    lost: FxHashMap<FileId, String>,
    /// The items that import a file or may load one.
    linked: BTreeSet<ItemId>,
    /// Whether any item has mentioned `onnx.`.
    wants_operators: bool,
    /// Whether an item has just named a tokenizer.
    wants_text: bool,
    /// Ids to use again, so that memory stays flat over many edits.
    spare: Vec<ItemId>,
}

impl Workspace {
    pub fn new(host: impl Host + 'static) -> Workspace {
        Workspace::with_database(Box::new(host), Database::new(Goal::Ir, None))
    }

    /// For a client that runs nothing. It gives the same answers, but keeps an item's IR only if that is asked for.
    pub fn for_checking(host: impl Host + 'static) -> Workspace {
        Workspace::with_database(Box::new(host), Database::new(Goal::Types, None))
    }

    /// As [`Workspace::new`], for a run whose watcher is to see what names are given.
    pub fn recording(host: impl Host + 'static, records: Records) -> Workspace {
        let mut db = Database::new(Goal::Ir, None);
        db.records = Some(records);
        Workspace::with_database(Box::new(host), db)
    }

    /// It tells `observer` the name of each query that runs.
    #[cfg(test)]
    pub(crate) fn observed(
        host: impl Host + 'static,
        goal: Goal,
        observer: impl Fn(String) + Send + Sync + 'static,
    ) -> Workspace {
        let observer = move |event: salsa::Event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                observer(format!("{database_key:?}").split('(').next().unwrap_or_default().to_owned());
            }
        };
        Workspace::with_database(Box::new(host), Database::new(goal, Some(Box::new(observer))))
    }

    fn with_database(host: Box<dyn Host>, db: Database) -> Workspace {
        let prelude = db.prelude();
        let mut workspace = Workspace {
            analysis: Analysis { db, files: Arc::default(), layouts: Arc::default(), as_run: Arc::default() },
            host,
            translator: None,
            by_identity: FxHashMap::default(),
            standard: FxHashMap::default(),
            edited: BTreeSet::new(),
            lost: FxHashMap::default(),
            linked: BTreeSet::new(),
            wants_operators: false,
            wants_text: false,
            spare: Vec::new(),
        };
        workspace.add_built_in("prelude", prelude, library::PRELUDE);
        workspace
    }

    /// Without a translator, a model's source is asked of the host like any other.
    pub fn with_translator(self, translator: Translator) -> Workspace {
        Workspace { translator: Some(translator), ..self }
    }

    /// The workspace as it is now. A clone is a snapshot for another thread: the next edit cancels its queries, by
    /// unwinding, and waits until it is dropped.
    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    /// The file at `path`, read from the host unless it is known already, with all that it imports.
    pub fn open(&mut self, path: &Path) -> Result<FileId, String> {
        let file = self.read(path)?;
        self.link();
        Ok(file)
    }

    /// As [`Workspace::open`] for each of `paths`, but follows the imports only once.
    pub fn open_all(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<Result<FileId, String>> {
        let files = paths.into_iter().map(|path| self.read(path.as_ref())).collect();
        self.link();
        files
    }

    /// Gives the file at `path` this text, whatever the host has, until it is closed.
    pub fn set_text(&mut self, path: &Path, text: String) -> FileId {
        self.set_source(Source::new(path, text))
    }

    /// As [`Workspace::set_text`], for a text that may have origins.
    pub fn set_source(&mut self, source: Source) -> FileId {
        let file = self.file_for(&source.path);
        self.edited.insert(file);
        self.lost.remove(&file);
        self.replace_source(file, source);
        self.link();
        file
    }

    /// Goes back to the host's text.
    pub fn close(&mut self, file: FileId) {
        self.edited.remove(&file);
        self.reread(file);
        self.link();
    }

    /// Reads every source and header from the host again. What has not changed is not checked again.
    pub fn refresh(&mut self) {
        let files: Vec<FileId> =
            self.by_identity.values().copied().filter(|file| !self.edited.contains(file)).collect();
        files.into_iter().for_each(|file| self.reread(file));
        self.linked.clone().into_iter().for_each(|item| self.read_headers(item));
        self.link();
    }

    fn read(&mut self, path: &Path) -> Result<FileId, String> {
        if let Some(&file) = self.by_identity.get(&self.host.identify(path)) {
            if self.lost.contains_key(&file) {
                self.reread(file);
            }
            return self.lost.get(&file).cloned().map_or(Ok(file), Err);
        }
        let source = self.fetch(path)?;
        let file = self.file_for(path);
        self.replace_source(file, source);
        Ok(file)
    }

    fn fetch(&self, path: &Path) -> Result<Source, String> {
        match self.translator {
            Some(translate) if is_model(path) => translate(path),
            _ => self.host.read_source(path).map(|text| Source::new(path, text)),
        }
    }

    fn reread(&mut self, file: FileId) {
        self.lost.remove(&file);
        let path = self.analysis.path(file);
        let source = self.fetch(path).unwrap_or_else(|reason| {
            self.lost.insert(file, reason);
            Source::new(path, "")
        });
        self.replace_source(file, source);
    }

    fn file_for(&mut self, path: &Path) -> FileId {
        let identity = self.host.identify(path);
        self.by_identity.get(&identity).copied().unwrap_or_else(|| {
            let file = self.add_empty_file(path);
            self.by_identity.insert(identity, file);
            file
        })
    }

    pub(crate) fn add_empty_file(&mut self, path: &Path) -> FileId {
        self.add_file(path, Module::new(&self.analysis.db, Vec::new()))
    }

    fn add_file(&mut self, path: &Path, module: Module) -> FileId {
        let files = Arc::make_mut(&mut self.analysis.files);
        files.push(File { source: Arc::new(Source::new(path, String::new())), module });
        FileId(files.len() as u32 - 1)
    }

    /// The file keeps the path that it was first opened with.
    fn replace_source(&mut self, file: FileId, source: Source) {
        if self.analysis.source(file).text == source.text {
            return;
        }
        let source = Arc::new(Source { path: self.analysis.path(file).to_owned(), ..source });
        let mut items = self.analysis.items(file).to_vec();
        let raws: Vec<&RawItem> = items.iter().map(|&id| &self.analysis.layout(id).raw).collect();
        let Recut { replaced, items: raws, shift } =
            cg_syntax::recut(&self.analysis.source(file).text, &raws, &source.text);
        let layouts = Arc::make_mut(&mut self.analysis.layouts);
        for (position, id) in items.iter().enumerate() {
            let layout = &mut layouts[id.0 as usize];
            layout.source = source.clone();
            if position >= replaced.end {
                layout.raw.start = layout.raw.start.strict_add_signed(shift);
            }
        }
        let (kept, dropped) = self.match_items(&items[replaced.clone()], &raws);
        self.discard(&dropped);
        items.splice(replaced, raws.into_iter().zip(kept).map(|(raw, id)| self.put_item(id, file, &source, raw)));
        self.set_items(file, items);
        Arc::make_mut(&mut self.analysis.files)[file.0 as usize].source = source;
    }

    /// For each new item, the old one that it continues; and the old ones that are gone.
    fn match_items(&self, old: &[ItemId], new: &[RawItem]) -> (Vec<Option<ItemId>>, Vec<ItemId>) {
        let same = |(id, raw): &(&ItemId, &RawItem)| self.analysis.layout(**id).raw.tokens == raw.tokens;
        let front = old.iter().zip(new).take_while(same).count();
        let back = old[front..].iter().rev().zip(new[front..].iter().rev()).take_while(same).count();
        let mut by_key: FxHashMap<_, VecDeque<ItemId>> = FxHashMap::default();
        for &id in &old[front..old.len() - back] {
            by_key.entry(key(&self.analysis.layout(id).raw.tokens)).or_default().push_back(id);
        }
        let middle = new[front..new.len() - back].iter().map(|raw| by_key.get_mut(&key(&raw.tokens))?.pop_front());
        let kept = (old[..front].iter().copied().map(Some)).chain(middle);
        let kept = kept.chain(old[old.len() - back..].iter().copied().map(Some)).collect();
        (kept, by_key.into_values().flatten().collect())
    }

    /// Makes items of `source`, which are not yet among the file's.
    fn add_items(&mut self, file: FileId, source: Source) -> Vec<ItemId> {
        let source = Arc::new(source);
        cg_syntax::cut(&source.text).into_iter().map(|raw| self.put_item(None, file, &source, raw)).collect()
    }

    pub(crate) fn put_item(
        &mut self,
        continued: Option<ItemId>,
        file: FileId,
        source: &Arc<Source>,
        raw: RawItem,
    ) -> ItemId {
        let module = self.analysis.module(file);
        let folder = || source.path.parent().unwrap_or(Path::new("")).to_owned();
        let syntax = || Arc::new(Syntax::new(raw.tokens.clone()));
        let db = &mut self.analysis.db;
        let id = continued.or_else(|| self.spare.pop()).unwrap_or(ItemId(db.items.len() as u32));
        let changed = continued.is_none() || db.item(id).syntax(db).tokens != raw.tokens;
        match db.items.get(id.0 as usize).copied() {
            None => {
                // What is read from a built-in is then no dependency, and is never verified.
                let durability = if db.is_built_in(module) { Durability::NEVER_CHANGE } else { Durability::LOW };
                let item = Item::builder(id, module, folder(), syntax(), None, Default::default(), None);
                let item = item.durability(durability).id_durability(Durability::NEVER_CHANGE).new(db);
                Arc::make_mut(&mut db.items).push(item);
            }
            Some(item) if changed => {
                let base = continued.and_then(|_| Base::after_edit(db, item, &raw.tokens));
                if *item.base(db) != base {
                    item.set_base(db).to(base);
                }
                item.set_syntax(db).to(syntax());
                if continued.is_none() {
                    item.set_module(db).to(module);
                    item.set_folder(db).to(folder());
                }
            }
            Some(_) => {}
        }
        let layout = Layout { file, source: source.clone(), raw };
        let layouts = Arc::make_mut(&mut self.analysis.layouts);
        match layouts.get_mut(id.0 as usize) {
            Some(old) => *old = layout,
            None => layouts.push(layout),
        }
        if changed {
            self.find_links(id);
        }
        id
    }

    fn set_items(&mut self, file: FileId, items: Vec<ItemId>) {
        if self.analysis.items(file) != items {
            self.analysis.module(file).set_items(&mut self.analysis.db).to(items);
        }
    }

    /// Frees items that nothing will refer to again.
    pub(crate) fn discard(&mut self, items: &[ItemId]) {
        items.iter().for_each(|item| _ = self.linked.remove(item));
        self.unsettle(items);
        self.spare.extend(items);
    }

    /// Undoes [`Workspace::settle`].
    pub(crate) fn unsettle(&mut self, statements: &[ItemId]) {
        for &id in statements {
            let db = &mut self.analysis.db;
            if db.item(id).settled(db).is_some() {
                db.item(id).set_settled(db).to(None);
                db.item(id).set_is_past(db).to(false);
                Arc::make_mut(&mut self.analysis.as_run).remove(&id);
            }
        }
    }

    /// Frees what a gradient would replay of these statements, which from now on have no function.
    pub(crate) fn forget_runs(&mut self, statements: &[ItemId]) {
        let db = &mut self.analysis.db;
        for &statement in statements {
            if !db.item(statement).is_past(db) {
                db.item(statement).set_is_past(db).to(true);
                Arc::make_mut(&mut self.analysis.as_run).insert(statement, FxHashMap::default());
            }
        }
    }

    /// Freezes the interfaces of these statements, and the functions that a gradient would replay.
    pub(crate) fn settle(&mut self, statements: &[ItemId]) {
        for &statement in statements {
            let functions = cg_transform::derivative::with_callees(&self.analysis, statement);
            Arc::make_mut(&mut self.analysis.as_run).insert(statement, functions);
        }
        let interfaces: Vec<_> = statements.iter().map(|&id| self.analysis.interface(id).clone()).collect();
        for (&id, interface) in statements.iter().zip(interfaces) {
            self.linked.remove(&id);
            self.analysis.db.item(id).set_settled(&mut self.analysis.db).to(Some(interface));
        }
    }
}
