//! Lowers the statements that are a single step.

use super::expressions::{LoweredReceive, RunOperand};
use super::symbol_table::PromelaSymbol;
use super::{ItemKind, PromelaLowering};
use crate::diagnostics::Span;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::promela::flow::{FlowStep, StepKind};
use crate::frontend::promela::syntax::{
    self, ExprKind, ReceiveSyntax, SimpleStatement, VariablePath,
};
use crate::ir::{
    Action, BinaryOp, ChannelTypeId, EnumerationId, Expr, LValue, MessagePattern, Transfer,
    UnaryOp, ValueNotation,
};

impl PromelaLowering<'_, '_> {
    pub fn lower_step(&mut self, simple: &SimpleStatement, span: Span) -> FrontendResult<FlowStep> {
        let communicates =
            matches!(simple, SimpleStatement::Send { .. } | SimpleStatement::Receive { .. });
        if self.item_kind == ItemKind::Trace && !communicates {
            return create_error(span, "a trace assertion can only contain sends and receives");
        }
        if self.item_kind == ItemKind::Claim && communicates {
            return create_error(
                span,
                "a never claim cannot send or receive; it can poll, as in `c?[x]`",
            );
        }
        Ok(match simple {
            SimpleStatement::Condition(expr) => match (self.lower_run(expr)?, &*expr.kind) {
                (Some(spawn), _) => FlowStep::from_actions(vec![spawn]),
                (None, ExprKind::Number(1)) => FlowStep::from_kind(StepKind::Skip),
                (None, _) => FlowStep::from_guard(self.lower_expression(expr)?),
            },
            SimpleStatement::Assign(target, value) => {
                self.lower_step_with_run(|this| this.lower_assignment(target, value))?
            }
            SimpleStatement::Assert(condition) => self.lower_step_with_run(|this| {
                Ok(FlowStep::from_actions(vec![Action::Assert(this.lower_expression(condition)?)]))
            })?,
            SimpleStatement::Print(format, arguments) => self.lower_step_with_run(|this| {
                Ok(build_print_step(format, this.lower_expressions(arguments)?))
            })?,
            SimpleStatement::PrintName(value) => self.lower_printm(value)?,
            SimpleStatement::SetPriority { pid, priority } => {
                self.lower_set_priority(pid, priority, span)?
            }
            SimpleStatement::Send { channel, values, sorted }
                if self.item_kind == ItemKind::Trace =>
            {
                self.lower_trace_send(channel, values, *sorted)?
            }
            SimpleStatement::Send { channel, values, sorted } => {
                let (channel, values) =
                    (self.resolve_channel(channel)?, self.lower_fields(values)?);
                self.build_send_step(channel, values, *sorted, span)
            }
            SimpleStatement::Receive { receive, keep } => {
                self.lower_receive(receive, *keep, span)?
            }
        })
    }

    /// Returns the non-blocking step that `lower` builds, in which one `run` may be an operand. The
    /// spawn precedes the other actions.
    fn lower_step_with_run(
        &mut self,
        lower: impl FnOnce(&mut Self) -> FrontendResult<FlowStep>,
    ) -> FrontendResult<FlowStep> {
        self.run = RunOperand::Allowed;
        let step = lower(self);
        let run = std::mem::replace(&mut self.run, RunOperand::Forbidden);
        let mut step = step?;
        if let RunOperand::Found(spawn) = run {
            step.actions.insert(0, spawn);
        }
        Ok(step)
    }

    fn lower_assignment(
        &mut self,
        target: &VariablePath,
        syntax: &syntax::ExprSyntax,
    ) -> FrontendResult<FlowStep> {
        let value = self.lower_expression(syntax)?;
        if target.get_bare_name() == Some("_") {
            // An empty print still evaluates the value, and so raises its run-time errors.
            return Ok(FlowStep::from_actions(vec![Action::Print(String::new(), vec![value])]));
        }
        let lvalue = self.resolve_lvalue(target)?;
        self.check_truncation(lvalue.variable, &value, syntax.span);
        Ok(FlowStep::from_actions(vec![Action::Assign(lvalue, value)]))
    }

    /// Lowers `printm(syntax)`. The IR prints names of the plain mtype only, so a variable of a
    /// subtype prints its number.
    fn lower_printm(&mut self, syntax: &syntax::ExprSyntax) -> FrontendResult<FlowStep> {
        if let ExprKind::Path(path) = &*syntax.kind
            && let Some(name) = path.get_bare_name()
            && let Some(PromelaSymbol::Constant(..)) = self.symbols.get_symbol(name)
        {
            return Ok(build_print_step(name, Vec::new()));
        }
        let value = self.lower_expression(syntax)?;
        let is_subtype = matches!(&value, Expr::Load(lvalue)
            if matches!(self.model[lvalue.variable].scalar_type.notation, ValueNotation::Enumeration(EnumerationId(1..))));
        Ok(build_print_step(if is_subtype { "%d" } else { "%e" }, vec![value]))
    }

