//! Executes a plan that depends on no current state, such as the plan for the initial states.

use super::SolverStep;
use crate::frontend::ks::{KsTerm, KsVariable};
use crate::ir::interpreter::Fault;

/// The maximum number of solutions, and of values in all solutions together.
const MAX_SOLUTIONS: usize = 1 << 24;
const MAX_VALUES: usize = 1 << 27;
/// The maximum number of values tried and term nodes evaluated.
pub const MAX_TRIES: usize = 1 << 28;

pub enum SolutionEnumerationError {
    Fault(Fault),
    /// The number of solutions exceeds the limit in the payload.
    SolutionLimit(usize),
    StepLimit,
}

/// The steps that remain, followed by those of the enclosing cases.
struct PlanContinuation<'a> {
    steps: &'a [SolverStep],
    outer: Option<&'a PlanContinuation<'a>>,
}

struct SolutionEnumerator<'a> {
    variables: &'a [KsVariable],
    values: Vec<i32>,
    solution_values: Vec<i32>,
    tries: usize,
    max_tries: usize,
    max_solutions: usize,
}

/// Returns, for each of `variables`, its value in each solution of `plan`. The solutions are sorted
/// and distinct.
pub fn enumerate_solutions(
    plan: &[SolverStep],
    variables: &[KsVariable],
) -> Result<Vec<Vec<i32>>, SolutionEnumerationError> {
    let max_solutions = MAX_SOLUTIONS.min(MAX_VALUES / variables.len());
    let mut enumerator = SolutionEnumerator::new(variables, MAX_TRIES, max_solutions);
    enumerator.execute_steps(&PlanContinuation { steps: plan, outer: None })?;
    let mut solutions: Vec<&[i32]> = enumerator.solution_values.chunks(variables.len()).collect();
    solutions.sort_unstable();
    solutions.dedup();
    Ok((0..variables.len())
        .map(|variable| solutions.iter().map(|solution| solution[variable]).collect())
        .collect())
}

/// Returns whether `plan` has a solution, or `None` if that is undecided after `max_tries` tries or
/// evaluation fails. Also returns the number of tries.
pub fn has_solution(
    plan: &[SolverStep],
    variables: &[KsVariable],
    max_tries: usize,
) -> (Option<bool>, usize) {
    let mut enumerator = SolutionEnumerator::new(variables, max_tries, 0);
    let result = match enumerator.execute_steps(&PlanContinuation { steps: plan, outer: None }) {
        Ok(()) => Some(false),
        Err(SolutionEnumerationError::SolutionLimit(_)) => Some(true),
        Err(_) => None,
    };
    (result, enumerator.tries)
}

impl<'a> SolutionEnumerator<'a> {
    fn new(variables: &'a [KsVariable], max_tries: usize, max_solutions: usize) -> Self {
        let values = vec![0; variables.len()];
        SolutionEnumerator {
            variables,
            values,
            solution_values: Vec::new(),
            tries: 0,
            max_tries,
            max_solutions,
        }
    }

    fn evaluate_term(&self, term: &KsTerm) -> Result<i32, SolutionEnumerationError> {
        term.evaluate_in_state(&|variable| self.values[variable])
            .map_err(SolutionEnumerationError::Fault)
    }

    fn execute_steps(
        &mut self,
        &PlanContinuation { steps, outer }: &PlanContinuation,
    ) -> Result<(), SolutionEnumerationError> {
        for (index, step) in steps.iter().enumerate() {
            let rest = PlanContinuation { steps: &steps[index + 1..], outer };
            self.tries +=
                if let SolverStep::Test(term) = step { term.iter_nodes().count() } else { 1 };
            match step {
                _ if self.tries > self.max_tries => {
                    return Err(SolutionEnumerationError::StepLimit);
                }
                SolverStep::Test(condition) if self.evaluate_term(condition)? == 0 => return Ok(()),
                SolverStep::Test(_) => {}
                SolverStep::Assign(variable, term) => {
                    self.values[*variable] = self.evaluate_term(term)?;
                    if !self.variables[*variable].domain.contains_value(self.values[*variable]) {
                        return Ok(());
                    }
                }
                SolverStep::Enumerate { variable, lows, highs } => {
                    let domain = self.variables[*variable].domain;
                    let low = lows
                        .iter()
                        .try_fold(domain.low, |low, term| Ok(low.max(self.evaluate_term(term)?)))?;
                    let high = highs.iter().try_fold(domain.high, |high, term| {
                        Ok(high.min(self.evaluate_term(term)?))
                    })?;
                    return (low..=high).try_for_each(|value| {
                        self.values[*variable] = value;
                        self.execute_steps(&rest)
                    });
                }
                SolverStep::Cases(_, cases) => {
                    return cases.iter().try_for_each(|steps| {
                        self.execute_steps(&PlanContinuation { steps, outer: Some(&rest) })
                    });
                }
            }
        }
        if let Some(outer) = outer {
            return self.execute_steps(outer);
        }
        if self.solution_values.len() == self.max_solutions * self.values.len() {
            return Err(SolutionEnumerationError::SolutionLimit(self.max_solutions));
        }
        self.solution_values.extend_from_slice(&self.values);
        Ok(())
    }
}
