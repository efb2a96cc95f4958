//! Measures the time and peak memory of a program from a small intermediate process.
//!
//! The kernel's peak resident size survives `exec`, so it includes the resident memory of the
//! parent at the `fork`. That is large for a runner with many jobs, and small for a new `lariat
//! measure` process.

use std::io::{self, BufReader, Seek};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::RunnerContext;
use super::process::{self, ProcessExit, ProcessOutput};

/// The record that `lariat measure` writes to its standard input, a file that the runner reads
/// afterwards.
type MeasurementRecord = Result<ProcessExit, String>;

/// Runs the program of `command`, with its arguments and working directory, under `lariat measure`.
pub(super) fn run_measured_command(
    command: Command,
    timeout: Option<Duration>,
    context: RunnerContext,
) -> io::Result<ProcessOutput> {
    let mut result_file = tempfile::tempfile()?;
    let mut launcher = Command::new(context.executable);
    launcher
        .arg("measure")
        .args(timeout.map(|timeout| format!("--timeout={}ms", timeout.as_millis())));
    launcher.arg("--").arg(command.get_program()).args(command.get_args());
    if let Some(directory) = command.get_current_dir() {
        launcher.current_dir(directory);
    }
    let mut output =
        process::run_process(launcher, result_file.try_clone()?.into(), None, context.stop)?;
    result_file.rewind()?;
    match serde_json::from_reader::<_, MeasurementRecord>(BufReader::new(result_file)) {
        Ok(measurement) => {
            let exit = measurement.map_err(io::Error::other)?;
            output.exit =
                ProcessExit { interrupted: exit.interrupted || output.exit.interrupted, ..exit };
        }
        // The launcher was killed, which also killed the program. Its exit status is reported.
        Err(_) if output.get_status().code().is_none() => output.exit.peak_bytes = None,
        Err(_) => return Err(io::Error::other(output.format_error())),
    }
    Ok(output)
}

/// Implements `lariat measure`: runs `command`, and writes the measurement to `result_file`.
pub fn measure_command(
    command: Command,
    timeout: Option<Duration>,
    stop: &AtomicBool,
    mut result_file: impl io::Write,
) -> io::Result<()> {
    let measurement: MeasurementRecord =
        process::supervise_process(command, timeout, stop).map_err(|error| error.to_string());
    result_file.write_all(&serde_json::to_vec(&measurement)?)
}
