//! Parses the operands of expressions and resolves their names.

use super::precedence::ABOVE_AND;
use super::{KsParser, KsSymbol};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::ks::{KsTerm, KsType};
use crate::frontend::preprocessor::TokenKind;
use crate::frontend::reader::{Identifier, TokenReader};
use crate::ir::BinaryOp;

/// The cause reported when expanding definitions and quantifiers exceeds the size limit.
pub const EXPANSION_CAUSE: &str = "its quantifiers and propositions are expanded";

#[derive(Clone)]
pub enum KsOperand {
    /// An unresolved name. Its meaning depends on the other operand: `done` may be both a
    /// proposition and a value of `pc`.
    Name(Identifier),
    Resolved(TypedTerm),
}

#[derive(Clone)]
pub struct TypedTerm {
    pub term: KsTerm,
    pub kind: KsType,
    pub span: Span,
    /// The node count and height of the lowered term. Both are bounded, so later passes may recurse
    /// and copy.
    pub size: usize,
    pub height: usize,
}

impl KsOperand {
    pub fn get_span(&self) -> Span {
        match self {
            KsOperand::Name(Identifier { span, .. })
            | KsOperand::Resolved(TypedTerm { span, .. }) => *span,
        }
    }

    pub fn as_constant(&self) -> Option<i32> {
        if let KsOperand::Resolved(value) = self { value.term.as_constant() } else { None }
    }
}

impl TypedTerm {
    pub fn new_leaf(term: KsTerm, kind: KsType, span: Span) -> TypedTerm {
        TypedTerm { term, kind, span, size: 1, height: 0 }
    }

    /// Returns `term` with the span, size and height derived from `parts`, which must not be empty.
    pub fn from_parts(term: KsTerm, kind: KsType, parts: &[&TypedTerm]) -> TypedTerm {
        let span =
            Span { end: parts[parts.len() - 1].span.end.max(parts[0].span.end), ..parts[0].span };
        if term.as_constant().is_some() {
            return TypedTerm::new_leaf(term, kind, span);
        }
        let height = parts.iter().map(|part| part.height).max().unwrap_or(0);
        let levels = parts.len().next_power_of_two().ilog2().max(1) as usize;
        let size = parts.iter().fold(1_usize, |sum, part| sum.saturating_add(part.size));
        TypedTerm { term, kind, span, size, height: height + levels }
    }

    pub fn into_state_term(self) -> FrontendResult<KsTerm> {
        if self.term.has_primes() {
            return create_error(self.span, "primes and `same` are allowed only in `trans`");
        }
        Ok(self.term)
    }
}

