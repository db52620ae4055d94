//! Aligned blocks of memory that fail with an error, and the pool that reuses them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use bytemuck::Pod;
use cg_source::Code;
use memmap2::MmapMut;

use crate::{Result, TensorError};

pub const CACHE_LINE: usize = 64;
/// The system's allocator is quick below this, and hands out fresh pages, which fault, well above it.
const SMALLEST_POOLED: usize = 4 << 10;
/// From this size up, a block has a mapping of its own, for which huge pages are asked.
pub const HUGE_PAGE: usize = 2 << 20;
const POOL_BLOCKS: usize = 128;
const THREAD_BLOCKS: usize = 12;
const LARGEST_IN_THREAD: usize = 256 << 10;
const POOL_BYTES: usize = 256 << 20;
/// What the pool at first keeps when none of its blocks fits a request, so that it adds little to the peak.
const POOL_BYTES_AFTER_MISS: usize = 32 << 20;

static RESERVED: AtomicUsize = AtomicUsize::new(0);

/// Linux grants more memory than it has and kills the process later, so there the limit has to be ours.
static LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let read = |path| std::fs::read_to_string(path).ok();
    let physical = read("/proc/meminfo").and_then(|text| {
        let total = text.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
        total.trim_end_matches("kB").trim().parse::<usize>().ok()?.checked_mul(1024)
    });
    let container = read("/sys/fs/cgroup/memory.max").and_then(|text| text.trim().parse().ok());
    physical.into_iter().chain(container).min().unwrap_or(1 << (usize::BITS - 1).min(40))
});

/// Whether this many bytes could ever be held.
#[inline]
pub fn could_hold(bytes: usize) -> bool {
    bytes < SMALLEST_POOLED || bytes <= *LIMIT
}

fn exhausted(bytes: usize) -> TensorError {
    let message = format!("out of memory: this needs {} MiB more", bytes.div_ceil(1 << 20));
    TensorError::new(Code::OutOfMemory, message)
}

/// A lock on data that no panic can leave inconsistent.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An empty vector with room for `len` items.
pub fn try_vec<T>(len: usize) -> Result<Vec<T>> {
    let reservation = Reservation::new(len.saturating_mul(size_of::<T>()))?;
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(|_| exhausted(reservation.0))?;
    Ok(items)
}

/// A claim on the machine's memory, for as long as it lives.
#[derive(Default)]
pub struct Reservation(usize);

impl Reservation {
    pub fn new(bytes: usize) -> Result<Reservation> {
        if bytes < SMALLEST_POOLED {
            return Ok(Reservation(0));
        }
        let claim = |reserved: usize| reserved.checked_add(bytes).filter(|total| *total <= *LIMIT);
        RESERVED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).map_err(|_| exhausted(bytes))?;
        Ok(Reservation(bytes))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.0 > 0 {
            RESERVED.fetch_sub(self.0, Ordering::Relaxed);
        }
    }
}

#[derive(Default)]
struct Allocation {
    memory: Memory,
    reservation: Reservation,
}

enum Memory {
    /// With room to skip to a cache line.
    Heap(Vec<u64>),
    Mapped(MmapMut),
}

impl Default for Memory {
    fn default() -> Memory {
        Memory::Heap(Vec::new())
    }
}

impl Allocation {
    fn new(bytes: usize) -> Result<Allocation> {
        let reservation = Reservation::new(bytes)?;
        let memory = if bytes < HUGE_PAGE {
            bytemuck::try_zeroed_vec((bytes + CACHE_LINE).div_ceil(8)).ok().map(Memory::Heap)
        } else {
            map_huge_pages(bytes).map(Memory::Mapped)
        };
        Ok(Allocation { memory: memory.ok_or_else(|| exhausted(bytes))?, reservation })
    }

    fn size(&self) -> usize {
        self.reservation.0
    }
}

pub fn map_huge_pages(bytes: usize) -> Option<MmapMut> {
    // Linux puts a mapping on a huge page's boundary if it is a whole number of them. The excess is never touched.
    let map = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE)).ok()?;
    // They fault 512 times less often. It is only advice, so a refusal is no loss.
    #[cfg(target_os = "linux")]
    map.advise_range(memmap2::Advice::HugePage, 0, bytes / HUGE_PAGE * HUGE_PAGE).ok();
    Some(map)
}

#[inline]
fn to_cache_line(words: &[u64]) -> usize {
    words.as_ptr().addr().wrapping_neg() % CACHE_LINE
}

/// Bytes that start on a cache line.
pub struct Block {
    allocation: Allocation,
    len: usize,
    home: Home,
}

/// Where a block goes when it is dropped.
#[derive(Default)]
enum Home {
    #[default]
    System,
    Pool(Arc<Pool>),
    Thread,
}

thread_local! {
    static THREAD_SPARES: RefCell<Vec<Allocation>> = const { RefCell::new(Vec::new()) };
}

impl Block {
    pub fn zeroed(len: usize) -> Result<Block> {
        Ok(Block { allocation: Allocation::new(len)?, len, home: Home::System })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.allocation.memory {
            Memory::Heap(words) => &bytemuck::cast_slice(words)[to_cache_line(words)..][..self.len],
            Memory::Mapped(map) => &map[..self.len],
        }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.allocation.memory {
            Memory::Heap(words) => {
                let start = to_cache_line(words);
                &mut bytemuck::cast_slice_mut(words)[start..][..self.len]
            }
            Memory::Mapped(map) => &mut map[..self.len],
        }
    }

