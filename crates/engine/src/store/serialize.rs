//! Serializes and deserializes the contents of a visited set.
//!
//! The format does not depend on the table's size or hash function. Keys and intern indices are
//! stable between re-encodings, so serialized data stays valid and only needs appending to.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::encoding::{Codec, CodecLayout};
use super::resize::INITIAL_BUCKET_COUNT;
use super::table::HashedKey;
use super::{KeyList, KeyTable, SlotMetadata, StateKey, TableGeometry, VisitedSet};
use crate::support::{MemoryLimit, OutOfMemory, lock_mutex};

const BUCKETS_PER_CHUNK: usize = 1 << 11;
const DRAIN_LIST_COUNT: usize = 16;

/// The data needed to create an empty visited set with the same encoding.
#[derive(Serialize, Deserialize)]
pub struct VisitedSetSchema {
    layout: CodecLayout,
    metadata_bits: u32,
    last_choice_state_count: usize,
    /// Kept when states migrate between ranks, but not stored in checkpoints.
    #[serde(skip)]
    last_choice_key_bits: Option<u32>,
    intern_table_bytes: usize,
}

/// The format of a serialized key: shifted above its slot metadata, little-endian, in `byte_count`
/// bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RecordFormat {
    byte_count: usize,
    metadata_bits: u32,
}

impl RecordFormat {
    #[inline(always)]
    fn write_record(self, key: StateKey, metadata: SlotMetadata, bytes: &mut Vec<u8>) {
        let entry = (u128::from(key.high) << 64 | u128::from(key.low)) << self.metadata_bits;
        // A copy of constant length compiles without a call to `memcpy`.
        let length = bytes.len() + self.byte_count;
        bytes.extend_from_slice(&(entry | u128::from(metadata)).to_le_bytes());
        bytes.truncate(length);
    }

    /// Returns `keys` as records with zero metadata.
    pub fn write_keys(self, keys: impl ExactSizeIterator<Item = StateKey>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(keys.len() * self.byte_count + size_of::<u128>());
        keys.for_each(|key| self.write_record(key, 0, &mut bytes));
        bytes
    }

    #[inline]
    pub fn read_records(self, bytes: &[u8]) -> impl Iterator<Item = (StateKey, SlotMetadata)> {
        (0..bytes.len() / self.byte_count).map(move |index| {
            let rest = &bytes[index * self.byte_count..];
            let entry = match rest.first_chunk() {
                Some(&window) => u128::from_le_bytes(window) & ((1 << (8 * self.byte_count)) - 1),
                None => rest[..self.byte_count]
                    .iter()
                    .rfold(0, |high, &byte| high << 8 | u128::from(byte)),
            };
            let key = entry >> self.metadata_bits;
            (
                StateKey { low: key as u64, high: (key >> 64) as u32 },
                (entry % (1 << self.metadata_bits)) as SlotMetadata,
            )
        })
    }

    pub fn read_keys(self, bytes: &[u8]) -> KeyList {
        self.read_records(bytes).map(|entry| entry.0).collect()
    }

    pub fn read_keys_and_metadata(self, bytes: &[u8]) -> (KeyList, Vec<SlotMetadata>) {
        let mut metadata = Vec::with_capacity(bytes.len() / self.byte_count);
        let keys =
            self.read_records(bytes).inspect(|entry| metadata.push(entry.1)).map(|entry| entry.0);
        (keys.collect(), metadata)
    }

    /// As [`RecordFormat::read_keys_and_metadata`], in chunks of at most `chunk_length` records.
    pub fn into_chunks(
        self,
        bytes: Vec<u8>,
        chunk_length: usize,
    ) -> impl Iterator<Item = (KeyList, Vec<SlotMetadata>)> {
        (0..bytes.len()).step_by(chunk_length * self.byte_count).map(move |start| {
            self.read_keys_and_metadata(
                &bytes[start..bytes.len().min(start + chunk_length * self.byte_count)],
            )
        })
    }
}

impl VisitedSet {
    /// Returns a number that changes with each re-encoding, or `None` if the set has lost states.
    pub(crate) fn get_generation(&self) -> Option<usize> {
        self.has_all_states.then_some(self.generation)
    }

