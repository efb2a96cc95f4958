//! Expressions over attributes, with the 32-bit arithmetic of Java and Promela.

use super::{AttributeId, Design};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum UmlExpr {
    Constant(i32),
    /// `true`, `false` or a literal of an enumeration.
    Literal(i32, String),
    Attribute(AttributeId),
    Not(Box<UmlExpr>),
    Binary(UmlOperator, Box<UmlExpr>, Box<UmlExpr>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum UmlOperator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

use UmlOperator::*;

/// Each operator with its symbol and its precedence.
const OPERATORS: [(UmlOperator, &str, u8); 13] = [
    (Or, "||", 1),
    (And, "&&", 2),
    (Equal, "==", 3),
    (NotEqual, "!=", 3),
    (Less, "<", 4),
    (AtMost, "<=", 4),
    (Greater, ">", 4),
    (AtLeast, ">=", 4),
    (Add, "+", 5),
    (Subtract, "-", 5),
    (Multiply, "*", 6),
    (Divide, "/", 6),
    (Remainder, "%", 6),
];

impl UmlOperator {
    pub fn from_symbol(text: &str) -> Option<UmlOperator> {
        OPERATORS.iter().find(|entry| entry.1 == text).map(|entry| entry.0)
    }

    pub fn get_symbol(self) -> &'static str {
        OPERATORS[self as usize].1
    }

    pub fn get_precedence(self) -> u8 {
        OPERATORS[self as usize].2
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Equal | NotEqual | Less | AtMost | Greater | AtLeast)
    }

    /// Returns the equivalent comparison for swapped operands.
    fn swap_operands(self) -> UmlOperator {
        match self {
            Less => Greater,
            AtMost => AtLeast,
            Greater => Less,
            AtLeast => AtMost,
            other => other,
        }
    }

    /// Returns the result of comparing `left` with `right`, or false if the operator is not a
    /// comparison.
    pub fn compare_values<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Equal => left == right,
            NotEqual => left != right,
            Less => left < right,
            AtMost => left <= right,
            Greater => left > right,
            AtLeast => left >= right,
            _ => false,
        }
    }

    fn apply_to_values(self, left: i32, right: i32) -> i32 {
        match self {
            Or => (left != 0 || right != 0).into(),
            And => (left != 0 && right != 0).into(),
            Add => left.wrapping_add(right),
            Subtract => left.wrapping_sub(right),
            Multiply => left.wrapping_mul(right),
            // The parser accepts only positive constants as divisors.
            Divide => left / right,
            Remainder => left % right,
            comparison => comparison.compare_values(left, right).into(),
        }
    }
}

impl UmlExpr {
    pub fn new_binary(operator: UmlOperator, left: UmlExpr, right: UmlExpr) -> UmlExpr {
        match (&left, &right) {
            (&UmlExpr::Constant(left), &UmlExpr::Constant(right))
                if operator.get_precedence() >= Add.get_precedence() =>
            {
                UmlExpr::Constant(operator.apply_to_values(left, right))
            }
            _ => UmlExpr::Binary(operator, Box::new(left), Box::new(right)),
        }
    }

    pub fn into_negation(self) -> UmlExpr {
        UmlExpr::Not(Box::new(self))
    }

    pub fn evaluate_expression(&self, get_value: &impl Fn(AttributeId) -> i32) -> i32 {
        match self {
            UmlExpr::Constant(value) | UmlExpr::Literal(value, _) => *value,
            UmlExpr::Attribute(id) => get_value(*id),
            UmlExpr::Not(operand) => (operand.evaluate_expression(get_value) == 0).into(),
            UmlExpr::Binary(operator, left, right) => operator.apply_to_values(
                left.evaluate_expression(get_value),
                right.evaluate_expression(get_value),
            ),
        }
    }

    pub fn collect_leaves(&self) -> Vec<&UmlExpr> {
        match self {
            UmlExpr::Not(operand) => operand.collect_leaves(),
            UmlExpr::Binary(_, left, right) => {
                [left.collect_leaves(), right.collect_leaves()].concat()
            }
            leaf => vec![leaf],
        }
    }

    pub fn iter_read_attributes(&self) -> impl Iterator<Item = AttributeId> {
        self.collect_leaves().into_iter().filter_map(|leaf| match leaf {
            UmlExpr::Attribute(id) => Some(*id),
            _ => None,
        })
    }

    /// Returns the atomic comparisons and boolean attributes of this condition.
    pub fn collect_comparisons(&self) -> Vec<&UmlExpr> {
        match self {
            UmlExpr::Not(operand) => operand.collect_comparisons(),
            UmlExpr::Binary(And | Or, left, right) => {
                [left.collect_comparisons(), right.collect_comparisons()].concat()
            }
            single if single.iter_read_attributes().next().is_some() => vec![single],
            _ => Vec::new(),
        }
    }

    /// Returns the parts of a comparison `attribute op constant`, written in either order.
    pub fn as_bound(&self) -> Option<(AttributeId, UmlOperator, i32)> {
        let UmlExpr::Binary(operator, left, right) = self else { return None };
        match (&**left, &**right) {
            _ if !operator.is_comparison() => None,
            (UmlExpr::Attribute(id), UmlExpr::Constant(value) | UmlExpr::Literal(value, _)) => {
                Some((*id, *operator, *value))
            }
            (UmlExpr::Constant(value) | UmlExpr::Literal(value, _), UmlExpr::Attribute(id)) => {
                Some((*id, operator.swap_operands(), *value))
            }
            _ => None,
        }
    }

    /// Returns the expression as text. `format_leaf` can override the text of each subexpression.
    pub fn format_with_overrides(
        &self,
        format_leaf: &impl Fn(&UmlExpr) -> Option<String>,
    ) -> String {
        let operand = |expr: &UmlExpr, min_precedence: u8| match expr {
            UmlExpr::Binary(operator, ..) if operator.get_precedence() > min_precedence => {
                expr.format_with_overrides(format_leaf)
            }
            UmlExpr::Binary(..) | UmlExpr::Constant(..0) => {
                format!("({})", expr.format_with_overrides(format_leaf))
            }
            // `!!` is one token in Promela.
            UmlExpr::Not(_) if min_precedence == u8::MAX => {
                format!("({})", expr.format_with_overrides(format_leaf))
            }
            _ => expr.format_with_overrides(format_leaf),
        };
        format_leaf(self).unwrap_or_else(|| match self {
            UmlExpr::Constant(i32::MIN) => format!("{} - 1", i32::MIN + 1),
            UmlExpr::Constant(value) => value.to_string(),
            UmlExpr::Literal(_, name) => name.clone(),
            UmlExpr::Attribute(id) => format!("#{}", id.0),
            UmlExpr::Not(inner) => format!("!{}", operand(inner, u8::MAX)),
            UmlExpr::Binary(operator, left, right) => {
                let (precedence, symbol) = (operator.get_precedence(), operator.get_symbol());
                format!("{} {symbol} {}", operand(left, precedence - 1), operand(right, precedence))
            }
        })
    }

    pub fn format_for_design(&self, design: &Design) -> String {
        self.format_with_overrides(&|leaf| match leaf {
            UmlExpr::Attribute(id) => Some(design.format_attribute_name(*id)),
            _ => None,
        })
    }
}
