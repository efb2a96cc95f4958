//! A [`Model`] as a transition system over state vectors, and the replay of its paths.
//!
//! Invariant: a state vector is the two bytes of the automaton state, the model's state in
//! postcard's encoding, and zeros. No encoding is a prefix of another, so two vectors are equal only
//! if their states are. The visited set stores only the bits that vary, so a byte per flag is free.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};

use postcard::ser_flavors::Size;

use super::{Counterexample, Error, Model, PropositionPredicate};
use crate::ltl::{Formula, LtlBinaryOperator};
use crate::product::{Product, iter_path_states};
use crate::search::SearchStatistics;
use crate::support::lock_mutex;
use crate::system::{
    AUTOMATON_STATE_MASK, Events, PathState, ProcessSet, StateBatch, SuccessorGenerator,
    SystemPath, TransitionSystem,
};
use crate::verify::{PropertyVerdict, ReplayableSystem};

const AUTOMATON_STATE_BYTES: usize = AUTOMATON_STATE_MASK.count_ones() as usize / 8;
/// A generator tests the serialisation round trip on the successors of its first N states, and then
/// of every Nth state, where N is this constant.
const ROUND_TRIP_INTERVAL: usize = 256;

/// The property that a replayed path must violate.
pub enum NativeProperty {
    /// No path violates a plain exploration.
    Exploration,
    Deadlock,
    /// The formula's atoms index [`NativeSystem::atoms`].
    Formula(Formula),
}

pub struct NativeSystem<'a, M: Model> {
    model: &'a M,
    atoms: &'a [&'a PropositionPredicate<'a, M::State>],
    /// The propositions of the search, as formulas over `atoms` without temporal operators.
    propositions: &'a [Formula],
    initial_states: StateBatch,
    /// The first serialisation failure. Like a panic, it ends the search as a run-time error.
    contract_error: OnceLock<String>,
    panic_payload: Mutex<Option<Box<dyn Any + Send>>>,
}

impl<'a, M: Model> NativeSystem<'a, M> {
    pub fn new(
        model: &'a M,
        atoms: &'a [&'a PropositionPredicate<'a, M::State>],
        propositions: &'a [Formula],
    ) -> Result<Self, Error> {
        let mut system = NativeSystem {
            model,
            atoms,
            propositions,
            initial_states: StateBatch::new(1),
            contract_error: OnceLock::new(),
            panic_payload: Mutex::new(None),
        };
        let states = model.initial_states();
        // `encode_state` reports a state that cannot be serialised.
        let count_bytes =
            |state: &M::State| postcard::serialize_with_flavor(state, Size::default()).unwrap_or(0);
        let Some(max_byte_count) = states.iter().map(count_bytes).max() else {
            return Err(Error::Model("the model has no initial state".into()));
        };
        let mut vectors =
            StateBatch::new((AUTOMATON_STATE_BYTES + max_byte_count).div_ceil(size_of::<u64>()));
        for state in &states {
            if system.encode_state(state, 0, &mut vectors, true) == Events::VECTOR_TOO_SHORT {
                system.record_contract_error(&"serialising it twice gives different lengths");
            }
        }
        system.initial_states = vectors;
        system.check_contract().map(|()| system)
    }

    /// Returns the state in `vector`, or records an error and returns `None`.
    #[inline]
    fn decode_state(&self, vector: &[u64]) -> Option<M::State> {
        postcard::from_bytes(&bytemuck::cast_slice(vector)[AUTOMATON_STATE_BYTES..])
            .map_err(|error| self.record_contract_error(&error))
            .ok()
    }

    /// Appends `state`, paired with `automaton_state`, to `vectors`. On failure, returns the events
    /// that identify the cause.
    #[inline(always)]
    fn encode_state(
        &self,
        state: &M::State,
        automaton_state: u64,
        vectors: &mut StateBatch,
        tests_round_trip: bool,
    ) -> Events {
        let index = vectors.len();
        vectors.set_len(index + 1);
        let vector = vectors.get_state_mut(index);
        match vector {
            [first] => *first = automaton_state,
            [first, second] => (*first, *second) = (automaton_state, 0),
            [first, second, third] => (*first, *second, *third) = (automaton_state, 0, 0),
            _ => {
                vector.fill(0);
                vector[0] = automaton_state;
            }
        }
        let bytes = &mut bytemuck::cast_slice_mut(vector)[AUTOMATON_STATE_BYTES..];
        match postcard::to_slice(state, bytes).map(drop) {
            Ok(()) if tests_round_trip && self.decode_state(vector).as_ref() != Some(state) => {
                self.record_contract_error(&"deserialising gives a different state")
            }
            Ok(()) => Events::NONE,
            Err(error) => {
                vectors.set_len(index);
                if error == postcard::Error::SerializeBufferFull {
                    Events::VECTOR_TOO_SHORT
                } else {
                    self.record_contract_error(&error)
                }
            }
        }
    }

