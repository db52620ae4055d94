//! Threads that help the calling thread through a numbered list of tasks.
//!
//! A model is hundreds of kernels of some tens of microseconds each, which is what it costs to wake a thread. So the
//! caller works too, helpers spin for a moment before they sleep, and nobody waits for a helper that has not begun.
#![allow(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use cg_tensor::lock;

const SPIN: Duration = Duration::from_micros(500);

/// It is told which member of the team runs it. The caller is member 0.
type Work<'a> = &'a (dyn Fn(usize) + Sync);

pub struct Team {
    size: usize,
    board: Arc<Board>,
    /// Started by the first work that is worth sharing.
    helpers: OnceLock<Vec<JoinHandle<()>>>,
    in_use: AtomicBool,
}

#[derive(Default)]
struct Board {
    work: Mutex<Option<Work<'static>>>,
    /// Counts the postings, so that a helper can watch for one without the lock.
    posted: AtomicUsize,
    /// The helpers that have taken the work and not yet returned from it.
    busy: AtomicUsize,
    panicked: AtomicBool,
    closed: AtomicBool,
}

impl Team {
    /// `size` counts the calling thread.
    pub fn new(size: usize) -> Team {
        Team { size, board: Arc::default(), helpers: OnceLock::new(), in_use: AtomicBool::new(false) }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Calls `work` here, and on each helper that turns up before that call returns. Every call has to take tasks
    /// from a shared list until it is empty. While the team is in use, further work runs on its caller alone.
    pub fn share(&self, work: Work<'_>) {
        if self.size == 1 || self.in_use.swap(true, Ordering::Acquire) {
            return work(0);
        }
        let helpers =
            self.helpers.get_or_init(|| (1..self.size).filter_map(|member| self.start_helper(member)).collect());
        // SAFETY: helpers reach the reference only through the board, and count themselves busy under its lock. Below,
        // even if `work` panics, it is withdrawn under that lock and every busy helper is awaited, within its lifetime.
        *lock(&self.board.work) = Some(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) });
        self.board.posted.fetch_add(1, Ordering::Release);
        helpers.iter().for_each(|helper| helper.thread().unpark());

        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(0)));
        *lock(&self.board.work) = None;
        while !spin_until(|| self.board.busy.load(Ordering::Acquire) == 0) {
            thread::sleep(SPIN / 8);
        }
        let helper_panicked = self.board.panicked.swap(false, Ordering::Relaxed);
        self.in_use.store(false, Ordering::Release);
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload));
        assert!(!helper_panicked, "a kernel panicked on a helper thread");
    }

    /// The work gets done without a helper that the system will not start.
    fn start_helper(&self, member: usize) -> Option<JoinHandle<()>> {
        let board = self.board.clone();
        thread::Builder::new().name("cg-kernels".into()).spawn(move || board.help(member)).ok()
    }
}

impl Board {
    fn help(&self, member: usize) {
        let mut seen = 0;
        while !self.closed.load(Ordering::Acquire) {
            if !spin_until(|| self.posted.load(Ordering::Acquire) != seen) {
                thread::park();
                continue;
            }
            seen = self.posted.load(Ordering::Acquire);
            let posting = lock(&self.work);
            let Some(work) = *posting else { continue };
            self.busy.fetch_add(1, Ordering::Relaxed);
            drop(posting);
            if panic::catch_unwind(AssertUnwindSafe(|| work(member))).is_err() {
                self.panicked.store(true, Ordering::Relaxed);
            }
            self.busy.fetch_sub(1, Ordering::Release);
        }
    }
}

/// Whether the condition came true soon. It yields as it waits, in case there are more threads than cores.
fn spin_until(condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < SPIN {
        for _ in 0..64 {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
        thread::yield_now();
    }
    condition()
}

impl Drop for Team {
    fn drop(&mut self) {
        self.board.closed.store(true, Ordering::Release);
        self.helpers.get().into_iter().flatten().for_each(|helper| helper.thread().unpark());
    }
}
