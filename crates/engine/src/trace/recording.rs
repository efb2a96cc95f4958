//! A run, encoded as the choices that determine it.
//!
//! A recording holds no state and no move: a step takes one byte, and more only where it branches.
//! Every consumer executes the recording again with a cursor.

use std::collections::BTreeMap;

use crate::ir::interpreter::{ChoiceLog, Fault, Step, StepOutcome};

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum StepEnd {
    Next,
    /// The moves end in a loop that can run forever, and the source state repeats.
    Endless,
    Fault(Fault),
}

impl StepEnd {
    /// Returns whether the moves end inside a loop, before the step has finished.
    pub fn is_loop(&self) -> bool {
        matches!(self, StepEnd::Endless | StepEnd::Fault(Fault::EndlessStep))
    }
}

#[derive(Clone, Default, Debug)]
pub(super) struct Recording {
    /// The pid that starts each step.
    pub pids: Vec<u8>,
    pub choices: ChoiceLog,
    /// By step index, the move count and the end of each step that has a run-time error or is
    /// truncated.
    pub irregular_ends: BTreeMap<usize, (usize, StepEnd)>,
}

impl Recording {
    pub fn from_step(step: Step) -> Recording {
        let end = match step.outcome {
            StepOutcome::Next(_) => None,
            StepOutcome::Loop | StepOutcome::AcceptLoop(_) => Some(StepEnd::Endless),
            StepOutcome::Fault(fault) => Some(StepEnd::Fault(fault)),
        };
        let irregular_ends = end.map(|end| (0, (step.move_count, end))).into_iter().collect();
        Recording { pids: vec![step.pid as u8], choices: step.choices, irregular_ends }
    }

    /// Returns the run-time error that ends the last step, if there is one.
    pub fn get_fault(&self) -> Option<&Fault> {
        match self.irregular_ends.last_key_value()? {
            (_, (_, StepEnd::Fault(fault))) => Some(fault),
            _ => None,
        }
    }
}
