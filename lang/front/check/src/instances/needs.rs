//! What an impl's body needs beyond its contract, carried up through calls until some caller's sizes decide it.
//!
//! No signature shows a need, as a slot knows only its contract. What no caller decides, the body checks at run time.

use std::rc::Rc;

use cg_ir::with_stack;
use cg_source::{Code, Diagnostic, ItemId, Span, limits};
use cg_types::{Class, Dim, Facts, Storage, Substitution, Type, Var, Verdict};
use rustc_hash::FxHashMap;

use super::{binding_fault, instance_function, is_bound};
use crate::context::{Number, cite_requirement, fits, unmet};
use crate::db::{self, Db, Item};
use crate::interface::{Interface, Requirement, RequirementOrigin};
use crate::names::{self, Kind};

/// What inference notes of one function. It is empty if the function has an error.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Body {
    /// The variables that its callers fill in.
    pub generics: Vec<Var>,
    /// Its own, if it is a graph of an impl or a contract.
    pub requirements: Vec<(Requirement, RequirementOrigin)>,
    pub uses: Vec<Use>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Use {
    pub target: Target,
    pub values: Substitution,
    pub at: Span,
    pub facts: Facts,
    /// Whether it is under no `if` or `while`.
    pub is_sure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Target {
    /// Of a schema, through this impl.
    Binding(ItemId),
    /// Of this item or instance.
    Call(ItemId),
}

#[derive(Clone, Debug, PartialEq)]
struct Need {
    /// The impl or the contract whose body has it.
    owner: ItemId,
    stated: Requirement,
    origin: RequirementOrigin,
    /// What each variable of `stated` is, in the terms of the function that the need has reached.
    values: Substitution,
    /// Where the impl is bound or called.
    entered: Option<Span>,
}

impl Need {
    fn new(owner: ItemId, stated: &Requirement, origin: RequirementOrigin) -> Need {
        let mut values = Substitution::default();
        let (sizes, storage) = match stated {
            Requirement::Holds(condition) => (condition.vars(), None),
            Requirement::Fits(number, storage) => (number.vars(), Some(storage)),
            Requirement::Real(storage) => (Vec::new(), Some(storage)),
        };
        sizes.into_iter().for_each(|var| values.rename(var.clone(), var));
        if let Some(Storage::Var(var, bound) | Storage::Wide(var, bound)) = storage {
            values.storages.insert(var.clone(), Storage::Var(var.clone(), *bound));
        }
        Need { owner, stated: stated.clone(), origin, values, entered: None }
    }

    fn vars(&self) -> Vec<Var> {
        let Substitution { dims, runs, storages, .. } = &self.values;
        let storages = storages.values().flat_map(|storage| Type::scalar(storage.clone()).vars());
        dims.values()
            .flat_map(|dim| dim.vars())
            .chain(runs.values().flat_map(|run| run.vars()))
            .chain(storages)
            .collect()
    }

    /// The same need in terms of the function that has this use, if the use gives each of its variables a value.
    fn through(&self, Use { values, at, .. }: &Use) -> Option<Need> {
        let mut need = self.vars().iter().all(|var| values.binds(var)).then(|| self.clone())?;
        need.values.dims.values_mut().for_each(|dim| *dim = values.dim(dim));
        need.values.runs.values_mut().for_each(|run| *run = values.shape(run));
        need.values.storages.values_mut().for_each(|storage| *storage = values.storage(storage));
        need.entered.get_or_insert(*at);
        (!need.values.dims.values().any(Dim::is_wildcard)).then_some(need)
    }

    fn current(&self) -> Requirement {
        let values = &self.values;
        match &self.stated {
            Requirement::Holds(condition) => Requirement::Holds(values.condition(condition)),
            Requirement::Fits(Number::Int(dim), storage) => {
                Requirement::Fits(Number::Int(values.dim(dim)), values.storage(storage))
            }
            Requirement::Fits(number, storage) => Requirement::Fits(number.clone(), values.storage(storage)),
            Requirement::Real(storage) => Requirement::Real(values.storage(storage)),
        }
    }

    fn verdict(&self, facts: &Facts) -> Verdict {
        let holds = match self.current() {
            Requirement::Holds(condition) if condition.left.fault().or(condition.right.fault()).is_some() => None,
            Requirement::Holds(condition) => return facts.prove(&condition),
            Requirement::Fits(number, storage) => number.as_float().and(storage.dtype()).map(|it| fits(&number, it)),
            Requirement::Real(storage) => storage.dtype().map(|_| !storage.is(Class::Complex)),
        };
        holds.map_or(Verdict::Unknown, |holds| if holds { Verdict::True } else { Verdict::False })
    }

    fn refusal(&self, db: &dyn Db, at: Span) -> Diagnostic {
        let owner = match db::interface(db, db.item(self.owner)) {
            Interface::Impl(implementation) => format!("the impl of `{}`", implementation.contract.name),
            Interface::Contract(contract) => format!("a default body of `{}`", contract.name),
            _ => "a graph that this calls".to_owned(),
        };
        let (code, message) = match (&self.stated, self.current()) {
            (Requirement::Holds(stated), _) => {
                (Code::UnmetRequirement, stated.explain(&unmet(&owner, stated), |dim| self.values.dim(dim)))
            }
            (_, Requirement::Fits(number, storage)) => {
                (Code::LiteralOutOfRange, format!("in {owner}, {number} does not fit `{storage}`"))
            }
            _ => (Code::StorageMismatch, format!("{owner} needs numbers that have an order, and these are complex")),
        };
        let mut problem = Diagnostic::new(code, at, message);
        if let Some(entered) = self.entered.filter(|&entered| entered != at) {
            problem = problem.label(entered, "it is reached through this");
        }
        cite_requirement(&db, problem, Some(self.origin))
    }
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    /// Those that are left to its callers.
    needs: Vec<Need>,
    refusal: Option<Diagnostic>,
}

/// The first binding or call in `item` that refutes a need. A graph with slots is judged at each of its bindings.
pub(crate) fn unmet_need(db: &dyn Db, item: Item) -> Option<Diagnostic> {
    let (id, checked) = (item.id(db), db::checked(db, item));
    let refusal = |id| outcome(db, item, id).refusal.clone();
    match &checked.interface {
        Interface::Impl(implementation) => super::plain_members(db, implementation).find_map(|(id, _)| refusal(id)),
        Interface::Graph(graph) if graph.is_template() => None,
        _ if checked.body.uses.is_empty() => None,
        _ => refusal(id),
    }
}

/// Of `id`, which is `item` or one of its graphs, and has no slots.
#[salsa::tracked(cycle_result = recursive)]
fn outcome(db: &dyn Db, item: Item, id: ItemId) -> Outcome {
    // Without such a fault, the instances below it are finite, and none leads back to it.
    let may_recurse = db::checked(db, item).gradients.binds_slots || names::kind(db, item) == Kind::Impl;
    if may_recurse && binding_fault(db, item).is_some() {
        return Outcome::default();
    }
    Search { db, instances: FxHashMap::default() }.function(id)
}

fn recursive(_: &dyn Db, _: salsa::Id, _: Item, _: ItemId) -> Outcome {
    Outcome::default()
}

struct Search<'db> {
    db: &'db dyn Db,
    /// The needs of each bound instance that has been met.
    instances: FxHashMap<ItemId, Rc<[Need]>>,
}

