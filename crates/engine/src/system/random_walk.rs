//! A walk from the first initial state, which restarts at dead ends. The caller draws the choices.
//!
//! Checkpoints store a fingerprint of such walks, so the sequence of states for given choices must
//! not change. That is why an attempt that only widens the vectors counts as a step.

use std::rc::Rc;

use foldhash::HashMap;

use super::events::Events;
use super::generator::{Expansion, SuccessorGenerator, try_expand_batch, widen_if_too_short};
use crate::system::StateBatch;

/// An expanded state of a walk.
pub(crate) struct WalkStep<T> {
    pub state: StateBatch,
    pub events: Events,
    /// Empty if `events` makes the successors invalid.
    pub successors: StateBatch,
    pub annotation: T,
}

pub(crate) struct RandomWalk<G, T> {
    generator: G,
    expansion: Expansion,
    /// The start of the walk, in the current vector length.
    initial_state: StateBatch,
    /// The step whose successors are the choices; `None` if `initial_state` is the only choice.
    previous_step: Option<Rc<WalkStep<T>>>,
    cache: Option<HashMap<Vec<u64>, Rc<WalkStep<T>>>>,
}

impl<G: SuccessorGenerator, T> RandomWalk<G, T> {
    /// With `caches_steps`, no state is expanded twice.
    ///
    /// # Safety
    /// `initial_state` must be reachable in the system of `generator`.
    pub unsafe fn new(generator: G, initial_state: &[u64], caches_steps: bool) -> Self {
        RandomWalk {
            generator,
            expansion: Expansion::new(false),
            initial_state: StateBatch::from_state(initial_state),
            previous_step: None,
            cache: caches_steps.then(HashMap::default),
        }
    }

    fn get_choices(&self) -> &StateBatch {
        self.previous_step.as_ref().map_or(&self.initial_state, |step| &step.successors)
    }

    /// Returns the number of states among which the next step chooses; at least 1.
    pub fn count_choices(&self) -> usize {
        self.get_choices().len()
    }

    pub fn restart(&mut self) {
        self.previous_step = None;
    }

    /// Expands the state at `choice_index`, and returns that step, or `None` if the vectors had to
    /// be widened instead. `annotate` gets the generator and the successors of each expansion.
    pub fn take_step(
        &mut self,
        choice_index: usize,
        annotate: impl FnOnce(&G, &StateBatch) -> T,
    ) -> Option<Rc<WalkStep<T>>> {
        let mut state = StateBatch::new(self.initial_state.get_vector_length());
        state.push(self.get_choices().get_state(choice_index));
        let cached_step =
            self.cache.as_ref().and_then(|cache| cache.get(state.get_state(0))).cloned();
        let step = cached_step.or_else(|| self.expand_state(state, annotate))?;
        self.previous_step = (!step.successors.is_empty()).then(|| step.clone());
        Some(step)
    }

    fn expand_state(
        &mut self,
        state: StateBatch,
        annotate: impl FnOnce(&G, &StateBatch) -> T,
    ) -> Option<Rc<WalkStep<T>>> {
        let (generator, mut successors) =
            (&mut self.generator, StateBatch::new(state.get_vector_length()));
        // SAFETY: `state` is the initial state or a valid successor on this walk.
        let events = unsafe {
            try_expand_batch(generator, &state, 0..1, &mut successors, &mut self.expansion)
        };
        if events.contains_any(Events::INVALID_SUCCESSORS) {
            successors.clear();
        }
        let annotation = annotate(generator, &successors);
        if widen_if_too_short(generator, &mut self.initial_state, events) {
            return None;
        }
        let step = Rc::new(WalkStep { state, events, successors, annotation });
        if let Some(cache) = &mut self.cache {
            cache.insert(step.state.get_state(0).to_vec(), step.clone());
        }
        Some(step)
    }
}
