//! Executes a recording on the interpreter, holding one state at a time.

use super::recording::{Recording, StepEnd};
use super::stepper::Stepper;
use crate::ir::interpreter::{CLAIM_PID, ChoicePosition, Interpreter, Move, MoveEffects, State};

pub struct ExecutedMove {
    pub executed_move: Move,
    /// Whether `timeout` was true.
    pub timeout: bool,
    pub effects: MoveEffects,
    /// Present after the last move of a step.
    pub end: Option<StepEnd>,
}

pub struct ExecutedStep {
    pub is_claim_step: bool,
    /// Whether `timeout` was true for the first move.
    pub timeout: bool,
    pub assertion_failed: bool,
    pub end: StepEnd,
}

#[derive(Clone)]
pub struct TraceCursor<'a> {
    stepper: Stepper<'a>,
    recording: &'a Recording,
    choice_position: ChoicePosition,
    step_index: usize,
    /// The number of moves of the current step that have been executed.
    move_count: usize,
    /// The source state of the current step, if that step is endless.
    source: Option<State>,
}

impl<'a> TraceCursor<'a> {
    pub(super) fn new(
        interpreter: &'a Interpreter<'a>,
        initial_state: State,
        recording: &'a Recording,
    ) -> TraceCursor<'a> {
        TraceCursor {
            stepper: Stepper::new(interpreter, initial_state),
            recording,
            choice_position: ChoicePosition::default(),
            step_index: 0,
            move_count: 0,
            source: None,
        }
    }

    /// Returns the current state, which may be intermediate within a step. After a run-time error
    /// it is unspecified.
    pub fn get_state(&self) -> &State {
        &self.stepper.state
    }

    /// Returns the number of finished steps, including those of a never claim.
    pub fn get_step_index(&self) -> usize {
        self.step_index
    }

    /// Returns the pid that makes the next move, or `None` at the end of the run.
    pub fn get_next_pid(&self) -> Option<usize> {
        let first_pid = usize::from(*self.recording.pids.get(self.step_index)?);
        Some(self.stepper.get_step_owner().unwrap_or(first_pid))
    }

    pub fn execute_move(&mut self) -> Option<ExecutedMove> {
        self.execute_observed_move(|_| {})
    }

    /// Executes the next move, if there is one. Unless the move has a run-time error, `observe`
    /// receives the resulting state before its transient variables are reset.
    pub fn execute_observed_move(&mut self, observe: impl FnOnce(&State)) -> Option<ExecutedMove> {
        let enabled_moves = self.stepper.get_enabled_moves(self.get_next_pid()?);
        let irregular_end = self.recording.irregular_ends.get(&self.step_index);
        if self.move_count == 0 && matches!(irregular_end, Some((_, StepEnd::Endless))) {
            self.source = Some(self.stepper.state.clone());
        }
        let index = self
            .recording
            .choices
            .read_choice(&mut self.choice_position, enabled_moves.moves.len());
        let (chosen_move, mut effects) = (enabled_moves.moves[index], MoveEffects::default());
        let result =
            self.stepper.apply_observed_move(&enabled_moves, chosen_move, &mut effects, observe);
        self.move_count += 1;
        let end = match (result, irregular_end) {
            (Err(fault), _) => Some(StepEnd::Fault(fault)),
            (_, Some((move_count, end))) if *move_count == self.move_count => Some(end.clone()),
            _ => self.stepper.get_step_owner().is_none().then_some(StepEnd::Next),
        };
        if end.is_some() {
            (self.step_index, self.move_count) = (self.step_index + 1, 0);
            if let Some(source) = self.source.take() {
                self.stepper = Stepper::new(self.stepper.interpreter, source);
            }
        }
        Some(ExecutedMove {
            executed_move: chosen_move,
            timeout: enabled_moves.timeout,
            effects,
            end,
        })
    }

    /// Executes the next step, if there is one, and passes each of its moves to `visit`.
    pub fn execute_step(&mut self, mut visit: impl FnMut(Move)) -> Option<ExecutedStep> {
        let by_claim = self.get_next_pid()? == CLAIM_PID;
        let (mut timeout, mut assertion_failed) = (false, false);
        loop {
            let executed = self.execute_move()?;
            visit(executed.executed_move);
            timeout |= executed.timeout;
            assertion_failed |= executed.effects.assertion_failed;
            if let Some(end) = executed.end {
                return Some(ExecutedStep {
                    is_claim_step: by_claim,
                    timeout,
                    assertion_failed,
                    end,
                });
            }
        }
    }

    /// Executes moves until `step_index` steps are finished, or the run has ended.
    pub fn advance_to_step(&mut self, step_index: usize) {
        while self.step_index < step_index && self.execute_move().is_some() {}
    }
}
