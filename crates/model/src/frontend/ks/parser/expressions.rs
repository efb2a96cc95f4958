//! Parses operators and quantifiers.
//!
//! By increasing precedence: `->` and `<->`, `or`, `and`, `not`, `=` and `!=`, the other
//! comparisons and `in`, sums, products. A quantifier is expanded by parsing its body once for each
//! value.

use super::KsParser;
use super::operands::{EXPANSION_CAUSE, KsOperand, TypedTerm};
use super::precedence::{AND, EQUALITY, OR, ORDER, PRODUCT, SUM};
use crate::diagnostics::Span;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::ks::term::KsOperator;
use crate::frontend::ks::{KsTerm, KsType};
use crate::frontend::operator;
use crate::frontend::reader::TokenReader;
use crate::ir::BinaryOp;

impl KsParser<'_> {
    pub(super) fn parse_expression(&mut self) -> FrontendResult<KsOperand> {
        self.parse_binary_expression(0)
    }

    /// Parses an expression inside brackets, where `||` always means `or`.
    pub(super) fn parse_bracketed_expression(&mut self) -> FrontendResult<KsOperand> {
        let outer = std::mem::take(&mut self.is_bar_separator);
        let operand = self.parse_expression();
        self.is_bar_separator = outer;
        operand
    }

    /// Parses a condition without primes, and returns its term and span.
    pub(super) fn parse_state_condition(&mut self) -> FrontendResult<(KsTerm, Span)> {
        let (start, operand) = (self.get_span(), self.parse_expression()?);
        Ok((self.resolve_condition(operand)?.into_state_term()?, self.get_span_since(start)))
    }

    /// Parses a constant sum and returns its value.
    pub(super) fn parse_constant_integer(&mut self) -> FrontendResult<i32> {
        let operand = self.parse_binary_expression(SUM)?;
        let value = self.resolve_number(operand)?;
        match value.term.evaluate_in_state(&|_| 0) {
            _ if value.term.iter_nodes().any(|term| {
                matches!(term, KsTerm::Current(_) | KsTerm::Next(_) | KsTerm::Same { .. })
            }) =>
            {
                create_error(value.span, "expected a constant, or the variable of a quantifier")
            }
            Err(fault) if !self.is_dead_code => create_error(value.span, fault.to_string()),
            result => Ok(result.unwrap_or(0)),
        }
    }

    /// Returns the binary operator at the cursor and its precedence.
    fn peek_infix_operator(&self) -> Option<(KsOperator, u8)> {
        match self.get_canonical_symbol() {
            "||" if self.is_bar_separator && ["||", "∥", "‖"].contains(&self.get_text()) => {
                None
            }
            "->" => Some((KsOperator::Implies, 0)),
            "<->" => Some((KsOperator::Builtin(BinaryOp::Equal), 0)),
            "in" => Some((KsOperator::Builtin(BinaryOp::Equal), ORDER)),
            "mod" => Some((KsOperator::Modulo, PRODUCT)),
            "^" => None,
            symbol => operator::parse_binary_operator(symbol)
                .map(|(operator, precedence)| (KsOperator::Builtin(operator), precedence)),
        }
    }

    pub(super) fn parse_binary_expression(
        &mut self,
        min_precedence: u8,
    ) -> FrontendResult<KsOperand> {
        let mut left = self.parse_operand()?;
        while let Some((operator, precedence)) =
            self.peek_infix_operator().filter(|infix| infix.1 >= min_precedence)
        {
            let value = match precedence {
                0 => self.parse_implication(left, operator)?,
                OR | AND => self.parse_junction(left, precedence)?,
                _ if self.consume_canonical_symbol("in") => self.parse_membership(left)?,
                EQUALITY | ORDER => self.parse_comparison_chain(left, precedence)?,
                _ => self.parse_arithmetic(left, operator, precedence)?,
            };
            self.check_depth(value.height)?;
            left = KsOperand::Resolved(value);
        }
        Ok(left)
    }

    /// Skips the operator at the cursor and parses an operand of higher precedence than
    /// `precedence`.
    fn parse_right_operand(&mut self, precedence: u8) -> FrontendResult<KsOperand> {
        self.consume_token();
        self.parse_with_depth_limit(|parser| parser.parse_binary_expression(precedence + 1))
    }

    /// Returns the result of `parse`, treating the parsed text as dead code if `is_dead_code`.
    fn with_dead_code<T>(
        &mut self,
        is_dead_code: bool,
        parse: impl FnOnce(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<T> {
        let outer = self.is_dead_code;
        self.is_dead_code |= is_dead_code;
        let result = parse(self);
        self.is_dead_code = outer;
        result
    }

    fn parse_implication(
        &mut self,
        left: KsOperand,
        operator: KsOperator,
    ) -> FrontendResult<TypedTerm> {
        let left = self.resolve_condition(left)?;
        let is_dead_code = operator == KsOperator::Implies && left.term.as_constant() == Some(0);
        let right = self.with_dead_code(is_dead_code, |parser| parser.parse_right_operand(0))?;
        let right = self.resolve_condition(right)?;
        if self.peek_infix_operator().is_some() {
            return create_error(
                self.get_span(),
                "`->` and `<->` are not associative; add parentheses",
            );
        }
        Ok(create_binary_term(operator, &left, &right))
    }

    fn parse_junction(&mut self, first: KsOperand, precedence: u8) -> FrontendResult<TypedTerm> {
        let (is_conjunction, mut parts, mut is_short_circuited) =
            (precedence == AND, vec![self.resolve_condition(first)?], false);
        while self.peek_infix_operator().is_some_and(|infix| infix.1 == precedence) {
            is_short_circuited |=
                parts[parts.len() - 1].term.as_constant() == Some((!is_conjunction).into());
            let part = self.with_dead_code(is_short_circuited, |parser| {
                parser.parse_right_operand(precedence)
            })?;
            parts.push(self.resolve_condition(part)?);
        }
        if !is_conjunction {
            self.disjunct_spans = parts.iter().map(|part| part.span).collect();
            self.record_cases(&parts);
        }
        Ok(create_junction_term(is_conjunction, &parts))
    }

    /// Records the alternatives `parts` for the satisfiability check of `trans`.
    fn record_cases(&mut self, parts: &[TypedTerm]) {
        if !self.is_dead_code {
            self.cases.extend(parts.iter().map(|part| (part.term.clone(), part.span)));
        }
    }

    fn parse_arithmetic(
        &mut self,
        left: KsOperand,
        operator: KsOperator,
        precedence: u8,
    ) -> FrontendResult<TypedTerm> {
        let (left, right) = (self.resolve_number(left)?, self.parse_right_operand(precedence)?);
        let mut right = self.resolve_number(right)?;
        if operator == KsOperator::Modulo {
            // The IR has no modulo operator, and the lowered expression contains the divisor three
            // times.
            self.diagnostics.consume_copy_budget(2 * right.size, right.span, EXPANSION_CAUSE)?;
            right = TypedTerm {
                size: 3 * right.size,
                height: right.height.max(left.height) + 2,
                ..right
            };
        }
        Ok(create_binary_term(operator, &left, &right))
    }

    /// Resolves `left` and `right`, and checks that their types are compatible.
    pub(super) fn resolve_operand_pair(
        &mut self,
        left: KsOperand,
        right: KsOperand,
    ) -> FrontendResult<[TypedTerm; 2]> {
        let kinds = [&left, &right].map(|operand| self.get_operand_type(operand));
        let expected =
            kinds.into_iter().flatten().find(|kind| matches!(kind, KsType::Enumeration(_)));
        let (left, right) =
            (self.resolve_operand(left, expected)?, self.resolve_operand(right, expected)?);
        if left.kind != right.kind
            && [left.kind, right.kind].iter().any(|kind| matches!(kind, KsType::Enumeration(_)))
        {
            return create_error(right.span, "the operands have different domains");
        }
        Ok([left, right])
    }

    /// Parses a chain of comparisons after `left`: `a < b <= c` means `a < b and b <= c`.
    fn parse_comparison_chain(
        &mut self,
        mut left: KsOperand,
        precedence: u8,
    ) -> FrontendResult<TypedTerm> {
        let (mut parts, first, first_kind) =
            (Vec::new(), self.get_token().text.clone(), self.get_operand_type(&left));
        while let Some((operator, _)) = self
            .peek_infix_operator()
            .filter(|infix| infix.1 == precedence && self.get_canonical_symbol() != "in")
        {
            let is_chain = first == self.get_token().text
                && self.get_canonical_symbol() == "=="
                && first_kind != Some(KsType::Boolean);
            if precedence == EQUALITY && !parts.is_empty() && !is_chain {
                return create_error(
                    self.get_span(),
                    "this chain of comparisons is ambiguous; add parentheses",
                );
            }
            let right = self.parse_right_operand(precedence)?;
            let [left_value, right_value] = match precedence {
                EQUALITY => self.resolve_operand_pair(left, right)?,
                _ => [self.resolve_number(left)?, self.resolve_number(right)?],
            };
            self.diagnostics.consume_copy_budget(
                if parts.is_empty() { 0 } else { left_value.size },
                left_value.span,
                EXPANSION_CAUSE,
            )?;
            parts.push(create_binary_term(operator, &left_value, &right_value));
            left = KsOperand::Resolved(right_value);
        }
        Ok(create_junction_term(true, &parts))
    }

    fn parse_set(&mut self) -> FrontendResult<Vec<KsOperand>> {
        self.parse_between_delimiters(["{", "}"], |parser| {
            parser.parse_list(Self::parse_bracketed_expression)
        })
    }

    fn parse_membership(&mut self, element: KsOperand) -> FrontendResult<TypedTerm> {
        let (mut parts, is_range) = (Vec::new(), !self.is_at_text("{"));
        let element = if is_range {
            self.resolve_number(element)?
        } else {
            self.resolve_operand(element, None)?
        };
        if is_range {
            let low = self.parse_with_depth_limit(|parser| parser.parse_binary_expression(SUM))?;
            if !self.is_at_text("..") {
                return Err(self.create_unexpected_error("`..`"));
            }
            for (operator, bound) in [
                (BinaryOp::GreaterOrEqual, low),
                (BinaryOp::LessOrEqual, self.parse_right_operand(ORDER)?),
            ] {
                parts.push(create_binary_term(
                    KsOperator::Builtin(operator),
                    &element,
                    &self.resolve_number(bound)?,
                ));
            }
        } else {
            for member in self.parse_set()? {
                let [element, member] =
                    self.resolve_operand_pair(KsOperand::Resolved(element.clone()), member)?;
                parts.push(create_binary_term(
                    KsOperator::Builtin(BinaryOp::Equal),
                    &element,
                    &member,
                ));
            }
        }
        self.diagnostics.consume_copy_budget(
            element.size.saturating_mul(parts.len()),
            element.span,
            EXPANSION_CAUSE,
        )?;
        Ok(create_junction_term(is_range, &parts))
    }

    pub(super) fn parse_conditional(&mut self) -> FrontendResult<TypedTerm> {
        let (opening, test) = (self.consume_token(), self.parse_bracketed_expression()?);
        let test = self.resolve_condition(test)?;
        let mut parse_branch = |keyword: &str, dead_value: i32| {
            self.expect_text(keyword)?;
            self.with_dead_code(
                test.term.as_constant() == Some(dead_value),
                Self::parse_bracketed_expression,
            )
        };
        let (then, otherwise) = (parse_branch("then", 0)?, parse_branch("else", 1)?);
        self.expect_closing_text("endif", opening)?;
        let [then, otherwise] = self.resolve_operand_pair(then, otherwise)?;
        let kind = if then.kind == otherwise.kind { then.kind } else { KsType::Number };
        let term = match test.term.as_constant() {
            Some(truth) => if truth != 0 { &then } else { &otherwise }.term.clone(),
            None => KsTerm::If([&test, &then, &otherwise].map(|part| part.term.clone()).into()),
        };
        // The solver duplicates the condition.
        self.diagnostics.consume_copy_budget(test.size, opening, EXPANSION_CAUSE)?;
        Ok(TypedTerm {
            span: self.get_span_since(opening),
            ..TypedTerm::from_parts(term, kind, &[&test, &test, &then, &otherwise])
        })
    }

    /// Parses and expands `forall i in 0..3: body`. The body extends as far right as possible.
    pub(super) fn parse_quantifier(&mut self) -> FrontendResult<TypedTerm> {
        let (is_conjunction, start) =
            (self.get_canonical_symbol() == "forall", self.consume_token());
        let name = self.parse_unquoted_name("the name of the quantifier's variable")?;
        if !self.consume_canonical_symbol("in") && !self.try_consume_text(":") {
            return Err(self
                .create_unexpected_error("`in` and a range, since a quantifier must be bounded"));
        }
        let number = |value| {
            KsOperand::Resolved(TypedTerm::new_leaf(
                KsTerm::from_number(value),
                KsType::Number,
                name.span,
            ))
        };
        let mut values = if self.is_at_text("{") {
            self.parse_set()?
        } else {
            let (low, high) = self.parse_range()?;
            self.diagnostics.consume_copy_budget(
                4 * (i64::from(high) - i64::from(low)).max(0) as usize,
                start,
                EXPANSION_CAUSE,
            )?;
            (low..=high).map(number).collect()
        };
        if !(self.try_consume_text(":")
            || self.try_consume_text(".")
            || self.try_consume_text(",")
            || self.is_at_text("("))
        {
            return Err(self.create_unexpected_error("`:`"));
        }
        let (body_start, is_empty, mut parts) = (self.cursor.index, values.is_empty(), Vec::new());
        values.extend(is_empty.then(|| number(0)));
        for value in values {
            if let KsOperand::Resolved(value) = &value
                && value.term.as_constant().is_none()
            {
                return create_error(value.span, "a quantifier ranges over constants");
            }
            self.cursor.index = body_start;
            self.bound_variables.push((name.text.clone(), value));
            let part = self
                .with_dead_code(is_empty, Self::parse_expression)
                .and_then(|part| self.resolve_condition(part));
            self.bound_variables.pop();
            parts.push(part?);
            self.diagnostics.consume_copy_budget(
                self.cursor.index - body_start,
                start,
                EXPANSION_CAUSE,
            )?;
        }
        self.disjunct_spans.clear();
        if !is_conjunction && !is_empty {
            self.record_cases(&parts);
        }
        Ok(if is_empty {
            TypedTerm::new_leaf(KsTerm::from_bool(is_conjunction), KsType::Boolean, start)
        } else {
            create_junction_term(is_conjunction, &parts)
        })
    }
}

fn create_binary_term(operator: KsOperator, left: &TypedTerm, right: &TypedTerm) -> TypedTerm {
    TypedTerm::from_parts(
        KsTerm::new_binary(operator, left.term.clone(), right.term.clone()),
        operator.get_result_type(),
        &[left, right],
    )
}

fn create_junction_term(is_conjunction: bool, parts: &[TypedTerm]) -> TypedTerm {
    let term = KsTerm::new_junction(is_conjunction, parts.iter().map(|part| part.term.clone()));
    match parts {
        [only] => only.clone(),
        _ => TypedTerm::from_parts(term, KsType::Boolean, &parts.iter().collect::<Vec<_>>()),
    }
}
