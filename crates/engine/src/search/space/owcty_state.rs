//! The resumable position of OWCTY. Checkpoints store the fields and variants in this order.

use serde::{Deserialize, Serialize};

/// A condition that at least one edge of an accepting cycle must satisfy.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum EdgeCondition {
    /// The edge is in the acceptance set with this index.
    AcceptanceSet(u32),
    /// The process with this pid moves or is disabled.
    WeakFairness(usize),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum OwctyPhase {
    /// Subtracts the edges of removed states, and removes the states whose in-degree becomes 0.
    Eliminate,
    /// Marks and counts what is reachable from the accepting targets, and marks the accepting
    /// targets for the given next condition.
    Reach(EdgeCondition),
    /// Only marks the targets of the edges that satisfy the condition.
    MarkAccepting(EdgeCondition),
}

/// The state that OWCTY needs to resume, in addition to the slot metadata and the frontier.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct OwctyState {
    pub phase: OwctyPhase,
    /// The condition whose edge targets are marked as accepting.
    pub marked_condition: EdgeCondition,
    /// The current list of conditions, and the index in it.
    pub stage_index: usize,
    pub condition_index: usize,
    /// The size of the candidate set on all partitions: now, and at the start of the list.
    pub candidate_count: usize,
    pub previous_candidate_count: usize,
}
