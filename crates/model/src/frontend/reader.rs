//! The primitives of a recursive-descent parser: a token cursor and a bound on the nesting depth.

use std::rc::Rc;

use super::MAX_NESTING_DEPTH;
use super::diagnostic_sink::{DiagnosticSink, FrontendResult};
use super::preprocessor::{SourceToken, TokenKind, format_tokens};
use crate::diagnostics::{Diagnostic, FileId, Span};

/// An index into a token list. The last token is empty and marks the end of the input.
#[derive(Clone)]
pub struct TokenCursor {
    pub tokens: Rc<Vec<SourceToken>>,
    pub index: usize,
}

impl TokenCursor {
    pub fn new(mut tokens: Vec<SourceToken>, end: Span) -> TokenCursor {
        let kind = TokenKind::Symbol;
        tokens.push(SourceToken {
            kind,
            text: "".into(),
            span: end,
            starts_line: true,
            has_leading_space: true,
        });
        TokenCursor { tokens: Rc::new(tokens), index: 0 }
    }

    pub fn from_file_tokens(tokens: Vec<SourceToken>, file: FileId) -> TokenCursor {
        let empty_span = Span { file, start: 0, end: 0, expansion: None };
        let end = tokens.last().map_or(empty_span, |last| last.span);
        TokenCursor::new(tokens, Span { start: end.end, ..end })
    }
}

#[derive(Clone, Debug)]
pub struct Identifier {
    pub text: Rc<str>,
    pub span: Span,
}

