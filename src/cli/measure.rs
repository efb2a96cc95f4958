//! `lariat measure`: the process through which `batch` and `study` start and measure a program.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::signals::register_stop_signals;
use super::{CliStatus, report_error};

#[derive(clap::Args)]
pub struct MeasureArgs {
    /// Kill the program's process group after this time
    #[arg(long, value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// The program and its arguments
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

pub fn run_measure(args: &MeasureArgs) -> Result<CliStatus, CliStatus> {
    let measure = || {
        let stop = Arc::default();
        register_stop_signals(&stop)?;
        let result_file = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        let mut command = Command::new(&args.command[0]);
        command.args(&args.command[1..]).stdin(Stdio::null());
        lariat::jobs::measure_command(command, args.timeout, &stop, result_file)
    };
    measure().map(|()| CliStatus::Holds).map_err(|error| {
        report_error(&format!("cannot record the measurement: {error}"), CliStatus::InternalFault)
    })
}
