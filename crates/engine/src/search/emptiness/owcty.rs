//! OWCTY (Černá and Pelánek, 2003): removes the states that cannot lie on an accepting cycle.
//!
//! Two phases alternate, both breadth first, so with batched lookups on all workers. Elimination
//! removes the candidates of in-degree 0. Reachability removes those that cannot be reached from an
//! edge that satisfies a condition: an acceptance set, or weak fairness for one process.
//!
//! Invariant: every state on an accepting cycle stays in the candidate set, and a candidate's
//! in-degree is the number of internal edges into it from candidates and from removed states that
//! are still in the frontier. Accepting targets may be too many, never too few. So if the candidate
//! set becomes empty, there is no accepting cycle.

use std::ops::Range;

use crate::product::Product;
use crate::search::batch_expander::BatchExpander;
use crate::search::context::SearchContext;
use crate::search::control::Stop;
use crate::search::coordinator::{
    EdgeMetadata, RemoteStates, RoutingFormat, RoutingWorker, SuccessorRouter,
};
use crate::search::frontier::{
    Chunk, Frontier, LevelOutput, MAX_CHUNK_LENGTH, StateId, VisitResult,
};
use crate::search::partition::Collectives;
use crate::search::space::{
    ACCEPTING_TARGET, EdgeCondition, IN_CANDIDATE_SET, IN_DEGREE_MASK, InDegrees, OwctyPhase,
    OwctyState, REACHED, StateSpace,
};
use crate::search::superstep::{run_workers, synchronize_status, try_finish_superstep};
use crate::store::{KeyList, SlotMetadata, VisitedSet, WorkerBatch};
use crate::support::select_indices;
use crate::system::Events;

struct Owcty<'a> {
    space: &'a mut StateSpace,
    product: &'a Product<'a>,
    context: SearchContext<'a>,
    state: OwctyState,
    frontier: Frontier,
}

/// Runs OWCTY on `space`, or resumes it, and returns the size of the remaining candidate set. BFS
/// must have exhausted `space`, counting in-degrees and marking the targets of acceptance set 0.
///
/// It repeats each list of conditions in `stages` while that removes states faster than an exact
/// search would, which is `speedup` times slower per state.
///
/// # Safety
/// `space` must hold states of `product`.
pub unsafe fn run_owcty(
    space: &mut StateSpace,
    product: &Product,
    context: SearchContext,
    stages: &[Vec<EdgeCondition>],
    speedup: usize,
) -> Result<usize, Stop> {
    let initial_state = OwctyState {
        phase: OwctyPhase::Eliminate,
        marked_condition: EdgeCondition::AcceptanceSet(0),
        stage_index: 0,
        condition_index: 0,
        candidate_count: 0,
        previous_candidate_count: 0,
    };
    let is_resumed = space.owcty.is_some();
    let (state, frontier) = space.owcty.take().unwrap_or((initial_state, Frontier::default()));
    let mut owcty = Owcty { space, product, context, state, frontier };
    if !is_resumed {
        owcty.begin_elimination(IN_CANDIDATE_SET);
    }
    loop {
        owcty.finish_phase()?;
        let phase = owcty.state.phase;
        if let OwctyPhase::Reach(condition) | OwctyPhase::MarkAccepting(condition) = phase {
            owcty.state.marked_condition = condition;
        }
        if let OwctyPhase::Reach(_) = phase {
            owcty.state.condition_index += 1;
            owcty.begin_elimination(REACHED);
        } else if let Some((condition, next_condition)) = owcty.select_conditions(stages, speedup) {
            owcty.begin_reachability(condition, next_condition);
        } else {
            let final_state = OwctyState { stage_index: usize::MAX, ..owcty.state };
            space.owcty = Some((final_state, Frontier::default()));
            return Ok(final_state.candidate_count);
        }
    }
}

fn get_in_degrees(space: &StateSpace) -> &InDegrees {
    space.in_degrees.as_ref().expect("BFS counted in-degrees")
}

