//! Large zeroed arrays of atomic words, in anonymous memory mappings.
//!
//! A page is not resident until it is touched, and is allocated on the NUMA node of the thread that
//! first touches it.

use std::ops::{Deref, Range};
use std::sync::atomic::AtomicU64;

use memmap2::{MmapOptions, MmapRaw};

use crate::support::{OutOfMemory, check_address_space};

pub const HUGE_PAGE_BYTES: usize = 2 << 20;

/// A multiple of the page size of every supported system.
const RELEASE_ALIGNMENT: usize = 64 << 10;

pub struct MappedWords {
    map: MmapRaw,
    /// The offset in bytes of the first word, which aligns it to a huge page.
    start_offset: usize,
    word_count: usize,
}

impl MappedWords {
    /// Maps `word_count` zero words. `use_huge_pages` suits memory that is fully used, in random
    /// order.
    pub fn allocate_zeroed(
        word_count: usize,
        use_huge_pages: bool,
    ) -> Result<MappedWords, OutOfMemory> {
        let use_huge_pages = use_huge_pages && word_count * 8 >= HUGE_PAGE_BYTES;
        let alignment = if use_huge_pages { HUGE_PAGE_BYTES } else { 1 };
        check_address_space(word_count * 8 + alignment)?;
        let map = MmapOptions::new().len(word_count * 8 + alignment).no_reserve_swap().map_anon();
        let map = MmapRaw::from(map.map_err(|_| OutOfMemory)?);
        let start_offset = map.as_ptr().addr().next_multiple_of(alignment) - map.as_ptr().addr();
        #[cfg(target_os = "linux")]
        if use_huge_pages {
            // A kernel without huge pages returns an error, which only costs speed.
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        Ok(MappedWords { map, start_offset, word_count })
    }

    /// Frees the whole pages within `word_range`, which must not be read again.
    pub fn release_pages(&self, word_range: Range<usize>) {
        let address = |word: usize| {
            self.map.as_ptr().addr() + self.start_offset + word.min(self.word_count) * 8
        };
        let start = address(word_range.start).next_multiple_of(RELEASE_ALIGNMENT);
        let end = address(word_range.end) / RELEASE_ALIGNMENT * RELEASE_ALIGNMENT;
        #[cfg(unix)]
        if start < end {
            let (advice, offset) =
                (memmap2::UncheckedAdvice::DontNeed, start - self.map.as_ptr().addr());
            // SAFETY: the range is within the mapping, and stays mapped. Its words become zero, as
            // if by a store of another thread, and they are only accessed atomically.
            let _ = unsafe { self.map.unchecked_advise_range(advice, offset, end - start) };
        }
    }
}

impl Deref for MappedWords {
    type Target = [AtomicU64];

    #[inline(always)]
    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is private, page-aligned and zeroed, lives as long as `self`, and has
        // `word_count` words after `start_offset`. Nothing else refers to it.
        unsafe {
            std::slice::from_raw_parts(
                self.map.as_ptr().add(self.start_offset).cast(),
                self.word_count,
            )
        }
    }
}
