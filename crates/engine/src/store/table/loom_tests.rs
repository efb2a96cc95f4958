//! Tests insertion, metadata updates and rehashing under loom, which explores the interleavings and
//! every value that a relaxed load may return. Only the memory type differs from the production
//! code.

use std::sync::atomic::Ordering::Relaxed;

use loom::sync::Arc;
use loom::sync::atomic::AtomicU64;
use loom::thread;

use super::{HashedKey, KeyTable, LookupBatch, SlotMetadata, TableGeometry, TableMemory};
use crate::store::{KeyList, StateKey};
use crate::support::OutOfMemory;
use crate::support::simd::{BucketScan, Cpu, scan_words};

/// Allocates only the first few buckets, so that a table can have the large bucket count that
/// 32-bit slots need.
struct LoomMemory {
    buckets: Vec<[AtomicU64; 8]>,
}

/// Each test's keys stay within this many buckets from the start of the table.
const ALLOCATED_BUCKETS: usize = 4;

impl TableMemory for LoomMemory {
    fn allocate_zeroed(words: usize) -> Result<LoomMemory, OutOfMemory> {
        Ok(LoomMemory {
            buckets: (0..ALLOCATED_BUCKETS.min(words / 8))
                .map(|_| [0; 8].map(AtomicU64::new))
                .collect(),
        })
    }

    fn load_word(&self, word: usize) -> u64 {
        self.buckets[word / 8][word % 8].load(Relaxed)
    }

    fn store_word(&self, word: usize, value: u64) {
        self.buckets[word / 8][word % 8].store(value, Relaxed);
    }

    fn compare_and_swap(&self, word: usize, old: u64, new: u64) -> u64 {
        self.buckets[word / 8][word % 8]
            .compare_exchange(old, new, Relaxed, Relaxed)
            .unwrap_or_else(|entries| entries)
    }

    fn scan_bucket(
        &self,
        _: impl Cpu,
        bucket: usize,
        is_32_bit: bool,
        entry: u64,
        mask: u64,
    ) -> BucketScan {
        scan_words(
            std::array::from_fn(|word| self.load_word(bucket * 8 + word)),
            is_32_bit,
            entry,
            mask,
        )
    }
}

type SharedTable = Arc<KeyTable<LoomMemory>>;

/// Returns key number `index` among those whose mixed bits lie in range `range_index` of
/// `range_count`.
fn create_key(range_index: u64, range_count: u64, index: u64) -> StateKey {
    HashedKey {
        mixed: (1 << HashedKey::MIXED_BITS) / range_count * range_index + index,
        upper_bits: 0,
    }
    .to_key()
}

fn insert_keys(table: &KeyTable<LoomMemory>, keys: &[StateKey]) -> LookupBatch {
    let mut lookups = LookupBatch::default();
    table.prepare_lookups(&keys.iter().copied().collect::<KeyList>(), &mut lookups, false);
    table.insert_keys(&mut lookups, true).expect("a free slot");
    lookups
}

fn list_entries(table: &KeyTable<LoomMemory>) -> Vec<(u64, SlotMetadata)> {
    let mut entries = Vec::new();
    table.for_each_entry(0..ALLOCATED_BUCKETS.min(table.geometry.bucket_count), |stored| {
        entries.push((stored.get_key().low, stored.get_metadata()))
    });
    entries.sort();
    entries
}

fn list_expected_entries(
    keys: impl IntoIterator<Item = StateKey>,
    metadata: SlotMetadata,
) -> Vec<(u64, SlotMetadata)> {
    let mut keys: Vec<_> = keys.into_iter().map(|key| (key.low, metadata)).collect();
    keys.sort();
    keys
}

/// Calls `work(0)` and `work(1)` concurrently, and returns their results.
fn run_concurrently<T: 'static>(work: impl Fn(usize) -> T + Clone + 'static) -> [T; 2] {
    let other = work.clone();
    let thread = thread::spawn(move || other(1));
    [work(0), thread.join().expect("no panic")]
}

fn check_interleavings(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.max_branches = 20_000;
    builder.preemption_bound = Some(3);
    builder.check(test);
}

/// Two threads insert the same two keys in opposite orders, with one free slot in the home bucket.
fn check_concurrent_insertions(geometry: TableGeometry) {
    check_interleavings(move || {
        let table: SharedTable = Arc::new(KeyTable::new(geometry).expect("memory"));
        let keys: Vec<StateKey> =
            (0..=1 << geometry.get_bucket_shift()).map(|index| create_key(0, 1, index)).collect();
        let (earlier, contended) = keys.split_at(keys.len() - 2);
        insert_keys(&table, earlier);
        let (shared, contended) = (table.clone(), [contended[0], contended[1]]);
        let [left, right] = run_concurrently(move |thread| {
            insert_keys(&shared, &[contended[thread], contended[1 - thread]])
        });
        assert_eq!(
            left.inserted_indices.len() + right.inserted_indices.len(),
            2,
            "each key is new to exactly one thread"
        );
        assert_eq!(left.slots, [right.slots[1], right.slots[0]]);
        assert_eq!(list_entries(&table), list_expected_entries(keys, 0));
    });
}

#[test]
fn concurrent_insertions_into_64_bit_slots_store_each_key_once() {
    check_concurrent_insertions(TableGeometry::new(4, false, 0));
}

#[test]
fn concurrent_insertions_into_32_bit_slots_store_each_key_once() {
    check_concurrent_insertions(TableGeometry::new(1 << 14, true, 0));
}

#[test]
fn metadata_update_and_insertion_in_one_word_both_take_effect() {
    check_interleavings(|| {
        let table: SharedTable =
            Arc::new(KeyTable::new(TableGeometry::new(1 << 14, true, 2)).expect("memory"));
        let (first, second) = (create_key(0, 1, 0), create_key(0, 1, 1));
        let (slot, shared) = (insert_keys(&table, &[first]).slots[0], table.clone());
        run_concurrently(move |thread| {
            let slot = if thread == 0 { slot } else { insert_keys(&shared, &[second]).slots[0] };
            shared.update_metadata(slot, |metadata| metadata + 1);
        });
        assert_eq!(list_entries(&table), list_expected_entries([first, second], 1));
    });
}

#[test]
fn concurrent_rehash_keeps_every_key_and_its_metadata() {
    check_interleavings(|| {
        let old: SharedTable =
            Arc::new(KeyTable::new(TableGeometry::new(2, false, 2)).expect("memory"));
        // The first bucket overflows into the second stripe, in both the old and the new table.
        let keys: Vec<StateKey> = (0..10)
            .map(|index| create_key(1, 4, index))
            .chain([create_key(2, 4, 0), create_key(3, 4, 0)])
            .collect();
        insert_keys(&old, &keys)
            .slots
            .into_iter()
            .for_each(|slot| assert_eq!(old.update_metadata(slot, |_| 3), 0));
        let new: SharedTable =
            Arc::new(KeyTable::new(TableGeometry::new(4, false, 2)).expect("memory"));
        let shared = new.clone();
        let overflow_entries =
            run_concurrently(move |stripe| old.move_stripe(stripe..stripe + 1, &shared)).concat();
        assert_eq!(overflow_entries.len(), 2);
        let shared = new.clone();
        run_concurrently(move |thread| {
            shared
                .insert_with_metadata([overflow_entries[thread]].into_iter())
                .expect("a free slot")
        });
        assert_eq!(list_entries(&new), list_expected_entries(keys, 3));
    });
}
