//! The background thread that writes one rank's checkpoint files, so that the search never waits
//! for `fsync`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::blocks::{BlockDigest, FileBlock};
use super::file_names::{CheckpointFileKind, CheckpointFileName, CheckpointFiles};

/// The interval in bytes at which the kernel is advised to write back and evict the file's cached
/// pages.
const EVICTION_INTERVAL_BYTES: u64 = 16 << 20;

pub enum WriteCommand {
    /// Starts a new data log.
    BeginDataLog,
    /// Appends to an existing data log, after the prefix that the digest covers.
    ContinueDataLog(CheckpointFileName, BlockDigest),
    AppendToDataLog(FileBlock),
    AppendToManifest(FileBlock),
    /// Finishes the manifest, and so this rank's part of a checkpoint.
    Commit,
    /// Writes no manifest for this checkpoint number.
    Skip,
}

struct BlockWriter {
    path: PathBuf,
    file: BufWriter<File>,
    digest: BlockDigest,
    /// The length of the prefix that a committed manifest refers to, if any does.
    committed_length: Option<u64>,
}

impl BlockWriter {
    fn open_at_digest(path: PathBuf, digest: BlockDigest) -> io::Result<BlockWriter> {
        let mut file = File::options().write(true).create(true).truncate(false).open(&path)?;
        file.set_len(digest.length)?;
        file.seek(SeekFrom::End(0))?;
        Ok(BlockWriter {
            path,
            file: BufWriter::new(file),
            digest,
            committed_length: (digest.length > 0).then_some(digest.length),
        })
    }

    fn append_block(&mut self, block: &FileBlock) -> io::Result<()> {
        let old_interval_count = self.digest.length / EVICTION_INTERVAL_BYTES;
        self.file.write_all(block.as_bytes())?;
        self.digest.add_block(block);
        if self.digest.length / EVICTION_INTERVAL_BYTES != old_interval_count {
            evict_page_cache(self.file.get_ref());
        }
        Ok(())
    }

    fn sync_file(&mut self) -> io::Result<()> {
        self.file.flush().and_then(|()| self.file.get_ref().sync_data())
    }

    /// Truncates the file to its committed prefix, or removes it. After an error, the next run
    /// cleans up.
    fn discard_uncommitted_data(self) {
        let (file, _) = self.file.into_parts();
        let _ = self
            .committed_length
            .map_or_else(|| fs::remove_file(self.path), |length| file.set_len(length));
    }
}

/// Evicts `_file` from the page cache, where it would displace other data and count against a
/// control group's limit.
fn evict_page_cache(_file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointers, and the file is open.
    unsafe {
        libc::posix_fadvise(std::os::fd::AsRawFd::as_raw_fd(_file), 0, 0, libc::POSIX_FADV_DONTNEED)
    };
}

/// Syncs the directory at `path`. A file system that does not support this is not an error.
fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all().or_else(|error| match error.kind() {
        io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => Ok(()),
        _ => Err(error),
    })
}

/// The flags that the writer thread shares with the search.
#[derive(Default)]
pub struct WriterStatus {
    /// Set when a write error has invalidated the data log.
    pub has_failed: AtomicBool,
    /// Set while a checkpoint is being written.
    pub is_busy: AtomicBool,
}

pub struct CheckpointWriter {
    names: CheckpointFiles,
    /// The name of the next manifest.
    name: CheckpointFileName,
    seed: u64,
    /// `None` after a write error, until a new data log is started.
    data_log: Option<BlockWriter>,
    manifest: Option<BlockWriter>,
    /// The number of the latest checkpoint whose directory entries are known to be durable.
    durable_number: u64,
    sync_directory: fn(&Path) -> io::Result<()>,
}

impl CheckpointWriter {
    pub fn new(names: CheckpointFiles, name: CheckpointFileName, seed: u64) -> CheckpointWriter {
        let durable_number = name.number - 1;
        CheckpointWriter {
            names,
            name,
            seed,
            data_log: None,
            manifest: None,
            durable_number,
            sync_directory,
        }
    }

