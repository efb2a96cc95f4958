//! A job with its execution state. The status of a job is computed here, for every report.

use super::journal::JournalEntry;
use super::output_directory::{self, OutputDirectory};
use super::plan::Job;
use crate::jobs::case::JobQuery;
use crate::jobs::limits::JobLimits;
use crate::jobs::table::{format_number, sanitize_line};
use crate::jobs::{JobNotes, JobResult, JobStatus, JobVerdict};

/// A job with the limits that it has on this machine.
pub struct JobTask {
    pub job: Job,
    pub id: String,
    pub limits: JobLimits,
    /// Whether a warning or a vacuity note fails the job.
    pub deny_warnings: bool,
}

pub enum JobState {
    NotRun,
    /// The job started, but has no result, for the given reason.
    Aborted(&'static str),
    /// The result was loaded from a journal.
    Recorded(JournalEntry),
    Finished(JournalEntry),
}

#[derive(Clone, Copy)]
pub struct JobRow<'a> {
    pub task: &'a JobTask,
    pub state: &'a JobState,
}

impl JobTask {
    fn produces_trail(&self, verdict: JobVerdict) -> bool {
        matches!(verdict, JobVerdict::Violated | JobVerdict::RunTimeError | JobVerdict::Found)
            && self.job.case.query != JobQuery::Explore
    }

    /// Returns whether `entry` makes another run unnecessary. A crash or a rejection may have been
    /// caused by the machine, and a job with a checkpoint makes progress in each run.
    pub fn can_reuse_entry(&self, entry: &JournalEntry, directory: &OutputDirectory) -> bool {
        match entry.result.verdict {
            JobVerdict::Crashed => false,
            JobVerdict::Rejected => {
                self.job.get_expected_verdict() == JobVerdict::Rejected
                    && entry.fingerprint.is_some()
            }
            JobVerdict::Incomplete => {
                self.job.options.checkpoint.is_none() && !self.limits.exceeds_limits(&entry.limits)
            }
            verdict => {
                !self.produces_trail(verdict)
                    || directory.get_trail_path(&self.id, "trail").is_file()
            }
        }
    }
}

impl JobState {
    pub fn get_entry(&self) -> Option<&JournalEntry> {
        match self {
            JobState::Recorded(entry) | JobState::Finished(entry) => Some(entry),
            JobState::NotRun | JobState::Aborted(_) => None,
        }
    }
}

impl<'a> JobRow<'a> {
    pub fn get_model(self) -> &'a str {
        &self.task.job.case.model_spec.model
    }

    pub fn get_result(self) -> Option<&'a JobResult> {
        self.state.get_entry().map(|entry| &entry.result)
    }

    pub fn get_notes(self) -> Option<&'a JobNotes> {
        self.get_result().map(|result| &*result.notes)
    }

    pub fn list_note_lines(self) -> Vec<String> {
        self.get_notes().map(JobNotes::list_lines).unwrap_or_default()
    }

    pub fn has_warnings(self) -> bool {
        self.get_notes().is_some_and(JobNotes::has_warnings)
    }

    fn is_denied(self) -> bool {
        self.task.deny_warnings && self.has_warnings()
    }

    pub fn get_status(self) -> JobStatus {
        match self.get_result().map(|result| result.verdict) {
            None => JobStatus::Unfinished,
            Some(_) if self.is_denied() => JobStatus::Failed,
            Some(verdict) if verdict == self.task.job.get_expected_verdict() => JobStatus::Passed,
            Some(verdict) => verdict.get_failure_status().unwrap_or(JobStatus::Failed),
        }
    }

    pub fn get_verdict_name(self) -> &'static str {
        self.get_result().map_or("not run", |result| result.verdict.as_str())
    }

    pub fn get_detail(self) -> &'a str {
        match self.state {
            JobState::Aborted(reason) => reason,
            _ => self.get_result().map_or("", |result| &result.detail),
        }
    }

    /// Returns the verdict, the expected verdict if it differs, and the cause.
    pub fn format_outcome(self) -> String {
        let expected = self.task.job.get_expected_verdict();
        let mut text = self.get_verdict_name().to_string();
        let is_unexpected = self
            .get_result()
            .is_some_and(|result| result.verdict.is_definite() && result.verdict != expected);
        if is_unexpected && expected != self.task.job.case.query.get_success_verdict() {
            text += &format!(", but expected {}", expected.as_str());
        }
        if self.is_denied() {
            text += " (denied by --deny-warnings)";
        }
        match self.get_result().map_or(self.get_detail(), JobResult::summarize_detail) {
            "" => text,
            reason => format!("{text}: {reason}"),
        }
    }

    /// Returns the relative path of the counterexample file with `extension`, if it exists in
    /// `directory`.
    pub fn find_trail(self, extension: &str, directory: &OutputDirectory) -> Option<String> {
        let JobTask { id, .. } = self.task;
        let exists = self.task.produces_trail(self.get_result()?.verdict)
            && directory.get_trail_path(id, extension).is_file();
        exists.then(|| output_directory::get_relative_trail_path(id, extension))
    }

    pub fn format_progress_line(self) -> String {
        let time =
            self.get_result().map(|result| format!(" ({} s)", format_number(result.seconds)));
        let (status, query) = (self.get_status().as_str(), self.task.job.format_query());
        let (model, format_outcome, time) =
            (self.get_model(), self.format_outcome(), time.unwrap_or_default());
        sanitize_line(&format!("{status}: {model}, {query}: {format_outcome}{time}"))
    }
}
