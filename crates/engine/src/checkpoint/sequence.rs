//! One rank's access to the numbered checkpoints of one search.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Sender};
use serde::Serialize;

use super::blocks::{BlockDigest, BlockReader, FileBlock};
use super::directory::CheckpointDirectory;
use super::error::CheckpointError;
use super::file_names::{CheckpointFileKind, CheckpointFileName, CheckpointFiles};
use super::writer::{CheckpointWriter, WriteCommand, WriterStatus};
use crate::support::lock_mutex;

/// The approximate size of a large block.
const BLOCK_BYTES: usize = 1 << 18;
/// The minimum ratio of the checkpoint interval to the pause duration of the last checkpoint.
const MIN_INTERVAL_PER_PAUSE: u32 = 16;
const MAX_PAUSE_DELAY: Duration = Duration::from_secs(2);

/// One rank's files of the latest checkpoint.
pub struct CheckpointShard {
    names: CheckpointFiles,
    files: [(CheckpointFileName, BlockDigest); 2],
    seed: u64,
}

impl CheckpointShard {
    fn read_blocks(&self, (name, digest): (CheckpointFileName, BlockDigest)) -> BlockReader {
        BlockReader::new(self.names.format_path(name), digest, self.seed)
    }

    pub fn read_manifest(&self) -> BlockReader {
        self.read_blocks(self.files[0])
    }

    pub fn read_data_log(&self) -> BlockReader {
        self.read_blocks(self.files[1])
    }

    /// Returns the error for a manifest with valid checksums but unexpected contents.
    pub fn create_damage_error(&self) -> CheckpointError {
        CheckpointError::Damaged(self.names.format_path(self.files[0].0).display().to_string())
    }
}

pub struct CheckpointSequence<'a> {
    directory: &'a CheckpointDirectory,
    names: CheckpointFiles,
    /// The latest checkpoint when the sequence was opened; empty if there was none.
    pub shards: Vec<CheckpointShard>,
    /// Whether the shards hold work of another build. Checkpoints that continue them inherit this.
    pub is_from_other_build: bool,
    /// Whether the latest manifest has only one block, which means that it holds a finished
    /// search's result.
    pub is_finished: bool,
    commands: Option<Sender<WriteCommand>>,
    writer: Option<JoinHandle<()>>,
    status: Arc<WriterStatus>,
    due_time: Mutex<Option<Instant>>,
    next_pause_time: Mutex<Instant>,
}

