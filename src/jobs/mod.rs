//! Runners for many unattended checks: batches and comparison studies.
//!
//! Each check is a separate process. This module sees only its command line, its exit status and
//! its JSON output.
//!
//! Invariant: a job passes only with a definite verdict. A job that did not run, was interrupted or
//! printed unparsable output fails the whole run, in the exit status and in every report.

pub mod batch;
mod case;
mod inputs;
mod job_result;
mod limits;
mod macros;
mod measure;
mod model_files;
mod notes;
mod process;
pub mod study;
mod table;
mod toml_document;
mod verdict;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

pub use inputs::InputListing;
pub use job_result::JobResult;
pub use limits::parse_memory;
pub use measure::measure_command;
pub use notes::JobNotes;
pub use verdict::{JobStatus, JobVerdict};

use crate::diagnostics::Diagnostic;

/// The executable, the stop flag and the resources that a batch or a study runs with.
#[derive(Clone, Copy)]
pub struct RunnerContext<'a> {
    /// The path of the `lariat` executable.
    pub executable: &'a Path,
    /// Once this flag is set, running processes receive SIGTERM and no further process is started.
    pub stop: &'a AtomicBool,
    pub cores: usize,
    pub memory: usize,
}

/// The path and contents of a report, which the caller writes.
pub struct ReportFile {
    pub path: PathBuf,
    pub text: String,
}

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn create_io_error(action: &str, path: &Path, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new_error(None, format!("cannot {action} {}: {error}", path.display()))
}

fn ignore_not_found(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Removes the regular file that `path` resolves to, if any. A symbolic link to it is kept.
fn remove_report(path: &Path) -> Result<(), Diagnostic> {
    path.canonicalize()
        .ok()
        .filter(|target| target.is_file())
        .map_or(Ok(()), |target| remove_file_if_exists(&target))
}

fn remove_file_if_exists(path: &Path) -> Result<(), Diagnostic> {
    ignore_not_found(fs::remove_file(path)).map_err(|error| create_io_error("remove", path, error))
}
