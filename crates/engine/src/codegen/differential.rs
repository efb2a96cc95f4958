//! Runs compiled code without a search, for differential tests against the interpreter and for
//! benchmarks.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;

use foldhash::HashSet;

use super::CompiledModel;
use crate::ir::interpreter::{Fault, Interpreter, State, StepOutcome};
use crate::ir::{Expr, IrModel, MAX_PROCESSES};
use crate::system::{
    Events, Expansion, ProcessSet, StateBatch, TransitionSystem, strip_trailing_zeros,
};

/// The first reachable states of a compiled model, in breadth-first order.
pub struct StateSample<'a> {
    compiled: &'a CompiledModel,
    states: StateBatch,
}

impl CompiledModel {
    /// Returns the first `limit` reachable states, or all if there are fewer.
    pub fn sample_states(&self, limit: usize) -> StateSample<'_> {
        let (cancellation, mut states) = (AtomicBool::new(false), self.get_initial_states());
        let mut generator = self.create_generator(&cancellation);
        let mut visited: HashSet<Vec<u64>> =
            states.iter().map(|state_vector| strip_trailing_zeros(state_vector).to_vec()).collect();
        let (mut next, mut expansion) = (0, Expansion::new(false));
        while next < states.len().min(limit) {
            let mut successors = StateBatch::new(states.get_vector_length());
            // SAFETY: `states` holds initial states and their valid successors.
            let events = unsafe {
                generator.expand_state(&mut states, next, &mut successors, &mut expansion)
            };
            let new_states = successors.iter().filter(|state_vector| {
                !events.contains_any(Events::RUN_TIME_ERROR)
                    && visited.insert(strip_trailing_zeros(state_vector).to_vec())
            });
            new_states.for_each(|state_vector| states.push(state_vector));
            next += 1;
        }
        states.set_len(next);
        StateSample { compiled: self, states }
    }
}

impl StateSample<'_> {
    pub fn count_states(&self) -> usize {
        self.states.len()
    }

    pub fn iter_decoded_states(&self, interpreter: &Interpreter) -> impl Iterator<Item = State> {
        self.states
            .iter()
            .map(move |state_vector| self.compiled.decode_state(interpreter, None, state_vector))
    }

    /// Expands every state, and returns the total number of successors.
    pub fn expand_all_states(&self) -> usize {
        let cancellation = AtomicBool::new(false);
        let (mut generator, mut successors) = (
            self.compiled.create_generator(&cancellation),
            StateBatch::new(self.states.get_vector_length()),
        );
        let count = |index: usize| {
            successors.clear();
            // SAFETY: the sample holds reachable states.
            unsafe { generator.append_successors(&self.states, index, &mut successors, None) };
            successors.len()
        };
        (0..self.states.len()).map(count).sum()
    }

    /// Compares each state's successors, events, fairness marks and proposition values with the
    /// interpreter's. Returns a description of the first difference. `model` and `propositions`
    /// must be those that were compiled.
    pub fn compare_with_interpreter(
        &self,
        model: &IrModel,
        propositions: &[Expr],
    ) -> Result<(), String> {
        let (cancellation, interpreter) = (AtomicBool::new(false), Interpreter::new(model));
        let mut generator = self.compiled.create_generator(&cancellation);
        let decode =
            |state_vector: &[u64]| self.compiled.decode_state(&interpreter, None, state_vector);
        if interpreter.create_first_initial_state().ok() != Some(decode(self.states.get_state(0))) {
            return Err("the initial states differ".into());
        }
        for (index, state) in self.iter_decoded_states(&interpreter).enumerate() {
            let (mut untracked_successors, mut successors, mut fairness_marks) = (
                StateBatch::new(self.states.get_vector_length()),
                StateBatch::new(self.states.get_vector_length()),
                Vec::new(),
            );
            // SAFETY: the sample holds reachable states.
            let untracked_events = unsafe {
                generator.append_successors(&self.states, index, &mut untracked_successors, None)
            };
            // SAFETY: the sample holds reachable states.
            let events = unsafe {
                generator.append_successors(
                    &self.states,
                    index,
                    &mut successors,
                    Some(&mut fairness_marks),
                )
            };
            let (expected_events, expected) = interpret_state(&interpreter, &state);
            let actual: HashSet<(State, ProcessSet)> =
                successors.iter().map(decode).zip(fairness_marks).collect();
            let targets =
                |batch: &StateBatch| batch.iter().map(<[u64]>::to_vec).collect::<BTreeSet<_>>();
            let is_equal = match expected_events.contains_any(Events::RUN_TIME_ERROR) {
                true => {
                    events.contains_any(Events::RUN_TIME_ERROR)
                        && untracked_events.contains_any(Events::RUN_TIME_ERROR)
                }
                false => {
                    events == expected_events
                        && untracked_events == events
                        && actual == expected
                        && targets(&untracked_successors) == targets(&successors)
                }
            };
            if !is_equal {
                return Err(format!(
                    "the expansions of {state:?} differ\ncompiled: {events:?} {actual:?}\ninterpreted: {expected_events:?} {expected:?}"
                ));
            }
            for (number, expr) in propositions.iter().enumerate() {
                // SAFETY: the sample holds reachable states.
                if unsafe { generator.evaluate_proposition(&self.states, index, number) }
                    != interpreter.evaluate_global_expr(&state, expr).ok().map(|value| value != 0)
                {
                    return Err(format!("proposition {number} differs in {state:?}"));
                }
            }
        }
        Ok(())
    }
}

fn interpret_state(
    interpreter: &Interpreter,
    state: &State,
) -> (Events, HashSet<(State, ProcessSet)>) {
    let steps = interpreter.list_steps(state);
    let is_disabled = |pid: &usize| steps.iter().all(|step| step.pid != *pid);
    let disabled =
        (0..=MAX_PROCESSES).filter(is_disabled).fold(ProcessSet::default(), ProcessSet::with_pid);
    let mut events = match steps.is_empty().then(|| interpreter.evaluate_valid_end(state)) {
        _ if interpreter.find_condition_error(state).is_some() => Events::RUN_TIME_ERROR,
        Some(Ok(false)) => Events::DEADLOCK,
        Some(Err(_)) => Events::OVERFLOW,
        Some(Ok(true)) | None => Events::NONE,
    };
    let mut successors = HashSet::default();
    for step in &steps {
        if step.assertion_failed {
            events |= Events::ASSERTION;
        }
        match step.get_target(state) {
            Some(target) => drop(successors.insert((
                target.clone(),
                step.get_movers().into_iter().fold(disabled, ProcessSet::with_pid),
            ))),
            None if step.outcome == StepOutcome::Fault(Fault::Overflow) => {
                events |= Events::OVERFLOW
            }
            None => events |= Events::RUN_TIME_ERROR,
        }
    }
    (events, successors)
}
