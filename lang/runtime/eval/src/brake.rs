//! Stopping a top-level loop so that what its whole steps have done is kept.
//!
//! A step may update its `var`s in place, and half of one cannot be undone. Holding on to the values from before it
//! makes it copy them. So they are held only while that is cheap, and otherwise the step is left to finish.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::Value;
use crate::held::Held;

/// A loop may be made to copy this much at its start, and then this much a second, which is under 1% of its time.
const FREE_BYTES: usize = 16 << 20;
const BYTES_A_SECOND: f64 = 16e6;
/// What it costs to copy a part, beyond its elements.
const PART_BYTES: usize = 256;

/// The handle through which Ctrl-C stops a run.
#[derive(Default)]
pub struct Brake {
    /// Stops whatever runs, at once.
    flag: Arc<AtomicBool>,
    is_pressed: AtomicBool,
    /// Set during a step that has to finish, as the values from before it are not held.
    is_exposed: AtomicBool,
}

/// How far a loop got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stopped {
    /// At least one.
    pub steps: u64,
    /// `None` for a `while`.
    pub total: Option<u64>,
    /// A `for` over the same range, but up to here, makes these steps. The flag is set if the range counts down.
    pub stop: Option<(i64, bool)>,
}

impl Brake {
    /// For [`Machine::new`](crate::Machine::new).
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.flag.clone()
    }

    /// Stops the run, unless a step has to finish first. A second press stops it regardless.
    pub fn press(&self) {
        if self.is_pressed.swap(true, Relaxed) || !self.is_exposed.load(Relaxed) {
            self.flag.store(true, Relaxed);
        }
    }

    /// Whether a press is waiting for the end of a step.
    pub fn is_waiting(&self) -> bool {
        self.is_pressed.load(Relaxed) && self.is_exposed.load(Relaxed) && !self.flag.load(Relaxed)
    }

    pub fn release(&self) {
        [&self.is_pressed, &self.is_exposed, &*self.flag].iter().for_each(|flag| flag.store(false, Relaxed));
    }
}

impl Stopped {
    /// `range` is a `for` loop's first index, its stride and its number of steps.
    pub(crate) fn after(steps: u64, range: Option<(i64, i64, u64)>) -> Stopped {
        let stop = |(start, stride, _): (i64, i64, u64)| {
            (start.wrapping_add(stride.wrapping_mul(steps as i64 - 1)) + stride.signum(), stride < 0)
        };
        Stopped { steps, total: range.map(|(.., count)| count), stop: range.map(stop) }
    }
}

/// Keeps the checkpoints of one loop that a [`Brake`] may stop.
pub(crate) struct Keeper<'a> {
    brake: &'a Brake,
    /// A number of steps, and what the loop carried after them.
    pub kept: Option<(u64, Vec<Held>)>,
    start: Instant,
    /// The bytes that have been held so far, each of which a step may have had to copy.
    spent: usize,
    /// How long after the start the values may next be held.
    due: Duration,
}

impl<'a> Keeper<'a> {
    pub fn new(brake: &'a Brake) -> Keeper<'a> {
        Keeper { brake, kept: None, start: Instant::now(), spent: 0, due: Duration::ZERO }
    }

    /// Whether to stop, now that `steps` have left the loop with `carried`. The clock is read only if `may_keep`.
    #[inline]
    pub fn stops_after(&mut self, steps: u64, carried: &[Held], may_keep: bool) -> bool {
        let is_kept = may_keep && self.keep(steps, carried);
        self.brake.is_exposed.store(!is_kept, Relaxed);
        self.brake.is_pressed.load(Relaxed)
    }

    #[inline(never)]
    fn keep(&mut self, steps: u64, carried: &[Held]) -> bool {
        let now = self.start.elapsed();
        if now < self.due {
            return false;
        }
        let bytes: usize = carried.iter().filter_map(Held::as_value).map(bytes_of).fold(0, usize::saturating_add);
        let affordable =
            |total: usize| Duration::from_secs_f64(total.saturating_sub(FREE_BYTES) as f64 / BYTES_A_SECOND);
        // The values from before the loop and those that it works on are held as well.
        let is_kept =
            now >= affordable(self.spent.saturating_add(bytes)) && cg_tensor::could_hold(bytes.saturating_mul(4));
        if is_kept {
            self.kept = Some((steps, carried.to_vec()));
            self.spent += bytes;
        }
        self.due = affordable(self.spent.saturating_add(bytes));
        is_kept
    }

    /// The loop has ended. A press that it has not answered stops whatever comes next.
    pub fn finish(self, has_stopped: bool) {
        self.brake.is_exposed.store(false, Relaxed);
        if has_stopped {
            self.brake.release();
        } else if self.brake.is_pressed.load(Relaxed) {
            self.brake.flag.store(true, Relaxed);
        }
    }
}

fn bytes_of(value: &Value) -> usize {
    match value {
        Value::Tensor(tensor) => tensor.len().saturating_mul(tensor.dtype().size()).saturating_add(PART_BYTES),
        Value::Parts(parts) => parts.iter().map(bytes_of).fold(PART_BYTES, usize::saturating_add),
        Value::Text(_) | Value::Foreign(_) | Value::None => 0,
    }
}
