//! Saves a search and resumes it. [`resume_search`] gives the search its checkpoint sink.
//!
//! A checkpoint directory belongs to one run, which a small JSON file describes. Each search of the
//! run has a [`CheckpointSequence`] of numbered checkpoints there. For each rank, a checkpoint is a
//! *manifest* (`.head`), which is written completely and then renamed into place, and a prefix of
//! an append-only *data log* (`.body`), which later manifests share.
//!
//! Invariant: a checkpoint exists once all its manifests do, and all data that they refer to is
//! durable by then. Files are removed only after a later checkpoint exists.

mod blocks;
mod checkpointer;
mod directory;
mod error;
mod file_names;
mod records;
mod restore;
mod run_key;
mod save;
mod sequence;
mod writer;

pub(crate) use checkpointer::resume_search;
pub use directory::{CheckpointDirectory, is_checkpoint_file_name, read_run_key};
pub use error::CheckpointError;
pub use run_key::{INCLUDES_KEY, RunKey, find_differing_key};
pub(crate) use sequence::CheckpointSequence;
