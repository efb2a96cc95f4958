//! The layout of the output directory of a batch.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::journal::{Journal, JournalContents, JournalEntry};
use super::shard::JobShard;
use crate::diagnostics::Diagnostic;
use crate::jobs::{create_io_error, ignore_not_found, remove_file_if_exists};

/// The file extensions of a counterexample: the trail for `lariat replay`, and the HTML page.
pub const TRAIL_EXTENSIONS: [&str; 2] = ["trail", "html"];

pub struct OutputDirectory {
    /// The path as the user gave it.
    pub display_path: PathBuf,
    /// The absolute path, for jobs, which have another working directory.
    absolute_path: PathBuf,
}

/// Returns the path of a trail within the output directory. It is also a valid relative URL,
/// because a job id needs no escaping.
pub fn get_relative_trail_path(job: &str, extension: &str) -> String {
    format!("trails/{job}.{extension}")
}

/// Returns the latest entry of each job over all journals in `directory`. Adds to `warnings` for
/// damaged lines.
pub fn read_latest_entries(
    directory: &Path,
    warnings: &mut Vec<Diagnostic>,
) -> Result<HashMap<String, JournalEntry>, Diagnostic> {
    let mut entries = Vec::new();
    for path in Journal::list_journals(directory)? {
        let JournalContents { entries: journal_entries, damaged_lines, .. } =
            JournalContents::read_journal(&path)?;
        entries.extend(journal_entries);
        if damaged_lines > 0 {
            let message = format!("{}: damaged lines ignored: {damaged_lines}", path.display());
            warnings.push(Diagnostic::new_warning(None, message));
        }
    }
    entries.sort_by(|left, right| left.finished_at.cmp(&right.finished_at));
    Ok(entries.into_iter().map(|entry| (entry.job.clone(), entry)).collect())
}

impl OutputDirectory {
    pub fn create_directory(display_path: PathBuf) -> Result<OutputDirectory, Diagnostic> {
        let absolute_path = fs::create_dir_all(display_path.join("trails"))
            .and_then(|()| display_path.canonicalize());
        Ok(OutputDirectory {
            absolute_path: absolute_path
                .map_err(|error| create_io_error("create", &display_path, error))?,
            display_path,
        })
    }

    pub fn open_journal(&self, shard: Option<JobShard>) -> Result<Journal, Diagnostic> {
        let name =
            shard.map_or("all".into(), |shard| format!("shard-{}-of-{}", shard.index, shard.count));
        Journal::open_journal(self.display_path.join(format!("{name}.journal")))
    }

    pub fn get_trail_path(&self, job: &str, extension: &str) -> PathBuf {
        self.absolute_path.join(get_relative_trail_path(job, extension))
    }

    /// Replaces the trails of `job` by those in the output directory `from`, which may have none.
    pub fn copy_trails(&self, job: &str, from: &Path) -> Result<(), Diagnostic> {
        TRAIL_EXTENSIONS.into_iter().try_for_each(|extension| {
            remove_file_if_exists(&self.get_trail_path(job, extension))?;
            let source = from.join(get_relative_trail_path(job, extension));
            let copied = fs::copy(&source, self.get_trail_path(job, extension)).map(drop);
            ignore_not_found(copied).map_err(|error| create_io_error("copy", &source, error))
        })
    }

    fn get_checkpoint_root(&self, job: &str) -> PathBuf {
        self.absolute_path.join("checkpoints").join(job)
    }

    /// Returns the checkpoint directory of `job` for `fingerprint`. Removes its checkpoints for
    /// other fingerprints.
    pub fn prepare_checkpoint_directory(
        &self,
        job: &str,
        fingerprint: &str,
    ) -> Result<PathBuf, Diagnostic> {
        let path = self.get_checkpoint_root(job).join(fingerprint);
        if !path.is_dir() {
            self.remove_checkpoints(job)?;
            fs::create_dir_all(&path).map_err(|error| create_io_error("create", &path, error))?;
        }
        Ok(path)
    }

    pub fn remove_checkpoints(&self, job: &str) -> Result<(), Diagnostic> {
        let path = self.get_checkpoint_root(job);
        ignore_not_found(fs::remove_dir_all(&path))
            .map_err(|error| create_io_error("remove", &path, error))
    }
}
