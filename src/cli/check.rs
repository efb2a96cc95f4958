//! `lariat check`: verifies properties.

use std::path::PathBuf;

use lariat::diagnostics::Diagnostic;
use lariat::ltl::{BuchiAutomaton, print};
use lariat::property::Property;
use lariat::report::{ReportContext, json, text};
use lariat::trace::trail::PropertySpec;
use lariat::verify::{self, PropertyOutcome, PropertyVerdict, SwarmOptions, VerifyOptions};

use super::input_files::{parse_automaton, read_file};
use super::model::ModelArgs;
use super::output_files::TraceOutputArgs;
use super::search::{LaunchArgs, SearchLauncher, deny_warnings, get_outcome_status};
use super::{CliStatus, report_diagnostic, report_error, report_input_error};

#[derive(clap::Args)]
#[command(
    after_help = "With no --property, --ltl, --witness or --automaton: safety, and every property that the model defines."
)]
pub struct CheckArgs {
    #[command(flatten)]
    model: ModelArgs,
    /// Check safety, assertions, deadlock, ltl:NAME, never, accept or progress
    #[arg(long = "property", value_name = "PROPERTY")]
    properties: Vec<String>,
    /// Check a formula over the model's names, such as '[] (request -> <> grant)'
    #[arg(long = "ltl", value_name = "FORMULA", allow_hyphen_values = true)]
    formulas: Vec<String>,
    /// Search for a path that satisfies this formula; exit 0 if one exists, and 1 if not
    #[arg(long = "witness", value_name = "FORMULA", allow_hyphen_values = true)]
    witnesses: Vec<String>,
    /// Check that this HOA automaton, which describes the negated property, accepts no run
    #[arg(long = "automaton", value_name = "FILE")]
    automata: Vec<PathBuf>,
    /// Assume weak fairness: every process that stays enabled eventually moves
    #[arg(long)]
    fair: bool,
    /// Disable all state-space reductions
    #[arg(long)]
    no_reduce: bool,
    /// Run many randomised partial searches, for a state space that exceeds memory; never reports
    /// `holds`
    #[arg(long, conflicts_with = "checkpoint")]
    swarm: bool,
    /// The first seed of the swarm; the seed of a counterexample reproduces it [default: random,
    /// and printed]
    #[arg(long, value_name = "N", requires = "swarm")]
    seed: Option<u64>,
    /// Exit 1 if there is a warning or a vacuity note
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    save: TraceOutputArgs,
}

pub fn run_check(args: &CheckArgs) -> Result<CliStatus, CliStatus> {
    args.launch.run_on_ranks(|launch| check_model(args, launch))
}

