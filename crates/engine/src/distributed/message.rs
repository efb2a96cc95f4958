//! The wire format of the messages within a superstep.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::compression::CompressedBatchHeader;
use crate::search::{EdgeMetadata, RemoteStates, StateId};
use crate::store::{ResizeAction, SlotMetadata};
use crate::support::{decode_value, encode_value};
use crate::system::StateBatch;

const STATES_PER_SLICE: usize = 256;

/// An [`EdgeMetadata`] whose parent ID is relative to the parent ID of the previous edge.
#[derive(Serialize, Deserialize)]
struct DeltaCodedEdge {
    parent_delta: i64,
    successor_index: u32,
    slot_metadata: SlotMetadata,
}

#[derive(Serialize, Deserialize)]
enum MessageHeader {
    /// The compressed states follow.
    States(CompressedBatchHeader, Vec<DeltaCodedEdge>),
    End(EndMarker),
}

/// The last message from one rank to another in a superstep.
#[derive(Serialize, Deserialize)]
pub struct EndMarker {
    /// The number of state messages that the sender has sent to the receiver in this superstep.
    pub message_count: usize,
    pub reason: EndReason,
}

/// Why a rank ends a superstep.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EndReason {
    /// The rank has expanded its part of the level.
    LevelFinished,
    /// The rank has a result, a stop reason or a checkpoint request to report.
    Synchronize,
    Resize(ResizeAction),
}

impl EndReason {
    /// Returns a distinct bit for each reason that ends a superstep early, and 0 otherwise.
    pub fn to_bit(self) -> u8 {
        match self {
            EndReason::LevelFinished => 0,
            EndReason::Synchronize => 1,
            EndReason::Resize(action) => 2 << action as u8,
        }
    }
}

pub fn encode_end_marker(marker: EndMarker) -> Vec<u8> {
    encode_value(&MessageHeader::End(marker))
}

/// Returns a message that contains `states`. `edges` is empty or has one entry per state.
pub fn encode_states(states: &StateBatch, edges: impl Iterator<Item = EdgeMetadata>) -> Vec<u8> {
    let mut previous_parent = 0;
    let encode_edge = |EdgeMetadata { parent, successor_index, slot_metadata }| {
        let parent_delta =
            parent.0 as i64 - std::mem::replace(&mut previous_parent, parent.0 as i64);
        DeltaCodedEdge { parent_delta, successor_index, slot_metadata }
    };
    let header = CompressedBatchHeader::new(states);
    let mut bytes =
        encode_value(&MessageHeader::States(header.clone(), edges.map(encode_edge).collect()));
    header.compress_states(states, &mut bytes);
    bytes
}

pub enum Message {
    States(StateMessage),
    End(EndMarker),
}

impl Message {
    pub fn from_bytes(bytes: Vec<u8>) -> Message {
        match decode_value(&bytes) {
            (MessageHeader::End(marker), _) => Message::End(marker),
            (MessageHeader::States(header, coded_edges), payload) => {
                let mut parent = 0;
                let decode_edge = |DeltaCodedEdge {
                                       parent_delta,
                                       successor_index,
                                       slot_metadata,
                                   }| {
                    parent += parent_delta;
                    EdgeMetadata { parent: StateId(parent as u64), successor_index, slot_metadata }
                };
                let edges = coded_edges.into_iter().map(decode_edge).collect();
                let payload_offset = bytes.len() - payload.len();
                Message::States(StateMessage {
                    header,
                    edges,
                    bytes,
                    payload_offset,
                    accepted_count: 0,
                })
            }
        }
    }
}

pub struct StateMessage {
    header: CompressedBatchHeader,
    edges: Vec<EdgeMetadata>,
    bytes: Vec<u8>,
    payload_offset: usize,
    /// The number of states that a worker has accepted.
    accepted_count: usize,
}

impl StateMessage {
    /// Returns the memory that the message occupies.
    pub fn count_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.edges[..])
    }

    /// Returns the states that are not accepted yet, in slices.
    pub fn list_slices(&self) -> impl Iterator<Item = MessageSlice<'_>> {
        let state_count = self.header.count;
        (self.accepted_count..state_count).step_by(STATES_PER_SLICE).map(move |start| {
            MessageSlice { message: self, range: start..state_count.min(start + STATES_PER_SLICE) }
        })
    }

    /// Passes slices to `accept` until it rejects a slice. Returns whether all slices were
    /// accepted.
    pub fn deliver_slices(&mut self, mut accept: impl FnMut(&MessageSlice) -> bool) -> bool {
        let rejected = self.list_slices().find(|slice| !accept(slice));
        self.accepted_count = rejected.map_or(self.header.count, |slice| slice.range.start);
        self.accepted_count == self.header.count
    }
}

/// Consecutive states of a message.
pub struct MessageSlice<'a> {
    message: &'a StateMessage,
    range: Range<usize>,
}

impl RemoteStates for MessageSlice<'_> {
    fn get_vector_length(&self) -> usize {
        self.message.header.get_vector_length()
    }

    fn decode_into(&self, states: &mut StateBatch) {
        let StateMessage { header, bytes, payload_offset, .. } = self.message;
        header.decompress_states(&bytes[*payload_offset..], self.range.clone(), states);
    }

    fn get_metadata(&self) -> &[EdgeMetadata] {
        self.message.edges.get(self.range.clone()).unwrap_or_default()
    }
}
