//! Trying the fixes of a REPL entry, each as an entry of its own.

use cg_source::Source;

use super::{Proposal, Session};
use crate::workspace::{needs_trial, try_fixes};

impl Session {
    /// `proposal`, which is all that is on trial, without the fixes that do not check.
    pub(super) fn with_tried_fixes(&mut self, proposal: Proposal) -> Proposal {
        let Some(&first) = proposal.items.first().filter(|_| proposal.diagnostics.iter().any(needs_trial)) else {
            return proposal;
        };
        let (source, mut diagnostics) = (self.analysis().layout(first).source.clone(), proposal.diagnostics);
        let mut propose = |text| self.propose_untried(Source::new(source.path.clone(), text));
        try_fixes(&source, &mut diagnostics, |text| propose(text).diagnostics);
        Proposal { diagnostics, ..propose(source.text.clone()) }
    }
}
