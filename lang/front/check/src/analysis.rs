//! Read-only queries on a workspace.

mod lookup;
mod parallel;
mod requirements;
mod visible;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use cg_ir::{Function, Program};
use cg_resolve::Usage;
use cg_source::{Code, Diagnostic, ItemId, Location, Name, Source, Span, TokenSpan};
use cg_syntax::RawItem;
use cg_syntax::ast::{self, ItemKind};
use cg_transform::cost::Cost;
use cg_types::Type;
use rustc_hash::FxHashMap;
pub use visible::{NameKind, VisibleName};

use crate::db::{self, Database, Db, Module};
use crate::infer::{Entry, EntryInputs, Given, OpenEntry, check_entry, check_host_call, check_open_entry};
use crate::interface::{Export, Interface, Note, Signature, Subject};
use crate::names::{self, Kind, Namespace};
use crate::workspace::is_model;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub(crate) u32);

#[derive(Clone)]
pub struct Analysis {
    pub(crate) db: Database,
    pub(crate) files: Arc<Vec<File>>,
    /// By [`ItemId`].
    pub(crate) layouts: Arc<Vec<Layout>>,
    /// For each REPL statement that has run, its function and those that it calls, as they were then.
    pub(crate) as_run: Arc<FxHashMap<ItemId, FxHashMap<ItemId, Arc<Function>>>>,
}

#[derive(Clone)]
pub(crate) struct File {
    pub source: Arc<Source>,
    pub module: Module,
}

/// Where an item's tokens are, and its doc comment. No query reads it, so no query reruns when it changes.
#[derive(Clone)]
pub(crate) struct Layout {
    pub file: FileId,
    pub source: Arc<Source>,
    pub raw: RawItem,
}

/// A name that a `let`, a `var`, a loop or a port binds.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub name: Name,
    pub ty: Type,
    pub at: Location,
}

impl Analysis {
    pub(crate) fn layout(&self, item: ItemId) -> &Layout {
        &self.layouts[item.0 as usize]
    }

    pub(crate) fn module(&self, file: FileId) -> Module {
        self.files[file.0 as usize].module
    }

    pub(crate) fn kind(&self, item: ItemId) -> Kind {
        names::kind(&self.db, self.db.item(item))
    }

    /// The file whose items are the built-in operations.
    pub fn prelude(&self) -> FileId {
        FileId(0)
    }

    /// The file whose items are ONNX's operators, once something has mentioned `onnx.`.
    pub fn operators(&self) -> Option<FileId> {
        self.files.iter().position(|file| file.module == self.db.operators()).map(|position| FileId(position as u32))
    }

    /// Whether it is the prelude, or ONNX's operators.
    pub fn is_built_in(&self, file: FileId) -> bool {
        self.db.is_built_in(self.module(file))
    }

    pub fn source(&self, file: FileId) -> &Arc<Source> {
        &self.files[file.0 as usize].source
    }

    pub fn path(&self, file: FileId) -> &Path {
        &self.source(file).path
    }

    pub fn file_of(&self, item: ItemId) -> FileId {
        self.layout(item).file
    }

    /// Its items and top-level statements, in order.
    pub fn items(&self, file: FileId) -> &[ItemId] {
        self.module(file).items(&self.db)
    }

    pub fn statements(&self, file: FileId) -> Vec<ItemId> {
        self.items(file).iter().copied().filter(|&item| self.kind(item) == Kind::Statement).collect()
    }

    pub fn tests(&self, file: FileId) -> Vec<(Name, ItemId)> {
        let test = |&item: &ItemId| match &self.tree(item).kind {
            ItemKind::Test { name, .. } => Some((name.name.clone(), item)),
            _ => None,
        };
        self.items(file).iter().filter_map(test).collect()
    }

    pub fn graph(&self, file: FileId, name: &str) -> Option<ItemId> {
        let item = names::definition(&self.db, self.module(file), name.into(), Namespace::Values)?;
        (self.kind(item) == Kind::Graph).then_some(item)
    }

