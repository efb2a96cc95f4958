//! The append-only log of finished jobs: a header, then one line per job, prefixed by its checksum.
//!
//! Each line is synced to disk before its job counts as finished. A kill can therefore truncate
//! only the last line, and a damaged line invalidates only one job. A journal of an earlier version
//! is continued after a second header.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::diagnostics::Diagnostic;
use crate::jobs::limits::JobLimits;
use crate::jobs::{JobResult, create_io_error};

const FORMAT: &str = "lariat-journal";
const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct JournalHeader {
    format: String,
    version: u32,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct JournalEntry {
    pub job: String,
    /// The fingerprint of the input files for which the result was computed.
    pub fingerprint: Option<String>,
    /// The build that computed the result. Version 1 does not record it.
    pub build: Option<String>,
    /// The end time in UTC, as RFC 3339 with microseconds, so that string order is time order.
    #[serde(rename = "finished")]
    pub finished_at: String,
    pub limits: JobLimits,
    #[serde(rename = "answer")]
    pub result: JobResult,
}

/// The parsed contents of a journal file.
#[derive(Default)]
pub struct JournalContents {
    pub entries: Vec<JournalEntry>,
    pub damaged_lines: usize,
    /// The format version in the last header.
    pub version: Option<u32>,
}

/// A journal file that is open for appending, under an exclusive lock.
pub struct Journal {
    path: PathBuf,
    file: File,
}

fn format_header() -> String {
    let header = JournalHeader { format: FORMAT.into(), version: FORMAT_VERSION };
    serde_json::to_string(&header).expect("the type serializes to JSON")
}

fn compute_checksum(json: &str) -> String {
    format!("{:016x}", xxh3_64(json.as_bytes()))
}

impl JournalContents {
    pub fn read_journal(path: &Path) -> Result<JournalContents, Diagnostic> {
        let read = || {
            let lines = BufReader::new(File::open(path)?).split(b'\n');
            let mut contents = JournalContents::default();
            for line in lines {
                let line = line?;
                let line = encoding_rs::UTF_8.decode_with_bom_removal(&line).0;
                match line.trim() {
                    "" => {}
                    line => contents.add_line(line)?,
                }
            }
            Ok::<_, io::Error>(contents)
        };
        read().map_err(|error| create_io_error("read", path, error))
    }

    fn add_line(&mut self, line: &str) -> io::Result<()> {
        if let Some(version) = parse_header(line)? {
            self.version = Some(version);
        } else if self.version.is_some() {
            match parse_entry(line) {
                Some(entry) => self.entries.push(entry),
                None => self.damaged_lines += 1,
            }
        } else if !is_truncated_header(line) {
            return Err(io::Error::other("the file does not start with a lariat journal header"));
        }
        Ok(())
    }
}

/// Returns the format version if `line` is a header, and an error if that version is unknown.
fn parse_header(line: &str) -> io::Result<Option<u32>> {
    let header =
        serde_json::from_str::<JournalHeader>(line).ok().filter(|header| header.format == FORMAT);
    match header.map(|header| header.version) {
        Some(version) if !(1..=FORMAT_VERSION).contains(&version) => {
            Err(io::Error::other(format!(
                "the journal has format version {version}, but this lariat reads versions 1 to {FORMAT_VERSION}"
            )))
        }
        version => Ok(version),
    }
}

fn is_truncated_header(line: &str) -> bool {
    let prefix = line.trim_end_matches(|character: char| character.is_ascii_digit());
    !prefix.is_empty() && format_header().starts_with(prefix)
}

fn parse_entry(line: &str) -> Option<JournalEntry> {
    let (checksum, json) = line.split_once(' ')?;
    serde_json::from_str(json).ok().filter(|_| checksum == compute_checksum(json))
}

impl Journal {
    /// Returns the sorted paths of the journals in `directory`, including those of shards.
    pub fn list_journals(directory: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
        let list = || fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect();
        let paths: io::Result<Vec<PathBuf>> = list();
        let mut paths = paths.map_err(|error| create_io_error("read", directory, error))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "journal"));
        paths.sort();
        Ok(paths)
    }

    pub fn open_journal(path: PathBuf) -> Result<Journal, Diagnostic> {
        let version =
            if path.exists() { JournalContents::read_journal(&path)?.version } else { None };
        let open = || {
            let mut file = File::options().read(true).append(true).create(true).open(&path)?;
            // Other lock errors are ignored, because some cluster file systems do not support
            // locks.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another batch is writing to it"));
            }
            let (length, mut last_byte) = (file.metadata()?.len(), [0]);
            if length > 0
                && file.read_exact_at(&mut last_byte, length - 1).map(|()| last_byte != *b"\n")?
            {
                file.write_all(b"\n")?;
            }
            if version != Some(FORMAT_VERSION) {
                file.write_all(format!("{}\n", format_header()).as_bytes())?;
            }
            Ok(file)
        };
        Ok(Journal { file: open().map_err(|error| create_io_error("write", &path, error))?, path })
    }

    pub fn append_entry(&mut self, entry: &JournalEntry) -> Result<(), Diagnostic> {
        let json = serde_json::to_string(entry).expect("the type serializes to JSON");
        let line = format!("{} {json}\n", compute_checksum(&json));
        let result = self.file.write_all(line.as_bytes()).and_then(|()| self.file.sync_data());
        result.map_err(|error| create_io_error("write", &self.path, error))
    }
}
