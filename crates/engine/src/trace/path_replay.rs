//! Converts the path that a search found into a validated counterexample.
//!
//! The interpreter finds each step in the searched model, executes the same moves in the original
//! model, and validates there that the property is violated.

use super::RecordedTrace;
use super::cursor::TraceCursor;
use super::cycle_closure::{close_cycle, roll_back_cycle, unroll_step_loop};
use super::endless_step::is_step_inescapable;
use super::minimize::minimize_trace;
use super::recorder::RunRecorder;
use super::recording::Recording;
use super::stepper::create_initial_state;
use super::validate::TraceValidator;
use crate::codegen::CompiledModel;
use crate::ir::IrModel;
use crate::ir::interpreter::{Fault, Interpreter, State, Step, StepOutcome};
use crate::property::Property;
use crate::search::SearchStatistics;
use crate::system::{Events, PathState, ProcessSet};

/// A path that the interpreter does not confirm, which is a bug in lariat.
#[derive(Debug, thiserror::Error)]
#[error("a counterexample does not replay: {0}")]
pub struct ReplayError(String);

fn create_replay_error(reason: &str) -> ReplayError {
    ReplayError(reason.into())
}

pub struct PathReplayer<'a> {
    pub original: &'a IrModel,
    /// Has the locations and edges of `original`, but their actions and atomicity may differ.
    pub searched: &'a IrModel,
    /// The code of `searched`.
    pub compiled: &'a CompiledModel,
    pub property: &'a Property,
    pub is_fair: bool,
    /// Whether the search used reductions, so that its path may not be a shortest one.
    pub is_reduced: bool,
}

impl PathReplayer<'_> {
    /// Returns the counterexample for the `states` of a path that ends with `events`, or with a
    /// cycle. The work of minimisation is in proportion to the transition count in `extent`.
    pub fn build_counterexample(
        &self,
        mut states: impl Iterator<Item = PathState>,
        events: Events,
        extent: &SearchStatistics,
    ) -> Result<RecordedTrace, ReplayError> {
        let (claim, is_fair) = (self.property.get_claim(), self.is_fair);
        let searched = Interpreter::new(self.searched).with_endless_step_test(is_step_inescapable);
        let original = Interpreter::new(self.original);

        let first_vector =
            states.next().ok_or_else(|| create_replay_error("the path is empty"))?.vector;
        let first = self.compiled.decode_state(&searched, None, &first_vector);
        let initial_index = searched.iter_initial_states().position(|state| state == first);
        let initial = initial_index
            .and_then(|initial_index| create_initial_state(&original, initial_index, claim).ok());
        let initial =
            initial.ok_or_else(|| create_replay_error("the first state is not initial"))?;
        let decode = |vector: &[u64]| self.compiled.decode_state(&searched, claim, vector);
        let (mut run, mut state) = (RunRecorder::new(&original, initial), decode(&first_vector));
        // The first round of the cycle, which `close_cycle` then repeats on `run`.
        let mut round: Option<RunRecorder> = None;
        for PathState { vector, cycle_marks } in states {
            let cycle_marks = cycle_marks.filter(|_| !run.has_failed());
            let (next, fairness_marks) = (decode(&vector), cycle_marks.filter(|_| is_fair));
            let steps = find_steps_between(&searched, &state, &next, fairness_marks)
                .ok_or_else(|| create_replay_error("no step leads to the next state"))?;
            let target = match cycle_marks {
                Some(_) => round.get_or_insert_with(|| run.fork_run()),
                None => &mut run,
            };
            follow_steps(target, &searched, std::mem::replace(&mut state, next), steps)?;
        }
        let validator = TraceValidator::new(&original, self.property, is_fair);
        if let Some(round) = round {
            return self.close_lasso(&validator, run, &round, extent);
        }
        let steps = find_violating_steps(&searched, &state, events);
        follow_steps(&mut run, &searched, state, steps)?;
        let is_in_state = !run.has_failed() && !events.contains_any(crate::product::ACCEPTED);
        if is_in_state && validator.has_proposition_overflow(&run.stepper.state) {
            let cause = super::ViolationCause::PropositionError(Fault::Overflow);
            return Ok(RecordedTrace { cause, ..run.finish_trace() });
        }
        let run = confirm_violation(&validator, run.finish_trace())?;
        Ok(if self.is_reduced {
            minimize_trace(&validator, run, None, extent.transition_count)
        } else {
            run
        })
    }

    /// Returns the counterexample that repeats `round` after `prefix`.
    fn close_lasso(
        &self,
        validator: &TraceValidator,
        mut prefix: RunRecorder,
        round: &RunRecorder,
        extent: &SearchStatistics,
    ) -> Result<RecordedTrace, ReplayError> {
        let first_round = prefix.count_steps()..prefix.count_steps() + round.count_steps();
        let follow_round = &mut |run: &mut RunRecorder| run.follow_cursor(round.create_cursor());
        let run =
            match close_cycle(&mut prefix, first_round.len(), Some(self.property), follow_round) {
                Ok(cycle) => cycle.finish_run(prefix),
                Err(_) if prefix.has_failed() => {
                    return confirm_violation(validator, prefix.finish_trace());
                }
                Err(_) => {
                    return Err(create_replay_error(
                        "the cycle does not close in the original model",
                    ));
                }
            };
        let mut run = confirm_violation(validator, run)?;
        roll_back_cycle(validator.interpreter, &mut run);
        Ok(minimize_trace(validator, run, Some(first_round), extent.transition_count))
    }
}

