//! Noting the bindings and calls that an impl's needs may pass through. They are held against those needs only once
//! inference is done, as an impl's body may itself be waiting for this item.

use cg_types::Substitution;

use super::{Checker, Reachability};
use crate::instances::{Body, Target, Use};

impl Checker<'_> {
    /// `values` are what the variables of `target` are here.
    pub(super) fn note_use(&mut self, target: Target, values: Substitution) {
        let reach = self.step_reachability.unwrap_or(self.cx.constraints.reachability());
        if reach != Reachability::Never {
            let storages =
                values.storages.iter().map(|(var, storage)| (var.clone(), self.cx.type_args.storage(storage)));
            let values = Substitution { storages: storages.collect(), types: Default::default(), ..values };
            let (at, facts) = (self.cx.span(), self.cx.facts().clone());
            self.uses.push(Use { target, values, at, facts, is_sure: reach == Reachability::Always });
        }
    }

    pub(super) fn take_body(&mut self) -> Body {
        if self.cx.diagnostics.has_failed() {
            return Body::default();
        }
        Body {
            generics: self.cx.constraints.generics().iter().map(|generic| generic.var.clone()).collect(),
            requirements: if self.member.is_some() { self.cx.constraints.requirements().to_vec() } else { Vec::new() },
            uses: std::mem::take(&mut self.uses),
        }
    }
}
