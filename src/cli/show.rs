//! `lariat show`: prints a model in another format.

use lariat::export::{self, ExportFormat, ExportRequest};
use lariat::report::{ReportContext, control_flow};

use super::model::ModelArgs;
use super::{CliStatus, report_diagnostic, report_error};

#[derive(clap::Args)]
pub struct ShowArgs {
    #[command(flatten)]
    model: ModelArgs,
    /// The output format
    #[arg(long = "as", value_name = "FORM", default_value = "kripke")]
    form: ExportFormat,
    /// With `--as dot`, draw the control-flow graph of each process instead of the state graph
    #[arg(long, conflicts_with_all = ["unreachable", "formulas"])]
    control_flow: bool,
    /// Include unreachable states in a graph
    #[arg(long, visible_alias = "all")]
    unreachable: bool,
    /// In a graph, also label the states with the propositions of this formula
    #[arg(long = "ltl", value_name = "FORMULA", allow_hyphen_values = true)]
    formulas: Vec<String>,
    /// The maximum number of states in a graph
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_states: usize,
}

pub fn run_show(args: &ShowArgs) -> Result<CliStatus, CliStatus> {
    if args.control_flow && args.form != ExportFormat::Dot {
        return Err(report_error("--control-flow needs `--as dot`", CliStatus::BadInput));
    } else if args.control_flow {
        let (model, sources) = args.model.load_model(&[], Vec::new())?;
        return super::print_report(
            &control_flow::format_dot(ReportContext { model: &model, sources: &sources }),
            CliStatus::Holds,
        );
    }
    let request = ExportRequest {
        form: args.form,
        unreachable: args.unreachable,
        max_states: args.max_states,
    };
    let (exported, _) = args.model.read_model_with(
        &args.formulas,
        Vec::new(),
        |language, path, bytes, options| {
            export::export_model(language, path, bytes, options, request)
        },
    )?;
    exported
        .diagnostics
        .iter()
        .for_each(|diagnostic| report_diagnostic(diagnostic, &exported.sources));
    super::print_report(&exported.text.ok_or(CliStatus::BadInput)?, CliStatus::Holds)
}
