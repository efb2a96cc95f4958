//! The plain-text report.

use indicatif::HumanCount;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use super::listing::{self, sanitize_text, truncate_text};
use super::{
    ReportContext, TraceReport, format_formula, format_note, format_stop_reason, get_verdict_name,
    unreached,
};
use crate::property::Property;
use crate::reduce::ReductionStatus;
use crate::search::Stop;
use crate::verify::{PropertyOutcome, PropertyVerdict, VerificationResults};

/// Returns the lines of a table of `rows`, with the `numeric_columns` aligned right.
fn format_table(rows: Vec<Vec<String>>, numeric_columns: std::ops::Range<usize>) -> Vec<String> {
    let mut table = Builder::from(
        rows.iter()
            .map(|row| row.iter().map(|cell| sanitize_text(cell)).collect())
            .collect::<Vec<Vec<String>>>(),
    )
    .build();
    table.with(Style::empty()).modify(Columns::new(numeric_columns), Alignment::right());
    table.to_string().lines().map(|line| line.trim_end().to_string()).collect()
}

/// Returns the detail lines of `outcome`: its counterexample or stop reason, and its notes.
fn format_details(
    context: ReportContext,
    property: &Property,
    outcome: &PropertyOutcome,
) -> Vec<String> {
    let mut lines = match &outcome.verdict {
        PropertyVerdict::Holds => Vec::new(),
        PropertyVerdict::Violated(counterexample) => {
            listing::format_abridged_trace(&TraceReport::new(context, property, counterexample))
        }
        PropertyVerdict::Incomplete(_) if outcome.swarm.is_some() => Vec::new(),
        PropertyVerdict::Incomplete(stop) => {
            let advice = match stop {
                Stop::Memory => {
                    "; increase --memory, reduce the model's parameters, or use --swarm for a partial search"
                }
                Stop::Time => "; increase --time or --threads, or use --checkpoint to resume later",
                Stop::Interrupted => "; with --checkpoint, the same command resumes the search",
                Stop::Overflow => "",
            };
            let [states, depth] = [outcome.statistics.state_count, outcome.statistics.depth]
                .map(|count| HumanCount(count as u64));
            let reason = format_stop_reason(*stop, outcome.limits);
            let summary = match outcome.statistics.state_count {
                0 => format!("  {reason} before the search started{advice}"),
                _ => format!("  {reason} after {states} states{advice}"),
            };
            let coverage = (outcome.statistics.depth > 0)
                .then(|| format!("  every state at a depth below {depth} was expanded"));
            [summary].into_iter().chain(coverage).collect()
        }
    };
    let resumed = outcome.statistics.resumed_from.map(|states| HumanCount(states as u64));
    lines.extend(resumed.map(|states| format!("  resumed from a checkpoint of {states} states")));
    lines.extend(super::swarm::format_swarm_lines(outcome));
    lines.extend(outcome.notes.iter().map(|remark| format!("  note: {}", format_note(remark))));
    lines
}

fn format_statistics(outcome: &PropertyOutcome) -> [String; 3] {
    let count = |number: usize| HumanCount(number as u64).to_string();
    [
        count(outcome.statistics.state_count),
        count(outcome.statistics.transition_count),
        format!("{:.2}", outcome.duration.as_secs_f64()),
    ]
}

pub fn format_explore_report(context: ReportContext, outcome: &PropertyOutcome) -> String {
    let [states, transitions, seconds] = format_statistics(outcome);
    let prefix =
        if matches!(outcome.verdict, PropertyVerdict::Holds) { "" } else { "incomplete: " };
    let mut lines = format_details(context, &Property::Safety, outcome);
    lines.extend(
        format_reductions(&outcome.reductions)
            .map(|description| format!("reductions: {description}")),
    );
    lines.push(format!("{prefix}{states} states, {transitions} transitions, {seconds} s"));
    sanitize_text(&(lines.join("\n") + "\n"))
}

/// Returns a phrase that lists the applied reductions, and the reason for each that was skipped.
fn format_reductions(usages: &[ReductionStatus]) -> Option<String> {
    let mut groups: Vec<(Option<&str>, Vec<&str>)> = vec![(None, Vec::new())];
    for usage in usages {
        match groups.iter_mut().find(|group| group.0 == usage.skip_reason.as_deref()) {
            Some(group) => group.1.push(usage.technique.get_name()),
            None => groups.push((usage.skip_reason.as_deref(), vec![usage.technique.get_name()])),
        }
    }
    let phrase = |(reason, names): &(Option<&str>, Vec<&str>)| match reason {
        None => names.join(", "),
        Some(reason) => format!("no {} ({reason})", names.join(" or ")),
    };
    let phrases: Vec<String> =
        groups.iter().filter(|group| !group.1.is_empty()).map(phrase).collect();
    (!phrases.is_empty()).then(|| phrases.join("; "))
}

/// Returns a section with one line for each distinct set of reductions and the properties that used
/// it.
fn format_reductions_by_property(
    properties: &[Property],
    outcomes: &[PropertyOutcome],
) -> Option<String> {
    let mut lines: Vec<(String, Vec<String>)> = Vec::new();
    for (property, outcome) in properties.iter().zip(outcomes) {
        let (description, name) =
            (format_reductions(&outcome.reductions)?, truncate_text(&property.get_name()));
        match lines.iter_mut().find(|line| line.0 == description) {
            Some(line) => line.1.push(name),
            None => lines.push((description, vec![name])),
        }
    }
    let lines: Vec<String> = lines
        .iter()
        .map(|(description, names)| format!("  {}: {description}", names.join(", ")))
        .collect();
    Some(format!("reductions\n{}", lines.join("\n")))
}

/// Returns the report of `check`: the details of each property, followed by a summary table.
pub fn format_check_report(
    context: ReportContext,
    properties: &[Property],
    checked: &VerificationResults,
) -> String {
    let mut sections = Vec::new();
    let mut rows = vec![
        ["property", "verdict", "states", "transitions", "seconds"].map(String::from).to_vec(),
    ];
    for (property, outcome) in properties.iter().zip(&checked.outcomes) {
        let verdict = match outcome.verdict.get_witness_answer(property) {
            Some(true) => "path found",
            Some(false) => "no such path",
            None => get_verdict_name(&outcome.verdict),
        };
        let mut lines =
            Vec::from_iter(format_formula(property).map(|formula| format!("  formula: {formula}")));
        lines.extend(format_details(context, property, outcome));
        if !lines.is_empty() {
            sections.push(format!("{}: {verdict}\n{}", property.get_name(), lines.join("\n")));
        }
        rows.push(
            [truncate_text(&property.get_name()), verdict.into()]
                .into_iter()
                .chain(format_statistics(outcome))
                .collect(),
        );
    }
    let statements =
        checked.unreached_statements.as_ref().filter(|statements| !statements.is_empty());
    sections.extend(statements.map(|statements| unreached::format_unreached(context, statements)));
    sections.extend(format_reductions_by_property(properties, &checked.outcomes));
    sections.push(format_table(rows, 2..5).join("\n"));
    sanitize_text(&(sections.join("\n\n") + "\n"))
}
