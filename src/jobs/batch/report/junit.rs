//! The report of a batch as JUnit XML.
//!
//! An unfinished job is an `error`, never `skipped`: CI servers show skipped tests as a success.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::BatchReport;
use crate::jobs::JobStatus;
use crate::jobs::batch::row::JobRow;
use crate::jobs::table::{sanitize_line, sanitize_text};

pub fn format_document(report: &BatchReport) -> String {
    let mut writer = Writer::new_with_indent(Vec::new(), b' ', 2);
    write_suites(&mut writer, report).expect("writing to a Vec cannot fail");
    String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
}

fn get_seconds(row: JobRow) -> f64 {
    row.get_result().map_or(0.0, |result| result.seconds)
}

fn write_suites(writer: &mut Writer<Vec<u8>>, report: &BatchReport) -> io::Result<()> {
    let (tests, failures) = (report.iter_rows().count(), report.count_jobs(JobStatus::Failed));
    let totals = [
        ("name", sanitize_line(report.title)),
        ("tests", tests.to_string()),
        ("failures", failures.to_string()),
        ("errors", (tests - failures - report.count_jobs(JobStatus::Passed)).to_string()),
        ("time", format!("{:.3}", report.iter_rows().map(get_seconds).sum::<f64>())),
    ];
    let totals = || totals.iter().map(|(name, value)| (*name, value.as_str()));
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").with_attributes(totals()).write_inner_content(
        |writer| {
            let suite = writer.create_element("testsuite").with_attributes(totals());
            suite.write_inner_content(|writer| {
                report.iter_rows().try_for_each(|row| write_test_case(writer, report, row))
            })?;
            Ok(())
        },
    )?;
    Ok(())
}

fn write_test_case(
    writer: &mut Writer<Vec<u8>>,
    report: &BatchReport,
    row: JobRow,
) -> io::Result<()> {
    let case = writer.create_element("testcase").with_attributes([
        ("classname", sanitize_line(row.get_model()).as_str()),
        ("name", &sanitize_line(&row.task.job.format_query())),
        ("time", &format!("{:.3}", get_seconds(row))),
    ]);
    let problem_tag = match row.get_status() {
        JobStatus::Passed => None,
        JobStatus::Failed => Some("failure"),
        JobStatus::Unfinished | JobStatus::Rejected | JobStatus::Crashed => Some("error"),
    };
    let notes = sanitize_text(&row.list_note_lines().join("\n"));
    if problem_tag.is_none() && notes.is_empty() {
        return case.write_empty().map(drop);
    }
    let trail = row.find_trail("trail", report.directory).map(|trail| format!("\ntrail: {trail}"));
    let text = sanitize_text(&format!("{}{}", row.get_detail(), trail.unwrap_or_default()));
    let attributes =
        [("type", row.get_verdict_name()), ("message", &sanitize_line(&row.format_outcome()))];
    case.write_inner_content(|writer| {
        if let Some(tag) = problem_tag {
            let problem = writer.create_element(tag).with_attributes(attributes);
            problem.write_text_content(BytesText::new(&text))?;
        }
        if !notes.is_empty() {
            writer.create_element("system-out").write_text_content(BytesText::new(&notes))?;
        }
        Ok(())
    })
    .map(drop)
}
