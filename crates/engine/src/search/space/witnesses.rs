//! The targets of a reachability search, and the first state that reaches each.

use serde::{Deserialize, Serialize};

use crate::search::frontier::StateId;
use crate::system::Events;

/// The events that occur in a step from a state, and so one step later than the state's other
/// events.
const STEP_EVENTS: Events = Events(Events::ASSERTION.0 | Events::RUN_TIME_ERROR.0);

#[derive(Clone, Default)]
pub struct SearchGoals {
    /// Each target is reached by a state with one of its events, or with a run-time error. The
    /// search ends when all are reached.
    pub targets: Vec<Events>,
    /// Events whose occurrence is only recorded.
    pub recorded_events: Events,
    /// Whether witnesses come with their paths.
    pub records_paths: bool,
}

/// A state that reaches a target, and its events.
pub type Witness = (StateId, Events);

/// Checkpoints store the fields in this order.
#[derive(Clone, Serialize, Deserialize)]
pub struct WitnessTable {
    pub seen_events: Events,
    /// For each target: its first witness, and its first by an event outside [`STEP_EVENTS`].
    witnesses: Vec<[Option<Witness>; 2]>,
}

impl WitnessTable {
    pub fn new(goals: &SearchGoals) -> WitnessTable {
        WitnessTable { seen_events: Events::NONE, witnesses: vec![[None; 2]; goals.targets.len()] }
    }

    pub fn has_all_witnesses(&self) -> bool {
        self.witnesses.iter().all(|witnesses| witnesses[0].is_some())
    }

    /// Records that the state `id` raised `events`.
    pub fn record_events(&mut self, goals: &SearchGoals, id: StateId, events: Events) {
        self.seen_events |= events;
        for (witnesses, &target) in self.witnesses.iter_mut().zip(&goals.targets) {
            let masks = [target | Events::RUN_TIME_ERROR, target.remove_events(STEP_EVENTS)];
            for (witness, mask) in witnesses.iter_mut().zip(masks) {
                if events.contains_any(mask) {
                    witness.get_or_insert((id, events.intersect_with(mask)));
                }
            }
        }
    }

    /// Returns the events outside [`STEP_EVENTS`] of the targets that no such event has reached.
    pub fn get_pending_state_events(&self, goals: &SearchGoals) -> Events {
        let targets = self.witnesses.iter().zip(&goals.targets);
        targets
            .filter(|(witnesses, _)| witnesses[1].is_none())
            .fold(Events::NONE, |events, (_, target)| events | target.remove_events(STEP_EVENTS))
    }

    /// Replaces the table by the union of `tables`, in which earlier tables take precedence.
    pub fn replace_by_union(&mut self, tables: impl IntoIterator<Item = WitnessTable>) {
        self.witnesses.fill([None; 2]);
        for table in tables {
            self.seen_events |= table.seen_events;
            let pairs =
                self.witnesses.iter_mut().flatten().zip(table.witnesses.into_iter().flatten());
            pairs.for_each(|(witness, other)| *witness = witness.or(other));
        }
    }

    /// Returns, for each target, the witnesses that may have the shortest counterexample.
    pub fn list_candidates(&self) -> impl Iterator<Item = Vec<Witness>> {
        self.witnesses.iter().map(|&[first, by_state_event]| {
            by_state_event.filter(|_| by_state_event != first).into_iter().chain(first).collect()
        })
    }
}
