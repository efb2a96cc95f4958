//! Parses expressions, with C's precedence, and the arguments of a receive.

use super::PromelaParser;
use crate::diagnostics::Span;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::operator;
use crate::frontend::preprocessor::TokenKind;
use crate::frontend::promela::syntax::{
    ChannelQuery, ExprKind, ExprSyntax, PathSegment, ProcessQuery, ReceiveArgument, ReceiveSyntax,
    VariablePath,
};
use crate::frontend::reader::TokenReader;

/// Returns the contents of the string literal `quoted`, with its escapes replaced.
pub fn unescape_string(quoted: &str) -> String {
    let mut inner = quoted.chars();
    inner.next();
    inner.next_back();
    let mut text = String::new();
    while let Some(character) = inner.next() {
        text.push(match (character == '\\').then(|| inner.next()).flatten() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('f') => '\x0c',
            escaped => escaped.unwrap_or(character),
        });
    }
    text
}

impl PromelaParser<'_, '_> {
    pub fn parse_expression(&mut self) -> FrontendResult<ExprSyntax> {
        self.parse_binary_expression(1)
    }

    /// Parses an expression whose operators have at least the precedence `min_precedence`.
    pub fn parse_binary_expression(&mut self, min_precedence: u8) -> FrontendResult<ExprSyntax> {
        let mut left = self.parse_operand()?;
        while let Some((operator, precedence)) = operator::parse_binary_operator(self.get_text())
            && precedence >= min_precedence
            && !(self.is_at_text("-") && self.is_at_line_separator())
        {
            let span = self.consume_token();
            let right = self.parse_binary_expression(precedence + 1)?;
            left = self.create_node(ExprKind::Binary(operator, left, right), span)?;
        }
        Ok(left)
    }

    pub fn create_node(&mut self, kind: ExprKind, span: Span) -> FrontendResult<ExprSyntax> {
        let expr = ExprSyntax::new(kind, span);
        self.check_depth(expr.height - 1)?;
        Ok(expr)
    }

    /// Parses an expression with no binary operator outside brackets.
    pub fn parse_operand(&mut self) -> FrontendResult<ExprSyntax> {
        let span = self.get_span();
        if let Some(operators) = operator::parse_prefix_operators(self.get_text()) {
            self.consume_token();
            let operand = self.parse_with_depth_limit(Self::parse_operand)?;
            return operators.iter().try_fold(operand, |operand, &operator| {
                self.create_node(ExprKind::Unary(operator, operand), span)
            });
        }
        if self.is_at_text("(") {
            return self.parse_parenthesised(Self::parse_conditional);
        }
        let kind =
            if self.is_at_name() { self.parse_named_operand()? } else { self.parse_built_in()? };
        self.create_node(kind, span)
    }

    /// Parses the contents of parentheses: an expression or a conditional expression.
    fn parse_conditional(&mut self) -> FrontendResult<ExprSyntax> {
        let condition = self.parse_expression()?;
        if !self.is_at_text("->") {
            return Ok(condition);
        }
        let span = self.consume_token();
        let then = self.parse_expression()?;
        self.expect_text(":")?;
        let otherwise = self.parse_expression()?;
        self.create_node(ExprKind::Conditional(condition, then, otherwise), span)
    }

    fn parse_built_in(&mut self) -> FrontendResult<ExprKind> {
        let kind = match self.get_text() {
            "len" => return self.parse_channel_query(ChannelQuery::Length),
            "empty" => return self.parse_channel_query(ChannelQuery::Empty),
            "nempty" => return self.parse_channel_query(ChannelQuery::NotEmpty),
            "full" => return self.parse_channel_query(ChannelQuery::Full),
            "nfull" => return self.parse_channel_query(ChannelQuery::NotFull),
            "enabled" => return self.parse_process_query(ProcessQuery::Enabled),
            "pc_value" => return self.parse_process_query(ProcessQuery::Position),
            "get_priority" => return self.parse_process_query(ProcessQuery::Priority),
            "run" => return self.parse_run(),
            "timeout" => ExprKind::Timeout,
            "np_" => ExprKind::NonProgress,
            _ => ExprKind::Number(self.get_literal_value()?),
        };
        self.consume_token();
        Ok(kind)
    }

    /// Returns the value of the literal at the cursor.
    fn get_literal_value(&self) -> FrontendResult<i32> {
        match (self.get_token().kind, self.get_text()) {
            (_, "true" | "skip") => Ok(1),
            (_, "false") => Ok(0),
            (TokenKind::Number, text) => match text.parse::<u32>() {
                Ok(value) => Ok(value as i32),
                Err(_) if text.bytes().all(|byte| byte.is_ascii_digit()) => {
                    create_error(self.get_span(), "this number does not fit in 32 bits")
                }
                Err(_) => {
                    create_error(self.get_span(), format!("`{text}` is not a decimal number"))
                }
            },
            (TokenKind::Character, _) => match self.get_token().get_character_code() {
                Some(code) => Ok(code.into()),
                None => {
                    create_error(self.get_span(), "expected one ASCII character between the quotes")
                }
            },
            _ => Err(self.create_unexpected_error("an expression")),
        }
    }

