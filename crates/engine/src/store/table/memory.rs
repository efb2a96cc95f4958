//! The table's words, behind a trait so that loom can substitute its atomics under the same code.
//!
//! Every access is relaxed. A slot is self-contained, so the table relies only on the modification
//! order of each word.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::store::pages::MappedWords;
use crate::support::OutOfMemory;
use crate::support::simd::{self, BucketScan, Cpu};

pub trait TableMemory: Sized + Sync {
    fn allocate_zeroed(words: usize) -> Result<Self, OutOfMemory>;
    fn load_word(&self, word: usize) -> u64;
    fn store_word(&self, word: usize, value: u64);
    /// Returns the previous value of `word`.
    fn compare_and_swap(&self, word: usize, old: u64, new: u64) -> u64;
    fn scan_bucket(
        &self,
        cpu: impl Cpu,
        bucket: usize,
        is_32_bit: bool,
        entry: u64,
        mask: u64,
    ) -> BucketScan;
    fn prefetch_bucket(&self, _bucket: usize) {}
    /// Frees `_words`, which will not be read again.
    fn release_words(&self, _words: Range<usize>) {}
}

impl TableMemory for MappedWords {
    fn allocate_zeroed(words: usize) -> Result<MappedWords, OutOfMemory> {
        MappedWords::allocate_zeroed(words, true)
    }

    #[inline(always)]
    fn load_word(&self, word: usize) -> u64 {
        self[word].load(Relaxed)
    }

    #[inline(always)]
    fn store_word(&self, word: usize, value: u64) {
        self[word].store(value, Relaxed);
    }

    #[inline(always)]
    fn compare_and_swap(&self, word: usize, old: u64, new: u64) -> u64 {
        self[word].compare_exchange(old, new, Relaxed, Relaxed).unwrap_or_else(|found| found)
    }

    #[inline(always)]
    fn scan_bucket(
        &self,
        cpu: impl Cpu,
        bucket: usize,
        is_32_bit: bool,
        entry: u64,
        mask: u64,
    ) -> BucketScan {
        cpu.scan_bucket(&self.as_chunks().0[bucket], is_32_bit, entry, mask)
    }

    #[inline(always)]
    fn prefetch_bucket(&self, bucket: usize) {
        simd::prefetch_address(self.as_ptr().wrapping_add(bucket * 8));
    }

    fn release_words(&self, words: Range<usize>) {
        MappedWords::release_pages(self, words);
    }
}
