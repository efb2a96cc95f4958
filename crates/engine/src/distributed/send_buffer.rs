//! One worker's buffer of states that other ranks own.

use super::message::encode_states;
use super::partition::{PartitionFunction, PartitionHasher};
use crate::search::{EdgeMetadata, Partition, RoutingFormat, SuccessorRouter};
use crate::system::StateBatch;

pub struct SendBuffer {
    partition: Partition,
    partition_function: PartitionFunction,
    hasher: PartitionHasher,
    states: StateBatch,
    /// For each state, the rank that owns it.
    destinations: Vec<u32>,
    /// The edge metadata of each state, if the format has metadata.
    edges: Option<Vec<EdgeMetadata>>,
    /// The states beyond this count are from batches that may be expanded again.
    confirmed_count: usize,
}

impl SendBuffer {
    pub fn new(
        partition: Partition,
        partition_function: PartitionFunction,
        format: RoutingFormat,
    ) -> Self {
        SendBuffer {
            partition,
            hasher: partition_function.create_hasher(format.vector_length),
            partition_function,
            states: StateBatch::new(format.vector_length),
            destinations: Vec::new(),
            edges: format.has_metadata.then(Vec::new),
            confirmed_count: 0,
        }
    }

    /// Returns the uncompressed size of the buffered states.
    pub fn count_bytes(&self) -> usize {
        size_of_val(self.states.as_words())
    }

    pub fn drop_unconfirmed_states(&mut self) {
        self.states.set_len(self.confirmed_count);
        self.destinations.truncate(self.confirmed_count);
        self.edges.iter_mut().for_each(|edges| edges.truncate(self.confirmed_count));
    }

    /// Empties the buffer. Calls `send` with a rank and a message for each rank that owns a state.
    pub fn flush_messages(&mut self, mut send: impl FnMut(usize, Vec<u8>)) {
        let mut indices_by_rank = vec![Vec::new(); self.partition.count];
        for (&rank, index) in self.destinations.iter().zip(0..) {
            indices_by_rank[rank as usize].push(index);
        }
        let (mut states, edges) =
            (StateBatch::new(self.states.get_vector_length()), self.edges.as_ref());
        for (rank, indices) in indices_by_rank.iter().enumerate() {
            if !indices.is_empty() {
                states.clear();
                states.extend_from_indices(&self.states, indices);
                let get_edge = |&index: &u32| edges.map(|edges| edges[index as usize]);
                send(rank, encode_states(&states, indices.iter().map_while(get_edge)));
            }
        }
        self.confirmed_count = 0;
        self.drop_unconfirmed_states();
    }
}

impl SuccessorRouter for SendBuffer {
    fn extract_remote_states(&mut self, states: &StateBatch, remote_indices: &mut Vec<u32>) {
        let (hashes, partition_function) =
            (self.hasher.hash_states(states), &self.partition_function);
        partition_function.find_remote_indices(self.partition.index, hashes, remote_indices);
        let get_owner =
            |&index: &u32| partition_function.get_rank_of_hash(hashes[index as usize]) as u32;
        self.destinations.extend(remote_indices.iter().map(get_owner));
        self.states.extend_from_indices(states, remote_indices);
    }

    fn get_metadata_buffer(&mut self) -> Option<&mut Vec<EdgeMetadata>> {
        self.edges.as_mut()
    }

    fn count_buffered_states(&self) -> usize {
        self.states.len()
    }

    fn confirm_states(&mut self, state_count: usize) {
        self.confirmed_count = state_count;
    }
}
