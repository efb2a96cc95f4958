//! The hook through which a search is saved and resumed.

use super::control::Stop;
use super::space::StateSpace;
use crate::store::{KeyList, VisitedSet};

/// Only `record_keys` is called while the workers run. All partitions call `restore` and `save`
/// together, between supersteps.
pub trait CheckpointSink: Sync {
    /// Fills the empty `space` from the latest checkpoint. Returns whether there was one.
    fn restore(&self, space: &mut StateSpace) -> Result<bool, Stop>;

    /// Returns whether the sink has every key of `space`, and so must be given each new one.
    fn is_recording_keys(&self, space: &StateSpace) -> bool;

    /// Records `keys`, which were newly inserted into `visited`.
    fn record_keys(&self, visited: &VisitedSet, keys: &KeyList);

    /// Notifies the sink that the visited set of `space` was resized or re-encoded.
    fn handle_resize(&self, space: &StateSpace);

    /// Notifies the sink that the visited set was replaced, so that the recorded keys are stale.
    fn discard_recorded_keys(&self);

    /// Returns whether the checkpoint interval has passed.
    fn is_due(&self) -> bool;

    /// Delays the next request for a pause, so that a partition that is due before the others does
    /// not keep interrupting them.
    fn postpone_pause(&self);

    /// Writes a checkpoint of `space`.
    fn save(&self, space: &StateSpace);
}