impl KsParser<'_> {
    /// Parses an operand with its prefix operators and prime.
    pub(super) fn parse_operand(&mut self) -> FrontendResult<KsOperand> {
        let start = self.get_span();
        let value = match self.get_canonical_symbol() {
            "!" => self.parse_negation()?,
            "-" => self.parse_unary_minus()?,
            "forall" | "exists" => self.parse_with_depth_limit(Self::parse_quantifier)?,
            _ => {
                let operand = self.parse_primary_expression()?;
                if !self.consume_canonical_symbol("'") {
                    return Ok(operand);
                }
                let value = self.resolve_operand(operand, None)?;
                if value.term.has_primes() || value.term.as_constant().is_some() {
                    return create_error(
                        self.get_span_since(start),
                        "only an unprimed expression with a variable can be primed",
                    );
                }
                TypedTerm { term: value.term.to_primed(), ..value }
            }
        };
        self.check_depth(value.height)?;
        Ok(KsOperand::Resolved(TypedTerm { span: self.get_span_since(start), ..value }))
    }

    fn parse_negation(&mut self) -> FrontendResult<TypedTerm> {
        self.consume_token();
        let operand =
            self.parse_with_depth_limit(|parser| parser.parse_binary_expression(ABOVE_AND))?;
        let value = self.resolve_condition(operand)?;
        Ok(TypedTerm::from_parts(value.term.clone().into_negation(), KsType::Boolean, &[&value]))
    }

    fn parse_unary_minus(&mut self) -> FrontendResult<TypedTerm> {
        self.consume_token();
        if self.get_token().kind == TokenKind::Number {
            return self.parse_integer_literal("-");
        }
        let operand = self.parse_with_depth_limit(Self::parse_operand)?;
        let value = self.resolve_number(operand)?;
        let term =
            KsTerm::new_builtin(BinaryOp::Subtract, KsTerm::from_number(0), value.term.clone());
        Ok(TypedTerm::from_parts(term, KsType::Number, &[&value]))
    }

    fn parse_integer_literal(&mut self, sign: &str) -> FrontendResult<TypedTerm> {
        match format!("{sign}{}", self.get_text()).parse() {
            Ok(value) => Ok(TypedTerm::new_leaf(
                KsTerm::from_number(value),
                KsType::Number,
                self.consume_token(),
            )),
            Err(_) => create_error(
                self.get_span(),
                format!("expected a decimal number up to {}", i32::MAX),
            ),
        }
    }

    fn parse_primary_expression(&mut self) -> FrontendResult<KsOperand> {
        let value = match self.get_canonical_symbol() {
            "(" => {
                return self.parse_between_delimiters(["(", ")"], Self::parse_bracketed_expression);
            }
            truth @ ("true" | "false") => TypedTerm::new_leaf(
                KsTerm::from_bool(truth == "true"),
                KsType::Boolean,
                self.consume_token(),
            ),
            "same" => self.parse_frame_condition()?,
            "if" => self.parse_with_depth_limit(Self::parse_conditional)?,
            _ if self.get_token().kind == TokenKind::Number => self.parse_integer_literal("")?,
            _ => return self.parse_named_operand(),
        };
        Ok(KsOperand::Resolved(value))
    }

    fn parse_named_operand(&mut self) -> FrontendResult<KsOperand> {
        let name = self.parse_unquoted_name("an expression")?;
        match (
            self.bound_variables.iter().rfind(|bound| bound.0 == name.text),
            self.symbols.get(&name.text),
        ) {
            (Some((_, KsOperand::Resolved(value))), _) | (None, Some(KsSymbol::Value(value)))
                if value.term.as_constant().is_some() =>
            {
                Ok(KsOperand::Resolved(TypedTerm { span: name.span, ..value.clone() }))
            }
            (Some((_, operand)), _) => Ok(operand.clone()),
            (None, Some(KsSymbol::Array { .. })) => {
                let primed = self.consume_canonical_symbol("'");
                let variable = self.parse_variable_reference(&name)?;
                let term = if primed { KsTerm::Next(variable) } else { KsTerm::Current(variable) };
                let kind = self.document.variables[variable].domain.kind;
                Ok(KsOperand::Resolved(TypedTerm::new_leaf(
                    term,
                    kind,
                    self.get_span_since(name.span),
                )))
            }
            _ => Ok(KsOperand::Name(name)),
        }
    }

    /// Returns the index of the variable `name`. For an array, also parses the subscript.
    pub(super) fn parse_variable_reference(&mut self, name: &Identifier) -> FrontendResult<usize> {
        match self.symbols.get(&name.text) {
            Some(&KsSymbol::Variable(variable)) => Ok(variable),
            Some(&KsSymbol::Array { first, length }) => {
                match self.parse_between_delimiters(["[", "]"], Self::parse_constant_integer)? {
                    _ if self.is_dead_code => Ok(first),
                    index if (index as usize) < length => Ok(first + index as usize),
                    index => create_error(
                        self.get_span_since(name.span),
                        format!(
                            "index {index} is outside `{}`, which has {length} elements",
                            name.text
                        ),
                    ),
                }
            }
            Some(KsSymbol::Value(_)) => {
                create_error(name.span, format!("`{}` is not a variable", name.text))
            }
            None => Err(self.diagnose_undeclared_name(name)),
        }
    }

    fn diagnose_undeclared_name(&self, name: &Identifier) -> Box<Diagnostic> {
        let declared_names =
            self.symbols.keys().chain(self.enumerators.keys()).map(|candidate| &**candidate);
        Diagnostic::new_error(name.span, format!("`{}` is not declared", name.text))
            .with_suggestion(&name.text, declared_names)
            .into()
    }

    fn parse_frame_condition(&mut self) -> FrontendResult<TypedTerm> {
        let start = self.consume_token();
        let (is_complement, variables) = self.parse_between_delimiters(["(", ")"], |parser| {
            let is_complement = parser.try_consume_text("V");
            if is_complement
                && !parser.consume_canonical_symbol("\\")
                && !parser.consume_canonical_symbol("-")
            {
                return Ok((true, Vec::new()));
            }
            let members =
                |parser: &mut Self| Ok(parser.parse_list(Self::parse_frame_variables)?.concat());
            Ok((
                is_complement,
                if parser.is_at_text("{") {
                    parser.parse_between_delimiters(["{", "}"], members)?
                } else {
                    members(parser)?
                },
            ))
        })?;
        let size = if is_complement { self.document.variables.len() } else { variables.len() };
        self.diagnostics.consume_copy_budget(variables.len(), start, EXPANSION_CAUSE)?;
        let term = KsTerm::Same { is_complement, variables: variables.into() };
        Ok(TypedTerm {
            size,
            height: 14,
            ..TypedTerm::new_leaf(term, KsType::Boolean, self.get_span_since(start))
        })
    }

    /// Parses a variable or a whole array, and returns the variable indices.
    fn parse_frame_variables(&mut self) -> FrontendResult<Vec<usize>> {
        let name = self.parse_unquoted_name("the name of a variable")?;
        match self.symbols.get(&name.text) {
            Some(&KsSymbol::Array { first, length }) if !self.is_at_text("[") => {
                Ok((first..first + length).collect())
            }
            _ => Ok(vec![self.parse_variable_reference(&name)?]),
        }
    }

    /// Returns the type of `operand`, or `None` for a name that can only be an enumerator.
    pub(super) fn get_operand_type(&self, operand: &KsOperand) -> Option<KsType> {
        match operand {
            KsOperand::Resolved(value) => Some(value.kind),
            KsOperand::Name(name) => match self.symbols.get(&name.text)? {
                KsSymbol::Variable(variable) => {
                    Some(self.document.variables[*variable].domain.kind)
                }
                KsSymbol::Value(value) => Some(value.kind),
                KsSymbol::Array { .. } => None,
            },
        }
    }

    /// Resolves `operand` to a typed term. An enumerator of the `expected` type takes priority.
    pub(super) fn resolve_operand(
        &mut self,
        operand: KsOperand,
        expected: Option<KsType>,
    ) -> FrontendResult<TypedTerm> {
        let declared_kind = self.get_operand_type(&operand);
        let name = match operand {
            KsOperand::Resolved(value) => return Ok(value),
            KsOperand::Name(name) => name,
        };
        let enumerator = |id: usize, value: i32| {
            let kind = KsType::Enumeration(id);
            Ok(TypedTerm::new_leaf(KsTerm::Constant(value, kind), kind, name.span))
        };
        if let Some(KsType::Enumeration(id)) = expected.filter(|_| declared_kind != expected) {
            if let Some(value) = self.find_enumerator(id, &name.text) {
                return enumerator(id, value);
            } else if declared_kind.is_none() {
                let error = Diagnostic::new_error(
                    name.span,
                    format!("`{}` is not a value of the expected enumeration", name.text),
                );
                return Err(error
                    .with_suggestion(
                        &name.text,
                        self.document.enumerations[id].iter().map(String::as_str),
                    )
                    .into());
            }
        }
        let variable = match (self.symbols.get(&name.text), self.enumerators.get(&name.text)) {
            (Some(KsSymbol::Value(value)), _) => {
                let value = TypedTerm { span: name.span, ..value.clone() };
                return self
                    .diagnostics
                    .consume_copy_budget(value.size, name.span, EXPANSION_CAUSE)
                    .map(|()| value);
            }
            (Some(&KsSymbol::Variable(variable)), _) => variable,
            (_, Some(entries)) if let [(id, value)] = entries[..] => return enumerator(id, value),
            (_, Some(_)) => {
                return create_error(
                    name.span,
                    format!(
                        "`{}` is in several enumerations: compare it with a variable",
                        name.text
                    ),
                );
            }
            _ => self
                .declare_node_proposition(&name)
                .ok_or_else(|| self.diagnose_undeclared_name(&name))?,
        };
        Ok(TypedTerm::new_leaf(
            KsTerm::Current(variable),
            self.document.variables[variable].domain.kind,
            name.span,
        ))
    }

    /// Resolves `operand` as a number. A Boolean counts as 0 or 1.
    pub(super) fn resolve_number(&mut self, operand: KsOperand) -> FrontendResult<TypedTerm> {
        match self.resolve_operand(operand, None)? {
            TypedTerm { kind: KsType::Enumeration(_), span, .. } => create_error(
                span,
                "a value of an enumeration can only be compared, with `=` or `!=`",
            ),
            value => Ok(value),
        }
    }

    /// Resolves `operand` as a Boolean. A number is true unless it is 0.
    pub(super) fn resolve_condition(&mut self, operand: KsOperand) -> FrontendResult<TypedTerm> {
        let value = self.resolve_number(operand)?;
        if value.kind == KsType::Boolean {
            return Ok(value);
        }
        Ok(TypedTerm::from_parts(
            KsTerm::new_builtin(BinaryOp::NotEqual, value.term.clone(), KsTerm::from_number(0)),
            KsType::Boolean,
            &[&value],
        ))
    }
}
