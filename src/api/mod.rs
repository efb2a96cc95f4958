//! The library interface: checks of transition systems written in Rust, and of model files.

mod model_file;
mod native_checker;
mod native_system;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use model_file::{ModelFile, Valuation};

use crate::report::format_note;
use crate::search::Stop;
use crate::verify::{self, PropertyOutcome, VerifyOptions};

/// A transition system.
///
/// The methods must be functions of their arguments. They run on several threads at once, and run
/// again to build and validate a counterexample. A panic in a method propagates to the caller of the
/// check.
pub trait Model: Sync {
    /// A state is stored as its serialised bytes, never as a hash, so deserialising them must give
    /// an equal state: no `#[serde(skip)]` on a field that matters. A check tests that on its first
    /// states and on a sample of the rest, and in a debug build on all.
    ///
    /// Equal states should serialise equally, so prefer `BTreeSet` to `HashSet`. Types that need no
    /// heap, such as arrays and enums, are by far the fastest.
    type State: Serialize + DeserializeOwned + PartialEq;

    /// Returns the initial states, of which there must be at least one.
    fn initial_states(&self) -> Vec<Self::State>;

    /// Passes each successor of `state` to `emit`. A state without successors repeats forever.
    fn successors(&self, state: &Self::State, emit: &mut impl FnMut(Self::State));

    /// Returns whether the state may have no successor without being a deadlock.
    fn is_valid_end(&self, _state: &Self::State) -> bool {
        false
    }
}

/// Checks properties of a [`Model`] or a [`ModelFile`], each independently and within the limits.
///
/// ```
/// # struct Clock;
/// # impl lariat::Model for Clock {
/// #     type State = u8;
/// #     fn initial_states(&self) -> Vec<u8> { vec![0] }
/// #     fn successors(&self, hour: &u8, emit: &mut impl FnMut(u8)) { emit((hour + 1) % 24) }
/// # }
/// let checker = lariat::Checker::new(&Clock).threads(2).proposition("noon", |hour| *hour == 12);
/// assert!(checker.ltl("G F noon")?.holds());
/// assert_eq!(checker.explore()?.states, 24);
/// # Ok::<(), lariat::Error>(())
/// ```
pub struct Checker<'a, M, S> {
    model: &'a M,
    settings: VerifyOptions,
    propositions: Vec<(String, PropositionPredicate<'a, S>)>,
}

type PropositionPredicate<'a, S> = Box<dyn Fn(&S) -> bool + Sync + 'a>;

/// The result of one check.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Report<S> {
    pub verdict: Verdict<S>,
    /// The number of distinct states stored. For a formula, these are states of the product with its
    /// automaton.
    pub states: usize,
    pub transitions: usize,
    /// For a [`ModelFile`], the notes that `lariat check` prints beside the verdict, such as that an
    /// implication is vacuous.
    pub notes: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Verdict<S> {
    /// An exhaustive, exact search found no counterexample.
    Holds,
    /// The counterexample has been replayed and validated.
    Violated(Counterexample<S>),
    /// The search stopped before it could decide the property.
    Incomplete(Stop),
}

/// A run from an initial state that violates a property.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Counterexample<S> {
    pub states: Vec<S>,
    /// The states from this index on repeat forever. `None` for a finite counterexample.
    pub cycle_start: Option<usize>,
    /// A description of the violation.
    pub cause: String,
}

/// The reason why a check produced no [`Report`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A formula or a file cannot be read. The message gives the source position.
    #[error("{0}")]
    Input(String),
    /// The [`Model`] violates its contract.
    #[error("{0}")]
    Model(String),
    #[error(transparent)]
    Check(#[from] verify::VerifyError),
}

impl<M, S> Checker<'_, M, S> {
    /// Sets the number of workers to `threads`. The default is the cores that the process may use.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.thread_count = Some(threads.max(1));
        self
    }

    /// Limits the memory of the whole process to `bytes`. The default is most of the available memory.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.settings.memory_limit = Some(bytes);
        self
    }

    /// Limits the duration of each check to `time`.
    pub fn time(mut self, time: Duration) -> Self {
        self.settings.timeout = Some(time);
        self
    }
}

impl<S> Report<S> {
    /// Returns the report of `outcome`, with its counterexample mapped by `convert_counterexample`.
    fn from_outcome<C>(
        outcome: PropertyOutcome<C>,
        convert_counterexample: impl FnOnce(C) -> Counterexample<S>,
    ) -> Report<S> {
        Report {
            verdict: match outcome.verdict {
                verify::PropertyVerdict::Holds => Verdict::Holds,
                verify::PropertyVerdict::Violated(counterexample) => {
                    Verdict::Violated(convert_counterexample(counterexample))
                }
                verify::PropertyVerdict::Incomplete(stop) => Verdict::Incomplete(stop),
            },
            states: outcome.statistics.state_count,
            transitions: outcome.statistics.transition_count,
            notes: outcome.notes.iter().map(format_note).collect(),
        }
    }

    /// Returns whether the verdict is [`Verdict::Holds`], so `false` for an incomplete search.
    pub fn holds(&self) -> bool {
        matches!(self.verdict, Verdict::Holds)
    }

    /// Returns the counterexample if the verdict is [`Verdict::Violated`].
    pub fn counterexample(&self) -> Option<&Counterexample<S>> {
        if let Verdict::Violated(counterexample) = &self.verdict {
            Some(counterexample)
        } else {
            None
        }
    }
}
