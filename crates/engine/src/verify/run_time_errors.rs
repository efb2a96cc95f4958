//! No property holds while a run-time error is reachable.
//!
//! The product with an automaton may omit the states that have an error. Unless the other searches
//! or the range analysis decide whether one is reachable, the model is searched once for all
//! properties.

use super::property_group::group_properties;
use super::session::VerificationSession;
use super::{PropertyOutcome, PropertyVerdict, VerifyError};
use crate::codegen::CompileError;
use crate::property::{Property, VerdictNote};
use crate::reduce;
use crate::trace::ViolationCause;

/// Revises each of `outcomes`, which correspond to `properties`, that assumes the absence of
/// run-time errors: it becomes a violation if one is reachable, and incomplete if that is unknown.
pub fn enforce_error_freedom(
    session: &mut VerificationSession,
    properties: &[Property],
    outcomes: &mut [PropertyOutcome],
) -> Result<(), VerifyError> {
    let indices: Vec<usize> = (0..outcomes.len())
        .filter(|&index| needs_error_freedom(&properties[index], &outcomes[index].verdict))
        .collect();
    if indices.is_empty()
        || session.is_error_free
        || !reduce::compute_value_ranges(session.model)
            .map_err(CompileError::Setup)?
            .can_model_fail()
    {
        return Ok(());
    }
    let error_outcome = match outcomes.iter().find(|outcome| shows_model_error(&outcome.verdict)) {
        Some(outcome) => outcome.clone(),
        // A swarm runs no exhaustive search, and only its witnesses are among `indices`.
        None if session.executor.settings.swarm.is_some() => {
            for index in indices {
                outcomes[index].notes.push(VerdictNote::ErrorSearchIncomplete);
            }
            return Ok(());
        }
        None => search_for_errors(session, properties.len())?,
    };
    for index in indices {
        let outcome = &mut outcomes[index];
        let duration = outcome.duration + error_outcome.duration;
        match (&error_outcome.verdict, &outcome.verdict) {
            (PropertyVerdict::Holds, _) => outcome.duration = duration,
            (PropertyVerdict::Violated(_), _) => {
                *outcome = PropertyOutcome { duration, notes: Vec::new(), ..error_outcome.clone() };
            }
            (PropertyVerdict::Incomplete(_), PropertyVerdict::Holds) => {
                let remarks = vec![VerdictNote::ErrorSearchIncomplete];
                *outcome = PropertyOutcome { duration, notes: remarks, ..error_outcome.clone() };
            }
            // A witness that was found is a path of the model, whatever the other paths do.
            (PropertyVerdict::Incomplete(_), _) => {
                outcome.notes.push(VerdictNote::ErrorSearchIncomplete)
            }
        }
    }
    Ok(())
}

/// Returns whether a reachable run-time error overrules `verdict` on `property`. It overrules
/// "holds", and either answer to a witness query.
fn needs_error_freedom(property: &Property, verdict: &PropertyVerdict) -> bool {
    matches!(verdict, PropertyVerdict::Holds) || verdict.get_witness_answer(property).is_some()
}

/// Returns whether `verdict` has a counterexample that ends in a run-time error and runs no claim.
fn shows_model_error(verdict: &PropertyVerdict) -> bool {
    matches!(verdict, PropertyVerdict::Violated(counterexample)
        if matches!(counterexample.cause, ViolationCause::RunTimeError(_) | ViolationCause::ConditionError(..))
            && counterexample.initial_state.as_ref().is_some_and(|state| state.claim.is_none()))
}

/// Returns the outcome of a search for run-time errors alone. `task_index` names its checkpoints.
fn search_for_errors(
    session: &mut VerificationSession,
    task_index: usize,
) -> Result<PropertyOutcome, VerifyError> {
    let (properties, settings) = ([Property::create_error_property()], session.executor.settings);
    let mut groups = group_properties(session.model, &properties, task_index, settings)?;
    groups[0].tracks_coverage = false;
    if session.has_fallible_invariants()? {
        groups[0].make_invariants_visible(session.model);
    }
    Ok(session.verify_groups(&groups)?.outcomes.remove(0))
}
