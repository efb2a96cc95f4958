//! Parallel breadth-first reachability.
//!
//! Invariant: every stored state is in the frontier or has all its successors stored. A batch that
//! does not fit stays in the frontier, and is expanded again after a resize.

mod paths;
mod resize;
mod worker;

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

pub use paths::find_path_to_recent_state;

use super::batch_expander::BatchExpander;
use super::context::SearchContext;
use super::control::Stop;
use super::coordinator::{PartitionStatus, RoutingFormat};
use super::frontier::StateId;
use super::partition::Collectives;
use super::result::{SearchResult, SearchStatistics};
use super::space::{
    FrontierTarget, IN_CANDIDATE_SET, SearchGoals, StateRecord, StateSpace, WitnessTable,
};
use super::superstep::{SearchStatus, run_workers, synchronize_status, try_finish_superstep};
use crate::product::Product;
use crate::support::lock_mutex;
use crate::system::{Events, StateBatch, SystemPath};
use worker::BfsWorker;

/// Searches until every target of `goals` is reached or the frontier is empty.
pub fn run_bfs(product: &Product, goals: &SearchGoals, context: SearchContext) -> SearchResult {
    run_bounded_bfs(product, goals, usize::MAX, context)
}

/// As [`run_bfs`], but interrupted at about `max_state_count` states.
pub fn run_bounded_bfs(
    product: &Product,
    goals: &SearchGoals,
    max_state_count: usize,
    context: SearchContext,
) -> SearchResult {
    let search = BreadthFirstSearch { product, goals, context };
    let mut space = match search.create_state_space(false) {
        Ok(space) => space,
        Err(stop) => return SearchResult::from_stop(goals.targets.len(), stop),
    };
    // SAFETY: `search` has created `space`.
    let stop = match unsafe { search.explore_space(&mut space, max_state_count) } {
        Ok(BfsOutcome::StateLimitReached) => Some(Stop::Interrupted),
        result => result.err(),
    };
    // SAFETY: as above.
    unsafe { search.find_shorter_witnesses(&space) };
    search.create_result(&space, stop)
}

/// Why [`BreadthFirstSearch::explore_space`] returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BfsOutcome {
    AllTargetsReached,
    Exhausted,
    StateLimitReached,
}

/// The inputs of a search. Its methods take a [`StateSpace`] from its own `create_state_space`.
#[derive(Clone, Copy)]
pub struct BreadthFirstSearch<'a> {
    pub product: &'a Product<'a>,
    pub goals: &'a SearchGoals,
    pub context: SearchContext<'a>,
}

