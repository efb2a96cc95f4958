//! Rebuilds the path to a stored state from the parent logs of all partitions.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;

use foldhash::HashMap;

use crate::product::Product;
use crate::search::coordinator::Coordinator;
use crate::search::frontier::StateId;
use crate::search::partition::Collectives;
use crate::search::space::{ALIAS_INDEX, StateSpace, get_log_number};
use crate::system::{Expansion, StateBatch, SuccessorGenerator};

/// Returns the successor indices of the path from an initial state to the state `id`. All partitions
/// call it together.
pub fn find_path_to(
    space: &StateSpace,
    coordinator: &dyn Coordinator,
    mut id: StateId,
) -> Vec<u32> {
    let mut successor_indices = Vec::new();
    while let Some(log_number) = get_log_number(id) {
        let follow_local_parents = || {
            let (mut ancestor, mut local_indices) = (id, Vec::new());
            while let Some((parent, successor_index)) = space.parent_logs.find_origin(ancestor) {
                local_indices.extend((successor_index != ALIAS_INDEX).then_some(successor_index));
                ancestor = parent;
            }
            (ancestor, local_indices)
        };
        let owner = log_number % coordinator.get_partition().count;
        let (ancestor, local_indices) = coordinator.broadcast_from(owner, follow_local_parents);
        successor_indices.extend(local_indices);
        id = ancestor;
    }
    successor_indices.push(id.0 as u32);
    successor_indices.reverse();
    successor_indices
}

/// Returns the successor indices of a path to a state that satisfies `is_goal`, if one is among the
/// states inserted last.
/// It regenerates at most `max_state_count` states from the parent logs, which saves a second search
/// for a deep goal. It finds nothing in a partitioned space.
pub fn find_path_to_recent_state(
    space: &StateSpace,
    product: &Product,
    coordinator: &dyn Coordinator,
    mut max_state_count: usize,
    is_goal: impl Fn(&[u64]) -> bool,
) -> Option<Vec<u32>> {
    if coordinator.is_partitioned() {
        return None;
    }
    let (cancellation, logs) = (AtomicBool::new(false), &space.parent_logs);
    let (mut generator, mut expansion) =
        (product.create_generator(&cancellation), Expansion::new(false));
    let mut states =
        product.system.get_initial_states().to_vector_length(space.visited.get_vector_length());
    let mut successors = StateBatch::new(states.get_vector_length());
    let mut state_indices: HashMap<StateId, usize> =
        (0..states.len()).map(|index| (StateId(index as u64), index)).collect();
    let mut id_queues: VecDeque<_> =
        logs.lock_each_log().map(|log| log.list_latest_ids()).collect();
    while let Some(mut ids) = id_queues.pop_front() {
        let Some(mut id) = ids.next() else { continue };
        id_queues.push_back(ids);
        let mut missing_ancestors = Vec::new();
        while !state_indices.contains_key(&id) {
            max_state_count = max_state_count.checked_sub(1)?;
            let (parent, successor_index) = logs.find_origin(id)?;
            missing_ancestors.push((std::mem::replace(&mut id, parent), parent, successor_index));
        }
        for (id, parent, successor_index) in missing_ancestors.into_iter().rev() {
            let parent_index = state_indices[&parent];
            if successor_index == ALIAS_INDEX {
                state_indices.insert(id, parent_index);
                continue;
            }
            // SAFETY: the parent is initial, or a successor that the search has stored.
            unsafe {
                generator.expand_state(&mut states, parent_index, &mut successors, &mut expansion)
            };
            let state = successors.get_state(successor_index as usize);
            if is_goal(state) {
                return Some(find_path_to(space, coordinator, id));
            }
            state_indices.insert(id, states.len());
            states.push(state);
        }
    }
    None
}