    pub(crate) fn create_schema(&self) -> VisitedSetSchema {
        let metadata_bits = self.table.get_geometry().metadata_bits;
        VisitedSetSchema {
            layout: self.codec.export_layout(),
            metadata_bits,
            last_choice_state_count: self.last_choice_state_count,
            last_choice_key_bits: self.last_choice_key_bits,
            intern_table_bytes: self.codec.count_intern_table_bytes(),
        }
    }

    pub(crate) fn get_record_format(&self) -> RecordFormat {
        let metadata_bits = self.table.get_geometry().metadata_bits;
        RecordFormat {
            byte_count: (self.codec.get_key_bits() + metadata_bits).div_ceil(8).max(1) as usize,
            metadata_bits,
        }
    }

    /// Calls `consume` with chunks of records, which together hold all keys and their metadata.
    pub(crate) fn export_keys(&self, consume: impl Fn(&[u8]) + Sync) {
        let (format, buckets) = (self.get_record_format(), self.table.get_geometry().bucket_count);
        let export = |bytes: &mut Vec<u8>, start: usize| {
            bytes.clear();
            let bucket_range = start..buckets.min(start + BUCKETS_PER_CHUNK);
            self.table.for_each_entry(bucket_range, |entry| {
                format.write_record(entry.get_key(), entry.get_metadata(), bytes)
            });
            consume(bytes);
        };
        (0..buckets).into_par_iter().step_by(BUCKETS_PER_CHUNK).for_each_init(Vec::new, export);
    }

    /// Returns whether the memory limit allows draining `state_count` states and interning their
    /// subvectors again, with `reserve_ratio` times the table's size left over.
    pub(crate) fn can_drain_table(&self, state_count: usize, reserve_ratio: f64) -> bool {
        let table_bytes = self.table.get_geometry().count_bytes();
        let list_bytes =
            (state_count * self.get_record_format().byte_count).saturating_sub(table_bytes);
        self.memory_limit
            .check_allocation(
                list_bytes
                    + self.codec.count_intern_table_bytes()
                    + (table_bytes as f64 * reserve_ratio) as usize,
            )
            .is_ok()
    }

    /// Empties the table into lists of records, and returns them. Afterwards the set can only
    /// decode keys.
    ///
    /// Each list has keys from the whole hash range: in table order, the keys would cluster at one
    /// end of a table that grows while they are inserted.
    pub(crate) fn drain_records(&mut self, state_count: usize) -> Vec<Vec<u8>> {
        let format = self.get_record_format();
        let capacity = (state_count / DRAIN_LIST_COUNT / 16 * 17 + 256) * format.byte_count;
        let lists: Vec<_> =
            (0..DRAIN_LIST_COUNT).map(|_| Mutex::new(Vec::with_capacity(capacity))).collect();
        self.has_all_states = false;
        self.clear_batch_pool();
        let local_lists = <[Vec<u8>; DRAIN_LIST_COUNT]>::default;
        self.table.split_into_stripes().for_each_init(local_lists, |local_lists, stripe| {
            let mut record_count = 0;
            self.table.for_each_entry(stripe.clone(), |entry| {
                format.write_record(
                    entry.get_key(),
                    entry.get_metadata(),
                    &mut local_lists[record_count % DRAIN_LIST_COUNT],
                );
                record_count += 1;
            });
            for (list, bytes) in lists.iter().zip(local_lists) {
                lock_mutex(list).append(bytes);
            }
            self.table.release_buckets(stripe);
        });
        lists
            .into_iter()
            .map(|list| list.into_inner().unwrap_or_else(PoisonError::into_inner))
            .collect()
    }

    /// Calls `consume` with an intern table's index and chunks of its values beyond
    /// `exported_counts`, and updates those counts.
    pub(crate) fn export_subvectors(
        &self,
        exported_counts: &mut Vec<usize>,
        consume: impl Fn(usize, &[u8]) + Sync,
    ) {
        exported_counts.resize(self.codec.count_subvectors(), 0);
        for (index, exported_counts) in exported_counts.iter_mut().enumerate() {
            let table = self.codec.get_intern_table(index);
            table.export_values(*exported_counts, |words| {
                consume(index, bytemuck::cast_slice(words))
            });
            *exported_counts = table.len();
        }
    }

