//! The inputs and queries. Inference reads an item's own tokens and other items' [`Interface`]s, and nothing else.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use cg_ir::Function;
use cg_source::{ItemId, Name};
use cg_syntax::Parsed;
use cg_types::Header;

use crate::infer::{Checked, Goal, check_header, check_item};
use crate::instances::Instances;
use crate::interface::{Interface, Need, Note};
use crate::names::{Kind, SessionScope, kind};
use crate::revision::{Base, revised};
use crate::syntax::Syntax;

/// The bindings that become a [`cg_ir::Effect::Bind`], for a watcher to see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Records {
    /// The tensors that the run computes. A weight that is only given a name is not one.
    Computed,
    All,
}

#[salsa::db]
pub(crate) trait Db: salsa::Database {
    fn item(&self, id: ItemId) -> Item;
    fn prelude(&self) -> Module;
    /// `onnx`, which is empty until something mentions it.
    fn operators(&self) -> Module;
    /// `std/text`, which is empty until it is imported or a tokenizer is loaded.
    fn text_module(&self) -> Module;
    fn instances(&self) -> &Instances;
    fn goal(&self) -> Goal;
    fn records(&self) -> Option<Records>;
    /// The scope of `module`, if that is a REPL's.
    fn session_scope(&self, module: Module) -> Option<&SessionScope>;

    fn is_built_in(&self, module: Module) -> bool {
        module == self.prelude() || module == self.operators()
    }
}

#[salsa::db]
#[derive(Clone)]
pub(crate) struct Database {
    storage: salsa::Storage<Self>,
    /// By [`ItemId`]. It only grows, so reading it needs no tracking.
    pub items: Arc<Vec<Item>>,
    prelude: Option<Module>,
    operators: Option<Module>,
    text_module: Option<Module>,
    instances: Instances,
    goal: Goal,
    pub records: Option<Records>,
    pub session: Option<Arc<SessionScope>>,
}

impl Database {
    pub fn new(goal: Goal, observer: Option<Box<dyn Fn(salsa::Event) + Send + Sync>>) -> Database {
        let mut db = Database {
            storage: salsa::Storage::new(observer),
            items: Arc::default(),
            prelude: None,
            operators: None,
            text_module: None,
            instances: Instances::default(),
            goal,
            records: None,
            session: None,
        };
        db.prelude = Some(Module::new(&db, Vec::new()));
        db.operators = Some(Module::new(&db, Vec::new()));
        db.text_module = Some(Module::builder(Vec::new()).is_standard(true).new(&db));
        db
    }
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn item(&self, id: ItemId) -> Item {
        self.items[id.0 as usize]
    }

    fn prelude(&self) -> Module {
        self.prelude.expect("set by `new`")
    }

    fn operators(&self) -> Module {
        self.operators.expect("set by `new`")
    }

    fn text_module(&self) -> Module {
        self.text_module.expect("set by `new`")
    }

    fn instances(&self) -> &Instances {
        &self.instances
    }

    fn goal(&self) -> Goal {
        self.goal
    }

    fn records(&self) -> Option<Records> {
        self.records
    }

    fn session_scope(&self, module: Module) -> Option<&SessionScope> {
        let scope = self.session.as_deref().filter(|scope| scope.module == module)?;
        // Each change to the scope sets the module's items, so reading those tracks it.
        module.items(self);
        Some(scope)
    }
}

/// A file, a REPL session or the prelude.
#[salsa::input(debug)]
pub(crate) struct Module {
    pub items: Vec<ItemId>,
    /// Whether a Rust host has the bodies of its impls.
    #[default]
    #[returns(copy)]
    pub is_hosted: bool,
    /// Whether it is part of the standard library.
    #[default]
    #[returns(copy)]
    pub is_standard: bool,
}

#[salsa::input]
pub(crate) struct Item {
    #[returns(copy)]
    pub id: ItemId,
    #[returns(copy)]
    pub module: Module,
    /// Where its relative paths start.
    pub folder: PathBuf,
    pub syntax: Arc<Syntax>,
    /// For an import, the module that it names, or why there is none.
    pub imported: Option<Result<Module, ImportFault>>,
    /// The header of each data file that it names, by the path as written.
    pub headers: BTreeMap<Name, Result<Arc<Header>, String>>,
    /// A REPL statement that has run keeps the types that it ran with, whatever is redefined later.
    pub settled: Option<Interface>,
    /// Set for a REPL statement that no named value depends on. Its own inputs may have been freed.
    #[default]
    #[returns(copy)]
    pub is_past: bool,
    /// Set while a long graph differs from an earlier version in one statement alone.
    #[default]
    pub base: Option<Base>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ImportFault {
    Unreadable(String),
    Cycle,
}

pub(crate) fn parsed(db: &dyn Db, item: Item) -> &Parsed {
    item.syntax(db).parsed()
}

#[salsa::tracked]
pub(crate) fn checked(db: &dyn Db, item: Item) -> Checked {
    let checked = check_item(db, item, db.goal(), false).0;
    // How far a gradient reaches is read from the IR.
    let lacks_ir = db.goal() == Goal::Types && !checked.gradients.requests.is_empty();
    if lacks_ir { check_item(db, item, Goal::Ir, false).0 } else { checked }
}

pub(crate) fn function(db: &dyn Db, item: Item) -> &Option<Arc<Function>> {
    if db.goal() == Goal::Ir { &checked(db, item).function } else { lowered(db, item) }
}

#[salsa::tracked]
fn lowered(db: &dyn Db, item: Item) -> Option<Arc<Function>> {
    check_item(db, item, Goal::Ir, false).0.function
}

/// A firewall query: if an edit leaves it unchanged, no user of the item is checked again.
#[salsa::tracked]
pub(crate) fn interface(db: &dyn Db, item: Item) -> Interface {
    match (item.settled(db), kind(db, item)) {
        (Some(settled), _) => settled.clone(),
        // Their bodies may use what uses them, so their interfaces come from their headers alone.
        (None, Kind::Contract | Kind::Impl) => check_header(db, item),
        (None, _) if let Some(revised) = revised(db, item) => revised.interface.clone(),
        (None, _) => checked(db, item).interface.clone(),
    }
}

/// What the bodies of an impl require beyond its contract.
#[salsa::tracked]
pub(crate) fn needs(db: &dyn Db, item: Item) -> Vec<Need> {
    checked(db, item).needs.clone()
}

/// The type of every expression. It is a second pass, so that only the items that someone looks at pay for it.
#[salsa::tracked]
pub(crate) fn notes(db: &dyn Db, item: Item) -> Vec<Note> {
    check_item(db, item, db.goal(), true).1
}
