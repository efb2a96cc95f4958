//! Validates that a run of the interpreter violates a property, and classifies the violation.
//!
//! Invariant: a run is accepted only if it is a violation, whether it comes from a search, from
//! minimisation or from the trail of an edited model. A formula is evaluated directly on the run,
//! so that a wrong automaton cannot confirm its own counterexample.

use std::cell::OnceCell;
use std::ops::Range;

use super::automaton_run::{
    AutomatonFrontier, find_accepted_prefix, find_first_frontier, is_lasso_accepted,
};
use super::cursor::ExecutedStep;
use super::stepper::Stepper;
use super::weak_fairness::find_starved_processes;
use super::{RecordedTrace, StepEnd, TruthTable, ViolationCause};
use crate::ir::interpreter::{Fault, Interpreter, State, TransitionInstance};
use crate::ir::{Expr, LocationLabel, NamedFormula};
use crate::ltl::{self, BuchiAutomaton, Formula, LtlUnaryOperator};
use crate::property::Property;
use crate::property::query::{PropositionTable, abstract_propositions, lower_subformula};

pub struct TraceValidator<'a> {
    pub interpreter: &'a Interpreter<'a>,
    pub property: &'a Property,
    pub is_fair: bool,
    /// The property's propositions, grouped as the search evaluates them.
    propositions: Vec<Expr>,
    /// The property's formula, with `propositions` as its atoms.
    formula: Option<Formula>,
    /// `p`, if the formula is `[] p` for a propositional `p`.
    invariant: Option<Expr>,
    /// The automata of the formula's negation and of the formula, unless they are too large.
    automata: [OnceCell<Option<BuchiAutomaton>>; 2],
}

