//! A safe interface to the compiled successor generator, which requires reachable states.
//!
//! Invariant: each vector in a [`ReachableStates`] is an initial state of its `system`, or a valid
//! successor of such a vector. The fields are private, and only `from_initial_states`, `push_state_from` and
//! [`CheckedGenerator::append_successors`] add vectors.

use super::ClaimsError;
use crate::codegen::CompiledModel;
use crate::search::SearchControl;
use crate::system::{Events, StateBatch, SuccessorGenerator, TransitionSystem};
use crate::verify;

pub struct ReachableStates<'a> {
    system: &'a CompiledModel,
    vectors: StateBatch,
}

impl<'a> ReachableStates<'a> {
    pub fn from_initial_states(system: &'a CompiledModel) -> ReachableStates<'a> {
        ReachableStates { system, vectors: system.get_initial_states() }
    }

    /// Returns an empty list with the same system and vector length.
    pub fn create_empty(&self) -> ReachableStates<'a> {
        ReachableStates {
            system: self.system,
            vectors: StateBatch::new(self.vectors.get_vector_length()),
        }
    }

    pub fn as_batch(&self) -> &StateBatch {
        &self.vectors
    }

    pub fn len(&self) -> usize {
        self.vectors.len()
    }

    pub fn is_empty(&self) -> bool {
        self.vectors.is_empty()
    }

    /// Appends the state at `index` of `source`.
    pub fn push_state_from(&mut self, source: &ReachableStates, index: usize) {
        source.assert_member(self.system, index);
        self.vectors.push(source.vectors.get_state(index));
    }

    pub fn truncate(&mut self, len: usize) {
        self.vectors.set_len(len.min(self.len()));
    }

    pub fn clear(&mut self) {
        self.vectors.clear();
    }

    /// Panics unless `index` refers to a reachable state of `system`.
    fn assert_member(&self, system: &CompiledModel, index: usize) {
        assert!(std::ptr::eq(self.system, system) && index < self.len());
    }
}

/// One thread's successor generator, restricted to [`ReachableStates`].
pub struct CheckedGenerator<'a> {
    system: &'a CompiledModel,
    control: &'a SearchControl,
    generator: Box<dyn SuccessorGenerator + 'a>,
}

impl<'a> CheckedGenerator<'a> {
    pub fn new(system: &'a CompiledModel, control: &'a SearchControl) -> CheckedGenerator<'a> {
        CheckedGenerator {
            system,
            control,
            generator: system.create_generator(&control.is_cancelled),
        }
    }

    /// Returns whether `proposition` holds in the state at `index` of `states`.
    pub fn is_true(&mut self, states: &ReachableStates, index: usize, proposition: usize) -> bool {
        states.assert_member(self.system, index);
        // SAFETY: by the assertion and the module's invariant, the state is reachable in the system
        // that created `generator`.
        unsafe {
            self.generator.evaluate_proposition(&states.vectors, index, proposition) == Some(true)
        }
    }

    /// Appends the successors of the state at `index` of `states` to `successors`. Returns the
    /// state's events, or an error if the search was cancelled or the successors are invalid.
    pub fn append_successors(
        &mut self,
        states: &ReachableStates,
        index: usize,
        successors: &mut ReachableStates,
    ) -> Result<Events, ClaimsError> {
        states.assert_member(self.system, index);
        assert!(std::ptr::eq(successors.system, self.system));
        // SAFETY: as in `is_true`. All lists of one system have the vector length of its initial
        // states, and invalid successors are discarded below, which maintains the invariant.
        let events = unsafe {
            self.generator.append_successors(&states.vectors, index, &mut successors.vectors, None)
        };
        let stop = self
            .control
            .check_cancellation()
            .map_err(|reason| ClaimsError::Stopped(reason.to_string()));
        if events.contains_any(Events::INVALID_SUCCESSORS) {
            successors.clear();
            // A design creates no process and has no fallible operation, so only cancellation is
            // expected here.
            stop?;
            let message = format!("a step of the design has invalid successors: {events:?}");
            return Err(verify::VerifyError::Internal(message).into());
        }
        stop.map(|()| events)
    }
}
