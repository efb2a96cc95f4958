//! Chooses a new partition function between supersteps, and migrates all states to their new owners.
//!
//! Each rank drains its visited set into lists, and fills a new one from an all-to-all exchange.
//!
//! Invariant: a state keeps its slot metadata, its level and its path. A migration that fails has
//! lost states, so the search ends without a checkpoint.

use std::ops::Range;

use rayon::prelude::*;

use super::communicator::Communicator;
use super::message::{Message, MessageSlice};
use super::partition::{
    LoadBalancer, PartitionFunction, PartitionSample, RebalanceReason, compute_sample_size,
};
use super::send_buffer::SendBuffer;
use crate::product::Product;
use crate::search::space::{FrontierTarget, InDegreeOverflow, InsertBatch, StateRecord};
use crate::search::{
    AllGather, CheckpointSink, Chunk, Collectives, EdgeMetadata, PartitionStatus, RemoteStates,
    RoutingFormat, SearchControl, StateId, StateSpace, Stop, SuccessorRouter,
};
use crate::store::{KeyList, VisitedSet};
use crate::support::{decode_value, encode_value};
use crate::system::{Events, Expansion, StateBatch, SuccessorGenerator};

/// The decoded size of a migration batch.
const BATCH_WORDS: usize = 1 << 13;
const BATCHES_PER_WORKER: usize = 8;

/// States of the old visited set, with a record for each.
struct MigrationBatch {
    keys: KeyList,
    records: Vec<StateRecord>,
}

/// Returns the unvisited states of `chunk`, in batches of `batch_length`.
fn split_chunk(chunk: Chunk, batch_length: usize) -> impl Iterator<Item = MigrationBatch> {
    chunk.get_unvisited_range().step_by(batch_length).map(move |start| {
        let range: Range<usize> = start..chunk.keys.len().min(start + batch_length);
        let create_record =
            |index: usize| StateRecord { id: chunk.first_id.offset_by(index), slot_metadata: 0 };
        MigrationBatch {
            keys: range.clone().map(|index| chunk.keys.get_key(index)).collect(),
            records: range.map(create_record).collect(),
        }
    })
}

pub struct Repartitioner<'a> {
    pub space: &'a mut StateSpace,
    pub product: &'a Product<'a>,
    pub communicator: Communicator<'a>,
    pub control: &'a SearchControl,
    pub checkpoint_sink: Option<&'a dyn CheckpointSink>,
}

