//! Runs of plain statements, as a pipe brings them. Accepting an entry takes time in proportion to what the
//! session keeps, so quick ones are accepted many at once. Each still succeeds or fails by itself.

use std::time::{Duration, Instant};

use cg_source::{Diagnostic, Source};
use cg_syntax::ast::ItemKind;

use super::state::State;
use crate::stop::Outcome;

/// Values that a batch has rebound are freed only at its end, so it ends once it has had time to fill much memory. In a
/// large session it runs for as long as accepting it will take, which keeps the whole linear.
const LONGEST: Duration = Duration::from_millis(10);

impl State {
    /// A batch may double the session, and no more, since all of it is held at once.
    pub(super) fn largest_batch(&self) -> usize {
        self.session.analysis().items(self.session.file()).len().max(32)
    }

    /// Runs the leading entries that are sound statements. Gives how many it took, a last one that failed included.
    pub(super) fn enter_batch(&mut self, entries: Vec<Source>) -> (usize, Outcome) {
        let mut proposals = self.session.propose_each(entries);
        let analysis = self.session.analysis();
        let is_statement = |item: &_| matches!(analysis.tree(*item).kind, ItemKind::Statement(_));
        let sound = proposals
            .iter()
            .take_while(|it| it.items.iter().all(is_statement) && !it.diagnostics.iter().any(Diagnostic::is_error));
        proposals.truncate(sound.count());

        let (start, mut kept, mut taken, mut outcome) = (Instant::now(), Vec::new(), 0, Ok(()));
        for proposal in &proposals {
            taken += 1;
            outcome = self.run_or_forget(proposal, false);
            kept.extend(proposal.items.iter().filter(|_| outcome.is_ok()));
            if outcome.is_err() || start.elapsed() > LONGEST.max(self.accepting_took) {
                break;
            }
        }
        self.session.shorten(kept.len());
        (taken, self.accept(&kept).and(outcome))
    }
}
