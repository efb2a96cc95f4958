//! The hash table of the visited set: an exact, lock-free set of keys with a few metadata bits
//! each.
//!
//! Open addressing over buckets of one cache line. A key fits in its slot, so one compare-and-swap
//! inserts it, and no thread waits for a partly written entry.
//!
//! Invariant: a slot's key never changes, and a key goes into the first empty slot of its probe
//! sequence. Two threads with the same key therefore compete for one slot, and exactly one inserts
//! it. Checked in `loom_tests.rs`.

mod geometry;
#[cfg(test)]
mod loom_tests;
mod memory;
mod rehash;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use geometry::{HashedKey, TableGeometry};
use memory::TableMemory;

use super::pages::MappedWords;
use super::{KeyList, StateKey};
use crate::support::simd::{Cpu, Kernel, dispatch_kernel, dispatch_kernel_avx512};
use crate::support::{OutOfMemory, iter_set_bits, select_indices};

/// A few bits that a search stores with each state. They are initially zero.
pub type SlotMetadata = u16;

/// The index of a key's slot. Valid until the next resize.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug, Serialize, Deserialize)]
pub struct SlotIndex(pub usize);

/// Some key found no empty slot within the probe limit.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct TableFull;

pub struct KeyTable<M = MappedWords> {
    memory: M,
    geometry: TableGeometry,
}

/// The scratch buffers and the results of a batch of insertions.
#[derive(Default)]
pub struct LookupBatch {
    probes: Vec<(usize, u64)>,
    pending: Vec<u32>,
    scratch: Vec<u32>,
    is_inserted: Vec<bool>,
    /// The result of probing the home buckets, if [`KeyTable::begin_insert`] has done so.
    home_probe_result: Option<Result<(), TableFull>>,
    /// The slot of each key.
    pub slots: Vec<SlotIndex>,
    /// The indices of the keys that this batch inserted, in ascending order.
    pub inserted_indices: Vec<u32>,
}

impl<M: TableMemory> KeyTable<M> {
    pub fn new(geometry: TableGeometry) -> Result<KeyTable<M>, OutOfMemory> {
        Ok(KeyTable { memory: M::allocate_zeroed(geometry.count_bytes() / 8)?, geometry })
    }

    pub fn get_geometry(&self) -> TableGeometry {
        self.geometry
    }

    /// Computes the first probe of each of `keys`, which must fit the geometry, and prefetches its
    /// bucket if `prefetch` is set.
    pub fn prepare_lookups(&self, keys: &KeyList, lookups: &mut LookupBatch, prefetch: bool) {
        lookups.home_probe_result = None;
        dispatch_kernel(PrepareKernel { table: self, keys, lookups, prefetch }, false);
    }

    /// Probes the home buckets of the prepared keys, and prefetches the next bucket of each
    /// unresolved key. [`KeyTable::insert_keys`] must follow.
    pub fn begin_insert(&self, lookups: &mut LookupBatch, portable: bool) {
        lookups.home_probe_result = Some(dispatch_kernel_avx512(
            InsertKernel { table: self, lookups, is_complete: false },
            portable,
        ));
    }

    /// Finds or inserts the prepared keys. After [`TableFull`], `lookups.inserted_indices` is valid
    /// but `lookups.slots` is not.
    pub fn insert_keys(&self, lookups: &mut LookupBatch, portable: bool) -> Result<(), TableFull> {
        dispatch_kernel_avx512(InsertKernel { table: self, lookups, is_complete: true }, portable)
    }

    /// Each round probes one bucket for every key that has no slot yet. Without `is_complete`, only
    /// the first round runs.
    #[inline(always)]
    fn insert_batch(
        &self,
        cpu: impl Cpu,
        is_32_bit: bool,
        lookups: &mut LookupBatch,
        is_complete: bool,
    ) -> Result<(), TableFull> {
        let count = lookups.probes.len();
        let mut result = match lookups.home_probe_result.take() {
            Some(result) => result,
            None => {
                lookups.slots.resize(count, SlotIndex(0));
                lookups.is_inserted.clear();
                lookups.is_inserted.resize(count, false);
                self.run_probe_round(cpu, is_32_bit, lookups, count, |position| position)
            }
        };
        if !is_complete {
            return result;
        }
        let mut current = std::mem::take(&mut lookups.scratch);
        while !lookups.pending.is_empty() {
            std::mem::swap(&mut current, &mut lookups.pending);
            result = result.and(self.run_probe_round(
                cpu,
                is_32_bit,
                lookups,
                current.len(),
                |position| current[position] as usize,
            ));
        }
        lookups.scratch = current;
        let is_inserted = &lookups.is_inserted[..count];
        select_indices(count, &mut lookups.inserted_indices, |index| is_inserted[index]);
        result
    }