    /// Executes `commands`, updates `status`, and reports write errors to `warn`.
    pub fn run_commands(
        mut self,
        commands: impl IntoIterator<Item = WriteCommand>,
        status: &WriterStatus,
        warn: fn(&str),
    ) {
        for command in commands {
            let ends_checkpoint = matches!(command, WriteCommand::Commit | WriteCommand::Skip);
            if let Err(error) = self.execute_command(command, warn) {
                self.discard_open_files();
                status.has_failed.store(true, Relaxed);
                warn(&format!(
                    "cannot write a checkpoint in {}: {error}; the previous checkpoint, if any, is kept",
                    self.names.directory.display()
                ));
            }
            if ends_checkpoint {
                self.name.number += 1;
                status.is_busy.store(false, Relaxed);
            }
        }
        self.discard_open_files();
    }

    fn discard_open_files(&mut self) {
        self.manifest
            .take()
            .into_iter()
            .chain(self.data_log.take())
            .for_each(BlockWriter::discard_uncommitted_data);
    }

    fn create_file(&self, kind: CheckpointFileKind) -> io::Result<BlockWriter> {
        BlockWriter::open_at_digest(
            self.names.format_path(CheckpointFileName { kind, ..self.name }),
            BlockDigest::default(),
        )
    }

    fn execute_command(&mut self, command: WriteCommand, warn: fn(&str)) -> io::Result<()> {
        match (command, &mut self.data_log) {
            (WriteCommand::BeginDataLog, _) => {
                self.discard_open_files();
                self.data_log = Some(self.create_file(CheckpointFileKind::DataLog)?);
            }
            (WriteCommand::ContinueDataLog(name, digest), _) => {
                self.data_log =
                    Some(BlockWriter::open_at_digest(self.names.format_path(name), digest)?)
            }
            (WriteCommand::Skip, _) => self.discard_open_files(),
            (_, None) => {}
            (WriteCommand::AppendToDataLog(block), Some(data_log)) => {
                data_log.append_block(&block)?
            }
            (WriteCommand::AppendToManifest(block), _) => {
                let manifest = self
                    .manifest
                    .take()
                    .map_or_else(|| self.create_file(CheckpointFileKind::TemporaryManifest), Ok)?;
                self.manifest.insert(manifest).append_block(&block)?;
            }
            (WriteCommand::Commit, Some(data_log)) => {
                let manifest = self.manifest.as_mut().ok_or(io::ErrorKind::InvalidInput)?;
                manifest.append_block(&FileBlock::create_trailer(
                    [manifest.digest, data_log.digest],
                    self.seed,
                ))?;
                data_log.sync_file()?;
                manifest.sync_file()?;
                fs::rename(&manifest.path, self.names.format_path(self.name))?;
                (data_log.committed_length, self.manifest) = (Some(data_log.digest.length), None);
                if let Err(error) = (self.sync_directory)(&self.names.directory) {
                    warn(&format!(
                        "cannot sync {}: {error}; the last durable checkpoint, if any, is also kept",
                        self.names.directory.display()
                    ));
                    self.names.remove_stale_files(Some(self.name), Some(self.durable_number))?;
                } else {
                    self.durable_number = self.names.remove_stale_files(Some(self.name), None)?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_directory_sync_keeps_only_durable_and_latest_checkpoint() {
        let directory = tempfile::tempdir().unwrap();
        let names = CheckpointFiles { directory: directory.path().into(), search: "s".into() };
        let commit = |number, count, sync_directory| {
            let name = CheckpointFileName {
                number,
                rank: 0,
                rank_count: 1,
                kind: CheckpointFileKind::Manifest,
            };
            let commands = (0..count).flat_map(|_| {
                [
                    WriteCommand::BeginDataLog,
                    WriteCommand::AppendToManifest(FileBlock::new(&0, &[], 0)),
                    WriteCommand::Commit,
                ]
            });
            let scribe = CheckpointWriter {
                sync_directory,
                ..CheckpointWriter::new(names.clone(), name, 0)
            };
            scribe.run_commands(commands, &Default::default(), |_| {});
            let entries = fs::read_dir(&directory).unwrap();
            let mut files: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
            files.sort();
            files
        };
        assert_eq!(commit(1, 2, sync_directory), ["s.2.0-of-1.body", "s.2.0-of-1.head"]);
        assert_eq!(
            commit(3, 5, |_| Err(io::Error::from_raw_os_error(libc::EIO))),
            ["s.2.0-of-1.body", "s.2.0-of-1.head", "s.7.0-of-1.body", "s.7.0-of-1.head"]
        );
        assert_eq!(commit(8, 1, sync_directory), ["s.8.0-of-1.body", "s.8.0-of-1.head"]);
    }
}
