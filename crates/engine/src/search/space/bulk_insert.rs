//! Inserts states that have no parent here: initial states, and those that a repartitioning or a
//! checkpoint brings from another partition.

use std::ops::Range;

use rayon::prelude::*;

use super::StateSpace;
use super::parent_log::ALIAS_INDEX;
use crate::search::frontier::{Chunk, MAX_CHUNK_LENGTH, StateId};
use crate::store::{ResizeRequest, SlotMetadata, StateKey, VisitedSet, WorkerBatch};
use crate::support::OutOfMemory;
use crate::system::StateBatch;

const BATCH_WORDS: usize = 1 << 12;
const BATCHES_PER_WORKER: usize = 16;

/// The level that newly inserted states join.
#[derive(Clone, Copy)]
pub struct FrontierTarget {
    pub is_next_level: bool,
    /// Whether the states' old IDs are valid, and must be linked to their new IDs.
    pub has_ids: bool,
}

/// A state's previous ID, and the metadata for its slot.
#[derive(Clone, Copy)]
pub struct StateRecord {
    pub id: StateId,
    pub slot_metadata: SlotMetadata,
}

/// States that this partition owns, with a record for each.
pub struct InsertBatch {
    pub states: StateBatch,
    pub records: Vec<StateRecord>,
}

impl InsertBatch {
    /// Inserts `self.states` into `visited`. Returns the key and the ID of each new state, and a
    /// resize request if some did not fit.
    fn insert_states(
        &mut self,
        visited: &VisitedSet,
        batch: &mut WorkerBatch,
    ) -> (Vec<(StateKey, StateId)>, Option<ResizeRequest>) {
        if self.states.get_vector_length() < visited.get_vector_length() {
            self.states = self.states.to_vector_length(visited.get_vector_length());
        }
        std::mem::swap(batch.get_parentless_states_mut(), &mut self.states);
        let request = visited.insert_batch(batch).err();
        std::mem::swap(batch.get_parentless_states_mut(), &mut self.states);
        for (&slot, record) in batch.lookups.slots.iter().zip(&self.records) {
            if request.is_none() && record.slot_metadata != 0 {
                visited.get_table().update_metadata(slot, |_| record.slot_metadata);
            }
        }
        let get_entry = |index: usize| (batch.keys.get_key(index), self.records[index].id);
        (
            batch.lookups.inserted_indices.iter().map(|&index| get_entry(index as usize)).collect(),
            request,
        )
    }
}

impl StateSpace {
    /// Inserts those of `state_count` states that `retain_local_states` keeps. `get_states` and
    /// `get_record` give them by index.
    ///
    /// # Safety
    /// The states must be reachable in the product of this space.
    pub unsafe fn insert_local_states(
        &mut self,
        state_count: usize,
        get_states: impl Fn(Range<usize>) -> StateBatch + Sync,
        get_record: impl Fn(usize) -> StateRecord + Sync,
        retain_local_states: impl Fn(&mut StateBatch) -> Vec<u32> + Sync,
        target: Option<FrontierTarget>,
    ) -> Result<(), OutOfMemory> {
        let batch_length = (BATCH_WORDS / self.visited.get_vector_length()).clamp(1, 256);
        let create_batch = |&start: &usize| {
            let mut states = get_states(start..state_count.min(start + batch_length));
            let indices = retain_local_states(&mut states).into_iter();
            let records = indices.map(|index| get_record(start + index as usize)).collect();
            InsertBatch { states, records }
        };
        let starts: Vec<usize> = (0..state_count).step_by(batch_length).collect();
        starts.chunks(BATCHES_PER_WORKER * rayon::current_num_threads()).try_for_each(|starts| {
            // SAFETY: the caller guarantees reachability.
            unsafe { self.insert_batches(starts.par_iter().map(create_batch).collect(), target) }
        })
    }

    /// Inserts `batches`, sets their slot metadata, and adds the new states to `target`, if given.
    ///
    /// # Safety
    /// The states must be reachable in the product of this space.
    pub unsafe fn insert_batches(
        &mut self,
        mut batches: Vec<InsertBatch>,
        target: Option<FrontierTarget>,
    ) -> Result<(), OutOfMemory> {
        while !batches.is_empty() {
            let insert = |scratch: &mut WorkerBatch, batch: &mut InsertBatch| {
                batch.insert_states(&self.visited, scratch)
            };
            let results: Vec<_> =
                batches.par_iter_mut().map_init(|| self.visited.take_batch(), insert).collect();
            let mut requests = Vec::new();
            for (batch, (inserted, request)) in
                std::mem::take(&mut batches).into_iter().zip(results)
            {
                self.state_count += inserted.len();
                if let Some(target) = target.filter(|_| !inserted.is_empty()) {
                    self.enqueue_states(&inserted, target);
                }
                batches.extend(request.is_some().then_some(batch));
                requests.extend(request);
            }
            requests.extend(
                (self.state_count >= self.visited.get_capacity()).then_some(ResizeRequest::Slots),
            );
            if !requests.is_empty() {
                let key_lists = &mut self.frontier.collect_key_lists();
                self.visited.apply_resize_requests(
                    requests,
                    self.state_count,
                    1.0,
                    key_lists,
                    drop,
                )?;
            }
        }
        Ok(())
    }

    /// Appends `states` to the frontier. Their IDs are not consecutive, so each state gets a new ID
    /// that is an alias of its old ID.
    fn enqueue_states(&mut self, states: &[(StateKey, StateId)], target: FrontierTarget) {
        let aliases = states.iter().map(|&(_, id)| (id, ALIAS_INDEX));
        let first_id = target.has_ids.then(|| self.parent_logs.lock_log(0).append_states(aliases));
        let can_extend = |chunk: &Chunk| {
            chunk.keys.len() < MAX_CHUNK_LENGTH / 8
                && first_id.is_none_or(|id| chunk.first_id.offset_by(chunk.keys.len()) == id)
        };
        let level = self.frontier.get_level_mut(target.is_next_level);
        let keys = states.iter().map(|&(key, _)| key);
        match level.last_mut().filter(|chunk| can_extend(chunk)) {
            Some(chunk) => keys.for_each(|key| chunk.keys.push(key)),
            None => level.push(Chunk::new(keys.collect(), first_id.unwrap_or_default())),
        }
    }
}
