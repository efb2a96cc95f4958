//! Parses expressions and resolves their names. Precedence is C's, with `imply` lowest.

use super::{DveContext, DveParser, DveSymbol};
use crate::diagnostics::Diagnostic;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::formulas::FormulaReader;
use crate::frontend::operator;
use crate::frontend::preprocessor::TokenKind;
use crate::frontend::reader::{Identifier, TokenReader};
use crate::ir::{
    BinaryOp, Expr, LValue, LocationId, ProcessRef, ProcessTypeId, Proposition, UnaryOp, VariableId,
};

/// An expression with the height of its tree, which is bounded so that later passes may recurse.
type ExprWithHeight = (Expr, usize);

pub fn get_constant_value(expr: &Expr) -> Option<i32> {
    if let Expr::Constant(value) = *expr { Some(value) } else { None }
}

pub fn build_implication(premise: Expr, conclusion: Expr) -> Expr {
    Expr::build_binary(BinaryOp::Or, Expr::build_unary(UnaryOp::Not, premise), conclusion)
}

impl DveParser<'_> {
    pub fn parse_expression(&mut self) -> FrontendResult<Expr> {
        Ok(self.parse_binary_expression(0)?.0)
    }

    fn parse_binary_expression(&mut self, min_precedence: u8) -> FrontendResult<ExprWithHeight> {
        let (mut left, mut height) = self.parse_operand()?;
        loop {
            let (operator, precedence) =
                match operator::parse_binary_operator(self.get_operator_text()) {
                    Some((operator, precedence)) if precedence >= min_precedence => {
                        (Some(operator), precedence)
                    }
                    None if self.is_at_text("imply") && min_precedence == 0 => (None, 0),
                    _ => return Ok((left, height)),
                };
            self.consume_token();
            let (right, right_height) = self
                .parse_with_depth_limit(|parser| parser.parse_binary_expression(precedence + 1))?;
            (left, height) = match operator {
                Some(operator) => {
                    (Expr::build_binary(operator, left, right), height.max(right_height) + 1)
                }
                None => (build_implication(left, right), height.max(right_height) + 2),
            };
            self.check_depth(height)?;
        }
    }

    fn parse_operand(&mut self) -> FrontendResult<ExprWithHeight> {
        if let Some(&[operator]) = operator::parse_prefix_operators(self.get_operator_text()) {
            self.consume_token();
            let (operand, height) = self.parse_with_depth_limit(Self::parse_operand)?;
            return Ok((Expr::build_unary(operator, operand), height + 1));
        }
        let value = match self.get_text() {
            "(" => {
                return self.parse_between_delimiters(["(", ")"], |parser| {
                    parser.parse_binary_expression(0)
                });
            }
            "true" => 1,
            "false" => 0,
            digits if self.get_token().kind == TokenKind::Number => match digits.parse() {
                Ok(value) => value,
                Err(_) => {
                    return create_error(
                        self.get_span(),
                        format!("expected a decimal number up to {}", i32::MAX),
                    );
                }
            },
            _ => return self.parse_named_operand(),
        };
        self.consume_token();
        Ok((Expr::Constant(value), 0))
    }

    fn parse_named_operand(&mut self) -> FrontendResult<ExprWithHeight> {
        let mut name = self.parse_name("an expression")?;
        let mut symbol = self.resolve_symbol(&name)?;
        let mut process = None;
        if let DveSymbol::Process(process_type) = symbol {
            process = Some(self.resolve_process(process_type, &name)?);
            if self.try_consume_text(".") {
                return Ok((self.parse_state_test(process_type, &name)?, 1));
            }
            if !self.try_consume_text("->") {
                return Err(self.create_unexpected_error(&format!(
                    "`.state` or `->variable` after the process `{}`",
                    name.text
                )));
            }
            let local = self.parse_name("the name of a variable")?;
            let locals = &self.processes[process_type.0].locals.names;
            let description = format!("a variable of `{}`", name.text);
            let entry = locals
                .get(&local.text)
                .ok_or_else(|| create_unknown_name_error(&local, &description, locals.keys()))?;
            (symbol, name) = (entry.0.clone(), local);
        }
        let (variable, constants) = match symbol {
            DveSymbol::Constant(value) => return Ok((Expr::Constant(value), 0)),
            DveSymbol::ConstantArray(constants, variable) => (variable, Some(constants)),
            DveSymbol::Variable(variable) => (variable, None),
            _ => {
                return create_error(
                    name.span,
                    format!("`{}` is a channel, which has no value", name.text),
                );
            }
        };
        let (mut lvalue, height) = self.parse_element(variable, &name)?;
        if let (Some(constants), [Expr::Constant(index)]) = (constants, &lvalue.indices[..])
            && let Ok(index) = usize::try_from(*index)
            && index < self.model[variable].count_cells()
        {
            return Ok((Expr::Constant(constants.get(index).copied().unwrap_or(0)), 0));
        }
        lvalue.process = match (self.context, self.model[variable].owner) {
            (DveContext::RemoteProcess(_), Some(owner)) => {
                Some(self.resolve_process(owner, &name)?)
            }
            _ => process,
        };
        Ok((Expr::Load(lvalue), height))
    }

    /// Parses the optional index of `variable`. Returns the lvalue and its height. An array without
    /// an index denotes its first element.
    pub fn parse_element(
        &mut self,
        variable: VariableId,
        name: &Identifier,
    ) -> FrontendResult<(LValue, usize)> {
        let (indices, height) =
            match (self.model[variable].dimensions.is_empty(), self.is_at_text("[")) {
                (true, true) => {
                    return create_error(name.span, format!("`{}` is not an array", name.text));
                }
                (true, false) => (Vec::new(), 0),
                (false, false) => (vec![Expr::Constant(0)], 0),
                (false, true) => {
                    let (index, height) = self.parse_between_delimiters(["[", "]"], |parser| {
                        parser.parse_binary_expression(0)
                    })?;
                    (vec![index], height)
                }
            };
        Ok((LValue { variable, indices, process: None }, height + 1))
    }

    pub fn resolve_symbol(&self, name: &Identifier) -> FrontendResult<DveSymbol> {
        let locals = match self.context {
            DveContext::Process(process_type) | DveContext::RemoteProcess(process_type) => {
                Some(&self.processes[process_type.0].locals)
            }
            DveContext::Global => None,
        };
        let scopes = || locals.into_iter().chain([&self.globals]).map(|scope| &scope.names);
        match scopes().find_map(|names| names.get(&name.text)) {
            Some((symbol, _)) => Ok(symbol.clone()),
            None => Err(create_unknown_name_error(
                name,
                "declared",
                scopes().flat_map(|names| names.keys()),
            )),
        }
    }

    /// Parses the name of a state of `process_type`, and returns its location.
    pub fn parse_state(&mut self, process_type: ProcessTypeId) -> FrontendResult<LocationId> {
        let name = self.parse_name("the name of a state")?;
        let states = &self.processes[process_type.0].states;
        let description = || format!("a state of `{}`", self.model[process_type].name);
        Ok(states
            .get(&name.text)
            .ok_or_else(|| create_unknown_name_error(&name, &description(), states.keys()))?
            .0)
    }

    /// Parses the name of a state, and returns the test that `process_type` is in that state.
    /// Errors point at `referrer`.
    pub fn parse_state_test(
        &mut self,
        process_type: ProcessTypeId,
        referrer: &Identifier,
    ) -> FrontendResult<Expr> {
        Ok(Expr::AtLocation(
            self.resolve_process(process_type, referrer)?,
            self.parse_state(process_type)?,
        ))
    }

    fn resolve_process(
        &self,
        process_type: ProcessTypeId,
        referrer: &Identifier,
    ) -> FrontendResult<ProcessRef> {
        match self.pids.get(process_type.0) {
            Some(&Some(pid)) => {
                Ok(ProcessRef { process_type, pid: Some(Expr::Constant(pid as i32).into()) })
            }
            Some(None) => create_error(
                referrer.span,
                "the states and variables of the property process cannot be observed",
            ),
            None => create_error(referrer.span, "a declaration cannot depend on a process"),
        }
    }
}

fn create_unknown_name_error<'a>(
    name: &Identifier,
    description: &str,
    declared_names: impl Iterator<Item = &'a std::rc::Rc<str>>,
) -> Box<Diagnostic> {
    let error = Diagnostic::new_error(name.span, format!("`{}` is not {description}", name.text));
    error.with_suggestion(&name.text, declared_names.map(|candidate| &**candidate)).into()
}

impl<'d> FormulaReader<'d> for DveParser<'d> {
    type Proposition = Proposition;

    fn parse_proposition(&mut self, min_precedence: u8) -> FrontendResult<Proposition> {
        let start = self.cursor.index;
        Ok(Proposition {
            expr: self.parse_binary_expression(min_precedence)?.0,
            text: self.get_text_since(start),
        })
    }

    fn get_constant_value(proposition: &Proposition) -> Option<i32> {
        get_constant_value(&proposition.expr)
    }

    fn is_declared_name(&self, name: &str) -> bool {
        self.globals.names.contains_key(name)
    }

    fn get_operator_text(&self) -> &str {
        match self.get_text() {
            "not" => "!",
            "and" => "&&",
            "or" => "||",
            "imply" => "->",
            other => other,
        }
    }
}
