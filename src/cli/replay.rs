//! `lariat replay`: replays a saved trail and prints it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use lariat::diagnostics::{Diagnostic, Sources};
use lariat::ir::IrModel;
use lariat::property::Property;
use lariat::report::listing::{
    self, TraceFilter, is_name_or_member, matches_process, sanitize_text,
};
use lariat::report::{ReportContext, TraceReport, describe_divergence, html, json};
use lariat::trace::trail::{Trail, TrailReadError, ViolationKind};
use lariat::trace::{ReplayResult, ViolationCause};
use serde::Serialize;

use super::input_files::parse_automaton;
use super::model::ModelArgs;
use super::{CliStatus, output_files, report_error, report_input_error};

#[derive(clap::Args)]
#[command(
    after_help = "The trail records its property and its -D and -I options; those given here are added.\n\
                  Exit status: 1 the violation is reproduced, 0 it no longer occurs, 2 replay diverges from the model."
)]
pub struct ReplayArgs {
    #[command(flatten)]
    model: ModelArgs,
    /// A file written by `check --trail` or `simulate --trail`
    trail: PathBuf,
    /// Show only the steps of this process: a name, a pid, or both as in 'user[1]'
    #[arg(long = "process", value_name = "PROCESS")]
    processes: Vec<String>,
    /// Show only the changes to this variable or channel
    #[arg(long = "variable", value_name = "NAME")]
    variables: Vec<String>,
    /// Save the trace as a self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the trace as one JSON object
    #[arg(long, conflicts_with_all = ["processes", "variables"])]
    json: bool,
}

#[derive(Serialize)]
struct ReplayJsonReport<'a> {
    property: String,
    verdict: &'a str,
    misfit: Option<&'a str>,
    counterexample: &'a TraceReport<'a>,
}

pub fn run_replay(args: &ReplayArgs) -> Result<CliStatus, CliStatus> {
    let file = File::open(&args.trail).map_err(TrailReadError::Io);
    let trail = file.and_then(Trail::read_stream).map_err(|error| {
        let verb = if matches!(error, TrailReadError::Io(_)) { "read" } else { "replay" };
        report_error(
            &format!("cannot {verb} {}: {error}", args.trail.display()),
            CliStatus::BadInput,
        )
    })?;
    let (model, sources, property) = load_trail_model(&args.model, &trail)?;
    if let Some(path) = &args.html {
        let mut inputs = args.model.with_origin(&trail.model).list_input_paths(&sources);
        inputs.push(args.trail.clone());
        output_files::check_output_path(path, &inputs)?;
    }
    let context = ReportContext { model: &model, sources: &sources };
    let ReplayResult { run, divergence: misfit } = trail.replay_on_model(&model, &property);
    let trace_report = TraceReport::new(context, &property, &run);
    let filter =
        TraceFilter { processes: args.processes.clone(), variables: args.variables.clone() };
    validate_filter(&filter, &model, &trace_report)
        .map_err(|error| report_input_error(&error, &sources))?;
    let misfit = misfit.map(|misfit| describe_divergence(context, &misfit));
    let (status, verdict, summary) = match (ViolationKind::from_cause(&run.cause), trail.violation)
    {
        _ if misfit.is_some() => (CliStatus::BadInput, "misfit", "replay diverges"),
        (None, None) => (CliStatus::Holds, "none", "no violation"),
        (None, Some(_)) => {
            (CliStatus::Holds, "gone", "every step replays, but the violation is gone")
        }
        (found, saved) if found == saved => (CliStatus::Violated, "violated", "violated"),
        _ => (
            CliStatus::Violated,
            "violated",
            "violated, but with a different cause than the saved one",
        ),
    };
    super::stream_report(status, |output| {
        if args.json {
            let (property, misfit) = (property.get_name(), misfit.as_deref());
            let report =
                ReplayJsonReport { property, verdict, misfit, counterexample: &trace_report };
            return json::write_report(output, &report);
        }
        let formula = property
            .get_formula()
            .map(|formula| format!("  formula: {}", formula.format_formula()));
        let ending = listing::format_summary(&trace_report.summary).into_iter();
        let mut lines = (formula.into_iter().chain(listing::format_steps(&trace_report, &filter)))
            .chain(ending.filter(|_| run.cause != ViolationCause::NoViolation))
            .chain([format!("{}: {summary}", property.get_name())]);
        lines.try_for_each(|line| writeln!(output, "{}", sanitize_text(&line)))
    })?;
    if let Some(path) = &args.html {
        let name = args.model.get_path().display().to_string();
        output_files::write_file(path, |output| {
            html::write_page(output, context, &name, &property, &run, misfit.as_deref())
        })?;
    }
    Ok(misfit.map_or(status, |message| report_error(&message, status)))
}

/// Loads the model with the options that `trail` records. Returns it with its sources and the
/// property of the trail.
fn load_trail_model(
    args: &ModelArgs,
    trail: &Trail,
) -> Result<(IrModel, Sources, Property), CliStatus> {
    let spec = &trail.property;
    let read = |text: &String| parse_automaton(Path::new(&spec.name), text.as_bytes());
    let (automaton, atoms) = spec.automaton.as_ref().map(read).transpose()?.unzip();
    let (model, sources) = args
        .with_origin(&trail.model)
        .load_model(spec.formula.as_slice(), atoms.unwrap_or_default())?;
    let (name, propositions) = (spec.name.clone(), model.supplied_propositions.clone());
    let property = match (automaton, model.supplied_formulas.first()) {
        (Some(automaton), _) => Property::Automaton { name, automaton, propositions },
        (None, Some(formula)) => Property::Formula(formula.clone()),
        (None, None) => Property::find_properties_by_name(&model, &name)
            .map_err(|error| report_input_error(&error, &sources))?
            .remove(0),
    };
    Ok((model, sources, property))
}

/// Returns an error if `filter` names an unknown process or variable, which would silently hide
/// every line.
fn validate_filter(
    filter: &TraceFilter,
    model: &IrModel,
    trace_report: &TraceReport,
) -> Result<(), Diagnostic> {
    let list_process_types =
        || model.process_types.iter().map(|process_type| process_type.name.as_str());
    let is_known = |name: &str| {
        list_process_types().any(|type_name| matches_process(type_name, name))
            || trace_report.iter_lines().any(|line| matches_process(&line.process, name))
    };
    if let Some(name) = filter.processes.iter().find(|name| !is_known(name)) {
        return Err(Diagnostic::new_error(
            None,
            format!("no process `{name}` moves in this trail"),
        )
        .with_suggestion(name, list_process_types()));
    }
    let channels = model
        .process_types
        .iter()
        .flat_map(|process_type| &process_type.channels)
        .chain(&model.channels);
    let names = model
        .variables
        .iter()
        .map(|variable| &variable.name)
        .chain(channels.map(|channel| &channel.name));
    let strip_indices = |name: &String| {
        name.split('[').map(|part| part.rsplit(']').next().unwrap_or(part)).collect::<String>()
    };
    let declared_names: Vec<String> = names.map(strip_indices).collect();
    match filter.variables.iter().find(|name| {
        !declared_names.iter().any(|declared| is_name_or_member(declared, &strip_indices(name)))
    }) {
        Some(name) => {
            let error = Diagnostic::new_error(
                None,
                format!("the model has no variable or channel `{name}`"),
            );
            Err(error.with_suggestion(name, declared_names.iter().map(String::as_str)))
        }
        None => Ok(()),
    }
}
