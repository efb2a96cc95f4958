//! The next-state function, and the retry loop for successors that need a longer state vector.
//!
//! Invariant: successors, their order and the events depend on the state alone. Traces, OWCTY and
//! checkpoints all rely on expanding a state again.

use std::ops::Range;

use super::events::Events;
use super::process_set::ProcessSet;
use crate::system::StateBatch;

/// The limits and the per-parent results of [`SuccessorGenerator::expand_batch`].
pub struct Expansion {
    /// The batch ends after the first parent that raises one of these events.
    pub stop_events: Events,
    /// The batch ends after the parent that brings the successors to this count.
    pub max_successor_count: usize,
    /// For each expanded parent, the index of its first successor.
    pub offsets: Vec<u32>,
    /// For each expanded parent, its events.
    pub events: Vec<Events>,
    /// If requested, for each successor the processes that move or are disabled. A cycle is weakly
    /// fair if the union over its edges has every process.
    pub fairness_marks: Option<Vec<ProcessSet>>,
}

impl Expansion {
    pub fn new(tracks_fairness: bool) -> Expansion {
        Expansion {
            stop_events: Events::NONE,
            max_successor_count: usize::MAX,
            offsets: Vec::new(),
            events: Vec::new(),
            fairness_marks: tracks_fairness.then(Vec::new),
        }
    }

    /// Returns the fairness marks of the successor at `index`, or all if they were not requested.
    #[inline(always)]
    pub fn get_fairness_marks(&self, index: usize) -> ProcessSet {
        self.fairness_marks.as_ref().map_or(ProcessSet::ALL, |marks| marks[index])
    }
}

/// One thread's next-state function.
///
/// Compiled code indexes tables with the values in a state, unchecked. So the `unsafe` methods need
/// *reachable* states: initial states of the generator's system, or valid successors of such
/// states, with any automaton state of the product and with any number of trailing zero words.
pub trait SuccessorGenerator {
    /// Appends the successors of the state at `index` to `successors`, which has the same vector
    /// length, and one entry for each to `fairness_marks`. Returns the state's events.
    ///
    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn append_successors(
        &mut self,
        states: &StateBatch,
        index: usize,
        successors: &mut StateBatch,
        fairness_marks: Option<&mut Vec<ProcessSet>>,
    ) -> Events;

    /// Returns the value of `proposition` in the state at `index`, or `None` for a run-time error.
    ///
    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn evaluate_proposition(
        &mut self,
        states: &StateBatch,
        index: usize,
        proposition: usize,
    ) -> Option<bool>;

    /// As `append_successors`, for the system's never claim `claim`, whose location is the
    /// automaton state.
    ///
    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn expand_claim(
        &mut self,
        _states: &StateBatch,
        _index: usize,
        claim: usize,
        _successors: &mut StateBatch,
    ) -> Events {
        unreachable!("claim {claim} was requested from a system that runs no never claims")
    }

    /// Returns the length to try after `vector_length` raised [`Events::VECTOR_TOO_SHORT`].
    fn get_next_vector_length(&self, vector_length: usize) -> usize;

    /// Called before the first expansion of a batch. A wrapper forwards it.
    #[inline(always)]
    fn begin_batch(&mut self) {}

    /// Called after the last expansion of a batch, to complete `successors` in place. A wrapper
    /// forwards it first.
    #[inline(always)]
    fn finish_batch(&mut self, _successors: &mut StateBatch) {}

    /// Replaces `successors` by those of a nonempty prefix of `range`, up to the limits in
    /// `expansion`, and records each parent's results there. Returns the last parent's events.
    ///
    /// If a successor needs a longer vector, `states` and `successors` are widened, so the result
    /// never has [`Events::VECTOR_TOO_SHORT`].
    ///
    /// # Safety
    /// The states in `range` must be reachable.
    #[inline(always)]
    unsafe fn expand_batch(
        &mut self,
        states: &mut StateBatch,
        range: Range<usize>,
        successors: &mut StateBatch,
        expansion: &mut Expansion,
    ) -> Events {
        expand_with_retry(self, states, |generator, states| {
            // SAFETY: the caller guarantees reachability, which widening preserves.
            unsafe { try_expand_batch(generator, states, range.clone(), successors, expansion) }
        })
    }

    /// As `expand_batch`, for the single state at `index`.
    ///
    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn expand_state(
        &mut self,
        states: &mut StateBatch,
        index: usize,
        successors: &mut StateBatch,
        expansion: &mut Expansion,
    ) -> Events {
        // SAFETY: the caller guarantees reachability.
        unsafe { self.expand_batch(states, index..index + 1, successors, expansion) }
    }
}

/// One attempt of [`SuccessorGenerator::expand_batch`], which ends at [`Events::VECTOR_TOO_SHORT`].
///
/// # Safety
/// The states in `range` must be reachable.
#[inline(always)]
pub(super) unsafe fn try_expand_batch<G: SuccessorGenerator + ?Sized>(
    generator: &mut G,
    states: &StateBatch,
    range: Range<usize>,
    successors: &mut StateBatch,
    expansion: &mut Expansion,
) -> Events {
    successors.reset_to_length(states.get_vector_length());
    expansion.offsets.clear();
    expansion.events.clear();
    expansion.fairness_marks.iter_mut().for_each(Vec::clear);
    generator.begin_batch();
    let (stop_events, mut events) =
        (expansion.stop_events | Events::VECTOR_TOO_SHORT, Events::NONE);
    for index in range {
        expansion.offsets.push(successors.len() as u32);
        let fairness_marks = expansion.fairness_marks.as_mut();
        // SAFETY: the caller guarantees reachability.
        events = unsafe { generator.append_successors(states, index, successors, fairness_marks) };
        expansion.events.push(events);
        if events.contains_any(stop_events) || successors.len() >= expansion.max_successor_count {
            break;
        }
    }
    generator.finish_batch(successors);
    events
}

/// Widens `states` if `events` has [`Events::VECTOR_TOO_SHORT`]. Returns whether it did.
#[inline(always)]
pub(super) fn widen_if_too_short<G: SuccessorGenerator + ?Sized>(
    generator: &G,
    states: &mut StateBatch,
    events: Events,
) -> bool {
    let is_too_short = events.contains_any(Events::VECTOR_TOO_SHORT);
    if is_too_short {
        *states =
            states.to_vector_length(generator.get_next_vector_length(states.get_vector_length()));
    }
    is_too_short
}

/// Calls `attempt` on `states`, widened until it no longer raises [`Events::VECTOR_TOO_SHORT`].
/// Returns the events of the last call.
#[inline(always)]
pub(crate) fn expand_with_retry<G: SuccessorGenerator + ?Sized>(
    generator: &mut G,
    states: &mut StateBatch,
    mut attempt: impl FnMut(&mut G, &StateBatch) -> Events,
) -> Events {
    loop {
        let events = attempt(generator, states);
        if !widen_if_too_short(generator, states, events) {
            return events;
        }
    }
}
