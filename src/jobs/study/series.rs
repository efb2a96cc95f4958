//! The repeated runs of one tool configuration on one case.

use super::tool::{PreparedTrial, Tool};
use super::trial::StudyTrial;
use crate::jobs::JobResult;

/// The prepared build and the results of one tool configuration on one case.
#[derive(Default)]
pub struct RunSeries {
    pub prepared: Option<PreparedTrial>,
    /// Each result with its 1-based round number.
    pub runs: Vec<(usize, JobResult)>,
}

impl RunSeries {
    /// Returns whether the last run had no definite verdict. Such a run is not repeated.
    pub fn has_failed(&self) -> bool {
        self.runs.last().is_some_and(|(_, result)| !result.verdict.is_definite())
    }

    /// Runs `tool` on `trial`, preparing it on the first call. Returns `None` if interrupted.
    pub fn run_trial(&mut self, tool: &Tool, trial: StudyTrial) -> Option<JobResult> {
        match self.prepared.take().map_or_else(|| tool.prepare_trial(trial), Ok) {
            Ok(prepared) => tool.run_trial(trial, self.prepared.insert(prepared)),
            Err(failure) => failure,
        }
    }
}