    /// Whether a key is present, new or displaced is unpredictable. So 64 keys at a time are
    /// classified into bit masks without a branch, and then each class is processed. Unresolved
    /// keys go to `lookups.pending`.
    #[inline(always)]
    fn run_probe_round(
        &self,
        cpu: impl Cpu,
        is_32_bit: bool,
        lookups: &mut LookupBatch,
        count: usize,
        get_index: impl Fn(usize) -> usize,
    ) -> Result<(), TableFull> {
        let LookupBatch { probes, pending, is_inserted, slots, .. } = lookups;
        let (key_count, key_mask, mut result) =
            (probes.len(), !self.geometry.get_metadata_mask(), Ok(()));
        let (probes, slots, is_inserted) =
            (&mut probes[..key_count], &mut slots[..key_count], &mut is_inserted[..key_count]);
        pending.clear();
        for start in (0..count).step_by(64) {
            let (mut claims, mut displaced, mut lost_cas) = (0, 0, 0);
            for bit in 0..(count - start).min(64) {
                let index = get_index(start + bit);
                let (bucket, entry) = probes[index];
                let scan = self.memory.scan_bucket(cpu, bucket, is_32_bit, entry, key_mask);
                // An empty slot before the key's slot is a stale read, and claiming it fails.
                let terminating_slots = scan.matching | scan.empty;
                slots[index] = find_first_slot(bucket, is_32_bit, terminating_slots);
                claims |= u64::from(
                    scan.empty & terminating_slots & terminating_slots.wrapping_neg() != 0,
                ) << bit;
                displaced |= u64::from(terminating_slots == 0) << bit;
            }
            for index in iter_set_bits(displaced).map(|bit| get_index(start + bit)) {
                match self.geometry.compute_next_probe(probes[index].0, probes[index].1) {
                    Some(next) => {
                        self.memory.prefetch_bucket(next.0);
                        probes[index] = next;
                        pending.push(index as u32);
                    }
                    None => result = Err(TableFull),
                }
            }
            for bit in iter_set_bits(claims) {
                let index = get_index(start + bit);
                let entry = probes[index].1;
                let (is_claimed, previous_entry) = self.claim_slot(is_32_bit, slots[index], entry);
                is_inserted[index] = is_claimed;
                lost_cas |= u64::from(!is_claimed & (previous_entry & key_mask != entry)) << bit;
            }
            pending.extend(iter_set_bits(lost_cas).map(|bit| get_index(start + bit) as u32));
        }
        result
    }

    /// Tries to store `entry` in `slot`, which was read as empty. Returns whether that succeeded,
    /// and the slot's previous entry.
    #[inline(always)]
    fn claim_slot(&self, is_32_bit: bool, slot: SlotIndex, entry: u64) -> (bool, u64) {
        let (word, shift) = locate_slot(slot, is_32_bit);
        // The slots after an empty slot are empty, but its word may also hold the preceding slot.
        let expected = if is_32_bit { self.memory.load_word(word) & ((1 << shift) - 1) } else { 0 };
        let found = self.memory.compare_and_swap(word, expected, expected | entry << shift);
        (found == expected, extract_entry(found, shift, is_32_bit))
    }

