//! Decodes stored states and expands them into a batch of successors, whose size it adapts.

use std::ops::Range;

use super::control::SearchControl;
use super::coordinator::{EdgeMetadata, SuccessorRouter};
use super::frontier::StateId;
use crate::product::{Product, ProductGenerator, assign_segment_indices};
use crate::store::{KeyList, VisitedSet, WorkerBatch};
use crate::system::{Events, Expansion, SuccessorGenerator};

/// The target successor count of a batch: large enough to hide memory latency, and small enough to
/// fit in the cache.
const BATCH_STATES: usize = 256;
const BATCH_WORDS: usize = 3072;
/// The maximum size of a batch in words, for states with unusually many successors.
const MAX_BATCH_WORDS: usize = 1 << 18;

fn get_batch_length(vector_length: usize) -> usize {
    (BATCH_WORDS / vector_length).clamp(16, BATCH_STATES)
}

pub struct BatchResult {
    /// The number of expanded states; at least 1.
    pub parent_count: usize,
    /// The events of the last expanded state. No earlier state has any of `Expansion::stop_events`.
    pub last_events: Events,
    /// Present if a successor needs longer vectors than the store has. The batch is then empty.
    pub required_vector_length: Option<usize>,
}

pub struct BatchExpander<'a> {
    pub generator: ProductGenerator<'a>,
    pub expansion: Expansion,
    pub batch: WorkerBatch,
    /// For each successor that remains after the remote successors are removed, its index at
    /// generation.
    original_indices: Vec<u32>,
    /// Scratch buffers: the indices of the removed successors, and of the inserted successors that
    /// were moved into the gaps.
    remote_indices: Vec<u32>,
    moved_indices: Vec<u32>,
    max_parent_count: usize,
}

impl<'a> BatchExpander<'a> {
    pub fn new(
        product: &'a Product,
        visited: &VisitedSet,
        control: &'a SearchControl,
    ) -> BatchExpander<'a> {
        let (mut batch, batch_length) =
            (visited.take_batch(), get_batch_length(visited.get_vector_length()));
        // With small levels on several partitions, an expander lives for only one or two batches.
        batch.get_parentless_states_mut().reserve_states(batch_length + batch_length / 2);
        BatchExpander {
            generator: product.create_generator(&control.is_cancelled),
            expansion: Expansion {
                stop_events: Events::CANCELLED,
                max_successor_count: MAX_BATCH_WORDS / visited.get_vector_length() + 1,
                ..Expansion::new(false)
            },
            batch,
            original_indices: Vec::new(),
            remote_indices: Vec::new(),
            moved_indices: Vec::new(),
            max_parent_count: batch_length / 4,
        }
    }

    /// For passes over a complete state space: generates only the edges that may lie on an
    /// accepting cycle, and evaluates no state predicates.
    pub fn for_internal_edges(
        product: &'a Product,
        visited: &VisitedSet,
        control: &'a SearchControl,
        tracks_fairness: bool,
    ) -> BatchExpander<'a> {
        let mut expander = BatchExpander::new(product, visited, control);
        expander.generator.remove_predicates(Events(!0));
        expander.generator.restrict_to_internal_edges();
        expander.expansion.fairness_marks = tracks_fairness.then(Vec::new);
        expander
    }

    /// Replaces `self.batch` by the successors of the `keys` in a prefix of `range`.
    ///
    /// # Safety
    /// `keys` must be keys in `visited` of reachable states of the product.
    #[inline(always)]
    pub unsafe fn expand_keys(
        &mut self,
        visited: &VisitedSet,
        keys: &KeyList,
        range: Range<usize>,
    ) -> BatchResult {
        let end = range.end.min(range.start + self.max_parent_count);
        visited.decode_parents(keys, range.start..end, &mut self.batch);
        let (parents, successors, parent_indices) = self.batch.get_buffers_mut();
        // SAFETY: the caller guarantees reachability.
        let last_events = unsafe {
            self.generator.expand_batch(parents, 0..parents.len(), successors, &mut self.expansion)
        };
        let (parent_count, vector_length) =
            (self.expansion.offsets.len(), parents.get_vector_length());
        if vector_length > visited.get_vector_length() {
            parents.reset_to_length(visited.get_vector_length());
            successors.reset_to_length(visited.get_vector_length());
            let required_vector_length = Some(vector_length);
            return BatchResult { parent_count, last_events, required_vector_length };
        }
        assign_segment_indices(&self.expansion.offsets, successors.len(), parent_indices);
        let batch_length = get_batch_length(vector_length);
        if parent_count >= self.max_parent_count || successors.len() > 2 * batch_length {
            let estimate = parent_count * batch_length / successors.len().max(parent_count);
            self.max_parent_count = estimate.clamp(1, 2 * self.max_parent_count);
        }
        BatchResult { parent_count, last_events, required_vector_length: None }
    }

    /// Returns the index at which the successor now at `index` was generated. Automaton edges and
    /// fairness marks are stored by that index.
    #[inline(always)]
    pub fn get_original_index(&self, index: usize) -> usize {
        self.original_indices.get(index).map_or(index, |&original| original as usize)
    }

    /// Returns the parent of the successor at `index`, and its index among that parent's successors.
    #[inline(always)]
    pub fn get_origin(&self, first_parent: StateId, index: usize) -> (StateId, u32) {
        let parent_index = self.batch.parent_indices[index] as usize;
        let offset = self.expansion.offsets[parent_index];
        (first_parent.offset_by(parent_index), self.get_original_index(index) as u32 - offset)
    }

    /// Moves the successors that other partitions own to `router`. `create_metadata` gets the index
    /// of each.
    pub fn route_remote_successors(
        &mut self,
        router: &mut dyn SuccessorRouter,
        create_metadata: impl Fn(&BatchExpander, usize) -> EdgeMetadata,
    ) {
        self.original_indices.clear();
        router.extract_remote_states(self.batch.get_buffers_mut().1, &mut self.remote_indices);
        if let Some(metadata) = router.get_metadata_buffer() {
            let indices = self.remote_indices.iter();
            metadata.extend(indices.map(|&index| create_metadata(self, index as usize)));
        }
        let (_, successors, parent_indices) = self.batch.get_buffers_mut();
        self.original_indices.extend(0..successors.len() as u32);
        // Few successors are remote, so filling the gaps from the end moves the fewest states.
        successors.swap_remove_indices(&self.remote_indices);
        for &index in self.remote_indices.iter().rev() {
            parent_indices.swap_remove(index as usize);
            self.original_indices.swap_remove(index as usize);
        }
    }

    /// Reorders the batch's inserted states so that those that filled gaps come last. Generation
    /// order keeps the parent log compact and the next level's branches predictable.
    pub fn restore_generation_order(&mut self) {
        let (inserted, original_indices) =
            (&mut self.batch.lookups.inserted_indices, &self.original_indices);
        if original_indices.is_empty() {
            return;
        }
        // Each index is written to both lists and counted in one, to avoid an unpredictable branch.
        self.moved_indices.resize(inserted.len(), 0);
        let (mut unmoved_count, mut moved_count) = (0, 0);
        for position in 0..inserted.len() {
            let index = inserted[position];
            (inserted[unmoved_count], self.moved_indices[moved_count]) = (index, index);
            let is_moved = original_indices[index as usize] != index;
            unmoved_count += usize::from(!is_moved);
            moved_count += usize::from(is_moved);
        }
        inserted[unmoved_count..].copy_from_slice(&self.moved_indices[..moved_count]);
    }
}
