//! Replaces large propositional subformulas by single atoms.
//!
//! A transition's label is a conjunction, so `(a1 || b1) && … && (an || bn)` takes 2^n transitions.
//! A caller that evaluates the subformula itself needs only one transition.

use super::{FoldedFormula, Formula};

impl Formula {
    /// Returns the formula with each maximal propositional subformula of more than `limit` atom
    /// occurrences replaced by a new atom, and the list of those subformulas. Atom `first_new + i`
    /// represents entry `i` of the list.
    pub fn with_compound_atoms(&self, limit: usize, first_new: usize) -> (Formula, Vec<Formula>) {
        // A subformula, with its number of atom occurrences if it is propositional.
        type CountedSubformula = (Formula, Option<usize>);
        let mut definitions = Vec::new();
        let mut replace_if_large = |(formula, occurrences): CountedSubformula| {
            if occurrences.is_none_or(|count| count <= limit) {
                return formula;
            }
            let existing_index = definitions.iter().position(|definition| *definition == formula);
            let index = existing_index.unwrap_or(definitions.len());
            definitions.extend(existing_index.is_none().then_some(formula));
            Formula::Atom(first_new + index)
        };
        let root = self.fold_subformulas(|folded: FoldedFormula<CountedSubformula>| match folded {
            FoldedFormula::Constant(value) => (Formula::Constant(value), Some(0)),
            FoldedFormula::Atom(atom) => (Formula::Atom(atom), Some(1)),
            FoldedFormula::Unary(operator, (operand, count)) if !operator.is_temporal() => {
                (Formula::new_unary(operator, operand), count)
            }
            FoldedFormula::Unary(operator, operand) => {
                (Formula::new_unary(operator, replace_if_large(operand)), None)
            }
            FoldedFormula::Binary(operator, (left, Some(first)), (right, Some(second)))
                if !operator.is_temporal() =>
            {
                (Formula::new_binary(operator, left, right), Some(first + second))
            }
            FoldedFormula::Binary(operator, left, right) => (
                Formula::new_binary(operator, replace_if_large(left), replace_if_large(right)),
                None,
            ),
        });
        (replace_if_large(root), definitions)
    }
}
