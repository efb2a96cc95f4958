//! The parameters with which one tool runs on one case, and running commands under them.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::pan_sizes::PanSizes;
use crate::jobs::case::JobCase;
use crate::jobs::limits::JobLimits;
use crate::jobs::measure::run_measured_command;
use crate::jobs::process::ProcessOutput;
use crate::jobs::{JobResult, JobVerdict, RunnerContext};

/// The base timeout of an untimed step, such as compiling.
pub const SETUP_TIMEOUT: Duration = Duration::from_secs(60);

/// An entry of the `setting` list of a tool.
#[derive(Clone, Default)]
pub struct ToolSetting {
    pub name: Option<String>,
    pub options: Vec<String>,
    /// Options for the C compiler that builds SPIN's verifier.
    pub compile: Vec<String>,
    pub reduce: Option<bool>,
}

/// One tool configuration on one case.
#[derive(Clone, Copy)]
pub struct StudyTrial<'a> {
    pub context: RunnerContext<'a>,
    /// The directory that the paths in `case` are relative to.
    pub root: &'a Path,
    /// The case as the study file gives it, before `setting` is applied.
    pub case: &'a JobCase,
    /// The `spin` key of the case.
    pub pan_sizes: Option<PanSizes>,
    pub setting: &'a ToolSetting,
    pub limits: JobLimits,
}

/// The result of a trial whose setup failed, or `None` if the setup was interrupted.
pub type SetupError = Option<JobResult>;

/// Resolves `name` against `directory` if it contains a `/`. A bare name is left to `PATH`.
pub fn resolve_program(name: &str, directory: &Path) -> PathBuf {
    if name.contains('/') { directory.join(name) } else { name.into() }
}

impl ToolSetting {
    /// Returns `case` with the `reduce` override of this setting.
    pub fn apply_to_case(&self, case: &JobCase) -> JobCase {
        JobCase { reduce: self.reduce.unwrap_or(case.reduce), ..case.clone() }
    }
}

impl StudyTrial<'_> {
    pub fn get_configured_case(self) -> JobCase {
        self.setting.apply_to_case(self.case)
    }

    pub fn get_model_path(self) -> PathBuf {
        self.root.join(&self.case.model_spec.model)
    }

    /// Returns the `-D` and `-I` arguments, with absolute paths.
    pub fn list_preprocessor_arguments(self) -> Vec<String> {
        let model_spec = &self.case.model_spec;
        let format_include = |directory| format!("-I{}", self.root.join(directory).display());
        model_spec
            .list_define_arguments()
            .chain(model_spec.include.iter().map(format_include))
            .collect()
    }

    /// Runs `command` in `directory` under the time limit of the study.
    pub fn run_timed_command(
        self,
        mut command: Command,
        directory: &Path,
    ) -> io::Result<ProcessOutput> {
        command.current_dir(directory);
        run_measured_command(command, self.limits.timeout, self.context)
    }

    /// Runs `command` in `directory` under a longer timeout, so that a setup step does not fail a
    /// tool whose timed run would finish.
    pub fn run_untimed_command(
        self,
        mut command: Command,
        directory: &Path,
    ) -> io::Result<ProcessOutput> {
        command.current_dir(directory);
        run_measured_command(
            command,
            self.limits.timeout.map(|limit| limit * 2 + SETUP_TIMEOUT),
            self.context,
        )
    }

    /// Runs the build step `command` in `directory`. Returns its duration in seconds.
    pub fn run_build_step(self, command: Command, directory: &Path) -> Result<f64, SetupError> {
        let parse_output = |output: &mut ProcessOutput| match output.get_status().success() {
            true => JobResult::from_process(output, JobVerdict::Complete, String::new()),
            false => JobResult::from_process(output, JobVerdict::Rejected, output.format_error()),
        };
        match JobResult::from_run(self.run_untimed_command(command, directory), parse_output) {
            Some(JobResult { verdict: JobVerdict::Complete, seconds, .. }) => Ok(seconds),
            // The time and memory of a build step are not reported as those of a run.
            failure => {
                Err(failure
                    .map(|result| JobResult::from_unstarted_run(result.verdict, result.detail)))
            }
        }
    }
}
