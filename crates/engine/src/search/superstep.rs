//! The superstep loop that BFS and OWCTY share: run the workers, then agree among the partitions
//! whether to stop, save or advance a level. With one partition, a superstep lasts until a pause.

use std::sync::atomic::Ordering::Relaxed;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::context::SearchContext;
use super::control::Stop;
use super::coordinator::{RoutingFormat, RoutingWorker};
use super::frontier::Frontier;
use super::partition::Collectives;
use super::work_stealing::visit_levels;

/// The status of a search, on one partition or reduced over all.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SearchStatus {
    pub stop: Option<Stop>,
    is_checkpoint_due: bool,
    /// Whether routed states were discarded, so that no checkpoint is possible.
    has_lost_states: bool,
    has_current_level: bool,
    has_next_level: bool,
}

impl SearchStatus {
    /// Returns whether every stored state has been expanded.
    pub fn is_exhausted(&self) -> bool {
        !self.has_current_level && !self.has_next_level && !self.has_lost_states
    }

    pub fn needs_checkpoint(&self) -> bool {
        !self.has_lost_states && (self.is_checkpoint_due || self.stop.is_some())
    }

    fn merge(self, other: SearchStatus) -> SearchStatus {
        SearchStatus {
            stop: self.stop.or(other.stop),
            is_checkpoint_due: self.is_checkpoint_due && other.is_checkpoint_due,
            has_lost_states: self.has_lost_states || other.has_lost_states,
            has_current_level: self.has_current_level || other.has_current_level,
            has_next_level: self.has_next_level || other.has_next_level,
        }
    }
}

/// Runs the workers on `frontier` until they pause, and returns their results. `work` is called on
/// each with its index, and must pass a worker to the function that it is given.
pub fn run_workers<R: Send>(
    context: SearchContext,
    frontier: &mut Frontier,
    format: RoutingFormat,
    work: impl Fn(usize, &mut dyn FnMut(&mut dyn RoutingWorker)) -> R + Sync,
) -> Vec<R> {
    let SearchContext { control, coordinator, .. } = context;
    visit_levels(frontier, control, coordinator.is_partitioned(), |worker_index, run| {
        work(worker_index, &mut |worker| coordinator.run_worker(worker, format, run))
    })
}

/// Returns whether the superstep is over. A stop, a pause request or `must_synchronize` ends it early.
pub fn try_finish_superstep(context: SearchContext, must_synchronize: bool) -> bool {
    let is_interrupted = context.control.check_cancellation().is_err()
        || context.control.is_pause_requested.load(Relaxed);
    context.coordinator.try_finish_superstep(must_synchronize || is_interrupted)
}

/// All-gathers `payload` and the local status, and advances `frontier` if every partition has
/// finished the current level. `failure` is why this partition aborted the superstep, if it did.
pub fn synchronize_status<T: Serialize + DeserializeOwned>(
    context: SearchContext,
    frontier: &mut Frontier,
    failure: Option<Stop>,
    payload: T,
) -> (SearchStatus, Vec<T>) {
    let SearchContext { control, checkpoint_sink, coordinator, .. } = context;
    control.is_pause_requested.store(false, Relaxed);
    let local_status = SearchStatus {
        stop: failure.or(control.check_cancellation().err()),
        is_checkpoint_due: checkpoint_sink.is_some_and(|sink| sink.is_due()),
        has_lost_states: failure.is_some() && coordinator.is_partitioned(),
        has_current_level: !frontier.current.is_empty(),
        has_next_level: !frontier.next.is_empty(),
    };
    let (statuses, payloads): (Vec<SearchStatus>, Vec<T>) =
        coordinator.all_gather((local_status, payload)).into_iter().unzip();
    let status = statuses.into_iter().fold(local_status, SearchStatus::merge);
    if let Some(sink) = checkpoint_sink.filter(|_| local_status.is_checkpoint_due) {
        sink.postpone_pause();
    }
    if !status.has_current_level && (status.has_next_level || coordinator.is_partitioned()) {
        frontier.advance_level();
    }
    (status, payloads)
}
