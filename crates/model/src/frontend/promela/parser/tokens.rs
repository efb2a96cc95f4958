//! Token-level parsing: keywords, line ends and source spans.

use super::PromelaParser;
use crate::diagnostics::Span;
use crate::frontend::diagnostic_sink::{DiagnosticSink, FrontendResult};
use crate::frontend::preprocessor::{SourceToken, find_outermost_invocation};
use crate::frontend::promela::syntax::SourceText;
use crate::frontend::reader::{TokenCursor, TokenReader};

/// The reserved words, sorted for binary search.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "D_proctype", "active", "assert", "atomic", "bit", "bool", "break", "byte", "c_code", "c_decl",
    "c_expr", "c_state", "c_track", "chan", "d_step", "do", "else", "empty", "enabled", "eval",
    "false", "fi", "for", "full", "get_priority", "goto", "hidden", "if", "init", "inline", "int",
    "len", "local", "ltl", "mtype", "nempty", "never", "nfull", "notrace", "np_", "od", "of",
    "pc_value", "pid", "printf", "printm", "priority", "proctype", "provided", "return", "run",
    "select", "set_priority", "short", "show", "skip", "timeout", "trace", "true", "typedef",
    "unless", "unsigned", "xr", "xs",
];

impl<'d> TokenReader<'d> for PromelaParser<'_, 'd> {
    const KEYWORDS: &'static [&'static str] = KEYWORDS;

    fn get_cursor(&self) -> &TokenCursor {
        &self.cursor
    }

    fn get_cursor_mut(&mut self) -> &mut TokenCursor {
        &mut self.cursor
    }

    fn get_diagnostic_sink(&mut self) -> &mut DiagnosticSink<'d> {
        self.diagnostics
    }

    fn get_depth_mut(&mut self) -> &mut usize {
        &mut self.depth
    }

    fn get_unsupported_reason(keyword: &str) -> Option<&'static str> {
        matches!(keyword, "c_code" | "c_decl" | "c_expr" | "c_state" | "c_track")
            .then_some("embedded C needs a C compiler, and lariat compiles models itself")
    }
}

impl PromelaParser<'_, '_> {
    /// Returns `tokens` without each `*/` that closes no comment, which SPIN ignores.
    pub fn remove_unmatched_comment_ends(
        tokens: Vec<SourceToken>,
        diagnostics: &mut DiagnosticSink,
    ) -> Vec<SourceToken> {
        let mut kept: Vec<SourceToken> = Vec::with_capacity(tokens.len());
        for token in tokens {
            match kept.pop_if(|last| {
                token.has_text("/") && !token.has_leading_space && last.has_text("*")
            }) {
                Some(star) => diagnostics.report_warning(star.span, "this `*/` closes no comment"),
                None => kept.push(token),
            }
        }
        kept
    }

    /// Returns whether a line end before the cursor ends the statement. Only `-`, `!` and `(` can
    /// both continue and start a statement, so only they need this test.
    pub fn is_at_line_separator(&self) -> bool {
        self.is_line_end_separator && self.get_token().starts_line
    }

    pub fn parse_parenthesised<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<T> {
        let outer = std::mem::replace(&mut self.is_line_end_separator, false);
        let result = self.parse_between_delimiters(["(", ")"], parse);
        self.is_line_end_separator = outer;
        result
    }

    /// Parses a possibly empty list in parentheses, with `parse_item` for each element.
    pub fn parse_arguments<T>(
        &mut self,
        parse_item: impl FnMut(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<Vec<T>> {
        self.parse_parenthesised(|parser| {
            if parser.is_at_text(")") { Ok(Vec::new()) } else { parser.parse_list(parse_item) }
        })
    }

    /// Consumes and returns the tokens from a `{` to the matching `}`, unparsed.
    pub fn consume_braced_tokens(&mut self) -> FrontendResult<Vec<SourceToken>> {
        let start = self.cursor.index;
        let opening = self.expect_text("{")?;
        let mut depth = 0usize;
        while !self.is_at_end() && (depth > 0 || !self.is_at_text("}")) {
            depth = depth + usize::from(self.is_at_text("{")) - usize::from(self.is_at_text("}"));
            self.consume_token();
        }
        self.expect_closing_text("}", opening)?;
        Ok(self.cursor.tokens[start..self.cursor.index].to_vec())
    }

    /// Returns the span from token index `start` to the cursor. A token from a macro has the span
    /// of the invocation.
    pub fn get_span_since(&self, start: usize) -> Span {
        let first = find_outermost_invocation(self.sources, self.cursor.tokens[start].span);
        let last = find_outermost_invocation(self.sources, self.get_previous_token().span);
        let same_text = (first.file, first.expansion) == (last.file, last.expansion);
        Span { end: if same_text { first.end.max(last.end) } else { first.end }, ..first }
    }

    pub fn get_source_since(&self, start: usize) -> SourceText {
        SourceText { span: self.get_span_since(start), text: self.get_text_since(start) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keywords_are_sorted() {
        assert!(super::KEYWORDS.is_sorted());
    }
}
