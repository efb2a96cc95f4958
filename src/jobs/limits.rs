//! The thread, memory and time limits of a check, and the limit on the number of checks.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::toml_document::TomlSection;
use crate::diagnostics::{Diagnostic, Span};

/// The maximum number of checks that one file may expand to.
pub const MAX_CASES: usize = 100_000;

pub const MAX_THREADS: u64 = 4096;
const MAX_TIMEOUT: Duration = Duration::from_secs(3650 * 24 * 3600);
/// The time allowed for saving a checkpoint or building a counterexample, in addition to 110% of
/// the time limit.
const GRACE_PERIOD: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct JobLimits {
    pub threads: usize,
    #[serde(rename = "memory")]
    pub memory_limit: Option<usize>,
    #[serde(rename = "time")]
    pub timeout: Option<Duration>,
}

impl JobLimits {
    pub(super) fn list_arguments(&self) -> Vec<String> {
        let mut arguments = vec![format!("--threads={}", self.threads)];
        arguments.extend(self.memory_limit.map(|bytes| format!("--memory={bytes}")));
        arguments.extend(self.timeout.map(|time| format!("--time={}ms", time.as_millis())));
        arguments
    }

    /// Returns the time after which a check that has not stopped at its time limit is killed.
    pub(super) fn get_kill_timeout(&self) -> Option<Duration> {
        self.timeout.map(|time| time + time / 10 + GRACE_PERIOD)
    }

    /// Returns whether these limits allow a longer search than `previous`. The default memory limit
    /// varies between runs, so an increase of up to 10% is ignored.
    pub(super) fn exceeds_limits(&self, previous: &JobLimits) -> bool {
        let memory = |limits: &JobLimits| limits.memory_limit.unwrap_or(usize::MAX);
        let time = |limits: &JobLimits| limits.timeout.unwrap_or(Duration::MAX);
        memory(self) / 11 > memory(previous) / 10
            || time(self) > time(previous)
            || self.threads > previous.threads
    }
}

/// Parses a memory size. `8G` is 8 GiB, as for `ulimit` and Slurm; `8GB` is decimal.
pub fn parse_memory(text: &str) -> Result<usize, String> {
    let suffix = if text.ends_with(['K', 'M', 'G', 'T', 'k', 'm', 'g', 't']) { "iB" } else { "" };
    match format!("{text}{suffix}").parse::<ByteSize>()?.as_u64() {
        ..0x100_0000 => Err("expected at least 16M, with a unit".into()),
        bytes => Ok(bytes as usize),
    }
}

pub(super) fn parse_time(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_in_range = (Duration::from_millis(1)..=MAX_TIMEOUT).contains(&time);
    is_in_range.then_some(time).ok_or("expected a duration between 1ms and 10 years".into())
}

/// Returns the values of the keys `memory` and `time` in `section`.
pub(super) fn read_limits(
    section: TomlSection,
) -> Result<(Option<usize>, Option<Duration>), Diagnostic> {
    Ok((
        section.read_optional("memory", |value| value.parse_with(parse_memory))?,
        section.read_optional("time", |value| value.parse_with(parse_time))?,
    ))
}

pub fn create_case_limit_error(span: Span) -> Diagnostic {
    Diagnostic::new_error(
        span,
        format!("with this table, the file expands to over {MAX_CASES} checks"),
    )
}
