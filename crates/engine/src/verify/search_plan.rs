//! Translates queries into the automaton, state predicates and targets of one search.

use super::replayable_system::ReplayableSystem;
use crate::product::{ACCEPTED, Product, PropertyAutomaton, StatePredicate};
use crate::property::query::Query;
use crate::property::vacuity::VacuityCheck;
use crate::search::SearchGoals;
use crate::system::{Events, TransitionSystem};

/// Each state predicate has its own goal event. The first goal event is [`ACCEPTED`].
pub const MAX_PREDICATES_PER_SEARCH: usize = Events::GOAL_COUNT - 1;
/// The maximum number of state queries in one search. The remaining predicates are for vacuity
/// checks.
pub const MAX_QUERIES_PER_SEARCH: usize = 24;

pub struct SearchPlan<'a> {
    system: &'a dyn TransitionSystem,
    pub automaton: Option<PropertyAutomaton>,
    predicates: Vec<StatePredicate>,
    pub goals: SearchGoals,
    /// Whether the product contains every reachable state of the system.
    pub covers_all_states: bool,
    /// Whether the search only recovers the path to a known violation, and so ignores the time limit.
    pub is_violation_known: bool,
}

impl<'a> SearchPlan<'a> {
    /// Returns a plan with no automaton and no target.
    pub fn new(system: &'a dyn TransitionSystem) -> Self {
        let (predicates, goals) = (Vec::new(), SearchGoals::default());
        SearchPlan {
            system,
            automaton: None,
            predicates,
            goals,
            covers_all_states: true,
            is_violation_known: false,
        }
    }

    /// Returns a plan with one target for each of `queries`, which must be either up to
    /// [`MAX_QUERIES_PER_SEARCH`] state queries or a single query of another kind.
    pub fn from_queries<'q>(
        system: &'a impl ReplayableSystem,
        queries: impl IntoIterator<Item = &'q Query>,
    ) -> Self {
        let mut plan = SearchPlan::new(system.get_transition_system());
        plan.goals.records_paths = true;
        for query in queries {
            let target = match *query {
                Query::State { events, invariant: None } => events,
                Query::State { events, invariant: Some(proposition) } => {
                    events | plan.add_predicate(proposition, false)
                }
                Query::Automaton { ref automaton, has_stutter_extension } => {
                    let automaton =
                        PropertyAutomaton::from_automaton(automaton.clone(), has_stutter_extension);
                    plan.covers_all_states = automaton.covers_every_state();
                    plan.automaton = Some(automaton);
                    ACCEPTED
                }
                Query::Claim { claim, can_idle } => {
                    plan.covers_all_states = can_idle;
                    plan.automaton = Some(system.create_claim_automaton(claim));
                    ACCEPTED
                }
            };
            plan.goals.targets.push(target);
        }
        assert!(plan.automaton.is_none() || plan.goals.targets.len() == 1);
        plan
    }

    /// Returns a new event, raised in the states where `proposition` has `value` or fails to evaluate.
    pub fn add_predicate(&mut self, proposition: usize, value: bool) -> Events {
        assert!(self.predicates.len() < MAX_PREDICATES_PER_SEARCH);
        let event = Events::from_goal_index(self.predicates.len() + 1);
        self.predicates.push(StatePredicate { proposition, value, event, error_events: event });
        event
    }

    /// Makes the search record whether a state refutes `check`. Returns the event of such a state,
    /// or `None` if all events are in use.
    pub fn record_vacuity_check(&mut self, check: &VacuityCheck) -> Option<Events> {
        (self.predicates.len() < MAX_PREDICATES_PER_SEARCH).then(|| {
            let event = self.add_predicate(check.proposition, check.refuting_value);
            self.goals.recorded_events |= event;
            event
        })
    }

    pub fn create_product(&self) -> Product<'_> {
        Product::new(self.system, self.automaton.as_ref(), &self.predicates)
    }
}
