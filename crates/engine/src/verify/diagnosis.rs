//! The notes that follow from a formula and its counterexample, without a further search.

use super::PropertyVerdict;
use crate::ir::interpreter::Interpreter;
use crate::ir::{IrModel, NamedFormula};
use crate::ltl::{Formula, LtlBinaryOperator, LtlUnaryOperator};
use crate::property::vacuity::detect_initial_state_premise;
use crate::property::{Property, UntilFailure, VerdictNote};
use crate::trace::{RecordedTrace, TruthTable, ViolationCause, find_starved_processes};

/// Returns the notes on `property` of `model`, and on the counterexample of `verdict` if it has one.
pub fn collect_diagnosis_notes(
    model: &IrModel,
    property: &Property,
    verdict: &PropertyVerdict,
) -> Vec<VerdictNote> {
    let formula = property.get_formula();
    let mut notes = Vec::from_iter(formula.and_then(detect_initial_state_premise));
    if let PropertyVerdict::Violated(counterexample) = verdict {
        let interpreter = Interpreter::new(model);
        notes.extend(detect_starvation(&interpreter, counterexample));
        notes.extend(
            formula.and_then(|named| classify_until_failure(named, &interpreter, counterexample)),
        );
    }
    notes
}

/// Returns a note if processes are enabled throughout the cycle of `counterexample` and never move.
fn detect_starvation(
    interpreter: &Interpreter,
    counterexample: &RecordedTrace,
) -> Option<VerdictNote> {
    let pids = Some(find_starved_processes(interpreter, counterexample))
        .filter(|pids| !pids.is_empty())?;
    let state = counterexample.compute_last_state(interpreter)?;
    let format_name = |&pid: &usize| {
        format!("{}[{pid}]", interpreter.model[state.processes[pid].process_type].name)
    };
    Some(VerdictNote::StarvedProcesses(pids.iter().map(format_name).collect()))
}

/// If `formula` is `p U q` under any number of `G` and `r ->`, returns it with `W` in place of `U`,
/// and the operands `p` and `q`.
fn weaken_until(formula: &Formula) -> Option<(Formula, [&Formula; 2])> {
    match formula {
        Formula::Binary(LtlBinaryOperator::Until, left, right) => Some((
            Formula::new_binary(
                LtlBinaryOperator::WeakUntil,
                Formula::clone(left),
                Formula::clone(right),
            ),
            [left, right],
        )),
        Formula::Unary(LtlUnaryOperator::Always, body) => {
            weaken_until(body).map(|(weakened, operands)| {
                (Formula::new_unary(LtlUnaryOperator::Always, weakened), operands)
            })
        }
        Formula::Binary(LtlBinaryOperator::Implies, premise, body) => {
            weaken_until(body).map(|(weakened, operands)| {
                (
                    Formula::new_binary(
                        LtlBinaryOperator::Implies,
                        Formula::clone(premise),
                        weakened,
                    ),
                    operands,
                )
            })
        }
        _ => None,
    }
}

/// Returns a note on how `counterexample` violates the `p U q` of `named`. `p W q` fails only where
/// `p` becomes false before `q` is true, so if it holds, `q` is never true.
fn classify_until_failure(
    named: &NamedFormula,
    interpreter: &Interpreter,
    counterexample: &RecordedTrace,
) -> Option<VerdictNote> {
    let (weakened, operands) = weaken_until(&named.formula).filter(|_| {
        matches!(counterexample.cause, ViolationCause::BadPrefix | ViolationCause::AcceptanceCycle)
    })?;
    let step_count = counterexample.count_steps();
    let cycle_start = counterexample.cycle_start.unwrap_or(step_count);
    let expressions = named.propositions.iter().map(|proposition| &proposition.expr);
    let truth_table = TruthTable::new(interpreter, counterexample, expressions);
    let is_true = |position: usize, atom: usize| truth_table.is_true(position, atom);
    let cycle_length = (step_count - cycle_start).max(1);
    let failure = match weakened.holds_on_lasso(cycle_start, cycle_length, is_true) {
        false => UntilFailure::LeftOperandFalse,
        true if counterexample.cycle_start? < step_count => UntilFailure::Cycle,
        true => UntilFailure::TerminalState,
    };
    let [left, right] = operands.map(|operand| named.format_subformula(operand));
    Some(VerdictNote::UntilViolation(failure, left, right))
}
