//! The verdict of a check, and the status of a job.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobVerdict {
    Holds,
    Violated,
    /// The model has a reachable run-time error, which violates every property.
    #[serde(rename = "run-time-error")]
    RunTimeError,
    /// A witness exists.
    Found,
    /// No witness exists.
    None,
    /// All states were explored.
    Complete,
    Incomplete,
    Rejected,
    Crashed,
}

/// The status of a job or of a whole run, ordered by severity. The status of a run is the maximum
/// over its jobs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum JobStatus {
    Passed,
    Unfinished,
    Rejected,
    Crashed,
    /// A verdict differs from the expected verdict, or from that of another tool.
    Failed,
}

impl JobStatus {
    pub(super) const WORST_FIRST: [JobStatus; 5] = {
        use JobStatus::*;
        [Failed, Crashed, Rejected, Unfinished, Passed]
    };

    pub(super) fn as_str(self) -> &'static str {
        match self {
            JobStatus::Passed => "passed",
            JobStatus::Unfinished => "unfinished",
            JobStatus::Rejected => "rejected",
            JobStatus::Crashed => "crashed",
            JobStatus::Failed => "failed",
        }
    }
}

impl JobVerdict {
    pub fn as_str(self) -> &'static str {
        match self {
            JobVerdict::Holds => "holds",
            JobVerdict::Violated => "violated",
            JobVerdict::RunTimeError => "run-time-error",
            JobVerdict::Found => "found",
            JobVerdict::None => "none",
            JobVerdict::Complete => "complete",
            JobVerdict::Incomplete => "incomplete",
            JobVerdict::Rejected => "rejected",
            JobVerdict::Crashed => "crashed",
        }
    }

    /// Returns the job status for an indefinite verdict, or `None` for a definite verdict.
    pub(super) fn get_failure_status(self) -> Option<JobStatus> {
        match self {
            JobVerdict::Incomplete => Some(JobStatus::Unfinished),
            JobVerdict::Rejected => Some(JobStatus::Rejected),
            JobVerdict::Crashed => Some(JobStatus::Crashed),
            _ => None,
        }
    }

    pub(super) fn is_definite(self) -> bool {
        self.get_failure_status().is_none()
    }

    pub(super) fn get_exit_status(self) -> i32 {
        match self {
            JobVerdict::Holds | JobVerdict::Found | JobVerdict::Complete => 0,
            JobVerdict::Violated | JobVerdict::RunTimeError | JobVerdict::None => 1,
            JobVerdict::Rejected => 2,
            JobVerdict::Incomplete => 3,
            JobVerdict::Crashed => 4,
        }
    }
}
