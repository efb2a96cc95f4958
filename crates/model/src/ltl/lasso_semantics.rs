//! Evaluates a formula on an ultimately periodic word.
//!
//! This is the reference for the translation and shares no code with it: the truth value of each
//! subformula at each position is computed directly from the operator's fixed point.

use super::{FoldedFormula, Formula, LtlBinaryOperator, LtlUnaryOperator};

impl Formula {
    /// Returns whether the formula holds on the word that has the positions `0..prefix` once and
    /// then `prefix..prefix + cycle` repeated infinitely. `holds(position, atom)` defines the
    /// letters.
    ///
    /// # Panics
    /// If `cycle` is 0.
    pub fn holds_on_lasso(
        &self,
        prefix: usize,
        cycle: usize,
        mut holds: impl FnMut(usize, usize) -> bool,
    ) -> bool {
        assert!(cycle > 0, "a lasso needs a cycle");
        let length = prefix + cycle;
        let pointwise = |value: &dyn Fn(usize) -> bool| (0..length).map(value).collect::<Vec<_>>();
        // Solves `value(i) = step(i, value(i + 1))`, for the least solution if `assumed` is false.
        // The first pass over the cycle determines its first position, and the second all the
        // others.
        let fixed_point = |assumed: bool, step: &dyn Fn(usize, bool) -> bool| {
            let (mut values, mut next_value) = (vec![false; length], assumed);
            for position in (0..length).chain(prefix..length).rev() {
                next_value = step(position, next_value);
                values[position] = next_value;
            }
            values
        };
        let values = self.fold_subformulas(|folded: FoldedFormula<Vec<bool>>| match folded {
            FoldedFormula::Constant(value) => vec![value; length],
            FoldedFormula::Atom(atom) => {
                (0..length).map(|position| holds(position, atom)).collect()
            }
            FoldedFormula::Unary(operator, p) => match operator {
                LtlUnaryOperator::Not => pointwise(&|i| !p[i]),
                LtlUnaryOperator::Next => {
                    pointwise(&|i| p[if i + 1 < length { i + 1 } else { prefix }])
                }
                LtlUnaryOperator::Eventually => {
                    fixed_point(false, &|i, next_value| p[i] || next_value)
                }
                LtlUnaryOperator::Always => fixed_point(true, &|i, next_value| p[i] && next_value),
            },
            FoldedFormula::Binary(operator, p, q) => match operator {
                LtlBinaryOperator::And => pointwise(&|i| p[i] && q[i]),
                LtlBinaryOperator::Or => pointwise(&|i| p[i] || q[i]),
                LtlBinaryOperator::Implies => pointwise(&|i| !p[i] || q[i]),
                LtlBinaryOperator::Equivalent => pointwise(&|i| p[i] == q[i]),
                LtlBinaryOperator::Until | LtlBinaryOperator::WeakUntil => {
                    fixed_point(operator == LtlBinaryOperator::WeakUntil, &|i, next_value| {
                        q[i] || (p[i] && next_value)
                    })
                }
                LtlBinaryOperator::Release | LtlBinaryOperator::StrongRelease => {
                    fixed_point(operator == LtlBinaryOperator::Release, &|i, next_value| {
                        q[i] && (p[i] || next_value)
                    })
                }
            },
        });
        values[0]
    }
}
