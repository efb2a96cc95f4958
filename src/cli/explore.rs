//! `lariat explore`: counts the reachable states.

use lariat::property::Property;
use lariat::report::{ReportContext, json, text};
use lariat::verify::{self, VerifyOptions};

use super::CliStatus;
use super::model::ModelArgs;
use super::search::{LaunchArgs, SearchLauncher, get_outcome_status};

#[derive(clap::Args)]
pub struct ExploreArgs {
    #[command(flatten)]
    model: ModelArgs,
    /// Apply the reductions that `check --property safety` would
    #[arg(long, overrides_with = "no_reduce")]
    reduce: bool,
    /// Count every state, which is the default
    #[arg(long)]
    no_reduce: bool,
    #[command(flatten)]
    launch: LaunchArgs,
}

pub fn run_explore(args: &ExploreArgs) -> Result<CliStatus, CliStatus> {
    args.launch.run_on_ranks(|launch| explore_model(args, launch))
}

fn explore_model(args: &ExploreArgs, launch: &SearchLauncher) -> Result<CliStatus, CliStatus> {
    let model_args = args.model.adapt_to_checkpoint(launch.read_stored_run_key());
    let (model, sources, warnings) = model_args.load_with_warnings(&[], Vec::new())?;
    let run_key = args.model.create_run_key(&sources, "explore", &[("--reduce", args.reduce)]);
    let outcome = launch.run_search(&run_key, |settings, observer| {
        verify::explore_model(
            &model,
            &VerifyOptions { uses_reduction: args.reduce, ..settings },
            observer,
        )
    })?;
    if !launch.is_root_rank() {
        return Ok(CliStatus::Holds);
    }
    let context = ReportContext { model: &model, sources: &sources };
    let exit_status = get_outcome_status(&[Property::Safety], std::slice::from_ref(&outcome));
    if args.launch.search.json {
        let report = json::create_explore_report(context, &outcome, &warnings);
        super::stream_report(exit_status, |output| json::write_report(output, &report))
    } else {
        super::print_report(&text::format_explore_report(context, &outcome), exit_status)
    }
}
