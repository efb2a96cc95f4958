//! Converts a formula to a term in negation normal form.

use foldhash::HashMap;

use super::term::{DualSide, LtlNode, LtlTerm, LtlTermTable};
use crate::ltl::{Formula, LtlBinaryOperator, LtlUnaryOperator, TooLarge};

/// Returns the term for `formula`, or for its negation if `positive` is false. BDD variables are
/// indices into `atoms`.
pub fn normalise_formula(
    terms: &mut LtlTermTable,
    formula: &Formula,
    positive: bool,
    atoms: &[usize],
) -> Result<LtlTerm, TooLarge> {
    let positions = atoms.iter().copied().zip(0..).collect();
    NormalFormBuilder { terms, atom_indices: positions, cache: HashMap::default() }
        .normalise_subformula(formula, positive)
}

struct NormalFormBuilder<'a, 'b> {
    terms: &'a mut LtlTermTable<'b>,
    atom_indices: HashMap<usize, usize>,
    /// Memoises results: `<->` needs both polarities of its operands, which is otherwise
    /// exponential.
    cache: HashMap<(*const Formula, bool), LtlTerm>,
}

impl NormalFormBuilder<'_, '_> {
    fn normalise_subformula(
        &mut self,
        formula: &Formula,
        positive: bool,
    ) -> Result<LtlTerm, TooLarge> {
        if let Some(&cached) = self.cache.get(&(formula, positive)) {
            return Ok(cached);
        }
        let or_side = if positive { DualSide::Disjunctive } else { DualSide::Conjunctive };
        let term = match formula {
            Formula::Constant(true) => or_side.get_absorbing_constant(),
            Formula::Constant(false) => or_side.to_dual().get_absorbing_constant(),
            Formula::Atom(atom) => {
                let letters = self.terms.bdds.create_atom(self.atom_indices[atom])?;
                let letters =
                    if positive { letters } else { self.terms.bdds.complement_set(letters)? };
                self.terms.intern_node(LtlNode::Letters(letters))?
            }
            Formula::Unary(operator, operand) => {
                let operand =
                    self.normalise_subformula(operand, positive == operator.is_temporal())?;
                match operator {
                    LtlUnaryOperator::Not => operand,
                    LtlUnaryOperator::Next => self.terms.build_next(operand)?,
                    LtlUnaryOperator::Eventually => self.terms.build_modal(or_side, operand)?,
                    LtlUnaryOperator::Always => {
                        self.terms.build_modal(or_side.to_dual(), operand)?
                    }
                }
            }
            Formula::Binary(LtlBinaryOperator::And, ..) => {
                self.normalise_chain(LtlBinaryOperator::And, formula, positive)?
            }
            Formula::Binary(LtlBinaryOperator::Or, ..) => {
                self.normalise_chain(LtlBinaryOperator::Or, formula, positive)?
            }
            Formula::Binary(LtlBinaryOperator::Implies, left, right) => {
                self.normalise_pair(or_side, [(left, !positive), (right, positive)])?
            }
            Formula::Binary(LtlBinaryOperator::Equivalent, left, right) => {
                let left_true =
                    self.normalise_pair(DualSide::Conjunctive, [(left, true), (right, positive)])?;
                let left_false = self
                    .normalise_pair(DualSide::Conjunctive, [(left, false), (right, !positive)])?;
                self.terms.build_junction(DualSide::Disjunctive, vec![left_true, left_false])?
            }
            Formula::Binary(operator, left, right) => {
                let (left, right) = (
                    self.normalise_subformula(left, positive)?,
                    self.normalise_subformula(right, positive)?,
                );
                match operator {
                    LtlBinaryOperator::Until => self.terms.build_until(or_side, left, right)?,
                    LtlBinaryOperator::Release => {
                        self.terms.build_until(or_side.to_dual(), left, right)?
                    }
                    LtlBinaryOperator::WeakUntil => {
                        self.terms.build_weak_until(or_side, left, right)?
                    }
                    _ => self.terms.build_weak_until(or_side.to_dual(), left, right)?,
                }
            }
        };
        self.cache.insert((formula, positive), term);
        Ok(term)
    }

    fn normalise_pair(
        &mut self,
        side: DualSide,
        operands: [(&Formula, bool); 2],
    ) -> Result<LtlTerm, TooLarge> {
        let [left, right] =
            operands.map(|(operand, positive)| self.normalise_subformula(operand, positive));
        self.terms.build_junction(side, vec![left?, right?])
    }

    /// Returns the term for `formula`, a chain of `operator` (`&&` or `||`), as one n-ary junction.
    fn normalise_chain(
        &mut self,
        operator: LtlBinaryOperator,
        formula: &Formula,
        positive: bool,
    ) -> Result<LtlTerm, TooLarge> {
        let (mut stack, mut operands) = (vec![formula], Vec::new());
        while let Some(formula) = stack.pop() {
            match formula {
                Formula::Binary(inner_operator, left, right) if *inner_operator == operator => {
                    stack.extend([&**right, left])
                }
                _ => operands.push(self.normalise_subformula(formula, positive)?),
            }
        }
        let side = if (operator == LtlBinaryOperator::Or) == positive {
            DualSide::Disjunctive
        } else {
            DualSide::Conjunctive
        };
        self.terms.build_junction(side, operands)
    }
}
