//! One swarm run: the expansion, counters and termination that DFS and beam search share.

use std::sync::atomic::Ordering::Relaxed;

use super::bitstate::{BitstateTable, StateHasher, TableArena};
use super::seed::{get_scratch_bytes, get_table_bytes};
use super::statistics::{FingerprintSample, SwarmStatistics};
use super::target::SwarmTarget;
use crate::product::ProductGenerator;
use crate::search::SearchControl;
use crate::system::{Events, Expansion, StateBatch, SystemPath};

/// The number of states between two updates of the progress counter and checks for cancellation.
const STATES_PER_POLL: usize = 256;
/// The upper bound on the probability of any hash collision in a run that counts as exhaustive.
const MAX_COLLISION_PROBABILITY: f64 = 0.01;

/// Why a run ends before it has expanded all its states.
pub enum RunEnd {
    Found(SystemPath),
    /// The run must restart with state vectors of this length.
    VectorTooShort(usize),

    /// The table or the scratch memory is full, or an exhaustive run would have to prune a state.
    LimitReached,
    Cancelled,
}

/// The configuration of one run.
#[derive(Clone, Copy)]
pub struct RunConfig<'a> {
    pub target: SwarmTarget<'a>,
    pub initial_states: &'a StateBatch,
    pub control: &'a SearchControl,
    pub is_cancelled: &'a dyn Fn() -> bool,
    pub level: u32,
    pub seed: u64,
    pub sample_bound: u64,
}

pub struct SwarmRun<'a> {
    pub config: RunConfig<'a>,
    pub generator: ProductGenerator<'a>,
    pub expansion: Expansion,
    pub vector_length: usize,
    pub hasher: StateHasher,
    pub table: BitstateTable<'a>,
    /// The maximum number of states in the table.
    pub max_state_count: usize,
    pub scratch_bytes: usize,
    /// Whether the run ends as soon as it would prune a state.
    is_exhaustive: bool,
    has_pruned: bool,
    has_overflowed: bool,
    sample: FingerprintSample,
    visit_count: usize,
    pub transition_count: usize,
    pub max_depth: usize,
}

impl RunConfig<'_> {
    /// Calls `search` with a table in `arena`, and restarts it until the state vectors are long
    /// enough. Returns why it ended (`None` if no state was left) and its statistics.
    pub fn run_search(
        self,
        arena: &mut TableArena,
        search: impl Fn(&mut SwarmRun) -> Result<(), RunEnd>,
    ) -> (Option<RunEnd>, SwarmStatistics) {
        let (product, mut vector_length) =
            (self.target.product, self.initial_states.get_vector_length());
        loop {
            let table = arena.create_table(get_table_bytes(self.level), self.seed);
            let mut run = SwarmRun {
                config: self,
                generator: product.create_generator(&self.control.is_cancelled),
                expansion: Expansion::new(false),
                vector_length,
                hasher: StateHasher::new(vector_length),
                max_state_count: table.get_capacity(),
                table,
                scratch_bytes: get_scratch_bytes(self.level),
                is_exhaustive: false,
                has_pruned: false,
                has_overflowed: false,
                sample: FingerprintSample::new(self.sample_bound),
                visit_count: 0,
                transition_count: 0,
                max_depth: 0,
            };
            match search(&mut run).err() {
                Some(RunEnd::VectorTooShort(required_length)) => vector_length = required_length,
                end_reason => {
                    let statistics = run.into_statistics(end_reason.is_none());
                    return (end_reason, statistics);
                }
            }
        }
    }
}

impl SwarmRun<'_> {
    pub fn require_exhaustive(&mut self) {
        (self.is_exhaustive, self.max_state_count) =
            (true, self.table.compute_safe_capacity(MAX_COLLISION_PROBABILITY));
    }

    /// Records that some states are pruned. Returns an error in an exhaustive run.
    pub fn record_pruning(&mut self) -> Result<(), RunEnd> {
        self.has_pruned = true;
        if self.is_exhaustive { Err(RunEnd::LimitReached) } else { Ok(()) }
    }

    /// Counts the state with `fingerprint`, which is about to be expanded for the first time.
    #[inline(always)]
    pub fn record_visit(&mut self, fingerprint: u64) -> Result<(), RunEnd> {
        self.sample.add_fingerprint(fingerprint);
        self.visit_count += 1;
        if self.visit_count.is_multiple_of(STATES_PER_POLL) {
            self.config.control.state_count.fetch_add(STATES_PER_POLL, Relaxed);
            if (self.config.is_cancelled)() {
                return Err(RunEnd::Cancelled);
            }
        }
        if self.table.state_count > self.max_state_count {
            Err(RunEnd::LimitReached)
        } else {
            Ok(())
        }
    }

    /// Returns an error if an expansion has lengthened `successors`, since the run's buffers depend
    /// on the vector length.
    #[inline(always)]
    pub fn check_vector_length(&self, successors: &StateBatch) -> Result<(), RunEnd> {
        if successors.get_vector_length() > self.vector_length {
            Err(RunEnd::VectorTooShort(successors.get_vector_length()))
        } else {
            Ok(())
        }
    }

    /// Returns an error if `events` has a violation or the run is cancelled. `get_path` returns the
    /// successor indices that lead to the expanded state.
    #[inline(always)]
    pub fn handle_events(
        &mut self,
        events: Events,
        get_path: impl FnOnce() -> Vec<u32>,
    ) -> Result<(), RunEnd> {
        let matching_events =
            events.intersect_with(self.config.target.event_mask | Events::RUN_TIME_ERROR);
        self.has_overflowed |= events.contains_any(Events::OVERFLOW);
        if events.contains_any(Events::CANCELLED) {
            Err(RunEnd::Cancelled)
        } else if matching_events != Events::NONE {
            Err(RunEnd::Found(SystemPath {
                successor_indices: get_path(),
                events: matching_events,
                cycle_start: None,
            }))
        } else {
            self.config.control.check_cancellation().map_err(|_| RunEnd::Cancelled)
        }
    }

    fn into_statistics(self, is_exhausted: bool) -> SwarmStatistics {
        let mut statistics = SwarmStatistics::from_sample(self.sample);
        (statistics.run_count, statistics.visit_count, statistics.transition_count) =
            (1, self.visit_count, self.transition_count);
        (statistics.max_depth, statistics.max_table_bytes) =
            (self.max_depth, get_table_bytes(self.config.level));
        statistics.has_overflowed = self.has_overflowed;
        statistics.is_saturated = is_exhausted
            && !self.has_pruned
            && self.table.state_count
                <= self.table.compute_safe_capacity(MAX_COLLISION_PROBABILITY);
        statistics
    }
}
