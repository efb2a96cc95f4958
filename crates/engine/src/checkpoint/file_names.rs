//! The names of one search's checkpoint files, and the removal of stale files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Creates a file in `directory` that is removed unless it is persisted. It has the default
/// permissions of a new file.
pub fn create_temporary_file(directory: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(prefix).make_in(directory, |path| File::create_new(path))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CheckpointFileKind {
    Manifest,
    /// A manifest that is being written.
    TemporaryManifest,
    DataLog,
}

pub const EXTENSIONS: [(CheckpointFileKind, &str); 3] = [
    (CheckpointFileKind::Manifest, "head"),
    (CheckpointFileKind::TemporaryManifest, "draft"),
    (CheckpointFileKind::DataLog, "body"),
];

/// A parsed file name, as in `safety.7.0-of-2.head`. A data log has the number of the first
/// checkpoint that may use it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CheckpointFileName {
    pub number: u64,
    pub rank: usize,
    pub rank_count: usize,
    pub kind: CheckpointFileKind,
}

#[derive(Clone)]
pub struct CheckpointFiles {
    pub directory: PathBuf,
    pub search: String,
}

impl CheckpointFiles {
    pub fn format_path(
        &self,
        CheckpointFileName { number, rank, rank_count, kind }: CheckpointFileName,
    ) -> PathBuf {
        let extension = EXTENSIONS[kind as usize].1;
        self.directory.join(format!("{}.{number}.{rank}-of-{rank_count}.{extension}", self.search))
    }

    fn parse_file_name(&self, name: &str) -> Option<CheckpointFileName> {
        let (number, rest) = name.strip_prefix(&self.search)?.strip_prefix('.')?.split_once('.')?;
        let (rank, rest) = rest.split_once("-of-")?;
        let (rank_count, extension) = rest.split_once('.')?;
        let kind = EXTENSIONS.iter().find(|entry| entry.1 == extension)?.0;
        let name = CheckpointFileName {
            number: number.parse().ok()?,
            rank: rank.parse().ok()?,
            rank_count: rank_count.parse().ok()?,
            kind,
        };
        (name.rank < name.rank_count).then_some(name)
    }

    pub fn list_files(&self) -> io::Result<CheckpointListing> {
        let entries = fs::read_dir(&self.directory)?.collect::<io::Result<Vec<_>>>()?;
        Ok(CheckpointListing(
            entries
                .iter()
                .filter_map(|entry| self.parse_file_name(entry.file_name().to_str()?))
                .collect(),
        ))
    }

    /// Removes the files that neither the latest checkpoint nor checkpoint `retained` needs, and
    /// returns the number of the latest. If other ranks may be writing, `local_manifest` is the
    /// manifest that this rank has just written, and their newer files are kept.
    pub fn remove_stale_files(
        &self,
        local_manifest: Option<CheckpointFileName>,
        retained: Option<u64>,
    ) -> io::Result<u64> {
        let listing = self.list_files()?;
        let latest = listing.find_latest_manifests();
        // Other ranks may still complete this rank's last two checkpoints. Earlier incomplete
        // checkpoints have failed on some rank.
        let pending = local_manifest.iter().flat_map(|&local_manifest| {
            [
                local_manifest,
                CheckpointFileName { number: local_manifest.number - 1, ..local_manifest },
            ]
        });
        let pending: Vec<CheckpointFileName> = pending.collect();
        let number = latest.first().map_or(0, |manifest| manifest.number);
        let is_needed = |name: CheckpointFileName| {
            let pending = pending.iter().filter(|manifest| manifest.number > number);
            let is_retained = |manifest: &&CheckpointFileName| {
                manifest.kind == CheckpointFileKind::Manifest && Some(manifest.number) == retained
            };
            let retained = listing.0.iter().filter(is_retained);
            let mut manifests = latest.get(name.rank).into_iter().chain(pending).chain(retained);
            manifests
                .any(|&manifest| manifest == name || listing.find_data_log(manifest) == Some(name))
        };
        let is_stale = |name: CheckpointFileName| {
            name.number < number
                || local_manifest.is_none_or(|local_manifest| local_manifest.rank == name.rank)
        };
        // Manifests are removed first, so that none is left without its data log.
        for kind in [
            CheckpointFileKind::Manifest,
            CheckpointFileKind::TemporaryManifest,
            CheckpointFileKind::DataLog,
        ] {
            let names = listing.0.iter().filter(|name| name.kind == kind);
            for &name in names.filter(|&&name| is_stale(name) && !is_needed(name)) {
                match fs::remove_file(self.format_path(name)) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(number)
    }
}

pub struct CheckpointListing(Vec<CheckpointFileName>);

impl CheckpointListing {
    /// Returns the manifests of the latest complete checkpoint, in rank order.
    pub fn find_latest_manifests(&self) -> Vec<CheckpointFileName> {
        let mut counts: BTreeMap<(u64, usize), usize> = BTreeMap::new();
        for manifest in self.0.iter().filter(|name| name.kind == CheckpointFileKind::Manifest) {
            *counts.entry((manifest.number, manifest.rank_count)).or_default() += 1;
        }
        let complete = counts.into_iter().rfind(|&((_, rank_count), count)| count == rank_count);
        let (number, rank_count) = complete.map_or((0, 0), |complete| complete.0);
        (0..rank_count)
            .map(|rank| CheckpointFileName {
                number,
                rank,
                rank_count,
                kind: CheckpointFileKind::Manifest,
            })
            .collect()
    }

    /// Returns the data log of `manifest`: its rank's latest data log whose number is not higher.
    pub fn find_data_log(&self, manifest: CheckpointFileName) -> Option<CheckpointFileName> {
        let is_candidate = |name: &CheckpointFileName| {
            name.number <= manifest.number
                && *name
                    == CheckpointFileName {
                        number: name.number,
                        kind: CheckpointFileKind::DataLog,
                        ..manifest
                    }
        };
        self.0.iter().copied().filter(is_candidate).max_by_key(|name| name.number)
    }
}
