//! Shares reading among threads. Copying from the system's cache is work for the processor, not for the disk.

use std::sync::{LazyLock, Mutex};
use std::{iter, panic, thread};

/// More threads than this only wait for memory.
const MOST_THREADS: usize = 8;
/// A thread with less to read costs more than it saves.
const LEAST_SHARE: usize = 2 << 20;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// The results in the order of `jobs`, which read `bytes` in all.
pub fn map<J: Send, T: Send>(jobs: Vec<J>, bytes: usize, work: impl Fn(J) -> T + Sync) -> Vec<T> {
    let wanted = jobs.len().min(bytes / LEAST_SHARE).min(MOST_THREADS);
    let threads = if wanted > 1 { wanted.min(*CORES) } else { 1 };
    let queue = Mutex::new(jobs.into_iter().enumerate());
    let next = || cg_tensor::lock(&queue).next();
    let drain = || iter::from_fn(next).map(|(position, job)| (position, work(job))).collect::<Vec<_>>();
    let mut done = thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let others: Vec<_> = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, drain)).collect();
        let mut done = drain();
        done.extend(others.into_iter().flat_map(|it| it.join().unwrap_or_else(|cause| panic::resume_unwind(cause))));
        done
    });
    done.sort_unstable_by_key(|(position, _)| *position);
    done.into_iter().map(|(_, result)| result).collect()
}
