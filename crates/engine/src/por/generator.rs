//! The successor generator of the reduced system.

use std::sync::atomic::AtomicBool;

use super::stubborn_sets::{MAX_SET_PROCESSES, StubbornSetSelector};
use crate::analysis::DependenceAnalysis;
use crate::ir::VariableId;
use crate::reduce::ReducedModel;
use crate::support::iter_set_bits;
use crate::system::{
    Events, ProcessGenerator, ProcessSet, ProcessSystem, StateBatch, SuccessorGenerator,
};

/// The growth factor of a process's successor count at which no further local step is merged.
const MAX_MERGE_GROWTH: usize = 64;

/// A system and the static data for reducing it.
pub struct ReductionData<'a, S> {
    pub system: &'a S,
    dependence: DependenceAnalysis<'a>,
    /// For each process type, the locals whose values distinguish its instances.
    distinguishing_locals: Vec<Vec<VariableId>>,
    /// By process type and location, whether the step from there is merged into the step before.
    merged_locations: &'a [Vec<bool>],
    pub has_merged_locations: bool,
}

impl<'a, S: ProcessSystem> ReductionData<'a, S> {
    /// `system` must be compiled from `reduced.model`.
    pub fn new(
        system: &'a S,
        reduced: &'a ReducedModel,
        dependence: DependenceAnalysis<'a>,
    ) -> Self {
        let collect_locals = |process_type| {
            let locals = reduced.distinguishing_locals.iter().copied();
            locals.filter(|&local| reduced.model[local].owner == Some(process_type)).collect()
        };
        ReductionData {
            system,
            dependence,
            distinguishing_locals: reduced
                .model
                .iter_process_type_ids()
                .map(collect_locals)
                .collect(),
            merged_locations: &reduced.merged_locations,
            has_merged_locations: reduced
                .merged_locations
                .iter()
                .flatten()
                .any(|&is_merged| is_merged),
        }
    }

    #[inline(always)]
    fn is_at_merged_location(&self, state: &[u64], pid: usize) -> bool {
        let (process_type, location) = self.system.get_location(state, pid);
        self.merged_locations[process_type.0][location.0]
    }
}

/// One call of the wrapped generator during the expansion of a state.
pub struct InnerExpansion {
    pub source: Vec<u64>,
    pub events: Events,
    pub successors: Vec<Vec<u64>>,
}

impl InnerExpansion {
    #[cold]
    fn new(
        source: &[u64],
        events: Events,
        successors: &StateBatch,
        offset: usize,
    ) -> InnerExpansion {
        let successors = successors.iter().skip(offset).map(<[u64]>::to_vec).collect();
        InnerExpansion { source: source.to_vec(), events, successors }
    }
}

pub struct ReducedGenerator<'a, S: ProcessSystem> {
    data: &'a ReductionData<'a, S>,
    inner: S::Generator<'a>,
    selector: StubbornSetSelector<'a, S>,
    uses_stubborn_sets: bool,
    /// If present, records each call of `inner` in the current batch.
    pub inner_expansions: Option<Vec<InnerExpansion>>,
    /// Scratch buffers: the successors of a state before merging, and those of one process.
    unmerged_successors: StateBatch,
    pending_successors: StateBatch,
}

impl<'a, S: ProcessSystem> ReducedGenerator<'a, S> {
    pub fn new(
        data: &'a ReductionData<S>,
        cancellation: &'a AtomicBool,
        uses_stubborn_sets: bool,
    ) -> Self {
        let ReductionData { system, dependence, distinguishing_locals, .. } = data;
        ReducedGenerator {
            data,
            inner: system.create_process_generator(cancellation),
            selector: StubbornSetSelector::new(system, dependence, distinguishing_locals),
            uses_stubborn_sets,
            inner_expansions: None,
            unmerged_successors: StateBatch::create_placeholder(),
            pending_successors: StateBatch::create_placeholder(),
        }
    }

    /// Returns how many successors the last expanded state has without stubborn sets.
    pub fn count_unreduced_successors(&self) -> usize {
        self.selector.successor_ends.last().copied().unwrap_or(0)
    }

    /// Returns whether a successor from `offset` on has a new process, or has its mover at a merged
    /// location.
    #[inline(always)]
    fn needs_merging(&self, successors: &StateBatch, offset: usize) -> bool {
        let (data, parent_process_count) = (self.data, self.selector.count_processes());
        (0..parent_process_count).any(|mover| {
            self.selector.get_successor_range(mover).any(|index| {
                let successor = successors.get_state(offset + index);
                let process_count = data.system.count_processes(successor);
                process_count > parent_process_count
                    || (mover < process_count && data.is_at_merged_location(successor, mover))
            })
        })
    }

