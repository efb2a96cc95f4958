//! The structure that partial-order reduction needs of a system: processes, locations and channels.

use std::sync::atomic::AtomicBool;

use super::events::Events;
use super::generator::SuccessorGenerator;
use super::transition_system::TransitionSystem;
use crate::ir::{LocationId, ProcessTypeId, VariableId};
use crate::system::StateBatch;

/// A transition system whose states consist of processes, and whose successors are ordered by pid.
pub(crate) trait ProcessSystem: TransitionSystem {
    type Generator<'a>: ProcessGenerator
    where
        Self: 'a;

    /// As [`TransitionSystem::create_generator`], with access to the successors of each process.
    fn create_process_generator<'a>(&'a self, cancellation: &'a AtomicBool) -> Self::Generator<'a>;

    /// Returns the number of processes in `state`.
    fn count_processes(&self, state: &[u64]) -> usize;

    /// Returns the type and the location of process `pid`, which must exist in `state`.
    fn get_location(&self, state: &[u64], pid: usize) -> (ProcessTypeId, LocationId);

    /// Returns the value of `variable`, a scalar local of process `pid`.
    fn read_local(&self, state: &[u64], pid: usize, variable: VariableId) -> i32;

    /// Returns the number of messages in the buffered `channel`, which is global or belongs to pid
    /// 0.
    fn get_channel_length(&self, state: &[u64], channel: usize) -> usize;
}

pub(crate) trait ProcessGenerator: SuccessorGenerator {
    /// Returns, for each of the first `process_count` processes, the end of its successors among
    /// those of the last `append_successors`.
    fn list_successor_ends(&self, process_count: usize) -> impl Iterator<Item = usize>;

    /// Returns whether the last `append_successors` had to set `timeout` to find a step.
    fn has_timed_out(&self) -> bool;

    /// As [`SuccessorGenerator::append_successors`], for process `pid` alone and without a retry
    /// under `timeout`.
    ///
    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn expand_process(
        &mut self,
        states: &StateBatch,
        index: usize,
        pid: usize,
        successors: &mut StateBatch,
    ) -> Events;
}
