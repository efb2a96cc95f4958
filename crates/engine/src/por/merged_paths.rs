//! Restores the intermediate states of merged steps in a counterexample.

use super::generator::{InnerExpansion, ReducedGenerator, ReductionData};
use crate::system::{
    AUTOMATON_STATE_MASK, Events, Expansion, NEVER_CANCELLED, PathState, ProcessSystem, StateBatch,
    SuccessorGenerator, strip_trailing_zeros,
};

/// Returns the `states` of a path with every step split into steps of the wrapped system. `events`
/// are those of its last state.
///
/// # Safety
/// The `states` must be reachable in the reduced system.
pub unsafe fn expand_merged_path<S: ProcessSystem>(
    data: &ReductionData<S>,
    states: impl Iterator<Item = PathState>,
    events: Events,
) -> impl Iterator<Item = PathState> {
    let mut generator = ReducedGenerator::new(data, &NEVER_CANCELLED, false);
    let step_events = events.intersect_with(Events::RUN_TIME_ERROR | Events::ASSERTION);
    let mut previous: Option<Vec<u64>> = None;
    states.map(Some).chain([None]).flat_map(move |target| {
        let find_vectors = |mut source: Vec<u64>| {
            if let Some(target) = &target {
                source[0] ^= (source[0] ^ target.vector[0]) & AUTOMATON_STATE_MASK;
            }
            let is_last = |expansion: &InnerExpansion| match &target {
                Some(target) => has_successor(expansion, &target.vector),
                None => expansion.events.contains_any(step_events),
            };
            // SAFETY: `source` is on the path, except for its automaton state.
            unsafe {
                find_intermediate_states(&mut generator, StateBatch::from_state(&source), is_last)
            }
        };
        let vectors = previous.take().map(find_vectors).unwrap_or_default();
        let merging_target = target.as_ref().filter(|_| data.has_merged_locations);
        previous = merging_target.map(|state| state.vector.clone());

        let cycle_marks = target.as_ref().and_then(|state| state.cycle_marks);
        vectors.into_iter().map(move |vector| PathState { vector, cycle_marks }).chain(target)
    })
}

fn has_successor(expansion: &InnerExpansion, state: &[u64]) -> bool {
    expansion
        .successors
        .iter()
        .any(|successor| strip_trailing_zeros(successor) == strip_trailing_zeros(state))
}

/// Returns the states after `source`, up to the source of the first inner expansion that satisfies
/// `is_last`.
///
/// # Safety
/// The single state of `source` must be reachable.
unsafe fn find_intermediate_states<S: ProcessSystem>(
    generator: &mut ReducedGenerator<S>,
    mut source: StateBatch,
    is_last: impl Fn(&InnerExpansion) -> bool,
) -> Vec<Vec<u64>> {
    generator.inner_expansions = Some(Vec::new());
    let (mut successors, mut expansion) =
        (StateBatch::new(source.get_vector_length()), Expansion::new(false));
    // SAFETY: the caller guarantees reachability.
    unsafe { generator.expand_state(&mut source, 0, &mut successors, &mut expansion) };
    let (expansions, mut states) =
        (generator.inner_expansions.take().unwrap_or_default(), Vec::new());
    let mut last_index = expansions.iter().position(is_last);
    while let Some(index @ 1..) = last_index {
        let state = &expansions[index].source;
        states.push(state.clone());
        last_index = expansions[..index].iter().position(|earlier| has_successor(earlier, state));
    }
    states.reverse();
    states
}
