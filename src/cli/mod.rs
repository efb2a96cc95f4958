//! The command-line interface, with one module for each command.

mod batch;
mod check;
mod claims;
mod design;
mod examples;
mod explore;
mod generate;
mod input_files;
mod inputs;
mod job_runner;
mod ltl;
mod measure;
mod model;
mod output_files;
mod replay;
mod search;
mod show;
mod signals;
mod simulate;
mod study;

use std::io::{BufWriter, ErrorKind, StdoutLock, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use lariat::diagnostics::{Diagnostic, Sources};
use lariat::frontend::STACK_SIZE_BYTES;
use lariat::report::listing::sanitize_text;

/// A parallel explicit-state LTL model checker.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Verify a model's properties
    Check(check::CheckArgs),
    /// Count a model's reachable states
    Explore(explore::ExploreArgs),
    /// Print a model in another format
    Show(show::ShowArgs),
    /// Replay a saved counterexample
    Replay(replay::ReplayArgs),
    /// Run one random or interactive simulation
    Simulate(simulate::SimulateArgs),
    /// Print the automaton of an LTL formula
    Ltl(ltl::LtlArgs),
    /// Derive claims from a UML model and requirements, and check them
    Claims(claims::ClaimsArgs),
    /// Run many checks unattended, and resume after an interruption
    Batch(batch::BatchArgs),
    /// Compare settings and tools, with tables and plots
    Study(study::StudyArgs),
    /// Print shell completions, or write the manual pages
    Generate(generate::GenerateArgs),
    /// List a model's files and properties, for `batch`
    #[command(hide = true)]
    Inputs(model::ModelArgs),
    /// Run a program and record its time and peak memory, for `batch` and `study`
    #[command(hide = true)]
    Measure(measure::MeasureArgs),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CliStatus {
    Holds = 0,
    Violated = 1,
    BadInput = 2,
    Incomplete = 3,
    InternalFault = 4,
}

/// Returns the clap definition of all commands and options, with their help.
fn build_cli() -> clap::Command {
    examples::add_examples(Cli::command())
}

pub fn run_cli() -> ExitCode {
    signals::catch_file_size_signal();
    let parsed = Cli::from_arg_matches(&build_cli().get_matches());
    let command = parsed.unwrap_or_else(|error| error.exit()).command;
    let execute = move || match &command {
        CliCommand::Check(args) => check::run_check(args),
        CliCommand::Explore(args) => explore::run_explore(args),
        CliCommand::Show(args) => show::run_show(args),
        CliCommand::Replay(args) => replay::run_replay(args),
        CliCommand::Simulate(args) => simulate::run_simulate(args),
        CliCommand::Ltl(args) => ltl::run_ltl(args),
        CliCommand::Claims(args) => claims::run_claims(args),
        CliCommand::Batch(args) => batch::run_batch(args),
        CliCommand::Study(args) => study::run_study(args),
        CliCommand::Generate(args) => generate::run_generate(args),
        CliCommand::Inputs(args) => inputs::run_inputs(args),
        CliCommand::Measure(args) => measure::run_measure(args),
    };
    let status = match std::thread::Builder::new().stack_size(STACK_SIZE_BYTES).spawn(execute) {
        Ok(thread) => thread
            .join()
            .map_or(CliStatus::InternalFault, |result| result.unwrap_or_else(|status| status)),
        Err(error) => {
            let stack_mib = STACK_SIZE_BYTES >> 20;
            let message = format!("cannot start a thread with a stack of {stack_mib} MiB: {error}");
            report_error(
                &format!("{message}; check `ulimit -v` and `ulimit -u`"),
                CliStatus::Incomplete,
            )
        }
    };
    ExitCode::from(status as u8)
}

/// Set on every rank except rank 0, because all ranks would print the same diagnostics.
static ARE_DIAGNOSTICS_SUPPRESSED: AtomicBool = AtomicBool::new(false);

fn suppress_diagnostics() {
    ARE_DIAGNOSTICS_SUPPRESSED.store(true, Ordering::Relaxed);
}

fn report_diagnostic(diagnostic: &Diagnostic, sources: &Sources) {
    if !ARE_DIAGNOSTICS_SUPPRESSED.load(Ordering::Relaxed) {
        print_diagnostic(diagnostic, sources);
    }
}

/// Prints `diagnostic` on any rank, even if diagnostics are suppressed.
fn print_diagnostic(diagnostic: &Diagnostic, sources: &Sources) {
    // A failed write to standard error cannot be reported.
    let _ = std::io::stderr()
        .write_all(sanitize_text(&diagnostic.render_with_excerpt(sources)).as_bytes());
}

fn report_input_error(error: &Diagnostic, sources: &Sources) -> CliStatus {
    report_diagnostic(error, sources);
    CliStatus::BadInput
}

fn report_error(message: &str, status: CliStatus) -> CliStatus {
    report_diagnostic(&Diagnostic::new_error(None, message), &Sources::default());
    status
}

/// Writes `report` to standard output, and returns `status`. A broken pipe is not an error.
fn print_report(report: &str, status: CliStatus) -> Result<CliStatus, CliStatus> {
    stream_report(status, |output| output.write_all(report.as_bytes()))
}

/// Like [`print_report`], for a report that `write_report` generates incrementally.
fn stream_report(
    status: CliStatus,
    write_report: impl FnOnce(&mut BufWriter<StdoutLock>) -> std::io::Result<()>,
) -> Result<CliStatus, CliStatus> {
    let mut output = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    match write_report(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(report_error(&format!("cannot write the report: {error}"), CliStatus::BadInput))
        }
        _ => Ok(status),
    }
}
