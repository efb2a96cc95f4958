//! Evaluates `#if` conditions: in 64 bits, unsigned if either operand is, with 0 for an identifier.

use super::{Lexeme, PreprocessorResult, SourceToken, TokenKind};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::{MAX_NESTING_DEPTH, operator};
use crate::ir::{BinaryOp, UnaryOp};

/// Returns the truth value of the macro-expanded condition `lexemes`.
pub(super) fn evaluate_condition(lexemes: &[Lexeme], directive: Span) -> PreprocessorResult<bool> {
    let mut parser = ConditionParser { lexemes, last_span: directive, depth: 0 };
    let value = parser.parse_conditional(true)?;
    match parser.lexemes {
        [] => Ok(value.bits != 0),
        _ => Err(parser.create_unexpected_error("an operator")),
    }
}

#[derive(Clone, Copy)]
struct ConditionValue {
    bits: i64,
    unsigned: bool,
}

impl ConditionValue {
    fn from_signed(value: impl Into<i64>) -> ConditionValue {
        ConditionValue { bits: value.into(), unsigned: false }
    }

    fn parse_number(number: &str) -> Option<ConditionValue> {
        let number = number.to_ascii_lowercase();
        let digits = number.trim_end_matches(['u', 'l']);
        let value = match digits.as_bytes() {
            [b'0', b'x', ..] => u64::from_str_radix(&digits[2..], 16),
            [b'0', b'b', ..] => u64::from_str_radix(&digits[2..], 2),
            [b'0', ..] => u64::from_str_radix(digits, 8),
            _ => digits.parse(),
        };
        let bits = value.ok()?.cast_signed();
        Some(ConditionValue { bits, unsigned: number.contains('u') || bits < 0 })
    }

    /// Returns `self operator other`, or `None` for a division by zero.
    fn apply_operator(self, operator: BinaryOp, other: ConditionValue) -> Option<ConditionValue> {
        let is_shift = matches!(operator, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
        let unsigned = self.unsigned || other.unsigned && !is_shift;
        let widen =
            |bits: i64| if unsigned { i128::from(bits.cast_unsigned()) } else { bits.into() };
        let (left, right) = (widen(self.bits), widen(other.bits));
        let create_boolean = |is_true: bool| Some(ConditionValue::from_signed(is_true));
        let result = match operator {
            BinaryOp::Add => left + right,
            BinaryOp::Subtract => left - right,
            BinaryOp::Multiply => left.wrapping_mul(right),
            BinaryOp::Divide => left.checked_div(right)?,
            BinaryOp::Remainder => left.checked_rem(right)?,
            BinaryOp::ShiftLeft => left << right.clamp(0, 64),
            BinaryOp::ShiftRight => left >> right.clamp(0, 64),
            BinaryOp::BitAnd => left & right,
            BinaryOp::BitOr => left | right,
            BinaryOp::BitXor => left ^ right,
            BinaryOp::Equal => return create_boolean(left == right),
            BinaryOp::NotEqual => return create_boolean(left != right),
            BinaryOp::Less => return create_boolean(left < right),
            BinaryOp::LessOrEqual => return create_boolean(left <= right),
            BinaryOp::Greater => return create_boolean(left > right),
            BinaryOp::GreaterOrEqual => return create_boolean(left >= right),
            BinaryOp::And => return create_boolean(left != 0 && right != 0),
            BinaryOp::Or => return create_boolean(left != 0 || right != 0),
        };
        Some(ConditionValue { bits: result as i64, unsigned })
    }
}

/// Where `is_evaluated` is false the operand is short-circuited, so a division by zero is no error.
struct ConditionParser<'a> {
    lexemes: &'a [Lexeme],
    last_span: Span,
    depth: usize,
}