    /// Records `cause` as the reason why a state cannot be stored. Returns the event to raise.
    #[cold]
    fn record_contract_error(&self, cause: &dyn std::fmt::Display) -> Events {
        self.contract_error.get_or_init(|| format!("a state cannot be stored exactly: {cause}"));
        Events::RUN_TIME_ERROR
    }

    /// Returns the result of `action`, which runs the model's code, or records its panic and returns
    /// `None`. A worker must not unwind, since the other workers would wait for it.
    #[inline(always)]
    fn catch_panic<T>(&self, action: impl FnOnce() -> Option<T>) -> Option<T> {
        panic::catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|payload| {
            lock_mutex(&self.panic_payload).get_or_insert(payload);
            None
        })
    }

    /// Returns the value in `state` of `formula`, which has no temporal operator.
    fn evaluate_formula(&self, formula: &Formula, state: &M::State) -> bool {
        let is_true = |operand| self.evaluate_formula(operand, state);
        match formula {
            Formula::Constant(value) => *value,
            Formula::Atom(atom) => self.atoms[*atom](state),
            Formula::Unary(_, operand) => !is_true(operand),
            Formula::Binary(LtlBinaryOperator::And, left, right) => is_true(left) && is_true(right),
            Formula::Binary(LtlBinaryOperator::Implies, left, right) => {
                !is_true(left) || is_true(right)
            }
            Formula::Binary(LtlBinaryOperator::Equivalent, left, right) => {
                is_true(left) == is_true(right)
            }
            Formula::Binary(_, left, right) => is_true(left) || is_true(right),
        }
    }

    fn list_successors(&self, state: &M::State) -> Vec<M::State> {
        let mut successors = Vec::new();
        self.model.successors(state, &mut |successor| successors.push(successor));
        successors
    }

    /// Returns `path_states`, with a cycle from `cycle_start`, as a counterexample if they are a run
    /// of the model that violates `property`.
    fn validate_path(
        &self,
        property: &NativeProperty,
        path_states: impl Iterator<Item = PathState>,
        cycle_start: Option<usize>,
    ) -> Option<Counterexample<M::State>> {
        let mut states: Vec<M::State> =
            path_states.map(|state| self.decode_state(&state.vector)).collect::<Option<_>>()?;
        let is_step = |pair: &[M::State]| match self.list_successors(&pair[0]) {
            successors if successors.is_empty() => pair[0] == pair[1],
            successors => successors.contains(&pair[1]),
        };
        let is_run =
            self.model.initial_states().contains(states.first()?) && states.windows(2).all(is_step);

        let is_closed = cycle_start.is_none_or(|start| states.pop().as_ref() == states.get(start));
        if !(is_run && is_closed) {
            return None;
        }
        let cause = self.describe_violation(property, &states, cycle_start)?.into();
        Some(Counterexample { states, cycle_start, cause })
    }

    /// Returns how the run `states`, which repeats from `cycle_start`, violates `property`, or `None`
    /// if it does not. A formula is evaluated directly, without an automaton.
    fn describe_violation(
        &self,
        property: &NativeProperty,
        states: &[M::State],
        cycle_start: Option<usize>,
    ) -> Option<&'static str> {
        match property {
            NativeProperty::Exploration => None,
            NativeProperty::Deadlock => {
                let last_state = states.last()?;
                (self.list_successors(last_state).is_empty()
                    && !self.model.is_valid_end(last_state))
                .then_some("deadlock: the last state has no successor")
            }
            NativeProperty::Formula(formula) => {
                // Every extension of a bad prefix is a violation, so the last state may be repeated.
                let start = cycle_start.unwrap_or(states.len() - 1);
                let is_true = |position: usize, atom: usize| self.atoms[atom](&states[position]);
                let cause = match cycle_start {
                    Some(_) => "acceptance cycle",
                    None => "violated by a finite prefix",
                };
                (!formula.holds_on_lasso(start, states.len() - start, is_true)).then_some(cause)
            }
        }
    }
}

