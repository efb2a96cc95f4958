//! The hot loop of breadth-first search: one worker expands, encodes and inserts batches.

use std::ops::Range;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;

use crate::product::Product;
use crate::search::batch_expander::BatchExpander;
use crate::search::checkpoint_sink::CheckpointSink;
use crate::search::context::SearchContext;
use crate::search::control::SearchControl;
use crate::search::coordinator::{EdgeMetadata, RemoteStates, RoutingWorker, SuccessorRouter};
use crate::search::frontier::{Chunk, LevelOutput, StateId, VisitResult};
use crate::search::space::{
    ACCEPTING_TARGET, IN_CANDIDATE_SET, ParentLog, SearchGoals, StateSpace,
};
use crate::store::{KeyList, ResizeRequest, SlotMetadata, WorkerBatch};
use crate::support::{lock_mutex, select_indices};
use crate::system::Events;

/// Bounds the latency of a pause or a stop, which would otherwise wait for a whole chunk.
const MAX_BATCHES_PER_VISIT: usize = 12;
const KEYS_PER_CHECKPOINT_BLOCK: usize = 1 << 15;

#[derive(Default)]
pub struct WorkerCounters {
    pub state_count: usize,
    pub transition_count: usize,
    pub resize_requests: Vec<ResizeRequest>,
}

pub struct BfsWorker<'a> {
    goals: &'a SearchGoals,
    /// Double buffering: one batch is expanded while the other's buckets are prefetched.
    expanders: [BatchExpander<'a>; 2],
    /// For each expander, the router's state count after its batch.
    routed_counts: [usize; 2],
    recorder: InsertRecorder<'a>,
}

/// Records inserted states in the frontier, the parent log, the counters and the checkpoint.
struct InsertRecorder<'a> {
    space: &'a StateSpace,
    control: &'a SearchControl,
    parent_log: MutexGuard<'a, ParentLog>,
    counters: WorkerCounters,
    /// The partition's state count at which the workers pause.
    pause_threshold: usize,
    /// The number of states that are not yet added to the shared count in `control`.
    unreported_count: usize,
    /// A scratch buffer for the successors whose slot metadata changes.
    candidate_indices: Vec<u32>,
    /// If the sink records keys: the sink, and the keys that have not been passed to it yet.
    checkpoint: Option<(&'a dyn CheckpointSink, KeyList)>,
}

/// Returns the slot metadata increment for the edge to the successor at `original_index`.
#[inline(always)]
fn get_edge_increment(expander: &BatchExpander, original_index: usize) -> SlotMetadata {
    let edge = expander.generator.get_automaton_edge(original_index);
    let is_accepting = edge.is_internal & (edge.marks & 1 != 0);
    (SlotMetadata::from(edge.is_candidate) * IN_CANDIDATE_SET)
        | (SlotMetadata::from(is_accepting) * ACCEPTING_TARGET)
        | SlotMetadata::from(edge.is_internal)
}

