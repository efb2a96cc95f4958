//! Connects a search to its checkpoints, and stores the result of a finished search.

use std::sync::OnceLock;

use super::error::CheckpointError;
use super::records::SearchCheckpoints;
use super::restore::{RestoreError, SpaceRestorer};
use super::save::SpaceSaver;
use super::sequence::CheckpointSequence;
use crate::product::Product;
use crate::search::{
    CheckpointSink, Collectives, Coordinator, SearchContext, SearchControl, SearchResult,
    StateSpace, Stop, compute_fingerprint,
};
use crate::store::{KeyList, VisitedSet};

/// Runs `search` on `product` from the latest checkpoint in `sequence`, or returns the result that
/// is stored there.
pub fn resume_search(
    product: &Product,
    sequence: Option<&CheckpointSequence>,
    context: SearchContext,
    search: impl FnOnce(SearchContext) -> SearchResult,
) -> Result<SearchResult, CheckpointError> {
    let SearchContext { control, coordinator, .. } = context;
    if sequence.is_none() && !coordinator.is_partitioned() {
        return Ok(search(context));
    }
    let fingerprint = compute_fingerprint(product, control);
    // Cancellation may have truncated the fingerprint's walks. The search then ends immediately,
    // without a checkpoint.
    if coordinator.all_reduce_error(control.check_cancellation()).is_err() {
        return Ok(search(context));
    }
    assert!(
        coordinator.all_gather(fingerprint).iter().all(|&other| other == fingerprint),
        "a model has the same fingerprint on all ranks"
    );
    let Some(sequence) = sequence else { return Ok(search(context)) };
    let checkpoints = SearchCheckpoints { sequence, system: product.system, fingerprint };
    let header = sequence.shards.first().map(|shard| checkpoints.read_header(shard)).transpose();
    if let Some((Some(mut result), _)) = coordinator.all_reduce_error(header)? {
        result.statistics.resumed_from = Some(result.statistics.state_count);
        return Ok(result);
    }
    let (saver, error) = (SpaceSaver::new(checkpoints), OnceLock::new());
    let checkpointer = Checkpointer { checkpoints, coordinator, control, saver, error };
    let result = search(SearchContext { checkpoint_sink: Some(&checkpointer), ..context });
    if result.stop.is_none_or(|stop| stop == Stop::Overflow) {
        sequence.begin_data_log();
        sequence.write_checkpoint(|| {
            checkpoints.write_header(Some(&result));
            true
        });
    }
    checkpointer.error.into_inner().map_or(Ok(result), Err)
}

struct Checkpointer<'a> {
    checkpoints: SearchCheckpoints<'a>,
    coordinator: &'a dyn Coordinator,
    control: &'a SearchControl,
    saver: SpaceSaver<'a>,
    /// The error that [`resume_search`] returns in place of the search's result.
    error: OnceLock<CheckpointError>,
}

impl Checkpointer<'_> {
    /// Stores `error`, and returns a reason that ends the search.
    fn record_error(&self, error: CheckpointError) -> Stop {
        self.error.get_or_init(|| error);
        Stop::Interrupted
    }
}

impl CheckpointSink for Checkpointer<'_> {
    fn restore(&self, space: &mut StateSpace) -> Result<bool, Stop> {
        let Checkpointer { checkpoints, coordinator, control, .. } = *self;
        let (sequence, partition) = (checkpoints.sequence, coordinator.get_partition());
        if !sequence.shards.is_empty() {
            let result = SpaceRestorer { checkpoints, coordinator, control, space }.restore_space();
            result.map_err(|error| match error {
                RestoreError::Rejected(error) => self.record_error(error),
                RestoreError::Stopped(stop) => stop,
            })?;
        }
        if sequence.shards.len() == partition.count && space.in_degrees.is_none() {
            self.saver.continue_data_log(&sequence.shards[partition.index], space);
        }
        // Stale files are removed only once the checkpoint is accepted, and before another is begun.
        let result = if partition.index == 0 {
            sequence.remove_stale_files(partition.count)
        } else {
            Ok(())
        };
        coordinator.all_reduce_error(result).map_err(|error| self.record_error(error))?;
        Ok(!sequence.shards.is_empty())
    }

    fn is_recording_keys(&self, space: &StateSpace) -> bool {
        self.saver.is_recording_keys(space)
    }

    fn record_keys(&self, visited: &VisitedSet, keys: &KeyList) {
        self.saver.record_keys(visited, keys);
    }

    fn handle_resize(&self, space: &StateSpace) {
        self.saver.start_recording_if_large(space);
    }

    fn discard_recorded_keys(&self) {
        self.saver.discard_data_log();
    }

    fn is_due(&self) -> bool {
        self.checkpoints.sequence.is_due()
    }

    fn postpone_pause(&self) {
        self.checkpoints.sequence.postpone_pause();
    }

    fn save(&self, space: &StateSpace) {
        self.saver.save_space(space, &self.coordinator.export_partitioning());
    }
}
