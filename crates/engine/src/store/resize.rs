//! Resizes the visited set while the workers pause: longer keys, more slots, or new subvectors.
//!
//! Progress invariant: a re-encoding covers every batch that was rejected since a state was last
//! inserted. So, in any retry order, no batch forces two re-encodings at the same state count.
//! Checked by `tests/suite/store_layouts.rs`.

use serde::{Deserialize, Serialize};

use super::encoding::{EncodeError, WordMasks};
use super::pages::HUGE_PAGE_BYTES;
use super::{KeyList, TableGeometry, VisitedSet};
use crate::support::{OutOfMemory, get_mappable_bytes};
use crate::system::StateBatch;

pub(super) const INITIAL_BUCKET_COUNT: usize = 1 << 10;
/// The maximum slot count to which a table grows only so that its bucket index holds more bits of
/// each key.
pub(super) const MAX_SPARSE_SLOTS: usize = 1 << 15;
/// The state counts at which subvectors are chosen again: re-encoding is still cheap, and the
/// sample has changed.
const REENCODING_THRESHOLDS: [usize; 2] = [SAMPLING_THRESHOLD, 1 << 17];
/// The minimum state count at which the encoding is trained on states from deep in the state space.
pub const SAMPLING_THRESHOLD: usize = 1 << 13;

/// The change that the visited set requires before it can store a batch.
#[derive(Debug)]
pub enum ResizeRequest {
    /// State vectors of the given length in words.
    VectorLength(usize),
    Encoding(Box<EncodeFailure>),
    Slots,
    /// A new choice of subvectors, if the memory limit allows it.
    Subvectors,
}

/// A slow operation of a resize.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResizeAction {
    /// The table gets more slots.
    Grow,
    /// All keys are re-encoded.
    Reencode,
}

#[derive(Debug)]
pub struct EncodeFailure {
    pub(super) error: EncodeError,
    pub(super) states: StateBatch,
}

impl VisitedSet {
    /// Returns the state count at which the search should request [`ResizeRequest::Slots`].
    pub fn get_capacity(&self) -> usize {
        let geometry = self.table.get_geometry();
        let percent = match () {
            () if self.is_at_memory_limit => 94,
            // A small table is cheap to keep sparse.
            () if geometry.count_bytes() < HUGE_PAGE_BYTES => 60,
            () => 85,
        };
        geometry.count_slots() * percent / 100
    }

    /// Returns whether the table can grow, and will soon have to at `state_count`.
    pub fn is_nearly_full(&self, state_count: usize) -> bool {
        !self.is_at_memory_limit && state_count >= self.get_capacity() / 8 * 7
    }

    /// Returns whether re-encoding at `state_count` would avoid a long pause later. It is false
    /// shortly after a re-encoding.
    pub fn should_reencode_early(&self, state_count: usize) -> bool {
        state_count >= REENCODING_THRESHOLDS[1] / 2
            && state_count >= self.last_choice_state_count / 4 * 5
    }

    /// Returns the request that extends the encoding to `states`, which the search will reach
    /// later.
    pub fn create_encoding_request(&self, states: StateBatch) -> ResizeRequest {
        let error = EncodeError::NewBits([
            states.compute_differing_bits(self.codec.get_base_state()),
            Vec::new(),
        ]);
        ResizeRequest::Encoding(Box::new(EncodeFailure { error, states }))
    }

    /// Satisfies `requests`. `level_size_ratio` is the size of the latest BFS level over that of
    /// the largest. `key_lists` must hold all keys outside the set, which may be re-encoded. Calls
    /// `announce` before each slow action. After an error, the set accepts no more states.
    pub fn apply_resize_requests(
        &mut self,
        requests: Vec<ResizeRequest>,
        state_count: usize,
        level_size_ratio: f64,
        key_lists: &mut [&mut KeyList],
        announce: impl Fn(ResizeAction),
    ) -> Result<(), OutOfMemory> {
        self.clear_batch_pool();
        let mut bits: WordMasks = Default::default();
        if std::mem::replace(&mut self.rejection_state_count, state_count) != state_count {
            self.rejected_batches.clear();
        }
        let (mut is_full, mut is_reencoding_requested) = (false, false);
        for request in requests {
            match request {
                ResizeRequest::VectorLength(vector_length) => {
                    self.codec.extend_vector_length(vector_length)
                }
                ResizeRequest::Slots => is_full = true,
                ResizeRequest::Subvectors => is_reencoding_requested = true,
                ResizeRequest::Encoding(failure) => {
                    if let EncodeError::NewBits(new_bits) = failure.error {
                        bits.iter_mut()
                            .zip(new_bits)
                            .for_each(|(bits, new_bits)| merge_bit_masks(bits, &new_bits));
                    }
                    self.codec.extend_vector_length(failure.states.get_vector_length());
                    self.rejected_batches.push(failure.states);
                }
            }
        }
        if self.ablation_flags.no_learned_bits {
            bits[0].iter_mut().for_each(|word| *word = round_mask_to_bytes(*word));
        }
        let current = self.table.get_geometry();
        let slot_count = if is_full {
            self.compute_grown_slot_count(level_size_ratio)
        } else {
            current.count_slots()
        };
        let key_bits = self.codec.count_key_bits_with(&bits);
        let fitting = [slot_count, slot_count.max(MAX_SPARSE_SLOTS)]
            .into_iter()
            .find_map(|slot_count| self.find_geometry(slot_count, key_bits));
        let Some(geometry) = fitting else {
            announce(ResizeAction::Reencode);
            return self.reencode_keys(
                state_count,
                slot_count.max(MAX_SPARSE_SLOTS),
                true,
                key_lists,
            );
        };
        if is_reencoding_requested || self.needs_new_subvectors(state_count) {
            let is_early = is_reencoding_requested && self.should_reencode_early(state_count);
            announce(ResizeAction::Reencode);
            match self.reencode_keys(
                state_count,
                slot_count.max(MAX_SPARSE_SLOTS),
                false,
                key_lists,
            ) {
                // The re-encoding was optional, and the current keys are still valid.
                Err(OutOfMemory) if self.has_all_states => {
                    self.last_choice_state_count = state_count
                }
                result => {
                    // An early re-encoding replaces the last scheduled re-encoding.
                    self.last_choice_state_count = if is_early {
                        state_count.max(REENCODING_THRESHOLDS[1])
                    } else {
                        state_count
                    };
                    return result;
                }
            }
        }
        if is_full {
            announce(ResizeAction::Grow);
        }
        self.codec.widen_keys(&bits);
        self.memory_limit.check_allocation(self.codec.estimate_growth_bytes())?;
        self.codec.grow_intern_tables()?;
        if is_full || key_bits > current.get_max_key_bits() {
            self.resize_table(geometry, state_count, is_full)?;
        }
        Ok(())
    }