fn confirm_violation(
    validator: &TraceValidator,
    mut run: RecordedTrace,
) -> Result<RecordedTrace, ReplayError> {
    let is_violation = validator.classify_violation(&mut run);
    is_violation
        .then_some(run)
        .ok_or_else(|| create_replay_error("the run does not violate the property"))
}

/// Executes on `run` the moves of `steps`, which are consecutive steps of the searched model from
/// the state `source`.
fn follow_steps(
    run: &mut RunRecorder,
    searched: &Interpreter,
    mut source: State,
    steps: Vec<Step>,
) -> Result<(), ReplayError> {
    let mut steps = steps.into_iter().peekable();
    while let Some(step) = steps.next() {
        let target = steps.peek().and_then(|_| step.get_target(&source).cloned());
        follow_step(run, searched, source, step)
            .ok_or_else(|| create_replay_error("a statement is disabled in the original model"))?;
        let Some(target) = target else { break };
        source = target;
    }
    Ok(())
}

fn follow_step(
    run: &mut RunRecorder,
    searched: &Interpreter,
    source: State,
    step: Step,
) -> Option<()> {
    let (stem_length, loop_length) = (step.move_count - step.loop_length, step.loop_length);
    let has_target = step.get_target(&source).is_some();
    let recording = Recording::from_step(step);
    let mut cursor = TraceCursor::new(searched, source, &recording);
    if loop_length == 0 || !has_target {
        return run.follow_cursor(cursor);
    }
    (0..stem_length)
        .try_for_each(|_| run.follow_move(cursor.execute_move()?.executed_move, None))?;
    unroll_step_loop(run, &cursor, loop_length)
}

/// Returns whether every process in `fairness_marks` moves in `step` or is disabled. `steps` are
/// all steps from the source state.
fn has_fairness_marks(step: &Step, steps: &[Step], fairness_marks: ProcessSet) -> bool {
    let movers = step.get_movers();
    steps
        .iter()
        .map(|other| other.pid)
        .all(|pid| movers.contains(&pid) || !fairness_marks.contains_pid(pid))
}

/// Returns each step of the never claim in `state`, with its target state. Without a claim, returns
/// only `state`.
fn list_claim_steps(interpreter: &Interpreter, state: &State) -> Vec<(Option<Step>, State)> {
    let with_target = |step: Step| {
        let target = step.get_target(state).unwrap_or(state).clone();
        (Some(step), target)
    };
    if state.claim.is_some() {
        interpreter.list_claim_steps(state).into_iter().map(with_target).collect()
    } else {
        vec![(None, state.clone())]
    }
}

/// Returns the steps from `source` to `target`: that of the never claim and that of the system,
/// each if there is one. The system's step must have the `fairness_marks`, if they are given.
fn find_steps_between(
    interpreter: &Interpreter,
    source: &State,
    target: &State,
    fairness_marks: Option<ProcessSet>,
) -> Option<Vec<Step>> {
    let claim_transitions = list_claim_steps(interpreter, source).into_iter();
    claim_transitions.filter(|(_, state)| state.claim == target.claim).find_map(
        |(claim_step, state)| {
            let steps = interpreter
                .list_filtered_steps(&state, &|step| step.get_target(&state) == Some(target));
            let reaches_target = |step: &&Step| {
                step.get_target(&state) == Some(target)
                    && fairness_marks.is_none_or(|fairness_marks| {
                        has_fairness_marks(step, &steps, fairness_marks)
                    })
            };
            // Among steps with the same target, prefer one without a failed assertion, which would be
            // mistaken for the cause.
            let step = steps
                .iter()
                .filter(reaches_target)
                .min_by_key(|step| (step.assertion_failed, step.move_count));
            (step.is_some() || (steps.is_empty() && state == *target))
                .then(|| claim_step.into_iter().chain(step.cloned()).collect())
        },
    )
}

/// Returns the steps from `state` that raise `events`, or none if the events belong to the state
/// itself.
fn find_violating_steps(interpreter: &Interpreter, state: &State, events: Events) -> Vec<Step> {
    let has_fault = |step: &Step| matches!(&step.outcome, StepOutcome::Fault(fault) if *fault != Fault::Overflow);
    let ends_claim = |step: &Step| {
        let claim = step.get_target(state).and_then(|next| next.claim.as_ref());
        has_fault(step)
            || step.assertion_failed
            || claim.is_some_and(|claim| interpreter.get_location(claim).valid_end)
    };
    let is_cause = |step: &Step| match events.contains_any(Events::ASSERTION) {
        true => step.assertion_failed,
        false => has_fault(step),
    };
    let find_steps = |(claim_step, claim_target): (Option<Step>, State)| {
        if claim_step.as_ref().is_some_and(ends_claim) {
            return Some(Vec::from_iter(claim_step));
        }
        let steps = events
            .contains_any(Events::ASSERTION | Events::RUN_TIME_ERROR)
            .then(|| interpreter.list_filtered_steps(&claim_target, &is_cause))?;
        let step = steps.into_iter().filter(is_cause).min_by_key(|step| step.move_count)?;
        Some(claim_step.into_iter().chain([step]).collect())
    };
    list_claim_steps(interpreter, state).into_iter().find_map(find_steps).unwrap_or_default()
}
