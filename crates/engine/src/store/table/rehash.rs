//! Rehashes the table into another size or slot width, on all workers.
//!
//! Keys keep their order, so a stripe of the old table maps to a stripe of the new table: both are
//! traversed once, sequentially, and the old pages are freed along the way.
//!
//! Invariant: a stripe of the new table has one writer, which needs no atomic read-modify-write.
//! The few keys that overflow it are inserted normally once every stripe is done.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    HashedKey, KeyTable, SlotIndex, SlotMetadata, TableGeometry, TableMemory, extract_entry,
    locate_slot,
};
use crate::store::pages::HUGE_PAGE_BYTES;
use crate::support::OutOfMemory;
use crate::support::simd::{Cpu, Kernel, dispatch_kernel};

const BLOCK_BUCKETS: usize = 32;

impl<M: TableMemory> KeyTable<M> {
    /// Copies the entries of `block`, at most [`BLOCK_BUCKETS`] buckets, to `entries`, and their
    /// bucket indices to `buckets`. Returns their number.
    #[inline(always)]
    fn compact_entries(
        &self,
        cpu: impl Cpu,
        is_32_bit: bool,
        block: Range<usize>,
        entries: &mut [u64],
        buckets: &mut [usize],
    ) -> usize {
        let (slots, mut count) = (8 << usize::from(is_32_bit), 0);
        for bucket in block {
            for (index, entry) in entries[count..count + slots].iter_mut().enumerate() {
                let (word, shift) = locate_slot(SlotIndex(bucket * slots + index), is_32_bit);
                *entry = extract_entry(self.memory.load_word(word), shift, is_32_bit);
            }
            buckets[count..count + slots].fill(bucket);
            count += (self.memory.scan_bucket(cpu, bucket, is_32_bit, 0, 0).empty | 1 << slots)
                .trailing_zeros() as usize;
        }
        count
    }

    /// Returns bucket ranges that cover the table. Each is one huge page, or less if one page per
    /// worker would be a large fraction of the table.
    pub fn split_into_stripes(&self) -> impl IndexedParallelIterator<Item = Range<usize>> + use<M> {
        let (buckets, buckets_per_page) =
            (self.geometry.bucket_count, HUGE_PAGE_BYTES / TableGeometry::BUCKET_BYTES);
        let length = (buckets / (32 * rayon::current_num_threads()))
            .next_power_of_two()
            .clamp(1024, buckets_per_page);
        let stripe = move |index: usize| index * length..buckets.min((index + 1) * length);
        (0..buckets.div_ceil(length)).into_par_iter().with_max_len(1).map(stripe)
    }

    /// Frees the memory of `buckets`, which must not be read again.
    pub fn release_buckets(&self, buckets: Range<usize>) {
        self.memory.release_words(buckets.start * 8..buckets.end * 8);
    }

    /// Moves all entries into a table of `geometry`. After an error, the contents are lost.
    pub fn rehash_entries(&mut self, geometry: TableGeometry) -> Result<(), OutOfMemory> {
        let new = KeyTable::new(geometry)?;
        let overflow_entries: Vec<_> =
            self.split_into_stripes().map(|stripe| self.move_stripe(stripe, &new)).collect();
        *self = new;
        overflow_entries
            .par_iter()
            .try_for_each(|overflow_entries| {
                self.insert_with_metadata(overflow_entries.iter().copied())
            })
            .map_err(|_| OutOfMemory)
    }

    /// Moves the entries of `stripe` into `new`. Returns those that overflow the corresponding
    /// stripe of `new`.
    pub(super) fn move_stripe(
        &self,
        stripe: Range<usize>,
        new: &KeyTable<M>,
    ) -> Vec<(HashedKey, SlotMetadata)> {
        let overflow_entries =
            dispatch_kernel(MoveStripeKernel { old: self, stripe: stripe.clone(), new }, false);
        self.release_buckets(stripe);
        overflow_entries
    }
}

struct MoveStripeKernel<'a, M> {
    old: &'a KeyTable<M>,
    stripe: Range<usize>,
    new: &'a KeyTable<M>,
}

impl<M: TableMemory> Kernel for MoveStripeKernel<'_, M> {
    type Output = Vec<(HashedKey, SlotMetadata)>;

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, cpu: C) -> Self::Output {
        let MoveStripeKernel { old, stripe, new } = self;
        let (geometry, old_geometry) = (new.geometry, old.geometry);
        let map_bucket = |bucket: usize| {
            (bucket as u128 * geometry.bucket_count as u128 / old.geometry.bucket_count as u128)
                as usize
        };
        let first = map_bucket(stripe.start);
        let mut occupancy = vec![0u8; map_bucket(stripe.end) - first];
        let mut overflow_entries = Vec::new();
        let (mut entries, mut buckets) = ([0; BLOCK_BUCKETS * 16], [0; BLOCK_BUCKETS * 16]);
        for start in stripe.clone().step_by(BLOCK_BUCKETS) {
            // The occupancy of a bucket is unpredictable, so a block's entries are compacted first.
            let block = start..stripe.end.min(start + BLOCK_BUCKETS);
            let count = match old.geometry.is_32_bit {
                true => old.compact_entries(cpu, true, block, &mut entries, &mut buckets),
                false => old.compact_entries(cpu, false, block, &mut entries, &mut buckets),
            };
            'entries: for (&stored, &bucket) in entries[..count].iter().zip(&buckets) {
                let (hashed, metadata) = (
                    old_geometry.decode_entry(bucket, stored),
                    stored & old_geometry.get_metadata_mask(),
                );
                let mut probe = Some(geometry.compute_first_probe(hashed));
                while let Some((bucket, entry)) = probe
                    && let Some(count) = occupancy.get_mut(bucket.wrapping_sub(first))
                {
                    if *count >> geometry.get_bucket_shift() == 0 {
                        let slot = SlotIndex(
                            (bucket << geometry.get_bucket_shift()) + usize::from(*count),
                        );
                        let (word, shift) = locate_slot(slot, geometry.is_32_bit);
                        let neighbour =
                            if geometry.is_32_bit { new.memory.load_word(word) } else { 0 };
                        new.memory.store_word(word, neighbour | (entry | metadata) << shift);
                        *count += 1;
                        continue 'entries;
                    }
                    probe = geometry.compute_next_probe(bucket, entry);
                }
                overflow_entries.push((hashed, metadata as SlotMetadata));
            }
        }
        overflow_entries
    }
}
