//! Counterexamples, as runs of the original model.

use super::cursor::TraceCursor;
use super::recording::{Recording, StepEnd};
use super::state_difference::{CONTROL_SLOT, find_differences};
use crate::ir::StatementId;
use crate::ir::interpreter::{CLAIM_PID, Fault, Interpreter, State};

/// A run of the model. Its states and moves are not stored; a [`Cursor`] computes them again.
#[derive(Clone, Debug)]
pub struct RecordedTrace {
    /// `None` if initialisation has a run-time error.
    pub initial_state: Option<State>,
    /// Each step of a never claim precedes the system step from the state that it reads.
    pub(super) recording: Recording,
    /// The steps from this index on repeat forever. If there are none, the last state repeats.
    pub cycle_start: Option<usize>,
    /// Whether the cycle leaves some sliced variable unrestored. Only `close_cycle` may set this.
    pub(super) is_inexact_cycle: bool,
    pub cause: ViolationCause,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum ViolationCause {
    /// The last step fails an assertion, or the last state violates the invariant with this
    /// statement.
    Assertion(Option<StatementId>),
    Deadlock,
    /// The last step or the initialisation has a run-time error.
    RunTimeError(Fault),
    /// The invariant with this statement, or an end condition if `None`, has a run-time error in the last
    /// state.
    ConditionError(Option<StatementId>, Fault),
    /// A proposition cannot be evaluated in the last state.
    PropositionError(Fault),
    /// No continuation of the run satisfies the property.
    BadPrefix,
    /// The infinite run that repeats the cycle violates the property.
    AcceptanceCycle,
    /// A simulated or replayed run violates nothing. No verdict has this cause.
    NoViolation,
}

impl RecordedTrace {
    /// Returns the counterexample of a model whose initialisation has the run-time error `fault`.
    pub fn from_initialization_error(fault: Fault) -> RecordedTrace {
        let (recording, cause) = (Recording::default(), ViolationCause::RunTimeError(fault));
        RecordedTrace {
            initial_state: None,
            recording,
            cycle_start: None,
            is_inexact_cycle: false,
            cause,
        }
    }

    /// Returns a cursor at the initial state, if there is one. `interpreter` runs the original
    /// model.
    pub fn create_cursor<'a>(
        &'a self,
        interpreter: &'a Interpreter<'a>,
    ) -> Option<TraceCursor<'a>> {
        Some(TraceCursor::new(interpreter, self.initial_state.clone()?, &self.recording))
    }

    /// Returns a cursor that has executed `step_index` steps.
    pub fn create_cursor_at<'a>(
        &'a self,
        interpreter: &'a Interpreter<'a>,
        step_index: usize,
    ) -> Option<TraceCursor<'a>> {
        let mut cursor = self.create_cursor(interpreter)?;
        cursor.advance_to_step(step_index);
        Some(cursor)
    }

    /// Returns the number of steps, including those of a never claim.
    pub fn count_steps(&self) -> usize {
        self.recording.pids.len()
    }

    /// Returns the number of states: one before each step, and one after the last step unless that
    /// has a run-time error.
    pub fn count_states(&self) -> usize {
        self.count_steps()
            + usize::from(self.initial_state.is_some() && self.recording.get_fault().is_none())
    }

    pub fn visit_states(&self, interpreter: &Interpreter, mut visit: impl FnMut(&State)) {
        let Some(mut cursor) = self.create_cursor(interpreter) else { return };
        for position in 0..self.count_states() {
            cursor.advance_to_step(position);
            visit(cursor.get_state());
        }
    }

    pub fn compute_last_state(&self, interpreter: &Interpreter) -> Option<State> {
        let cursor = self.create_cursor_at(interpreter, self.count_states().checked_sub(1)?)?;
        Some(cursor.get_state().clone())
    }

    /// Returns the number of system steps, which excludes those of a never claim.
    pub fn get_length(&self) -> usize {
        self.count_system_steps(0)
    }

    /// Returns the number of system steps from the step at `first_index` on.
    pub(super) fn count_system_steps(&self, first_index: usize) -> usize {
        let pids = self.recording.pids[first_index..].iter();
        pids.filter(|&&pid| usize::from(pid) != CLAIM_PID).count()
    }

    pub(super) fn truncate_steps(&mut self, step_count: usize) {
        self.recording.pids.truncate(step_count);
        self.recording.irregular_ends.split_off(&step_count);
    }

    /// Returns the index of the first step that [`Counterexample::find_open_loops`] reports.
    pub(super) fn find_first_open_loop(&self, interpreter: &Interpreter) -> Option<usize> {
        self.find_open_loops(interpreter).first().map(|open| open.step_index)
    }

    /// Returns the endless steps whose last intermediate state equals none of their earlier ones.
    pub fn find_open_loops(&self, interpreter: &Interpreter) -> Vec<OpenLoop> {
        let Some(mut cursor) = self.create_cursor(interpreter) else { return Vec::new() };
        let find_open_loop = |(&step_index, &(move_count, _)): (&usize, &(usize, StepEnd))| {
            cursor.advance_to_step(step_index);
            let (mut lookahead, mut last) = (cursor.clone(), None);
            (1..move_count).for_each(|_| _ = lookahead.execute_move());
            let executed = lookahead.execute_observed_move(|state| last = Some(state.clone()))?;
            let (last, owner) = (last?, executed.executed_move.get_last_transition().pid);
            let (mut nearest, mut difference_count) = (cursor.get_state().clone(), usize::MAX);
            for _ in 1..move_count {
                cursor.execute_move();
                let differences = find_differences(cursor.get_state(), &last);
                if cursor.get_next_pid() == Some(owner)
                    && !differences.contains(&CONTROL_SLOT)
                    && differences.len() < difference_count
                {
                    (nearest, difference_count) = (cursor.get_state().clone(), differences.len());
                }
            }
            (difference_count > 0).then_some(OpenLoop { step_index, first: nearest, last })
        };
        let ends = self.recording.irregular_ends.iter();
        ends.filter(|(_, (_, end))| *end == StepEnd::Endless).filter_map(find_open_loop).collect()
    }
}

/// A loop within a step that does not restore every variable.
pub struct OpenLoop {
    pub step_index: usize,
    /// The earlier intermediate state of the step that differs from `last` in the fewest slots.
    pub first: State,
    pub last: State,
}
