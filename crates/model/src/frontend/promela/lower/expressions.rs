//! Lowers expressions, which have no side effects in the IR.

use std::ops::RangeInclusive;

use super::dead_code::evaluate_static_condition;
use super::symbol_table::PromelaSymbol;
use super::{ItemKind, PromelaLowering};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::operator::build_balanced_tree;
use crate::frontend::promela::syntax::{
    self, ChannelQuery, ExprKind, ProcessQuery, ReceiveArgument, ReceiveSyntax, VariablePath,
};
use crate::ir::{
    Action, BinaryOp, Expr, LValue, LocationId, LocationLabel, MessagePattern, ProcessRef,
    ProcessTypeId, ScalarType, UnaryOp, count_nodes,
};

/// Whether the expression being lowered may contain a `run`.
pub enum RunOperand {
    Forbidden,
    Allowed,
    Found(Action),
}

/// A lowered receive or poll.
pub struct LoweredReceive {
    pub channel: LValue,
    pub pattern: MessagePattern,
    /// Each assigned lvalue, with the index of its message field.
    pub targets: Vec<(LValue, usize)>,
}

impl PromelaLowering<'_, '_> {
    pub fn lower_expressions(&mut self, exprs: &[syntax::ExprSyntax]) -> FrontendResult<Vec<Expr>> {
        exprs.iter().map(|expr| self.lower_expression(expr)).collect()
    }

    pub fn lower_expression(&mut self, expr: &syntax::ExprSyntax) -> FrontendResult<Expr> {
        match &*expr.kind {
            ExprKind::Number(value) => Ok(Expr::Constant(*value)),
            ExprKind::Path(path) => self.lower_path(path),
            ExprKind::Unary(operator, operand) => {
                Ok(Expr::build_unary(*operator, self.lower_expression(operand)?))
            }
            ExprKind::Binary(operator @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let left = self.lower_expression(left)?;
                let is_dead = evaluate_static_condition(&left) == Some(*operator == BinaryOp::Or);
                Ok(Expr::build_binary(
                    *operator,
                    left,
                    self.lower_conditional_operand(right, is_dead)?,
                ))
            }
            ExprKind::Binary(operator, left, right) => Ok(Expr::build_binary(
                *operator,
                self.lower_expression(left)?,
                self.lower_expression(right)?,
            )),
            ExprKind::Conditional(condition, then, otherwise) => {
                let condition = self.lower_expression(condition)?;
                let truth_value = evaluate_static_condition(&condition);
                let then = self.lower_conditional_operand(then, truth_value == Some(false))?;
                let otherwise =
                    self.lower_conditional_operand(otherwise, truth_value == Some(true))?;
                Ok(match (condition, then, otherwise) {
                    (Expr::Constant(0), _, chosen) | (Expr::Constant(_), chosen, _) => chosen,
                    (condition, then, otherwise) => {
                        Expr::Conditional(condition.into(), then.into(), otherwise.into())
                    }
                })
            }
            ExprKind::ChannelQuery(query, channel) => self.lower_channel_query(*query, channel),
            ExprKind::ProcessQuery(query, pid) => self.lower_process_query(*query, pid),
            ExprKind::Poll(receive) => {
                let LoweredReceive { channel, pattern, .. } =
                    self.lower_receive_arguments(receive)?;
                Ok(Expr::Poll(Expr::Load(channel).into(), pattern))
            }
            ExprKind::At(remote, label) => {
                let process = self.resolve_process_reference(remote)?;
                self.remote_labels.push((process.process_type, label.clone()));
                Ok(Expr::AtLocation(process, LocationId(self.remote_labels.len() - 1)))
            }
            ExprKind::Timeout => {
                self.require_process("`timeout`", expr.span).map(|_| Expr::Timeout)
            }
            ExprKind::NonProgress => {
                Ok(Expr::build_unary(UnaryOp::Not, Expr::AnyAtLabel(LocationLabel::Progress)))
            }
            ExprKind::Run { .. } => self.lower_run_operand(expr),
        }
    }

