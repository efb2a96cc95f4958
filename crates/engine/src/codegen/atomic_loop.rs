//! Cycle detection among the deferred states of one step.
//!
//! The generator pops deferred states from a stack, so it performs a depth-first search: a state
//! stays on the search path until the stack is lower than when that state was popped. An edge to a
//! state on the path closes a cycle. Strongly connected components (SCCs) are computed on the fly
//! (Couvreur, 1999). If a complete SCC reaches no exit of the step, the step can never end there.
//!
//! Of a long chain without branches or exits, only the states at power-of-two positions are stored.
//! That detects every cycle in logarithmic memory (Brent, 1980).

use std::collections::hash_map;

use foldhash::HashMap;

use crate::system::ProcessSet;

/// The maximum size in words of the chain prefix whose states are all stored.
const DENSE_PREFIX_WORDS: usize = 1 << 17;
/// The approximate size of a stored state's table entries, without its vector.
const ENTRY_OVERHEAD_WORDS: usize = 16;

pub enum AtomicLoopVisit {
    New,
    /// The state's successors have been generated already.
    Explored,
    /// The state is on the search path, so the step can return to it forever.
    OnPath,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum VisitStatus {
    OnPath,
    /// The state has left the search path, but its SCC is incomplete.
    InIncompleteComponent,
    Complete,
}

/// An incomplete strongly connected component.
struct OpenComponent {
    /// The preorder index of the SCC's first state.
    root: usize,
    can_end: bool,
    has_accepting_state: bool,
    /// Whether [`AtomicLoopDetector::take_accepting_cycle`] has reported a cycle of this SCC.
    is_reported: bool,
}

#[derive(Default)]
pub struct AtomicLoopDetector {
    preorder_indices: HashMap<(Box<[u64]>, usize, ProcessSet), usize>,
    statuses: Vec<VisitStatus>,
    /// The preorder indices of the states on the search path, each with the stack height below it.
    path: Vec<(usize, usize)>,
    components: Vec<OpenComponent>,
    /// The preorder indices of the states in `components`, in ascending order.
    incomplete_states: Vec<usize>,
    has_inescapable_loop: bool,
    has_unreported_cycle: bool,
    /// The stack height at the last state that was entered.
    previous_height: Option<usize>,
    /// The number of consecutive states that were each the only continuation of their predecessor.
    chain_length: usize,
}

impl AtomicLoopDetector {
    /// Visits `state`, in which process `pid` continues the step. `stack_height` is the number of
    /// deferred states that remain below `state`.
    pub fn visit_state(
        &mut self,
        state: &[u64],
        pid: usize,
        movers: ProcessSet,
        stack_height: usize,
    ) -> AtomicLoopVisit {
        while let Some((index, _)) = self.path.pop_if(|&mut (_, height)| height > stack_height) {
            self.close_state(index);
        }
        let is_chained = self.previous_height.replace(stack_height) == Some(stack_height);
        self.chain_length = if is_chained { self.chain_length + 1 } else { 0 };
        let is_stored = self.chain_length * (state.len() + ENTRY_OVERHEAD_WORDS)
            <= DENSE_PREFIX_WORDS
            || self.chain_length.is_power_of_two();
        let index = match self.preorder_indices.entry((state.into(), pid, movers)) {
            // Every path from the last stored state passes through `state`, so the marks apply to
            // both states.
            hash_map::Entry::Vacant(_) if !is_stored => return AtomicLoopVisit::New,
            entry => *entry.or_insert(self.statuses.len()),
        };
        match self.statuses.get(index) {
            Some(VisitStatus::OnPath) => {
                self.merge_components(index);
                AtomicLoopVisit::OnPath
            }
            Some(VisitStatus::InIncompleteComponent) => {
                self.merge_components(index);
                AtomicLoopVisit::Explored
            }
            Some(VisitStatus::Complete) => {
                self.mark_exit();
                AtomicLoopVisit::Explored
            }
            None => {
                self.statuses.push(VisitStatus::OnPath);
                self.path.push((index, stack_height));
                self.incomplete_states.push(index);
                self.components.push(OpenComponent {
                    root: index,
                    can_end: false,
                    has_accepting_state: false,
                    is_reported: false,
                });
                AtomicLoopVisit::New
            }
        }
    }

    /// Records that the step can end from the last state on the search path.
    pub fn mark_exit(&mut self) {
        self.chain_length = 0;
        if let Some(component) = self.components.last_mut() {
            component.can_end = true;
        }
    }

    /// Records that a process is at an `accept` label in the last state on the search path.
    pub fn mark_accepting_state(&mut self) {
        if let Some(component) = self.components.last_mut() {
            component.has_accepting_state = true;
        }
    }

    /// Returns whether the last [`AtomicLoopDetector::visit_state`] closed the first cycle of its
    /// SCC through an accepting state.
    pub fn take_accepting_cycle(&mut self) -> bool {
        std::mem::take(&mut self.has_unreported_cycle)
    }

    /// Returns whether some state reaches no exit of the step. Every deferred state must have been
    /// visited.
    pub fn has_inescapable_loop(mut self) -> bool {
        while let Some((index, _)) = self.path.pop() {
            self.close_state(index);
        }
        self.has_inescapable_loop
    }

    /// Merges the SCCs on the cycle that is closed by an edge from the end of the search path to
    /// the state `index`.
    fn merge_components(&mut self, index: usize) {
        let first = self.components.partition_point(|component| component.root <= index) - 1;
        let merged = self.components.drain(first..).reduce(|outer, inner| OpenComponent {
            root: outer.root,
            can_end: outer.can_end || inner.can_end,
            has_accepting_state: outer.has_accepting_state || inner.has_accepting_state,
            is_reported: outer.is_reported || inner.is_reported,
        });
        let merged = merged.expect("the target state is in an incomplete component");
        self.has_unreported_cycle = merged.has_accepting_state && !merged.is_reported;
        self.components.push(OpenComponent { is_reported: merged.has_accepting_state, ..merged });
    }

    fn close_state(&mut self, index: usize) {
        self.statuses[index] = VisitStatus::InIncompleteComponent;
        let Some(component) = self.components.pop_if(|component| component.root == index) else {
            return;
        };
        while let Some(member) = self.incomplete_states.pop_if(|&mut member| member >= index) {
            self.statuses[member] = VisitStatus::Complete;
        }
        // One SCC without an exit decides the result, so every complete SCC may count as an exit.
        self.has_inescapable_loop |= !component.can_end;
        self.mark_exit();
    }
}