impl Owcty<'_> {
    /// Returns the condition to test now and the one after it, or `None` if OWCTY is finished.
    fn select_conditions(
        &mut self,
        stages: &[Vec<EdgeCondition>],
        speedup: usize,
    ) -> Option<(EdgeCondition, EdgeCondition)> {
        let state = &mut self.state;
        loop {
            let conditions = stages.get(state.stage_index).filter(|_| state.candidate_count > 0)?;
            if state.condition_index == 0 {
                state.previous_candidate_count = state.candidate_count;
            }
            if let Some(&condition) = conditions.get(state.condition_index) {
                let next_index = (state.condition_index + 1) % conditions.len();
                return Some((condition, conditions[next_index]));
            }
            let removed_count = state.previous_candidate_count - state.candidate_count;
            let is_slow = removed_count <= state.previous_candidate_count / (4 * speedup);
            // Each phase also scans the whole table, which dominates the cost if there are few
            // candidates.
            let is_small = state.candidate_count < self.space.total_state_count / (128 * speedup);
            state.stage_index += usize::from(is_slow || is_small);
            state.condition_index = 0;
        }
    }

    fn begin_phase(&mut self, phase: OwctyPhase, start_keys: Vec<KeyList>) {
        self.state.phase = phase;
        let chunks = start_keys.into_iter().map(|keys| Chunk::new(keys, StateId::default()));
        self.frontier = Frontier::new(chunks.collect());
    }

    /// Starts the reachability phase for `condition`, which also marks the accepting targets for
    /// `next_condition`. If those of `condition` are not marked, starts marking them instead.
    fn begin_reachability(&mut self, condition: EdgeCondition, next_condition: EdgeCondition) {
        let visited = &self.space.visited;
        if self.state.marked_condition != condition {
            let (candidates, _) = visited.update_all_metadata(MAX_CHUNK_LENGTH, |metadata| {
                (metadata & !ACCEPTING_TARGET, metadata & IN_CANDIDATE_SET != 0)
            });
            return self.begin_phase(OwctyPhase::MarkAccepting(condition), candidates);
        }
        get_in_degrees(self.space).clear_overflows();
        let (targets, _) = visited.update_all_metadata(MAX_CHUNK_LENGTH, |metadata| {
            let flags = IN_CANDIDATE_SET | ACCEPTING_TARGET;
            let is_target = metadata & flags == flags;
            (metadata & IN_CANDIDATE_SET | if is_target { REACHED } else { 0 }, is_target)
        });
        self.begin_phase(OwctyPhase::Reach(next_condition), targets);
    }

    /// Removes the states without `flag`, whose edges are not counted, from the candidate set. Then
    /// starts the elimination phase from the states of in-degree 0.
    fn begin_elimination(&mut self, flag: SlotMetadata) {
        let update =
            |metadata: SlotMetadata| match (metadata & flag != 0, metadata & IN_DEGREE_MASK != 0) {
                (true, true) => (metadata & !REACHED, false),
                (has_flag, _) => (0, has_flag),
            };
        let (zero_in_degree, candidate_count) =
            self.space.visited.update_all_metadata(MAX_CHUNK_LENGTH, update);
        self.state.candidate_count = self.context.coordinator.all_reduce_sum(candidate_count);
        self.begin_phase(OwctyPhase::Eliminate, zero_in_degree);
    }

    fn finish_phase(&mut self) -> Result<(), Stop> {
        let mut enqueued_count = 0;
        loop {
            let (status, enqueued_counts) =
                synchronize_status(self.context, &mut self.frontier, None, enqueued_count);
            if let OwctyPhase::Eliminate = self.state.phase {
                self.state.candidate_count -= enqueued_counts.into_iter().sum::<usize>();
            }
            if status.needs_checkpoint() {
                self.save_checkpoint();
            }
            status.stop.map_or(Ok(()), Err)?;
            if status.is_exhausted() {
                return Ok(());
            }
            enqueued_count = self.run_superstep();
        }
    }

    /// Returns the number of states that the superstep added to the frontier.
    fn run_superstep(&mut self) -> usize {
        let (space, phase, mut enqueued_count) = (&*self.space, self.state.phase, 0);
        let (product, context) = (self.product, self.context);
        let format = RoutingFormat {
            vector_length: space.visited.get_vector_length(),
            has_metadata: !matches!(phase, OwctyPhase::Eliminate),
        };
        loop {
            let counts = run_workers(context, &mut self.frontier, format, |_, run| {
                let mut worker = OwctyWorker::new(space, product, context, phase);
                run(&mut worker);
                space.visited.recycle_batch(worker.expander.batch);
                worker.updater.enqueued_count
            });
            enqueued_count += counts.into_iter().sum::<usize>();
            if try_finish_superstep(context, false) {
                return enqueued_count;
            }
        }
    }

    fn save_checkpoint(&mut self) {
        let Some(sink) = self.context.checkpoint_sink else { return };
        self.space.owcty = Some((self.state, std::mem::take(&mut self.frontier)));
        sink.save(self.space);
        self.frontier = self.space.owcty.take().map(|(_, frontier)| frontier).unwrap_or_default();
    }
}

struct OwctyWorker<'a> {
    expander: BatchExpander<'a>,
    updater: MetadataUpdater<'a>,
}

/// Applies a phase to the slot metadata of the targets of edges.
struct MetadataUpdater<'a> {
    visited: &'a VisitedSet,
    in_degrees: &'a InDegrees,
    phase: OwctyPhase,
    /// A scratch buffer for the successors that join the frontier.
    enqueued_indices: Vec<u32>,
    enqueued_count: usize,
}

