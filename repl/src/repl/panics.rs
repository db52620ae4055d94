//! A bug in cg must not cost the user their session. Each piece of the REPL's work runs under [`catch`].

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::stop::Stop;
use crate::terminal::remark;

/// What the first panic since the last [`catch`] said. It may have been on a kernel's thread.
fn first_panic() -> MutexGuard<'static, Option<String>> {
    static MESSAGE: Mutex<Option<String>> = Mutex::new(None);
    MESSAGE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct InternalError(String);

/// From now on a panic prints nothing, and is reported by [`InternalError::report`].
pub fn keep_quiet() {
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map_or(String::new(), |at| format!(" ({}:{})", at.file(), at.line()));
        first_panic().get_or_insert(format!("{}{place}", panic.payload_as_str().unwrap_or("a panic")));
    }));
}

pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, InternalError> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| InternalError(first_panic().take().unwrap_or_else(|| "a panic".to_owned())))
}

impl InternalError {
    pub fn report(&self) -> Stop {
        let stop = Stop::failure(format!("internal error: {}", self.0));
        remark("This is a bug in cg. The session goes on, and has lost none of its bindings or definitions.");
        stop
    }
}

#[cfg(test)]
mod tests {
    use cg_check::NameKind;

    use super::super::state::{AfterFailure, State};

    #[test]
    fn a_panic_costs_only_the_entry_on_trial() {
        let mut state = State::new();
        let earlier = "schema P { w: f32 }\nvar p = P(1.0)\nlet rate = 2.0\ngraph f(p: P) { p.w * rate }\n";
        assert!(state.take(earlier, AfterFailure::Stop).is_ok());
        let outcome = state.guarded::<()>(|state| {
            let entry = "schema P { w: f32 }; graph f(p: P) { 0.0 }; let rate = 5.0; p.w = 9.0; let new = 1; new";
            let proposal = state.propose(entry);
            state.in_turn::<()>(&proposal, |state, item| {
                assert!(Some(&item) != proposal.items.last(), "a bug");
                state.machine.run_statement(state.session.analysis(), item, &mut cg_eval::Silent::default()).unwrap();
                Ok(None)
            })?;
            Ok(())
        });
        assert!(outcome.is_err());
        let members = state.session.analysis().members(state.session.file());
        assert_eq!(members.iter().filter(|it| matches!(it.kind, NameKind::TopLevel { .. })).count(), 2);
        assert_eq!(state.machine.globals().count(), 2);
        assert_eq!(state.transcript.text(&state.session, "".as_ref()), earlier);
        assert!(state.take("assert(f(p) == 2.0)\n", AfterFailure::Stop).is_ok());
    }
}