    /// Lowers `expr`, an operand that is evaluated conditionally, or never if `is_dead`.
    fn lower_conditional_operand(
        &mut self,
        expr: &syntax::ExprSyntax,
        is_dead: bool,
    ) -> FrontendResult<Expr> {
        let run = std::mem::replace(&mut self.run, RunOperand::Forbidden);
        let value = self.lower_conditional_code(is_dead, |this| this.lower_expression(expr));
        self.run = run;
        value
    }

    fn lower_run_operand(&mut self, run: &syntax::ExprSyntax) -> FrontendResult<Expr> {
        let RunOperand::Allowed = std::mem::replace(&mut self.run, RunOperand::Forbidden) else {
            let help = "make it a statement of its own, or assign its pid: `x = run p()`";
            return Err(Diagnostic::new_error(run.span, "`run` cannot be used here")
                .with_help(help)
                .into());
        };
        self.run = self.lower_run(run)?.map_or(RunOperand::Forbidden, RunOperand::Found);
        Ok(Expr::build_binary(BinaryOp::Subtract, Expr::ProcessCount, Expr::Constant(1)))
    }

    pub fn require_process(&self, description: &str, span: Span) -> FrontendResult<ProcessTypeId> {
        let message = || format!("{description} can only be used in a process");
        self.get_owner().ok_or_else(|| Diagnostic::new_error(span, message()).into())
    }

    fn lower_path(&mut self, path: &VariablePath) -> FrontendResult<Expr> {
        match self.lower_predefined_name(path)? {
            Some(value) => Ok(value),
            None => self.resolve_lvalue(path).map(Expr::Load),
        }
    }

    /// Returns the value of `path` if it is an mtype name or a read-only predefined name.
    fn lower_predefined_name(&mut self, path: &VariablePath) -> FrontendResult<Option<Expr>> {
        let Some(name) = path.get_bare_name() else { return Ok(None) };
        Ok(Some(match (name, self.symbols.get_symbol(name)) {
            (_, Some(&PromelaSymbol::Constant(value))) => Expr::Constant(value),
            ("_pid", _) => {
                self.require_process("`_pid`", path.get_first_name().span).map(|_| Expr::Pid)?
            }
            ("_nr_pr", _) => Expr::ProcessCount,
            ("_last", _) => {
                let within = std::mem::replace(&mut self.item_kind, ItemKind::Globals);
                let existing_variable = self.model.last_mover;
                let last = existing_variable
                    .unwrap_or_else(|| self.add_internal_variable("_last", ScalarType::BYTE));
                self.item_kind = within;
                Expr::Load(LValue::from_scalar(*self.model.last_mover.insert(last)))
            }
            _ => return Ok(None),
        }))
    }

    /// Lowers the message fields or arguments `exprs`, with each structure flattened.
    pub fn lower_fields(&mut self, exprs: &[syntax::ExprSyntax]) -> FrontendResult<Vec<Expr>> {
        let mut values = Vec::new();
        for expr in exprs {
            match &*expr.kind {
                ExprKind::Path(path) if self.lower_predefined_name(path)?.is_none() => {
                    values.extend(self.resolve_lvalues(path)?.into_iter().map(Expr::Load));
                }
                _ => values.push(self.lower_expression(expr)?),
            }
        }
        Ok(values)
    }

    pub fn lower_receive_arguments(
        &mut self,
        receive: &ReceiveSyntax,
    ) -> FrontendResult<LoweredReceive> {
        let channel = self.resolve_channel(&receive.channel)?;
        let (mut fields, mut targets) = (Vec::new(), Vec::new());
        for argument in &receive.arguments {
            match argument {
                ReceiveArgument::Match(value) => fields.push(Some(self.lower_expression(value)?)),
                ReceiveArgument::Named(path) if path.get_bare_name() == Some("_") => {
                    fields.push(None)
                }
                ReceiveArgument::Named(path) => match self.lower_predefined_name(path)? {
                    Some(constant @ Expr::Constant(_)) => fields.push(Some(constant)),
                    _ => {
                        for lvalue in self.resolve_lvalues(path)? {
                            targets.push((lvalue, fields.len()));
                            fields.push(None);
                        }
                    }
                },
            }
        }
        Ok(LoweredReceive {
            channel,
            pattern: MessagePattern { fields, is_random_receive: receive.anywhere },
            targets,
        })
    }

