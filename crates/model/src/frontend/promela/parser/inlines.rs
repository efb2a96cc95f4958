//! Expands inlines. A body stays unparsed until it is called, and arguments are substituted as
//! tokens.

use std::cell::Cell;

use foldhash::HashMap;

use super::PromelaParser;
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::preprocessor::{SourceToken, find_outermost_invocation};
use crate::frontend::promela::syntax::{BlockKind, StatementKind, VariablePath};
use crate::frontend::reader::{TokenCursor, TokenReader};

pub const INLINE_EXPANSION_CAUSE: &str = "its inlines are expanded";

pub struct InlineDefinition {
    span: Span,
    parameter_count: usize,
    /// Each token, with its parameter index if it is a parameter.
    body: Vec<(SourceToken, Option<usize>)>,
    is_expanding: Cell<bool>,
}

#[derive(Clone)]
pub struct AssignmentTarget {
    pub path: VariablePath,
    pub text: String,
}

impl PromelaParser<'_, '_> {
    pub fn parse_inline_definition(&mut self) -> FrontendResult<()> {
        self.consume_token();
        let name = self.parse_name("the name of the inline")?;
        let mut positions = HashMap::default();
        for (position, parameter) in
            self.parse_arguments(|parser| parser.parse_name("a name"))?.into_iter().enumerate()
        {
            if positions.insert(parameter.text.clone(), position).is_some() {
                return create_error(
                    parameter.span,
                    format!("`{}` is a parameter twice", parameter.text),
                );
            }
        }
        let body = self.consume_braced_tokens()?.into_iter().map(|token| {
            let position = positions.get(&token.text).copied();
            (
                SourceToken { span: find_outermost_invocation(self.sources, token.span), ..token },
                position,
            )
        });
        let inline = InlineDefinition {
            span: name.span,
            parameter_count: positions.len(),
            body: body.collect(),
            is_expanding: Cell::new(false),
        };
        if let Some(earlier) = self.inlines.insert(name.text.clone(), inline.into()) {
            let message = format!("the inline `{}` is defined again", name.text);
            let warning = Diagnostic::new_warning(name.span, message);
            self.diagnostics.report_diagnostic(
                warning.with_related(earlier.span, "this definition is replaced"),
            );
        }
        Ok(())
    }

    pub fn is_at_inline_call(&self) -> bool {
        self.peek_token(1).has_text("(") && self.inlines.contains_key(self.get_text())
    }

    pub fn parse_inline_call(
        &mut self,
        result: Option<AssignmentTarget>,
    ) -> FrontendResult<StatementKind> {
        let name = self.consume_word();
        let inline = self.inlines[&name.text].clone();
        let arguments = self.parse_arguments(Self::parse_inline_argument)?;
        if arguments.len() != inline.parameter_count {
            let (expected_count, actual_count) = (inline.parameter_count, arguments.len());
            let message = format!(
                "`{}` takes {expected_count} argument(s), but is given {actual_count}",
                name.text
            );
            let error = Diagnostic::new_error(name.span, message);
            return Err(error.with_related(inline.span, "defined here").into());
        }
        if inline.is_expanding.get() {
            return create_error(name.span, format!("the inline `{}` calls itself", name.text));
        }
        let description = format!("in this call of the inline `{:.80}`", name.text);
        let expansion = Some(self.sources.add_expansion(name.span, description));
        let mut tokens = Vec::with_capacity(inline.body.len());
        for (token, parameter) in &inline.body {
            let pasted = parameter.map_or(std::slice::from_ref(token), |index| &arguments[index]);
            let size = pasted.iter().map(|token| 2 + token.text.len() / 16).sum();
            self.diagnostics.consume_copy_budget(size, name.span, INLINE_EXPANSION_CAUSE)?;
            tokens.extend(pasted.iter().enumerate().map(|(position, pasted)| SourceToken {
                span: Span { expansion, ..token.span },
                starts_line: position == 0 && token.starts_line,
                has_leading_space: if position == 0 {
                    token.has_leading_space
                } else {
                    pasted.has_leading_space
                },
                ..pasted.clone()
            }));
        }

        let caller = std::mem::replace(&mut self.cursor, TokenCursor::new(tokens, name.span));
        self.return_targets.push(result);
        inline.is_expanding.set(true);
        let body = self.parse_braced_sequence();
        inline.is_expanding.set(false);
        self.return_targets.pop();
        self.cursor = caller;
        Ok(StatementKind::Block(BlockKind::Inline, body?))
    }

    fn parse_inline_argument(&mut self) -> FrontendResult<Vec<SourceToken>> {
        let start = self.cursor.index;
        let mut depth = 0usize;
        loop {
            match self.get_text() {
                "," | ")" | "]" if depth == 0 => break,
                "" | ";" | "{" | "}" => break,
                "(" | "[" => depth += 1,
                ")" | "]" => depth -= 1,
                _ => {}
            }
            self.consume_token();
        }
        if self.cursor.index == start {
            return Err(self.create_unexpected_error("an argument"));
        }
        Ok(self.cursor.tokens[start..self.cursor.index].to_vec())
    }
}
