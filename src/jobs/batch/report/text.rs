//! The report of a batch for the terminal.

use std::collections::HashSet;

use super::{BatchReport, format_statistics};
use crate::jobs::batch::row::{JobRow, JobState};
use crate::jobs::batch::shard::JobShard;
use crate::jobs::table::{ReportTable, sanitize_line};
use crate::jobs::{JobNotes, JobStatus};

/// Above this job count, the terminal lists only the jobs that ran and did not pass.
const MAX_JOBS_LISTED: usize = 50;
/// The maximum number of notes of each kind on the terminal. The report files contain all notes.
const MAX_NOTES_LISTED: usize = 20;

impl BatchReport<'_> {
    pub fn format_text(&self) -> String {
        let header = ["status", "model", "question", "states", "seconds", "memory", "verdict"];
        let mut table = ReportTable::new(&header, 3..6);
        let is_short = self.tasks.len() <= MAX_JOBS_LISTED;
        let is_listed = |row: &JobRow| {
            is_short
                || !(row.get_status() == JobStatus::Passed || matches!(row.state, JobState::NotRun))
        };
        for row in self.iter_rows().filter(is_listed) {
            let names = [
                row.get_status().as_str().into(),
                row.get_model().into(),
                row.task.job.format_query(),
            ];
            table
                .rows
                .push([&names[..], &format_statistics(row), &[row.format_outcome()]].concat());
        }
        let table = if table.rows.is_empty() { String::new() } else { table.format_text() + "\n" };
        let table = table + &self.format_notes();
        let recorded =
            self.states.iter().filter(|state| matches!(state, JobState::Recorded(_))).count();
        let recorded = (recorded > 0).then(|| format!(" ({recorded} from the journal)"));
        let summary = self.format_summary() + &recorded.unwrap_or_default();
        let directory = sanitize_line(&self.directory.display_path.to_string_lossy());
        match self.shard {
            Some(JobShard { index, count }) => format!(
                "{table}shard {index}/{count} {summary}\n--merge reports on all shards in {directory}\n"
            ),
            None => format!("{table}{summary}\nreports and trails are in {directory}\n"),
        }
    }

    /// Returns the notes grouped by kind, each with its job. A warning that several jobs share is
    /// listed once.
    fn format_notes(&self) -> String {
        let mut groups = JobNotes::default().group_by_kind();
        let mut seen_lines = HashSet::new();
        for (row, notes) in self.iter_rows().filter_map(|row| Some((row, row.get_notes()?))) {
            let job = format!("{}, {}", row.get_model(), row.task.job.format_query());
            for ((_, listed), (kind, lines)) in groups.iter_mut().zip(notes.group_by_kind()) {
                let lines = lines.iter().map(|line| match kind {
                    "warning" => format!("{kind}: {line}"),
                    _ => format!("{kind}: {line} ({job})"),
                });
                listed.extend(lines.filter(|line| seen_lines.insert(line.clone())));
            }
        }
        let mut text = String::new();
        for (kind, mut lines) in groups {
            if lines.len() > MAX_NOTES_LISTED {
                let omitted_count = lines.split_off(MAX_NOTES_LISTED).len();
                lines.push(format!("{kind}: {omitted_count} more are in the reports"));
            }
            text.extend(lines.iter().map(|line| sanitize_line(line) + "\n"));
        }
        if text.is_empty() { text } else { text + "\n" }
    }
}