impl<'a> OwctyWorker<'a> {
    fn new(
        space: &'a StateSpace,
        product: &'a Product,
        context: SearchContext<'a>,
        phase: OwctyPhase,
    ) -> OwctyWorker<'a> {
        let tracks_fairness = matches!(
            phase,
            OwctyPhase::Reach(EdgeCondition::WeakFairness(_))
                | OwctyPhase::MarkAccepting(EdgeCondition::WeakFairness(_))
        );
        let visited = &space.visited;
        OwctyWorker {
            expander: BatchExpander::for_internal_edges(
                product,
                visited,
                context.control,
                tracks_fairness,
            ),
            updater: MetadataUpdater {
                visited,
                in_degrees: get_in_degrees(space),
                phase,
                enqueued_indices: Vec::new(),
                enqueued_count: 0,
            },
        }
    }
}

/// Returns [`ACCEPTING_TARGET`] if the edge to the successor at `original_index` satisfies the
/// condition that `phase` marks, and 0 otherwise.
#[inline(always)]
fn get_target_flag(
    expander: &BatchExpander,
    original_index: usize,
    phase: OwctyPhase,
) -> SlotMetadata {
    let is_satisfied = match phase {
        OwctyPhase::Eliminate => false,
        OwctyPhase::Reach(condition) | OwctyPhase::MarkAccepting(condition) => match condition {
            EdgeCondition::AcceptanceSet(set) => {
                expander.generator.get_automaton_edge(original_index).marks >> set & 1 != 0
            }
            EdgeCondition::WeakFairness(pid) => (expander.expansion.fairness_marks.as_ref())
                .is_none_or(|marks| marks[original_index].contains_pid(pid)),
        },
    };
    if is_satisfied { ACCEPTING_TARGET } else { 0 }
}

impl MetadataUpdater<'_> {
    /// Updates the successors of `batch`, whose slots are looked up. `get_flag` gives the target
    /// flag of each.
    #[inline(always)]
    fn update_targets(
        &mut self,
        batch: &WorkerBatch,
        get_flag: impl Fn(usize) -> SlotMetadata,
        output: &mut LevelOutput,
    ) {
        let (table, in_degrees) = (self.visited.get_table(), self.in_degrees);
        select_indices(batch.keys.len(), &mut self.enqueued_indices, |index| {
            let (slot, get_state) = (batch.lookups.slots[index], || batch.get_successor(index));
            match self.phase {
                OwctyPhase::Eliminate => in_degrees.remove_edge(table, slot, get_state),
                OwctyPhase::Reach(_) => {
                    let increment = REACHED | get_flag(index) | 1;
                    let old_metadata =
                        in_degrees.add_edge(table, slot, IN_CANDIDATE_SET, increment, get_state);
                    old_metadata & (IN_CANDIDATE_SET | REACHED) == IN_CANDIDATE_SET
                }
                OwctyPhase::MarkAccepting(_) => {
                    table.update_metadata(slot, |metadata| {
                        let is_candidate = metadata & IN_CANDIDATE_SET != 0;
                        if is_candidate { metadata | get_flag(index) } else { metadata }
                    });
                    false
                }
            }
        });
        output.push_keys(&batch.keys, &self.enqueued_indices, StateId::default());
        self.enqueued_count += self.enqueued_indices.len();
    }
}

impl RoutingWorker for OwctyWorker<'_> {
    fn expand_chunk(
        &mut self,
        chunk: &Chunk,
        range: Range<usize>,
        output: &mut LevelOutput,
        router: Option<&mut (dyn SuccessorRouter + '_)>,
    ) -> VisitResult {
        let (visited, phase, expander) =
            (self.updater.visited, self.updater.phase, &mut self.expander);
        // SAFETY: the chunk has keys from `visited`.
        let result = unsafe { expander.expand_keys(visited, &chunk.keys, range) };
        if result.last_events.contains_any(Events::CANCELLED) {
            return VisitResult { visited_count: 0, must_pause: true };
        }
        assert_eq!(result.required_vector_length, None, "BFS has stored every successor");
        if let Some(router) = router {
            expander.route_remote_successors(router, |expander, index| EdgeMetadata {
                slot_metadata: get_target_flag(expander, index, phase),
                ..EdgeMetadata::default()
            });
            router.confirm_states(router.count_buffered_states());
        }
        visited.find_slots(&mut expander.batch);
        let get_flag = |index| get_target_flag(expander, expander.get_original_index(index), phase);
        self.updater.update_targets(&expander.batch, get_flag, output);
        VisitResult { visited_count: result.parent_count, must_pause: false }
    }

    fn accept_remote_states(
        &mut self,
        states: &dyn RemoteStates,
        output: &mut LevelOutput,
    ) -> bool {
        let (batch, edges) = (&mut self.expander.batch, states.get_metadata());
        states.decode_into(batch.get_parentless_states_mut());
        self.updater.visited.find_slots(batch);
        self.updater.update_targets(batch, |index| edges[index].slot_metadata, output);
        true
    }
}
