//! The JSON report.

use serde::Serialize;
use serde_json::{Value, json};

use super::{ReportContext, TraceReport, format_formula, format_note, get_verdict_name};
use crate::property::Property;
use crate::reduce::ReductionStatus;
use crate::search::Stop;
use crate::trace::ViolationCause;
use crate::verify::{PropertyOutcome, PropertyVerdict, VerificationResults};

/// The fields of one result. The counterexample is streamed, so it is not part of the [`Value`].
#[derive(Serialize)]
struct ResultObject<'a> {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    counterexample: Option<TraceReport<'a>>,
}

#[derive(Serialize)]
struct CheckReport<'a> {
    #[serde(flatten)]
    fields: Value,
    results: Vec<ResultObject<'a>>,
}

fn attach_counterexample<'a>(
    fields: Value,
    context: ReportContext<'a>,
    property: &'a Property,
    outcome: &'a PropertyOutcome,
) -> ResultObject<'a> {
    let counterexample = match &outcome.verdict {
        PropertyVerdict::Violated(run) => Some(TraceReport::new(context, property, run)),
        _ => None,
    };
    ResultObject { fields, counterexample }
}

fn serialize_reduction(usage: &ReductionStatus) -> Value {
    json!({"technique": usage.technique.get_name(), "ran": usage.skip_reason.is_none(), "why_not": usage.skip_reason})
}

fn serialize_outcome(outcome: &PropertyOutcome) -> Value {
    let mut object = json!({
        "states": outcome.statistics.state_count,
        "transitions": outcome.statistics.transition_count,
        "depth": outcome.statistics.depth,
        "seconds": outcome.duration.as_secs_f64(),
        "storage": outcome.statistics.storage,
    "reductions": outcome.reductions.iter().map(serialize_reduction).collect::<Vec<_>>(),
    });
    match &outcome.verdict {
        PropertyVerdict::Holds => {}
        PropertyVerdict::Violated(counterexample) => {
            object["run_time_error"] = json!(matches!(
                counterexample.cause,
                ViolationCause::RunTimeError(_)
                    | ViolationCause::ConditionError(..)
                    | ViolationCause::PropositionError(_)
            ));
        }
        PropertyVerdict::Incomplete(stop) => {
            object["stopped"] = json!(stop.to_string());
            object["interrupted"] = json!(*stop == Stop::Interrupted);
        }
    }
    if let Some(states) = outcome.statistics.resumed_from {
        object["resumed_from"] = json!(states);
    }
    if !outcome.statistics.partitions.is_empty() {
        let rank = |&(states, bytes)| json!({"states": states, "bytes_sent": bytes});
        object["ranks"] = outcome.statistics.partitions.iter().map(rank).collect();
    }
    super::swarm::add_swarm_json_fields(outcome, &mut object);
    object
}

pub fn create_explore_report<'a>(
    context: ReportContext<'a>,
    explore_outcome: &'a PropertyOutcome,
    warnings: &[String],
) -> impl Serialize + use<'a> {
    let mut object = serialize_outcome(explore_outcome);
    object["complete"] = json!(matches!(explore_outcome.verdict, PropertyVerdict::Holds));
    object["warnings"] = json!(warnings);
    attach_counterexample(object, context, &Property::Safety, explore_outcome)
}

pub fn create_check_report<'a>(
    context: ReportContext<'a>,
    properties: &'a [Property],
    checked: &'a VerificationResults,
    warnings: &[String],
) -> impl Serialize + use<'a> {
    let result = |(property, result): (&'a Property, &'a PropertyOutcome)| {
        let mut object = serialize_outcome(result);
        object["property"] = json!(property.get_name());
        object["verdict"] = json!(match result.verdict.get_witness_answer(property) {
            Some(true) => "found",
            Some(false) => "none",
            None => get_verdict_name(&result.verdict),
        });
        object["notes"] = json!(result.notes.iter().map(format_note).collect::<Vec<_>>());
        let vacuity_remarks = result.notes.iter().filter(|remark| remark.is_vacuity());
        object["vacuity_notes"] = vacuity_remarks.map(format_note).collect();
        if let Some(formula) = format_formula(property) {
            object["formula"] = json!(formula);
        }
        attach_counterexample(object, context, property, result)
    };
    let statement = |&id| {
        let (file, line) = context.get_file_and_line(id);
        json!({"file": file, "line": line, "statement": context.model[id].text})
    };
    let fields = json!({
        "warnings": warnings,
        "unreached": checked.unreached_statements.as_ref().map(|statements| statements.iter().map(statement).collect::<Vec<_>>()),
    });
    CheckReport { fields, results: properties.iter().zip(&checked.outcomes).map(result).collect() }
}

/// Writes `report` to `output` as one line of JSON.
pub fn write_report(
    mut output: impl std::io::Write,
    report: &impl Serialize,
) -> std::io::Result<()> {
    serde_json::to_writer(&mut output, report)?;
    writeln!(output)
}
