//! First-order terms over a document's variables V and their primed copies V′.
//!
//! Invariant: a term used as a condition evaluates to 0 or 1. Arithmetic is over the integers: a
//! result that exceeds 32 bits is an overflow error and never wraps.

use std::sync::Arc;

use crate::ir::BinaryOp;
use crate::ir::interpreter::Fault;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum KsType {
    Number,
    Boolean,
    /// An index into the document's `enumerations`. The values start at 1.
    Enumeration(usize),
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum KsTerm {
    Constant(i32, KsType),
    Current(usize),
    Next(usize),
    /// The frame condition: `variables` keep their values, or all other variables if
    /// `is_complement`.
    Same {
        is_complement: bool,
        variables: Arc<[usize]>,
    },
    Not(Arc<KsTerm>),
    Binary(KsOperator, Arc<KsTerm>, Arc<KsTerm>),
    Conjunction(Arc<[KsTerm]>),
    Disjunction(Arc<[KsTerm]>),
    /// The condition, the then-branch and the else-branch.
    If(Arc<[KsTerm; 3]>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum KsOperator {
    /// An arithmetic or comparison operator with C semantics.
    Builtin(BinaryOp),
    /// The remainder with the sign of the divisor.
    Modulo,
    Implies,
}

/// Returns the negation of `operator` and its converse (for swapped operands), or `None` if
/// `operator` is not a comparison.
pub fn get_negation_and_converse(operator: BinaryOp) -> Option<(BinaryOp, BinaryOp)> {
    use BinaryOp::*;
    Some(match operator {
        Equal => (NotEqual, Equal),
        NotEqual => (Equal, NotEqual),
        Less => (GreaterOrEqual, Greater),
        LessOrEqual => (Greater, GreaterOrEqual),
        Greater => (LessOrEqual, Less),
        GreaterOrEqual => (Less, LessOrEqual),
        _ => return None,
    })
}

impl KsOperator {
    pub fn get_result_type(self) -> KsType {
        match self {
            KsOperator::Builtin(operator) if get_negation_and_converse(operator).is_some() => {
                KsType::Boolean
            }
            KsOperator::Implies => KsType::Boolean,
            _ => KsType::Number,
        }
    }

    fn apply_to_values(self, left: i32, right: i32) -> Result<i32, Fault> {
        match self {
            KsOperator::Builtin(operator) if operator.is_overflow(left, right) => {
                Err(Fault::Overflow)
            }
            KsOperator::Builtin(operator) => {
                operator.apply_to_operands(left, right).ok_or(Fault::DivisionByZero)
            }
            KsOperator::Modulo => {
                let remainder =
                    KsOperator::Builtin(BinaryOp::Remainder).apply_to_values(left, right)?;
                Ok(if remainder != 0 && (remainder < 0) != (right < 0) {
                    remainder + right
                } else {
                    remainder
                })
            }
            KsOperator::Implies => Ok((left == 0 || right != 0).into()),
        }
    }
}

impl KsTerm {
    pub fn from_number(value: i32) -> KsTerm {
        KsTerm::Constant(value, KsType::Number)
    }

    pub fn from_bool(value: bool) -> KsTerm {
        KsTerm::Constant(value.into(), KsType::Boolean)
    }

    pub fn as_constant(&self) -> Option<i32> {
        if let KsTerm::Constant(value, _) = *self { Some(value) } else { None }
    }

    /// Returns `left operator right`, folding constants unless their evaluation fails.
    pub fn new_binary(operator: KsOperator, left: KsTerm, right: KsTerm) -> KsTerm {
        match (operator, left.as_constant(), right.as_constant()) {
            (KsOperator::Implies, Some(0), _) => KsTerm::from_bool(true),
            (KsOperator::Implies, Some(_), _) => right,
            (_, Some(left), Some(right))
                if let Ok(value) = operator.apply_to_values(left, right) =>
            {
                KsTerm::Constant(value, operator.get_result_type())
            }
            _ => KsTerm::Binary(operator, left.into(), right.into()),
        }
    }

    pub fn new_builtin(operator: BinaryOp, left: KsTerm, right: KsTerm) -> KsTerm {
        KsTerm::new_binary(KsOperator::Builtin(operator), left, right)
    }

    pub fn new_equation(left: KsTerm, right: KsTerm) -> KsTerm {
        KsTerm::new_builtin(BinaryOp::Equal, left, right)
    }

    pub fn into_negation(self) -> KsTerm {
        match self {
            KsTerm::Constant(value, _) => KsTerm::from_bool(value == 0),
            _ => KsTerm::Not(self.into()),
        }
    }

    /// Returns the conjunction of `parts` if `is_conjunction`, and otherwise the disjunction, with
    /// constants folded.
    pub fn new_junction(is_conjunction: bool, parts: impl IntoIterator<Item = KsTerm>) -> KsTerm {
        let mut parts: Vec<KsTerm> = parts
            .into_iter()
            .filter(|part| part.as_constant() != Some(is_conjunction.into()))
            .collect();
        match parts.len() {
            _ if parts.iter().any(|part| part.as_constant().is_some()) => {
                KsTerm::from_bool(!is_conjunction)
            }
            0 | 1 => parts.pop().unwrap_or(KsTerm::from_bool(is_conjunction)),
            _ if is_conjunction => KsTerm::Conjunction(parts.into()),
            _ => KsTerm::Disjunction(parts.into()),
        }
    }

    /// Returns the operands of a conjunction, or else the term itself.
    pub fn as_conjuncts(&self) -> &[KsTerm] {
        if let KsTerm::Conjunction(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub fn as_disjuncts(&self) -> &[KsTerm] {
        if let KsTerm::Disjunction(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// Returns this term and all its subterms, in preorder.
    pub fn iter_nodes(&self) -> impl Iterator<Item = &KsTerm> {
        let (mut first, mut pending) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            let term = first.take().or_else(|| pending.pop())?;
            match term {
                KsTerm::Not(operand) => first = Some(operand),
                KsTerm::Binary(_, left, right) => pending.extend([&**right, &**left]),
                KsTerm::Conjunction(parts) | KsTerm::Disjunction(parts) => {
                    pending.extend(parts.iter().rev())
                }
                KsTerm::If(parts) => pending.extend(parts.iter().rev()),
                _ => {}
            }
            Some(term)
        })
    }

    pub fn has_primes(&self) -> bool {
        self.iter_nodes().any(|term| matches!(term, KsTerm::Next(_) | KsTerm::Same { .. }))
    }

    /// Returns the term with `replace` applied to each leaf.
    pub fn map_leaves(&self, replace: &impl Fn(&KsTerm) -> KsTerm) -> KsTerm {
        let inner = |part: &KsTerm| part.map_leaves(replace);
        match self {
            KsTerm::Not(operand) => KsTerm::Not(inner(operand).into()),
            KsTerm::Binary(operator, left, right) => {
                KsTerm::Binary(*operator, inner(left).into(), inner(right).into())
            }
            KsTerm::Conjunction(parts) => KsTerm::Conjunction(parts.iter().map(inner).collect()),
            KsTerm::Disjunction(parts) => KsTerm::Disjunction(parts.iter().map(inner).collect()),
            KsTerm::If(parts) => KsTerm::If(parts.each_ref().map(inner).into()),
            leaf => replace(leaf),
        }
    }

    /// Returns the term with every variable primed.
    pub fn to_primed(&self) -> KsTerm {
        self.map_leaves(&|leaf| {
            if let KsTerm::Current(variable) = *leaf {
                KsTerm::Next(variable)
            } else {
                leaf.clone()
            }
        })
    }

    /// Returns a `same` expanded to equations over `variable_count` variables. Any other term is
    /// returned unchanged.
    pub fn expand_frame_condition(&self, variable_count: usize) -> KsTerm {
        let KsTerm::Same { is_complement, variables } = self else { return self.clone() };
        let mut listed = vec![false; variable_count];
        variables.iter().for_each(|&variable| listed[variable] = true);
        let kept = (0..variable_count).filter(|&variable| listed[variable] != *is_complement);
        KsTerm::new_junction(
            true,
            kept.map(|variable| {
                KsTerm::new_equation(KsTerm::Next(variable), KsTerm::Current(variable))
            }),
        )
    }

    /// Returns the value of the term, reading primed and unprimed variables alike from `state`.
    pub fn evaluate_in_state(&self, state: &impl Fn(usize) -> i32) -> Result<i32, Fault> {
        Ok(match self {
            KsTerm::Constant(value, _) => *value,
            KsTerm::Current(variable) | KsTerm::Next(variable) => state(*variable),
            KsTerm::Same { .. } => 1,
            KsTerm::Not(operand) => (operand.evaluate_in_state(state)? == 0).into(),
            KsTerm::Binary(operator, left, right) => match left.evaluate_in_state(state)? {
                0 if *operator == KsOperator::Implies => 1,
                left => operator.apply_to_values(left, right.evaluate_in_state(state)?)?,
            },
            KsTerm::Conjunction(parts) | KsTerm::Disjunction(parts) => {
                let neutral = matches!(self, KsTerm::Conjunction(_)).into();
                let mut values = parts.iter().map(|part| part.evaluate_in_state(state));
                values.find(|value| *value != Ok(neutral)).unwrap_or(Ok(neutral))?
            }
            KsTerm::If(parts) => parts[if parts[0].evaluate_in_state(state)? != 0 { 1 } else { 2 }]
                .evaluate_in_state(state)?,
        })
    }
}
