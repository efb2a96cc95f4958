//! The metadata that OWCTY keeps in each table slot: three flags and an in-degree.
//!
//! Invariant: an in-degree is exact. What exceeds the slot's counter is kept in a map, and a phase
//! either only adds or only subtracts.

use dashmap::DashMap;

use crate::store::{KeyTable, SlotIndex, SlotMetadata};
use crate::system::strip_trailing_zeros;

pub const METADATA_BITS: u32 = 10;
/// The state may lie on an accepting cycle.
pub const IN_CANDIDATE_SET: SlotMetadata = 1 << 9;
/// The state is the target of an edge that satisfies the next condition to be tested.
pub const ACCEPTING_TARGET: SlotMetadata = 1 << 8;
/// The current reachability phase has reached the state.
pub const REACHED: SlotMetadata = 1 << 7;
pub const IN_DEGREE_MASK: SlotMetadata = REACHED - 1;

/// A state without trailing zeros, and its in-degree beyond [`IN_DEGREE_MASK`].
pub type InDegreeOverflow = (Box<[u64]>, usize);

#[derive(Default)]
pub struct InDegrees {
    /// The in-degree overflow counts, indexed by state, since re-encoding changes keys.
    overflow_counts: DashMap<Box<[u64]>, usize, foldhash::fast::RandomState>,
}

impl InDegrees {
    /// Adds `increment`, which has flags and at most one edge, to the metadata of `slot` if that
    /// has all `required_flags`. `get_state` gives the slot's state. Returns the old metadata.
    #[inline(always)]
    pub fn add_edge<'a>(
        &self,
        table: &KeyTable,
        slot: SlotIndex,
        required_flags: SlotMetadata,
        increment: SlotMetadata,
        get_state: impl FnOnce() -> &'a [u64],
    ) -> SlotMetadata {
        let has_flags = |metadata: SlotMetadata| metadata & required_flags == required_flags;
        let is_saturated = |metadata: SlotMetadata| metadata & IN_DEGREE_MASK == IN_DEGREE_MASK;
        let old_metadata = table.update_metadata(slot, |metadata| {
            if has_flags(metadata) {
                (metadata | increment & !IN_DEGREE_MASK)
                    + (increment & SlotMetadata::from(!is_saturated(metadata)))
            } else {
                metadata
            }
        });
        if is_saturated(old_metadata) && has_flags(old_metadata) && increment & IN_DEGREE_MASK != 0
        {
            self.increment_overflow(get_state());
        }
        old_metadata
    }

    /// Subtracts one edge into `slot`. Returns whether that was the last edge into a candidate,
    /// which is then removed from the candidate set.
    #[inline(always)]
    pub fn remove_edge<'a>(
        &self,
        table: &KeyTable,
        slot: SlotIndex,
        get_state: impl FnOnce() -> &'a [u64],
    ) -> bool {
        if table.get_metadata(slot) & IN_DEGREE_MASK == IN_DEGREE_MASK
            && self.try_decrement_overflow(get_state())
        {
            return false;
        }
        let has_one_edge = |metadata: SlotMetadata| {
            metadata & (IN_CANDIDATE_SET | IN_DEGREE_MASK) == IN_CANDIDATE_SET | 1
        };
        has_one_edge(table.update_metadata(slot, |metadata| {
            let is_removed = metadata & IN_CANDIDATE_SET == 0 || has_one_edge(metadata);
            if is_removed { 0 } else { metadata - 1 }
        }))
    }

    #[cold]
    fn increment_overflow(&self, state: &[u64]) {
        *self.overflow_counts.entry(strip_trailing_zeros(state).into()).or_default() += 1;
    }

    /// Returns whether `state` had a positive overflow count.
    #[cold]
    fn try_decrement_overflow(&self, state: &[u64]) -> bool {
        let count =
            self.overflow_counts.get_mut(strip_trailing_zeros(state)).filter(|count| **count > 0);
        count.map(|mut count| *count -= 1).is_some()
    }

    pub fn export_overflows(&self) -> Vec<InDegreeOverflow> {
        self.overflow_counts.iter().map(|entry| (entry.key().clone(), *entry.value())).collect()
    }

    pub fn import_overflows(&mut self, overflows: impl Iterator<Item = InDegreeOverflow>) {
        self.overflow_counts.extend(overflows);
    }

    pub fn clear_overflows(&self) {
        self.overflow_counts.clear();
    }
}
