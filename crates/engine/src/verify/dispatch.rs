//! Exhaustive verification of any [`ReplayableSystem`]: chooses the search for a query, and turns
//! its result into a verdict.
//!
//! Invariant: "holds" comes only from a search that finished, and "violated" only from a replay.

use std::time::Instant;

use super::executor::SearchExecutor;
use super::replayable_system::ReplayableSystem;
use super::search_plan::{MAX_PREDICATES_PER_SEARCH, SearchPlan};
use super::task::VerificationTask;
use super::vacuity_search::{check_premise, find_unrefuted_checks};
use super::{PropertyOutcome, PropertyVerdict};
use crate::property::VerdictNote;
use crate::search::{SearchGoals, SearchResult, check_emptiness, run_bfs};
use crate::system::Events;

pub struct TaskOutcomes<C> {
    /// The outcome of each task, in task order.
    pub outcomes: Vec<PropertyOutcome<C>>,
    /// Whether a search covered all reachable states without a run-time error.
    pub is_error_free: bool,
}

/// Decides `tasks` in one search of `system`, and adds vacuity notes to those that hold. `tasks`
/// must be nonempty, and have queries that [`SearchPlan::from_queries`] accepts.
pub fn verify_tasks<S: ReplayableSystem>(
    executor: &SearchExecutor,
    system: &S,
    tasks: &[VerificationTask<S::Property>],
) -> Result<TaskOutcomes<S::Counterexample>, S::Error> {
    let start_time = Instant::now();
    let mut plan = SearchPlan::from_queries(system, tasks.iter().map(|task| &task.query));
    let mut checks = Vec::new();
    for (task_index, task) in tasks.iter().enumerate() {
        for check in &task.vacuity_checks {
            checks.push((task_index, check, plan.record_vacuity_check(check)));
        }
    }
    let name = tasks.iter().map(|task| task.name.as_str()).collect::<Vec<_>>().join(", ");
    let checkpoint_key = format!("property-{}", tasks[0].index + 1);
    let result = run_plan(executor, &plan, &name, &checkpoint_key)?;
    let mut outcomes = Vec::new();
    for (target_index, task) in tasks.iter().enumerate() {
        // SAFETY: `plan` searches `system`.
        let verdict =
            unsafe { decide_verdict(system, task.property, &plan, &result, target_index) }?;
        outcomes.push(PropertyOutcome::new(
            verdict,
            result.statistics.clone(),
            start_time.elapsed(),
        ));
    }

    let holds: Vec<bool> =
        outcomes.iter().map(|outcome| matches!(outcome.verdict, PropertyVerdict::Holds)).collect();
    let mut is_error_free = plan.covers_all_states && holds.contains(&true);
    let mut undecided_checks = Vec::new();
    for (task_index, check, event) in checks.into_iter().filter(|entry| holds[entry.0]) {
        match event {
            Some(event) if result.seen_events.contains_any(event) => {}
            Some(_) if plan.covers_all_states => {
                outcomes[task_index].notes.push(check.note.clone());
            }
            // The search had no event left for the check, or its product may have omitted states.
            _ => undecided_checks.push((task_index, check)),
        }
    }
    let transition_system = system.get_transition_system();
    for chunk in undecided_checks.chunks(MAX_PREDICATES_PER_SEARCH) {
        let (checks, state_count) =
            (chunk.iter().map(|entry| entry.1), result.statistics.state_count);
        for index in find_unrefuted_checks(executor, transition_system, &name, checks, state_count)
        {
            let (task_index, check) = chunk[index];
            outcomes[task_index].notes.push(check.note.clone());
            is_error_free = true;
        }
    }
    for (task, outcome) in tasks.iter().zip(&mut outcomes) {
        for premise in
            task.premises.iter().filter(|_| matches!(outcome.verdict, PropertyVerdict::Holds))
        {
            if !outcome.notes.contains(&VerdictNote::UnreachablePremise(premise.text.clone())) {
                outcome.notes.extend(check_premise(executor, transition_system, premise));
            }
        }
    }
    Ok(TaskOutcomes { outcomes, is_error_free })
}

/// Visits every reachable state of `system`. A run-time error is reported as a violation of
/// `error_property`; only then does a second search record paths.
pub fn explore_system<S: ReplayableSystem>(
    executor: &SearchExecutor,
    system: &S,
    error_property: &S::Property,
) -> Result<PropertyOutcome<S::Counterexample>, S::Error> {
    let (start_time, mut plan) = (Instant::now(), SearchPlan::new(system.get_transition_system()));
    plan.goals = SearchGoals {
        targets: vec![Events::RUN_TIME_ERROR],
        recorded_events: Events::NONE,
        records_paths: false,
    };
    let mut result = run_plan(executor, &plan, "explore", "explore")?;
    if result.witnesses[0].is_some() {
        system.check_contract()?;
        (plan.goals.records_paths, plan.is_violation_known) = (true, true);
        result = run_plan(executor, &plan, "explore", "trace")?;
    }
    // SAFETY: `plan` searches `system`.
    let verdict = unsafe { decide_verdict(system, error_property, &plan, &result, 0) }?;
    Ok(PropertyOutcome::new(verdict, result.statistics, start_time.elapsed()))
}

/// Returns the result of the emptiness check if `plan` has an automaton, and else of reachability.
fn run_plan(
    executor: &SearchExecutor,
    plan: &SearchPlan,
    name: &str,
    checkpoint_key: &str,
) -> Result<SearchResult, super::VerifyError> {
    let (product, goals, is_fair) = (plan.create_product(), &plan.goals, executor.settings.is_fair);

    executor.run_resumable_search(
        name,
        checkpoint_key,
        &product,
        plan.is_violation_known,
        |context| match product.automaton {
            Some(automaton) => {
                check_emptiness(&product, automaton, is_fair, goals.recorded_events, context)
            }
            None => run_bfs(&product, goals, context),
        },
    )
}

/// Returns the verdict on `property`, whose target has the index `target_index` in `result`.
///
/// # Safety
/// `result` must come from running `plan`, which must search the transition system of `system`.
unsafe fn decide_verdict<S: ReplayableSystem>(
    system: &S,
    property: &S::Property,
    plan: &SearchPlan,
    result: &SearchResult,
    target_index: usize,
) -> Result<PropertyVerdict<S::Counterexample>, S::Error> {
    system.check_contract()?;
    match (&result.witnesses[target_index], result.stop) {
        // SAFETY: the caller guarantees the origin of `path`.
        (Some(path), _) => unsafe {
            system.replay_path(property, path, &plan.create_product(), &result.statistics)
        },
        (None, Some(stop)) => Ok(PropertyVerdict::Incomplete(stop)),
        (None, None) => Ok(PropertyVerdict::Holds),
    }
}