    /// Returns an empty set with the encoding of `schema`, capacity for `state_count` states, and
    /// empty intern tables.
    pub(crate) fn create_with_schema(
        &self,
        schema: &VisitedSetSchema,
        state_count: usize,
    ) -> Result<VisitedSet, OutOfMemory> {
        let VisitedSet { memory_limit, ablation_flags, .. } = *self;
        let codec = Codec::with_layout(&schema.layout, ablation_flags.no_simd)?;
        let table =
            KeyTable::new(TableGeometry::new(INITIAL_BUCKET_COUNT, false, schema.metadata_bits))?;
        // Reserves memory for the intern tables and the parent logs, which are read later.
        let table_limit = MemoryLimit {
            bytes: memory_limit.bytes.saturating_sub(schema.intern_table_bytes + state_count),
        };
        let mut store = VisitedSet {
            last_choice_state_count: schema.last_choice_state_count,
            last_choice_key_bits: schema.last_choice_key_bits,
            ..VisitedSet::from_parts(codec, table, table_limit, ablation_flags)
        };
        let key_bits = store.codec.get_key_bits();
        // A larger table's bucket index holds more bits of a key.
        let mut sizes = (0..32).map(|doubling_count| {
            (state_count / 2 * 3).max(8 * INITIAL_BUCKET_COUNT) << doubling_count
        });
        let requested = sizes.find_map(|slots| store.find_geometry(slots, key_bits));
        let geometry = requested.and_then(|requested| store.limit_geometry(requested, key_bits));
        store.table = KeyTable::new(
            geometry.filter(|geometry| geometry.count_slots() > state_count).ok_or(OutOfMemory)?,
        )?;
        Ok(VisitedSet { memory_limit, ..store })
    }

    pub(crate) fn import_subvectors(&self, table_index: usize, bytes: &[u8]) {
        let words: Vec<u64> =
            bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect();
        self.codec.get_intern_table(table_index).import_values(&words);
    }

    /// Inserts the records in `bytes`, whose keys must be new. Returns their number.
    pub(crate) fn import_keys(
        &self,
        format: RecordFormat,
        bytes: &[u8],
    ) -> Result<usize, OutOfMemory> {
        let hashed =
            format.read_records(bytes).map(|(key, metadata)| (HashedKey::new(key), metadata));
        self.table.insert_with_metadata(hashed).map_err(|_| OutOfMemory)?;
        Ok(bytes.len() / format.byte_count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::encoding::{Subvector, WordSource};

    /// A worker reserves several intern indices at a time, and its batch outlives a checkpoint.
    #[test]
    fn subvectors_interned_by_reused_batch_are_all_exported() {
        let part = Subvector { source: WordSource::StateVector, words: 0..1 };
        let mut codec = Codec::new(vec![0], vec![(part, 1 << 15)], false).unwrap();
        codec.widen_keys(&[vec![0], vec![0xffff]]);
        let table = KeyTable::new(TableGeometry::new(1 << 13, false, 0)).unwrap();
        let store = VisitedSet::from_parts(
            codec,
            table,
            MemoryLimit { bytes: usize::MAX },
            crate::store::AblationFlags::default(),
        );
        let (mut exported_counts, saved) = (Vec::new(), Mutex::new(0));
        for round in 0..100 {
            let mut batch = store.take_batch();
            batch.get_parentless_states_mut().clear();
            (0..101)
                .for_each(|value| batch.get_parentless_states_mut().push(&[101 * round + value]));
            store.insert_batch(&mut batch).unwrap();
            store.recycle_batch(batch);
            store.export_subvectors(&mut exported_counts, |_, bytes| {
                *saved.lock().unwrap() += bytes.len() / 16
            });
        }
        assert_eq!(saved.into_inner().unwrap(), 100 * 101);
    }
}
