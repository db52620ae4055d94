//! Checking a long file on two cores, and cutting a check short from another thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use cg_source::ItemId;
use salsa::{CancellationToken, Database};

use super::Analysis;
use crate::db::Db;
use crate::infer::Goal;
use crate::{STACK_BYTES, names};

/// With fewer items, a thread would cost more than it saves.
const LEAST_ITEMS: usize = 100;

impl Analysis {
    /// A snapshot whose queries unwind with [`salsa::Cancelled`] once the token is cancelled. Finished ones are kept.
    pub fn cancellable(&self) -> (Analysis, CancellationToken) {
        let snapshot = self.clone();
        let token = snapshot.db.cancellation_token();
        (snapshot, token)
    }

    /// Runs `work`, which asks for the diagnostics of `items` in order, while another thread checks them from the end.
    pub fn with_help_on<T>(&self, items: &[ItemId], work: impl FnOnce() -> T) -> T {
        // Instances are numbered as they are met, and a program that runs must get the same numbers each time.
        if items.len() < LEAST_ITEMS || self.db.goal() == Goal::Ir {
            return work();
        }
        let (is_done, snapshot) = (&AtomicBool::new(false), self.clone());
        let help = move || {
            let remaining = || items.iter().rev().take_while(|_| !is_done.load(Ordering::Relaxed));
            // No item can be checked before all are parsed.
            remaining().for_each(|&item| _ = names::mentions(&snapshot.db, snapshot.db.item(item)));
            remaining().for_each(|&item| _ = snapshot.item_diagnostics(item));
        };
        thread::scope(|scope| {
            let helper = thread::Builder::new().name("check".into()).stack_size(STACK_BYTES).spawn_scoped(scope, help);
            let outcome = work();
            is_done.store(true, Ordering::Relaxed);
            // `work` does whatever the helper could not, so it hits any panic that the helper did.
            _ = helper.map(thread::ScopedJoinHandle::join);
            outcome
        })
    }
}
