//! Derives bounds on a variable from comparisons, and selects the variable to enumerate.

use super::{RelationSolver, SolverError, SolverStep};
use crate::frontend::ks::term::{KsOperator, get_negation_and_converse};
use crate::frontend::ks::{KsDomain, KsTerm};
use crate::ir::BinaryOp::{self, *};

/// The maximum number of operators inverted to isolate a variable.
const MAX_INVERSIONS: usize = 32;
/// The maximum number of unknowns through which a bound on an `int` is derived.
const MAX_CHAIN_LENGTH: usize = 6;

/// The constraint `variable relation term`, where `relation` is `=`, `<=` or `>=`.
pub struct VariableBound {
    pub relation: BinaryOp,
    pub term: KsTerm,
    /// Whether the bound is equivalent to the comparison, and not merely implied by it.
    pub is_exact: bool,
}

/// Returns the bound that `comparison` implies for the primed `variable`, which must occur exactly
/// once.
pub fn isolate_variable(comparison: &KsTerm, variable: usize) -> Option<VariableBound> {
    let KsTerm::Binary(KsOperator::Builtin(operator), left, right) = comparison else {
        return None;
    };
    let count =
        |term: &KsTerm| term.iter_nodes().filter(|&node| *node == KsTerm::Next(variable)).count();
    let get_converse = |relation| get_negation_and_converse(relation).map(|pair| pair.1);
    let (mut side, relation, other) = match (count(left), count(right)) {
        (1, 0) => (&**left, *operator, KsTerm::clone(right)),
        (0, 1) => (&**right, get_converse(*operator)?, KsTerm::clone(left)),
        _ => return None,
    };
    let (mut relation, mut term) = match relation {
        Less => (LessOrEqual, KsTerm::new_builtin(Subtract, other, KsTerm::from_number(1))),
        Greater => (GreaterOrEqual, KsTerm::new_builtin(Add, other, KsTerm::from_number(1))),
        Equal | LessOrEqual | GreaterOrEqual => (relation, other),
        _ => return None,
    };
    let mut exact = true;
    for _ in 0..MAX_INVERSIONS {
        let KsTerm::Binary(KsOperator::Builtin(operator), left, right) = side else {
            return (*side == KsTerm::Next(variable)).then_some(VariableBound {
                relation,
                term,
                is_exact: exact,
            });
        };
        let is_left = count(left) == 1;
        let (inner, operand) =
            if is_left { (left, KsTerm::clone(right)) } else { (right, KsTerm::clone(left)) };
        (side, relation, term) = match (operator, operand.as_constant()) {
            (Add, _) => (&**inner, relation, KsTerm::new_builtin(Subtract, term, operand)),
            (Subtract, _) if is_left => {
                (&**inner, relation, KsTerm::new_builtin(Add, term, operand))
            }
            (Subtract, _) => {
                (&**inner, get_converse(relation)?, KsTerm::new_builtin(Subtract, operand, term))
            }
            // Rounding in either direction keeps every integer that satisfies the comparison.
            (Multiply, Some(factor)) if factor != 0 => {
                exact = false;
                (
                    &**inner,
                    if factor < 0 { get_converse(relation)? } else { relation },
                    KsTerm::new_builtin(Divide, term, operand),
                )
            }
            _ => return None,
        };
    }
    None
}

