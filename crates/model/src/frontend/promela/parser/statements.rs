//! Parses statements and statement sequences.

use super::PromelaParser;
use super::expressions::unescape_string;
use super::inlines::{AssignmentTarget, INLINE_EXPANSION_CAUSE};
use crate::diagnostics::Diagnostic;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::preprocessor::{TokenKind, find_outermost_invocation, format_tokens};
use crate::frontend::promela::syntax::{
    BlockKind, CountedLoop, ExprKind, ExprSyntax, LoopRange, PropositionSyntax, ReceiveArgument,
    ReceiveSyntax, SimpleStatement, SourceText, StatementKind, StatementSyntax, VariablePath,
};
use crate::frontend::reader::TokenReader;
use crate::ir::BinaryOp;

impl PromelaParser<'_, '_> {
    pub fn parse_braced_sequence(&mut self) -> FrontendResult<Vec<StatementSyntax>> {
        self.parse_between_delimiters(["{", "}"], Self::parse_sequence)
    }

    fn is_at_sequence_end(&self) -> bool {
        matches!(self.get_text(), "}" | "::" | "fi" | "od" | "") || self.is_at_top_level_keyword()
    }

    fn is_at_separator(&self) -> bool {
        self.is_at_text(";") || self.is_at_text("->")
    }

    fn parse_sequence(&mut self) -> FrontendResult<Vec<StatementSyntax>> {
        let mut statements = Vec::new();
        while self.try_consume_text(";") {}
        if self.is_at_sequence_end() {
            let error = self.create_unexpected_error("a statement");
            self.diagnostics
                .report_diagnostic(error.with_help("`skip` is the statement that does nothing"));
        }
        while !self.is_at_sequence_end() {
            let start = self.cursor.index;
            match self.parse_step() {
                Ok(statement) => statements.push(statement),
                Err(error) if self.diagnostics.has_aborted() || self.is_at_end() => {
                    return Err(error);
                }
                Err(error) => {
                    self.diagnostics.report_diagnostic(*error);
                    self.skip_statement(start);
                }
            }
            while self.is_at_separator() {
                self.consume_token();
            }
        }
        // Most options have one or two statements, and a large model has many options.
        statements.shrink_to_fit();
        Ok(statements)
    }

