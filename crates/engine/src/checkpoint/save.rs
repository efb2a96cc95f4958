//! Writes a paused search as a checkpoint.
//!
//! Workers append their new keys to the data log as they go, so a checkpoint costs little more than
//! the frontier. A new data log is started when keys have been re-encoded, and for every checkpoint
//! of a space with in-degrees, since those keep changing.

use std::sync::Mutex;

use rayon::prelude::*;

use super::records::{BlockLabel, SearchCheckpoints, SearchSummary};
use super::sequence::CheckpointShard;
use crate::search::StateSpace;
use crate::store::{KeyList, VisitedSet};
use crate::support::lock_mutex;

/// The minimum state count at which keys are recorded on insertion, which bounds the latency of the
/// final checkpoint.
const MIN_STATES_FOR_RECORDING: usize = 1 << 20;

/// The contents of the current data log.
struct DataLogContents {
    /// The generation of the encoding of its keys.
    generation: usize,
    /// For each intern table, its exported length.
    subvector_counts: Vec<usize>,
    /// For each parent log, its exported lengths.
    parent_log_lengths: Vec<[usize; 2]>,
}

pub struct SpaceSaver<'a> {
    checkpoints: SearchCheckpoints<'a>,
    data_log: Mutex<Option<DataLogContents>>,
}

impl<'a> SpaceSaver<'a> {
    pub fn new(checkpoints: SearchCheckpoints<'a>) -> SpaceSaver<'a> {
        SpaceSaver { checkpoints, data_log: Mutex::new(None) }
    }

    fn can_record_keys(&self, space: &StateSpace) -> bool {
        !self.checkpoints.sequence.has_write_error() && space.in_degrees.is_none()
    }

    /// Returns whether the data log has every key of `space`.
    pub fn is_recording_keys(&self, space: &StateSpace) -> bool {
        let is_current =
            |log: &DataLogContents| Some(log.generation) == space.visited.get_generation();
        self.can_record_keys(space) && lock_mutex(&self.data_log).as_ref().is_some_and(is_current)
    }

    pub fn record_keys(&self, visited: &VisitedSet, keys: &KeyList) {
        let format = visited.get_record_format();
        self.checkpoints
            .sequence
            .append_to_data_log(&BlockLabel::Keys(format), &format.write_keys(keys.iter()));
    }

    /// Updates the data log, if `space` has at least [`MIN_STATES_FOR_RECORDING`] states.
    pub fn start_recording_if_large(&self, space: &StateSpace) {
        if space.state_count >= MIN_STATES_FOR_RECORDING && self.can_record_keys(space) {
            self.update_data_log(space);
        }
    }

    pub fn discard_data_log(&self) {
        *lock_mutex(&self.data_log) = None;
    }

    /// Selects the data log of `shard` for further appends. Its contents must equal those of
    /// `space`.
    pub fn continue_data_log(&self, shard: &CheckpointShard, space: &StateSpace) {
        self.checkpoints.sequence.continue_data_log(shard);
        let mut subvector_counts = Vec::new();
        space.visited.export_subvectors(&mut subvector_counts, |_, _| {});
        let logs = space.parent_logs.lock_each_log();
        let parent_log_lengths = logs.map(|log| log.get_lengths()).collect();
        *lock_mutex(&self.data_log) = (space.visited.get_generation())
            .map(|generation| DataLogContents { generation, subvector_counts, parent_log_lengths });
    }

    /// Appends the unsaved data of `space` to the data log, or starts a new data log. Returns false
    /// if the visited set has lost states and cannot be saved.
    fn update_data_log(&self, space: &StateSpace) -> bool {
        let (sequence, visited) = (self.checkpoints.sequence, &space.visited);
        let Some(generation) = visited.get_generation() else { return false };
        let current =
            self.is_recording_keys(space).then(|| lock_mutex(&self.data_log).take()).flatten();
        let mut contents = current.unwrap_or_else(|| {
            sequence.begin_data_log();
            let label = BlockLabel::Keys(visited.get_record_format());
            visited.export_keys(|bytes| sequence.append_to_data_log(&label, bytes));
            let parent_log_lengths = vec![[0; 2]; space.parent_logs.count_logs()];
            DataLogContents { generation, subvector_counts: Vec::new(), parent_log_lengths }
        });
        visited.export_subvectors(&mut contents.subvector_counts, |table_index, bytes| {
            sequence.append_to_data_log(&BlockLabel::Subvectors { table_index }, bytes)
        });
        for (log, lengths) in
            space.parent_logs.lock_each_log().zip(&mut contents.parent_log_lengths)
        {
            log.export_segments(lengths, |segment, bytes| {
                sequence.append_to_data_log(&BlockLabel::ParentLog(segment), bytes)
            });
        }
        *lock_mutex(&self.data_log) = Some(contents);
        true
    }

    /// Writes a checkpoint of `space`, with the serialized `partitioning`.
    pub fn save_space(&self, space: &StateSpace, partitioning: &[u8]) {
        let sequence = self.checkpoints.sequence;
        sequence.write_checkpoint(|| {
            if !self.update_data_log(space) {
                return false;
            }
            self.checkpoints.write_header(None);
            let overflows = space.in_degrees.as_ref().map(|degrees| degrees.export_overflows());
            let summary = SearchSummary {
                schema: space.visited.create_schema(),
                state_count: space.state_count,
                total_state_count: space.total_state_count,
                transition_count: space.transition_count,
                depth: space.frontier.depth,
                witnesses: lock_mutex(&space.witnesses).clone(),
                in_degree_overflows: overflows.unwrap_or_default(),
                owcty_state: space.owcty.as_ref().map(|(state, _)| *state),
            };
            sequence.append_to_manifest(&summary, partitioning);
            let frontier = space.owcty.as_ref().map_or(&space.frontier, |(_, frontier)| frontier);
            let format = space.visited.get_record_format();
            for (is_next_level, chunks) in [(false, &frontier.current), (true, &frontier.next)] {
                chunks.par_iter().for_each(|chunk| {
                    let range = chunk.get_unvisited_range();
                    let first_id = chunk.first_id.offset_by(range.start);
                    let label = BlockLabel::FrontierChunk { format, is_next_level, first_id };
                    sequence.append_to_manifest(
                        &label,
                        &format.write_keys(range.map(|index| chunk.keys.get_key(index))),
                    );
                });
            }
            true
        });
    }
}
