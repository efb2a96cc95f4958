//! Desugars `for` and `select` to the same assignments and choices as SPIN.

use super::PromelaLowering;
use super::expressions::LoweredReceive;
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::FrontendResult;
use crate::frontend::promela::flow::{FlowStep, Fragment, StepKind};
use crate::frontend::promela::syntax::{CountedLoop, LoopRange, SourceText, VariablePath};
use crate::ir::{Action, BinaryOp, Expr, LValue, MessagePattern, ScalarType};

/// The maximum difference between literal bounds for which a `select` is a single step.
const MAX_SELECT_RANGE: i32 = 32;

/// A loop variable or bound, with its source text.
type WithText<T> = (T, String);

impl PromelaLowering<'_, '_> {
    /// Lowers `counted_loop`. Returns a choice of assignments, or the initial assignment and the
    /// loop.
    pub fn lower_counted_loop(
        &mut self,
        counted_loop: &CountedLoop,
        span: Span,
    ) -> FrontendResult<Vec<Fragment>> {
        let constant = |value: i32| (Expr::Constant(value), value.to_string());
        let (first, last) = match &counted_loop.range {
            LoopRange::Range(first, last) => (
                (self.lower_expression(&first.expr)?, first.text.clone()),
                (self.lower_expression(&last.expr)?, last.text.clone()),
            ),
            LoopRange::Literal(first, last) => (constant(*first), constant(*last)),
            LoopRange::Elements(path, text) => match self.resolve_reference(path)?.shape.length {
                Some(length) => (constant(0), constant(length as i32 - 1)),
                None => return self.lower_channel_loop(counted_loop, path, text, span),
            },
        };
        let variable =
            (self.resolve_lvalue(&counted_loop.variable)?, counted_loop.variable_text.clone());
        let mut is_empty = false;
        if let (Expr::Constant(first), Expr::Constant(last)) = (&first.0, &last.0) {
            is_empty = first > last;
            if is_empty && counted_loop.body.is_none() {
                let message = format!("the range {first} .. {last} of this `select` is empty");
                self.report_if_executed(Diagnostic::new_error(span, message));
            } else if matches!(counted_loop.range, LoopRange::Literal(..))
                && last - first <= MAX_SELECT_RANGE
            {
                let options = (*first..=*last)
                    .map(|value| self.add_assignment(&variable, constant(value), span));
                let options = options.collect();
                return Ok(vec![self.close_choice(false, options, span)?]);
            }
        }
        let test = if counted_loop.body.is_some() {
            (BinaryOp::LessOrEqual, "<=")
        } else {
            (BinaryOp::Less, "<")
        };
        let start = self.add_assignment(&variable, first, span);
        let guard = self.add_comparison(&variable, test, last, span);
        let lower_loop =
            |this: &mut Self| this.build_loop(counted_loop, &variable, vec![guard], span);
        Ok(vec![start, self.lower_conditional_code(is_empty, lower_loop)?])
    }

