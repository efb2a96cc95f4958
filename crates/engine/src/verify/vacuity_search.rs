//! The additional searches for vacuity notes. An incomplete search yields no note.

use super::executor::SearchExecutor;
use super::search_plan::SearchPlan;
use crate::ltl;
use crate::product::{Product, PropertyAutomaton};
use crate::property::VerdictNote;
use crate::property::vacuity::{Premise, VacuityCheck};
use crate::search::{check_emptiness, run_bounded_bfs};
use crate::system::{Events, TransitionSystem};

/// The minimum state limit of the search that refutes vacuity checks.
const MIN_STATE_LIMIT: usize = 200_000;
/// The state limit of that search, as a multiple of the state count of the property's own search.
const STATE_LIMIT_FACTOR: usize = 2;

/// Returns the indices of the `checks` that no reachable state of `system` refutes. A nonempty
/// result implies that the search covered all states without a run-time error.
///
/// `verdict_state_count` is the size of the property's own search, and `name` labels the progress.
pub fn find_unrefuted_checks<'c>(
    executor: &SearchExecutor,
    system: &dyn TransitionSystem,
    name: &str,
    checks: impl Iterator<Item = &'c VacuityCheck>,
    verdict_state_count: usize,
) -> Vec<usize> {
    let mut plan = SearchPlan::new(system);
    let targets = checks.map(|check| plan.add_predicate(check.proposition, check.refuting_value));
    plan.goals.targets = targets.collect();
    let (product, goals) = (plan.create_product(), &plan.goals);
    let state_limit = (STATE_LIMIT_FACTOR * verdict_state_count).max(MIN_STATE_LIMIT);
    let result =
        executor.run_search(name, |context| run_bounded_bfs(&product, goals, state_limit, context));
    // A run-time error is a witness for every target.
    let is_unrefuted = |&index: &usize| result.stop.is_none() && result.witnesses[index].is_none();
    (0..result.witnesses.len()).filter(is_unrefuted).collect()
}

/// Returns a note if a complete search finds no run of `system` that satisfies `premise`.
pub fn check_premise(
    executor: &SearchExecutor,
    system: &dyn TransitionSystem,
    premise: &Premise,
) -> Option<VerdictNote> {
    let automaton =
        PropertyAutomaton::from_automaton(ltl::translate_formula(&premise.formula).ok()?, true);
    let (product, is_fair) =
        (Product::new(system, Some(&automaton), &[]), executor.settings.is_fair);
    let result = executor.run_search(&premise.text, |context| {
        check_emptiness(&product, &automaton, is_fair, Events::NONE, context)
    });
    (result.witnesses[0].is_none() && result.stop.is_none())
        .then(|| VerdictNote::UnsatisfiablePremise { premise: premise.text.clone(), is_fair })
}