    fn lower_set_priority(
        &mut self,
        pid: &syntax::ExprSyntax,
        priority: &syntax::ExprSyntax,
        span: Span,
    ) -> FrontendResult<FlowStep> {
        let (pid, priority) = (self.lower_expression(pid)?, self.lower_expression(priority)?);
        let in_range = Expr::build_binary(
            BinaryOp::And,
            Expr::build_binary(BinaryOp::Greater, priority.clone(), Expr::Constant(0)),
            Expr::build_binary(
                BinaryOp::LessOrEqual,
                priority.clone(),
                Expr::Constant(u8::MAX.into()),
            ),
        );
        let mut actions =
            Vec::from_iter((in_range != Expr::TRUE).then_some(Action::Assert(in_range)));
        for lvalue in self.list_priority_lvalues(&pid, span)? {
            actions.push(Action::Assign(lvalue, self.copy_expression(&priority, span)?));
        }
        Ok(FlowStep::from_actions(actions))
    }

    pub fn build_send_step(
        &mut self,
        channel: LValue,
        values: Vec<Expr>,
        sorted: bool,
        span: Span,
    ) -> FlowStep {
        self.check_field_count(&channel, values.len(), span);
        let is_buffered =
            self.find_fixed_channel_type(&channel).map(|format| self.model[format].capacity > 0);
        let channel = Expr::Load(channel);
        let mut guard = Expr::TRUE;
        if self.body.graph.is_in_d_step() && is_buffered != Some(true) {
            if is_buffered.is_some() {
                self.warn_if_executed(span, "a rendezvous send in a `d_step` is a run-time error");
            }
            // A poll raises a run-time error exactly on a rendezvous channel, so this tautology
            // checks the channel kind.
            let poll = Expr::Poll(
                channel.clone().into(),
                MessagePattern { fields: Vec::new(), is_random_receive: false },
            );
            guard = Expr::build_binary(
                BinaryOp::NotEqual,
                Expr::build_unary(UnaryOp::Not, poll),
                Expr::Constant(2),
            );
        }
        FlowStep {
            transfer: Some(Transfer::Send { channel, values, sorted }),
            ..FlowStep::from_guard(guard)
        }
    }

    fn lower_receive(
        &mut self,
        receive: &ReceiveSyntax,
        keep: bool,
        span: Span,
    ) -> FrontendResult<FlowStep> {
        let lowered_receive = self.lower_receive_arguments(receive)?;
        Ok(self.build_receive_step(lowered_receive, keep, span))
    }

    pub fn build_receive_step(
        &mut self,
        lowered_receive: LoweredReceive,
        keep: bool,
        span: Span,
    ) -> FlowStep {
        let LoweredReceive { channel, pattern, targets } = lowered_receive;
        self.check_field_count(&channel, pattern.fields.len(), span);
        let stores =
            targets.into_iter().map(|(lvalue, field)| Action::Assign(lvalue, Expr::Field(field)));
        let is_buffered =
            self.find_fixed_channel_type(&channel).is_some_and(|id| self.model[id].capacity > 0);
        let kind = if is_buffered { StepKind::Ordinary } else { StepKind::RendezvousReceive };
        let transfer = Transfer::Receive { channel: Expr::Load(channel), pattern, keep };
        FlowStep { transfer: Some(transfer), kind, ..FlowStep::from_actions(stores.collect()) }
    }

    /// Lowers a send in a trace assertion. `_` matches any value, since the field is compared with
    /// itself.
    fn lower_trace_send(
        &mut self,
        channel: &VariablePath,
        syntax: &[syntax::ExprSyntax],
        sorted: bool,
    ) -> FrontendResult<FlowStep> {
        let mut values = Vec::new();
        for value in syntax {
            match &*value.kind {
                ExprKind::Path(path) if path.get_bare_name() == Some("_") => {
                    values.push(Expr::Field(values.len()))
                }
                _ => values.extend(self.lower_fields(std::slice::from_ref(value))?),
            }
        }
        let lvalue = self.resolve_channel(channel)?;
        Ok(self.build_send_step(lvalue, values, sorted, channel.get_first_name().span))
    }

    /// Returns the declared type of `channel`, unless a statement may assign to that variable or to
    /// an enclosing structure.
    pub fn find_fixed_channel_type(&self, channel: &LValue) -> Option<ChannelTypeId> {
        let mut names = self.model[channel.variable].name.split(['.', '[', ']']);
        let may_change = names.any(|name| self.program.written_names.contains(name));
        self.declared_channel_types.get(&channel.variable).copied().filter(|_| !may_change)
    }

    fn check_field_count(&mut self, channel: &LValue, field_count: usize, span: Span) {
        let Some(format) = self.find_fixed_channel_type(channel) else { return };
        let (name, declared) =
            (&self.model[channel.variable].name, self.model[format].fields.len());
        if field_count != declared {
            let message = format!(
                "`{name}` is declared with {declared} field(s), but this has {field_count}"
            );
            self.warn_if_executed(span, message);
        }
    }
}

fn build_print_step(format: &str, arguments: Vec<Expr>) -> FlowStep {
    FlowStep {
        actions: vec![Action::Print(format.into(), arguments)],
        ..FlowStep::from_kind(StepKind::Print)
    }
}