    fn lower_channel_query(
        &mut self,
        query: ChannelQuery,
        channel: &VariablePath,
    ) -> FrontendResult<Expr> {
        let channel = Box::new(Expr::Load(self.resolve_channel(channel)?));
        let compare_length = |operator, channel| {
            Expr::build_binary(operator, Expr::Length(channel), Expr::Constant(0))
        };
        Ok(match query {
            ChannelQuery::Length => Expr::Length(channel),
            ChannelQuery::Empty => compare_length(BinaryOp::Equal, channel),
            ChannelQuery::NotEmpty => compare_length(BinaryOp::NotEqual, channel),
            ChannelQuery::Full => Expr::Full(channel),
            ChannelQuery::NotFull => Expr::build_unary(UnaryOp::Not, Expr::Full(channel)),
        })
    }

    fn lower_process_query(
        &mut self,
        query: ProcessQuery,
        syntax: &syntax::ExprSyntax,
    ) -> FrontendResult<Expr> {
        let pid = self.lower_expression(syntax)?;
        Ok(match query {
            ProcessQuery::Enabled => Expr::Enabled(pid.into()),
            ProcessQuery::Position => Expr::PcValue(pid.into()),
            ProcessQuery::Priority => {
                let candidates = self.list_priority_lvalues(&pid, syntax.span)?;
                build_balanced_tree(
                    BinaryOp::BitOr,
                    candidates.into_iter().map(Expr::Load).collect(),
                )
            }
        })
    }

    /// Returns the priority variable of process `pid` for each process type. At most one of these
    /// lvalues exists at run time.
    pub fn list_priority_lvalues(&mut self, pid: &Expr, span: Span) -> FrontendResult<Vec<LValue>> {
        if let (Expr::Pid, Some(current_type)) = (pid, self.get_owner()) {
            return Ok(self.model[current_type]
                .priority
                .map(LValue::from_scalar)
                .into_iter()
                .collect());
        }
        let mut lvalues = Vec::new();
        for process_type in (0..self.model.process_types.len()).map(ProcessTypeId) {
            if let Some(priority) = self.model[process_type].priority {
                let process =
                    ProcessRef { process_type, pid: Some(self.copy_expression(pid, span)?.into()) };
                lvalues.push(LValue { process: Some(process), ..LValue::from_scalar(priority) });
            }
        }
        Ok(lvalues)
    }

    pub fn copy_expression(&mut self, expr: &Expr, span: Span) -> FrontendResult<Expr> {
        self.diagnostics.consume_copy_budget(
            count_nodes([expr]),
            span,
            "this expression is repeated where it is needed",
        )?;
        Ok(expr.clone())
    }

    /// Returns the constant value of `expr`, which must be in the non-negative `range`.
    /// `description` names `expr` in error messages.
    pub fn evaluate_bounded_constant(
        &mut self,
        expr: &syntax::ExprSyntax,
        range: RangeInclusive<i32>,
        description: &str,
    ) -> FrontendResult<usize> {
        let value = match self.lower_expression(expr)? {
            Expr::Constant(value) => value,
            Expr::Load(lvalue) if self.declared_values.contains_key(&lvalue.variable) => {
                let value = self.declared_values[&lvalue.variable];
                self.diagnostics.report_warning(
                    expr.span,
                    format!("{description} is fixed at this initial value, {value}"),
                );
                value
            }
            _ => return create_error(expr.span, format!("{description} must be a constant")),
        };
        match range.into_inner() {
            (min_value, _) if value < min_value => create_error(
                expr.span,
                format!("{description} must be at least {min_value}, not {value}"),
            ),
            (_, max_value) if value > max_value => create_error(
                expr.span,
                format!("{description} must be at most {max_value}, not {value}"),
            ),
            _ => Ok(value as usize),
        }
    }
}
