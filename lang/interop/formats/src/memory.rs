//! The memory that a large tensor is read into, which only this process can change.
//!
//! When memory is short, it is backed by an unnamed temporary file, so that the system can evict it.

use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cg_tensor::{Foreign, HUGE_PAGE, could_hold, map_huge_pages};
use memmap2::{Mmap, MmapMut, MmapOptions};

use crate::input::Input;
use crate::parallel;

/// Anything smaller goes on the heap.
const SMALLEST_MAPPED: usize = 128 << 10;

/// The bytes of all [`Pages`] that no file backs.
static RESIDENT: AtomicUsize = AtomicUsize::new(0);

/// A copy of a part of a file. A large part is shared among threads.
pub fn copy(input: &Input, range: Range<usize>) -> io::Result<Arc<dyn Foreign>> {
    let length = range.len();
    if !has_room_for(length) {
        return read(&mut input.at(range.start), length);
    }
    filled(length, |bytes| {
        let parts = bytes.chunks_mut(HUGE_PAGE).zip(range.step_by(HUGE_PAGE)).collect();
        parallel::map(parts, length, |(part, start): (&mut [u8], usize)| input.at(start).read_exact(part))
            .into_iter()
            .collect()
    })
}

/// The next `length` bytes.
pub fn read(reader: &mut impl Read, length: usize) -> io::Result<Arc<dyn Foreign>> {
    if has_room_for(length) {
        return filled(length, |bytes| reader.read_exact(bytes));
    }
    let file = temporary_file(reader, length).map_err(|error| {
        io::Error::other(format!("its {length} bytes fit neither in memory nor in the temporary folder ({error})"))
    })?;
    // SAFETY: the file has no name, so no other program can write to it, and this one never does again.
    #[allow(unsafe_code)]
    let map = unsafe { Mmap::map(&file)? };
    Ok(Arc::new(Pages { map, length, is_resident: AtomicBool::new(false) }))
}

/// Loaded tensors may take half of the machine's memory.
fn has_room_for(length: usize) -> bool {
    length < SMALLEST_MAPPED || could_hold(RESIDENT.load(Ordering::Relaxed).saturating_add(length).saturating_mul(2))
}

pub fn filled(length: usize, fill: impl FnOnce(&mut [u8]) -> io::Result<()>) -> io::Result<Arc<dyn Foreign>> {
    if length < SMALLEST_MAPPED {
        let mut bytes = vec![0; length];
        fill(&mut bytes)?;
        return Ok(Arc::new(bytes));
    }
    let map = could_hold(length).then(|| allocate(length)).flatten();
    let mut map = map.ok_or_else(|| io::Error::other(format!("its {length} bytes do not fit in memory")))?;
    fill(&mut map[..length])?;
    let map = map.make_read_only()?;
    RESIDENT.fetch_add(length, Ordering::Relaxed);
    Ok(Arc::new(Pages { map, length, is_resident: AtomicBool::new(true) }))
}

/// Page faults would take longer than the read, so small pages are made all at once, and huge ones are asked for.
fn allocate(length: usize) -> Option<MmapMut> {
    if length < HUGE_PAGE { MmapOptions::new().len(length).populate().map_anon().ok() } else { map_huge_pages(length) }
}

fn temporary_file(reader: &mut impl Read, length: usize) -> io::Result<std::fs::File> {
    #[cfg(target_os = "linux")]
    if length as u64 > linux::file_size_limit() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = tempfile::tempfile()?;
    let mut out = BufWriter::with_capacity(SMALLEST_MAPPED, &file);
    if io::copy(&mut reader.take(length as u64), &mut out)? < length as u64 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    out.flush()?;
    drop(out);
    Ok(file)
}

struct Pages {
    map: Mmap,
    length: usize,
    is_resident: AtomicBool,
}

impl AsRef<[u8]> for Pages {
    fn as_ref(&self) -> &[u8] {
        &self.map[..self.length]
    }
}

impl Foreign for Pages {
    /// A weight that has been packed for products would otherwise be in memory twice.
    #[cfg(target_os = "linux")]
    fn release(&self, _: Range<usize>) {
        if self.is_resident.load(Ordering::Relaxed)
            && let Ok(file) = temporary_file(&mut self.as_ref(), self.length)
            && linux::map_over(self.as_ref(), &file)
            && self.is_resident.swap(false, Ordering::Relaxed)
        {
            RESIDENT.fetch_sub(self.length, Ordering::Relaxed);
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if *self.is_resident.get_mut() {
            RESIDENT.fetch_sub(self.length, Ordering::Relaxed);
        }
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux {
    use std::fs::File;
    use std::os::fd::AsRawFd;

    /// Writing past it raises a signal, which would end a Rust host.
    pub fn file_size_limit() -> u64 {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it only fills in `limit`.
        unsafe { libc::getrlimit64(libc::RLIMIT_FSIZE, &mut limit) };
        limit.rlim_cur
    }

    /// `pages` is the start of a read-only map, and `file` an unnamed copy of it.
    pub fn map_over(pages: &[u8], file: &File) -> bool {
        let (start, flags) = (pages.as_ptr().cast_mut().cast(), libc::MAP_PRIVATE | libc::MAP_FIXED);
        // SAFETY: the new pages hold the same bytes, and nothing can change them. They replace the old ones in one
        // step, so a thread that is reading them sees no difference.
        unsafe { libc::mmap(start, pages.len(), libc::PROT_READ, flags, file.as_raw_fd(), 0) != libc::MAP_FAILED }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_copy_keeps_its_bytes_once_it_is_released_and_its_file_is_gone() {
        let bytes: Vec<u8> = (0..5 * HUGE_PAGE / 2).map(|at| (at % 251) as u8).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &bytes).unwrap();
        let copy = copy(&Input::open(file.path()).unwrap(), 3..bytes.len()).unwrap();
        std::fs::write(&file, b"").unwrap();
        assert!((*copy).as_ref() == &bytes[3..]);
        copy.release(0..bytes.len() - 3);
        assert!((*copy).as_ref() == &bytes[3..]);
    }
}
