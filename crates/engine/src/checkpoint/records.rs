//! The records in a checkpoint's files. The encoding is positional: fields and variants keep their order.
//!
//! The data log has what only grows: keys, interned subvectors and parent logs. The manifest has a
//! header, a summary and the frontier.

use serde::{Deserialize, Serialize};

use super::blocks::BlockReader;
use super::error::CheckpointError;
use super::sequence::{CheckpointSequence, CheckpointShard};
use crate::search::space::{InDegreeOverflow, LogSegment, OwctyState, WitnessTable};
use crate::search::{SearchResult, StateId};
use crate::store::{RecordFormat, VisitedSetSchema};
use crate::system::TransitionSystem;

/// The first block of a manifest.
#[derive(Serialize, Deserialize)]
struct ManifestHeader<R> {
    fingerprint: u64,
    coverage: Vec<bool>,
    /// Present if the search has finished. No block follows then.
    result: Option<R>,
}

/// The second block of a manifest. With several partitions, the partition function follows it in
/// the block; version 1 has none, and hashed whole states.
#[derive(Serialize, Deserialize)]
pub struct SearchSummary {
    pub schema: VisitedSetSchema,
    pub state_count: usize,
    pub total_state_count: usize,
    pub transition_count: usize,
    pub depth: usize,
    pub witnesses: WitnessTable,
    pub in_degree_overflows: Vec<InDegreeOverflow>,
    /// Present if the saved frontier is that of OWCTY.
    pub owcty_state: Option<OwctyState>,
}

/// The type tag of every other block, which determines the format of its raw bytes.
#[derive(Serialize, Deserialize)]
pub enum BlockLabel {
    Keys(RecordFormat),
    Subvectors { table_index: usize },
    ParentLog(LogSegment),
    FrontierChunk { format: RecordFormat, is_next_level: bool, first_id: StateId },
}

/// The checkpoints of one search.
///
/// Keys and successor indices are valid only for the product that generated them. Each manifest
/// therefore starts with a fingerprint of the product's behaviour, which must match on resumption.
#[derive(Clone, Copy)]
pub struct SearchCheckpoints<'a> {
    pub sequence: &'a CheckpointSequence<'a>,
    pub system: &'a dyn TransitionSystem,
    pub fingerprint: u64,
}

impl SearchCheckpoints<'_> {
    /// Starts a manifest, with the `result` of a finished search.
    pub fn write_header(self, result: Option<&SearchResult>) {
        let coverage = self.system.export_coverage();
        let header = ManifestHeader { fingerprint: self.fingerprint, coverage, result };
        self.sequence.append_to_manifest(&header, self.sequence.get_stamp());
    }

    /// Checks the header of `shard`, and merges its coverage unless another build wrote it.
    /// Returns its result,
    /// if it has one, and the remaining blocks of the manifest.
    pub fn read_header(
        self,
        shard: &CheckpointShard,
    ) -> Result<(Option<SearchResult>, BlockReader), CheckpointError> {
        let mut manifest = shard.read_manifest();
        let block = manifest.next().ok_or_else(|| shard.create_damage_error())??;
        let header: ManifestHeader<SearchResult> =
            block.decode_label().ok_or_else(|| shard.create_damage_error())?.0;
        if header.fingerprint != self.fingerprint {
            return Err(CheckpointError::OtherSearch);
        }
        if !self.sequence.is_from_other_build {
            self.system.merge_coverage(&header.coverage);
        }
        Ok((header.result, manifest))
    }
}
