//! Seeded property tests. `CG_ROUNDS=N` makes each of them try N times as many cases.

mod editing;
mod fixes;
mod generator;
mod programs;
mod sessions;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// What goes wrong with `text`, a panic included, followed by the text.
fn fault_in(text: &str, examine: impl FnOnce() -> Result<(), String>) -> Option<String> {
    let outcome = catch_unwind(AssertUnwindSafe(examine)).unwrap_or_else(|_| Err("a panic".to_owned()));
    outcome.err().map(|fault| format!("{fault}, in:\n{text}"))
}
