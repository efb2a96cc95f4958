//! The report of a batch as CSV.

use super::BatchReport;
use crate::jobs::table::{ReportTable, format_optional};
use crate::jobs::{JobNotes, JobResult};

impl BatchReport<'_> {
    pub(super) fn format_csv(&self) -> String {
        let header = "status,model,question,expected,verdict,states,transitions,seconds,\
                      peak_bytes,finished,trail,detail,warnings,vacuity_notes,notes,unreached";
        let mut table = ReportTable::new(&Vec::from_iter(header.split(',')), 0..0);
        table.rows.extend(self.iter_rows().map(|row| {
            let result = row.get_result();
            let notes = row.get_notes().unwrap_or(&JobNotes::default()).group_by_kind();
            let mut cells = vec![
                row.get_status().as_str().into(),
                row.get_model().into(),
                row.task.job.format_query(),
                row.task.job.get_expected_verdict().as_str().into(),
                row.get_verdict_name().into(),
                format_optional(result.and_then(|result| result.states)),
                format_optional(result.and_then(|result| result.transitions)),
                format_optional(result.map(|result| format!("{:.3}", result.seconds))),
                format_optional(result.and_then(|result| result.peak_bytes)),
                format_optional(row.state.get_entry().map(|entry| &entry.finished_at)),
                format_optional(row.find_trail("trail", self.directory)),
                result.map_or(row.get_detail(), JobResult::summarize_detail).into(),
            ];
            cells.extend(notes.map(|(_, lines)| lines.join(" | ")));
            cells
        }));
        table.format_csv()
    }
}