    /// The file that an `import` item names.
    pub fn imported(&self, import: ItemId) -> Option<FileId> {
        let module = *self.db.item(import).imported(&self.db).as_ref()?.as_ref().ok()?;
        let position = self.files.iter().position(|file| file.module == module)?;
        (self.kind(import) == Kind::Import).then_some(FileId(position as u32))
    }

    /// `file`, and then every file that it imports, however indirectly.
    pub fn with_imports(&self, file: FileId) -> Vec<FileId> {
        let (mut files, mut seen, mut next) = (vec![file], BTreeSet::from([file]), 0);
        while let Some(&file) = files.get(next) {
            let imports = self.items(file).iter().filter_map(|&item| self.imported(item));
            files.extend(imports.filter(|&import| seen.insert(import)));
            next += 1;
        }
        files
    }

    /// The items that its names may refer to. An import uses all of its file's.
    pub fn uses(&self, item: ItemId) -> Vec<ItemId> {
        if let Some(file) = self.imported(item) {
            return self.items(file).to_vec();
        }
        let (db, resolution) = (&self.db, self.resolution(item));
        let (module, is_test) = (db.item(item).module(db), self.kind(item) == Kind::Test);
        let outer = resolution.references.iter().filter(|it| resolution.may_be_free(it) || it.usage == Usage::Call);
        let dims = &names::mentions(db, db.item(item)).port_dims;
        let meanings = |name: &Name| {
            let below = || names::last_binding(db, module, name.clone()).filter(|_| is_test);
            let [value, ty] =
                [Namespace::Values, Namespace::Types].map(|it| names::definition(db, module, name.clone(), it));
            [names::binding_above(db, db.item(item), name.clone()).or_else(below), value, ty]
        };
        BTreeSet::from_iter(outer.map(|it| &it.name).chain(dims)).into_iter().flat_map(meanings).flatten().collect()
    }

    pub fn tree(&self, item: ItemId) -> &ast::Item {
        &db::parsed(&self.db, self.db.item(item)).item
    }

    pub fn resolution(&self, item: ItemId) -> &cg_resolve::Resolution {
        self.db.item(item).syntax(&self.db).resolution()
    }

    pub fn tokens(&self, item: ItemId) -> &Arc<[cg_syntax::Token]> {
        &self.layout(item).raw.tokens
    }

    /// The `##` comment above it.
    pub fn doc(&self, item: ItemId) -> &str {
        &self.layout(item).raw.doc
    }

    pub fn interface(&self, item: ItemId) -> &Interface {
        db::interface(&self.db, self.db.item(item))
    }

    pub fn notes(&self, item: ItemId) -> &[Note] {
        db::notes(&self.db, self.db.item(item))
    }

    /// Hints included, in order of position.
    pub fn diagnostics(&self, file: FileId) -> Vec<Diagnostic<Location>> {
        let mut diagnostics = self.untried_diagnostics(file);
        self.try_fixes(file, &mut diagnostics);
        diagnostics
    }

    pub(crate) fn untried_diagnostics(&self, file: FileId) -> Vec<Diagnostic<Location>> {
        let items = self.items(file);
        self.with_help_on(items, || items.iter().flat_map(|&item| self.item_diagnostics(item)).collect())
    }

    /// Their fixes are offered only after [`Analysis::try_fixes`].
    pub fn item_diagnostics(&self, item: ItemId) -> Vec<Diagnostic<Location>> {
        let mut all = self.all_diagnostics(item);
        // What else is said of a test that is rightly refused may only follow from that.
        if self.rejection(item).is_some_and(|code| all.iter().any(|it| it.code == code)) {
            all.retain(|it| it.is_error() && Some(it.code) != self.rejection(item));
        }
        all.into_iter().map(|diagnostic| self.locate_diagnostic(diagnostic)).collect()
    }

    /// The code with which a test asks to be refused.
    pub fn rejection(&self, test: ItemId) -> Option<Code> {
        let wanted =
            (self.kind(test) == Kind::Test).then(|| self.tree(test).attribute("rejects"))??.arguments.first()?;
        Code::ALL.iter().copied().find(|code| code.name() == wanted.name)
    }