    /// Applies `run_merged_steps` to the successors of each process, from `offset` on.
    ///
    /// # Safety
    /// Those successors must be reachable.
    #[inline(always)]
    unsafe fn merge_successors(&mut self, successors: &mut StateBatch, offset: usize) -> Events {
        let mut unmerged =
            std::mem::replace(&mut self.unmerged_successors, StateBatch::create_placeholder());
        unmerged.reset_to_length(successors.get_vector_length());
        (offset..successors.len()).for_each(|index| unmerged.push(successors.get_state(index)));
        successors.set_len(offset);
        let (mut start, mut events) = (0, Events::NONE);
        for mover in 0..self.selector.count_processes() {
            let (mover_offset, end) = (successors.len(), self.selector.successor_ends[mover]);
            (start..end).for_each(|index| successors.push(unmerged.get_state(index)));
            // SAFETY: the caller guarantees reachability.
            events |= unsafe { self.run_merged_steps(successors, mover_offset, mover) };
            (start, self.selector.successor_ends[mover]) = (end, successors.len() - offset);
        }
        self.unmerged_successors = unmerged;
        events
    }

    /// In each successor from `offset` on, all by a step of `mover`, runs the next local step of
    /// `mover` and of each new process that is at a merged location. See `reduce::step_merging`.
    ///
    /// # Safety
    /// Those successors must be reachable.
    unsafe fn run_merged_steps(
        &mut self,
        successors: &mut StateBatch,
        offset: usize,
        mover: usize,
    ) -> Events {
        let (data, mut events) = (self.data, Events::NONE);
        let max_process_count = (offset..successors.len())
            .map(|index| data.system.count_processes(successors.get_state(index)))
            .max()
            .unwrap_or(0);
        let max_end = offset + (successors.len() - offset) * MAX_MERGE_GROWTH;
        for pid in [mover].into_iter().chain(self.selector.count_processes()..max_process_count) {
            if successors.len() > max_end {
                break;
            }
            let has_merged_step = |state: &[u64]| {
                pid < data.system.count_processes(state) && data.is_at_merged_location(state, pid)
            };
            let Some(first_index) = (offset..successors.len())
                .find(|&index| has_merged_step(successors.get_state(index)))
            else {
                continue;
            };
            let pending = &mut self.pending_successors;
            pending.reset_to_length(successors.get_vector_length());
            (first_index..successors.len())
                .for_each(|index| pending.push(successors.get_state(index)));
            successors.set_len(first_index);
            for index in 0..pending.len() {
                let (state, end) = (pending.get_state(index), successors.len());
                if has_merged_step(state) {
                    // SAFETY: `pending` holds reachable states and their valid successors.
                    let step_events =
                        unsafe { self.inner.expand_process(pending, index, pid, successors) };
                    if let Some(expansions) = &mut self.inner_expansions {
                        expansions.push(InnerExpansion::new(state, step_events, successors, end));
                    }
                    events |= step_events;
                }
                if events.contains_any(Events::INVALID_SUCCESSORS) {
                    return events;
                } else if successors.len() == end {
                    successors.push(state);
                }
            }
        }
        events
    }
}

impl<S: ProcessSystem> SuccessorGenerator for ReducedGenerator<'_, S> {
    unsafe fn append_successors(
        &mut self,
        states: &StateBatch,
        index: usize,
        successors: &mut StateBatch,
        fairness_marks: Option<&mut Vec<ProcessSet>>,
    ) -> Events {
        assert!(fairness_marks.is_none(), "partial-order reduction does not preserve fairness");
        let (offset, state, data) = (successors.len(), states.get_state(index), self.data);
        // SAFETY: the caller guarantees reachability.
        let mut events = unsafe { self.inner.append_successors(states, index, successors, None) };
        if let Some(expansions) = &mut self.inner_expansions {
            expansions.push(InnerExpansion::new(state, events, successors, offset));
        }
        self.selector.successor_ends.clear();
        if events.contains_any(Events::INVALID_SUCCESSORS) {
            return events;
        }
        self.selector
            .successor_ends
            .extend(self.inner.list_successor_ends(data.system.count_processes(state)));
        if data.has_merged_locations && self.needs_merging(successors, offset) {
            // SAFETY: the successors are valid, since no event invalidates them.
            events |= unsafe { self.merge_successors(successors, offset) };
        }
        let may_reduce = self.uses_stubborn_sets
            && !events.contains_any(Events::INVALID_SUCCESSORS | Events::OVERFLOW)
            && !self.inner.has_timed_out()
            && successors.len() > offset + 1
            && self.selector.count_processes() <= MAX_SET_PROCESSES;
        if may_reduce && let Some(set) = self.selector.select_set(state, successors, offset) {
            let end = iter_set_bits(set).fold(offset, |end, pid| {
                let range = self.selector.get_successor_range(pid);
                successors.move_states_down(offset + range.start..offset + range.end, end)
            });
            successors.set_len(end);
        }
        events
    }

    unsafe fn evaluate_proposition(
        &mut self,
        states: &StateBatch,
        index: usize,
        proposition: usize,
    ) -> Option<bool> {
        // SAFETY: the caller guarantees reachability.
        unsafe { self.inner.evaluate_proposition(states, index, proposition) }
    }

    fn get_next_vector_length(&self, vector_length: usize) -> usize {
        self.inner.get_next_vector_length(vector_length)
    }

    fn finish_batch(&mut self, successors: &mut StateBatch) {
        self.inner.finish_batch(successors);
    }

    fn begin_batch(&mut self) {
        self.inner.begin_batch();
        self.inner_expansions.iter_mut().for_each(Vec::clear);
    }
}