    fn parse_channel_query(&mut self, query: ChannelQuery) -> FrontendResult<ExprKind> {
        self.consume_token();
        Ok(ExprKind::ChannelQuery(query, self.parse_parenthesised(Self::parse_path)?))
    }

    fn parse_process_query(&mut self, query: ProcessQuery) -> FrontendResult<ExprKind> {
        self.consume_token();
        self.program.uses_priorities |= matches!(query, ProcessQuery::Priority);
        Ok(ExprKind::ProcessQuery(query, self.parse_parenthesised(Self::parse_expression)?))
    }

    fn parse_run(&mut self) -> FrontendResult<ExprKind> {
        self.consume_token();
        let proctype = self.parse_name("the name of a proctype")?;
        let arguments = self.parse_arguments(Self::parse_expression)?;
        Ok(ExprKind::Run {
            proctype,
            arguments,
            priority: self.parse_with_depth_limit(Self::parse_priority)?,
        })
    }

    /// Parses a variable, a remote reference or a poll.
    fn parse_named_operand(&mut self) -> FrontendResult<ExprKind> {
        let first = self.parse_segment()?;
        if self.try_consume_text("@") {
            let label = self.parse_name("a label")?;
            self.program.remote_labels.insert((first.name.text.clone(), label.text.clone()));
            return Ok(ExprKind::At(first.into(), label));
        }
        let path = self.parse_path_tail(first)?;
        if !(matches!(self.get_text(), "?" | "??") && self.peek_token(1).has_text("[")) {
            return Ok(ExprKind::Path(path));
        }
        let anywhere = self.consume_word().text.len() == 2;
        let arguments = self.parse_between_delimiters(["[", "]"], Self::parse_receive_arguments)?;
        Ok(ExprKind::Poll(ReceiveSyntax { channel: path, arguments, anywhere }.into()))
    }

    pub fn parse_path(&mut self) -> FrontendResult<VariablePath> {
        let first = self.parse_segment()?;
        self.parse_path_tail(first)
    }

    fn parse_path_tail(&mut self, first: PathSegment) -> FrontendResult<VariablePath> {
        let mut path = if self.is_at_text(":") && self.proctypes.contains(&first.name.text) {
            self.consume_token();
            VariablePath { process: Some(first.into()), segments: vec![self.parse_segment()?] }
        } else {
            VariablePath { process: None, segments: vec![first] }
        };
        while self.try_consume_text(".") {
            path.segments.push(self.parse_segment()?);
        }
        Ok(path)
    }

    fn parse_segment(&mut self) -> FrontendResult<PathSegment> {
        self.program.uses_priorities |= self.is_at_text("_priority");
        Ok(PathSegment { name: self.parse_name("a name")?, index: self.parse_index()? })
    }

    /// Parses an optional expression in square brackets.
    pub fn parse_index(&mut self) -> FrontendResult<Option<ExprSyntax>> {
        self.is_at_text("[")
            .then(|| self.parse_between_delimiters(["[", "]"], Self::parse_expression))
            .transpose()
    }

    /// Parses `a, b, c` or `a(b, c)`.
    pub fn parse_receive_arguments(&mut self) -> FrontendResult<Vec<ReceiveArgument>> {
        let mut arguments = Vec::new();
        self.append_receive_arguments(&mut arguments)?;
        Ok(arguments)
    }

    fn append_receive_arguments(
        &mut self,
        arguments: &mut Vec<ReceiveArgument>,
    ) -> FrontendResult<()> {
        loop {
            if self.is_at_text("(") {
                self.parse_parenthesised(|parser| parser.append_receive_arguments(arguments))?;
            } else if self.try_consume_text("eval") {
                let values =
                    self.parse_parenthesised(|parser| parser.parse_list(Self::parse_expression))?;
                arguments.extend(values.into_iter().map(ReceiveArgument::Match));
            } else if self.is_at_name() {
                arguments.push(ReceiveArgument::Named(self.parse_path()?));
            } else if self.get_literal_value().is_ok()
                || self.is_at_text("-") && !Self::is_name(self.peek_token(1))
            {
                arguments.push(ReceiveArgument::Match(self.parse_operand()?));
            } else {
                return Err(self.create_unexpected_error("a variable, a constant or `eval(…)`"));
            }
            if !self.try_consume_text(",") && (!self.is_at_text("(") || self.is_at_line_separator())
            {
                return Ok(());
            }
        }
    }
}