    /// Whether the solver refuses a test as it asks.
    pub fn is_rejected(&self, test: ItemId) -> bool {
        self.rejection(test).is_some_and(|code| self.all_diagnostics(test).iter().any(|it| it.code == code))
    }

    fn all_diagnostics(&self, item: ItemId) -> Vec<Diagnostic> {
        let input = self.db.item(item);
        if input.settled(&self.db).is_some() {
            return Vec::new();
        }
        if let Some(revised) = crate::revision::revised(&self.db, input) {
            return revised.diagnostics.clone();
        }
        let syntax = db::parsed(&self.db, input).diagnostics.iter().map(|it| self.with_guilty_brace(item, it.clone()));
        let checked = db::checked(&self.db, input);
        let mut all: Vec<Diagnostic> = syntax.chain(checked.diagnostics.iter().cloned()).collect();
        if checked.gradients.binds_slots || self.kind(item) == Kind::Impl {
            all.extend(crate::instances::binding_fault(&self.db, input).clone());
        }
        if !all.iter().any(Diagnostic::is_error) {
            all.extend(crate::instances::unmet_need(&self.db, input));
        }
        if checked.gradients.binds_slots || !checked.gradients.requests.is_empty() {
            all.extend(crate::activity::diagnostics(&self.db, input).cloned());
        }
        all.sort_by_key(|diagnostic| diagnostic.at.tokens.start);
        all
    }

    /// The parser blames a missing `}` on the outermost `{`, as it sees no indentation.
    fn with_guilty_brace(&self, item: ItemId, mut error: Diagnostic<TokenSpan>) -> Diagnostic {
        if error.message == "this `{` is never closed" {
            let (whole, raw) = (self.locate(self.whole(item)), &self.layout(item).raw);
            let start = whole.source.text[..whole.range.start].rfind('\n').map_or(0, |end| end + 1);
            let brace = cg_syntax::unclosed_brace(&whole.source.text[start..whole.range.end]);
            error.at = brace.and_then(|brace| raw.token_at(start + brace.start)).unwrap_or(error.at);
        }
        error.map(|tokens| Span { item, tokens })
    }

    /// Every binding whose type is known, in order of position.
    pub fn bindings(&self, file: FileId) -> Vec<Binding> {
        let mut bindings = Vec::new();
        for &item in self.items(file) {
            for note in self.notes(item) {
                if let (Subject::Binding { name, .. }, Some(ty)) = (&note.subject, &note.ty)
                    && !ty.has_error()
                {
                    let at = self.locate(Span { item, tokens: note.span });
                    bindings.push(Binding { name: name.clone(), ty: ty.clone(), at });
                }
            }
        }
        bindings.sort_by_key(|binding| binding.at.range.start);
        bindings
    }

    /// A function that calls `graph` on these inputs, whose sizes are checked against its ports and requirements.
    pub fn entry(&self, graph: ItemId, inputs: &EntryInputs) -> Result<Entry, Vec<Diagnostic<Location>>> {
        check_entry(&self.db, graph, inputs)
            .map_err(|all| all.into_iter().map(|it| self.locate_diagnostic(it)).collect())
    }

    /// A function that calls `graph` at any sizes, with its defaults. Its other ports have no variables but sizes.
    /// Only the dims in `fixed` are not open.
    pub fn open_entry(&self, graph: &Signature, fixed: &[(String, i64)]) -> Result<OpenEntry, Vec<Diagnostic>> {
        check_open_entry(&self.db, graph, fixed)
    }

    /// A function that calls `graph` on a Rust host's arguments, which are checked against its ports as any call's are.
    pub fn host_call(&self, graph: &Signature, arguments: &[(Name, Given)]) -> Result<Arc<Function>, Vec<Diagnostic>> {
        check_host_call(&self.db, graph, arguments)
    }