    /// Lowers a `for` over the channel `path`. Each iteration receives the first message and sends
    /// it again.
    fn lower_channel_loop(
        &mut self,
        counted_loop: &CountedLoop,
        path: &VariablePath,
        text: &str,
        span: Span,
    ) -> FrontendResult<Vec<Fragment>> {
        let channel = self.resolve_channel(path).map_err(|error| {
            Box::new(error.with_help("`for (… in …)` iterates over an array or a channel"))
        })?;
        let lvalues = self.resolve_lvalues(&counted_loop.variable)?;
        let capacity = self.find_fixed_channel_type(&channel).map(|id| self.model[id].capacity);
        let scalar = if capacity.is_some_and(|slots| slots <= u8::MAX.into()) {
            ScalarType::BYTE
        } else {
            ScalarType::INT
        };
        let block = self.body.labels.current;
        let existing_counter = self.body.counters.get(&block).copied();
        let counter =
            existing_counter.unwrap_or_else(|| self.add_internal_variable("_for", scalar));
        self.body.counters.insert(block, counter);
        self.model[counter].scalar_type =
            if scalar == ScalarType::INT { scalar } else { self.model[counter].scalar_type };

        let counter = (LValue::from_scalar(counter), "_for".to_string());
        let start = self.add_assignment(&counter, (Expr::Constant(0), "0".into()), span);
        let length = (Expr::Length(Expr::Load(channel.clone()).into()), format!("len({text})"));
        let guard = self.add_comparison(&counter, (BinaryOp::Less, "<"), length, span);
        self.require_process("a loop over a channel", span)?;
        let pattern =
            MessagePattern { fields: vec![None; lvalues.len()], is_random_receive: false };
        let targets = lvalues.iter().cloned().zip(0..).collect();
        let receive = self.build_receive_step(
            LoweredReceive { channel: channel.clone(), pattern, targets },
            false,
            span,
        );
        let send = self.build_send_step(
            channel,
            lvalues.into_iter().map(Expr::Load).collect(),
            false,
            span,
        );
        let mut head = vec![guard];
        for (step, operator) in [(receive, '?'), (send, '!')] {
            head.push(self.add_implicit_step(
                step,
                format!("{text}{operator}{}", counted_loop.variable_text),
                span,
            ));
        }
        Ok(vec![start, self.build_loop(counted_loop, &counter, head, span)?])
    }

    /// Returns the loop `do :: head; body; variable++ :: else -> break od`. A `select` has no
    /// `else`.
    fn build_loop(
        &mut self,
        counted_loop: &CountedLoop,
        variable: &WithText<LValue>,
        head: Vec<Fragment>,
        span: Span,
    ) -> FrontendResult<Fragment> {
        self.body.loops.push(Vec::new());
        let mut iteration = head;
        let body =
            self.lower_scoped_sequence(counted_loop.body.as_deref().unwrap_or_default(), false)?;
        iteration.extend(body.into_iter().map(|(fragment, _)| fragment));
        let next =
            Expr::build_binary(BinaryOp::Add, Expr::Load(variable.0.clone()), Expr::Constant(1));
        iteration.push(self.add_assignment(variable, (next, format!("{} + 1", variable.1)), span));

        let mut exit = Vec::new();
        if counted_loop.body.is_some() {
            exit.push(self.add_implicit_step(
                FlowStep::from_kind(StepKind::Else),
                "else".into(),
                span,
            ));
        }
        exit.push(self.add_jump(None, SourceText { span, text: "break".into() })?);
        let mut options = [exit, iteration].map(|option| self.body.graph.link_sequence(&option));
        // The order is observable in a `d_step`, which takes the first executable option.
        if matches!(counted_loop.range, LoopRange::Literal(..)) {
            options.reverse();
        }
        self.close_choice(true, options.into(), span)
    }

    fn add_assignment(
        &mut self,
        variable: &WithText<LValue>,
        value: WithText<Expr>,
        span: Span,
    ) -> Fragment {
        let step = FlowStep::from_actions(vec![Action::Assign(variable.0.clone(), value.0)]);
        self.add_implicit_step(step, format!("{} = {}", variable.1, value.1), span)
    }

    fn add_comparison(
        &mut self,
        variable: &WithText<LValue>,
        test: (BinaryOp, &str),
        bound: WithText<Expr>,
        span: Span,
    ) -> Fragment {
        let step = FlowStep::from_guard(Expr::build_binary(
            test.0,
            Expr::Load(variable.0.clone()),
            bound.0,
        ));
        self.add_implicit_step(step, format!("{} {} {}", variable.1, test.1, bound.1), span)
    }

    fn add_implicit_step(&mut self, step: FlowStep, text: String, span: Span) -> Fragment {
        let origin = self.add_statement(SourceText { span, text }, true);
        self.body.graph.add_step(step, origin)
    }
}