impl<'a> BfsWorker<'a> {
    /// `space` must hold states of `product`.
    pub fn new(
        product: &'a Product,
        goals: &'a SearchGoals,
        context: SearchContext<'a>,
        space: &'a StateSpace,
        worker_index: usize,
        pause_threshold: usize,
    ) -> BfsWorker<'a> {
        let seen_events = lock_mutex(&space.witnesses).seen_events;
        let goal_events = (goals.targets.iter())
            .fold(goals.recorded_events | Events::OVERFLOW, |events, &target| events | target);
        let create_expander = |()| {
            let mut expander = BatchExpander::new(product, &space.visited, context.control);
            expander.generator.remove_predicates(seen_events);
            expander.expansion.stop_events =
                goal_events.remove_events(seen_events) | Events::INVALID_SUCCESSORS;
            expander
        };
        let sink = context.checkpoint_sink.filter(|sink| sink.is_recording_keys(space));
        BfsWorker {
            goals,
            expanders: [(); 2].map(create_expander),
            routed_counts: [0; 2],
            recorder: InsertRecorder {
                space,
                control: context.control,
                parent_log: space.parent_logs.lock_log(worker_index),
                counters: WorkerCounters::default(),
                pause_threshold,
                unreported_count: 0,
                candidate_indices: Vec::new(),
                checkpoint: sink.map(|sink| (sink, KeyList::default())),
            },
        }
    }

    pub fn into_counters(self) -> WorkerCounters {
        let InsertRecorder { space, checkpoint, counters, .. } = self.recorder;
        if let Some((sink, keys)) = checkpoint.filter(|(_, keys)| !keys.is_empty()) {
            sink.record_keys(&space.visited, &keys);
        }
        self.expanders.into_iter().for_each(|expander| space.visited.recycle_batch(expander.batch));
        counters
    }

    /// Expands a prefix of `range` into buffer `buffer_index`, and encodes the successors. Returns
    /// the number of parents, or `None` if the workers must pause. With `has_pending_batch`, the
    /// other buffer's insertion starts before the encoding.
    #[inline(always)]
    fn prepare_batch(
        &mut self,
        buffer_index: usize,
        chunk: &Chunk,
        range: Range<usize>,
        has_pending_batch: bool,
        router: Option<&mut (dyn SuccessorRouter + '_)>,
    ) -> Option<usize> {
        let (space, first_parent) = (self.recorder.space, chunk.first_id.offset_by(range.start));
        let expander = &mut self.expanders[buffer_index];
        // SAFETY: the chunk is from the frontier of `space`.
        let result = unsafe { expander.expand_keys(&space.visited, &chunk.keys, range) };
        if let Some(vector_length) = result.required_vector_length {
            self.recorder.counters.resize_requests.push(ResizeRequest::VectorLength(vector_length));
            return None;
        } else if result.last_events.contains_any(expander.expansion.stop_events) {
            let parent = first_parent.offset_by(result.parent_count - 1);
            self.handle_events(parent, result.last_events)?;
        }
        if has_pending_batch {
            space.visited.begin_insert(&mut self.expanders[1 - buffer_index].batch);
        }
        let expander = &mut self.expanders[buffer_index];
        if let Some(router) = router {
            expander.route_remote_successors(router, |expander, index| {
                let (parent, successor_index) = expander.get_origin(first_parent, index);
                let counts_edges = space.in_degrees.is_some();
                let slot_metadata =
                    if counts_edges { get_edge_increment(expander, index) } else { 0 };
                EdgeMetadata { parent, successor_index, slot_metadata }
            });
            self.routed_counts[buffer_index] = router.count_buffered_states();
        }
        if let Err(request) = space.visited.encode_batch(&mut expander.batch) {
            self.recorder.counters.resize_requests.push(request);
            return None;
        }
        Some(result.parent_count)
    }

    /// Records the `events` of the state `id`, and stops monitoring them. Returns `None` if the
    /// state's batch must be dropped: the expansion was cancelled, or all targets are reached.
    #[cold]
    fn handle_events(&mut self, id: StateId, events: Events) -> Option<()> {
        (!events.contains_any(Events::CANCELLED)).then_some(())?;
        let mut witnesses = lock_mutex(&self.recorder.space.witnesses);
        witnesses.record_events(self.goals, id, events);
        (!witnesses.has_all_witnesses()).then_some(())?;
        for expander in &mut self.expanders {
            expander.generator.remove_predicates(events);
            expander.expansion.stop_events = expander.expansion.stop_events.remove_events(events);
        }
        Some(())
    }

    /// Inserts the encoded batch in buffer `buffer_index`. Returns whether all its states were
    /// stored.
    #[inline(always)]
    fn insert_batch(
        &mut self,
        buffer_index: usize,
        first_parent: StateId,
        output: &mut LevelOutput,
    ) -> bool {
        let expander = &mut self.expanders[buffer_index];
        let result = self.recorder.space.visited.insert_encoded_batch(&mut expander.batch);
        expander.restore_generation_order();
        let expander = &*expander;
        self.recorder.record_inserted(
            &expander.batch,
            result,
            |index| expander.get_origin(first_parent, index),
            |index| get_edge_increment(expander, expander.get_original_index(index)),
            output,
        )
    }
}

