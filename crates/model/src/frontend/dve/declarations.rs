//! The first pass: variables, channels, processes with their states, and the `system` line.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::HashMap;

use super::{DveContext, DveParser, DveProcess, DveScope, DveSymbol};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::MAX_CELLS;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::reader::{Identifier, TokenReader};
use crate::ir::{
    Action, ChannelDeclaration, ChannelType, ChannelTypeId, Expr, LValue, Location, LocationId,
    MAX_PROCESSES, ProcessType, ProcessTypeId, ScalarType, Variable, VariableId,
};

impl DveParser<'_> {
    pub fn parse_declarations(&mut self) {
        while !self.is_at_end() && !self.is_at_text("system") && !self.diagnostics.has_aborted() {
            let start = self.cursor.index;
            let in_process = self.is_at_text("process");
            let result = match self.get_text() {
                "process" => self.parse_process(),
                "channel" => self.parse_channels(),
                _ if self.is_at_variables() => self.parse_variables(),
                _ => Err(self.create_keyword_error("a declaration, a process or `system`")),
            };
            self.context = DveContext::Global;
            if self.diagnostics.check_result(result).is_none() {
                self.cursor.index = self.cursor.index.max(start + 1);
                self.skip_tokens_until(if in_process {
                    Self::is_at_process_end
                } else {
                    Self::is_at_declaration
                });
            }
        }
        let result = self.parse_system();
        self.diagnostics.check_result(result);
    }

    pub fn create_keyword_error(&self, expected: &str) -> Box<Diagnostic> {
        let keywords = Self::KEYWORDS.iter().copied().filter(|_| self.is_at_name());
        self.create_unexpected_error(expected).with_suggestion(self.get_text(), keywords).into()
    }

    fn is_at_variables(&self) -> bool {
        matches!(self.get_text(), "const" | "byte" | "int")
    }

    /// Returns whether the token at the cursor cannot occur inside a process.
    pub fn is_at_process_end(&self) -> bool {
        self.is_at_text("process") || self.is_at_text("system") || self.is_at_end()
    }

    pub fn is_at_declaration(&self) -> bool {
        self.is_at_process_end() || self.is_at_variables() || self.is_at_text("channel")
    }

    fn get_scope_mut(&mut self) -> &mut DveScope {
        match self.context {
            DveContext::Process(process_type) => &mut self.processes[process_type.0].locals,
            _ => &mut self.globals,
        }
    }

    fn reserve_cells(&mut self, cells: usize, span: Span) -> FrontendResult<()> {
        let total_cells = self.get_scope_mut().cell_count.saturating_add(cells);
        if total_cells > MAX_CELLS {
            return create_error(
                span,
                format!(
                    "the globals, or one process, can have at most {MAX_CELLS} values, not {total_cells}"
                ),
            );
        }
        self.get_scope_mut().cell_count = total_cells;
        Ok(())
    }

    fn parse_scalar_type(&mut self) -> FrontendResult<ScalarType> {
        match self.get_text() {
            "byte" => Ok(ScalarType::BYTE),
            "int" => Ok(ScalarType::SHORT),
            _ => Err(self.create_keyword_error("`byte` or `int`")),
        }
        .inspect(|_| _ = self.consume_token())
    }

    fn parse_constant_value(&mut self) -> FrontendResult<i32> {
        let span = self.get_span();
        match self.parse_expression()? {
            Expr::Constant(value) => Ok(value),
            _ => create_error(span, "this must be a constant, and not divide by zero"),
        }
    }

    /// Parses an optional size in square brackets, which must be at least `min_size`.
    fn parse_size(&mut self, min_size: usize) -> FrontendResult<Option<usize>> {
        if !self.is_at_text("[") {
            return Ok(None);
        }
        let span = self.peek_token(1).span;
        let value = self.parse_between_delimiters(["[", "]"], Self::parse_constant_value)?;
        match usize::try_from(value) {
            Ok(size) if size >= min_size => Ok(Some(size)),
            _ => create_error(span, format!("this size must be at least {min_size}, not {value}")),
        }
    }

    fn parse_variables(&mut self) -> FrontendResult<()> {
        let is_constant = self.try_consume_text("const");
        let scalar = self.parse_scalar_type()?;
        self.parse_list(|parser| parser.parse_variable(scalar, is_constant))?;
        self.expect_text(";").map(drop)
    }

    fn parse_variable(&mut self, scalar: ScalarType, is_constant: bool) -> FrontendResult<()> {
        let name = self.parse_name("the name of a variable")?;
        let length = self.parse_size(1)?;
        let value = |parser: &mut Self| match is_constant {
            true => Ok(Expr::Constant(scalar.truncate_value(parser.parse_constant_value()?))),
            false => parser.parse_expression(),
        };
        let mut values = match length {
            _ if !self.try_consume_text("=") => Vec::new(),
            Some(_) => {
                self.parse_between_delimiters(["{", "}"], |parser| parser.parse_list(value))?
            }
            None => vec![value(self)?],
        };
        values.truncate(length.unwrap_or(1));
        let constants: Rc<[i32]> =
            values.iter().filter_map(super::expressions::get_constant_value).collect();
        if is_constant && length.is_none() {
            let value = constants.first().copied().unwrap_or(0);
            return declare_name(
                &mut self.get_scope_mut().names,
                &name,
                DveSymbol::Constant(value),
            );
        }

        self.reserve_cells(length.unwrap_or(1), name.span)?;
        let owner = if let DveContext::Process(process_type) = self.context {
            Some(process_type)
        } else {
            None
        };
        let variable = VariableId(self.model.variables.len());
        let dimensions = length.into_iter().collect();
        self.model.variables.push(Variable {
            name: name.text.to_string(),
            scalar_type: scalar,
            dimensions,
            owner,
            is_transient: false,
        });
        let setup = match owner {
            Some(process_type) => &mut self.model[process_type].setup,
            None => &mut self.model.setup,
        };
        for (index, value) in (0..).zip(values).filter(|(_, value)| *value != Expr::Constant(0)) {
            let indices = length.map(|_| Expr::Constant(index)).into_iter().collect();
            setup.push(Action::Assign(LValue { variable, indices, process: None }, value));
        }
        let symbol = if is_constant {
            DveSymbol::ConstantArray(constants, variable)
        } else {
            DveSymbol::Variable(variable)
        };
        declare_name(&mut self.get_scope_mut().names, &name, symbol)
    }

    fn parse_channels(&mut self) -> FrontendResult<()> {
        self.consume_token();
        let is_typed = self.is_at_text("{");
        let fields = if is_typed {
            self.parse_between_delimiters(["{", "}"], |parser| {
                parser.parse_list(Self::parse_scalar_type)
            })?
        } else {
            Vec::new()
        };
        self.parse_list(|parser| {
            let name = parser.parse_name("the name of a channel")?;
            let capacity = parser.parse_size(0)?.unwrap_or(0);
            if capacity > 0 && !is_typed {
                return create_error(
                    name.span,
                    "a buffered channel needs types, as in `channel {byte} c[2];`",
                );
            }
            parser.reserve_cells(capacity.max(1).saturating_mul(fields.len()), name.span)?;
            let format = ChannelTypeId(parser.model.channel_types.len());
            parser.model.channel_types.push(ChannelType { capacity, fields: fields.clone() });
            parser
                .model
                .channels
                .push(ChannelDeclaration { name: name.text.to_string(), channel_type: format });
            declare_name(
                &mut parser.globals.names,
                &name,
                DveSymbol::Channel(parser.model.channels.len() - 1),
            )
        })?;
        self.expect_text(";").map(drop)
    }

    fn parse_process(&mut self) -> FrontendResult<()> {
        self.consume_token();
        let name = self.parse_name("the name of a process")?;
        let process_type = ProcessTypeId(self.processes.len());
        declare_name(&mut self.globals.names, &name, DveSymbol::Process(process_type))?;
        self.processes.push(DveProcess::default());
        self.model.process_types.push(ProcessType::with_name(&name.text));
        self.context = DveContext::Process(process_type);
        self.expect_text("{")?;
        while self.is_at_variables() {
            self.parse_variables()?;
        }
        self.parse_states(process_type)?;
        self.processes[process_type.0].body_start = self.cursor.index;
        self.skip_tokens_until(|parser| {
            parser.get_previous_token().has_text("}") && parser.is_at_declaration()
                || parser.is_at_process_end()
        });
        Ok(())
    }

    fn parse_states(&mut self, process_type: ProcessTypeId) -> FrontendResult<()> {
        if !self.try_consume_text("state") {
            return Err(self.create_keyword_error("a variable or `state`"));
        }
        let names = self.parse_list(|parser| parser.parse_name("the name of a state"))?;
        self.expect_text(";")?;
        for (index, name) in names.iter().enumerate() {
            declare_name(&mut self.processes[process_type.0].states, name, LocationId(index))?;
            self.model[process_type]
                .locations
                .push(Location { number: index as i32, ..Location::default() });
        }
        self.processes[process_type.0].committed = vec![false; names.len()];
        let mut start = None;
        loop {
            if start.is_none() && self.try_consume_text("init") {
                start = Some(self.parse_state(process_type)?);
            } else if self.try_consume_text("commit") {
                for state in self.parse_list(|parser| parser.parse_state(process_type))? {
                    self.processes[process_type.0].committed[state.0] = true;
                }
            } else if self.try_consume_text("accept") {
                self.parse_accepting_states(process_type)?;
            } else {
                self.model[process_type].start =
                    start.ok_or_else(|| self.create_keyword_error("`init`"))?;
                return Ok(());
            }
            self.expect_text(";")?;
        }
    }

    fn parse_accepting_states(&mut self, process_type: ProcessTypeId) -> FrontendResult<()> {
        if !self.processes[process_type.0].states.contains_key(self.get_text()) {
            if ["genbuchi", "muller", "rabin", "streett"].contains(&self.get_text()) {
                return create_error(self.get_span(), "only Büchi acceptance is supported");
            }
            self.try_consume_text("buchi");
        }
        for state in self.parse_list(|parser| parser.parse_state(process_type))? {
            self.model[process_type][state].accept = true;
        }
        Ok(())
    }

    fn parse_system(&mut self) -> FrontendResult<()> {
        if !self.try_consume_text("system") {
            return Err(self.create_unexpected_error("`system async;`"));
        }
        if self.is_at_text("sync") {
            return create_error(
                self.get_span(),
                "synchronous systems are not supported, only `system async`",
            );
        }
        self.expect_text("async")?;
        if self.try_consume_text("property") {
            let name = self.parse_name("the name of the property process")?;
            match self.resolve_symbol(&name)? {
                DveSymbol::Process(process_type) => self.convert_to_claim(process_type),
                _ => return create_error(name.span, format!("`{}` is not a process", name.text)),
            }
        }
        let end = self.expect_text(";")?;
        if !self.is_at_end() {
            return Err(self.create_unexpected_error("the end of the model"));
        }
        if !(1..=MAX_PROCESSES).contains(&(self.processes.len() - self.model.claims.len())) {
            return create_error(
                end,
                format!("a system needs from 1 to {MAX_PROCESSES} processes"),
            );
        }
        let mut next_pid = 0..;
        for process_type in (0..self.processes.len()).map(ProcessTypeId) {
            let is_system_process = !self.model.claims.contains(&process_type);
            self.pids.push(if is_system_process { next_pid.next() } else { None });
            self.model
                .setup
                .extend(is_system_process.then(|| Action::Spawn(process_type, Vec::new())));
        }
        Ok(())
    }

    /// Makes `process_type` the claim. A claim has no locals, so its variables become globals.
    fn convert_to_claim(&mut self, process_type: ProcessTypeId) {
        let model = &mut self.model;
        model.claims.push(process_type);
        model.setup.append(&mut model.process_types[process_type.0].setup);
        for variable in
            model.variables.iter_mut().filter(|variable| variable.owner == Some(process_type))
        {
            variable.owner = None;
        }
    }
}

fn declare_name<T>(
    names: &mut HashMap<Rc<str>, (T, Span)>,
    name: &Identifier,
    symbol: T,
) -> FrontendResult<()> {
    match names.entry(name.text.clone()) {
        Entry::Occupied(existing_entry) => {
            let error =
                Diagnostic::new_error(name.span, format!("`{}` is declared twice", name.text));
            Err(error.with_related(existing_entry.get().1, "first here").into())
        }
        Entry::Vacant(vacant_entry) => {
            vacant_entry.insert((symbol, name.span));
            Ok(())
        }
    }
}
