//! `lariat batch`: runs many checks unattended.

use std::num::NonZero;
use std::path::PathBuf;

use lariat::diagnostics::{Diagnostic, Sources};
use lariat::jobs::batch::{BatchRunner, JobShard};
use lariat::jobs::{RunnerContext, parse_memory};

use super::job_runner::{
    JobRunner, PeriodicReportWriter, check_outputs, print_progress, read_source_file,
    to_cli_status, write_reports,
};
use super::{CliStatus, print_report, report_diagnostic, report_error, report_input_error};

#[derive(clap::Args)]
pub struct BatchArgs {
    /// The job file, in TOML
    jobs: PathBuf,
    /// The directory for the journal, the trails and the reports [default: JOBS.out]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The core limit of all jobs together [default: the cores that the process may use]
    #[arg(long, value_name = "N")]
    cores: Option<NonZero<u16>>,
    /// The memory limit of all jobs together [default: 90% of free memory]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<usize>,
    /// Run only every Nth job, from the Ith on; I is from 1 to N
    #[arg(long, value_name = "I/N")]
    shard: Option<JobShard>,
    /// Run no job, and report on the shards in the output directory and in these directories
    #[arg(long, value_name = "DIR", num_args = 0.., conflicts_with_all = ["shard", "rerun"])]
    merge: Option<Vec<PathBuf>>,
    /// Run every job from the start, ignoring the journal and the checkpoints
    #[arg(long)]
    rerun: bool,
    /// Fail each job that has a warning or a vacuity note
    #[arg(long)]
    deny_warnings: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run_batch(args: &BatchArgs) -> Result<CliStatus, CliStatus> {
    let mut sources = Sources::default();
    let (file, runner) = (read_source_file(&args.jobs, &mut sources)?, JobRunner::new()?);
    let report_rejection = |error: Diagnostic| report_input_error(&error, &sources);
    let default_context = runner.create_context();
    let cores = args.cores.map_or(default_context.cores, |cores| cores.get().into());
    let context = RunnerContext {
        cores,
        memory: args.memory.unwrap_or(default_context.memory),
        ..default_context
    };
    let mut batch = BatchRunner::open_batch(
        &sources,
        file,
        args.output.clone(),
        args.shard,
        args.deny_warnings,
        context,
    )
    .map_err(report_rejection)?
    .ok_or_else(|| report_error("interrupted before any job ran", CliStatus::Incomplete))?;
    let input_paths = [batch.list_input_paths(), vec![args.jobs.clone()]].concat();
    check_outputs(&batch.list_output_paths(), &input_paths)?;
    args.merge
        .iter()
        .flatten()
        .try_for_each(|directory| batch.merge_results(directory))
        .map_err(report_rejection)?;
    batch.warnings.iter().for_each(|warning| report_diagnostic(warning, &sources));
    batch.reset_reports().map_err(report_rejection)?;
    let mut journal_result = Ok(());
    if args.merge.is_none() {
        let pending_count = batch.discard_outdated_results(args.rerun).map_err(report_rejection)?;
        let (mut writer, mut finished_count) =
            (PeriodicReportWriter::write_initial_reports(batch.create_report().render_files())?, 0);
        journal_result = batch.run_jobs(|line, report| {
            finished_count += 1;
            print_progress(&format!("[{finished_count}/{pending_count}] {line}"));
            writer.write_reports_if_due(|| write_reports(report.render_files()));
        });
    }
    let report = batch.create_report();
    let write_result =
        journal_result.map_err(report_rejection).and(write_reports(report.render_files()));
    let text = if args.json { report.format_json() } else { report.format_text() };
    write_result.and(print_report(&text, to_cli_status(report.get_status())))
}