impl<M: Model> ReplayableSystem for NativeSystem<'_, M> {
    type Property = NativeProperty;
    type Counterexample = Counterexample<M::State>;
    type Error = Error;

    fn get_transition_system(&self) -> &dyn TransitionSystem {
        self
    }

    unsafe fn replay_path(
        &self,
        property: &NativeProperty,
        path: &SystemPath,
        product: &Product,
        _statistics: &SearchStatistics,
    ) -> Result<PropertyVerdict<Self::Counterexample>, Error> {
        let message = "a counterexample does not replay: `successors` and the propositions must depend on the state alone";
        // SAFETY: the caller guarantees that `path` is a path of `product`.
        let states = unsafe { iter_path_states(product, path, false) };
        let counterexample = self.validate_path(property, states, path.cycle_start);
        counterexample.map(PropertyVerdict::Violated).ok_or_else(|| Error::Model(message.into()))
    }

    /// Also resumes a panic of the model's code.
    fn check_contract(&self) -> Result<(), Error> {
        if let Some(payload) = lock_mutex(&self.panic_payload).take() {
            panic::resume_unwind(payload);
        }
        self.contract_error.get().map_or(Ok(()), |message| Err(Error::Model(message.clone())))
    }
}

// SAFETY: the generator deserializes each state with checks, so it is sound on any vector.
unsafe impl<M: Model> TransitionSystem for NativeSystem<'_, M> {
    fn get_initial_states(&self) -> StateBatch {
        self.initial_states.clone()
    }

    fn get_max_process_count(&self, _: usize) -> usize {
        0
    }

    fn create_generator<'a>(&'a self, _: &'a AtomicBool) -> Box<dyn SuccessorGenerator + 'a> {
        Box::new(NativeGenerator { system: self, expansion_count: 0 })
    }
}

struct NativeGenerator<'a, M: Model> {
    system: &'a NativeSystem<'a, M>,
    expansion_count: usize,
}

impl<M: Model> SuccessorGenerator for NativeGenerator<'_, M> {
    fn get_next_vector_length(&self, vector_length: usize) -> usize {
        vector_length + 1 + vector_length / 4
    }

    unsafe fn append_successors(
        &mut self,
        states: &StateBatch,
        index: usize,
        successors: &mut StateBatch,
        fairness_marks: Option<&mut Vec<ProcessSet>>,
    ) -> Events {
        let (system, vector, offset) = (self.system, states.get_state(index), successors.len());
        self.expansion_count += 1;
        let tests_round_trip = cfg!(debug_assertions)
            || self.expansion_count < ROUND_TRIP_INTERVAL
            || self.expansion_count.is_multiple_of(ROUND_TRIP_INTERVAL);
        let events = system.catch_panic(|| {
            let state = system.decode_state(vector)?;
            let (automaton_state, mut events) = (vector[0] & AUTOMATON_STATE_MASK, Events::NONE);
            system.model.successors(&state, &mut |successor| {
                events |=
                    system.encode_state(&successor, automaton_state, successors, tests_round_trip)
            });
            let is_terminal = successors.len() == offset && events == Events::NONE;
            let is_deadlock = is_terminal && !system.model.is_valid_end(&state);
            Some(if is_deadlock { Events::DEADLOCK } else { events })
        });
        if let Some(marks) = fairness_marks {
            marks.extend((offset..successors.len()).map(|_| ProcessSet::ALL));
        }
        events.unwrap_or(Events::RUN_TIME_ERROR)
    }

    unsafe fn evaluate_proposition(
        &mut self,
        states: &StateBatch,
        index: usize,
        proposition: usize,
    ) -> Option<bool> {
        let system = self.system;
        system.catch_panic(|| {
            let state = system.decode_state(states.get_state(index))?;
            Some(system.evaluate_formula(&system.propositions[proposition], &state))
        })
    }
}
