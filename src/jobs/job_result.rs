//! The result of one run of a model checker, and its parser for `lariat --json`.

use std::io::{self, BufReader};
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::case::JobCase;
use super::limits::JobLimits;
use super::measure::run_measured_command;
use super::notes::{JobNotes, UnreachedStatement};
use super::process::{ProcessExit, ProcessOutput};
use super::{JobVerdict, RunnerContext};

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct JobResult {
    pub verdict: JobVerdict,
    pub states: Option<u64>,
    pub transitions: Option<u64>,
    /// The wall-clock time of the process.
    pub seconds: f64,
    /// The peak resident size, or `None` if no process was measured.
    pub peak_bytes: Option<u64>,
    /// The cause of the violation, or the reason why there is no definite verdict.
    pub detail: String,
    #[serde(default)]
    pub notes: Box<JobNotes>,
}

impl JobResult {
    /// Creates the result of a run whose process never started.
    pub(super) fn from_unstarted_run(verdict: JobVerdict, detail: String) -> JobResult {
        JobResult {
            verdict,
            states: None,
            transitions: None,
            seconds: 0.0,
            peak_bytes: None,
            detail,
            notes: Box::default(),
        }
    }

    pub(super) fn from_process(
        output: &ProcessOutput,
        verdict: JobVerdict,
        detail: String,
    ) -> JobResult {
        let ProcessExit { seconds, peak_bytes, .. } = output.exit;
        JobResult { seconds, peak_bytes, ..JobResult::from_unstarted_run(verdict, detail) }
    }

    /// Returns the result of `run`, which `parse_output` computes if the process exited normally.
    /// Returns `None` if the process was interrupted before it had a definite verdict.
    pub(super) fn from_run(
        run: io::Result<ProcessOutput>,
        parse_output: impl FnOnce(&mut ProcessOutput) -> JobResult,
    ) -> Option<JobResult> {
        let mut output = match run {
            Ok(output) => output,
            Err(error) => {
                return Some(JobResult::from_unstarted_run(JobVerdict::Crashed, error.to_string()));
            }
        };
        let result = if output.exit.timed_out {
            JobResult::from_process(
                &output,
                JobVerdict::Incomplete,
                "killed at the time limit".into(),
            )
        } else if output.get_status().code().is_none() {
            JobResult::from_process(&output, JobVerdict::Crashed, output.format_error())
        } else {
            parse_output(&mut output)
        };
        (!output.exit.interrupted || result.verdict.is_definite()).then_some(result)
    }

    /// Returns the first error line of `detail`, or else its first line.
    pub(super) fn summarize_detail(&self) -> &str {
        let lariat_error = self.detail.lines().find_map(|line| line.strip_prefix("error: "));
        let find_tool_error =
            || self.detail.lines().find(|line| line.to_lowercase().contains("error:"));
        lariat_error.or_else(find_tool_error).or(self.detail.lines().next()).unwrap_or_default()
    }
}

/// The JSON report of `check` or `explore`, or one element of its `results`. The steps of a
/// counterexample are skipped during parsing.
#[derive(Deserialize)]
struct ParsedReport {
    verdict: Option<JobVerdict>,
    complete: Option<bool>,
    states: Option<u64>,
    transitions: Option<u64>,
    stopped: Option<String>,
    #[serde(default)]
    interrupted: bool,
    #[serde(default)]
    run_time_error: bool,
    counterexample: Option<ParsedCounterexample>,
    // Not a flattened `JobNotes`: serde would then buffer every unknown field.
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    notes: Vec<String>,
    #[serde(default)]
    vacuity_notes: Vec<String>,
    unreached: Option<Vec<UnreachedStatement>>,
    #[serde(default)]
    results: Vec<ParsedReport>,
}

#[derive(Deserialize)]
struct ParsedCounterexample {
    cause: String,
}

impl ParsedReport {
    fn get_verdict(&self) -> JobVerdict {
        if self.run_time_error {
            return JobVerdict::RunTimeError;
        }
        self.verdict.unwrap_or(match self.complete {
            Some(true) => JobVerdict::Complete,
            Some(false) if self.counterexample.is_some() => JobVerdict::Violated,
            Some(false) => JobVerdict::Incomplete,
            None => JobVerdict::Crashed,
        })
    }

    /// Returns the element of `results` that determines the exit status, or `self` if there is
    /// none.
    fn find_decisive_result(&self) -> &ParsedReport {
        let get_priority = |result: &&ParsedReport| {
            (
                !result.run_time_error,
                [1, 3, 0].map(|status| result.get_verdict().get_exit_status() != status),
            )
        };
        self.results.iter().min_by_key(get_priority).unwrap_or(self)
    }

    fn collect_notes(&self) -> JobNotes {
        JobNotes {
            warnings: self.warnings.clone(),
            notes: self.results.iter().flat_map(|result| result.notes.clone()).collect(),
            vacuity_notes: self
                .results
                .iter()
                .flat_map(|result| result.vacuity_notes.clone())
                .collect(),
            unreached: self.unreached.clone(),
        }
    }
}

/// Runs the lariat executable `program` on `case` in the directory `root`, with `limits` and the
/// additional `options`. Returns `None` if the process was interrupted.
pub(super) fn run_lariat(
    context: RunnerContext,
    program: &Path,
    root: &Path,
    case: &JobCase,
    limits: &JobLimits,
    options: Vec<String>,
) -> Option<JobResult> {
    let options = limits.list_arguments().into_iter().chain(["--json".into()]).chain(options);
    let mut command = Command::new(program);
    command.args(case.list_arguments(options)).current_dir(root);
    JobResult::from_run(
        run_measured_command(command, limits.get_kill_timeout(), context),
        parse_report,
    )
}

/// Parses the JSON in `output`. A verdict is accepted only if the exit status agrees with it.
fn parse_report(output: &mut ProcessOutput) -> JobResult {
    let report = serde_json::from_reader::<_, ParsedReport>(BufReader::new(&output.stdout)).ok();
    let code = output.get_status().code();
    let Some(report) = report.filter(|parsed| {
        code == Some(parsed.find_decisive_result().get_verdict().get_exit_status())
    }) else {
        let is_rejection = code == Some(JobVerdict::Rejected.get_exit_status());
        let verdict = if is_rejection { JobVerdict::Rejected } else { JobVerdict::Crashed };
        return JobResult::from_process(output, verdict, output.format_error());
    };
    let result = report.find_decisive_result();
    output.exit.interrupted |=
        result.interrupted || report.results.iter().any(|parsed| parsed.interrupted);
    let cause = result.counterexample.as_ref().map(|parsed| &parsed.cause);
    let detail = cause.or(result.stopped.as_ref()).cloned().unwrap_or_default();
    let (states, transitions, notes) = (result.states, result.transitions, report.collect_notes());
    JobResult {
        states,
        transitions,
        notes: Box::new(notes),
        ..JobResult::from_process(output, result.get_verdict(), detail)
    }
}
