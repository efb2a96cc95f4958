//! The visited set. It treats state vectors as opaque words.
//!
//! Workers share a [`VisitedSet`] and insert states in batches. An insertion that fails returns a
//! [`ResizeRequest`]; the search then pauses its workers, resizes the set, and retries the batch.

mod encoding;
mod keys;
mod pages;
mod reencode;
mod resize;
mod serialize;
mod table;

use std::ops::Range;

use crossbeam::queue::SegQueue;
use rayon::prelude::*;

pub use keys::{KeyList, StateKey};
pub use resize::{ResizeAction, ResizeRequest, SAMPLING_THRESHOLD};
pub(crate) use serialize::{RecordFormat, VisitedSetSchema};
pub use table::{KeyTable, LookupBatch, SlotIndex, SlotMetadata, TableFull, TableGeometry};

use crate::support::{MemoryLimit, OutOfMemory};
use crate::system::StateBatch;
use encoding::{Codec, DecodedBatch, EncoderScratch};

/// Flags that disable optimisations, for ablation measurements.
#[derive(Clone, Copy, Default, Debug)]
pub struct AblationFlags {
    pub no_prefetch: bool,
    pub no_simd: bool,
    pub no_32_bit_slots: bool,
    pub no_parent_subvectors: bool,
    pub no_learned_bits: bool,
}

pub struct VisitedSet {
    codec: Codec,
    table: KeyTable,
    memory_limit: MemoryLimit,
    ablation_flags: AblationFlags,
    /// The state count when the subvectors were last chosen.
    last_choice_state_count: usize,
    /// The key length at that time, if it is known and the state count was large enough to be
    /// representative.
    last_choice_key_bits: Option<u32>,
    /// Whether the memory limit prevents the table from growing.
    is_at_memory_limit: bool,
    /// The number of times that all keys have been re-encoded.
    generation: usize,
    /// False once a failed resize has lost states.
    has_all_states: bool,
    /// The batches that the codec has rejected since a state was last inserted.
    rejected_batches: Vec<StateBatch>,
    /// The state count at which `rejected_batches` were rejected.
    rejection_state_count: usize,
    /// Batches for reuse. Every change of the codec empties the pool.
    batch_pool: SegQueue<WorkerBatch>,
}

/// One worker's buffers for decoding parents and inserting successors. Valid until the next resize.
pub struct WorkerBatch {
    parents: DecodedBatch,
    successors: DecodedBatch,
    encoder: EncoderScratch,
    /// For each successor, the index of its parent; empty if the states have no parents.
    pub parent_indices: Vec<u32>,
    pub keys: KeyList,
    pub lookups: LookupBatch,
}

impl WorkerBatch {
    #[inline]
    pub fn get_successor(&self, index: usize) -> &[u64] {
        self.successors.states.get_state(index)
    }

    /// Clears the parent links, and returns the buffer for the states to insert.
    #[inline]
    pub fn get_parentless_states_mut(&mut self) -> &mut StateBatch {
        self.parent_indices.clear();
        &mut self.successors.states
    }

    /// Returns the decoded parents, the buffer for their successors, and the parent indices.
    #[inline]
    pub fn get_buffers_mut(&mut self) -> (&mut StateBatch, &mut StateBatch, &mut Vec<u32>) {
        (&mut self.parents.states, &mut self.successors.states, &mut self.parent_indices)
    }
}

impl VisitedSet {
    /// Returns an empty set whose keys are relative to `base_state`, with `metadata_bits` in each
    /// slot.
    pub fn new(
        base_state: &[u64],
        metadata_bits: u32,
        memory_limit: MemoryLimit,
        ablation_flags: AblationFlags,
    ) -> Result<VisitedSet, OutOfMemory> {
        let codec = Codec::new(base_state.to_vec(), Vec::new(), ablation_flags.no_simd)?;
        let table =
            KeyTable::new(TableGeometry::new(resize::INITIAL_BUCKET_COUNT, false, metadata_bits))?;
        Ok(VisitedSet::from_parts(codec, table, memory_limit, ablation_flags))
    }

    /// Returns an empty set with the same base state and the initial encoding.
    pub(crate) fn create_empty_copy(&self) -> Result<VisitedSet, OutOfMemory> {
        VisitedSet::new(
            self.codec.get_base_state(),
            self.table.get_geometry().metadata_bits,
            self.memory_limit,
            self.ablation_flags,
        )
    }

    fn from_parts(
        codec: Codec,
        table: KeyTable,
        memory_limit: MemoryLimit,
        ablation_flags: AblationFlags,
    ) -> VisitedSet {
        VisitedSet {
            codec,
            table,
            memory_limit,
            ablation_flags,
            last_choice_state_count: 0,
            last_choice_key_bits: None,
            is_at_memory_limit: false,
            generation: 0,
            has_all_states: true,
            rejected_batches: Vec::new(),
            rejection_state_count: 0,
            batch_pool: SegQueue::new(),
        }
    }

    /// Extends state vectors to at least `vector_length` words.
    pub fn extend_vector_length(&mut self, vector_length: usize) {
        self.clear_batch_pool();
        self.codec.extend_vector_length(vector_length);
    }

    /// Returns the number of words in a state vector.
    pub fn get_vector_length(&self) -> usize {
        self.codec.get_base_state().len()
    }

    pub fn get_table(&self) -> &KeyTable {
        &self.table
    }

    pub fn take_batch(&self) -> WorkerBatch {
        self.batch_pool.pop().unwrap_or_else(|| WorkerBatch {
            parents: self.codec.create_decoded_batch(),
            successors: self.codec.create_decoded_batch(),
            encoder: self.codec.create_scratch(),
            parent_indices: Vec::new(),
            keys: KeyList::default(),
            lookups: LookupBatch::default(),
        })
    }