impl RelationSolver<'_> {
    /// Returns a step that enumerates the most tightly bounded of `unknowns`, and removes from
    /// `conjuncts` the bounds that the step enforces.
    pub(super) fn plan_enumeration(
        &mut self,
        conjuncts: &mut Vec<KsTerm>,
        unknowns: &[usize],
    ) -> Result<SolverStep, SolverError> {
        let mut direct: Vec<Vec<(usize, VariableBound)>> =
            unknowns.iter().map(|_| Vec::new()).collect();
        for (index, conjunct) in conjuncts.iter().enumerate() {
            if let [variable] = self.list_unknowns(conjunct)?[..]
                && let Some(bound) = isolate_variable(conjunct, variable)
            {
                direct[unknowns.partition_point(|&other| other < variable)].push((index, bound));
            }
        }
        let mut candidates: Vec<_> = unknowns.iter().copied().zip(direct).collect();
        candidates.sort_by_key(|(variable, bounds)| {
            let has_relation = |relation| bounds.iter().any(|bound| bound.1.relation == relation);
            (
                !(has_relation(LessOrEqual) && has_relation(GreaterOrEqual)),
                self.variables[*variable].domain.count_values(),
            )
        });
        for (variable, bounds) in &candidates {
            let mut side = |upper: bool| {
                let matching_bounds =
                    bounds.iter().filter(|bound| (bound.1.relation == LessOrEqual) == upper);
                let terms: Vec<KsTerm> =
                    matching_bounds.map(|bound| bound.1.term.clone()).collect();
                if !terms.is_empty() || self.variables[*variable].domain != KsDomain::INT {
                    return Ok(Some(terms));
                }
                Ok(self
                    .derive_bound(&KsTerm::Next(*variable), upper, conjuncts, &mut Vec::new())?
                    .map(|term| vec![term]))
            };
            if let (Some(lows), Some(highs)) = (side(false)?, side(true)?) {
                let mut satisfied =
                    bounds.iter().filter(|bound| bound.1.is_exact).map(|bound| bound.0).peekable();
                let mut index = 0..;
                conjuncts.retain(|_| satisfied.next_if_eq(&index.next().unwrap_or(0)).is_none());
                self.solved[*variable] = true;
                return Ok(SolverStep::Enumerate { variable: *variable, lows, highs });
            }
        }
        Err(SolverError::Unbounded(candidates[0].0))
    }

    /// Returns an upper bound on `term` if `upper`, and otherwise a lower bound. The bound contains
    /// no unknowns and holds in every solution of `conjuncts`.
    fn derive_bound(
        &mut self,
        term: &KsTerm,
        upper: bool,
        conjuncts: &[KsTerm],
        visited: &mut Vec<usize>,
    ) -> Result<Option<KsTerm>, SolverError> {
        match *term {
            _ if self.list_unknowns(term)?.is_empty() => Ok(Some(term.clone())),
            KsTerm::Next(variable) if self.variables[variable].domain != KsDomain::INT => {
                let domain = self.variables[variable].domain;
                Ok(Some(KsTerm::from_number(if upper { domain.high } else { domain.low })))
            }
            KsTerm::Next(variable)
                if !visited.contains(&variable) && visited.len() < MAX_CHAIN_LENGTH =>
            {
                visited.push(variable);
                let (opposite_relation, mut found) =
                    (if upper { GreaterOrEqual } else { LessOrEqual }, None);
                for conjunct in conjuncts {
                    if found.is_none()
                        && self.list_unknowns(conjunct)?.contains(&variable)
                        && let Some(bound) = isolate_variable(conjunct, variable)
                            .filter(|bound| bound.relation != opposite_relation)
                    {
                        found = self.derive_bound(&bound.term, upper, conjuncts, visited)?;
                    }
                }
                visited.pop();
                Ok(found)
            }
            KsTerm::Binary(
                KsOperator::Builtin(operator @ (Add | Subtract)),
                ref left,
                ref right,
            ) => {
                let left = self.derive_bound(left, upper, conjuncts, visited)?;
                let right =
                    self.derive_bound(right, upper == (operator == Add), conjuncts, visited)?;
                Ok(left.zip(right).map(|(left, right)| KsTerm::new_builtin(operator, left, right)))
            }
            KsTerm::Binary(
                KsOperator::Builtin(operator @ (Multiply | Divide)),
                ref left,
                ref right,
            ) => {
                let (inner, factor) = if operator == Multiply && left.as_constant().is_some() {
                    (right, left)
                } else {
                    (left, right)
                };
                let Some(factor) = factor.as_constant() else { return Ok(None) };
                let inner = self.derive_bound(inner, upper == (factor > 0), conjuncts, visited)?;
                Ok(inner
                    .map(|inner| KsTerm::new_builtin(operator, inner, KsTerm::from_number(factor))))
            }
            _ => Ok(None),
        }
    }
}