    /// What a graph holds and computes, with these sizes for its dims: first in all, and then by module or by graph.
    pub fn costs(&self, graph: &Signature, sizes: &[(String, i64)]) -> Option<Vec<(String, Cost)>> {
        let size = |var: &cg_types::Var| sizes.iter().find(|(name, _)| var.name.as_deref() == Some(name));
        let dims = graph.generics.iter().filter_map(|it| Some((it.var.clone(), size(&it.var)?.1.into()))).collect();
        let module = |span: Span| {
            let is_node = self.is_translation(self.file_of(span.item));
            is_node.then(|| self.locate(span).origin().map(|it| it.provenance.module.clone()).unwrap_or_default())
        };
        let (function, sizes) =
            (self.function(graph.declared.item)?, cg_types::Substitution { dims, ..Default::default() });
        Some(cg_transform::cost::estimate(self, &function, sizes, &module))
    }

    /// As [`Analysis::costs`], for a top-level statement.
    pub fn statement_costs(&self, statement: ItemId) -> Option<Vec<(String, Cost)>> {
        Some(cg_transform::cost::estimate(self, &*self.function(statement)?, Default::default(), &|_| None))
    }

    /// If it is an expression whose value a session has bound to `_`, where that is held, and its type.
    pub fn last_value(&self, item: ItemId) -> Option<(cg_ir::Global, &Type)> {
        let Interface::Statement(statement) = self.interface(item) else { return None };
        let is_unwritten =
            |it: &Export| it.name == "_" && it.declared.item == item && self.locate(it.declared).range.is_empty();
        let index = statement.exports.iter().position(is_unwritten)?;
        Some((cg_ir::Global { statement: item, index: index as u32 }, &statement.exports[index].ty))
    }

    pub fn has_syntax_errors(&self, item: ItemId) -> bool {
        !db::parsed(&self.db, self.db.item(item)).diagnostics.is_empty()
    }

    /// Whether [`Workspace::add_hosted`](crate::Workspace::add_hosted) made it.
    pub fn is_hosted(&self, item: ItemId) -> bool {
        self.db.item(item).module(&self.db).is_hosted(&self.db)
    }

    pub fn locate(&self, span: Span) -> Location {
        let layout = self.layout(span.item);
        Location { source: layout.source.clone(), range: layout.raw.range(span.tokens) }
    }

    /// A diagnostic about a model starts with the name of its node, and has no fix, as a translation cannot be edited.
    pub fn locate_diagnostic(&self, diagnostic: Diagnostic) -> Diagnostic<Location> {
        let mut located = diagnostic.map(|span| self.locate(span));
        if let Some(origin) = located.origin() {
            let python =
                origin.provenance.python.as_ref().map(|it| format!("; from {}:{}: {}", it.file, it.line, it.text));
            located.message = format!("{}: {}{}", origin.node, located.message, python.unwrap_or_default());
        }
        located.fix.take_if(|_| is_model(&located.at.source.path));
        located
    }

    /// All of an item, without its doc comment.
    pub fn whole(&self, item: ItemId) -> Span {
        Span { item, tokens: self.layout(item).raw.whole() }
    }

    /// The last token that starts at or before a byte of the file's text (in a session, of the latest entry).
    pub fn span_at(&self, file: FileId, offset: usize) -> Option<Span> {
        let items = self.items(file);
        let source = &self.layout(*items.last()?).source;
        let starts_by = |item: &ItemId| {
            let layout = self.layout(*item);
            !Arc::ptr_eq(&layout.source, source) || layout.raw.start <= offset
        };
        let item = *items[..items.partition_point(starts_by)].last()?;
        let layout = self.layout(item);
        let span = layout.raw.token_at(offset)?;
        Arc::ptr_eq(&layout.source, source).then_some(Span { item, tokens: span })
    }
}

impl Program for Analysis {
    fn function(&self, item: ItemId) -> Option<Arc<Function>> {
        crate::instances::function(&self.db, item)
    }

    fn precedes(&self, statement: ItemId, other: ItemId) -> bool {
        let (db, statement, other) = (&self.db, self.db.item(statement), self.db.item(other));
        statement.module(db) == other.module(db) && names::is_above(db, statement, other)
    }

    fn function_as_run(&self, statement: ItemId, item: ItemId) -> Option<Arc<Function>> {
        self.as_run.get(&statement).map_or_else(|| self.function(item), |functions| functions.get(&item).cloned())
    }
}
