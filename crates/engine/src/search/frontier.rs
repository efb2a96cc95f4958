//! The frontier of a level-synchronous search: two levels of keys, in chunks.

use std::ops::Range;

use crossbeam::deque::Worker;
use serde::{Deserialize, Serialize};

use crate::store::KeyList;

pub const MIN_CHUNK_LENGTH: usize = 32;
pub const MAX_CHUNK_LENGTH: usize = 4096;

/// Identifies a state in the parent log. It is meaningless in a search that records no paths.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug, Serialize, Deserialize)]
pub struct StateId(pub u64);

impl StateId {
    /// Returns the ID that was assigned `count` states later.
    #[inline(always)]
    pub fn offset_by(self, count: usize) -> StateId {
        StateId(self.0 + count as u64)
    }
}

/// States of one level, with consecutive IDs. The unit of work stealing.
pub struct Chunk {
    pub keys: KeyList,
    pub(super) visited_count: usize,
    pub first_id: StateId,
}

impl Chunk {
    pub fn new(keys: KeyList, first_id: StateId) -> Chunk {
        Chunk { keys, visited_count: 0, first_id }
    }

    pub fn get_unvisited_range(&self) -> Range<usize> {
        self.visited_count..self.keys.len()
    }
}

/// Returns the number of unvisited states in `chunks`.
pub fn count_unvisited_states(chunks: &[Chunk]) -> usize {
    chunks.iter().map(|chunk| chunk.get_unvisited_range().len()).sum()
}

#[derive(Default)]
pub struct Frontier {
    pub current: Vec<Chunk>,
    pub next: Vec<Chunk>,
    /// The number of finished levels.
    pub depth: usize,
    pub(super) latest_level_size: usize,
    pub(super) max_level_size: usize,
}

impl Frontier {
    pub fn new(current: Vec<Chunk>) -> Frontier {
        Frontier { current, ..Frontier::default() }
    }

    pub fn len(&self) -> usize {
        count_unvisited_states(&self.current) + count_unvisited_states(&self.next)
    }

    pub fn is_empty(&self) -> bool {
        self.current.is_empty() && self.next.is_empty()
    }

    /// Returns the size of the latest level divided by that of the largest.
    pub fn get_level_size_ratio(&self) -> f64 {
        (self.latest_level_size + 1) as f64 / (self.max_level_size + 1) as f64
    }

    pub fn get_level_mut(&mut self, is_next: bool) -> &mut Vec<Chunk> {
        if is_next { &mut self.next } else { &mut self.current }
    }

    /// Makes the next level current. The current level must be empty.
    pub fn advance_level(&mut self) {
        std::mem::swap(&mut self.current, &mut self.next);
        self.depth += 1;
        self.latest_level_size = count_unvisited_states(&self.current);
        self.max_level_size = self.max_level_size.max(self.latest_level_size);
    }

    /// Returns the keys of every chunk, which re-encoding must rewrite.
    pub fn collect_key_lists(&mut self) -> Vec<&mut KeyList> {
        self.current.iter_mut().chain(&mut self.next).map(|chunk| &mut chunk.keys).collect()
    }
}

/// One worker's queue for the states of the next level.
pub struct LevelOutput {
    open_chunk: Option<Chunk>,
    pub(super) chunk_length: usize,
    pub(super) deque: Worker<Chunk>,
    pub(super) pushed_count: usize,
}

impl LevelOutput {
    pub(super) fn new(deque: Worker<Chunk>) -> LevelOutput {
        LevelOutput { open_chunk: None, chunk_length: MIN_CHUNK_LENGTH, deque, pushed_count: 0 }
    }

    /// Appends the `keys` at `indices`, whose IDs are consecutive from `first_id`.
    #[inline]
    pub fn push_keys(&mut self, keys: &KeyList, mut indices: &[u32], mut first_id: StateId) {
        self.pushed_count += indices.len();
        while !indices.is_empty() {
            let chunk = self.open_chunk.get_or_insert_with(|| {
                Chunk::new(KeyList::with_capacity(self.chunk_length), first_id)
            });
            let (fitting, remaining) =
                indices.split_at(indices.len().min(self.chunk_length - chunk.keys.len()));
            chunk.keys.extend_from_indices(keys, fitting);
            (indices, first_id) = (remaining, first_id.offset_by(fitting.len()));
            if chunk.keys.len() == self.chunk_length {
                self.flush();
            }
        }
    }

    pub(super) fn flush(&mut self) {
        if let Some(chunk) = self.open_chunk.take() {
            self.deque.push(chunk);
        }
    }
}

pub struct VisitResult {
    pub visited_count: usize,
    /// Whether all workers must pause.
    pub must_pause: bool,
}

pub trait Visitor {
    /// Visits a prefix of `range`, which may be empty.
    fn visit_chunk(
        &mut self,
        chunk: &Chunk,
        range: Range<usize>,
        output: &mut LevelOutput,
    ) -> VisitResult;

    /// Called when this worker, one of `worker_count`, stops visiting: at a pause or, with
    /// `is_level_empty`, at the end of a single level.
    fn finish_visits(
        &mut self,
        _is_level_empty: bool,
        _worker_count: usize,
        _output: &mut LevelOutput,
    ) {
    }
}
