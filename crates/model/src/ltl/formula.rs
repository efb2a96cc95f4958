//! The syntax tree of LTL formulas.
//!
//! A formula may be 10,000 levels deep, so the traversals use explicit stacks.

/// An LTL formula over numbered propositions.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Formula {
    Constant(bool),
    Atom(usize),
    Unary(LtlUnaryOperator, Box<Formula>),
    Binary(LtlBinaryOperator, Box<Formula>, Box<Formula>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum LtlUnaryOperator {
    Not,
    Next,
    Eventually,
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum LtlBinaryOperator {
    And,
    Or,
    Implies,
    Equivalent,
    Until,
    WeakUntil,
    Release,
    StrongRelease,
}

impl Formula {
    pub fn new_unary(operator: LtlUnaryOperator, operand: Formula) -> Formula {
        Formula::Unary(operator, Box::new(operand))
    }

    pub fn new_binary(operator: LtlBinaryOperator, left: Formula, right: Formula) -> Formula {
        Formula::Binary(operator, Box::new(left), Box::new(right))
    }

    pub fn into_negation(self) -> Formula {
        Formula::new_unary(LtlUnaryOperator::Not, self)
    }

    /// Returns every subformula, in left-to-right preorder.
    pub fn iter_subformulas(&self) -> impl Iterator<Item = &Formula> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let formula = stack.pop()?;
            match formula {
                Formula::Constant(_) | Formula::Atom(_) => {}
                Formula::Unary(_, operand) => stack.push(operand),
                Formula::Binary(_, left, right) => stack.extend([&**right, &**left]),
            }
            Some(formula)
        })
    }

    /// Returns the result of applying `combine` bottom-up to every subformula.
    pub fn fold_subformulas<T>(&self, mut combine: impl FnMut(FoldedFormula<T>) -> T) -> T {
        let mut values = Vec::new();
        let pop = |values: &mut Vec<T>| values.pop().expect("operands are folded first");
        for formula in self.iter_subformulas().collect::<Vec<_>>().into_iter().rev() {
            let folded = match *formula {
                Formula::Constant(value) => FoldedFormula::Constant(value),
                Formula::Atom(atom) => FoldedFormula::Atom(atom),
                Formula::Unary(operator, _) => FoldedFormula::Unary(operator, pop(&mut values)),
                Formula::Binary(operator, ..) => {
                    FoldedFormula::Binary(operator, pop(&mut values), pop(&mut values))
                }
            };
            values.push(combine(folded));
        }
        pop(&mut values)
    }

    /// Returns the number of operators on the longest path to an atom or constant.
    pub fn compute_depth(&self) -> usize {
        self.fold_subformulas(|folded: FoldedFormula<usize>| match folded {
            FoldedFormula::Constant(_) | FoldedFormula::Atom(_) => 0,
            FoldedFormula::Unary(_, operand) => operand + 1,
            FoldedFormula::Binary(_, left, right) => left.max(right) + 1,
        })
    }

    /// Returns the distinct atoms, in order of first occurrence.
    pub fn list_atoms(&self) -> Vec<usize> {
        let mut seen = foldhash::HashSet::default();
        let atom = |formula: &Formula| match *formula {
            Formula::Atom(atom) if seen.insert(atom) => Some(atom),
            _ => None,
        };
        self.iter_subformulas().filter_map(atom).collect()
    }

    /// Returns whether the formula contains `X`. A formula without `X` is stutter-invariant.
    pub fn uses_next(&self) -> bool {
        self.iter_subformulas()
            .any(|formula| matches!(formula, Formula::Unary(LtlUnaryOperator::Next, _)))
    }

    /// Returns `p` if the formula is `[] p` and `p` is propositional.
    pub fn as_invariant(&self) -> Option<&Formula> {
        match self {
            Formula::Unary(LtlUnaryOperator::Always, body) if body.is_propositional() => Some(body),
            _ => None,
        }
    }

    /// Returns whether the formula has no temporal operator.
    pub fn is_propositional(&self) -> bool {
        self.iter_subformulas().all(|formula| match formula {
            Formula::Constant(_) | Formula::Atom(_) => true,
            Formula::Unary(operator, _) => !operator.is_temporal(),
            Formula::Binary(operator, ..) => !operator.is_temporal(),
        })
    }

    /// Returns the formula in SPIN's syntax. `names` holds the text of each atom. Every binary
    /// operand is parenthesised except along a chain of `&&` or of `||`, as is a temporal prefix
    /// that precedes a binary operator.
    pub fn format_with_names(&self, names: &[impl AsRef<str>]) -> String {
        enum FormulaFragment<'a> {
            Text(&'a str),
            Unparenthesized(&'a Formula),
            Operand(&'a Formula),
            /// An operand that is followed by a binary operator.
            LeftOperand(&'a Formula),
            /// A chain of `&&` or `||` without its last operand.
            ChainPrefix(&'a Formula),
        }
        let mut text = String::new();
        let mut fragments = vec![FormulaFragment::Unparenthesized(self)];
        while let Some(fragment) = fragments.pop() {
            match fragment {
                FormulaFragment::Text(fragment) => text.push_str(fragment),
                FormulaFragment::Operand(operand) | FormulaFragment::LeftOperand(operand) => {
                    let omits_parentheses = match operand {
                        Formula::Atom(atom) => is_single_operand(names[*atom].as_ref()),
                        Formula::Binary(..) => false,
                        _ => {
                            matches!(fragment, FormulaFragment::Operand(_))
                                || !operand.has_temporal_prefix()
                        }
                    };
                    let (open, close) = if omits_parentheses { ("", "") } else { ("(", ")") };
                    fragments.extend([
                        FormulaFragment::Text(close),
                        FormulaFragment::Unparenthesized(operand),
                        FormulaFragment::Text(open),
                    ]);
                }
                FormulaFragment::Unparenthesized(Formula::Constant(value)) => {
                    text.push_str(&value.to_string())
                }
                FormulaFragment::Unparenthesized(Formula::Atom(atom)) => {
                    text.push_str(names[*atom].as_ref())
                }
                FormulaFragment::Unparenthesized(Formula::Unary(operator, operand)) => {
                    text.push_str(operator.get_spelling());
                    // Promela reads `!!` as one token.
                    if operator.is_temporal()
                        || matches!(**operand, Formula::Unary(LtlUnaryOperator::Not, _))
                    {
                        text.push(' ');
                    }
                    fragments.push(FormulaFragment::Operand(operand));
                }
                FormulaFragment::Unparenthesized(Formula::Binary(operator, left, right))
                | FormulaFragment::ChainPrefix(Formula::Binary(operator, left, right)) => {
                    let chained =
                        matches!(operator, LtlBinaryOperator::And | LtlBinaryOperator::Or)
                            && matches!(**left, Formula::Binary(inner, ..) if inner == *operator);
                    let is_last = matches!(fragment, FormulaFragment::Unparenthesized(_));
                    fragments.push(if is_last {
                        FormulaFragment::Operand(right)
                    } else {
                        FormulaFragment::LeftOperand(right)
                    });
                    fragments
                        .extend([" ", operator.get_spelling(), " "].map(FormulaFragment::Text));
                    fragments.push(if chained {
                        FormulaFragment::ChainPrefix(left)
                    } else {
                        FormulaFragment::LeftOperand(left)
                    });
                }
                FormulaFragment::ChainPrefix(other) => {
                    fragments.push(FormulaFragment::LeftOperand(other))
                }
            }
        }
        text
    }

    fn has_temporal_prefix(&self) -> bool {
        let mut formula = self;
        while let Formula::Unary(LtlUnaryOperator::Not, operand) = formula {
            formula = operand;
        }
        matches!(formula, Formula::Unary(..))
    }
}

/// A formula whose operands have been replaced by values.
pub enum FoldedFormula<T> {
    Constant(bool),
    Atom(usize),
    Unary(LtlUnaryOperator, T),
    Binary(LtlBinaryOperator, T, T),
}

impl LtlUnaryOperator {
    pub fn is_temporal(self) -> bool {
        self != LtlUnaryOperator::Not
    }

    pub fn get_spelling(self) -> &'static str {
        match self {
            LtlUnaryOperator::Not => "!",
            LtlUnaryOperator::Next => "X",
            LtlUnaryOperator::Eventually => "<>",
            LtlUnaryOperator::Always => "[]",
        }
    }
}

impl LtlBinaryOperator {
    pub fn is_temporal(self) -> bool {
        !matches!(
            self,
            LtlBinaryOperator::And
                | LtlBinaryOperator::Or
                | LtlBinaryOperator::Implies
                | LtlBinaryOperator::Equivalent
        )
    }

    pub fn get_spelling(self) -> &'static str {
        match self {
            LtlBinaryOperator::And => "&&",
            LtlBinaryOperator::Or => "||",
            LtlBinaryOperator::Implies => "->",
            LtlBinaryOperator::Equivalent => "<->",
            LtlBinaryOperator::Until => "U",
            LtlBinaryOperator::WeakUntil => "W",
            LtlBinaryOperator::Release => "V",
            LtlBinaryOperator::StrongRelease => "M",
        }
    }
}

/// Returns whether `text` has no operator outside brackets and quotes, and so needs no parentheses.
pub(super) fn is_single_operand(text: &str) -> bool {
    let (mut depth, mut quoted) = (0_isize, false);
    text.chars().all(|character| {
        match character {
            '"' => quoted = !quoted,
            _ if quoted => {}
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => return depth > 0 || character.is_alphanumeric() || "_.@".contains(character),
        }
        true
    })
}
