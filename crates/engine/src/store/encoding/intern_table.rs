//! A concurrent intern table: it maps each distinct subvector to a small index.
//!
//! Invariant: a value is written before the slot with its index is claimed, and never again, so a
//! thread that sees the slot may read the value. Two threads with equal values probe the same
//! slots.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crossbeam::utils::CachePadded;
use rayon::prelude::*;

use crate::store::pages::MappedWords;
use crate::support::OutOfMemory;
use crate::support::simd::prefetch_address;

const WORDS_PER_EXPORT_CHUNK: usize = 1 << 16;

/// The table must grow before it accepts another value.
#[derive(Debug)]
pub struct InternTableFull;

/// A worker's reserved but unused indices, and the number that it has reserved in total.
#[derive(Clone, Default)]
pub struct IndexReservation {
    indices: Range<usize>,
    total_count: usize,
}

pub struct InternTable {
    value_length: usize,
    /// The hash slots. Each is zero, or the upper half of a value's hash above its index plus one.
    slots: MappedWords,
    values: MappedWords,
    capacity: usize,
    /// The number of indices that workers have reserved, including unused indices.
    reserved_count: CachePadded<AtomicUsize>,
}

impl InternTable {
    pub fn new(value_length: usize, capacity: usize) -> Result<InternTable, OutOfMemory> {
        if capacity > 1 << 31 {
            return Err(OutOfMemory);
        }
        // A table that fits in the cache is kept sparse, since mispredicted probes dominate its
        // cost.
        let slots = (capacity * if capacity <= 1 << 14 { 4 } else { 2 }).next_power_of_two();
        let (slots, values) = (
            MappedWords::allocate_zeroed(slots, true)?,
            MappedWords::allocate_zeroed(capacity * value_length, true)?,
        );
        Ok(InternTable {
            value_length,
            slots,
            values,
            capacity,
            reserved_count: CachePadded::default(),
        })
    }

    /// Returns an upper bound on the indices in use.
    pub fn len(&self) -> usize {
        self.reserved_count.load(Relaxed).min(self.capacity)
    }

    pub fn is_full(&self) -> bool {
        self.len() == self.capacity
    }

    pub fn count_bytes(&self) -> usize {
        (self.slots.len() + self.len() * self.value_length) * 8
    }