    pub fn items<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }

    pub fn items_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let allocation = std::mem::take(&mut self.allocation);
        match std::mem::take(&mut self.home) {
            Home::Pool(pool) if allocation.size() <= POOL_BYTES => lock(&pool.0).put(allocation),
            Home::Thread => {
                // A thread that is ending has none.
                let _ = THREAD_SPARES.try_with(|spares| {
                    let mut spares = spares.borrow_mut();
                    if spares.len() == THREAD_BLOCKS {
                        spares.remove(0);
                    }
                    spares.push(allocation);
                });
            }
            _ => {}
        }
    }
}

/// It has cache lines to itself, as every thread writes to it.
#[derive(Default)]
#[repr(align(128))]
pub struct Pool(Mutex<Spares>);

#[derive(Default)]
struct Spares {
    /// Blocks that were dropped, oldest first, each with the thread whose cache may still hold it.
    blocks: VecDeque<(Allocation, ThreadId)>,
    bytes: usize,
    /// The sizes of the latest blocks to be evicted.
    evicted: VecDeque<usize>,
    /// How much was evicted and then needed again. The pool keeps that much more, so a loop soon allocates nothing.
    refaulted: usize,
}

impl Pool {
    /// [`Pool::take`], for a block that one task uses and drops. A small one comes from the thread's own spares: between
    /// distant cores, the pool's lock takes as long as a task.
    pub fn take_briefly(self: &Arc<Pool>, len: usize) -> Result<Block> {
        if len > LARGEST_IN_THREAD {
            return self.take(len);
        }
        let size = len.next_power_of_two().max(SMALLEST_POOLED);
        let spare =
            THREAD_SPARES.with_borrow_mut(|all| all.iter().rposition(|it| it.size() == size).map(|at| all.remove(at)));
        Ok(Block { allocation: spare.map_or_else(|| Allocation::new(size), Ok)?, len, home: Home::Thread })
    }

    /// A block that holds whatever was last written to it.
    pub fn take(self: &Arc<Pool>, len: usize) -> Result<Block> {
        if len < SMALLEST_POOLED {
            return Block::zeroed(len);
        }
        // Eight sizes to an octave, so that a tensor that grows by a row at a time mostly reuses its block.
        let size = if len > POOL_BYTES { len } else { len.next_multiple_of(1 << (len.ilog2() - 3)) };
        let spare = lock(&self.0).take(size);
        Ok(Block { allocation: spare.map_or_else(|| Allocation::new(size), Ok)?, len, home: Home::Pool(self.clone()) })
    }
}

impl Spares {
    fn take(&mut self, size: usize) -> Option<Allocation> {
        let thread = thread::current().id();
        let newest = |wanted: Option<ThreadId>| {
            self.blocks.iter().rposition(|(block, user)| block.size() == size && wanted.is_none_or(|it| it == *user))
        };
        if let Some(position) = newest(Some(thread)).or_else(|| newest(None)) {
            self.bytes -= size;
            return self.blocks.remove(position).map(|(block, _)| block);
        }
        if let Some(position) = self.evicted.iter().position(|&evicted| evicted == size) {
            self.evicted.remove(position);
            self.refaulted = POOL_BYTES.min(self.refaulted + size);
        }
        self.trim(POOL_BYTES_AFTER_MISS + self.refaulted);
        None
    }

    fn put(&mut self, block: Allocation) {
        self.bytes += block.size();
        self.blocks.push_back((block, thread::current().id()));
        self.trim(POOL_BYTES);
    }

    fn trim(&mut self, bytes: usize) {
        while (self.blocks.len() > POOL_BLOCKS || self.bytes > bytes)
            && let Some((oldest, _)) = self.blocks.pop_front()
        {
            self.bytes -= oldest.size();
            self.evicted.truncate(POOL_BLOCKS);
            self.evicted.push_front(oldest.size());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_block_is_reused_and_the_pool_is_bounded() {
        let pool = Arc::new(Pool::default());
        let first = pool.take(100_000).unwrap().bytes().as_ptr();
        assert_eq!(pool.take(100_100).unwrap().bytes().as_ptr(), first);
        assert_eq!(first.addr() % CACHE_LINE, 0);

        drop((0..200).map(|_| pool.take(8192).unwrap()).collect::<Vec<_>>());
        assert_eq!(lock(&pool.0).blocks.len(), POOL_BLOCKS);
    }

    #[test]
    fn a_loop_over_large_sizes_comes_to_keep_them_all() {
        let pool = Arc::new(Pool::default());
        let lap = || {
            [40 << 20, 48 << 20, 56 << 20].into_iter().for_each(|len| drop(pool.take(len)));
            lock(&pool.0).blocks.len()
        };
        assert_eq!([lap(), lap(), lap()], [1, 3, 3]);
    }

    #[test]
    fn more_than_the_machine_has_is_an_error() {
        for bytes in [*LIMIT + 1, usize::MAX] {
            assert_eq!(Block::zeroed(bytes).err().map(|error| error.code), Some(Code::OutOfMemory));
        }
    }
}