impl Repartitioner<'_> {
    /// Migrates the states if `balancer` requests an evaluation, given the `statuses` of all ranks,
    /// and a sample yields a better partition function.
    pub fn rebalance_if_due(
        &mut self,
        balancer: &mut LoadBalancer,
        statuses: &[PartitionStatus],
    ) -> Result<(), Stop> {
        let state_counts = Vec::from_iter(statuses.iter().map(|status| status.state_count));
        let Some(reason) = balancer.check_rebalance_reason(&state_counts) else { return Ok(()) };
        // A migration that only improves speed must not exceed the memory limit.
        let headroom = if reason == RebalanceReason::Periodic { 2.0 } else { 0.25 };
        let has_memory = self.space.visited.can_drain_table(self.space.state_count, headroom);
        let frontier_size = statuses.iter().map(|status| status.frontier_size).sum();
        let proposal = (!self.communicator.all_gather(has_memory).contains(&false))
            .then(|| self.propose_partition_function(balancer, reason, frontier_size))
            .flatten();
        // A stop request cancels a migration that has not started.
        if self.communicator.all_reduce_error(self.control.check_cancellation()).is_err() {
            return Ok(());
        }
        let must_migrate = proposal.is_some();
        balancer.record_evaluation(reason, self.space.total_state_count, proposal);
        if must_migrate { self.migrate_states(&balancer.partition_function) } else { Ok(()) }
    }

    /// Returns the partition function that rank 0 chooses from a sample of all ranks, if any.
    /// `frontier_size` is the total over all ranks.
    fn propose_partition_function(
        &self,
        balancer: &LoadBalancer,
        reason: RebalanceReason,
        frontier_size: usize,
    ) -> Option<PartitionFunction> {
        let (space, communicator) = (&*self.space, self.communicator);
        let size = compute_sample_size(communicator.count, space.visited.get_vector_length());
        let local_size = size * space.state_count / space.total_state_count;
        let stored_states = space.visited.sample_states(space.state_count, local_size);
        let samples = [self.sample_frontier(size as f64 / frontier_size as f64), stored_states];
        let messages = communicator
            .all_to_all(vec![(0, encode_value(&samples.each_ref().map(StateBatch::as_words)))]);
        let samples = Vec::from_iter(messages.iter().map(|bytes| decode_value(bytes).0));
        communicator.broadcast_from(0, || {
            let sample = self.merge_samples(samples, frontier_size);
            balancer.propose_partition_function(reason, &sample, space.total_state_count)
        })
    }

    /// Returns each state of the frontier with the given `probability`.
    fn sample_frontier(&self, probability: f64) -> StateBatch {
        let mut random = fastrand::Rng::with_seed(self.communicator.rank as u64);
        // The gaps between independently drawn states have a geometric distribution.
        let mut draw_gap =
            || ((1.0 - random.f64()).ln() / (-probability.min(1.0)).ln_1p()) as usize;
        let (frontier, mut keys, mut gap) = (&self.space.frontier, KeyList::default(), draw_gap());
        for chunk in frontier.current.iter().chain(&frontier.next) {
            let mut index = chunk.get_unvisited_range().start + gap;
            while index < chunk.keys.len() {
                keys.push(chunk.keys.get_key(index));
                index += 1 + draw_gap();
            }
            gap = index - chunk.keys.len();
        }
        self.space.visited.decode_states(&keys, 0..keys.len())
    }

    /// `samples` has, for each rank, the words of its frontier sample and of its stored sample.
    fn merge_samples(&self, samples: Vec<[Vec<u64>; 2]>, frontier_size: usize) -> PartitionSample {
        let vector_length = self.space.visited.get_vector_length();
        let [frontier_states, stored_states] = [0, 1].map(|kind| {
            let mut vectors = Vec::from_iter(
                samples.iter().flat_map(|sample| sample[kind].chunks(vector_length)),
            );
            fastrand::Rng::with_seed(0).shuffle(&mut vectors);
            let mut states = StateBatch::new(vector_length);
            vectors.into_iter().for_each(|state| states.push(state));
            states
        });
        let mut generator = self.product.create_generator(&self.control.is_cancelled);
        let mut expansion = Expansion::new(false);
        PartitionSample::new(frontier_states, frontier_size, stored_states, |state, successors| {
            let mut states = StateBatch::from_state(state);
            // SAFETY: the state is from the frontier of a rank.
            let events =
                unsafe { generator.expand_state(&mut states, 0, successors, &mut expansion) };
            if events.contains_any(Events::INVALID_SUCCESSORS)
                || successors.get_vector_length() > vector_length
            {
                successors.clear();
            }
        })
    }

    fn migrate_states(&mut self, partition_function: &PartitionFunction) -> Result<(), Stop> {
        let (space, communicator) = (&mut *self.space, self.communicator);
        let schema = space.visited.create_schema();
        let drained_lists = space.visited.drain_records(space.state_count);
        // If a full-size table does not fit in memory together with the lists, the table grows as
        // the lists are freed.
        let visited = (space.visited)
            .create_with_schema(&schema, space.total_state_count / communicator.count)
            .or_else(|_| space.visited.create_empty_copy());
        let visited = communicator.all_reduce_error(visited.map_err(Stop::from))?;
        let old_visited = std::mem::replace(&mut space.visited, visited);
        let batch_length = (BATCH_WORDS / old_visited.get_vector_length()).clamp(1, 1 << 10);
        space.state_count = 0;
        self.checkpoint_sink.inspect(|sink| sink.discard_recorded_keys());
        // The frontier comes first, since only newly inserted states join it.
        let levels = [false, true]
            .map(|is_next| (is_next, std::mem::take(space.frontier.get_level_mut(is_next))));
        for (is_next_level, chunks) in levels {
            let batches = chunks.into_iter().flat_map(|chunk| split_chunk(chunk, batch_length));
            let target = FrontierTarget { is_next_level, has_ids: self.space.records_paths };
            self.exchange_batches(&old_visited, partition_function, batches, Some(target))?;
        }
        let record_format = old_visited.get_record_format();
        let create_record = |slot_metadata| StateRecord { id: StateId::default(), slot_metadata };
        let batches = drained_lists.into_iter().flat_map(|list| {
            record_format.into_chunks(list, batch_length).map(|(keys, metadata)| MigrationBatch {
                keys,
                records: metadata.into_iter().map(create_record).collect(),
            })
        });
        self.exchange_batches(&old_visited, partition_function, batches, None)?;
        self.migrate_in_degree_overflows(partition_function);
        let state_count = communicator.all_reduce_sum(self.space.state_count);
        assert_eq!(state_count, self.space.total_state_count, "each state has one owner");
        self.checkpoint_sink.inspect(|sink| sink.handle_resize(self.space));
        Ok(())
    }

    fn migrate_in_degree_overflows(&mut self, partition_function: &PartitionFunction) {
        let (communicator, Some(in_degrees)) = (self.communicator, &mut self.space.in_degrees)
        else {
            return;
        };
        let count_edges = |overflows: &[InDegreeOverflow]| {
            communicator.all_reduce_sum(overflows.iter().map(|overflow| overflow.1).sum())
        };
        let overflows = in_degrees.export_overflows();
        let (edge_count, mut lists) =
            (count_edges(&overflows), vec![Vec::new(); communicator.count]);
        for overflow in overflows {
            lists[partition_function.compute_owner(&overflow.0)].push(overflow);
        }
        in_degrees.clear_overflows();
        for bytes in communicator.all_to_all(lists.iter().map(encode_value).enumerate().collect()) {
            in_degrees
                .import_overflows(decode_value::<Vec<InDegreeOverflow>>(&bytes).0.into_iter());
        }
        assert_eq!(count_edges(&in_degrees.export_overflows()), edge_count, "no edge is lost");
    }

    /// Sends the states of `batches`, whose keys are in `old_visited`, to their owners. Inserts the
    /// states that this rank owns, and adds them to `target`, if given.
    fn exchange_batches(
        &mut self,
        old_visited: &VisitedSet,
        partition_function: &PartitionFunction,
        mut batches: impl Iterator<Item = MigrationBatch>,
        target: Option<FrontierTarget>,
    ) -> Result<(), Stop> {
        let (communicator, vector_length) = (self.communicator, old_visited.get_vector_length());
        let split_by_owner = |MigrationBatch { keys, records }| {
            let (mut states, mut messages) =
                (old_visited.decode_states(&keys, 0..keys.len()), Vec::new());
            let format = RoutingFormat { vector_length, has_metadata: true };
            let mut buffer =
                SendBuffer::new(communicator.get_partition(), partition_function.clone(), format);
            let mut remote_indices = Vec::new();
            buffer.extract_remote_states(&states, &mut remote_indices);
            let to_edge = |&index: &u32| {
                let StateRecord { id, slot_metadata } = records[index as usize];
                EdgeMetadata { parent: id, successor_index: 0, slot_metadata }
            };
            if let Some(edges) = buffer.get_metadata_buffer() {
                edges.extend(remote_indices.iter().map(to_edge));
            }
            buffer.flush_messages(|rank, message| messages.push((rank, message)));
            let local_indices =
                partition_function.retain_owned_states(communicator.rank, &mut states);
            let records = local_indices.into_iter().map(|index| records[index as usize]).collect();
            (InsertBatch { states, records }, messages)
        };
        let decode_slice = |slice: MessageSlice| {
            let mut states = StateBatch::new(vector_length);
            slice.decode_into(&mut states);
            let to_record = |edge: &EdgeMetadata| StateRecord {
                id: edge.parent,
                slot_metadata: edge.slot_metadata,
            };
            InsertBatch { states, records: slice.get_metadata().iter().map(to_record).collect() }
        };
        loop {
            let group: Vec<MigrationBatch> =
                batches.by_ref().take(BATCHES_PER_WORKER * rayon::current_num_threads()).collect();
            if communicator.all_reduce_sum(group.len()) == 0 {
                return Ok(());
            }
            let (local_batches, messages): (Vec<InsertBatch>, Vec<Vec<_>>) =
                group.into_par_iter().map(split_by_owner).unzip();
            let received = communicator.all_to_all(messages.into_iter().flatten().collect());
            let remote_batches =
                received.into_par_iter().flat_map_iter(|bytes| match Message::from_bytes(bytes) {
                    Message::States(message) => {
                        Vec::from_iter(message.list_slices().map(decode_slice))
                    }
                    Message::End(_) => unreachable!("no superstep is in progress"),
                });
            let batches = local_batches.into_par_iter().chain(remote_batches).collect();
            // SAFETY: the states come from the visited sets of the same search.
            let result = unsafe { self.space.insert_batches(batches, target) }.map_err(Stop::from);
            // A stop waits for the end of the migration if a checkpoint can be written then.
            let is_urgent = |stop: &Stop| self.checkpoint_sink.is_none() || *stop == Stop::Memory;
            let stop = self.control.check_cancellation().err().filter(is_urgent);
            communicator.all_reduce_error(result.and(stop.map_or(Ok(()), Err)))?;
        }
    }
}
