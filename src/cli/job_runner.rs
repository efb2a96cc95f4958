//! The setup that `batch` and `study` share: resources, signals, progress and the exit status.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lariat::diagnostics::{FileId, Sources};
use lariat::jobs::{JobStatus, ReportFile, RunnerContext};
use lariat::support::MemoryLimit;
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::input_files::read_file;
use super::signals::register_stop_signals;
use super::{CliStatus, output_files, report_error};

const WRITE_INTERVAL: Duration = Duration::from_secs(10);

pub struct JobRunner {
    executable: PathBuf,
    stop: Arc<AtomicBool>,
}

impl JobRunner {
    /// Registers the signal handlers: a stop signal ends the run gracefully, and a second SIGINT
    /// ends it immediately.
    pub fn new() -> Result<JobRunner, CliStatus> {
        // If SIGCHLD is inherited as ignored, the kernel discards the exit status of every child.
        // SAFETY: `SIG_DFL` installs no handler.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        let stop = Arc::new(AtomicBool::new(false));
        let executable = flag::register_conditional_default(SIGINT, stop.clone())
            .and_then(|_| register_stop_signals(&stop))
            .and_then(|()| std::env::current_exe())
            .map_err(|error| {
                report_error(&format!("cannot start: {error}"), CliStatus::InternalFault)
            })?;
        Ok(JobRunner { executable, stop })
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// Returns a context with all the cores and memory that the process may use.
    pub fn create_context(&self) -> RunnerContext<'_> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        RunnerContext {
            executable: &self.executable,
            stop: &self.stop,
            cores,
            memory: MemoryLimit::from_free_memory().bytes,
        }
    }
}

pub fn read_source_file(path: &Path, sources: &mut Sources) -> Result<FileId, CliStatus> {
    Ok(sources.add_file(path, &read_file(path)?))
}

pub fn print_progress(line: &str) {
    // The run continues if its terminal is closed.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Checks that each of `outputs` is writable, and is not among `inputs`.
pub fn check_outputs(outputs: &[PathBuf], inputs: &[PathBuf]) -> Result<(), CliStatus> {
    outputs.iter().try_for_each(|path| output_files::check_output_path(path, inputs))
}

pub fn write_reports(files: impl IntoIterator<Item = ReportFile>) -> Result<(), CliStatus> {
    let write = |ReportFile { path, text }| {
        output_files::write_file(&path, |output| output.write_all(text.as_bytes()))
    };
    files.into_iter().try_for_each(write)
}

/// Rewrites the reports periodically during a run.
pub struct PeriodicReportWriter {
    last_write: Instant,
}

impl PeriodicReportWriter {
    /// Writes `files` immediately, so that a killed run does not leave the reports of an earlier
    /// run.
    pub fn write_initial_reports(
        files: impl IntoIterator<Item = ReportFile>,
    ) -> Result<PeriodicReportWriter, CliStatus> {
        write_reports(files).map(|()| PeriodicReportWriter { last_write: Instant::now() })
    }

    /// Calls `save` if [`WRITE_INTERVAL`] has elapsed. A failure is printed and ignored; only the final
    /// write affects the exit status.
    pub fn write_reports_if_due(&mut self, write_files: impl FnOnce() -> Result<(), CliStatus>) {
        if self.last_write.elapsed() > WRITE_INTERVAL {
            let _ = write_files();
            self.last_write = Instant::now();
        }
    }
}

pub fn to_cli_status(job_status: JobStatus) -> CliStatus {
    match job_status {
        JobStatus::Passed => CliStatus::Holds,
        JobStatus::Failed => CliStatus::Violated,
        JobStatus::Rejected => CliStatus::BadInput,
        JobStatus::Unfinished => CliStatus::Incomplete,
        JobStatus::Crashed => CliStatus::InternalFault,
    }
}
