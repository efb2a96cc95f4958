//! The report of a batch as HTML, sorted by decreasing severity. The template escapes all text.

use std::cmp::Reverse;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{BatchReport, format_statistics};
use crate::jobs::VERSION;
use crate::jobs::batch::row::JobRow;
use crate::jobs::table::sanitize_text;

const STYLE: &str = "
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 90rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25rem .6rem; border-bottom: 1px solid #8884 }
.text { overflow-wrap: anywhere }
.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
p[class] { padding: .6rem; font-size: 1.15rem; font-weight: 600 }
pre { white-space: pre-wrap; font-size: 13px }
.passed { background: #2a23 } .unfinished { background: #fa05 }
.failed, .crashed, .rejected { background: #e225 }
";

pub fn format_page(report: &BatchReport) -> String {
    let mut rows: Vec<JobRow> = report.iter_rows().collect();
    rows.sort_by_key(|row| Reverse((row.get_status(), row.has_warnings())));
    let last =
        rows.iter().filter_map(|row| row.state.get_entry()).map(|entry| &entry.finished_at).max();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { (report.get_status().as_str()) ": " (report.title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (report.title) }
                p class=(report.get_status().as_str()) { (report.format_summary()) }
                table {
                    tr {
                        @for name in ["Status", "Model", "Question", "Verdict"] { th { (name) } }
                        @for name in ["States", "Seconds", "Memory"] { th.figure { (name) } }
                        th { "Counterexample" }
                    }
                    @for &row in &rows { (format_row(report, row)) "\n" }
                }
                p {
                    "lariat " (VERSION) "."
                    @if let Some(last) = last { (format!(" The last job ended at {last:.19}Z.")) }
                }
            }
        }
    };
    sanitize_text(&page.into_string()) + "\n"
}

fn format_row(report: &BatchReport, row: JobRow) -> Markup {
    html! {
        tr {
            td class=(row.get_status().as_str()) { (row.get_status().as_str()) }
            td.text { (row.get_model()) }
            td.text { (row.task.job.format_query()) }
            td.text {
                @if row.get_detail().contains('\n') {
                    details { summary { (row.format_outcome()) } pre { (row.get_detail()) } }
                } @else { (row.format_outcome()) }
                @let notes = row.list_note_lines();
                @if !notes.is_empty() {
                    details open[row.has_warnings()] {
                        summary { "notes: " (notes.len()) }
                        pre { (notes.join("\n")) }
                    }
                }
            }
            @for figure in format_statistics(row) { td.figure { (figure) } }
            td {
                @for (kind, name) in [("html", "page"), ("trail", "trail")] {
                    @if let Some(path) = row.find_trail(kind, report.directory) { a href=(path) { (name) } " " }
                }
            }
        }
    }
}
