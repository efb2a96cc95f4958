//! C's operators, which the preprocessor, Promela and DVE share.

use crate::ir::{BinaryOp, Expr, UnaryOp};

/// Returns the binary operator `symbol` and its precedence, from 1 for `||`. All are
/// left-associative.
pub fn parse_binary_operator(symbol: &str) -> Option<(BinaryOp, u8)> {
    Some(match symbol {
        "||" => (BinaryOp::Or, 1),
        "&&" => (BinaryOp::And, 2),
        "|" => (BinaryOp::BitOr, 3),
        "^" => (BinaryOp::BitXor, 4),
        "&" => (BinaryOp::BitAnd, 5),
        "==" => (BinaryOp::Equal, 6),
        "!=" => (BinaryOp::NotEqual, 6),
        "<" => (BinaryOp::Less, 7),
        "<=" => (BinaryOp::LessOrEqual, 7),
        ">" => (BinaryOp::Greater, 7),
        ">=" => (BinaryOp::GreaterOrEqual, 7),
        "<<" => (BinaryOp::ShiftLeft, 8),
        ">>" => (BinaryOp::ShiftRight, 8),
        "+" => (BinaryOp::Add, 9),
        "-" => (BinaryOp::Subtract, 9),
        "*" => (BinaryOp::Multiply, 10),
        "/" => (BinaryOp::Divide, 10),
        "%" => (BinaryOp::Remainder, 10),
        _ => return None,
    })
}

/// Returns the unary operators that `symbol` denotes: `!!` is one token, but two negations.
pub fn parse_prefix_operators(symbol: &str) -> Option<&'static [UnaryOp]> {
    Some(match symbol {
        "-" => &[UnaryOp::Negate],
        "~" => &[UnaryOp::Complement],
        "!" => &[UnaryOp::Not],
        "!!" => &[UnaryOp::Not, UnaryOp::Not],
        _ => return None,
    })
}

/// Returns `terms` joined by the associative `operator` in a tree of logarithmic height. Without
/// terms it returns 1 for `&&`, and 0 otherwise.
pub fn build_balanced_tree(operator: BinaryOp, mut terms: Vec<Expr>) -> Expr {
    if terms.len() <= 1 {
        return terms.pop().unwrap_or(Expr::Constant((operator == BinaryOp::And).into()));
    }
    let right = build_balanced_tree(operator, terms.split_off(terms.len() / 2));
    Expr::build_binary(operator, build_balanced_tree(operator, terms), right)
}
