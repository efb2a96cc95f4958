//! The report of a batch as JSON.

use serde_json::json;

use super::BatchReport;
use crate::jobs::batch::row::{JobRow, JobState};
use crate::jobs::batch::shard::JobShard;
use crate::jobs::{JobStatus, VERSION};

impl BatchReport<'_> {
    pub fn format_json(&self) -> String {
        let job = |row: JobRow| {
            let (job, result) = (&row.task.job, row.get_result());
            let notes = row.get_notes().cloned().unwrap_or_default();
            let defines = job.case.model_spec.defines.iter().cloned();
            json!({
                "id": row.task.id,
                "status": row.get_status().as_str(),
                "model": row.get_model(),
                "question": job.format_query(),
                "defines": serde_json::Value::from_iter(defines),
                "arguments": job.case.list_arguments(job.list_search_arguments()),
                "expected": job.get_expected_verdict(),
                "verdict": row.get_verdict_name(),
                "states": result.and_then(|result| result.states),
                "transitions": result.and_then(|result| result.transitions),
                "seconds": result.map(|result| result.seconds),
                "peak_bytes": result.and_then(|result| result.peak_bytes),
                "finished": row.state.get_entry().map(|entry| &entry.finished_at),
                "from_journal": matches!(row.state, JobState::Recorded(_)),
                "trail": row.find_trail("trail", self.directory),
                "detail": row.get_detail(),
                "warnings": notes.warnings,
                "notes": notes.notes,
                "vacuity_notes": notes.vacuity_notes,
                "unreached": notes.unreached,
            })
        };
        let counts =
            JobStatus::WORST_FIRST.map(|status| (status.as_str(), self.count_jobs(status)));
        let report = json!({
            "format": "lariat-batch",
            "version": 1,
            "lariat": VERSION,
            "build": crate::get_build_id(),
            "title": self.title,
            "shard": self.shard.map(|JobShard { index, count }| [index, count]),
            "status": self.get_status().as_str(),
            "counts": serde_json::Value::from_iter(counts),
            "jobs": self.iter_rows().map(job).collect::<Vec<_>>(),
        });
        format!("{report}\n")
    }
}