impl<'a> ConditionParser<'a> {
    fn peek_token(&self) -> Option<&'a SourceToken> {
        self.lexemes.first().map(|lexeme| &lexeme.token)
    }

    fn consume_token(&mut self) {
        self.last_span =
            self.lexemes.split_off_first().map_or(self.last_span, |lexeme| lexeme.token.span);
    }

    fn try_consume_text(&mut self, symbol: &str) -> bool {
        let is_match = self.peek_token().is_some_and(|next| next.has_text(symbol));
        if is_match {
            self.consume_token();
        }
        is_match
    }

    fn create_unexpected_error(&self, expected: &str) -> Diagnostic {
        match self.peek_token() {
            Some(next) => Diagnostic::new_error(
                next.span,
                format!("expected {expected} in this condition, found `{}`", next.text),
            ),
            None => Diagnostic::new_error(
                self.last_span,
                format!("expected {expected} before this condition ends"),
            ),
        }
    }

    fn parse_with_depth_limit(
        &mut self,
        parse: fn(&mut Self, bool) -> PreprocessorResult<ConditionValue>,
        is_evaluated: bool,
    ) -> PreprocessorResult<ConditionValue> {
        if self.depth >= MAX_NESTING_DEPTH {
            return Err(Diagnostic::new_error(
                self.last_span,
                format!("this condition nests more than {MAX_NESTING_DEPTH} deep"),
            ));
        }
        self.depth += 1;
        let value = parse(self, is_evaluated);
        self.depth -= 1;
        value
    }

    fn parse_until_delimiter(
        &mut self,
        close: &str,
        is_evaluated: bool,
    ) -> PreprocessorResult<ConditionValue> {
        let value = self.parse_with_depth_limit(Self::parse_conditional, is_evaluated)?;
        if self.try_consume_text(close) {
            Ok(value)
        } else {
            Err(self.create_unexpected_error(&format!("`{close}`")))
        }
    }

    fn parse_conditional(&mut self, is_evaluated: bool) -> PreprocessorResult<ConditionValue> {
        let test = self.parse_binary_expression(0, is_evaluated)?;
        if !self.try_consume_text("?") {
            return Ok(test);
        }
        let is_true = test.bits != 0;
        let then = self.parse_until_delimiter(":", is_evaluated && is_true)?;
        let otherwise =
            self.parse_with_depth_limit(Self::parse_conditional, is_evaluated && !is_true)?;
        let bits = if is_true { then.bits } else { otherwise.bits };
        Ok(ConditionValue { bits, unsigned: then.unsigned || otherwise.unsigned })
    }

    fn parse_binary_expression(
        &mut self,
        outer_precedence: u8,
        is_evaluated: bool,
    ) -> PreprocessorResult<ConditionValue> {
        let mut left = self.parse_operand(is_evaluated)?;
        while let Some(symbol) = self.peek_token()
            && let Some((operator, precedence)) = operator::parse_binary_operator(&symbol.text)
            && precedence > outer_precedence
        {
            self.consume_token();
            let is_short_circuited =
                operator == if left.bits == 0 { BinaryOp::And } else { BinaryOp::Or };
            let right =
                self.parse_binary_expression(precedence, is_evaluated && !is_short_circuited)?;
            left = match left.apply_operator(operator, right) {
                Some(value) => value,
                None if is_evaluated => {
                    return Err(Diagnostic::new_error(
                        symbol.span,
                        "this condition divides by zero",
                    ));
                }
                None => left,
            };
        }
        Ok(left)
    }

    fn parse_operand(&mut self, is_evaluated: bool) -> PreprocessorResult<ConditionValue> {
        if self.try_consume_text("(") {
            return self.parse_until_delimiter(")", is_evaluated);
        }
        if self.try_consume_text("+") {
            return self.parse_with_depth_limit(Self::parse_operand, is_evaluated);
        }
        if let Some(operators) =
            self.peek_token().and_then(|next| operator::parse_prefix_operators(&next.text))
        {
            self.consume_token();
            let operand = self.parse_with_depth_limit(Self::parse_operand, is_evaluated)?;
            return Ok(operators.iter().fold(operand, |value, operator| match operator {
                UnaryOp::Not => ConditionValue::from_signed(value.bits == 0),
                UnaryOp::Negate => ConditionValue { bits: value.bits.wrapping_neg(), ..value },
                UnaryOp::Complement => ConditionValue { bits: !value.bits, ..value },
            }));
        }
        let value = self.peek_token().and_then(|next| match next.kind {
            TokenKind::Name => Some(ConditionValue::from_signed(0)),
            TokenKind::Number => ConditionValue::parse_number(&next.text),
            TokenKind::Character => next.get_character_code().map(ConditionValue::from_signed),
            TokenKind::Text | TokenKind::Symbol => None,
        });
        let value = value.ok_or_else(|| self.create_unexpected_error("an integer"))?;
        self.consume_token();
        Ok(value)
    }
}