impl Search<'_> {
    fn item_of(&self, id: ItemId) -> Item {
        self.db.item(self.db.instances().get(id).map_or(id, |instance| instance.item))
    }

    fn function(&mut self, id: ItemId) -> Outcome {
        let (db, item) = (self.db, self.item_of(id));
        let body = if item.id(db) == id { &db::checked(db, item).body } else { &instance_function(db, item, id).body };
        let own = body.requirements.iter().map(|(requirement, origin)| Need::new(item.id(db), requirement, *origin));
        let (mut needs, is_bound): (Vec<Need>, _) = (own.collect(), is_bound(db, id));
        let mut known: Vec<Requirement> = needs.iter().map(Need::current).collect();
        for at in &body.uses {
            for need in with_stack(|| self.needs_of(at.target)).iter().filter_map(|need| need.through(at)) {
                let is_for_callers = at.is_sure && need.vars().iter().all(|var| body.generics.contains(var));
                match need.verdict(&at.facts) {
                    Verdict::False if !is_bound => {
                        return Outcome { needs: Vec::new(), refusal: Some(need.refusal(db, at.at)) };
                    }
                    // The mistake is the binding's, and so is reported further up.
                    Verdict::False if is_for_callers => return Outcome { needs: vec![need], refusal: None },
                    Verdict::Unknown
                        if is_for_callers && needs.len() < limits::REQUIREMENTS && !known.contains(&need.current()) =>
                    {
                        known.push(need.current());
                        needs.push(need);
                    }
                    _ => {}
                }
            }
        }
        Outcome { needs, refusal: None }
    }

    fn needs_of(&mut self, target: Target) -> Rc<[Need]> {
        let db = self.db;
        match target {
            Target::Binding(item) => {
                db::needs(db, db.item(item)).iter().map(|(_, need, origin)| Need::new(item, need, *origin)).collect()
            }
            Target::Call(id) if !is_bound(db, id) => outcome(db, self.item_of(id), id).needs.as_slice().into(),
            Target::Call(id) => self.instances.get(&id).cloned().unwrap_or_else(|| {
                self.instances.insert(id, Rc::new([]));
                let needs: Rc<[Need]> = self.function(id).needs.into();
                self.instances.insert(id, needs.clone());
                needs
            }),
        }
    }
}
