//! Chooses a stubborn set of processes in a state.
//!
//! The steps of a proper subset are taken only if (Peled, 1993; Clarke et al., chapter 10)
//! - it has a step, and it is closed under dependence;
//! - none of its steps can change a proposition;
//! - none closes a loop of any process's control flow. Every cycle of states has such a step, so it
//!   has a fully expanded state and no process is ignored forever (Kurshan et al., 1998).

use std::ops::Range;
use std::sync::Arc;

use crate::analysis::{
    AccessMask, BlockingCondition, DependenceAnalysis, LocationDependencies, ProcessInstance,
};
use crate::ir::VariableId;
use crate::support::iter_set_bits;
use crate::system::{ProcessSystem, StateBatch};

/// Sets are 64-bit masks, so states with more processes are fully expanded.
pub const MAX_SET_PROCESSES: usize = 64;

pub struct StubbornSetSelector<'a, S> {
    system: &'a S,
    dependence: &'a DependenceAnalysis<'a>,
    /// For each process type, the locals whose values distinguish its instances.
    distinguishing_locals: &'a [Vec<VariableId>],
    /// For each pid, the last instance seen there and the dependency data of its locations.
    instances: Vec<(ProcessInstance, Arc<[LocationDependencies]>)>,
    /// For each pid, its location in the current state.
    locations: Vec<usize>,
    /// For each pid, the end of its successors, counted from the state's first successor.
    pub successor_ends: Vec<usize>,
}

impl<'a, S: ProcessSystem> StubbornSetSelector<'a, S> {
    pub fn new(
        system: &'a S,
        dependence: &'a DependenceAnalysis<'a>,
        distinguishing_locals: &'a [Vec<VariableId>],
    ) -> Self {
        StubbornSetSelector {
            system,
            dependence,
            distinguishing_locals,
            instances: Vec::new(),
            locations: Vec::new(),
            successor_ends: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn count_processes(&self) -> usize {
        self.successor_ends.len()
    }

    /// Returns the successors of `pid`, counted from the state's first successor.
    #[inline(always)]
    pub fn get_successor_range(&self, pid: usize) -> Range<usize> {
        let start = pid.checked_sub(1).map_or(0, |previous| self.successor_ends[previous]);
        start..self.successor_ends[pid]
    }

    /// Updates `instances` and `locations` for `state`.
    #[inline(always)]
    fn load_processes(&mut self, state: &[u64]) {
        let system = self.system;
        self.locations.clear();
        for pid in 0..self.count_processes() {
            let (process_type, location) = system.get_location(state, pid);
            let is_same_instance = |instance: &ProcessInstance| {
                instance.process_type == process_type
                    && instance
                        .locals
                        .iter()
                        .all(|&(local, value)| system.read_local(state, pid, local) == value)
            };
            if !self.instances.get(pid).is_some_and(|entry| is_same_instance(&entry.0)) {
                let locals = self.distinguishing_locals[process_type.0]
                    .iter()
                    .map(|&local| (local, system.read_local(state, pid, local)))
                    .collect();
                let instance = ProcessInstance { process_type, pid, locals };
                let entry = (instance.clone(), self.dependence.get_dependencies(instance));
                if pid < self.instances.len() {
                    self.instances[pid] = entry
                } else {
                    self.instances.push(entry)
                }
            }
            self.locations.push(location.0);
        }
    }

    #[inline(always)]
    fn get_dependencies(&self, pid: usize) -> &LocationDependencies {
        &self.instances[pid].1[self.locations[pid]]
    }

    /// Returns the processes with a future access that conflicts with the next step of `pid`.
    #[inline(always)]
    fn find_dependent_processes(&self, state: &[u64], pid: usize) -> u64 {
        let dependencies = self.get_dependencies(pid);
        let is_blocked_by = |condition: BlockingCondition| match condition {
            BlockingCondition::ChannelLength(channel, length) => {
                self.system.get_channel_length(state, channel) == length
            }
            BlockingCondition::HigherPidExists => pid + 1 < self.count_processes(),
        };
        let conflicts: AccessMask = dependencies
            .blocked_conflicts
            .iter()
            .filter(|entry| is_blocked_by(entry.0))
            .fold(dependencies.conflicts, |conflicts, entry| conflicts | entry.1);
        (0..self.count_processes()).fold(0, |dependent, other| {
            dependent
                | u64::from(
                    conflicts.intersects_mask(&self.get_dependencies(other).future_accesses),
                ) << other
        })
    }

    /// Returns the valid set with the fewest steps, if it omits any. The successors of `state` are
    /// those from `offset` on.
    #[inline(always)]
    pub fn select_set(
        &mut self,
        state: &[u64],
        successors: &StateBatch,
        offset: usize,
    ) -> Option<u64> {
        self.load_processes(state);
        self.find_smallest_set(state, successors, offset)
    }

    fn find_smallest_set(
        &self,
        state: &[u64],
        successors: &StateBatch,
        offset: usize,
    ) -> Option<u64> {
        let (mut enabled, mut visible) = (0u64, 0u64);
        for pid in 0..self.count_processes() {
            let dependencies = self.get_dependencies(pid);
            let has_steps = !self.get_successor_range(pid).is_empty();
            enabled |= u64::from(has_steps) << pid;
            visible |=
                u64::from(dependencies.is_visible && (has_steps || dependencies.may_receive))
                    << pid;
        }
        let (mut dependent, mut computed) = ([0; MAX_SET_PROCESSES], 0u64);
        // A set that contains an excluded process is invalid, or no smaller than one already tried.
        let (mut excluded, mut best_set) = (visible, None);
        let mut min_step_count = successors.len() - offset;
        for seed in iter_set_bits(enabled & !visible) {
            let (mut set, mut closed) = (1u64 << seed, 0u64);
            while set != closed && set & excluded == 0 && enabled & !set != 0 {
                let pid = (set & !closed).trailing_zeros() as usize;
                if computed >> pid & 1 == 0 {
                    dependent[pid] = self.find_dependent_processes(state, pid);
                    computed |= 1 << pid;
                }
                (set, closed) = (set | dependent[pid], closed | 1 << pid);
            }
            if set == closed && set & excluded == 0 {
                let step_count = iter_set_bits(set & enabled)
                    .map(|pid| self.get_successor_range(pid).len())
                    .sum();
                if step_count < min_step_count
                    && !iter_set_bits(set & enabled)
                        .any(|mover| self.closes_loop(set, mover, successors, offset))
                {
                    (best_set, min_step_count) = (Some(set), step_count);
                }
            }
            excluded |= 1 << seed;
        }
        best_set
    }

    /// The cycle proviso: returns whether a step of `mover` takes it, or a rendezvous partner in
    /// `set`, along a back edge of its control flow.
    fn closes_loop(&self, set: u64, mover: usize, successors: &StateBatch, offset: usize) -> bool {
        let system = self.system;
        self.get_successor_range(mover).map(|index| successors.get_state(offset + index)).any(
            |state| {
                iter_set_bits(set).filter(|&pid| pid < system.count_processes(state)).any(|pid| {
                    let (process_type, location) = system.get_location(state, pid);
                    let (instance, dependencies) = &self.instances[pid];
                    let source_rank = self.get_dependencies(pid).postorder_index;
                    process_type != instance.process_type
                        || dependencies[location.0].postorder_index
                            >= source_rank + usize::from(pid != mover)
                })
            },
        )
    }
}
