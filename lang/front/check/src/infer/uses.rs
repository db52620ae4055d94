//! Recording the bindings and calls that an impl's needs may pass through. They are checked after inference, since an
//! impl's body may itself depend on this item.

use cg_source::ItemId;
use cg_types::{Substitution, Type};
use rustc_hash::FxHashMap;

use super::binding::Resolved;
use super::{Checker, Reachability};
use crate::instances::{Body, Instance, Target, Use};
use crate::interface::Need;

/// What the walker keeps about impls and the slots that they are bound to.
#[derive(Default)]
pub(super) struct Impls<'db> {
    /// The binding that is being lowered, if any.
    pub instance: Option<Instance>,
    /// The requirements of an impl's bodies.
    pub needs: Vec<Need>,
    /// The bindings and calls through which an impl's needs may reach this item.
    pub uses: Vec<Use>,
    /// While an operation is lowered for one binding, its reachability in the generic graph.
    pub step_reachability: Option<Reachability>,
    /// While an impl is being resolved, a cache of those resolved for its nested schemas.
    pub resolved: Option<FxHashMap<(Type, ItemId), Resolved<'db>>>,
}

impl Checker<'_> {
    /// `values` are what the variables of `target` are here.
    pub(super) fn note_use(&mut self, target: Target, values: Substitution) {
        let reach = self.impls.step_reachability.unwrap_or(self.cx.constraints.reachability());
        if reach != Reachability::Never {
            let storages =
                values.storages.iter().map(|(var, storage)| (var.clone(), self.cx.type_args.storage(storage)));
            let values = Substitution { storages: storages.collect(), types: Default::default(), ..values };
            let (at, facts) = (self.cx.span(), self.cx.facts().clone());
            self.impls.uses.push(Use { target, values, at, facts, is_sure: reach == Reachability::Always });
        }
    }

    pub(super) fn take_body(&mut self) -> Body {
        if self.cx.diagnostics.has_failed() {
            return Body::default();
        }
        Body {
            generics: self.cx.constraints.generics().iter().map(|generic| generic.var.clone()).collect(),
            requirements: if self.member.is_some() { self.cx.constraints.requirements().to_vec() } else { Vec::new() },
            uses: std::mem::take(&mut self.impls.uses),
        }
    }
}