    #[inline(always)]
    pub fn hash_value(value: &[u64]) -> u64 {
        // The products are independent, so a long value takes half a cycle per word.
        let fold = |left: u64, right: u64| {
            let product = u128::from(left) * u128::from(right);
            product as u64 ^ (product >> 64) as u64
        };
        let (mut hash, mut salt) = (0u64, 0x243f_6a88_85a3_08d3u64);
        for pair in value.chunks(2) {
            hash = hash.wrapping_add(fold(
                pair[0] ^ salt,
                pair.get(1).unwrap_or(&0) ^ 0xf135_7aea_2e62_a9c5,
            ));
            salt = salt.wrapping_add(0x1319_8a2e_0370_7345);
        }
        hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    #[inline(always)]
    fn get_home_slot(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    /// Returns whether lookups are likely to miss the cache.
    pub fn exceeds_cache_size(&self) -> bool {
        self.capacity * (self.value_length + 2) > 1 << 15
    }

    #[inline(always)]
    pub fn prefetch_slot(&self, hash: u64) {
        prefetch_address(&self.slots[self.get_home_slot(hash)]);
    }

    /// Returns the most likely index of a value with `hash`, for prefetching.
    #[inline(always)]
    pub fn predict_index(&self, hash: u64) -> usize {
        (self.slots[self.get_home_slot(hash)].load(Relaxed) as u32).saturating_sub(1) as usize
    }

    #[inline(always)]
    pub fn prefetch_value(&self, index: usize) {
        prefetch_address(self.values.as_ptr().wrapping_add(index * self.value_length));
    }

    /// Returns the value with `index`, which must come from [`InternTable::intern_value`] and must
    /// have reached this thread through a synchronising operation.
    #[inline(always)]
    pub fn get_value(&self, index: usize) -> &[AtomicU64] {
        &self.values[index * self.value_length..][..self.value_length]
    }

    /// Returns the index of `value`, and inserts it if it is new. `reservation` holds the calling
    /// worker's unused indices.
    #[inline(always)]
    pub fn intern_value(
        &self,
        value: &[u64],
        hash: u64,
        reservation: &mut IndexReservation,
    ) -> Result<usize, InternTableFull> {
        let mut slot_index = self.get_home_slot(hash);
        loop {
            // Acquire pairs with the Release in `claim_slot`.
            let slot = self.slots[slot_index].load(Acquire);
            if slot == 0 {
                match self.claim_slot(slot_index, value, hash, reservation)? {
                    Some(index) => return Ok(index),
                    None => continue,
                }
            }
            let index = (slot as u32 - 1) as usize;
            if (slot ^ hash) >> 32 == 0 && self.has_value_at(index, value) {
                return Ok(index);
            }
            slot_index = (slot_index + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn has_value_at(&self, index: usize, value: &[u64]) -> bool {
        let mut difference = 0;
        for (stored, word) in self.values[index * value.len()..][..value.len()].iter().zip(value) {
            difference |= stored.load(Relaxed) ^ word;
        }
        difference == 0
    }

    /// Tries to insert `value` at the empty `slot_index`. Returns its index, or `None` if another
    /// thread took the slot.
    #[inline(never)]
    fn claim_slot(
        &self,
        slot_index: usize,
        value: &[u64],
        hash: u64,
        reservation: &mut IndexReservation,
    ) -> Result<Option<usize>, InternTableFull> {
        if reservation.indices.is_empty() {
            // Small tables need dense indices; large tables need little contention on the counter.
            // A worker's unused indices are lost at its next pause, which may follow every level.
            let count = (self.len() / 1024).min(reservation.total_count / 8).clamp(1, 1024);
            let start = self.reserved_count.fetch_add(count, Relaxed);
            if start >= self.capacity {
                return Err(InternTableFull);
            }
            *reservation = IndexReservation {
                indices: start..self.capacity.min(start + count),
                total_count: reservation.total_count + count,
            };
        }
        let index = reservation.indices.start;
        self.get_value(index)
            .iter()
            .zip(value)
            .for_each(|(stored, &word)| stored.store(word, Relaxed));
        let slot = hash >> 32 << 32 | (index as u64 + 1);
        let is_claimed = self.slots[slot_index].compare_exchange(0, slot, Release, Relaxed).is_ok();
        reservation.indices.start += usize::from(is_claimed);
        Ok(is_claimed.then_some(index))
    }

    /// Increases the capacity. Every value keeps its index.
    pub fn grow_capacity(&mut self) -> Result<(), OutOfMemory> {
        let new = InternTable::new(
            self.value_length,
            self.capacity * if self.capacity < 1 << 12 { 4 } else { 2 },
        )?;
        new.reserved_count.store(self.len(), Relaxed);
        let values = self.values.par_iter().zip(&new.values[..]).with_min_len(1 << 16);
        values.for_each(|(old, new)| new.store(old.load(Relaxed), Relaxed));
        self.iter_occupied_slots().for_each(|slot| {
            let mut slot_index = new.get_home_slot(slot);
            while new.slots[slot_index].compare_exchange(0, slot, Relaxed, Relaxed).is_err() {
                slot_index = (slot_index + 1) & (new.slots.len() - 1);
            }
        });
        *self = new;
        Ok(())
    }

    /// Calls `consume` with chunks of the values whose indices are at least `first_index`. Each
    /// value follows its index.
    pub fn export_values(&self, first_index: usize, consume: impl Fn(&[u64]) + Sync) {
        let slots = if first_index < self.len() { &self.slots[..] } else { &[] };
        slots.par_chunks((WORDS_PER_EXPORT_CHUNK / self.value_length).max(1)).for_each(|slots| {
            let mut words = Vec::new();
            let indices =
                slots.iter().filter_map(|slot| (slot.load(Relaxed) as u32).checked_sub(1));
            for index in indices.filter(|&index| index as usize >= first_index) {
                words.push(index.into());
                words.extend(self.get_value(index as usize).iter().map(|word| word.load(Relaxed)));
            }
            if !words.is_empty() {
                consume(&words);
            }
        });
    }

    /// Inserts the `words` that `export_values` produced. The capacity must exceed their indices.
    pub fn import_values(&self, words: &[u64]) {
        for entry in words.chunks_exact(self.value_length + 1) {
            let (index, value) = (entry[0] as usize, &entry[1..]);
            // With a reserved index, interning cannot fail.
            let _ = self.intern_value(
                value,
                InternTable::hash_value(value),
                &mut IndexReservation { indices: index..index + 1, total_count: 0 },
            );
        }
        let max_index = words.iter().step_by(self.value_length + 1).max();
        self.reserved_count.fetch_max(max_index.map_or(0, |&index| index as usize + 1), Relaxed);
    }

    /// Returns, for each word, the bits in which some value differs from `base`.
    pub fn compute_varying_bits(&self, base: &[u64]) -> Vec<u64> {
        let create_zero_mask = || vec![0; self.value_length];
        let add = |mut bits: Vec<u64>, slot: u64| {
            let words = self.get_value((slot as u32 - 1) as usize).iter().zip(base);
            bits.iter_mut()
                .zip(words)
                .for_each(|(bits, (word, base))| *bits |= word.load(Relaxed) ^ base);
            bits
        };
        let join = |left: Vec<u64>, right: Vec<u64>| {
            left.iter().zip(right).map(|(left, right)| left | right).collect()
        };
        self.iter_occupied_slots().fold(create_zero_mask, add).reduce(create_zero_mask, join)
    }

    fn iter_occupied_slots(&self) -> impl ParallelIterator<Item = u64> {
        self.slots
            .par_iter()
            .with_min_len(1 << 14)
            .map(|slot| slot.load(Relaxed))
            .filter(|&slot| slot != 0)
    }
}