    /// Inserts the keys of `remaining`, which must be new, each with its metadata.
    pub fn insert_with_metadata(
        &self,
        mut remaining: impl Iterator<Item = (HashedKey, SlotMetadata)>,
    ) -> Result<(), TableFull> {
        let mut lookups = LookupBatch::default();
        while let entries @ [_, ..] = &remaining.by_ref().take(256).collect::<Vec<_>>()[..] {
            lookups.probes.clear();
            lookups
                .probes
                .extend(entries.iter().map(|entry| self.geometry.compute_first_probe(entry.0)));
            lookups.probes.iter().for_each(|probe| self.memory.prefetch_bucket(probe.0));
            self.insert_keys(&mut lookups, false)?;
            for (&slot, &(_, metadata)) in
                lookups.slots.iter().zip(entries).filter(|pair| pair.1.1 != 0)
            {
                self.update_metadata(slot, |_| metadata);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn get_metadata(&self, slot: SlotIndex) -> SlotMetadata {
        let (word, shift) = locate_slot(slot, self.geometry.is_32_bit);
        (self.memory.load_word(word) >> shift & self.geometry.get_metadata_mask()) as SlotMetadata
    }

    /// Atomically applies `update` to the metadata of `slot`, and returns the old value. `update`
    /// may be called more than once.
    #[inline]
    pub fn update_metadata(
        &self,
        slot: SlotIndex,
        update: impl Fn(SlotMetadata) -> SlotMetadata,
    ) -> SlotMetadata {
        let (word, shift) = locate_slot(slot, self.geometry.is_32_bit);
        loop {
            let old = self.memory.load_word(word);
            let metadata = (old >> shift & self.geometry.get_metadata_mask()) as SlotMetadata;
            let difference =
                u64::from(metadata ^ update(metadata)) & self.geometry.get_metadata_mask();
            if difference == 0
                || self.memory.compare_and_swap(word, old, old ^ difference << shift) == old
            {
                return metadata;
            }
        }
    }

    /// Returns the key in `slot`, which must be occupied.
    pub fn get_key(&self, slot: SlotIndex) -> StateKey {
        let (word, shift) = locate_slot(slot, self.geometry.is_32_bit);
        OccupiedSlot {
            geometry: &self.geometry,
            slot,
            entry: extract_entry(self.memory.load_word(word), shift, self.geometry.is_32_bit),
        }
        .get_key()
    }

    /// Returns the slots whose metadata has `flag` at the time when the iterator reaches them.
    pub fn iter_slots_with_flag(&self, flag: SlotMetadata) -> impl Iterator<Item = SlotIndex> {
        (0..self.geometry.count_slots())
            .map(SlotIndex)
            .filter(move |&slot| self.get_metadata(slot) & flag != 0)
    }

    /// Calls `visit` for each occupied slot in `buckets`.
    #[inline(always)]
    pub fn for_each_entry(&self, buckets: Range<usize>, mut visit: impl FnMut(OccupiedSlot)) {
        let geometry = &self.geometry;
        for bucket in buckets {
            let first = bucket << geometry.get_bucket_shift();
            for slot in (first..first + (1 << geometry.get_bucket_shift())).map(SlotIndex) {
                let (word, shift) = locate_slot(slot, geometry.is_32_bit);
                let entry = extract_entry(self.memory.load_word(word), shift, geometry.is_32_bit);
                if entry == 0 {
                    break;
                }
                visit(OccupiedSlot { geometry, slot, entry });
            }
        }
    }
}

/// An occupied slot.
pub struct OccupiedSlot<'a> {
    geometry: &'a TableGeometry,
    pub slot: SlotIndex,
    entry: u64,
}

impl OccupiedSlot<'_> {
    #[inline(always)]
    pub fn get_metadata(&self) -> SlotMetadata {
        (self.entry & self.geometry.get_metadata_mask()) as SlotMetadata
    }

    #[inline(always)]
    fn get_hashed_key(&self) -> HashedKey {
        self.geometry.decode_entry(self.slot.0 >> self.geometry.get_bucket_shift(), self.entry)
    }

    #[inline(always)]
    pub fn get_key(&self) -> StateKey {
        self.get_hashed_key().to_key()
    }
}

/// Returns the slot of `bucket` that corresponds to the lowest set bit of `bits`.
#[inline(always)]
fn find_first_slot(bucket: usize, is_32_bit: bool, bits: u32) -> SlotIndex {
    SlotIndex((bucket << (3 + usize::from(is_32_bit))) + bits.trailing_zeros() as usize)
}

#[inline(always)]
fn extract_entry(word: u64, shift: usize, is_32_bit: bool) -> u64 {
    if is_32_bit { word >> shift & 0xffff_ffff } else { word }
}

/// Returns the index of the word that holds `slot`, and the slot's bit offset in it.
#[inline(always)]
fn locate_slot(slot: SlotIndex, is_32_bit: bool) -> (usize, usize) {
    (slot.0 >> usize::from(is_32_bit), (slot.0 & usize::from(is_32_bit)) * 32)
}

struct PrepareKernel<'a, M> {
    table: &'a KeyTable<M>,
    keys: &'a KeyList,
    lookups: &'a mut LookupBatch,
    prefetch: bool,
}

impl<M: TableMemory> Kernel for PrepareKernel<'_, M> {
    type Output = ();

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, _: C) {
        let geometry = self.table.geometry;
        self.lookups.probes.resize(self.keys.len(), (0, 0));
        let (memory, bucket_mask) = (&self.table.memory, if self.prefetch { !0 } else { 0 });
        let prepare = |probe: &mut (usize, u64), key: StateKey| {
            *probe = geometry.compute_first_probe(HashedKey::new(key));
            memory.prefetch_bucket(probe.0 & bucket_mask);
        };
        let probes = self.lookups.probes.iter_mut().zip(&self.keys.low);
        if self.keys.high.is_empty() {
            for (probe, &low) in probes {
                prepare(probe, StateKey { low, high: 0 });
            }
        } else {
            for ((probe, &low), &high) in probes.zip(&self.keys.high) {
                prepare(probe, StateKey { low, high });
            }
        }
    }
}

struct InsertKernel<'a, M> {
    table: &'a KeyTable<M>,
    lookups: &'a mut LookupBatch,
    is_complete: bool,
}

impl<M: TableMemory> Kernel for InsertKernel<'_, M> {
    type Output = Result<(), TableFull>;

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, cpu: C) -> Self::Output {
        match self.table.geometry.is_32_bit {
            true => self.table.insert_batch(cpu, true, self.lookups, self.is_complete),
            false => self.table.insert_batch(cpu, false, self.lookups, self.is_complete),
        }
    }
}
