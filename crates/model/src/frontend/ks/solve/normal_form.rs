//! Converts conditions to negation normal form.

use super::{RelationSolver, SolverError};
use crate::frontend::ks::term::{KsOperator, get_negation_and_converse};
use crate::frontend::ks::{KsTerm, KsType};
use crate::ir::BinaryOp;

impl RelationSolver<'_> {
    /// Returns the negation normal form of `term` if `positive`, and otherwise of its negation.
    pub(super) fn compute_negation_normal_form(
        &mut self,
        term: &KsTerm,
        positive: bool,
    ) -> Result<KsTerm, SolverError> {
        self.consume_work_budget(1)?;
        Ok(match term {
            KsTerm::Constant(value, _) => KsTerm::from_bool((*value != 0) == positive),
            KsTerm::Not(operand) => self.compute_negation_normal_form(operand, !positive)?,
            KsTerm::Conjunction(parts) | KsTerm::Disjunction(parts) => {
                let parts = parts
                    .iter()
                    .map(|part| self.compute_negation_normal_form(part, positive))
                    .collect::<Result<Vec<_>, _>>()?;
                flatten_junction(matches!(term, KsTerm::Conjunction(_)) == positive, parts)
            }
            KsTerm::Binary(KsOperator::Implies, premise, conclusion) => flatten_junction(
                !positive,
                vec![
                    self.compute_negation_normal_form(premise, !positive)?,
                    self.compute_negation_normal_form(conclusion, positive)?,
                ],
            ),
            KsTerm::If(parts) => {
                let mut normalize_branch = |holds: bool, part: &KsTerm| {
                    Ok(flatten_junction(
                        true,
                        vec![
                            self.compute_negation_normal_form(&parts[0], holds)?,
                            self.compute_negation_normal_form(part, positive)?,
                        ],
                    ))
                };
                flatten_junction(
                    false,
                    vec![normalize_branch(true, &parts[1])?, normalize_branch(false, &parts[2])?],
                )
            }
            KsTerm::Same { .. } => self.compute_negation_normal_form(
                &term.expand_frame_condition(self.variables.len()),
                positive,
            )?,
            KsTerm::Binary(KsOperator::Builtin(operator), left, right)
                if let Some((negation, _)) = get_negation_and_converse(*operator) =>
            {
                let (left, right) =
                    (self.expand_nested_frames(left), self.expand_nested_frames(right));
                match if positive { *operator } else { negation } {
                    BinaryOp::NotEqual
                        if self.is_boolean_variable(&left) && self.is_boolean(&right) =>
                    {
                        KsTerm::new_equation(left, right.into_negation())
                    }
                    operator => KsTerm::new_builtin(operator, left, right),
                }
            }
            _ => KsTerm::new_equation(term.clone(), KsTerm::from_bool(positive)),
        })
    }

    /// Returns `term` with each nested `same`, as in `b <-> same(x)`, expanded to equations.
    fn expand_nested_frames(&mut self, term: &KsTerm) -> KsTerm {
        let variable_count = self.variables.len();
        let frame_count =
            term.iter_nodes().filter(|node| matches!(node, KsTerm::Same { .. })).count();
        self.work += frame_count * variable_count;
        if frame_count == 0 || self.consume_work_budget(0).is_err() {
            return term.clone();
        }
        term.map_leaves(&|leaf| leaf.expand_frame_condition(variable_count))
    }

    fn is_boolean_variable(&self, term: &KsTerm) -> bool {
        matches!(*term, KsTerm::Current(variable) | KsTerm::Next(variable) if self.variables[variable].domain.kind == KsType::Boolean)
    }

    fn is_boolean(&self, term: &KsTerm) -> bool {
        match term {
            KsTerm::Constant(_, kind) => *kind == KsType::Boolean,
            KsTerm::Binary(operator, ..) => operator.get_result_type() == KsType::Boolean,
            KsTerm::Not(_) | KsTerm::Conjunction(_) | KsTerm::Disjunction(_) => true,
            _ => self.is_boolean_variable(term),
        }
    }
}

/// Returns the flattened conjunction or disjunction of `parts`. A disjunction without primes stays
/// nested, so that the solver treats it as a single case.
fn flatten_junction(is_conjunction: bool, parts: Vec<KsTerm>) -> KsTerm {
    let inner = |part: &KsTerm| match is_conjunction {
        true => part.as_conjuncts().to_vec(),
        false if part.has_primes() => part.as_disjuncts().to_vec(),
        false => vec![part.clone()],
    };
    KsTerm::new_junction(is_conjunction, parts.iter().flat_map(inner))
}
