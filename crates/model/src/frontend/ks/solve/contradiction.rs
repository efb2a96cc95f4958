//! Detects contradictory tests by interval reasoning.

use foldhash::{HashMap, HashSet};

use super::{RelationSolver, SolverError};
use crate::frontend::ks::term::{KsOperator, get_negation_and_converse};
use crate::frontend::ks::{KsDomain, KsTerm};
use crate::ir::BinaryOp;

/// The constraints implied by a set of tests.
#[derive(Clone, Default)]
struct IntervalConstraints<'a> {
    /// For each term compared with constants: its minimum, maximum and excluded values.
    ranges: HashMap<&'a KsTerm, (i64, i64, Vec<i64>)>,
    comparisons: HashSet<(BinaryOp, &'a KsTerm, &'a KsTerm)>,
}

impl RelationSolver<'_> {
    /// Returns whether the current tests are provably contradictory. May miss a contradiction.
    pub(super) fn is_contradictory(&mut self) -> Result<bool, SolverError> {
        let size: usize = self.tests.iter().map(|test| test.iter_nodes().count()).sum();
        let alternatives: usize = self.tests.iter().map(|test| test.as_disjuncts().len() - 1).sum();
        let checks_cases = alternatives * size < 1 << 14;
        self.consume_work_budget(if checks_cases { size * (1 + alternatives) } else { size })?;
        let mut constraints = IntervalConstraints::default();
        if !self.tests.iter().all(|test| self.add_constraint(&mut constraints, test)) {
            return Ok(true);
        }
        let is_possible = |case: &KsTerm| self.add_constraint(&mut constraints.clone(), case);
        let has_no_case = |test: &KsTerm| matches!(test, KsTerm::Disjunction(cases) if !cases.iter().any(is_possible));
        Ok(checks_cases && self.tests.iter().any(has_no_case))
    }

    /// Adds `test` to `constraints`. Returns false if they are then provably contradictory.
    fn add_constraint<'t>(
        &self,
        constraints: &mut IntervalConstraints<'t>,
        test: &'t KsTerm,
    ) -> bool {
        let (operator, left, right) = match test {
            KsTerm::Constant(value, _) => return *value != 0,
            KsTerm::Conjunction(parts) => {
                return parts.iter().all(|part| self.add_constraint(constraints, part));
            }
            KsTerm::Binary(KsOperator::Builtin(operator), left, right) => {
                (*operator, &**left, &**right)
            }
            _ => return true,
        };
        let Some((negation, converse)) = get_negation_and_converse(operator) else { return true };
        let (term, operator, value) = match (left.as_constant(), right.as_constant()) {
            (_, Some(value)) => (left, operator, i64::from(value)),
            (Some(value), _) => (right, converse, value.into()),
            _ if left == right && matches!(left, KsTerm::Current(_)) => {
                return operator.apply_to_operands(0, 0) != Some(0);
            }
            _ => {
                constraints.comparisons.extend([(operator, left, right), (converse, right, left)]);
                return !constraints.comparisons.contains(&(negation, left, right));
            }
        };
        let (low, high, excluded_values) =
            constraints.ranges.entry(term).or_insert_with(|| match *term {
                KsTerm::Current(variable) | KsTerm::Next(variable) => {
                    let domain = self.variables[variable].domain;
                    // An `int` is unbounded, so its range extends beyond 32 bits.
                    let margin = if domain == KsDomain::INT { 1 << 32 } else { 0 };
                    (i64::from(domain.low) - margin, i64::from(domain.high) + margin, Vec::new())
                }
                _ => (-1 << 40, 1 << 40, Vec::new()),
            });
        match operator {
            BinaryOp::Equal => (*low, *high) = (value.max(*low), value.min(*high)),
            BinaryOp::Less => *high = (value - 1).min(*high),
            BinaryOp::LessOrEqual => *high = value.min(*high),
            BinaryOp::Greater => *low = (value + 1).max(*low),
            BinaryOp::GreaterOrEqual => *low = value.max(*low),
            _ if excluded_values.len() < 1024 => excluded_values.push(value),
            _ => {}
        }
        while excluded_values.contains(low) {
            *low += 1;
        }
        low <= high
    }
}
