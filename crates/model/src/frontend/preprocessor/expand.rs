//! Macro replacement, as in section 6.10.3 of C99.
//!
//! An expansion is pushed in front of the remaining input, followed by an end marker. Until that
//! marker is consumed the macro is active, and its name is permanently non-replaceable.

use std::rc::Rc;

use super::definition::{Macro, ReplacementKind};
use super::lexer::scan_first_token;
use super::{
    Lexeme, Preprocessor, PreprocessorResult, SourceToken, TokenKind, compute_token_cost,
    format_tokens,
};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::MAX_NESTING_DEPTH;

/// The cost, in the expansion budget, of recording one use of a macro or file.
pub(super) const USE_COST: usize = 4;

pub(super) enum PendingItem {
    Lexeme(Lexeme),
    EndOfExpansion(Rc<Macro>),
    /// The end of an argument or a directive. No token is read past it.
    Barrier,
}

impl Preprocessor<'_> {
    /// Pops the end markers of finished expansions, and returns the next pending item.
    pub(super) fn peek_pending(&mut self) -> Option<&PendingItem> {
        while let Some(PendingItem::EndOfExpansion(finished)) = self.pending.last() {
            finished.is_active.set(false);
            self.pending.pop();
        }
        self.pending.last()
    }

    pub(super) fn discard_expansions(&mut self) {
        while self.peek_pending().is_some() {
            self.pending.pop();
        }
        self.depth = 0;
    }

    /// Returns the next token, without macro replacement.
    pub(super) fn read_token(&mut self) -> PreprocessorResult<Option<Lexeme>> {
        let next = match self.peek_pending() {
            None => self.read_file_token()?,
            Some(_) => match self.pending.pop_if(|next| matches!(next, PendingItem::Lexeme(_))) {
                Some(PendingItem::Lexeme(lexeme)) => Some(lexeme),
                _ => None,
            },
        };
        Ok(next.map(|mut lexeme| {
            lexeme.token.has_leading_space |= std::mem::take(&mut self.has_pending_space);
            lexeme.is_non_replaceable |=
                self.find_macro(&lexeme.token).is_some_and(|named| named.is_active.get());
            lexeme
        }))
    }

    fn find_macro(&self, token: &SourceToken) -> Option<&Rc<Macro>> {
        if token.kind == TokenKind::Name { self.macros.get(&token.text) } else { None }
    }

    fn is_at_parenthesis(&mut self) -> bool {
        match self.peek_pending() {
            Some(PendingItem::Lexeme(next)) => next.token.has_text("("),
            Some(_) => false,
            None => self
                .files
                .last()
                .and_then(|file| file.peek_token())
                .is_some_and(|next| next.has_text("(")),
        }
    }

    /// If `name` starts a macro invocation, pushes the expansion in front of the input and returns
    /// `None`. Otherwise returns `name`.
    pub(super) fn replace_macro(&mut self, name: Lexeme) -> PreprocessorResult<Option<Lexeme>> {
        let Some(definition) =
            self.find_macro(&name.token).filter(|_| !name.is_non_replaceable).cloned()
        else {
            return Ok(Some(name));
        };
        self.used_macros.insert(name.token.text.clone());
        let arguments = match definition.arity {
            None if definition.span.is_none() => return Ok(Some(self.expand_built_in(name))),
            None => Vec::new(),
            Some(_) if !self.is_at_parenthesis() => return Ok(Some(name)),
            Some(arity) => self.parse_arguments(&name.token, &definition, arity)?,
        };
        let mut expansion = self.substitute_arguments(&name.token, &definition, &arguments)?;
        match expansion.first_mut() {
            Some(first) => first.token.has_leading_space = name.token.has_leading_space,
            None => self.has_pending_space = name.token.has_leading_space,
        }
        definition.is_active.set(true);
        self.pending.push(PendingItem::EndOfExpansion(definition));
        self.pending.extend(expansion.into_iter().rev().map(PendingItem::Lexeme));
        Ok(None)
    }

    fn expand_built_in(&self, mut name: Lexeme) -> Lexeme {
        let (token, file) = (&mut name.token, self.files.last());
        (token.kind, token.text) = if token.has_text("__LINE__") {
            let line = i64::from(self.line) + file.map_or(0, |file| file.line_offset);
            (TokenKind::Number, line.to_string().into())
        } else {
            (TokenKind::Text, file.map_or("\"\"".into(), |file| file.quoted_name.clone()))
        };
        name
    }

    fn parse_arguments(
        &mut self,
        name: &SourceToken,
        definition: &Macro,
        arity: usize,
    ) -> PreprocessorResult<Vec<Vec<Lexeme>>> {
        let (mut arguments, mut argument) = (Vec::new(), Vec::new());
        let mut parenthesis_depth = 0_usize;
        self.read_token()?;
        loop {
            let unclosed = || format!("the arguments of the macro `{}` have no `)`", name.text);
            let lexeme =
                self.read_token()?.ok_or_else(|| Diagnostic::new_error(name.span, unclosed()))?;
            self.consume_expansion_budget(1, name.span)?;
            match &*lexeme.token.text {
                ")" if parenthesis_depth == 0 => break,
                "," if parenthesis_depth == 0
                    && !(definition.is_variadic && arguments.len() + 1 == arity) =>
                {
                    arguments.push(std::mem::take(&mut argument));
                    continue;
                }
                "(" => parenthesis_depth += 1,
                ")" => parenthesis_depth -= 1,
                _ => {}
            }
            argument.push(lexeme);
        }
        if arity > 0 || !arguments.is_empty() || !argument.is_empty() {
            arguments.push(argument);
        }
        if definition.is_variadic && arguments.len() + 1 == arity {
            arguments.push(Vec::new());
        }
        if arguments.len() != arity {
            let min_count = arity - usize::from(definition.is_variadic);
            let bound = if definition.is_variadic { "at least " } else { "" };
            let plural = if min_count == 1 { "" } else { "s" };
            let (text, argument_count) = (&name.text, arguments.len());
            let message = format!(
                "the macro `{text}` takes {bound}{min_count} argument{plural}, not {argument_count}"
            );
            let defined = definition.span.unwrap_or(name.span);
            return Err(
                Diagnostic::new_error(name.span, message).with_related(defined, "defined here")
            );
        }
        Ok(arguments)
    }

    fn substitute_arguments(
        &mut self,
        name: &SourceToken,
        definition: &Macro,
        arguments: &[Vec<Lexeme>],
    ) -> PreprocessorResult<Vec<Lexeme>> {
        self.consume_expansion_budget(
            USE_COST + name.text.len() / 32 + definition.body.len(),
            name.span,
        )?;
        let description = format!("{} `{}`", super::MACRO_USE_PREFIX, name.text);
        let expansion = Some(self.sources.add_expansion(name.span, description));
        let has_rest = arguments.last().is_some_and(|rest| !rest.is_empty());
        let mut expanded: Vec<Option<Vec<Lexeme>>> = vec![None; arguments.len()];
        let mut result: Vec<Lexeme> = Vec::new();
        // The index at which the operands of the current `##` chain start. They may all be empty.
        let mut chain_start = 0;
        for (position, part) in definition.body.iter().enumerate() {
            let start = result.len();
            let mut lexeme = part.lexeme.clone();
            lexeme.token.span.expansion = expansion;
            let mut pasted = part.follows_paste && start > chain_start;
            if !part.follows_paste {
                chain_start = start;
            }
            let is_operand = part.follows_paste
                || definition.body.get(position + 1).is_some_and(|next| next.follows_paste);
            match part.kind {
                _ if part.is_in_va_opt && !has_rest => {}
                ReplacementKind::Literal => result.push(lexeme),
                ReplacementKind::Stringified(index) => {
                    (lexeme.token.kind, lexeme.token.text) =
                        (TokenKind::Text, stringify_argument(&arguments[index]));
                    result.push(lexeme);
                }
                ReplacementKind::Parameter(index) if is_operand => {
                    // GNU C: `, ## __VA_ARGS__` pastes nothing, but drops a trailing comma.
                    let is_rest = definition.is_variadic && index + 1 == arguments.len();
                    if pasted && is_rest && result[start - 1].token.has_text(",") {
                        result.pop_if(|_| !has_rest);
                        pasted = false;
                    }
                    result.extend_from_slice(&arguments[index]);
                }
                ReplacementKind::Parameter(index) => {
                    result.extend_from_slice(match &mut expanded[index] {
                        Some(cached) => cached,
                        cache_entry => cache_entry.insert(self.expand_tokens(
                            &arguments[index],
                            name.span,
                            false,
                        )?),
                    })
                }
            }
            let Some(first) = result.get_mut(start) else { continue };
            first.token.has_leading_space = part.lexeme.token.has_leading_space;
            if pasted {
                let right = result.remove(start);
                paste_tokens(&mut result[start - 1], &right.token)?;
            }
            let produced =
                result[start - usize::from(pasted)..].iter().map(compute_token_cost).sum::<usize>();
            self.consume_expansion_budget(produced - 1, name.span)?;
        }
        Ok(result)
    }

    /// Returns `lexemes` with every macro replaced. If `is_condition`, the operand of `defined` is
    /// not replaced.
    pub(super) fn expand_tokens(
        &mut self,
        lexemes: &[Lexeme],
        span: Span,
        is_condition: bool,
    ) -> PreprocessorResult<Vec<Lexeme>> {
        if self.depth >= MAX_NESTING_DEPTH {
            return Err(Diagnostic::new_error(
                span,
                format!("macros nest more than {MAX_NESTING_DEPTH} deep"),
            ));
        }
        self.consume_expansion_budget(lexemes.len(), span)?;
        self.depth += 1;
        self.pending.push(PendingItem::Barrier);
        self.pending.extend(lexemes.iter().rev().cloned().map(PendingItem::Lexeme));
        let mut result = Vec::new();
        while let Some(mut lexeme) = self.read_token()? {
            if is_condition && lexeme.token.has_text("defined") {
                let defined = self.evaluate_defined_operator(lexeme.token.span)?;
                lexeme.token.kind = TokenKind::Number;
                lexeme.token.text = if defined { "1" } else { "0" }.into();
            }
            result.extend(self.replace_macro(lexeme)?);
        }
        self.pending.pop();
        self.depth -= 1;
        self.has_pending_space = false;
        Ok(result)
    }

    fn evaluate_defined_operator(&mut self, span: Span) -> PreprocessorResult<bool> {
        let parenthesised = self.is_at_parenthesis() && self.read_token()?.is_some();
        let name = self.read_token()?.filter(|name| name.token.kind == TokenKind::Name);
        let closed =
            !parenthesised || self.read_token()?.is_some_and(|close| close.token.has_text(")"));
        match name {
            Some(name) if closed => Ok(self.macros.contains_key(&name.token.text)),
            _ => Err(Diagnostic::new_error(span, "expected `defined NAME` or `defined(NAME)`")),
        }
    }
}

fn paste_tokens(left: &mut Lexeme, right: &SourceToken) -> PreprocessorResult<()> {
    let joined = format!("{}{}", left.token.text, right.text);
    let (kind, length) = scan_first_token(&joined);
    if length != joined.len() {
        let message =
            format!("`##` cannot make one token of `{}` and `{}`", left.token.text, right.text);
        return Err(Diagnostic::new_error(left.token.span, message));
    }
    (left.token.kind, left.token.text, left.is_non_replaceable) = (kind, joined.into(), false);
    Ok(())
}

/// Returns the string literal that the `#` operator produces from `argument`.
fn stringify_argument(argument: &[Lexeme]) -> Rc<str> {
    quote_text(&format_tokens(argument.iter().map(|lexeme| &lexeme.token)))
}

pub(super) fn quote_text(text: &str) -> Rc<str> {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")).into()
}
