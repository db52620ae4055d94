//! Functions that are not items: the graphs of contracts and impls, and generic graphs with their slots bound.

mod faults;
mod needs;

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cg_ir::Function;
use cg_source::{Diagnostic, ItemId};
use cg_types::Type;
pub(crate) use faults::{binding_fault, calls, is_bound};
pub(crate) use needs::{Body, Target, Use, unmet_need};
use rustc_hash::FxHashMap;

use crate::db::{self, Db, Item};
use crate::infer::lower_instance;
use crate::interface::{Impl, Signature};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instance {
    pub item: ItemId,
    /// Which graph of a contract or an impl.
    pub member: Option<usize>,
    /// What each schema variable is, and each storage variable, as a scalar. The caller's own variables stay in them.
    pub types: Vec<Type>,
    /// The graph for each port that takes one. For each that is lifted, `types` ends in the type of its closure.
    pub graphs: Vec<ItemId>,
    /// Set if it is a part of `item` that has become a function of its own.
    pub lifted: Option<Lifted>,
}

/// Equal functions are one instance, so checking an item again gives the same IR.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lifted(pub Arc<Function>);

impl Eq for Lifted {}

impl Hash for Lifted {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.name, &self.0.body.results).hash(state);
    }
}

impl Instance {
    pub fn of(item: ItemId, member: Option<usize>) -> Instance {
        Instance { item, member, types: Vec::new(), graphs: Vec::new(), lifted: None }
    }
}

/// An id always means the same instance, so reading this needs no tracking.
#[derive(Clone, Default)]
pub(crate) struct Instances(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    ids: FxHashMap<Instance, ItemId>,
    instances: Vec<Instance>,
}

impl Instances {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn id(&self, instance: Instance) -> ItemId {
        let Table { ids, instances } = &mut *self.table();
        *ids.entry(instance).or_insert_with_key(|instance| {
            instances.push(instance.clone());
            ItemId::of_instance(instances.len() - 1)
        })
    }

    pub fn get(&self, id: ItemId) -> Option<Instance> {
        self.table().instances.get(id.instance()?).cloned()
    }
}

/// The IR of an item or an instance. Inference may ask for an instance's only where `names::feeds_impl` is false.
pub(crate) fn function(db: &dyn Db, id: ItemId) -> Option<Arc<Function>> {
    match db.instances().get(id) {
        Some(Instance { lifted: Some(lifted), .. }) => Some(lifted.0),
        Some(instance) => instance_function(db, db.item(instance.item), id).function.clone().ok(),
        None => db::function(db, db.item(id)).clone(),
    }
}

/// The graphs of an impl that have no slots, each with its id.
fn plain_members<'a>(db: &'a dyn Db, of: &'a Impl) -> impl Iterator<Item = (ItemId, &'a Signature)> {
    of.graphs.iter().filter(|graph| !graph.is_template()).map(move |graph| {
        let instance = Instance::of(of.declared.item, graph.member);
        (db.instances().id(instance), &**graph)
    })
}

pub(crate) fn is_instance(id: ItemId) -> bool {
    id.instance().is_some()
}

#[derive(Debug, PartialEq)]
pub(crate) struct Lowered {
    /// A failure comes with the first error that the binding meets, unless that is in another item.
    pub function: Result<Arc<Function>, Option<Box<Diagnostic>>>,
    pub body: Body,
}

#[salsa::tracked]
fn instance_function(db: &dyn Db, item: Item, id: ItemId) -> Lowered {
    lower_instance(db, item, &db.instances().get(id).expect("the id of an instance"))
}
