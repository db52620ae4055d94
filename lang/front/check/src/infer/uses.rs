//! Noting the bindings and calls that an impl's needs may pass through. They are held against those needs only once
//! inference is done, as an impl's body may itself be waiting for this item.

use cg_types::Substitution;

use super::{Checker, Reach};
use crate::instances::{Body, Target, Use};

impl Checker<'_> {
    /// `values` are what the variables of `target` are here.
    pub(super) fn note_use(&mut self, target: Target, values: Substitution) {
        let reach = self.step_reach.unwrap_or(self.reach);
        if reach != Reach::Never {
            let storages = values.storages.iter().map(|(var, storage)| (var.clone(), self.chosen.storage(storage)));
            let values = Substitution { storages: storages.collect(), types: Default::default(), ..values };
            let (at, facts) = (self.span_of(self.here), self.facts.clone());
            self.uses.push(Use { target, values, at, facts, is_sure: reach == Reach::Always });
        }
    }

    pub(super) fn take_body(&mut self) -> Body {
        if self.failed {
            return Body::default();
        }
        Body {
            generics: self.generics.iter().map(|generic| generic.var.clone()).collect(),
            requirements: if self.member.is_some() { self.requirements.clone() } else { Vec::new() },
            uses: std::mem::take(&mut self.uses),
        }
    }
}