impl<'a> TraceValidator<'a> {
    pub fn new(
        interpreter: &'a Interpreter<'a>,
        property: &'a Property,
        is_fair: bool,
    ) -> TraceValidator<'a> {
        let mut propositions = PropositionTable::default();
        let formula = property.get_formula().map(|named| {
            abstract_propositions(&named.formula, |part| {
                propositions.intern_expression(&lower_subformula(part, named))
            })
        });
        if let Property::Automaton { propositions: atoms, .. } = property {
            propositions.expressions.extend(atoms.iter().map(|atom| atom.expr.clone()));
        }
        let invariant = property.get_formula().and_then(|named| match &named.formula {
            Formula::Unary(LtlUnaryOperator::Always, body) if body.is_propositional() => {
                Some(lower_subformula(body, named))
            }
            _ => None,
        });
        let (propositions, automata) = (propositions.expressions, Default::default());
        TraceValidator {
            interpreter,
            property,
            is_fair,
            propositions,
            formula,
            invariant,
            automata,
        }
    }

    fn is_checking_assertions(&self) -> bool {
        matches!(self.property, Property::Safety | Property::Assertions)
    }

    /// Returns whether every violation of the property is detectable in a single step or state.
    pub fn is_history_independent(&self) -> bool {
        self.is_checking_assertions()
            || matches!(self.property, Property::Deadlock)
            || self.invariant.is_some()
    }

    /// Returns whether a failed assertion violates the property. `is_claim` is true if the
    /// assertion is in the never claim.
    pub fn is_assertion_checked(&self, is_claim: bool) -> bool {
        is_claim || self.is_checking_assertions()
    }

    /// Returns whether evaluating some proposition in `state` overflows 32 bits.
    pub fn has_proposition_overflow(&self, state: &State) -> bool {
        self.propositions
            .iter()
            .any(|item| self.interpreter.evaluate_global_expr(state, item) == Err(Fault::Overflow))
    }

    fn find_step_violation(&self, step: ExecutedStep) -> Option<ViolationCause> {
        match step.end {
            StepEnd::Fault(Fault::Overflow) => None,
            StepEnd::Fault(fault) => Some(ViolationCause::RunTimeError(fault)),
            _ => (step.assertion_failed && self.is_assertion_checked(step.is_claim_step))
                .then_some(ViolationCause::Assertion(None)),
        }
    }

    /// Returns the violation that `state` alone constitutes, except for a deadlock.
    pub fn find_state_violation(&self, state: &State) -> Option<ViolationCause> {
        let check_condition = |condition: &Expr, cause: ViolationCause| match self
            .interpreter
            .evaluate_global_expr(state, condition)
        {
            Ok(value) => (value == 0).then_some(cause),
            Err(Fault::Overflow) => None,
            Err(fault) => Some(ViolationCause::PropositionError(fault)),
        };
        if let Some((statement, fault)) = self.interpreter.find_condition_error(state) {
            Some(ViolationCause::ConditionError(statement, fault))
        } else if self.is_checking_assertions() {
            let mut invariants = self.interpreter.model.invariants.iter();
            invariants.find_map(|item| {
                check_condition(&item.condition, ViolationCause::Assertion(Some(item.statement)))
            })
        } else if let Some(claim) = &state.claim {
            self.interpreter.get_location(claim).valid_end.then_some(ViolationCause::BadPrefix)
        } else {
            check_condition(self.invariant.as_ref()?, ViolationCause::BadPrefix)
        }
    }

    pub fn is_deadlock(&self, stepper: &Stepper) -> bool {
        matches!(self.property, Property::Safety | Property::Deadlock)
            && stepper.has_terminated()
            && self.interpreter.evaluate_valid_end(&stepper.state) == Ok(false)
    }

    /// Sets the cause of `run`, and truncates a run without a cycle after its first violation.
    /// Returns whether there is a violation. A cycle that does not return to its first state is
    /// rejected, unless it is marked as inexact.
    pub fn classify_violation(&self, run: &mut RecordedTrace) -> bool {
        let end = run.count_steps();
        let violation = match run.cycle_start {
            Some(start) => self
                .is_violating_cycle(run, start)
                .then_some((end, ViolationCause::AcceptanceCycle)),
            None => self.find_first_violation(run).or_else(|| {
                // A terminated run repeats its last state, and a formula may depend on that suffix.
                let is_violated =
                    !self.propositions.is_empty() && self.is_violating_cycle(run, end);
                run.cycle_start = is_violated.then_some(end);
                is_violated.then_some((end, ViolationCause::AcceptanceCycle))
            }),
        };
        let (length, cause) = violation.unwrap_or((end, ViolationCause::NoViolation));
        run.truncate_steps(length);
        run.cause = cause;
        run.cause != ViolationCause::NoViolation
    }

    /// Returns the number of steps of `run` up to its first violation, and the cause.
    fn find_first_violation(&self, run: &RecordedTrace) -> Option<(usize, ViolationCause)> {
        let mut cursor = run.create_cursor(self.interpreter)?;
        let mut cause = self.find_state_violation(cursor.get_state());
        while cause.is_none()
            && let Some(step) = cursor.execute_step(|_| {})
        {
            let has_target = cursor.get_step_index() < run.count_states();
            cause = self
                .find_step_violation(step)
                .or_else(|| has_target.then(|| self.find_state_violation(cursor.get_state()))?);
        }
        let classify_last_state = || {
            let last = run.compute_last_state(self.interpreter)?;
            let fault = self.propositions.iter().find_map(|item| {
                self.interpreter
                    .evaluate_global_expr(&last, item)
                    .err()
                    .filter(|fault| *fault != Fault::Overflow)
            });
            let is_deadlock = self.is_deadlock(&Stepper::new(self.interpreter, last));
            is_deadlock
                .then_some(ViolationCause::Deadlock)
                .or(fault.map(ViolationCause::PropositionError))
        };
        cause
            .map(|cause| (cursor.get_step_index(), cause))
            .or_else(|| Some((self.find_bad_prefix(run)?, ViolationCause::BadPrefix)))
            .or_else(|| Some((run.count_steps(), classify_last_state()?)))
    }

    /// Returns the number of steps of `run` after which no continuation satisfies the property.
    fn find_bad_prefix(&self, run: &RecordedTrace) -> Option<usize> {
        let tabulate = || TruthTable::new(self.interpreter, run, &self.propositions);
        if let Property::Automaton { automaton, .. } = self.property {
            return find_accepted_prefix(automaton, &tabulate());
        }
        let (named, formula) = self.property.get_formula().zip(self.formula.as_ref())?;
        let truth_table = self.invariant.is_none().then(tabulate)?;
        let [negation, positive] = &self.automata;
        let find_accepted_length = || {
            let automaton = negation
                .get_or_init(|| ltl::translate_formula(&formula.clone().into_negation()).ok());
            find_accepted_prefix(automaton.as_ref()?, &truth_table)
        };
        // The negation's automaton may reach a universal state later than the prefix becomes bad,
        // so also test when the formula's automaton has no run.
        let find_rejected_length = || {
            let automaton = positive.get_or_init(|| ltl::translate_formula(formula).ok());
            find_first_frontier(automaton.as_ref()?, &truth_table, AutomatonFrontier::is_empty)
        };
        // Confirm the result on one continuation: the repetition of the last state.
        let length = find_accepted_length().or_else(find_rejected_length)?;
        (!self.is_satisfied_on_lasso(named, run, length..length + 1)).then_some(length)
    }

    fn is_true_in_state(&self, state: &State, expr: &Expr) -> bool {
        self.interpreter.evaluate_global_expr(state, expr).is_ok_and(|value| value != 0)
    }

    /// Returns whether the formula `named` holds on `run` if the states at the positions in `cycle`
    /// repeat forever.
    fn is_satisfied_on_lasso(
        &self,
        named: &NamedFormula,
        run: &RecordedTrace,
        cycle: Range<usize>,
    ) -> bool {
        let atoms = named.propositions.iter().map(|item| &item.expr);
        let truth_table = TruthTable::new(self.interpreter, run, atoms);
        named.formula.holds_on_lasso(cycle.start, cycle.len(), |position, atom| {
            truth_table.is_true(position, atom)
        })
    }

    /// Returns whether the steps of `run` from the index `start` on form a cycle that violates the
    /// property, and that is weakly fair if fairness is on.
    fn is_violating_cycle(&self, run: &RecordedTrace, start: usize) -> bool {
        let cursor = run.create_cursor_at(self.interpreter, start);
        let Some(mut cursor) = cursor.filter(|_| run.recording.get_fault().is_none()) else {
            return false;
        };
        let first = Stepper::new(self.interpreter, cursor.get_state().clone());
        let system_step_count = run.count_system_steps(start);
        if system_step_count == 0 && !first.has_terminated() {
            return false;
        }
        let is_marked = |state: &State| match self.property {
            Property::Accept => {
                self.is_true_in_state(state, &Expr::AnyAtLabel(LocationLabel::Accept))
            }
            Property::Progress => {
                self.is_true_in_state(state, &Expr::AnyAtLabel(LocationLabel::Progress))
            }
            _ => state
                .claim
                .as_ref()
                .is_some_and(|claim| self.interpreter.get_location(claim).accept),
        };
        let is_target_accepting = |firing: TransitionInstance| {
            self.interpreter.model[firing.process_type][self.interpreter.get_edge(firing).target]
                .accept
        };
        let (mut passes_mark, mut arrives_at_accept) = (is_marked(&first.state), false);
        while let Some(executed) = cursor.execute_move() {
            arrives_at_accept |= is_target_accepting(executed.executed_move.mover)
                || is_target_accepting(executed.executed_move.get_last_transition());
            passes_mark = passes_mark || (executed.end.is_some() && is_marked(cursor.get_state()));
        }
        if !run.is_inexact_cycle && *cursor.get_state() != first.state {
            return false;
        }
        let cycle = start..run.count_steps().max(start + 1);
        let is_violated = match self.property {
            Property::Named(named) | Property::Formula(named) | Property::Witness(named) => {
                !self.is_satisfied_on_lasso(named, run, cycle)
            }
            Property::Automaton { automaton, .. } => is_lasso_accepted(
                automaton,
                &TruthTable::new(self.interpreter, run, &self.propositions),
                cycle,
            ),
            Property::Accept => passes_mark || arrives_at_accept,
            Property::Progress => system_step_count > 0 && !passes_mark,
            Property::Claim { .. } => start + system_step_count < run.count_steps() && passes_mark,
            Property::Safety | Property::Assertions | Property::Deadlock => false,
        };
        is_violated && (!self.is_fair || find_starved_processes(self.interpreter, run).is_empty())
    }
}