    /// Returns `batch`, which must still be valid, to the pool for reuse after the next pause.
    pub fn recycle_batch(&self, mut batch: WorkerBatch) {
        batch.encoder.drop_reservations();
        self.batch_pool.push(batch);
    }

    fn clear_batch_pool(&mut self) {
        self.batch_pool = SegQueue::new();
    }

    /// Decodes `keys[range]` as the parents of `batch`, and clears its successors.
    pub fn decode_parents(&self, keys: &KeyList, range: Range<usize>, batch: &mut WorkerBatch) {
        self.codec.decode_keys(keys, range, &mut batch.parents);
        batch.successors.states.clear();
        batch.parent_indices.clear();
    }

    /// Returns the state vectors of `keys[range]`.
    pub fn decode_states(&self, keys: &KeyList, range: Range<usize>) -> StateBatch {
        let mut decoded = self.codec.create_decoded_batch();
        self.codec.decode_keys(keys, range, &mut decoded);
        decoded.states
    }

    /// Finds or inserts the successors in `batch`. Even after an error, `lookups.inserted_indices`
    /// lists the inserted states.
    pub fn insert_batch(&self, batch: &mut WorkerBatch) -> Result<(), ResizeRequest> {
        batch.lookups.inserted_indices.clear();
        self.encode_batch(batch)?;
        self.insert_encoded_batch(batch)
    }

    /// The first half of [`VisitedSet::insert_batch`]: computes the keys of `batch` and prefetches
    /// their buckets.
    pub fn encode_batch(&self, batch: &mut WorkerBatch) -> Result<(), ResizeRequest> {
        let has_parents =
            !batch.parent_indices.is_empty() && !self.ablation_flags.no_parent_subvectors;
        let origin = has_parents.then_some((&batch.parents, &batch.parent_indices[..]));
        let result =
            self.codec.intern_subvectors(&mut batch.successors, origin, &mut batch.encoder);
        let result =
            result.and_then(|()| self.codec.encode_keys(&batch.successors, &mut batch.keys));
        result.map_err(|error| {
            ResizeRequest::Encoding(Box::new(resize::EncodeFailure {
                error,
                states: batch.successors.states.clone(),
            }))
        })?;
        self.table.prepare_lookups(
            &batch.keys,
            &mut batch.lookups,
            !self.ablation_flags.no_prefetch,
        );
        Ok(())
    }

    /// Starts [`VisitedSet::insert_encoded_batch`], which must follow, so that its cache misses overlap
    /// with other work.
    pub fn begin_insert(&self, batch: &mut WorkerBatch) {
        self.table.begin_insert(&mut batch.lookups, self.ablation_flags.no_simd);
    }

    /// The second half of [`VisitedSet::insert_batch`]: inserts the keys of `batch`.
    pub fn insert_encoded_batch(&self, batch: &mut WorkerBatch) -> Result<(), ResizeRequest> {
        self.table
            .insert_keys(&mut batch.lookups, self.ablation_flags.no_simd)
            .map_err(|TableFull| ResizeRequest::Slots)
    }

    /// Finds the slots of the successors in `batch`. Panics unless all are stored already.
    pub fn find_slots(&self, batch: &mut WorkerBatch) {
        let is_found =
            self.insert_batch(batch).is_ok() && batch.lookups.inserted_indices.is_empty();
        assert!(is_found, "a successor is missing from the visited set of a finished search");
    }

    /// Applies `update` to all non-zero slot metadata. Returns the keys for which `update` also
    /// returns true, in lists of at most `max_list_length`, and the number of slots whose metadata
    /// is still non-zero.
    pub fn update_all_metadata(
        &self,
        max_list_length: usize,
        update: impl Fn(SlotMetadata) -> (SlotMetadata, bool) + Sync,
    ) -> (Vec<KeyList>, usize) {
        let update_stripe = |stripe: Range<usize>| {
            let (mut lists, mut nonzero_count) = (Vec::<KeyList>::new(), 0);
            self.table.for_each_entry(stripe, |entry| {
                let (metadata, is_selected) = if entry.get_metadata() == 0 {
                    (0, false)
                } else {
                    update(entry.get_metadata())
                };
                nonzero_count += usize::from(metadata != 0);
                if metadata != entry.get_metadata() {
                    self.table.update_metadata(entry.slot, |_| metadata);
                }
                match lists.last_mut() {
                    _ if !is_selected => {}
                    Some(keys) if keys.len() < max_list_length => keys.push(entry.get_key()),
                    _ => lists.push(KeyList::from_iter([entry.get_key()])),
                }
            });
            (lists, nonzero_count)
        };
        let (lists, nonzero_count): (Vec<Vec<KeyList>>, Vec<usize>) =
            self.table.split_into_stripes().map(update_stripe).unzip();
        (lists.into_iter().flatten().collect(), nonzero_count.into_iter().sum())
    }

    /// Returns a summary of the encoding and the table, for the JSON field `storage`.
    pub fn format_summary(&self) -> String {
        let geometry = self.table.get_geometry();
        format!(
            "{} bytes unpacked; {}-bit keys of {} fields in {} slots of {} bits; {} interned parts in {} bytes",
            self.get_vector_length() * 8,
            self.codec.get_key_bits(),
            self.codec.count_fields(),
            geometry.count_slots(),
            if geometry.is_32_bit { 32 } else { 64 },
            self.codec.count_subvectors(),
            self.codec.count_intern_table_bytes(),
        )
    }
}
