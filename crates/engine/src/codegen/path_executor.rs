//! Executes a single path of a compiled model, one process at a time.
//!
//! Invariant: the current state is an initial state or a successor from an expansion without
//! events, apart from variables that no code reads. Compiled code requires this for memory safety.

use super::layout::VariableStorage;
use super::process_system::as_bytes;
use super::{CompiledGenerator, CompiledModel};
use crate::ir::VariableId;
use crate::system::{
    Events, NEVER_CANCELLED, ProcessGenerator, StateBatch, SuccessorGenerator, expand_with_retry,
};

pub struct PathExecutor<'a> {
    compiled: &'a CompiledModel,
    generator: CompiledGenerator<'a>,
    /// The current state is at `index` in this batch.
    states: StateBatch,
    index: usize,
    successors: StateBatch,
}

impl<'a> PathExecutor<'a> {
    /// Starts in the initial state with index `start`.
    pub fn new(compiled: &'a CompiledModel, start: usize) -> PathExecutor<'a> {
        assert!(start < compiled.initial_states.len(), "there is no initial state {start}");
        let states = StateBatch::from_state(compiled.initial_states.get_state(start));
        let (generator, successors) = (
            CompiledGenerator::new(compiled, &NEVER_CANCELLED),
            StateBatch::new(states.get_vector_length()),
        );
        PathExecutor { compiled, generator, states, index: 0, successors }
    }

    #[inline]
    pub fn get_state(&self) -> &[u64] {
        self.states.get_state(self.index)
    }

    /// Generates the successors of process `pid`. Returns their number, or `None` if a step raises
    /// an event, such as a run-time error.
    #[inline(always)]
    pub fn expand_process(&mut self, pid: usize, timeout: bool) -> Option<usize> {
        self.generator.set_timeout(timeout);
        let events =
            expand_with_retry(&mut self.generator, &mut self.states, |generator, states| {
                self.successors.reset_to_length(states.get_vector_length());
                // SAFETY: the current state is reachable, by the module's invariant.
                unsafe { generator.expand_process(states, self.index, pid, &mut self.successors) }
            });
        self.generator.set_timeout(false);
        if events != Events::NONE {
            self.successors.clear();
        }
        (events == Events::NONE).then_some(self.successors.len())
    }

    /// Moves to the successor at `index` of the last expansion, if all propositions hold there.
    /// Returns whether they do.
    #[inline(always)]
    pub fn advance_to_successor(&mut self, index: usize) -> bool {
        assert!(index < self.successors.len());
        let holds = (0..self.compiled.propositions.len())
            // SAFETY: the successors are from an expansion without events.
            .all(|proposition| unsafe { self.generator.evaluate_proposition(&self.successors, index, proposition) } == Some(true));
        if holds {
            std::mem::swap(&mut self.states, &mut self.successors);
            self.index = index;
            self.successors.clear();
        }
        holds
    }

    /// Returns the value of the scalar global `variable`, and resets it to zero.
    ///
    /// # Panics
    /// If `variable` is a local or an expression loads it: the reset would break the invariant.
    #[inline(always)]
    pub fn read_and_reset_variable(&mut self, variable: VariableId) -> i32 {
        assert!(self.compiled.is_write_only[variable.0], "{variable:?} is not a write-only global");
        let VariableStorage::Cells(cell) = self.compiled.layout.variable_storage[variable.0] else {
            return 0;
        };
        let state = self.states.get_state_mut(self.index);
        let value = cell.read_value(as_bytes(state));
        if value != 0 {
            for byte in cell.offset..cell.offset + cell.count_bytes() {
                state[byte / 8] &= !(0xff << (byte % 8 * 8));
            }
        }
        value
    }
}
