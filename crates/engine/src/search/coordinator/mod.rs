//! The hook through which a search cooperates with the other partitions of its state space.
//!
//! A search runs in supersteps (Valiant's BSP). In one, each partition expands its part of a level,
//! and inserts the successors that the others route to it. Between two, no state is in flight.

mod routing;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use routing::{EdgeMetadata, RemoteStates, RoutingFormat, RoutingWorker, SuccessorRouter};

use super::checkpoint_sink::CheckpointSink;
use super::control::Stop;
use super::frontier::{Chunk, LevelOutput, VisitResult, Visitor};
use super::partition::AllGather;
use super::space::StateSpace;
use crate::product::Product;
use crate::store::ResizeAction;
use crate::system::StateBatch;

/// The status that a partition reports after each superstep.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PartitionStatus {
    pub state_count: usize,
    pub frontier_size: usize,
    pub vector_length: usize,
}

/// The default methods are those of a single partition.
pub trait Coordinator: AllGather {
    /// Resets the partition function and the statistics for a new search.
    fn begin_search(&self) {}

    /// Removes the states that other partitions own. Returns the old indices of the rest.
    fn retain_local_states(&self, states: &mut StateBatch) -> Vec<u32> {
        (0..states.len() as u32).collect()
    }

    /// Calls `run` with a visitor that drives `worker`, sends its remote successors in `format`,
    /// and gives it those of other partitions.
    fn run_worker(
        &self,
        worker: &mut dyn RoutingWorker,
        _format: RoutingFormat,
        run: &mut dyn FnMut(&mut dyn Visitor),
    ) {
        run(&mut LocalVisitor(worker));
    }

    /// Returns whether the superstep is over; if not, the workers must continue it. Called while
    /// they are paused. `must_synchronize` ends it early on all partitions.
    fn try_finish_superstep(&self, _must_synchronize: bool) -> bool {
        true
    }

    /// Ends the superstep after a failure, and discards the states that are still in flight.
    fn abort_superstep(&self) {}

    /// Ends the superstep early, so that the other partitions can do `action` at the same time.
    fn announce_resize(&self, _action: ResizeAction) {}

    /// Returns whether another partition has announced `action` in this superstep.
    fn is_resize_announced(&self, _action: ResizeAction) -> bool {
        false
    }

    /// Records the `statuses` of all partitions at the start of a level.
    fn record_level(&self, _statuses: &[PartitionStatus]) {}

    /// Migrates states of `space` between partitions, if that is due and profitable. After an error,
    /// states are lost.
    fn rebalance(
        &self,
        _space: &mut StateSpace,
        _product: &Product,
        _statuses: &[PartitionStatus],
        _checkpoint_sink: Option<&dyn CheckpointSink>,
    ) -> Result<(), Stop> {
        Ok(())
    }

    /// Returns the serialized partition function, for a checkpoint.
    fn export_partitioning(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Restores the result of `export_partitioning`. Returns whether `bytes` are valid.
    fn import_partitioning(&self, _bytes: &[u8]) -> bool {
        true
    }

    /// Returns the bytes of states that this partition has sent in the current search.
    fn count_sent_bytes(&self) -> usize {
        0
    }
}

/// The coordinator of a search in one process.
pub struct Local;

impl AllGather for Local {}

impl Coordinator for Local {}

struct LocalVisitor<'a>(&'a mut dyn RoutingWorker);

impl Visitor for LocalVisitor<'_> {
    fn visit_chunk(
        &mut self,
        chunk: &Chunk,
        range: Range<usize>,
        output: &mut LevelOutput,
    ) -> VisitResult {
        self.0.expand_chunk(chunk, range, output, None)
    }
}
