//! Reads a checkpoint into an empty state space, on the same or another number of partitions.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::blocks::{BlockReader, FileBlock};
use super::error::CheckpointError;
use super::records::{BlockLabel, SearchCheckpoints, SearchSummary};
use super::sequence::CheckpointShard;
use crate::search::space::{FrontierTarget, InDegreeOverflow, OwctyState, StateRecord};
use crate::search::{Chunk, Collectives, Coordinator, SearchControl, StateId, StateSpace, Stop};
use crate::support::{OutOfMemory, lock_mutex};
use crate::system::StateBatch;

/// The number of blocks that are read ahead for each worker.
const BLOCKS_PER_WORKER: usize = 4;

#[derive(Serialize, Deserialize)]
pub enum RestoreError {
    Rejected(CheckpointError),
    Stopped(Stop),
}

impl From<CheckpointError> for RestoreError {
    fn from(error: CheckpointError) -> RestoreError {
        RestoreError::Rejected(error)
    }
}

impl From<Stop> for RestoreError {
    fn from(stop: Stop) -> RestoreError {
        RestoreError::Stopped(stop)
    }
}

impl From<OutOfMemory> for RestoreError {
    fn from(_: OutOfMemory) -> RestoreError {
        RestoreError::Stopped(Stop::Memory)
    }
}

pub struct SpaceRestorer<'a> {
    pub checkpoints: SearchCheckpoints<'a>,
    pub coordinator: &'a dyn Coordinator,
    pub control: &'a SearchControl,
    pub space: &'a mut StateSpace,
}

