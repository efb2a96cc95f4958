//! The interfaces for sending successors to the partitions that own them, and for receiving remote
//! states.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::search::frontier::{Chunk, LevelOutput, StateId, VisitResult};
use crate::store::SlotMetadata;
use crate::system::StateBatch;

/// The edge by which a routed state was reached.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct EdgeMetadata {
    pub parent: StateId,
    pub successor_index: u32,
    /// The bits to add to the metadata in the target's slot.
    pub slot_metadata: SlotMetadata,
}

#[derive(Clone, Copy)]
pub struct RoutingFormat {
    pub vector_length: usize,
    /// Whether each state is sent with its [`EdgeMetadata`].
    pub has_metadata: bool,
}

/// One worker's buffer of successors for other partitions.
pub trait SuccessorRouter {
    /// Buffers the `states` that other partitions own, and replaces `remote_indices` by their indices.
    fn extract_remote_states(&mut self, states: &StateBatch, remote_indices: &mut Vec<u32>);

    /// Returns the list that needs an entry for each buffered state, if the format has metadata.
    fn get_metadata_buffer(&mut self) -> Option<&mut Vec<EdgeMetadata>>;

    fn count_buffered_states(&self) -> usize;

    /// Allows the first `state_count` buffered states to be sent. The rest are dropped after the
    /// visit, because their parents will be expanded again.
    fn confirm_states(&mut self, state_count: usize);
}

/// States that another partition has routed to this one.
pub trait RemoteStates {
    fn get_vector_length(&self) -> usize;

    /// Decodes the states into `states`, whose vector length must be at least that of the routed
    /// states.
    fn decode_into(&self, states: &mut StateBatch);

    /// Returns an entry for each state, or none if the format has no metadata.
    fn get_metadata(&self) -> &[EdgeMetadata];
}

/// A worker that expands local states and accepts remote states during a superstep.
pub trait RoutingWorker {
    /// Expands a prefix of `range`. `router` is present if there are other partitions.
    fn expand_chunk(
        &mut self,
        chunk: &Chunk,
        range: Range<usize>,
        output: &mut LevelOutput,
        router: Option<&mut (dyn SuccessorRouter + '_)>,
    ) -> VisitResult;

    /// Returns whether all `states` were processed. If not, they are delivered again after a pause.
    fn accept_remote_states(&mut self, states: &dyn RemoteStates, output: &mut LevelOutput)
    -> bool;
}
