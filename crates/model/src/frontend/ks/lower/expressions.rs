//! Lowers terms to IR expressions.
//!
//! Invariant: no expression wraps. An operation is overflow-checked unless the domains prove that
//! its result fits in 32 bits.

use crate::frontend::ks::term::KsOperator;
use crate::frontend::ks::{KsDocument, KsDomain, KsTerm, KsType};
use crate::frontend::operator::build_balanced_tree;
use crate::ir::{BinaryOp, Choice, Edge, Expr, LValue, UnaryOp, VariableId};

/// Maps the variables of a document to IR expressions.
pub trait VariableAccess {
    fn load_current(&mut self, variable: usize) -> Expr {
        load_variable(variable)
    }

    fn load_next(&mut self, variable: usize) -> Expr {
        self.load_current(variable)
    }

    /// Returns a specialised test for `variable == value`, or `None` to use a plain comparison.
    fn lower_value_test(&mut self, _variable: usize, _value: i32) -> Option<Expr> {
        None
    }
}

/// Maps each variable to the IR variable with the same index.
pub struct DirectAccess;

impl VariableAccess for DirectAccess {}

/// An expression with inclusive bounds on its value.
pub struct BoundedExpr {
    pub expr: Expr,
    pub low: i64,
    pub high: i64,
}

pub fn load_variable(variable: usize) -> Expr {
    Expr::Load(LValue::from_scalar(VariableId(variable)))
}

pub fn create_conditional(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    Expr::Conditional(condition.into(), then.into(), otherwise.into())
}

pub fn may_overflow(expr: &Expr) -> bool {
    expr.iter_nodes().any(|node| matches!(node, Expr::Checked(..)))
}

/// Conjoins `condition` to the guard of `edge`, which must have no choices yet.
pub fn add_guard(edge: &mut Edge, condition: Expr) {
    if may_overflow(&condition) {
        edge.choices.push(Choice { low: Expr::Constant(0), high: Expr::Constant(0), condition });
    } else if edge.guard == Expr::TRUE {
        edge.guard = condition;
    } else {
        edge.guard = Expr::build_binary(BinaryOp::And, edge.guard.clone(), condition);
    }
}

impl BoundedExpr {
    fn from_domain(expr: Expr, domain: KsDomain) -> BoundedExpr {
        BoundedExpr { expr, low: domain.low.into(), high: domain.high.into() }
    }

    fn from_condition(expr: Expr) -> BoundedExpr {
        BoundedExpr::from_domain(expr, KsDomain::BOOLEAN)
    }

    pub fn fits_domain(&self, domain: KsDomain) -> bool {
        self.low >= domain.low.into() && self.high <= domain.high.into()
    }

    fn get_max_magnitude(&self) -> i64 {
        self.low.abs().max(self.high.abs())
    }

    fn apply_operator(self, operator: BinaryOp, right: &BoundedExpr) -> BoundedExpr {
        let (low, high) = match operator {
            BinaryOp::Add => (self.low + right.low, self.high + right.high),
            BinaryOp::Subtract => (self.low - right.high, self.high - right.low),
            BinaryOp::Multiply => {
                let bound_products = [
                    self.low * right.low,
                    self.low * right.high,
                    self.high * right.low,
                    self.high * right.high,
                ];
                (
                    bound_products.into_iter().fold(i64::MAX, i64::min),
                    bound_products.into_iter().fold(i64::MIN, i64::max),
                )
            }
            BinaryOp::Divide if right.low >= 0 => (self.low.min(0), self.high.max(0)),
            BinaryOp::Divide => (-self.get_max_magnitude(), self.get_max_magnitude()),
            _ => {
                let max_remainder = (right.get_max_magnitude() - 1).max(0);
                (self.low.clamp(-max_remainder, 0), self.high.clamp(0, max_remainder))
            }
        };
        let clamp = |bound: i64| bound.clamp(i32::MIN.into(), i32::MAX.into());
        let expr = match clamp(low) == low && clamp(high) == high {
            true => Expr::build_binary(operator, self.expr, right.expr.clone()),
            false => Expr::Checked(operator, self.expr.into(), right.expr.clone().into()),
        };
        BoundedExpr { expr, low: clamp(low), high: clamp(high) }
    }
}

