//! The explored part of a state space: plain data that BFS and OWCTY borrow and checkpoints save.

mod bulk_insert;
mod in_degree;
mod owcty_state;
mod parent_log;
mod witnesses;

use std::sync::Mutex;

pub use bulk_insert::{FrontierTarget, InsertBatch, StateRecord};
pub use in_degree::{
    ACCEPTING_TARGET, IN_CANDIDATE_SET, IN_DEGREE_MASK, InDegreeOverflow, InDegrees, REACHED,
};
pub use owcty_state::{EdgeCondition, OwctyPhase, OwctyState};
pub use parent_log::{ALIAS_INDEX, LogSegment, ParentLog, ParentLogs, get_log_number};
pub use witnesses::{SearchGoals, WitnessTable};

use super::frontier::Frontier;
use super::partition::Partition;
use crate::store::{AblationFlags, VisitedSet};
use crate::support::{MemoryLimit, OutOfMemory};

/// One partition's states.
///
/// Invariant: every key in `visited` and in the frontiers encodes a reachable state of the product
/// that is being searched. Expanding a state relies on that for memory safety.
pub struct StateSpace {
    pub visited: VisitedSet,
    /// The stored states that BFS has not expanded.
    pub frontier: Frontier,
    pub parent_logs: ParentLogs,
    /// Whether `parent_logs` gets an entry for each state.
    pub records_paths: bool,
    /// Present if the edges that may lie on accepting cycles are counted.
    pub in_degrees: Option<InDegrees>,
    /// Present once OWCTY has started: its position, and the frontier of its current phase.
    pub owcty: Option<(OwctyState, Frontier)>,
    pub witnesses: Mutex<WitnessTable>,
    pub state_count: usize,
    pub transition_count: usize,
    /// The states of all partitions, as of the last superstep.
    pub total_state_count: usize,
    /// The total state count of the checkpoint from which the state space was restored.
    pub resumed_from: Option<usize>,
}

impl StateSpace {
    /// Returns an empty space for a search for `goals`, whose encoding is relative to `base_state`.
    pub fn new(
        base_state: &[u64],
        goals: &SearchGoals,
        counts_in_degrees: bool,
        partition: Partition,
        memory_limit: MemoryLimit,
        ablation_flags: AblationFlags,
    ) -> Result<StateSpace, OutOfMemory> {
        let metadata_bits = if counts_in_degrees { in_degree::METADATA_BITS } else { 0 };
        Ok(StateSpace {
            visited: VisitedSet::new(base_state, metadata_bits, memory_limit, ablation_flags)?,
            frontier: Frontier::default(),
            parent_logs: ParentLogs::new(partition, rayon::current_num_threads()),
            records_paths: goals.records_paths,
            in_degrees: counts_in_degrees.then(InDegrees::default),
            owcty: None,
            witnesses: Mutex::new(WitnessTable::new(goals)),
            state_count: 0,
            transition_count: 0,
            total_state_count: 0,
            resumed_from: None,
        })
    }
}
