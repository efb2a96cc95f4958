//! The reasons to reject a checkpoint.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The format version that this build writes. Before version 3, manifests have no build stamp. In
/// version 1, those of several ranks also lack the partition function.
pub const FORMAT_VERSION: u32 = 3;

/// Why a checkpoint cannot be used. Its files are then left unchanged.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum CheckpointError {
    /// Holds a description of the first difference between the two runs.
    #[error("{0}; pass another --checkpoint directory or delete it")]
    OtherRun(String),
    #[error(
        "its state layout or successor order differs from that of this build of lariat; pass another --checkpoint directory or delete it"
    )]
    OtherSearch,
    #[error("it has format version {0}, but this build reads versions 1 to {FORMAT_VERSION}")]
    Version(u32),
    #[error("{0} is damaged; delete the directory to restart the search")]
    Damaged(String),
    #[error("the ranks see different files in the directory; it must be on a shared file system")]
    NotShared,
    #[error("the directory is locked by another run")]
    InUse,
    #[error("{0}")]
    Io(String),
}

impl CheckpointError {
    pub(super) fn from_io_error(path: &Path, error: &io::Error) -> CheckpointError {
        match error.kind() {
            ErrorKind::InvalidData | ErrorKind::UnexpectedEof => {
                CheckpointError::Damaged(path.display().to_string())
            }
            _ => CheckpointError::Io(format!("{}: {error}", path.display())),
        }
    }
}
