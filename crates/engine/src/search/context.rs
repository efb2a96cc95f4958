//! The limits and hooks under which a search runs.

use super::checkpoint_sink::CheckpointSink;
use super::control::SearchControl;
use super::coordinator::Coordinator;
use crate::store::AblationFlags;
use crate::support::MemoryLimit;

#[derive(Clone, Copy)]
pub struct SearchContext<'a> {
    pub control: &'a SearchControl,
    pub memory_limit: MemoryLimit,
    pub ablation_flags: AblationFlags,
    pub coordinator: &'a dyn Coordinator,
    /// Present if the search writes checkpoints.
    pub checkpoint_sink: Option<&'a dyn CheckpointSink>,
}