impl InsertRecorder<'_> {
    /// Records the new states of `batch`, whose insertion returned `result`. If all states were
    /// stored, also counts the batch's edges and returns true. The closures take an index in the
    /// batch.
    #[inline(always)]
    fn record_inserted(
        &mut self,
        batch: &WorkerBatch,
        result: Result<(), ResizeRequest>,
        get_origin: impl Fn(usize) -> (StateId, u32),
        get_increment: impl Fn(usize) -> SlotMetadata,
        output: &mut LevelOutput,
    ) -> bool {
        let (space, inserted) = (self.space, &batch.lookups.inserted_indices);
        let origins = inserted.iter().map(|&index| get_origin(index as usize));
        let first_id =
            if space.records_paths { self.parent_log.append_states(origins) } else { StateId(0) };
        output.push_keys(&batch.keys, inserted, first_id);
        self.counters.state_count += inserted.len();
        self.unreported_count += inserted.len();
        if let Some((sink, keys)) = &mut self.checkpoint {
            keys.extend_from_indices(&batch.keys, inserted);
            if keys.len() >= KEYS_PER_CHECKPOINT_BLOCK {
                sink.record_keys(&space.visited, keys);
                keys.clear();
            }
        }
        if let Err(request) = result {
            self.counters.resize_requests.push(request);
            return false;
        }
        self.counters.transition_count += batch.keys.len();
        if let Some(in_degrees) = &space.in_degrees {
            let (table, slots) = (space.visited.get_table(), &batch.lookups.slots);
            select_indices(batch.keys.len(), &mut self.candidate_indices, |index| {
                get_increment(index) != 0
            });
            for index in self.candidate_indices.iter().map(|&index| index as usize) {
                let get_state = || batch.get_successor(index);
                in_degrees.add_edge(table, slots[index], 0, get_increment(index), get_state);
            }
        }
        true
    }

    /// Returns whether the shared state count has reached `pause_threshold`. It is updated in large
    /// steps, to avoid contention.
    fn is_at_threshold(&mut self) -> bool {
        let worker_count = self.space.parent_logs.count_logs();
        if self.unreported_count * worker_count * 64 <= self.pause_threshold.min(1 << 26) {
            return false;
        }
        let count = std::mem::take(&mut self.unreported_count);
        self.control.state_count.fetch_add(count, Relaxed) + count >= self.pause_threshold
    }
}

impl RoutingWorker for BfsWorker<'_> {
    /// Inserts each batch after the next batch is expanded, so that its buckets have been
    /// prefetched.
    fn expand_chunk(
        &mut self,
        chunk: &Chunk,
        range: Range<usize>,
        output: &mut LevelOutput,
        mut router: Option<&mut (dyn SuccessorRouter + '_)>,
    ) -> VisitResult {
        let (mut next_index, mut visited_count, mut pending_count) = (range.start, 0, None);
        for batch_index in 0.. {
            let (buffer_index, remaining) = (batch_index % 2, next_index..range.end);
            let prepared =
                (!remaining.is_empty() && batch_index < MAX_BATCHES_PER_VISIT).then(|| {
                    let router = router.as_deref_mut();
                    self.prepare_batch(buffer_index, chunk, remaining, batch_index > 0, router)
                });
            if let Some(parent_count) = pending_count {
                let first_parent = chunk.first_id.offset_by(range.start + visited_count);
                if !self.insert_batch(1 - buffer_index, first_parent, output) {
                    break;
                }
                if let Some(router) = &mut router {
                    router.confirm_states(self.routed_counts[1 - buffer_index]);
                }
                visited_count += parent_count;
            }
            match prepared {
                Some(Some(count)) => {
                    (next_index, pending_count) = (next_index + count, Some(count))
                }
                Some(None) => break,
                None => {
                    return VisitResult {
                        visited_count,
                        must_pause: self.recorder.is_at_threshold(),
                    };
                }
            }
        }
        VisitResult { visited_count, must_pause: true }
    }

    fn accept_remote_states(
        &mut self,
        states: &dyn RemoteStates,
        output: &mut LevelOutput,
    ) -> bool {
        let (visited, batch) = (&self.recorder.space.visited, &mut self.expanders[0].batch);
        if states.get_vector_length() > visited.get_vector_length() {
            self.recorder
                .counters
                .resize_requests
                .push(ResizeRequest::VectorLength(states.get_vector_length()));
            return false;
        } else if self.recorder.is_at_threshold() {
            return false;
        }
        states.decode_into(batch.get_parentless_states_mut());
        let (result, edges) = (visited.insert_batch(batch), states.get_metadata());
        let get_origin = |index: usize| (edges[index].parent, edges[index].successor_index);
        let get_increment = |index: usize| edges[index].slot_metadata;
        self.recorder.record_inserted(batch, result, get_origin, get_increment, output)
    }
}