pub trait TokenReader<'d>: Sized {
    /// The reserved words, sorted for binary search.
    const KEYWORDS: &'static [&'static str];

    fn get_cursor(&self) -> &TokenCursor;

    fn get_cursor_mut(&mut self) -> &mut TokenCursor;

    fn get_diagnostic_sink(&mut self) -> &mut DiagnosticSink<'d>;

    /// Returns the number of active calls of [`TokenReader::parse_with_depth_limit`].
    fn get_depth_mut(&mut self) -> &mut usize;

    /// Returns the reason why `keyword` is unsupported, if it is.
    fn get_unsupported_reason(keyword: &str) -> Option<&'static str>;

    fn peek_token(&self, distance: usize) -> &SourceToken {
        let TokenCursor { tokens, index } = self.get_cursor();
        &tokens[(index + distance).min(tokens.len() - 1)]
    }

    fn get_token(&self) -> &SourceToken {
        self.peek_token(0)
    }

    fn get_previous_token(&self) -> &SourceToken {
        &self.get_cursor().tokens[self.get_cursor().index.saturating_sub(1)]
    }

    fn get_text(&self) -> &str {
        &self.get_token().text
    }

    fn get_span(&self) -> Span {
        self.get_token().span
    }

    fn is_at_text(&self, text: &str) -> bool {
        self.get_token().has_text(text)
    }

    fn is_at_end(&self) -> bool {
        self.is_at_text("")
    }

    fn is_name(token: &SourceToken) -> bool {
        token.kind == TokenKind::Name && Self::KEYWORDS.binary_search(&&*token.text).is_err()
    }

    fn is_at_name(&self) -> bool {
        Self::is_name(self.get_token())
    }

    /// Advances the cursor, and returns the span of the consumed token.
    fn consume_token(&mut self) -> Span {
        let span = self.get_span();
        self.get_cursor_mut().index += usize::from(!self.is_at_end());
        span
    }

    fn try_consume_text(&mut self, text: &str) -> bool {
        let is_match = self.is_at_text(text);
        if is_match {
            self.consume_token();
        }
        is_match
    }

    fn expect_text(&mut self, text: &str) -> FrontendResult<Span> {
        if self.is_at_text(text) {
            Ok(self.consume_token())
        } else {
            Err(self.create_unexpected_error(&format!("`{text}`")))
        }
    }

    /// Consumes `text`, which closes the bracket or keyword at `opening`, and returns its span.
    fn expect_closing_text(&mut self, text: &str, opening: Span) -> FrontendResult<Span> {
        self.expect_text(text).map_err(|error| error.with_related(opening, "to close this").into())
    }

    fn create_unexpected_error(&self, expected: &str) -> Box<Diagnostic> {
        let text = self.get_text();
        let message = match Self::get_unsupported_reason(text) {
            Some(reason) => format!("`{text}` is not supported: {reason}"),
            None if self.is_at_end() => format!("expected {expected}, found the end of the input"),
            None if self.get_token().kind == TokenKind::Name && !self.is_at_name() => {
                format!("expected {expected}, found the keyword `{text}`")
            }
            None => format!("expected {expected}, found `{}`", text.escape_debug()),
        };
        Diagnostic::new_error(self.get_span(), message).into()
    }

    fn parse_name(&mut self, description: &str) -> FrontendResult<Identifier> {
        if self.is_at_name() {
            Ok(self.consume_word())
        } else {
            Err(self.create_unexpected_error(description))
        }
    }

    /// Consumes the token at the cursor and returns it as a name, even if it is a keyword.
    fn consume_word(&mut self) -> Identifier {
        Identifier { text: self.get_token().text.clone(), span: self.consume_token() }
    }

    /// Runs `parse` with the nesting depth incremented, and returns its result.
    fn parse_with_depth_limit<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<T> {
        self.check_depth(1)?;
        *self.get_depth_mut() += 1;
        let result = parse(self);
        *self.get_depth_mut() -= 1;
        result
    }

    fn check_depth(&mut self, extra_depth: usize) -> FrontendResult<()> {
        if *self.get_depth_mut() + extra_depth > MAX_NESTING_DEPTH {
            let message =
                format!("brackets, blocks and operators nest over {MAX_NESTING_DEPTH} deep");
            let span = self.get_span();
            return self.get_diagnostic_sink().report_fatal_error(span, message);
        }
        Ok(())
    }

    /// Runs `parse` between the brackets `open` and `close`, and returns its result.
    fn parse_between_delimiters<T>(
        &mut self,
        [open, close]: [&str; 2],
        parse: impl FnOnce(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<T> {
        let opening = self.expect_text(open)?;
        let result = self.parse_with_depth_limit(parse)?;
        self.expect_closing_text(close, opening)?;
        Ok(result)
    }

    /// Parses a non-empty comma-separated list, with `parse_item` for each element.
    fn parse_list<T>(
        &mut self,
        mut parse_item: impl FnMut(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<Vec<T>> {
        let mut items = vec![parse_item(self)?];
        while self.try_consume_text(",") {
            items.push(parse_item(self)?);
        }
        Ok(items)
    }

    /// Runs `parse` on `cursor`, which it must consume completely. Returns `None` after reporting
    /// an error.
    fn parse_to_end<T>(
        &mut self,
        cursor: TokenCursor,
        parse: impl FnOnce(&mut Self) -> FrontendResult<T>,
    ) -> Option<T> {
        *self.get_cursor_mut() = cursor;
        let result = parse(self).and_then(|result| {
            while self.try_consume_text(";") {}
            if self.is_at_end() {
                Ok(result)
            } else {
                Err(self.create_unexpected_error("an operator"))
            }
        });
        self.get_diagnostic_sink().check_result(result)
    }

    /// Returns the tokens from index `start` to the cursor, as one line of text.
    fn get_text_since(&self, start: usize) -> String {
        format_tokens(&self.get_cursor().tokens[start..self.get_cursor().index])
    }
}

/// Returns `tokens` with each occurrence of the two-character `symbol` split into two tokens.
pub fn split_symbol(tokens: Vec<SourceToken>, symbol: &str) -> Vec<SourceToken> {
    let mut result = Vec::with_capacity(tokens.len());
    for token in tokens {
        if token.has_text(symbol) {
            result.push(SourceToken { text: symbol[..1].into(), ..token });
            result.push(SourceToken {
                text: symbol[1..].into(),
                has_leading_space: false,
                starts_line: false,
                ..token
            });
        } else {
            result.push(token);
        }
    }
    result
}
