//! The limits, progress display and exit status that `check` and `explore` share.

mod launch;
mod progress;

use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use lariat::codegen::CompileError;
use lariat::jobs::parse_memory;
use lariat::property::Property;
use lariat::store::AblationFlags;
use lariat::verify::{
    ProgressCallback, PropertyOutcome, PropertyVerdict, VerifyError, VerifyOptions,
};

use super::{CliStatus, report_error};
pub use launch::{LaunchArgs, SearchLauncher};

#[derive(clap::Args)]
pub struct SearchArgs {
    /// The number of worker threads [default: the cores that the process may use]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    threads: Option<usize>,
    /// The memory limit of the whole process, such as 500M or 8G [default: 90% of free memory]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<usize>,
    /// The time limit of the whole run, such as 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// Print the report as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Disable an optimisation, to measure its effect
    #[arg(long, value_name = "TECHNIQUE", hide_short_help = true)]
    without: Vec<AblationArg>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum AblationArg {
    /// Prefetching of hash table buckets
    Prefetch,
    /// SIMD instructions in the state encoding and the bucket scans
    VectorInstructions,
    /// 32-bit hash table slots; without them, every slot has 64 bits
    NarrowSlots,
    /// Reuse of the parent state's subvectors; without it, every subvector is looked up
    ParentParts,
    /// Keys of only the bits that vary; without them, a key holds whole bytes
    LearnedBits,
}

impl SearchArgs {
    pub fn to_settings(&self) -> VerifyOptions {
        let is_disabled = |technique: AblationArg| self.without.contains(&technique);
        let ablation_flags = AblationFlags {
            no_prefetch: is_disabled(AblationArg::Prefetch),
            no_simd: is_disabled(AblationArg::VectorInstructions),
            no_32_bit_slots: is_disabled(AblationArg::NarrowSlots),
            no_parent_subvectors: is_disabled(AblationArg::ParentParts),
            no_learned_bits: is_disabled(AblationArg::LearnedBits),
        };
        VerifyOptions {
            thread_count: self.threads,
            memory_limit: self.memory,
            timeout: self.time,
            ablation_flags,
            ..VerifyOptions::default()
        }
    }
}

/// Runs `search` with a progress display, and prints its error.
pub fn run_with_progress<T>(
    search: impl FnOnce(ProgressCallback) -> Result<T, VerifyError>,
) -> Result<T, CliStatus> {
    progress::show_progress(search)
        .map_err(|error| report_error(&error.to_string(), get_error_status(&error)))
}

fn get_error_status(error: &VerifyError) -> CliStatus {
    match error {
        VerifyError::Threads(_) => CliStatus::Incomplete,
        VerifyError::Internal(_) | VerifyError::Compile(CompileError::Backend(_)) => {
            CliStatus::InternalFault
        }
        _ => CliStatus::BadInput,
    }
}

/// Returns `exit_status`, or a failure if there are `warnings` or `outcomes` have vacuity notes.
pub fn deny_warnings(
    exit_status: CliStatus,
    warnings: &[String],
    outcomes: &[PropertyOutcome],
) -> CliStatus {
    let notes = outcomes.iter().flat_map(|outcome| &outcome.notes);
    match (warnings.len(), notes.filter(|note| note.is_vacuity()).count()) {
        (0, 0) => exit_status,
        (warning_count, note_count) => report_error(
            &format!("--deny-warnings: warnings: {warning_count}, vacuity notes: {note_count}"),
            CliStatus::Violated,
        ),
    }
}

pub fn get_outcome_status(properties: &[Property], outcomes: &[PropertyOutcome]) -> CliStatus {
    let get_status = |(property, outcome): (&Property, &PropertyOutcome)| match (
        outcome.verdict.get_witness_answer(property),
        &outcome.verdict,
    ) {
        (Some(true), _) | (None, PropertyVerdict::Holds) => CliStatus::Holds,
        (Some(false), _) | (None, PropertyVerdict::Violated(_)) => CliStatus::Violated,
        (None, PropertyVerdict::Incomplete(_)) => CliStatus::Incomplete,
    };
    let statuses: Vec<CliStatus> = properties.iter().zip(outcomes).map(get_status).collect();
    [CliStatus::Violated, CliStatus::Incomplete]
        .into_iter()
        .find(|worst| statuses.contains(worst))
        .unwrap_or(CliStatus::Holds)
}
