//! Simulates one run of a model on the interpreter and checks `safety` on it. No history is kept.

mod compiled;

use fastrand::Rng;

use crate::ir::interpreter::{Fault, Interpreter, Move, MoveEffects, State};
use crate::property::Property;
use crate::trace::{
    EnabledMoves, RecordedTrace, RunRecorder, Stepper, TraceValidator, ViolationCause,
};

/// The statement count at which a step is assumed not to terminate.
pub const MAX_MOVES_IN_STEP: u64 = 1 << 22;

/// The statement count at which a step is first searched for an exit. The search repeats at each
/// doubling.
const FIRST_EXIT_SEARCH_MOVES: u64 = 1 << 14;
/// The number of executed statements per intermediate state that the exit search may visit, which
/// bounds its fraction of the run time.
const MOVES_PER_EXIT_SEARCH_STATE: u64 = 16;

/// The identity permutation of the pids.
const PIDS: [u8; 256] = {
    let (mut pids, mut pid) = ([0; 256], 0);
    while pid < pids.len() {
        pids[pid] = pid as u8;
        pid += 1;
    }
    pids
};

/// The data that all simulations of one model share.
pub struct Simulator<'a>(TraceValidator<'a>);

#[derive(Clone)]
pub struct Simulation<'a> {
    validator: &'a TraceValidator<'a>,
    pub stepper: Stepper<'a>,
    /// The number of finished steps.
    pub step_count: u64,
    /// The number of executed moves.
    pub move_count: u64,
    /// The number of moves that belong to finished steps.
    finished_move_count: u64,
    /// The last move that the interpreter executed.
    pub last_move: Option<Move>,
    /// The violation in the last move or in its target state.
    violation: Option<ViolationCause>,
}

impl<'a> Simulator<'a> {
    pub fn new(interpreter: &'a Interpreter<'a>) -> Simulator<'a> {
        Simulator(TraceValidator::new(interpreter, &Property::Safety, false))
    }

    pub fn start_simulation(&self, state: State) -> Simulation<'_> {
        let validator = &self.0;
        let violation = validator.find_state_violation(&state);
        let stepper = Stepper::new(validator.interpreter, state);
        Simulation {
            validator,
            stepper,
            step_count: 0,
            move_count: 0,
            finished_move_count: 0,
            last_move: None,
            violation,
        }
    }

    /// Returns the run that executes `moves` from the state `initial`, with its cause classified.
    pub fn record_run(&self, initial: State, moves: &[Move]) -> RecordedTrace {
        let mut run = RunRecorder::new(self.0.interpreter, initial);
        moves
            .iter()
            .try_for_each(|&chosen_move| run.try_move(chosen_move))
            .expect("the simulation has executed these moves");
        run.fail_if_inescapable(moves.len() / MOVES_PER_EXIT_SEARCH_STATE as usize);
        let mut run = run.finish_trace();
        self.0.classify_violation(&mut run);
        run
    }
}

impl Simulation<'_> {
    pub fn get_cause(&self) -> ViolationCause {
        let deadlock =
            || self.validator.is_deadlock(&self.stepper).then_some(ViolationCause::Deadlock);
        self.violation.clone().or_else(deadlock).unwrap_or(ViolationCause::NoViolation)
    }

    /// Returns the enabled moves of each process, or none after a violation.
    pub fn list_enabled_moves(&self) -> Vec<EnabledMoves> {
        if self.violation.is_some() { Vec::new() } else { self.stepper.list_enabled_moves() }
    }

    /// Returns a uniformly random enabled process's moves, and a uniformly random one of them.
    #[inline]
    pub fn choose_random_move(&self, random: &mut Rng) -> Option<(EnabledMoves, Move)> {
        let enabled_moves = match self.stepper.get_step_owner() {
            _ if self.violation.is_some() => return None,
            Some(owner) => self.stepper.get_enabled_moves(owner),
            None => choose_random_process(
                self.stepper.state.processes.len(),
                random,
                |pid, timeout| {
                    Some(self.stepper.get_moves_with_timeout(pid, timeout))
                        .filter(|enabled_moves| !enabled_moves.moves.is_empty())
                },
            )?,
        };
        let chosen = enabled_moves.moves[choose_move_index(enabled_moves.moves.len(), random)];
        Some((enabled_moves, chosen))
    }

    pub fn is_in_endless_step(&self) -> bool {
        self.move_count - self.finished_move_count >= MAX_MOVES_IN_STEP
    }

    /// Returns the state limit of the exit search, if one is due before the next move.
    #[inline]
    fn get_exit_search_limit(&self) -> Option<usize> {
        let move_count = self.move_count - self.finished_move_count;
        (move_count >= FIRST_EXIT_SEARCH_MOVES && move_count.is_power_of_two())
            .then_some((move_count / MOVES_PER_EXIT_SEARCH_STATE) as usize)
    }

    fn end_step(&mut self) {
        self.step_count += 1;
        self.finished_move_count = self.move_count;
    }

    #[inline]
    pub fn apply_move(&mut self, enabled_moves: &EnabledMoves, chosen: Move) -> MoveEffects {
        let mut effects = MoveEffects::default();
        let is_inescapable = self
            .get_exit_search_limit()
            .is_some_and(|limit| self.stepper.is_in_inescapable_loop(limit));
        self.violation = match self.stepper.apply_move(enabled_moves, chosen, &mut effects) {
            Err(fault) => Some(ViolationCause::RunTimeError(fault)),
            Ok(()) if effects.assertion_failed => Some(ViolationCause::Assertion(None)),
            Ok(()) if is_inescapable => Some(ViolationCause::RunTimeError(Fault::EndlessStep)),
            Ok(()) if self.stepper.get_step_owner().is_none() => {
                self.validator.find_state_violation(&self.stepper.state)
            }
            Ok(()) => None,
        };
        self.last_move = Some(chosen);
        self.move_count += 1;
        if self.stepper.get_step_owner().is_none() || self.violation.is_some() {
            self.end_step();
        }
        effects
    }
}

/// Returns the first `Some` that `get_moves` gives for the pids below `process_count` in a random
/// order. It passes `timeout` as true only if all give `None` without it. The shuffle stops at that
/// pid.
#[inline(always)]
fn choose_random_process<T>(
    process_count: usize,
    random: &mut Rng,
    mut get_moves: impl FnMut(usize, bool) -> Option<T>,
) -> Option<T> {
    for timeout in [false, true] {
        let mut pids = PIDS;
        for last in (0..process_count).rev() {
            let index = random.u32(..=last as u32) as usize;
            if let Some(get_moves) = get_moves(pids[index].into(), timeout) {
                return Some(get_moves);
            }
            pids[index] = pids[last];
        }
    }
    None
}

#[inline(always)]
fn choose_move_index(move_count: usize, random: &mut Rng) -> usize {
    if move_count == 1 { 0 } else { random.u32(..move_count as u32) as usize }
}
