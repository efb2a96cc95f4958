//! Converts between the states of a path and its successor indices, one state at a time.

use super::generator::{Product, ProductGenerator};
use crate::system::{
    Expansion, NEVER_CANCELLED, PathState, ProcessSet, StateBatch, SuccessorGenerator, SystemPath,
    strip_trailing_zeros,
};

/// A position on a path of a product. Its memory does not depend on the length of the path.
///
/// Invariant: every state in `candidates` is reachable.
pub struct PathWalker<'a> {
    generator: ProductGenerator<'a>,
    expansion: Expansion,
    /// The initial states, or the successors of the previous state.
    candidates: StateBatch,
    /// The index of the current state in `candidates`, once the first is selected.
    current_index: Option<usize>,
    scratch: StateBatch,
}

impl<'a> PathWalker<'a> {
    /// Returns a walker whose first step selects an initial state.
    pub fn new(product: &'a Product<'a>, is_fair: bool) -> PathWalker<'a> {
        let candidates = product.system.get_initial_states();
        PathWalker {
            generator: product.create_generator(&NEVER_CANCELLED),
            expansion: Expansion::new(is_fair),
            scratch: StateBatch::new(candidates.get_vector_length()),
            candidates,
            current_index: None,
        }
    }

    /// Returns a walker at `state`.
    ///
    /// # Safety
    /// `state` must be reachable in `product`, and have a vector length that `product` uses.
    pub unsafe fn from_state(product: &'a Product<'a>, is_fair: bool, state: &[u64]) -> Self {
        let walker = PathWalker::new(product, is_fair);
        PathWalker { candidates: StateBatch::from_state(state), current_index: Some(0), ..walker }
    }

    /// Replaces the candidates by the successors of the current state, if there is one.
    fn expand_current_state(&mut self) {
        let Some(index) = self.current_index else { return };
        let PathWalker { generator, expansion, candidates, scratch, .. } = self;
        // SAFETY: every candidate is reachable.
        unsafe { generator.expand_state(candidates, index, scratch, expansion) };
        std::mem::swap(candidates, scratch);
    }

    /// Moves to the successor at `index`, and returns it if it exists.
    ///
    /// # Safety
    /// The current state must have valid successors, as has every state of a path but the last.
    pub unsafe fn follow_index(&mut self, index: u32) -> Option<&[u64]> {
        self.expand_current_state();
        self.current_index = Some(index as usize).filter(|&index| index < self.candidates.len());
        Some(self.candidates.get_state(self.current_index?))
    }

    /// Returns the candidate states of the last step.
    pub fn get_candidates(&self) -> &StateBatch {
        &self.candidates
    }

    /// Moves to the successor `target` by a step with `fairness_marks`, and returns its index if
    /// it exists. `None` for `fairness_marks` accepts any step.
    ///
    /// # Safety
    /// The current state must have valid successors.
    pub unsafe fn advance_to_successor(
        &mut self,
        target: &[u64],
        fairness_marks: Option<ProcessSet>,
    ) -> Option<u32> {
        self.expand_current_state();
        let is_match = |&index: &usize| {
            strip_trailing_zeros(self.candidates.get_state(index)) == strip_trailing_zeros(target)
                && fairness_marks
                    .is_none_or(|marks| marks == self.expansion.get_fairness_marks(index))
        };
        self.current_index = (0..self.candidates.len()).find(is_match);
        Some(self.current_index? as u32)
    }
}

/// Returns an iterator that regenerates the states of `path`. It ends early if the successor
/// function of a library model is not deterministic, which the validation of the path then reports.
///
/// # Safety
/// `path` must be a path of `product`.
pub unsafe fn iter_path_states<'a>(
    product: &'a Product<'a>,
    path: &'a SystemPath,
    is_fair: bool,
) -> impl Iterator<Item = PathState> {
    let mut walker = PathWalker::new(product, is_fair && path.cycle_start.is_some());
    path.successor_indices.iter().enumerate().map_while(move |(state_index, &successor_index)| {
        // SAFETY: the caller guarantees that the step exists.
        let vector = unsafe { walker.follow_index(successor_index) }?.to_vec();
        let is_in_cycle = path.cycle_start.is_some_and(|start| state_index > start);
        let get_marks = || walker.expansion.get_fairness_marks(successor_index as usize);
        Some(PathState { vector, cycle_marks: is_in_cycle.then(get_marks) })
    })
}
