//! A run of a transition system, as the successor index of each step.

use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use super::events::Events;
use super::process_set::ProcessSet;

/// Each step of a path is known to terminate, so regenerating it needs no cancellation.
pub(crate) static NEVER_CANCELLED: AtomicBool = AtomicBool::new(false);

/// A run from an initial state, in four bytes per step for any vector length. Its indices are valid
/// only for the product that generated it, which regenerates the states on demand.
///
/// A finished checkpoint stores a path, which only the build that wrote it decodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SystemPath {
    /// The index of the initial state, and then that of each step's successor.
    pub successor_indices: Vec<u32>,
    /// The events of the last state, if the run ends there.
    pub events: Events,
    /// The index of the earlier state that equals the last one, if the run is a lasso.
    pub cycle_start: Option<usize>,
}

impl SystemPath {
    pub fn count_steps(&self) -> usize {
        self.successor_indices.len() - 1
    }

    pub fn count_states(&self) -> usize {
        self.successor_indices.len()
    }
}

/// A regenerated state of a [`SystemPath`].
pub struct PathState {
    pub vector: Vec<u64>,
    /// If the step into the state belongs to the cycle, its fairness marks: all processes if
    /// fairness is off.
    pub cycle_marks: Option<ProcessSet>,
}

/// Returns `state` without trailing zero words, which makes it comparable across vector lengths.
pub(crate) fn strip_trailing_zeros(state: &[u64]) -> &[u64] {
    &state[..state.iter().rposition(|&word| word != 0).map_or(1, |last| last + 1)]
}
