//! The checkpoint directory of a run, and the JSON file that identifies the run.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::error::{CheckpointError, FORMAT_VERSION};
use super::file_names;
use super::run_key::{INCLUDES_KEY, RunKey, format_difference, remove_includes};

const FORMAT: &str = "lariat-checkpoint";
const DESCRIPTION_FILE: &str = "checkpoint.json";

#[derive(Debug, Serialize, Deserialize)]
struct DirectoryDescription {
    format: String,
    version: u32,
    #[serde(default)]
    run: RunKey,
}

/// Returns whether a checkpoint directory reserves the file name of `path`.
pub fn is_checkpoint_file_name(path: &Path) -> bool {
    let has_extension = |extension: &str| path.extension().is_some_and(|found| found == extension);
    path.ends_with(DESCRIPTION_FILE)
        || file_names::EXTENSIONS.iter().any(|entry| has_extension(entry.1))
}

/// Returns the run that the checkpoints in `directory` belong to, if its description is readable.
pub fn read_run_key(directory: &Path) -> Option<RunKey> {
    let bytes = fs::read(directory.join(DESCRIPTION_FILE)).ok()?;
    serde_json::from_slice(&bytes).ok().map(|description: DirectoryDescription| description.run)
}

/// The directory of a run's checkpoints, and the interval between them.
#[derive(Debug)]
pub struct CheckpointDirectory {
    pub path: PathBuf,
    pub(super) interval: Duration,
    /// The seed of every checksum, so that the files of another run fail verification.
    pub(super) seed: u64,
    /// The build stamp: digests of the included files and of this build. It ends the first block of
    /// a manifest.
    pub(super) stamp: [[u8; 8]; 2],
    /// Reports a checkpoint that could not be written or reused. The search continues.
    pub(super) warn: fn(&str),
    /// The locked description file, and its contents.
    lock: Option<(File, DirectoryDescription)>,
}

impl CheckpointDirectory {
    /// `build_id` identifies this build, whose stored results are used without a new search.
    pub fn new(
        path: &Path,
        run: &RunKey,
        build_id: &str,
        interval: Duration,
        warn: fn(&str),
    ) -> CheckpointDirectory {
        let seed = xxh3_64(&crate::support::encode_value(&remove_includes(run)));
        let stamp = [run.get(INCLUDES_KEY).map_or("", String::as_str), build_id]
            .map(|text| xxh3_64(text.as_bytes()).to_le_bytes());
        CheckpointDirectory { path: path.into(), interval, seed, stamp, warn, lock: None }
    }

    /// Checks that this rank can access the directory, after one rank has locked it.
    pub fn check_directory_access(&self) -> Result<(), CheckpointError> {
        self.path.join(DESCRIPTION_FILE).exists().then_some(()).ok_or(CheckpointError::NotShared)
    }

    /// Creates the directory or checks that it belongs to `run`, and locks it against other runs.
    /// Only one rank calls this.
    pub fn acquire_lock(&mut self, run: &RunKey) -> Result<(), CheckpointError> {
        let run = &remove_includes(run);
        let to_directory_error =
            |error: io::Error| CheckpointError::from_io_error(&self.path, &error);
        fs::create_dir_all(&self.path).map_err(to_directory_error)?;
        // Detects a read-only directory before the first checkpoint is written.
        let temporary_file = file_names::create_temporary_file(&self.path, DESCRIPTION_FILE)
            .map_err(to_directory_error)?;
        let path = self.path.join(DESCRIPTION_FILE);
        let to_file_error = |error: io::Error| CheckpointError::from_io_error(&path, &error);
        if !path.try_exists().map_err(to_file_error)? {
            write_description(temporary_file.as_file(), run).map_err(to_file_error)?;
            match temporary_file.persist_noclobber(&path) {
                Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(to_file_error(failure.error));
                }
                _ => {}
            }
        }
        // Network file systems only lock files that are open for writing.
        let file = File::options().read(true).write(true).open(&path).map_err(to_file_error)?;
        let stored: Option<DirectoryDescription> =
            serde_json::from_reader(io::BufReader::new(&file)).ok();
        let stored = stored
            .filter(|stored| stored.format == FORMAT)
            .ok_or_else(|| to_file_error(ErrorKind::InvalidData.into()))?;
        if !(1..=FORMAT_VERSION).contains(&stored.version) {
            return Err(CheckpointError::Version(stored.version));
        } else if let Some(difference) = format_difference(&stored.run, run) {
            return Err(CheckpointError::OtherRun(difference));
        }
        // Other errors are ignored, since some cluster file systems have no locks.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(CheckpointError::InUse);
        }
        self.lock = Some((file, stored));
        Ok(())
    }

    /// Raises the format version from 1, so that earlier builds reject manifests that they would
    /// misread. Replacing the file would drop its lock, so it is overwritten in place; only one
    /// digit changes.
    pub(super) fn upgrade_format(&self) -> io::Result<()> {
        match &self.lock {
            Some((file, stored)) if stored.version == 1 => write_description(file, &stored.run),
            _ => Ok(()),
        }
    }
}

/// Overwrites `file` with the description of `run` in the current format version, and syncs it.
fn write_description(mut file: &File, run: &RunKey) -> io::Result<()> {
    let description =
        DirectoryDescription { format: FORMAT.into(), version: FORMAT_VERSION, run: run.clone() };
    let text = serde_json::to_string_pretty(&description)? + "\n";
    file.rewind().and_then(|()| file.write_all(text.as_bytes()))?;
    file.set_len(text.len() as u64).and_then(|()| file.sync_data())
}
