//! What kernels run with: threads, reusable memory, and a flag that stops them.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use cg_source::Code;
use cg_tensor::{Block, Pool, lock};
use cg_types::DType;
use smallvec::SmallVec;

use crate::team::Team;
use crate::{Number, Result, Tensor, TensorError};

/// Work is measured in elements read or written. Less than this is done before a second thread could help.
const WORTH_SHARING: usize = 1 << 15;
const MOST_THREADS: usize = 256;

/// The next task of one thread's share, on a cache line of its own.
#[repr(align(64))]
struct Cursor(AtomicUsize);

/// How each thread goes through its share of the tasks.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Forwards,
    Backwards,
}

impl Order {
    /// The opposite of the last. A loop that reads the same weights at each step then starts on those in the cache.
    pub fn alternate() -> Order {
        thread_local!(static LAST: Cell<Order> = const { Cell::new(Order::Backwards) });
        LAST.set(if LAST.get() == Order::Forwards { Order::Backwards } else { Order::Forwards });
        LAST.get()
    }
}

/// A clone shares the threads, the pool and the flag.
#[derive(Clone)]
pub struct Context {
    reference: bool,
    team: Arc<Team>,
    pool: Arc<Pool>,
    interrupt: Arc<AtomicBool>,
}

impl Default for Context {
    /// The fast path, on every core.
    fn default() -> Context {
        Context::new(0)
    }
}

impl Context {
    /// The fast path on this many threads, or for 0 on every core. Results do not depend on the number.
    pub fn new(threads: usize) -> Context {
        let threads = NonZero::new(threads).or_else(|| std::thread::available_parallelism().ok());
        let team = Arc::new(Team::new(threads.map_or(1, NonZero::get).min(MOST_THREADS)));
        Context { reference: false, team, pool: Arc::default(), interrupt: Arc::default() }
    }

    /// The reference path: plain loops on one thread, and no native kernels.
    pub fn reference() -> Context {
        Context { reference: true, ..Context::new(1) }
    }

    /// While `flag` is set, long kernels stop with [`Code::Interrupted`]. Clearing it is up to its owner.
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Context {
        Context { interrupt: flag, ..self }
    }

    pub fn is_reference(&self) -> bool {
        self.reference
    }

    pub fn threads(&self) -> usize {
        self.team.size()
    }

    /// An error if the interrupt flag is set.
    pub fn poll(&self) -> Result<()> {
        if self.interrupt.load(Ordering::Relaxed) {
            return Err(TensorError::new(Code::Interrupted, "interrupted"));
        }
        Ok(())
    }

    /// Room for `len` items, holding anything, until the kernel ends.
    pub(crate) fn scratch<T>(&self, len: usize) -> Result<Block> {
        self.pool.take_briefly(len.saturating_mul(size_of::<T>()))
    }

    /// Room that may be kept.
    pub(crate) fn block<T>(&self, len: usize) -> Result<Block> {
        self.pool.take(len.saturating_mul(size_of::<T>()))
    }

    /// A row-major tensor, all of whose bytes `fill` has to write. It is not called for an empty one.
    pub(crate) fn build(
        &self,
        dtype: DType,
        shape: &[usize],
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Tensor> {
        Tensor::build(dtype, shape, |bytes| self.pool.take(bytes), fill)
    }

    /// A tensor made one element at a time, by row-major index.
    pub(crate) fn tabulate(
        &self,
        dtype: DType,
        shape: &[usize],
        element: &mut dyn FnMut(usize) -> Result<Number>,
    ) -> Result<Tensor> {
        Tensor::from_fn(dtype, shape, &mut |index| self.poll().and_then(|()| element(index)))
    }

    /// Runs the tasks `0..count`, on several threads if there is enough `work` in all. The error is that of the first
    /// task to fail, in their order.
    pub(crate) fn for_each(
        &self,
        count: usize,
        work: usize,
        task: &(dyn Fn(usize) -> Result<()> + Sync),
    ) -> Result<()> {
        let attempt = |index| self.poll().and_then(|()| task(index));
        if count <= 1 || work < WORTH_SHARING {
            return (0..count).try_for_each(attempt);
        }
        // Each thread starts on its own share of the tasks, and so mostly meets the data that it last wrote.
        let (shares, earliest, failures) = (self.threads().min(count), AtomicUsize::new(count), Mutex::new(Vec::new()));
        let start = |share: usize| (share * count).div_ceil(shares);
        let cursors: SmallVec<[Cursor; 8]> = (0..shares).map(|share| Cursor(start(share).into())).collect();
        self.team.share(&|member| {
            for share in (member..member + shares).map(|share| share % shares) {
                while let index = cursors[share].0.fetch_add(1, Ordering::Relaxed)
                    && index < start(share + 1).min(earliest.load(Ordering::Relaxed))
                {
                    if let Err(error) = attempt(index) {
                        earliest.fetch_min(index, Ordering::Relaxed);
                        lock(&failures).push((index, error));
                    }
                }
            }
        });
        lock(&failures).drain(..).min_by_key(|(index, _)| *index).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// The task that is as far from the end of its thread's share as this one is from the start.
    pub(crate) fn mirrored(&self, index: usize, count: usize) -> usize {
        let shares = self.threads().min(count);
        let (share, start) = (index * shares / count, |share: usize| (share * count).div_ceil(shares));
        start(share) + start(share + 1) - 1 - index
    }

    /// Runs `task(index, chunk)` for each chunk of `output`, as [`Context::for_each`] does.
    pub(crate) fn for_each_chunk<T: Send>(
        &self,
        output: &mut [T],
        chunk_len: usize,
        work: usize,
        task: &(dyn Fn(usize, &mut [T]) -> Result<()> + Sync),
    ) -> Result<()> {
        if output.len() <= chunk_len {
            return task(0, output);
        }
        let chunks: Vec<_> = output.chunks_mut(chunk_len).map(Mutex::new).collect();
        self.for_each(chunks.len(), work, &|index| task(index, &mut lock(&chunks[index])))
    }
}