fn check_model(args: &CheckArgs, launch: &SearchLauncher) -> Result<CliStatus, CliStatus> {
    let formulas = [&args.formulas[..], &args.witnesses].concat();
    if args.save.is_requested() && args.properties.len() + formulas.len() + args.automata.len() > 1
    {
        return Err(report_error(
            "--trail and --html save one counterexample, so they need a single property",
            CliStatus::BadInput,
        ));
    }
    let automata: Vec<(BuchiAutomaton, Vec<String>)> = args
        .automata
        .iter()
        .map(|path| parse_automaton(path, &read_file(path)?))
        .collect::<Result<_, _>>()?;
    let model_args = args.model.adapt_to_checkpoint(launch.read_stored_run_key());
    let (model, sources, warnings) = model_args.load_with_warnings(
        &formulas,
        automata.iter().flat_map(|(_, atoms)| atoms.clone()).collect(),
    )?;
    if launch.is_root_rank() && args.save.is_requested() {
        args.save.check_paths(
            &[model_args.list_input_paths(&sources), args.automata.clone()].concat(),
        )?;
        if let Some(directory) = &args.launch.checkpoint {
            args.save.check_checkpoint_conflict(directory)?;
        }
    }
    let mut properties = Vec::new();
    for name in &args.properties {
        properties.extend(
            Property::find_properties_by_name(&model, name)
                .map_err(|error| report_input_error(&error, &sources))?,
        );
    }
    let (formulas_to_check, witness_formulas) =
        model.supplied_formulas.split_at(args.formulas.len());
    properties.extend(formulas_to_check.iter().cloned().map(Property::Formula));
    properties.extend(witness_formulas.iter().cloned().map(Property::create_witness));
    let mut given_propositions = model.supplied_propositions.iter().cloned();
    for (path, (automaton, atoms)) in args.automata.iter().zip(automata) {
        let propositions = given_propositions.by_ref().take(atoms.len()).collect();
        properties.push(Property::Automaton {
            name: path.display().to_string(),
            automaton,
            propositions,
        });
    }
    if properties.is_empty() {
        properties = Property::list_default_properties(&model);
    }
    let swarm = args.swarm.then_some(SwarmOptions { seed: args.seed });
    let options = [("--fair", args.fair), ("--no-reduce", args.no_reduce), ("--swarm", args.swarm)];
    let mut run_key = args.model.create_run_key(&sources, "check", &options);
    let property_specs: Vec<_> = properties
        .iter()
        .map(|property| create_property_spec(property, args.fair))
        .map(|property| (property.name, property.formula, property.automaton))
        .collect();
    run_key.insert("list of properties".into(), serde_json::json!(property_specs).to_string());
    let checked = launch.run_search(&run_key, |settings, observer| {
        let settings = VerifyOptions {
            uses_reduction: !args.no_reduce,
            is_fair: args.fair,
            swarm,
            ..settings
        };
        verify::verify_properties(&model, &properties, &settings, observer)
    })?;
    if !launch.is_root_rank() {
        return Ok(CliStatus::Holds);
    }
    let context = ReportContext { model: &model, sources: &sources };
    let mut exit_status = get_outcome_status(&properties, &checked.outcomes);
    if args.deny_warnings {
        exit_status = deny_warnings(exit_status, &warnings, &checked.outcomes);
    }
    let print_result = if args.launch.search.json {
        let report = json::create_check_report(context, &properties, &checked, &warnings);
        super::stream_report(exit_status, |output| json::write_report(output, &report))
    } else {
        super::print_report(&text::format_check_report(context, &properties, &checked), exit_status)
    };
    if args.save.is_requested() {
        save_counterexample(args, context, &properties, &checked.outcomes)?;
    }
    print_result
}

/// Saves the counterexample of the first violated element of `properties`.
fn save_counterexample(
    args: &CheckArgs,
    context: ReportContext,
    properties: &[Property],
    outcomes: &[PropertyOutcome],
) -> Result<(), CliStatus> {
    let mut violated =
        properties.iter().zip(outcomes).filter_map(|(property, outcome)| match &outcome.verdict {
            PropertyVerdict::Violated(counterexample) => Some((property, counterexample)),
            _ => None,
        });
    let print_warning =
        |text: &str| report_diagnostic(&Diagnostic::new_warning(None, text), context.sources);
    let Some((property, counterexample)) = violated.next() else {
        print_warning("there is no counterexample, so no file is written");
        return Ok(());
    };
    let spec = create_property_spec(property, args.fair);
    if violated.next().is_some() {
        print_warning(&format!(
            "only the counterexample to `{}` is saved; use --property to select another",
            spec.name
        ));
    }
    args.save.save_trace(context, args.model.to_origin(), (property, spec), counterexample)
}

/// Returns the description of `property` that trails and checkpoints store.
fn create_property_spec(property: &Property, fair: bool) -> PropertySpec {
    let mut spec = PropertySpec { name: property.get_name(), fair, ..PropertySpec::default() };
    match property {
        Property::Formula(formula) => spec.formula = Some(formula.name.clone()),
        Property::Witness(formula) => spec.formula = Some(format!("!({})", formula.name)),
        Property::Automaton { name, automaton, propositions } => {
            let atoms: Vec<String> =
                propositions.iter().map(|proposition| proposition.text.clone()).collect();
            spec.automaton = Some(print::format_hoa(automaton, &atoms, name));
        }
        _ => {}
    }
    spec
}
