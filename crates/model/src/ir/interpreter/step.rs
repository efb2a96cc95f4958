//! A step: the sequence of moves that leads from one stored state to the next.

use std::collections::BTreeSet;

use super::{ChoiceLog, Fault, State};

#[derive(Clone, Debug)]
pub struct Step {
    /// The process that executes the first move.
    pub pid: usize,
    /// The branches taken. With the source state and `pid`, they determine the moves.
    pub choices: ChoiceLog,
    /// The number of moves, including the one that raises a run-time error.
    pub move_count: usize,
    /// The number of final moves that form a loop; 0 if the step does not end in a loop.
    pub loop_length: usize,
    pub(super) movers: BTreeSet<usize>,
    /// Whether `timeout` was true for the first move.
    pub timeout: bool,
    pub assertion_failed: bool,
    pub outcome: StepOutcome,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum StepOutcome {
    Next(State),
    /// The moves end in a loop that has a reachable exit. The target is the source state.
    Loop,
    /// As `Loop`, but the loop passes an `accept` label. The target is the source state with
    /// [`crate::ir::IrModel::accept_parity`] flipped.
    AcceptLoop(State),
    Fault(Fault),
}

impl StepOutcome {
    /// Returns whether the moves end inside a loop, with the step unfinished.
    pub fn is_loop(&self) -> bool {
        matches!(
            self,
            StepOutcome::Loop | StepOutcome::AcceptLoop(_) | StepOutcome::Fault(Fault::EndlessStep)
        )
    }
}

impl Step {
    /// Returns the pids of the processes that move in this step.
    pub fn get_movers(&self) -> BTreeSet<usize> {
        self.movers.clone()
    }

    /// Returns the state after this step from `source`, or `None` for a run-time error.
    pub fn get_target<'a>(&'a self, source: &'a State) -> Option<&'a State> {
        match &self.outcome {
            StepOutcome::Next(state) | StepOutcome::AcceptLoop(state) => Some(state),
            StepOutcome::Loop => Some(source),
            StepOutcome::Fault(_) => None,
        }
    }
}