impl SpaceRestorer<'_> {
    /// Restores the latest checkpoint, which must exist. All partitions call it together.
    pub fn restore_space(&mut self) -> Result<(), RestoreError> {
        let (partition, shards) =
            (self.coordinator.get_partition(), &self.checkpoints.sequence.shards);
        let owcty_state = if shards.len() == partition.count {
            self.import_shard(&shards[partition.index])
        } else {
            (0..shards.len()).try_fold(None, |_, shard_index| self.redistribute_shard(shard_index))
        };
        let (owcty_state, space) =
            (self.coordinator.all_reduce_error(owcty_state)?, &mut *self.space);
        if space.resumed_from != Some(self.coordinator.all_reduce_sum(space.state_count)) {
            return Err(shards[0].create_damage_error().into());
        }
        if let Some(state) = owcty_state {
            let frontier = std::mem::take(&mut space.frontier);
            space.frontier.depth = frontier.depth;
            space.owcty = Some((state, frontier));
        }
        Ok(())
    }

    /// Applies the summary of `shard` to the state space. Returns the summary and the manifest's
    /// frontier blocks.
    fn read_summary(
        &mut self,
        shard: &CheckpointShard,
    ) -> Result<(SearchSummary, BlockReader), CheckpointError> {
        let (coordinator, space) = (self.coordinator, &mut *self.space);
        let (_, mut manifest) = self.checkpoints.read_header(shard)?;
        let block = manifest.next().ok_or_else(|| shard.create_damage_error())??;
        let (mut summary, partitioning): (SearchSummary, _) =
            block.decode_label().ok_or_else(|| shard.create_damage_error())?;
        if self.checkpoints.sequence.shards.len() == coordinator.get_partition().count
            && !partitioning.is_empty()
            && !coordinator.import_partitioning(partitioning)
        {
            return Err(shard.create_damage_error());
        }
        if let Some(in_degrees) = &mut space.in_degrees {
            let is_local = |(state, _): &InDegreeOverflow| {
                !coordinator.retain_local_states(&mut StateBatch::from_state(state)).is_empty()
            };
            in_degrees.import_overflows(summary.in_degree_overflows.drain(..).filter(is_local));
        }
        lock_mutex(&space.witnesses).clone_from(&summary.witnesses);
        (space.frontier.depth, space.resumed_from) =
            (summary.depth, Some(summary.total_state_count));
        Ok((summary, manifest))
    }

    /// Imports a shard that has exactly this partition's states, under the same keys. Returns its
    /// OWCTY state.
    fn import_shard(
        &mut self,
        shard: &CheckpointShard,
    ) -> Result<Option<OwctyState>, RestoreError> {
        let (summary, manifest) = self.read_summary(shard)?;
        let space = &mut *self.space;
        space.visited = space.visited.create_with_schema(&summary.schema, summary.state_count)?;
        space.transition_count = summary.transition_count;
        let (mut blocks, group_length) = (
            manifest.chain(shard.read_data_log()),
            BLOCKS_PER_WORKER * rayon::current_num_threads(),
        );
        let mut read_group =
            || blocks.by_ref().take(group_length).collect::<Result<Vec<FileBlock>, _>>();
        let mut group = read_group()?;
        while !group.is_empty() {
            self.control.check_cancellation()?;
            let import_keys = |block: &FileBlock| match block.decode_label() {
                Some((BlockLabel::Keys(format), bytes)) => space.visited.import_keys(format, bytes),
                _ => Ok(0),
            };
            let import_group = || group.par_iter().map(import_keys).sum::<Result<usize, _>>();
            let (next_group, key_count) = rayon::join(&mut read_group, import_group);
            space.state_count += key_count?;
            for block in &group {
                match block.decode_label().ok_or_else(|| shard.create_damage_error())? {
                    (BlockLabel::Keys(_), _) => {}
                    (BlockLabel::Subvectors { table_index }, bytes) => {
                        space.visited.import_subvectors(table_index, bytes)
                    }
                    (BlockLabel::ParentLog(segment), bytes) => {
                        space.parent_logs.import_segment(segment, bytes)
                    }
                    (BlockLabel::FrontierChunk { format, is_next_level, first_id }, bytes) => {
                        let chunk = Chunk::new(format.read_keys(bytes), first_id);
                        space.frontier.get_level_mut(is_next_level).push(chunk);
                    }
                }
            }
            group = next_group?;
        }
        Ok(summary.owcty_state)
    }

    /// Inserts this partition's states from a shard that another number of partitions wrote.
    /// Returns its OWCTY state.
    fn redistribute_shard(
        &mut self,
        shard_index: usize,
    ) -> Result<Option<OwctyState>, RestoreError> {
        let (shard, coordinator) =
            (&self.checkpoints.sequence.shards[shard_index], self.coordinator);
        let (summary, manifest) = self.read_summary(shard)?;
        let (space, partition) = (&mut *self.space, coordinator.get_partition());
        if shard_index == 0 {
            let state_count = summary.total_state_count / partition.count;
            space.visited = space.visited.create_with_schema(&summary.schema, state_count)?;
        }
        if shard_index % partition.count == partition.index {
            space.transition_count += summary.transition_count;
        }
        // An empty visited set with the shard's encoding, used only to decode keys.
        let decoder = space.visited.create_with_schema(&summary.schema, 0)?;
        for block in shard.read_data_log() {
            self.control.check_cancellation()?;
            match block?.decode_label().ok_or_else(|| shard.create_damage_error())? {
                (BlockLabel::Subvectors { table_index }, bytes) => {
                    decoder.import_subvectors(table_index, bytes)
                }
                (BlockLabel::ParentLog(segment), bytes) => {
                    space.parent_logs.import_segment(segment, bytes)
                }
                _ => {}
            }
        }
        let has_ids = space.records_paths && summary.owcty_state.is_none();
        // The frontier comes first, since only newly inserted states join it.
        for block in manifest.chain(shard.read_data_log()) {
            self.control.check_cancellation()?;
            let block = block?;
            let (format, bytes, first_id, target) =
                match block.decode_label().ok_or_else(|| shard.create_damage_error())? {
                    (BlockLabel::FrontierChunk { format, is_next_level, first_id }, bytes) => {
                        (format, bytes, first_id, Some(FrontierTarget { is_next_level, has_ids }))
                    }
                    (BlockLabel::Keys(format), bytes) => (format, bytes, StateId::default(), None),
                    _ => continue,
                };
            let (keys, metadata) = format.read_keys_and_metadata(bytes);
            // SAFETY: the checksums and the fingerprint show that a search of this product stored them.
            unsafe {
                space.insert_local_states(
                    keys.len(),
                    |range| decoder.decode_states(&keys, range),
                    |index| StateRecord {
                        id: first_id.offset_by(index),
                        slot_metadata: metadata[index],
                    },
                    |states| coordinator.retain_local_states(states),
                    target,
                )
            }?;
        }
        Ok(summary.owcty_state)
    }
}
