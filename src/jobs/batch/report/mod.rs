//! The results of a batch, with one submodule for each report format.

mod csv;
mod html;
mod json;
mod junit;
mod text;

use super::output_directory::OutputDirectory;
use super::row::{JobRow, JobState, JobTask};
use super::shard::JobShard;
use crate::jobs::table::{format_count, format_number, format_optional, format_size};
use crate::jobs::{JobResult, JobStatus, ReportFile};

type BatchRenderer = fn(&BatchReport) -> String;

pub(super) const REPORT_FILES: [(&str, BatchRenderer); 4] = [
    ("results.csv", |report| report.format_csv()),
    ("results.json", |report| report.format_json()),
    ("junit.xml", junit::format_document),
    ("report.html", html::format_page),
];

pub struct BatchReport<'a> {
    title: &'a str,
    shard: Option<JobShard>,
    directory: &'a OutputDirectory,
    tasks: &'a [JobTask],
    states: &'a [JobState],
}

impl<'a> BatchReport<'a> {
    pub(super) fn new(
        title: &'a str,
        shard: Option<JobShard>,
        directory: &'a OutputDirectory,
        tasks: &'a [JobTask],
        states: &'a [JobState],
    ) -> BatchReport<'a> {
        BatchReport { title, shard, directory, tasks, states }
    }

    fn iter_rows(&self) -> impl Iterator<Item = JobRow<'a>> + use<'a> {
        self.tasks.iter().zip(self.states).map(|(task, state)| JobRow { task, state })
    }

    fn count_jobs(&self, status: JobStatus) -> usize {
        self.iter_rows().filter(|row| row.get_status() == status).count()
    }

    pub fn get_status(&self) -> JobStatus {
        self.iter_rows().map(JobRow::get_status).max().unwrap_or(JobStatus::Passed)
    }

    /// Returns the summary line, as in "failed: 12 jobs, 1 failed, 11 passed".
    fn format_summary(&self) -> String {
        let counts = JobStatus::WORST_FIRST.map(|status| (self.count_jobs(status), status));
        let present = counts.iter().filter(|(job_count, _)| *job_count > 0);
        let parts: String = present
            .map(|(job_count, status)| format!(", {job_count} {}", status.as_str()))
            .collect();
        let jobs = if self.tasks.len() == 1 { "job" } else { "jobs" };
        let warnings = match self.iter_rows().filter(|row| row.has_warnings()).count() {
            0 => String::new(),
            job_count => format!("; {job_count} with warnings or vacuity notes"),
        };
        format!("{}: {} {jobs}{parts}{warnings}", self.get_status().as_str(), self.tasks.len())
    }

    /// Returns the report files of the batch, or none for a shard.
    pub fn render_files(&self) -> impl Iterator<Item = ReportFile> {
        let files = REPORT_FILES.iter().filter(|_| self.shard.is_none());
        files.map(|(name, render)| ReportFile {
            path: self.directory.display_path.join(name),
            text: render(self),
        })
    }
}

/// Returns the state count, the seconds and the peak memory of `row` in human-readable form.
fn format_statistics(row: JobRow) -> [String; 3] {
    let cells = |result: &JobResult| {
        [
            format_count(result.states),
            format_number(result.seconds),
            format_optional(result.peak_bytes.map(format_size)),
        ]
    };
    row.get_result().map(cells).unwrap_or_default()
}