pub fn lower_term(
    document: &KsDocument,
    term: &KsTerm,
    access: &mut impl VariableAccess,
) -> BoundedExpr {
    if let KsTerm::Binary(
        KsOperator::Builtin(operator @ (BinaryOp::Equal | BinaryOp::NotEqual)),
        left,
        right,
    ) = term
        && let (KsTerm::Current(variable), KsTerm::Constant(value, _))
        | (KsTerm::Constant(value, _), KsTerm::Current(variable)) = (&**left, &**right)
        && let Some(expr) = access.lower_value_test(*variable, *value)
    {
        return BoundedExpr::from_condition(if *operator == BinaryOp::Equal {
            expr
        } else {
            Expr::build_unary(UnaryOp::Not, expr)
        });
    }
    let domain = |variable: usize| document.variables[variable].domain;
    let mut lower = |term: &KsTerm| lower_term(document, term, access);
    match term {
        KsTerm::Constant(value, _) => BoundedExpr {
            expr: Expr::Constant(*value),
            low: (*value).into(),
            high: (*value).into(),
        },
        KsTerm::Current(variable) => {
            BoundedExpr::from_domain(access.load_current(*variable), domain(*variable))
        }
        KsTerm::Next(variable) => {
            BoundedExpr::from_domain(access.load_next(*variable), domain(*variable))
        }
        KsTerm::Same { .. } => lower(&term.expand_frame_condition(document.variables.len())),
        KsTerm::Not(operand) => {
            BoundedExpr::from_condition(Expr::build_unary(UnaryOp::Not, lower(operand).expr))
        }
        KsTerm::Conjunction(parts) => BoundedExpr::from_condition(build_balanced_tree(
            BinaryOp::And,
            parts.iter().map(|part| lower(part).expr).collect(),
        )),
        KsTerm::Disjunction(parts) => BoundedExpr::from_condition(build_balanced_tree(
            BinaryOp::Or,
            parts.iter().map(|part| lower(part).expr).collect(),
        )),
        KsTerm::If(parts) => {
            let [test, then, otherwise] = parts.each_ref().map(lower);
            let (low, high) = (then.low.min(otherwise.low), then.high.max(otherwise.high));
            BoundedExpr {
                expr: create_conditional(test.expr, then.expr, otherwise.expr),
                low,
                high,
            }
        }
        KsTerm::Binary(operator, left, right) => lower_binary(*operator, lower(left), lower(right)),
    }
}

fn lower_binary(operator: KsOperator, left: BoundedExpr, right: BoundedExpr) -> BoundedExpr {
    match operator {
        KsOperator::Implies => BoundedExpr::from_condition(Expr::build_binary(
            BinaryOp::Or,
            Expr::build_unary(UnaryOp::Not, left.expr),
            right.expr,
        )),
        KsOperator::Builtin(comparison) if operator.get_result_type() == KsType::Boolean => {
            BoundedExpr::from_condition(Expr::build_binary(comparison, left.expr, right.expr))
        }
        KsOperator::Builtin(operator) => left.apply_operator(operator, &right),
        KsOperator::Modulo if left.low >= 0 && right.low >= 0 => {
            left.apply_operator(BinaryOp::Remainder, &right)
        }
        KsOperator::Modulo => {
            let shifted = left
                .apply_operator(BinaryOp::Remainder, &right)
                .apply_operator(BinaryOp::Add, &right);
            let result = shifted.apply_operator(BinaryOp::Remainder, &right);
            BoundedExpr { low: if right.low >= 0 { 0 } else { result.low }, ..result }
        }
    }
}