impl<'a> CheckpointSequence<'a> {
    /// Opens the checkpoints of `search` without changing any file. The writer's queue holds at
    /// most about `queue_bytes`.
    pub fn open_latest_checkpoint(
        directory: &'a CheckpointDirectory,
        search: &str,
        (rank, rank_count): (usize, usize),
        queue_bytes: usize,
    ) -> Result<CheckpointSequence<'a>, CheckpointError> {
        let (names, seed) = (
            CheckpointFiles { directory: directory.path.clone(), search: search.into() },
            directory.seed,
        );
        let to_directory_error =
            |error: std::io::Error| CheckpointError::from_io_error(&directory.path, &error);
        let listing = names.list_files().map_err(to_directory_error)?;
        let shard = |manifest: CheckpointFileName| {
            let path = names.format_path(manifest);
            let digests = BlockDigest::read_from_manifest(&path, seed)
                .map_err(|error| CheckpointError::from_io_error(&path, &error))?;
            let data_log = listing
                .find_data_log(manifest)
                .unwrap_or(CheckpointFileName { kind: CheckpointFileKind::DataLog, ..manifest });
            Ok(CheckpointShard {
                names: names.clone(),
                files: [(manifest, digests[0]), (data_log, digests[1])],
                seed,
            })
        };
        let shards: Vec<CheckpointShard> =
            listing.find_latest_manifests().into_iter().map(shard).collect::<Result<_, _>>()?;
        let (mut is_from_other_build, mut is_finished) = (false, false);
        if let Some(shard) = shards.first() {
            let mut manifest = shard.read_manifest();
            let block = manifest.next().ok_or_else(|| shard.create_damage_error())??;
            is_from_other_build = !block.as_bytes().ends_with(&directory.stamp[1]);
            is_finished = manifest.next().is_none();
            if !is_from_other_build && !block.as_bytes().ends_with(directory.stamp.as_flattened()) {
                let difference =
                    "its included files differ: an `#include` resolves to another file";
                return Err(CheckpointError::OtherRun(difference.into()));
            }
        }
        if is_from_other_build && rank == 0 {
            (directory.warn)(&format!(
                "the checkpoint `{search}` in {} is from another build of lariat, {}",
                directory.path.display(),
                if is_finished {
                    "so the search is repeated to confirm its result"
                } else {
                    "so the search resumes, and is repeated from the start if it finds no violation"
                }
            ));
        }
        let number = shards.first().map_or(0, |shard| shard.files[0].0.number) + 1;
        let writer = CheckpointWriter::new(
            names.clone(),
            CheckpointFileName { number, rank, rank_count, kind: CheckpointFileKind::Manifest },
            seed,
        );
        let (commands, receiver) = channel::bounded((queue_bytes / BLOCK_BYTES).clamp(2, 512));
        let status: Arc<WriterStatus> = Arc::default();
        let (shared, warn) = (status.clone(), directory.warn);
        let writer =
            std::thread::Builder::new().spawn(move || writer.run_commands(receiver, &shared, warn));
        Ok(CheckpointSequence {
            directory,
            names,
            shards,
            is_from_other_build,
            is_finished,
            commands: Some(commands),
            writer: Some(writer.map_err(to_directory_error)?),
            status,
            next_pause_time: Mutex::new(Instant::now()),
            due_time: Mutex::new(Instant::now().checked_add(directory.interval)),
        })
    }

    /// Returns the number and the rank count of the checkpoint in `shards`.
    pub fn get_latest_id(&self) -> Option<(u64, usize)> {
        self.shards.first().map(|shard| (shard.files[0].0.number, self.shards.len()))
    }

    /// Ignores the latest checkpoint. Its files are kept until a new checkpoint exists.
    pub fn ignore_latest_checkpoint(&mut self) {
        self.shards.clear();
        (self.is_from_other_build, self.is_finished) = (false, false);
    }

    /// Returns the bytes that must end the first block of each manifest.
    pub fn get_stamp(&self) -> &[u8] {
        if self.is_from_other_build { &[] } else { self.directory.stamp.as_flattened() }
    }

    /// Delays the next pause, so that a rank whose checkpoint is due first does not keep
    /// interrupting the other ranks.
    pub fn postpone_pause(&self) {
        let pause_time = Instant::now() + (self.directory.interval / 8).min(MAX_PAUSE_DELAY);
        *lock_mutex(&self.next_pause_time) = pause_time;
    }

    /// Returns whether the workers should pause so that the ranks can agree on a checkpoint.
    pub fn should_pause(&self) -> bool {
        self.is_due() && Instant::now() >= *lock_mutex(&self.next_pause_time)
    }

    /// Removes the incomplete files of earlier runs, and upgrades the format if `rank_count` needs
    /// it. No rank may be writing.
    pub fn remove_stale_files(&self, rank_count: usize) -> Result<(), CheckpointError> {
        let upgraded = if rank_count > 1 { self.directory.upgrade_format() } else { Ok(()) };
        upgraded
            .and_then(|()| self.names.remove_stale_files(None, None))
            .map(drop)
            .map_err(|error| CheckpointError::from_io_error(&self.directory.path, &error))
    }

    pub fn is_due(&self) -> bool {
        let due = *lock_mutex(&self.due_time);
        !self.status.is_busy.load(Relaxed) && due.is_some_and(|due| Instant::now() >= due)
    }

    /// Returns whether a write error has invalidated the data log, so that the next checkpoint must
    /// start a new one.
    pub fn has_write_error(&self) -> bool {
        self.status.has_failed.load(Relaxed)
    }

    fn send_command(&self, command: WriteCommand) {
        let sent = self.commands.as_ref().map(|commands| commands.send(command));
        assert!(sent.is_some_and(|sent| sent.is_ok()), "the checkpoint writer thread has exited");
    }

    pub fn begin_data_log(&self) {
        self.status.has_failed.store(false, Relaxed);
        self.send_command(WriteCommand::BeginDataLog);
    }

    pub fn continue_data_log(&self, shard: &CheckpointShard) {
        self.send_command(WriteCommand::ContinueDataLog(shard.files[1].0, shard.files[1].1));
    }

    pub fn append_to_data_log(&self, label: &impl Serialize, raw: &[u8]) {
        self.send_command(WriteCommand::AppendToDataLog(FileBlock::new(
            label,
            raw,
            self.directory.seed,
        )));
    }

    pub fn append_to_manifest(&self, label: &impl Serialize, raw: &[u8]) {
        self.send_command(WriteCommand::AppendToManifest(FileBlock::new(
            label,
            raw,
            self.directory.seed,
        )));
    }

    /// Commits the blocks that `write` appends as the next checkpoint, if `write` returns true. All
    /// ranks must call this.
    pub fn write_checkpoint(&self, write: impl FnOnce() -> bool) {
        let started = Instant::now();
        self.status.is_busy.store(true, Relaxed);
        self.send_command(if write() { WriteCommand::Commit } else { WriteCommand::Skip });
        let interval = self.directory.interval.max(started.elapsed() * MIN_INTERVAL_PER_PAUSE);
        *lock_mutex(&self.due_time) = started.checked_add(interval);
    }
}

impl Drop for CheckpointSequence<'_> {
    /// Blocks until the writer thread has finished.
    fn drop(&mut self) {
        self.commands = None;
        // The panic hook has already reported a panic of the writer thread.
        let _ = self.writer.take().map(JoinHandle::join);
    }
}