    /// Error recovery: skips the invalid statement that began at token index `start`.
    fn skip_statement(&mut self, start: usize) {
        let error_index = std::mem::replace(&mut self.cursor.index, start);
        let mut depth = 0usize;
        while !self.is_at_end() {
            match self.get_text() {
                "{" | "if" | "do" => depth += 1,
                "}" | "fi" | "od" => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.consume_token();
            let new_line = self.get_token().starts_line && self.cursor.index > error_index;
            let ended =
                depth == 0 && (new_line || self.is_at_text(";") || self.is_at_sequence_end());
            if self.cursor.index >= error_index && (ended || self.is_at_top_level_keyword()) {
                return;
            }
        }
    }

    /// Parses a statement with its optional `unless`, up to the next separator.
    fn parse_step(&mut self) -> FrontendResult<StatementSyntax> {
        let start = self.cursor.index;
        let mut statement = self.parse_statement()?;
        if self.is_at_text("unless") {
            let source = SourceText { span: self.consume_token(), text: String::new() };
            let escape = self.parse_with_depth_limit(Self::parse_statement)?.into();
            let kind = StatementKind::Unless { body: statement.into(), escape };
            statement = StatementSyntax { labels: Vec::new(), kind, source };
        }
        let closed = matches!(&*self.get_previous_token().text, "}" | "fi" | "od" | "else")
            || matches!(statement.kind, StatementKind::Block(..) | StatementKind::Loop(_));
        if closed
            || self.is_at_separator()
            || self.is_at_sequence_end()
            || self.get_token().starts_line
        {
            return Ok(statement);
        }
        Err(self.create_separator_error(start))
    }

    /// Returns the error for a missing separator after the statement that began at token index
    /// `start`.
    fn create_separator_error(&mut self, start: usize) -> Box<Diagnostic> {
        let first = &self.cursor.tokens[start];
        let is_single_name = self.cursor.index == start + 1 && Self::is_name(first);
        let message = match self.get_text() {
            "(" if is_single_name => {
                format!("`{}` is not an inline that is defined above", first.text)
            }
            _ if is_single_name && self.is_at_name() => format!("`{}` is not a type", first.text),
            "+=" | "-=" | "*=" | "/=" | "|=" | "&=" => {
                let help = "Promela has no compound assignment; write `x = x + y`";
                return self.create_unexpected_error("`;`").with_help(help).into();
            }
            _ => return self.create_unexpected_error("`;`"),
        };
        let error = Diagnostic::new_error(first.span, message);
        self.cursor.index = start;
        self.add_spelling_suggestion(error)
    }

    fn parse_statement(&mut self) -> FrontendResult<StatementSyntax> {
        let mut labels = Vec::new();
        while self.is_at_name() && self.peek_token(1).has_text(":") && !self.is_at_remote_variable()
        {
            labels.push(self.consume_word());
            self.consume_token();
        }
        let start = self.cursor.index;
        if let Some(label) = labels.last()
            && (self.is_at_sequence_end() || self.is_at_separator())
        {
            let skip = SimpleStatement::Condition(ExprSyntax::new(ExprKind::Number(1), label.span));
            let source = SourceText { span: self.get_span_since(start - 2), text: "skip".into() };
            return Ok(StatementSyntax {
                labels,
                kind: StatementKind::Simple(skip.into()),
                source,
            });
        }
        let kind = self.parse_unlabelled_statement()?;
        let source = match kind {
            StatementKind::Simple(_)
            | StatementKind::Else
            | StatementKind::Goto(_)
            | StatementKind::Break => self.get_source_since(start),
            _ => {
                let span = find_outermost_invocation(self.sources, self.cursor.tokens[start].span);
                SourceText { span, text: String::new() }
            }
        };
        Ok(StatementSyntax { labels, kind, source })
    }

    fn is_at_remote_variable(&self) -> bool {
        self.proctypes.contains(self.get_text()) && Self::is_name(self.peek_token(2))
    }

    fn parse_unlabelled_statement(&mut self) -> FrontendResult<StatementKind> {
        match self.get_text() {
            "if" => self.parse_choice("fi"),
            "do" => self.parse_choice("od"),
            "{" => self.parse_block(BlockKind::Plain),
            "atomic" => self.parse_block(BlockKind::Atomic),
            "d_step" => self.parse_block(BlockKind::DStep),
            "for" | "select" => self.parse_counted_loop(),
            _ if self.is_at_inline_call() => self.parse_inline_call(None),
            _ => self.parse_simple_statement(),
        }
    }

    fn parse_block(&mut self, block: BlockKind) -> FrontendResult<StatementKind> {
        if block != BlockKind::Plain {
            self.consume_token();
        }
        Ok(StatementKind::Block(block, self.parse_braced_sequence()?))
    }

    fn parse_choice(&mut self, terminator: &str) -> FrontendResult<StatementKind> {
        let opening = self.consume_token();
        if !self.is_at_text("::") {
            return Err(self.create_unexpected_error("`::`"));
        }
        let mut options = Vec::new();
        while self.try_consume_text("::") {
            options.push(self.parse_with_depth_limit(Self::parse_sequence)?);
        }
        if let Err(error) = self.expect_closing_text(terminator, opening) {
            if self.is_at_end() {
                return Err(error);
            }
            self.diagnostics.report_diagnostic(*error);
            let _ = self.try_consume_text("fi") || self.try_consume_text("od");
        }
        Ok(StatementKind::Choice { is_loop: terminator == "od", options })
    }

    fn parse_counted_loop(&mut self) -> FrontendResult<StatementKind> {
        let is_for = &*self.consume_word().text == "for";
        let literal =
            self.peek_literal_bounds().filter(|_| !is_for && self.return_targets.is_empty());
        let (variable, range) = self.parse_parenthesised(|parser| {
            let variable = parser.parse_target()?;
            parser.record_written_name(&variable.path);
            if is_for && parser.try_consume_text("in") {
                let AssignmentTarget { path, text } = parser.parse_target()?;
                return Ok((variable, LoopRange::Elements(path, text)));
            }
            parser.expect_text(":")?;
            let first = parser.parse_with_text(Self::parse_expression)?;
            parser.expect_text("..")?;
            Ok((variable, LoopRange::Range(first, parser.parse_with_text(Self::parse_expression)?)))
        })?;
        let range = literal.map_or(range, |(first, last)| LoopRange::Literal(first, last));
        if is_for {
            self.try_consume_text(";");
        }
        let body = is_for.then(|| self.parse_braced_sequence()).transpose()?;
        let counted_loop =
            CountedLoop { variable: variable.path, variable_text: variable.text, range, body };
        Ok(StatementKind::Loop(counted_loop.into()))
    }

    /// Returns the bounds if `(name : digits .. digits)` follows and the name has no underscore.
    fn peek_literal_bounds(&self) -> Option<(i32, i32)> {
        let number = |distance| self.peek_token(distance).text.parse().ok();
        let punctuated = self.peek_token(2).has_text(":")
            && self.peek_token(4).has_text("..")
            && self.peek_token(6).has_text(")");
        (punctuated && !self.peek_token(1).text.contains('_')).then(|| number(3).zip(number(5)))?
    }

    fn parse_target(&mut self) -> FrontendResult<AssignmentTarget> {
        let start = self.cursor.index;
        Ok(AssignmentTarget { path: self.parse_path()?, text: self.get_text_since(start) })
    }

    pub fn parse_with_text(
        &mut self,
        parse: impl FnOnce(&mut Self) -> FrontendResult<ExprSyntax>,
    ) -> FrontendResult<PropositionSyntax> {
        let start = self.cursor.index;
        Ok(PropositionSyntax { expr: parse(self)?, text: self.get_text_since(start) })
    }

    /// Parses a statement that does not start with a block keyword.
    fn parse_simple_statement(&mut self) -> FrontendResult<StatementKind> {
        if self.is_at_mtype_names() {
            return create_error(
                self.get_span(),
                "mtype names must be declared outside any process",
            );
        }
        if self.is_at_declaration() {
            return self.parse_declaration().map(StatementKind::Declaration);
        }
        let keyword = self.consume_word();
        let simple = match &*keyword.text {
            "else" => return Ok(StatementKind::Else),
            "break" => return Ok(StatementKind::Break),
            "goto" => return self.parse_name("a label").map(StatementKind::Goto),
            "xr" | "xs" => return self.parse_list(Self::parse_path).map(StatementKind::Exclusive),
            "assert" => SimpleStatement::Assert(self.parse_expression()?),
            "printf" => self.parse_parenthesised(Self::parse_printf)?,
            "printm" => {
                SimpleStatement::PrintName(self.parse_parenthesised(Self::parse_expression)?)
            }
            "set_priority" => self.parse_parenthesised(Self::parse_set_priority)?,
            "return" => match self.return_targets.last().cloned().flatten() {
                Some(AssignmentTarget { path, text }) => {
                    self.diagnostics.consume_copy_budget(
                        text.len(),
                        keyword.span,
                        INLINE_EXPANSION_CAUSE,
                    )?;
                    SimpleStatement::Assign(path, self.parse_expression()?)
                }
                None => {
                    return create_error(keyword.span, "`return` needs a call such as `x = f()`");
                }
            },
            text => {
                self.cursor.index -= usize::from(!text.is_empty());
                return self.parse_expression_statement();
            }
        };
        Ok(StatementKind::Simple(simple.into()))
    }

    fn parse_printf(&mut self) -> FrontendResult<SimpleStatement> {
        if self.get_token().kind != TokenKind::Text {
            return Err(self.create_unexpected_error("a string"));
        }
        let format = unescape_string(&self.consume_word().text);
        let arguments = if self.try_consume_text(",") {
            self.parse_list(Self::parse_expression)?
        } else {
            Vec::new()
        };
        Ok(SimpleStatement::Print(format, arguments))
    }

    fn parse_set_priority(&mut self) -> FrontendResult<SimpleStatement> {
        self.program.uses_priorities = true;
        let pid = self.parse_expression()?;
        self.expect_text(",")?;
        Ok(SimpleStatement::SetPriority { pid, priority: self.parse_expression()? })
    }

    fn parse_expression_statement(&mut self) -> FrontendResult<StatementKind> {
        let start = self.cursor.index;
        let expr = self.parse_expression()?;
        let continues = match self.get_text() {
            "=" | "++" | "--" | "?" | "??" => true,
            "!" | "!!" => !self.is_at_line_separator(),
            _ => false,
        };
        if !continues {
            return Ok(StatementKind::Simple(SimpleStatement::Condition(expr).into()));
        }
        let ExprKind::Path(path) = *expr.kind else {
            return create_error(
                self.get_span(),
                format!("`{}` needs a variable on its left", self.get_text()),
            );
        };
        if self.try_consume_text("=") {
            self.record_written_name(&path);
            if self.is_at_inline_call() {
                let text = format_tokens(&self.cursor.tokens[start..self.cursor.index - 1]);
                return self.parse_inline_call(Some(AssignmentTarget { path, text }));
            }
            return Ok(StatementKind::Simple(
                SimpleStatement::Assign(path, self.parse_expression()?).into(),
            ));
        }
        Ok(StatementKind::Simple(self.parse_postfix_statement(path)?.into()))
    }

    fn record_written_name(&mut self, target: &VariablePath) {
        self.program
            .written_names
            .extend(target.segments.last().map(|last| last.name.text.clone()));
    }

    /// Parses an increment, a decrement, a send or a receive of `path`.
    fn parse_postfix_statement(&mut self, path: VariablePath) -> FrontendResult<SimpleStatement> {
        let operator = self.consume_word();
        let (span, doubled) = (operator.span, operator.text.len() == 2);
        Ok(match &*operator.text {
            "!" | "!!" => {
                let mut values = self.parse_list(Self::parse_expression)?;
                if self.is_at_text("(") && !self.is_at_line_separator() {
                    values.extend(
                        self.parse_parenthesised(|parser| {
                            parser.parse_list(Self::parse_expression)
                        })?,
                    );
                }
                SimpleStatement::Send { channel: path, values, sorted: doubled }
            }
            "?" | "??" => {
                let opening = self.is_at_text("<").then(|| self.consume_token());
                let arguments = self.parse_receive_arguments()?;
                for argument in &arguments {
                    if let ReceiveArgument::Named(target) = argument {
                        self.record_written_name(target);
                    }
                }
                let keep = opening
                    .map(|opening| self.expect_closing_text(">", opening))
                    .transpose()?
                    .is_some();
                let receive = ReceiveSyntax { channel: path, arguments, anywhere: doubled };
                SimpleStatement::Receive { receive, keep }
            }
            sign => {
                self.record_written_name(&path);
                let operator = if sign == "++" { BinaryOp::Add } else { BinaryOp::Subtract };
                let old = ExprSyntax::new(ExprKind::Path(path.clone()), path.get_first_name().span);
                let increment = ExprSyntax::new(ExprKind::Number(1), span);
                SimpleStatement::Assign(
                    path,
                    self.create_node(ExprKind::Binary(operator, old, increment), span)?,
                )
            }
        })
    }
}
