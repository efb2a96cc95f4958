//! The second pass: each process's assertions and transitions.
//!
//! While any process is in a committed state, only such processes move. A global variable counts
//! them. Its value is a function of the locations, so it adds no states, and each guard stays
//! small.

use foldhash::HashMap;

use super::expressions::build_implication;
use super::{DveContext, DveParser, DveSymbol};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::reader::{Identifier, TokenReader};
use crate::ir::{
    Action, BinaryOp, Edge, Expr, Invariant, LValue, LocationId, MessagePattern, ProcessTypeId,
    ScalarType, Statement, StatementId, Transfer, UnaryOp, Variable, VariableId,
};

/// The state of the second pass, shared by all transitions.
struct TransitionContext {
    /// The variable that counts the processes in a committed state, if the model has such states.
    committed_counter: Option<VariableId>,
    /// The first use of each untyped channel, which determines its field count.
    first_uses: HashMap<usize, Span>,
}

impl DveParser<'_> {
    pub fn parse_process_bodies(&mut self) {
        let mut context = TransitionContext {
            committed_counter: self.add_committed_counter(),
            first_uses: HashMap::default(),
        };
        for process_type in (0..self.processes.len()).map(ProcessTypeId) {
            if !self.diagnostics.has_aborted() {
                self.cursor.index = self.processes[process_type.0].body_start;
                let result = self.parse_body(process_type, &mut context);
                self.diagnostics.check_result(result);
            }
        }
    }

    fn add_committed_counter(&mut self) -> Option<VariableId> {
        self.processes.iter().find(|process| process.committed.contains(&true))?;
        let counter = VariableId(self.model.variables.len());
        let (name, scalar) = ("_committed".into(), ScalarType::BYTE);
        self.model.variables.push(Variable {
            name,
            scalar_type: scalar,
            dimensions: Vec::new(),
            owner: None,
            is_transient: false,
        });
        let starts = self.processes.iter().zip(&self.model.process_types);
        let count = starts
            .filter(|(process, process_type)| process.committed[process_type.start.0])
            .count();
        self.model
            .setup
            .insert(0, Action::Assign(LValue::from_scalar(counter), Expr::Constant(count as i32)));
        Some(counter)
    }

    fn parse_body(
        &mut self,
        process_type: ProcessTypeId,
        context: &mut TransitionContext,
    ) -> FrontendResult<()> {
        if self.is_claim(process_type)
            && (self.is_at_text("assert")
                || self.processes[process_type.0].committed.contains(&true))
        {
            return create_error(
                self.get_span(),
                "the property process cannot have assertions or committed states",
            );
        }
        if self.try_consume_text("assert") {
            self.context = DveContext::RemoteProcess(process_type);
            self.parse_list(|parser| parser.parse_assertion(process_type))?;
            self.expect_text(";")?;
        }
        self.context = DveContext::Process(process_type);
        if self.try_consume_text("trans") {
            self.parse_transitions(process_type, context)?;
        } else if !self.is_at_text("}") {
            return Err(self.create_keyword_error("`assert`, `trans` or `}`"));
        }
        self.expect_text("}")?;
        if !self.is_at_declaration() {
            return Err(self.create_keyword_error("a process or `system`"));
        }
        Ok(())
    }

    fn is_claim(&self, process_type: ProcessTypeId) -> bool {
        self.pids[process_type.0].is_none()
    }

    fn add_statement_since(&mut self, start: usize, implicit: bool) -> StatementId {
        let span =
            Span { end: self.get_previous_token().span.end, ..self.cursor.tokens[start].span };
        self.model.statements.push(Statement {
            span,
            text: self.get_text_since(start),
            is_implicit: implicit,
        });
        StatementId(self.model.statements.len() - 1)
    }

    fn parse_assertion(&mut self, process_type: ProcessTypeId) -> FrontendResult<()> {
        let start = self.cursor.index;
        let state_name = Identifier { text: self.get_token().text.clone(), span: self.get_span() };
        let premise = self.parse_state_test(process_type, &state_name)?;
        self.expect_text(":")?;
        let condition = build_implication(premise, self.parse_expression()?);
        let statement = self.add_statement_since(start, true);
        self.model.invariants.push(Invariant { condition, statement });
        Ok(())
    }

    fn parse_transitions(
        &mut self,
        process_type: ProcessTypeId,
        context: &mut TransitionContext,
    ) -> FrontendResult<()> {
        let mut source = None;
        loop {
            let start = self.cursor.index;
            let result = self.parse_transition(process_type, &mut source, context);
            if self.diagnostics.check_result(result).is_none() {
                self.cursor.index =
                    self.cursor.index.max(start + 1).min(self.cursor.tokens.len() - 1);
                self.skip_tokens_until(|parser| {
                    parser.is_at_process_end() || parser.is_at_transition()
                });
                if self.is_at_process_end() || self.diagnostics.has_aborted() {
                    // An error is already reported, so further errors in this process are
                    // suppressed.
                    self.cursor.index -= usize::from(self.get_previous_token().has_text("}"));
                    return Ok(());
                }
            } else if !self.try_consume_text(",") && !self.is_at_transition() {
                return if self.try_consume_text(";") || self.is_at_text("}") {
                    Ok(())
                } else {
                    Err(self.create_unexpected_error("`,` or `;`"))
                };
            }
        }
    }

    fn is_at_transition(&self) -> bool {
        self.is_at_name() && self.peek_token(1).has_text("->") && self.peek_token(3).has_text("{")
    }

    /// Parses a transition of `process_type`. Its source state defaults to `last_source`, which is
    /// updated.
    fn parse_transition(
        &mut self,
        process_type: ProcessTypeId,
        last_source: &mut Option<LocationId>,
        context: &mut TransitionContext,
    ) -> FrontendResult<()> {
        let start = self.cursor.index;
        let source = match *last_source {
            Some(source) if self.is_at_text("->") => source,
            _ => *last_source.insert(self.parse_state(process_type)?),
        };
        if self.is_at_text("=") && self.peek_token(1).has_text(">") {
            return create_error(self.get_span(), "probabilistic transitions are not supported");
        }
        self.expect_text("->")?;
        let target = self.parse_state(process_type)?;
        self.expect_text("{")?;
        let mut guard = self.parse_clause("guard", Self::parse_expression)?.unwrap_or(Expr::TRUE);
        let mut actions = Vec::new();
        let transfer = self.parse_clause("sync", |parser| {
            parser.parse_sync(process_type, &mut actions, context)
        })?;
        let effects = self.parse_clause("effect", |parser| {
            parser.parse_list(|parser| parser.parse_effect(process_type))
        })?;
        actions.extend(effects.into_iter().flatten());
        if !self.try_consume_text("}") {
            return Err(
                self.create_keyword_error("`guard`, `sync` and `effect` in this order, then `}`")
            );
        }

        if let Some(counter) = context.committed_counter.filter(|_| !self.is_claim(process_type)) {
            let count = || Expr::Load(LValue::from_scalar(counter));
            let [before, after] =
                [source, target].map(|state| self.processes[process_type.0].committed[state.0]);
            if !before {
                guard = Expr::build_binary(
                    BinaryOp::And,
                    Expr::build_unary(UnaryOp::Not, count()),
                    guard,
                );
            }
            if before != after {
                let changed = Expr::build_binary(
                    BinaryOp::Add,
                    count(),
                    Expr::Constant(if after { 1 } else { -1 }),
                );
                actions.push(Action::Assign(LValue::from_scalar(counter), changed));
            }
        }
        let statement = self.add_statement_since(start, false);
        let edge = Edge {
            yields_to: Vec::new(),
            guard,
            transfer,
            choices: Vec::new(),
            actions,
            target,
            is_atomic: false,
            statement,
        };
        self.model[process_type][source].edges.push(edge);
        Ok(())
    }

    fn parse_clause<T>(
        &mut self,
        keyword: &str,
        parse: impl FnOnce(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<Option<T>> {
        if !self.try_consume_text(keyword) {
            return Ok(None);
        }
        let parsed = parse(self)?;
        self.expect_text(";")?;
        Ok(Some(parsed))
    }

    fn parse_effect(&mut self, process_type: ProcessTypeId) -> FrontendResult<Action> {
        let lvalue = self.parse_lvalue(process_type)?;
        self.expect_text("=")?;
        Ok(Action::Assign(lvalue, self.parse_expression()?))
    }

    fn parse_lvalue(&mut self, process_type: ProcessTypeId) -> FrontendResult<LValue> {
        let name = self.parse_name("a variable")?;
        let DveSymbol::Variable(variable) = self.resolve_symbol(&name)? else {
            return create_error(
                name.span,
                format!("`{}` cannot be assigned: it is not a variable", name.text),
            );
        };
        if self.is_claim(process_type)
            && !self.processes[process_type.0].locals.names.contains_key(&name.text)
        {
            return create_error(
                name.span,
                "the property process can change only its own variables",
            );
        }
        Ok(self.parse_element(variable, &name)?.0)
    }

    fn parse_sync(
        &mut self,
        process_type: ProcessTypeId,
        actions: &mut Vec<Action>,
        context: &mut TransitionContext,
    ) -> FrontendResult<Transfer> {
        let name = self.parse_name("a channel")?;
        let DveSymbol::Channel(index) = self.resolve_symbol(&name)? else {
            return create_error(name.span, format!("`{}` is not a channel", name.text));
        };
        if self.is_claim(process_type) {
            return create_error(name.span, "the property process cannot use a channel");
        }
        let channel = Expr::GlobalChannel(index);
        if self.try_consume_text("!") {
            let values = self.parse_message(Self::parse_expression)?;
            self.check_fields(&name, index, values.len(), context)?;
            Ok(Transfer::Send { channel, values, sorted: false })
        } else if self.try_consume_text("?") {
            let lvalues = self.parse_message(|parser| parser.parse_lvalue(process_type))?;
            self.check_fields(&name, index, lvalues.len(), context)?;
            let pattern =
                MessagePattern { fields: vec![None; lvalues.len()], is_random_receive: false };
            actions.extend(
                lvalues
                    .into_iter()
                    .zip(0..)
                    .map(|(lvalue, field)| Action::Assign(lvalue, Expr::Field(field))),
            );
            Ok(Transfer::Receive { channel, pattern, keep: false })
        } else {
            Err(self.create_unexpected_error("`!` or `?`"))
        }
    }

    /// Parses the fields of a message with `parse_item`: none, one, or several in braces.
    fn parse_message<T>(
        &mut self,
        mut parse_item: impl FnMut(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<Vec<T>> {
        match self.get_text() {
            ";" => Ok(Vec::new()),
            "{" => {
                self.parse_between_delimiters(["{", "}"], |parser| parser.parse_list(parse_item))
            }
            _ => Ok(vec![parse_item(self)?]),
        }
    }

    fn check_fields(
        &mut self,
        name: &Identifier,
        channel: usize,
        field_count: usize,
        context: &mut TransitionContext,
    ) -> FrontendResult<()> {
        let channel_type = self.model.channels[channel].channel_type;
        let fields = &mut self.model[channel_type].fields;
        if fields.is_empty() && !context.first_uses.contains_key(&channel) {
            context.first_uses.insert(channel, name.span);
            fields.resize(field_count, ScalarType::INT);
        }
        let expected = fields.len();
        if field_count == expected {
            return Ok(());
        }
        let plural = if expected == 1 { "" } else { "s" };
        let message = format!("`{}` has {expected} field{plural}, not {field_count}", name.text);
        let defining_span =
            context.first_uses.get(&channel).unwrap_or(&self.globals.names[&name.text].1);
        Err(Diagnostic::new_error(name.span, message)
            .with_related(*defining_span, "the field count is determined here")
            .into())
    }
}
