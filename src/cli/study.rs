//! `lariat study`: compares settings and tools.

use std::num::NonZero;
use std::path::PathBuf;

use lariat::diagnostics::{Diagnostic, Sources};
use lariat::jobs::JobStatus;
use lariat::jobs::study::{StudyOverrides, StudyRunner};

use super::job_runner::{
    JobRunner, PeriodicReportWriter, check_outputs, print_progress, read_source_file,
    to_cli_status, write_reports,
};
use super::{CliStatus, print_report, report_error, report_input_error};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 all agree, 1 the tools disagree, 2 invalid input, 3 a run is \
                        incomplete, 4 a tool crashed."
)]
pub struct StudyArgs {
    /// The study files, in TOML; they run sequentially
    #[arg(required = true, value_name = "STUDY")]
    studies: Vec<PathBuf>,
    /// The directory for the tables and plots [default: STUDY.out]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The number of runs of each tool on each case; overrides `repeats` in the file
    #[arg(long, value_name = "N")]
    repeats: Option<NonZero<u16>>,
    /// Run only the cases whose group, name or model contains this text
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
}

pub fn run_study(args: &StudyArgs) -> Result<CliStatus, CliStatus> {
    let mut sources = Sources::default();
    let files: Vec<_> = args
        .studies
        .iter()
        .map(|path| read_source_file(path, &mut sources))
        .collect::<Result<_, _>>()?;
    let (runner, report_rejection) =
        (JobRunner::new()?, |error: Diagnostic| report_input_error(&error, &sources));
    let repeats = args.repeats.map(|repeats| repeats.get().into());
    let overrides =
        StudyOverrides { output: args.output.clone(), repeats, only: args.only.clone() };
    let mut studies: Vec<StudyRunner> = Vec::new();
    for file in files {
        let study = StudyRunner::open_study(&sources, file, &overrides, runner.create_context())
            .map_err(report_rejection)?;
        if studies.iter().any(|other| other.get_output_directory() == study.get_output_directory())
        {
            let message =
                format!("two studies would write to {}", study.get_output_directory().display());
            return Err(report_error(&message, CliStatus::BadInput));
        }
        studies.push(study);
    }
    let input_paths = studies.iter().flat_map(StudyRunner::get_input_paths).chain(&args.studies);
    let input_paths = Vec::from_iter(input_paths.cloned());
    for study in studies.iter().filter(|study| study.get_output_directory().is_dir()) {
        check_outputs(&study.list_output_paths(), &input_paths)?;
    }
    let mut worst_status = JobStatus::Passed;
    for mut study in studies {
        if runner.is_stopped() {
            return Ok(to_cli_status(worst_status.max(JobStatus::Unfinished)));
        }
        study.prepare_output().map_err(report_rejection)?;
        let mut writer = PeriodicReportWriter::write_initial_reports(
            study.aggregate_results().list_report_files(),
        )?;
        study.run_rounds(|line, study| {
            print_progress(line);
            writer.write_reports_if_due(|| {
                write_reports(study.aggregate_results().list_report_files())
            });
        });
        let results = study.aggregate_results();
        worst_status = worst_status.max(results.get_status());
        write_reports(results.list_report_files())
            .and(print_report(&results.format_text(), CliStatus::Holds))?;
    }
    Ok(to_cli_status(worst_status))
}
