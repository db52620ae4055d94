//! The memory behind a tensor.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cg_types::BlockFormat;

use crate::Tensor;
use crate::{Block, Layout, Result};

/// Read-only memory that belongs to someone else, such as a memory map.
pub trait Foreign: AsRef<[u8]> + Send + Sync {
    /// A hint that these bytes have been copied, so that they need not stay in memory. They remain readable.
    fn release(&self, _bytes: Range<usize>) {}
}

impl Foreign for Vec<u8> {}

/// The views of a buffer that a matmul has read, each with its packed copy if it has one. A write clears them.
pub type Packings = Mutex<Vec<(Layout, Option<Arc<Block>>)>>;

/// What the kernels have made from a buffer, and keep. A write clears it.
pub type Derived = Mutex<Option<Box<dyn Any + Send>>>;

pub const INLINE_BYTES: usize = 32;

#[derive(Clone)]
pub enum Data {
    /// Scalars and shapes need no allocation.
    Inline([u64; INLINE_BYTES / 8]),
    Shared(Arc<Buffer>),
}

pub struct Buffer {
    memory: Memory,
    packings: Packings,
    derived: Derived,
    /// How often an update has had to copy it, counting the buffers that it was copied from.
    forced_copies: u8,
}

enum Memory {
    Owned(Block),
    /// `aligned` is a copy, made only if the bytes are misaligned and something has to compute on them in place.
    Foreign {
        source: Arc<dyn Foreign>,
        range: Range<usize>,
        aligned: OnceLock<Block>,
    },
    /// `bytes` is a vector of `u8` that fills its buffer.
    Blocks {
        format: BlockFormat,
        bytes: Box<Tensor>,
    },
    /// The `f32` values of a row-major tensor, which `widen` writes out only if something needs them so.
    Widened {
        source: Box<Tensor>,
        widen: fn(&Tensor, &mut [f32]),
        wide: OnceLock<Vec<f32>>,
    },
}

impl Data {
    /// Room for at least `bytes`, from `allocate` unless they fit inline.
    pub fn new(bytes: usize, allocate: impl FnOnce(usize) -> Result<Block>) -> Result<Data> {
        if bytes <= INLINE_BYTES { Ok(Data::Inline([0; _])) } else { Ok(Data::shared(Memory::Owned(allocate(bytes)?))) }
    }

    pub fn foreign(source: Arc<dyn Foreign>, range: Range<usize>) -> Data {
        Data::shared(Memory::Foreign { source, range, aligned: OnceLock::new() })
    }

    pub fn of_blocks(format: BlockFormat, bytes: Tensor) -> Data {
        Data::shared(Memory::Blocks { format, bytes: bytes.into() })
    }

    pub fn widening(source: Tensor, widen: fn(&Tensor, &mut [f32])) -> Data {
        Data::shared(Memory::Widened { source: source.into(), widen, wide: OnceLock::new() })
    }

    #[inline]
    pub fn format(&self) -> Option<BlockFormat> {
        let Data::Shared(buffer) = self else { return None };
        if let Memory::Blocks { format, .. } = buffer.memory { Some(format) } else { None }
    }

    #[inline]
    pub fn source(&self) -> Option<&Tensor> {
        let Data::Shared(buffer) = self else { return None };
        if let Memory::Widened { source, .. } = &buffer.memory { Some(source) } else { None }
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Data::Shared(buffer) if Arc::strong_count(buffer) > 1 || !matches!(buffer.memory, Memory::Owned(_)))
    }

    fn shared(memory: Memory) -> Data {
        Data::Shared(Arc::new(Buffer {
            memory,
            packings: Packings::default(),
            derived: Derived::default(),
            forced_copies: 0,
        }))
    }

    /// At any alignment.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Data::Inline(words) => bytemuck::cast_slice(words),
            Data::Shared(buffer) => match &buffer.memory {
                Memory::Owned(block) => block.bytes(),
                Memory::Foreign { source, range, aligned } => {
                    aligned.get().map_or_else(|| &(**source).as_ref()[range.clone()], Block::bytes)
                }
                Memory::Blocks { bytes, .. } => bytes.buffer(),
                Memory::Widened { source, widen, wide } => bytemuck::cast_slice(wide.get_or_init(|| {
                    let mut wide = vec![0.0; source.len()];
                    widen(source, &mut wide);
                    wide
                })),
            },
        }
    }

    pub fn aligned_bytes(&self, alignment: usize) -> Result<&[u8]> {
        let bytes = self.bytes();
        if !bytes.as_ptr().addr().is_multiple_of(alignment)
            && let Data::Shared(buffer) = self
            && let Memory::Foreign { aligned, .. } = &buffer.memory
        {
            let mut copy = Block::zeroed(bytes.len())?;
            copy.bytes_mut().copy_from_slice(bytes);
            self.release_pages();
            return Ok(aligned.get_or_init(|| copy).bytes());
        }
        Ok(bytes)
    }

    pub fn release_pages(&self) {
        if let Data::Shared(buffer) = self
            && let Memory::Foreign { source, range, .. } = &buffer.memory
        {
            source.release(range.clone());
        }
    }

    pub fn packings(&self) -> Option<&Packings> {
        match self {
            Data::Inline(_) => None,
            Data::Shared(buffer) => Some(&buffer.packings),
        }
    }

    pub fn derived(&self) -> Option<&Derived> {
        if let Data::Shared(buffer) = self { Some(&buffer.derived) } else { None }
    }

    pub fn forced_copies(&self) -> u8 {
        match self {
            Data::Inline(_) => 0,
            Data::Shared(buffer) => buffer.forced_copies,
        }
    }

    /// Notes that this new buffer was made because `original` could not be updated in place.
    pub fn replaces(&mut self, original: &Data) {
        if let Data::Shared(buffer) = self {
            let buffer = Arc::get_mut(buffer).expect("a new buffer has one owner");
            buffer.forced_copies = original.forced_copies().saturating_add(1);
        }
    }

    /// The bytes, if they are ours and no other tensor can see them.
    #[inline]
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        match self {
            Data::Inline(words) => Some(bytemuck::cast_slice_mut(words)),
            Data::Shared(buffer) => {
                let buffer = Arc::get_mut(buffer)?;
                let Memory::Owned(block) = &mut buffer.memory else { return None };
                buffer.packings.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
                *buffer.derived.get_mut().unwrap_or_else(PoisonError::into_inner) = None;
                Some(block.bytes_mut())
            }
        }
    }
}