    pub(super) fn find_geometry(&self, slot_count: usize, key_bits: u32) -> Option<TableGeometry> {
        TableGeometry::find_smallest_geometry(
            slot_count,
            key_bits,
            self.table.get_geometry().metadata_bits,
            !self.ablation_flags.no_32_bit_slots,
        )
    }

    /// Returns the slot count after growth. BFS levels usually grow and then shrink; once
    /// `level_size_ratio` falls, a large growth factor would leave much of the final table empty.
    fn compute_grown_slot_count(&self, level_size_ratio: f64) -> usize {
        let geometry = self.table.get_geometry();

        let factor = if geometry.count_bytes() < HUGE_PAGE_BYTES {
            4.0
        } else {
            1.3 + 0.45 * level_size_ratio.powi(3)
        };
        (geometry.count_slots() as f64 * factor) as usize
    }

    /// Returns whether a resize at `state_count` would choose the subvectors again.
    pub fn needs_new_subvectors(&self, state_count: usize) -> bool {
        let is_scheduled = REENCODING_THRESHOLDS
            .iter()
            .any(|&count| self.last_choice_state_count < count && count <= state_count);
        let is_fragmented = self.codec.count_subvectors() > 0
            || self.codec.count_fields() > self.get_vector_length() + 1;
        let has_large_intern_tables = self.codec.count_intern_table_bytes()
            > (self.table.get_geometry().count_bytes() / 3).max(HUGE_PAGE_BYTES);
        (is_scheduled && is_fragmented)
            || (has_large_intern_tables && state_count >= 4 * self.last_choice_state_count)
    }

    /// Returns the largest geometry up to `requested` that holds `key_bits` and fits the memory
    /// limit once the current table is freed.
    pub(super) fn limit_geometry(
        &self,
        requested: TableGeometry,
        key_bits: u32,
    ) -> Option<TableGeometry> {
        let current = self.table.get_geometry().count_bytes();
        // Both tables are mapped at once, although their pages are not resident at once.
        let mappable_bytes = get_mappable_bytes() / 16 * 15;
        if requested.count_bytes() <= current.min(mappable_bytes) {
            return Some(requested);
        }
        // Reserves memory for the stripes that are being moved, and for the growing frontier.
        let stripe_bytes = (rayon::current_num_threads() * 2 * HUGE_PAGE_BYTES).min(current);
        let bytes =
            (self.memory_limit.get_available_bytes() + current).saturating_sub(stripe_bytes) / 16
                * 14;
        let buckets =
            requested.bucket_count.min(bytes.min(mappable_bytes) / TableGeometry::BUCKET_BYTES);
        let candidates = [requested.is_32_bit, false]
            .map(|is_32_bit| TableGeometry::new(buckets, is_32_bit, requested.metadata_bits));
        candidates.into_iter().find(|geometry| key_bits.max(1) <= geometry.get_max_key_bits())
    }

    fn resize_table(
        &mut self,
        requested: TableGeometry,
        state_count: usize,
        is_full: bool,
    ) -> Result<(), OutOfMemory> {
        let current = self.table.get_geometry();
        let min_slot_count =
            if is_full { current.count_slots() / 10 * 11 } else { state_count / 9 * 10 };
        match self
            .limit_geometry(requested, self.codec.get_key_bits())
            .filter(|geometry| geometry.count_slots() >= min_slot_count)
        {
            Some(geometry) => {
                self.is_at_memory_limit = false;
                self.table.rehash_entries(geometry).inspect_err(|_| self.has_all_states = false)
            }
            None if !self.is_at_memory_limit
                && self.codec.get_key_bits() <= current.get_max_key_bits() =>
            {
                self.is_at_memory_limit = true;
                Ok(())
            }
            None => Err(OutOfMemory),
        }
    }
}

pub(super) fn merge_bit_masks(bits: &mut Vec<u64>, other: &[u64]) {
    bits.resize(bits.len().max(other.len()), 0);
    bits.iter_mut().zip(other).for_each(|(bits, other)| *bits |= other);
}

fn round_mask_to_bytes(bits: u64) -> u64 {
    u64::from_le_bytes(bits.to_le_bytes().map(|byte| if byte == 0 { 0 } else { 0xff }))
}
