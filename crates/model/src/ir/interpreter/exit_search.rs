//! Decides whether an unfinished step can terminate.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::{Interpreter, Move, MoveEffects, State};

/// The maximum total [`State::estimate_size`] of the dense prefix: the initial intermediate states
/// of a step, which are all stored.
const DENSE_PREFIX_CELLS: usize = 1 << 17;

/// Selects the states of a deterministic sequence of moves that are stored: after a dense prefix,
/// the states whose depth is a power of two. That detects every loop in logarithmic memory (Brent,
/// 1980).
#[derive(Clone, Copy)]
pub(super) struct StoragePolicy {
    dense_depth: usize,
}

impl StoragePolicy {
    pub fn new(state: &State) -> StoragePolicy {
        StoragePolicy { dense_depth: DENSE_PREFIX_CELLS / state.estimate_size() }
    }

    pub fn is_stored(self, depth: usize) -> bool {
        depth <= self.dense_depth || depth.is_power_of_two()
    }
}

/// A state within a step, and the pid of the process that moves next.
type StepPoint = (State, usize);

impl Interpreter<'_> {
    /// Returns whether process `owner` is at a location from which no control-flow path ends the
    /// step.
    pub(super) fn is_at_inescapable_location(&self, state: &State, owner: usize) -> bool {
        let process_types = self.model.process_types.iter();
        let compute_flags = || {
            process_types.map(|process_type| process_type.find_inescapable_locations()).collect()
        };
        let process = state.get_process(owner);
        self.inescapable_locations.get_or_init(compute_flags)[process.process_type.0]
            [process.location.0]
    }

    /// Returns the points after each move of `owner` in `state`, or `None` if the step can end
    /// there: by blocking, by a move that is not atomic, or by a run-time error.
    fn expand_step_point(&self, (state, owner): &StepPoint) -> Option<Vec<StepPoint>> {
        let moves = self.list_moves(state, *owner, false).ok().filter(|moves| !moves.is_empty())?;
        let continue_step = |chosen: Move| {
            let mut next = state.clone();
            self.execute_move(&mut next, chosen, false, &mut MoveEffects::default()).ok()?;
            self.get_edge(chosen.get_last_transition())
                .is_atomic
                .then_some((next, chosen.get_last_transition().pid))
        };
        moves.into_iter().map(continue_step).collect()
    }

    /// Returns whether the unfinished step of `owner` can end from `state`, or `None` if a search
    /// of `point_limit` intermediate states does not decide that.
    pub fn can_step_end(&self, state: &State, owner: usize, point_limit: usize) -> Option<bool> {
        let (policy, start) = (StoragePolicy::new(state), (state.clone(), owner));
        let mut visited = HashSet::from_iter([start.clone()]);
        let (mut queue, mut point_count) = (VecDeque::from([(start, 1)]), 1);
        while let Some((point, depth)) = queue.pop_front() {
            if self.is_at_inescapable_location(&point.0, point.1) {
                continue;
            }
            let Some(successors) = self.expand_step_point(&point) else { return Some(true) };
            let is_stored = successors.len() > 1 || policy.is_stored(depth);
            for successor in successors {
                if !visited.contains(&successor) {
                    visited.extend(is_stored.then(|| successor.clone()));
                    queue.push_back((successor, depth + 1));
                    point_count += 1;
                }
            }
            if point_count > point_limit {
                return None;
            }
        }
        Some(false)
    }
}
