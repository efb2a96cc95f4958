//! Executes a model on the interpreter one move at a time, with the caller choosing each move.
//!
//! Invariant: the enabled moves and the step boundaries are those of [`Interpreter::list_steps`].
//! Replaying the counterexamples of generated models tests that.

use super::endless_step::is_step_inescapable;
use crate::ir::ProcessTypeId;
use crate::ir::interpreter::{CLAIM_PID, Fault, Interpreter, Move, MoveEffects, State};

/// The enabled moves of one process.
#[derive(Clone, Default, Debug)]
pub struct EnabledMoves {
    pub moves: Vec<Move>,
    pub(super) timeout: bool,
    /// The run-time error of the single move, if testing its enabledness raises one.
    fault: Option<Fault>,
}

/// A state of the model, or an intermediate state within an atomic step.
#[derive(Clone)]
pub struct Stepper<'a> {
    pub interpreter: &'a Interpreter<'a>,
    pub state: State,
    /// Within a step, the moves that continue it. There is at least one.
    continuation: Option<EnabledMoves>,
}

impl<'a> Stepper<'a> {
    pub fn new(interpreter: &'a Interpreter<'a>, state: State) -> Stepper<'a> {
        Stepper { interpreter, state, continuation: None }
    }

    /// Returns the pid that is executing an unfinished step, if there is one.
    pub fn get_step_owner(&self) -> Option<usize> {
        self.continuation.as_ref().map(|enabled_moves| enabled_moves.moves[0].mover.pid)
    }

    /// Returns whether a step is open, and a search of at most `point_limit` intermediate states
    /// proves that it cannot finish.
    pub(crate) fn is_in_inescapable_loop(&self, point_limit: usize) -> bool {
        self.get_step_owner().is_some_and(|owner| {
            is_step_inescapable(self.interpreter, &self.state, owner, point_limit)
        })
    }

    /// Returns the moves of `pid` if it is scheduled and the variable `timeout` has the given
    /// value.
    #[inline(always)]
    pub(crate) fn get_moves_with_timeout(&self, pid: usize, timeout: bool) -> EnabledMoves {
        match self.interpreter.list_moves(&self.state, pid, timeout) {
            Ok(moves) => EnabledMoves { moves, timeout, fault: None },
            Err((mover, fault)) => {
                EnabledMoves { moves: vec![Move::from_mover(mover)], timeout, fault: Some(fault) }
            }
        }
    }

    fn is_blocked(&self, timeout: bool) -> bool {
        (0..self.state.processes.len())
            .all(|pid| self.get_moves_with_timeout(pid, timeout).moves.is_empty())
    }

    /// Returns whether the system has no enabled step.
    pub fn has_terminated(&self) -> bool {
        self.continuation.is_none() && self.is_blocked(false) && self.is_blocked(true)
    }

    /// Returns the enabled moves of `pid`, which may be that of the never claim.
    pub fn get_enabled_moves(&self, pid: usize) -> EnabledMoves {
        if let Some(enabled_moves) = &self.continuation {
            return if self.get_step_owner() == Some(pid) {
                enabled_moves.clone()
            } else {
                EnabledMoves::default()
            };
        }
        match self.get_moves_with_timeout(pid, false) {
            enabled_moves
                if enabled_moves.moves.is_empty() && pid != CLAIM_PID && self.is_blocked(false) =>
            {
                self.get_moves_with_timeout(pid, true)
            }
            enabled_moves => enabled_moves,
        }
    }

    /// Returns the enabled moves of each process that has any.
    pub fn list_enabled_moves(&self) -> Vec<EnabledMoves> {
        let moves_by_process =
            (0..self.state.processes.len()).map(|pid| self.get_enabled_moves(pid));
        moves_by_process.filter(|enabled_moves| !enabled_moves.moves.is_empty()).collect()
    }

    /// Executes the move `chosen` of `enabled_moves`, and adds its effects to `effects`.
    pub fn apply_move(
        &mut self,
        enabled_moves: &EnabledMoves,
        chosen: Move,
        effects: &mut MoveEffects,
    ) -> Result<(), Fault> {
        self.apply_observed_move(enabled_moves, chosen, effects, |_| {})
    }

    /// As [`Stepper::apply_move`]. `observe` receives the new state before its transient variables
    /// are reset.
    #[inline(always)]
    pub(super) fn apply_observed_move(
        &mut self,
        enabled_moves: &EnabledMoves,
        chosen: Move,
        effects: &mut MoveEffects,
        observe: impl FnOnce(&State),
    ) -> Result<(), Fault> {
        let interpreter = self.interpreter;
        self.continuation = None;
        enabled_moves.fault.clone().map_or(Ok(()), Err)?;
        interpreter.execute_move(&mut self.state, chosen, enabled_moves.timeout, effects)?;
        observe(&self.state);
        if interpreter.get_edge(chosen.get_last_transition()).is_atomic {
            self.continue_atomic_step(chosen.get_last_transition().pid)?;
        }
        if self.continuation.is_none() {
            interpreter.clear_transients(&mut self.state);
        }
        Ok(())
    }

    /// Keeps the step open after an atomic edge if the process `owner` can move or must move.
    pub(crate) fn continue_atomic_step(&mut self, owner: usize) -> Result<(), Fault> {
        let interpreter = self.interpreter;
        let mut next = self.get_moves_with_timeout(owner, false);
        if next.moves.is_empty()
            && interpreter.get_location(self.state.get_process(owner)).must_not_block
        {
            let mover =
                interpreter.iter_transitions(&self.state, owner).next().ok_or(Fault::Blocked)?;
            next.moves.push(Move::from_mover(mover));
            next.fault = Some(Fault::Blocked);
        }
        self.continuation = Some(next).filter(|next| !next.moves.is_empty());
        Ok(())
    }
}

/// Returns the initial state at `index`, with the never claim `claim` at its start location.
pub(super) fn create_initial_state(
    interpreter: &Interpreter,
    index: usize,
    claim: Option<ProcessTypeId>,
) -> Result<State, Fault> {
    let claim = claim.map(|claim| interpreter.create_process(claim));
    Ok(State { claim, ..interpreter.create_initial_state(index)? })
}