impl BreadthFirstSearch<'_> {
    /// Returns the space of the latest checkpoint, if there is one, or else of the initial states.
    pub fn create_state_space(self, counts_in_degrees: bool) -> Result<StateSpace, Stop> {
        let SearchContext { memory_limit, ablation_flags, coordinator, checkpoint_sink, .. } =
            self.context;
        let initial_states = self.product.system.get_initial_states();
        coordinator.begin_search();
        let space = StateSpace::new(
            initial_states.get_state(0),
            self.goals,
            counts_in_degrees,
            coordinator.get_partition(),
            memory_limit,
            ablation_flags,
        );
        let mut space = coordinator.all_reduce_error(space.map_err(Stop::from))?;
        if !checkpoint_sink.map_or(Ok(false), |sink| sink.restore(&mut space))? {
            coordinator
                .all_reduce_error(self.insert_initial_states(&mut space, &initial_states))?;
        }
        Ok(space)
    }

    /// The ID of each initial state is its index in `states`.
    fn insert_initial_states(
        self,
        space: &mut StateSpace,
        states: &StateBatch,
    ) -> Result<(), Stop> {
        let is_candidate = self.product.is_initial_state_candidate();
        let slot_metadata = if is_candidate { IN_CANDIDATE_SET } else { 0 };
        let copy_states = |range: std::ops::Range<usize>| {
            let mut copy = StateBatch::new(states.get_vector_length());
            range.for_each(|index| copy.push(states.get_state(index)));
            copy
        };
        // SAFETY: initial states are reachable.
        Ok(unsafe {
            space.insert_local_states(
                states.len(),
                copy_states,
                |index| StateRecord { id: StateId(index as u64), slot_metadata },
                |states| self.context.coordinator.retain_local_states(states),
                Some(FrontierTarget { is_next_level: false, has_ids: space.records_paths }),
            )
        }?)
    }

    /// Continues until all targets are reached, the frontier is empty, or there are
    /// `max_state_count` states.
    ///
    /// # Safety
    /// `space` must hold states of `self.product`.
    pub unsafe fn explore_space(
        self,
        space: &mut StateSpace,
        max_state_count: usize,
    ) -> Result<BfsOutcome, Stop> {
        let SearchContext { coordinator, checkpoint_sink, .. } = self.context;
        // The total state count is available only between supersteps.
        let local_limit = if coordinator.is_partitioned() { usize::MAX } else { max_state_count };
        let mut failure = None;
        loop {
            let (status, partitions) = self.synchronize_partitions(space, failure);
            if lock_mutex(&space.witnesses).has_all_witnesses() {
                return Ok(BfsOutcome::AllTargetsReached);
            } else if status.is_exhausted() {
                return Ok(BfsOutcome::Exhausted);
            }
            if let Some(sink) = checkpoint_sink.filter(|_| status.needs_checkpoint()) {
                sink.save(space);
            }
            status.stop.map_or(Ok(()), Err)?;
            if space.total_state_count >= max_state_count {
                return Ok(BfsOutcome::StateLimitReached);
            }
            coordinator.rebalance(space, self.product, &partitions, checkpoint_sink)?;
            failure = self.run_superstep(space, local_limit).err();
            if failure.is_some() {
                coordinator.abort_superstep();
            }
        }
    }

    /// Makes all partitions agree on the status, the witnesses and the vector length.
    fn synchronize_partitions(
        self,
        space: &mut StateSpace,
        failure: Option<Stop>,
    ) -> (SearchStatus, Vec<PartitionStatus>) {
        let local_partition = PartitionStatus {
            state_count: space.state_count,
            frontier_size: space.frontier.len(),
            vector_length: space.visited.get_vector_length(),
        };
        let old_depth = space.frontier.depth;
        let payload = (local_partition, lock_mutex(&space.witnesses).clone());
        let (status, payloads) =
            synchronize_status(self.context, &mut space.frontier, failure, payload);
        let (partitions, witnesses): (Vec<PartitionStatus>, Vec<WitnessTable>) =
            payloads.into_iter().unzip();
        space.total_state_count = partitions.iter().map(|partition| partition.state_count).sum();
        if space.frontier.depth > old_depth {
            self.context.coordinator.record_level(&partitions);
        }
        let vector_length = partitions.iter().map(|partition| partition.vector_length).max();
        if let Some(length) =
            vector_length.filter(|&length| length > space.visited.get_vector_length())
        {
            space.visited.extend_vector_length(length);
        }
        self.context.control.depth.store(space.frontier.depth, Relaxed);
        lock_mutex(&space.witnesses).replace_by_union(witnesses);
        (status, partitions)
    }

    fn run_superstep(self, space: &mut StateSpace, max_state_count: usize) -> Result<(), Stop> {
        let BreadthFirstSearch { product, goals, context } = self;
        resize::resize_before_superstep(space, context)?;
        loop {
            self.context.control.state_count.store(space.state_count, Relaxed);
            let pause_threshold = max_state_count.min(space.visited.get_capacity());
            let format = RoutingFormat {
                vector_length: space.visited.get_vector_length(),
                has_metadata: space.records_paths,
            };
            let mut frontier = std::mem::take(&mut space.frontier);
            let results = run_workers(self.context, &mut frontier, format, |worker_index, run| {
                let mut worker =
                    BfsWorker::new(product, goals, context, space, worker_index, pause_threshold);
                run(&mut worker);
                worker.into_counters()
            });
            space.frontier = frontier;
            let (mut requests, old_state_count) = (Vec::new(), space.state_count);
            for counters in results {
                space.state_count += counters.state_count;
                space.transition_count += counters.transition_count;
                requests.extend(counters.resize_requests);
            }
            resize::resize_at_pause(space, self.product, self.context, requests, old_state_count)?;
            if try_finish_superstep(self.context, lock_mutex(&space.witnesses).has_all_witnesses())
            {
                return Ok(());
            }
        }
    }

    /// After a witness by a step event, searches the rest of its level for one by a state event,
    /// whose counterexample is one step shorter.
    ///
    /// # Safety
    /// `space` must hold states of `self.product`.
    unsafe fn find_shorter_witnesses(self, space: &StateSpace) {
        let SearchContext { control, coordinator, .. } = self.context;
        let get_pending_events =
            || lock_mutex(&space.witnesses).get_pending_state_events(self.goals);
        let pending_events = get_pending_events();
        if pending_events == Events::NONE
            || !space.records_paths
            || !lock_mutex(&space.witnesses).has_all_witnesses()
        {
            return;
        }
        let create_expander = || {
            let mut expander = BatchExpander::new(self.product, &space.visited, control);
            expander.expansion.stop_events |= pending_events;
            expander
        };
        space.frontier.current.par_iter().try_for_each_init(create_expander, |expander, chunk| {
            let mut range = chunk.get_unvisited_range();
            while !range.is_empty() {
                control.check_cancellation().ok()?;
                // SAFETY: the keys are in the frontier of `space`.
                let result =
                    unsafe { expander.expand_keys(&space.visited, &chunk.keys, range.clone()) };
                range.start += result.parent_count;
                let events = result.last_events;
                if events.contains_any(pending_events) && !events.contains_any(Events::CANCELLED) {
                    let id = chunk.first_id.offset_by(range.start - 1);
                    lock_mutex(&space.witnesses).record_events(self.goals, id, events);
                    (get_pending_events() != Events::NONE).then_some(())?;
                }
            }
            Some(())
        });
        let mut witnesses = lock_mutex(&space.witnesses);
        let tables = coordinator.all_gather(witnesses.clone());
        witnesses.replace_by_union(tables);
    }

    /// Returns the witnesses and the statistics of all partitions. `stop` is why the search ended
    /// early, if it did.
    pub fn create_result(self, space: &StateSpace, stop: Option<Stop>) -> SearchResult {
        let (witnesses, coordinator) = (lock_mutex(&space.witnesses), self.context.coordinator);
        let system = self.product.system;
        for flags in coordinator.all_gather(system.export_coverage()) {
            system.merge_coverage(&flags);
        }
        let partitions =
            coordinator.all_gather((space.state_count, coordinator.count_sent_bytes()));
        let statistics = SearchStatistics {
            state_count: space.total_state_count,
            transition_count: coordinator.all_reduce_sum(space.transition_count),
            depth: space.frontier.depth,
            storage: space.visited.format_summary(),
            resumed_from: space.resumed_from,
            partitions: if coordinator.is_partitioned() { partitions } else { Vec::new() },
        };
        let create_path = |(id, events): (StateId, Events)| {
            let find_indices = || paths::find_path_to(space, coordinator, id);
            SystemPath {
                successor_indices: space.records_paths.then(find_indices).unwrap_or_default(),
                events,
                cycle_start: None,
            }
        };
        let find_shortest_path = |candidates: Vec<(StateId, Events)>| {
            candidates.into_iter().map(create_path).min_by_key(SystemPath::count_states)
        };
        SearchResult {
            witnesses: witnesses.list_candidates().map(find_shortest_path).collect(),
            seen_events: witnesses.seen_events,
            statistics,
            stop: stop
                .or(witnesses.seen_events.contains_any(Events::OVERFLOW).then_some(Stop::Overflow)),
        }
    }
}
