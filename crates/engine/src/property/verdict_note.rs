//! The notes that accompany a verdict.

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum VerdictNote {
    /// The named processes are enabled throughout the cycle, but never scheduled.
    StarvedProcesses(Vec<String>),
    /// The premise of an implication is false in every reachable state.
    UnreachablePremise(String),
    /// The proposition has the given value in every reachable state.
    ConstantProposition(String, bool),
    /// The formula is an implication with this premise, outside any temporal operator.
    InitialStatePremise(String),
    /// How the counterexample violates `U`, and the left and right operands.
    UntilViolation(UntilFailure, String, String),
    /// No run, or with `fair` no weakly fair run, satisfies `premise`.
    UnsatisfiablePremise { premise: String, is_fair: bool },
    /// A step of the named process type can stay in a loop forever, but can also leave the loop.
    StepMayNotEnd(String),
    /// `progress` is checked on a model without a `progress` label.
    NoProgressLabel,
    /// The property's own search finished, but the search for run-time errors did not.
    ErrorSearchIncomplete,
}

impl VerdictNote {
    /// Returns whether this note indicates that the property may hold vacuously.
    pub fn is_vacuity(&self) -> bool {
        matches!(
            self,
            VerdictNote::UnreachablePremise(_)
                | VerdictNote::ConstantProposition(..)
                | VerdictNote::InitialStatePremise(_)
                | VerdictNote::UnsatisfiablePremise { .. }
        )
    }
}

/// How a run violates `p U q`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UntilFailure {
    /// `p` becomes false before `q` is true.
    LeftOperandFalse,
    /// `p` is always true and `q` never, on a run that ends in a cycle.
    Cycle,
    /// `p` is always true and `q` never, on a run that ends in a state without successors.
    TerminalState,
}
