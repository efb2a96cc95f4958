//! The result types of a search. Checkpoints store their fields in declaration order.

use serde::{Deserialize, Serialize};

use super::control::Stop;
use crate::system::{Events, SystemPath};

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct SearchStatistics {
    pub state_count: usize,
    pub transition_count: usize,
    /// The number of BFS levels whose states have all been expanded.
    pub depth: usize,
    /// A description of the state encoding and the table.
    pub storage: String,
    /// The state count of the checkpoint from which the search resumed.
    pub resumed_from: Option<usize>,
    /// If there are several partitions: for each, its state count and the bytes that it sent.
    pub partitions: Vec<(usize, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct SearchResult {
    /// For each target, the path to its witness; only the events if paths were not recorded.
    pub witnesses: Vec<Option<SystemPath>>,
    /// The union of the target events and recorded events that occurred.
    pub seen_events: Events,
    pub statistics: SearchStatistics,
    /// Why the search is incomplete, if it is.
    pub stop: Option<Stop>,
}

impl SearchResult {
    /// Returns the result of a search for `target_count` targets that `stop` ended before it began.
    pub(super) fn from_stop(target_count: usize, stop: Stop) -> SearchResult {
        SearchResult {
            witnesses: vec![None; target_count],
            seen_events: Events::NONE,
            statistics: SearchStatistics::default(),
            stop: Some(stop),
        }
    }
}
