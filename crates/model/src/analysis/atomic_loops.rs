//! Static detection of loops within one step.

use super::graph::DepthFirstOrder;
use crate::ir::{Edge, IrModel, ProcessType, Transfer};

/// Returns a set of locations of `process_type` that intersects every cycle of atomic edges.
pub fn find_atomic_loop_heads(process_type: &ProcessType) -> Vec<usize> {
    let targets = |location_index: usize| {
        process_type.locations[location_index]
            .edges
            .iter()
            .filter(|edge| edge.is_atomic)
            .map(|edge| edge.target.0)
    };
    DepthFirstOrder::new(process_type.locations.len(), process_type.start.0, targets).loop_heads
}

/// Returns whether the receiver of a rendezvous in `model` may send on a rendezvous channel within
/// the same step.
pub fn may_chain_rendezvous(model: &IrModel) -> bool {
    let is_send = |edge: &Edge| matches!(edge.transfer, Some(Transfer::Send { .. }));
    let is_receive = |edge: &Edge| matches!(edge.transfer, Some(Transfer::Receive { .. }));
    let may_send_after_receive = |process_type: &ProcessType| {
        let atomic_edges = || process_type.iter_edges().filter(|edge| edge.is_atomic);
        atomic_edges().any(is_receive)
            && atomic_edges().any(|edge| process_type[edge.target].edges.iter().any(is_send))
    };
    model.channel_types.iter().any(|format| format.capacity == 0)
        && model.process_types.iter().any(may_send_after_receive)
}

/// Returns whether a step of `model` may revisit an intermediate state.
pub fn may_loop_within_step(model: &IrModel) -> bool {
    may_chain_rendezvous(model)
        || model
            .process_types
            .iter()
            .any(|process_type| !find_atomic_loop_heads(process_type).is_empty())
}
