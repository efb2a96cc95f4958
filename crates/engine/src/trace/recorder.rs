//! Executes moves that the caller chooses, and records them as a run.

use super::counterexample::{RecordedTrace, ViolationCause};
use super::cursor::TraceCursor;
use super::recording::{Recording, StepEnd};
use super::stepper::{EnabledMoves, Stepper};
use crate::ir::interpreter::{CLAIM_PID, Fault, Interpreter, Move, MoveEffects, State};

/// The maximum number of intermediate states that are searched for an exit from a loop within a
/// step.
const EXIT_SEARCH_STATE_LIMIT: usize = 1 << 22;

#[derive(Clone)]
struct OpenStep {
    /// The source state, if the step can have a second move.
    source: Option<State>,
    pid: usize,
    move_count: usize,
    assertion_failed: bool,
}

/// Executes moves, and records them as steps.
pub(crate) struct RunRecorder<'a> {
    pub stepper: Stepper<'a>,
    pub initial_state: State,
    pub(super) recording: Recording,
    /// The pid that started the last finished step.
    pub last_pid: Option<usize>,
    open_step: Option<OpenStep>,
}

impl<'a> RunRecorder<'a> {
    pub fn new(interpreter: &'a Interpreter<'a>, initial_state: State) -> RunRecorder<'a> {
        let stepper = Stepper::new(interpreter, initial_state.clone());
        RunRecorder {
            stepper,
            initial_state,
            recording: Recording::default(),
            last_pid: None,
            open_step: None,
        }
    }

    /// Returns a recorder that continues from the current state with an empty recording.
    pub fn fork_run(&self) -> RunRecorder<'a> {
        RunRecorder {
            stepper: self.stepper.clone(),
            initial_state: self.stepper.state.clone(),
            recording: Recording::default(),
            last_pid: self.last_pid,
            open_step: self.open_step.clone(),
        }
    }

    pub fn count_steps(&self) -> usize {
        self.recording.pids.len()
    }

    /// Returns a cursor at the start of the recording.
    pub fn create_cursor(&self) -> TraceCursor<'_> {
        TraceCursor::new(self.stepper.interpreter, self.initial_state.clone(), &self.recording)
    }

    /// Returns whether a run-time error has ended the run.
    pub fn has_failed(&self) -> bool {
        self.recording.get_fault().is_some()
    }

    /// Executes and records the move `chosen`. Returns `None` if it is not enabled.
    pub fn try_move(&mut self, chosen: Move) -> Option<()> {
        let (pid, state) = (chosen.mover.pid, &self.stepper.state);
        let exists = pid < state.processes.len() || (pid == CLAIM_PID && state.claim.is_some());
        let enabled_moves =
            (exists && !self.has_failed()).then(|| self.stepper.get_enabled_moves(pid))?;
        let index = enabled_moves.moves.iter().position(|enabled_move| *enabled_move == chosen)?;
        self.record_move(&enabled_moves, index);
        Some(())
    }

    fn record_move(&mut self, enabled_moves: &EnabledMoves, index: usize) {
        let (chosen, mut effects) = (enabled_moves.moves[index], MoveEffects::default());
        let is_atomic = self.stepper.interpreter.get_edge(chosen.get_last_transition()).is_atomic;
        let step = self.open_step.get_or_insert_with(|| OpenStep {
            source: is_atomic.then(|| self.stepper.state.clone()),
            pid: chosen.mover.pid,
            move_count: 0,
            assertion_failed: false,
        });
        let result = self.stepper.apply_move(enabled_moves, chosen, &mut effects);
        self.recording.choices.record_choice(index, enabled_moves.moves.len());
        step.move_count += 1;
        step.assertion_failed |= effects.assertion_failed;
        match result {
            Err(fault) => self.close_step(Some(StepEnd::Fault(fault))),
            Ok(()) if self.stepper.get_step_owner().is_none() => self.close_step(None),
            Ok(()) => {}
        }
    }

    fn close_step(&mut self, irregular_end: Option<StepEnd>) {
        let Some(step) = self.open_step.take() else { return };
        if let Some(source) = step.source.filter(|_| irregular_end == Some(StepEnd::Endless)) {
            self.stepper = Stepper::new(self.stepper.interpreter, source);
        }
        if let Some(end) = irregular_end {
            self.recording.irregular_ends.insert(self.count_steps(), (step.move_count, end));
        }
        self.recording.pids.push(step.pid as u8);
        self.last_pid = Some(step.pid);
    }

    /// Ends the open step with a run-time error if a search of at most `point_limit` intermediate
    /// states proves that it cannot finish. Returns whether it did so.
    pub fn fail_if_inescapable(&mut self, point_limit: usize) -> bool {
        let is_inescapable = self.stepper.is_in_inescapable_loop(point_limit);
        if is_inescapable {
            self.stepper = Stepper::new(self.stepper.interpreter, self.stepper.state.clone());
            self.close_step(Some(StepEnd::Fault(Fault::EndlessStep)));
        }
        is_inescapable
    }

    /// Ends the open step, if there is one, as an infinite loop.
    pub fn end_step_as_loop(&mut self) {
        if !self.fail_if_inescapable(EXIT_SEARCH_STATE_LIMIT) {
            self.close_step(Some(StepEnd::Endless));
        }
    }

    /// Executes the move `chosen` from a step of another run, which may correspond to several steps
    /// here. `end` is present if that step ends after the move. Returns `None` if the move is
    /// disabled, or if that step ends and the local one does not. Executes nothing after a run-time
    /// error.
    pub fn follow_move(&mut self, chosen: Move, end: Option<&StepEnd>) -> Option<()> {
        if !self.has_failed() {
            self.try_move(chosen)?;
        }
        if end.is_some_and(StepEnd::is_loop) {
            self.end_step_as_loop();
        }
        (end.is_none() || self.open_step.is_none()).then_some(())
    }

    /// Executes the remaining moves of `cursor`. Returns `None` if one is disabled.
    pub fn follow_cursor(&mut self, mut cursor: TraceCursor) -> Option<()> {
        self.follow_steps(&mut cursor, usize::MAX)
    }

    /// Executes the moves of `cursor` until it has finished `step_count` steps or its run. Returns
    /// `None` if a move is disabled.
    pub fn follow_steps(&mut self, cursor: &mut TraceCursor, step_count: usize) -> Option<()> {
        while cursor.get_step_index() < step_count
            && let Some(executed) = cursor.execute_move()
        {
            self.follow_move(executed.executed_move, executed.end.as_ref())?;
        }
        Some(())
    }

    /// Returns the recorded steps, without a cycle. An open step is included only if it has failed
    /// an assertion.
    pub fn finish_trace(mut self) -> RecordedTrace {
        self.open_step = self.open_step.filter(|step| step.assertion_failed);
        self.close_step(Some(StepEnd::Next));
        RecordedTrace {
            initial_state: Some(self.initial_state),
            recording: self.recording,
            cycle_start: None,
            is_inexact_cycle: false,
            cause: ViolationCause::NoViolation,
        }
    }
}
