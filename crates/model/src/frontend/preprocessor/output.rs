//! Assigns tokens to lines as gcc prints them, and merges them as SPIN's lexer does.
//!
//! gcc prints a token on its source line, and a macro's whole expansion on the line of the macro's
//! name. So a spliced line, a comment or an argument list that spans lines does break the line, but
//! only where gcc could also print a space.

use super::lexer::scan_first_token;
use super::{SourceToken, TokenKind};

/// Promela symbols that are not C tokens, so gcc prints their two parts without a separating space.
const PROMELA_ONLY_SYMBOLS: [&str; 5] = ["!!", "??", "[]", "<>", "<->"];

#[derive(Default)]
pub(super) struct TokenOutput {
    pub tokens: Vec<SourceToken>,
    line: u32,
    line_is_empty: bool,
    /// Whether the latest token came from a macro, or a macro name followed it.
    after_macro: bool,
}

impl TokenOutput {
    pub fn start_line(&mut self, line: u32) {
        (self.line, self.line_is_empty) = (line, true);
    }

    pub fn record_macro_invocation(&mut self) {
        self.after_macro = true;
    }

    pub fn push(&mut self, mut token: SourceToken, line: u32, from_file: bool) {
        let is_macro_boundary = std::mem::replace(&mut self.after_macro, !from_file);
        if line != self.line && (token.has_leading_space || is_macro_boundary) {
            self.start_line(line);
        }
        token.starts_line = std::mem::take(&mut self.line_is_empty);
        token.has_leading_space |= token.starts_line;
        if let Some(last) =
            self.tokens.last_mut().filter(|_| is_macro_boundary && !token.has_leading_space)
        {
            if last.kind == TokenKind::Symbol && token.kind == TokenKind::Symbol {
                let joined = format!("{}{}", last.text, token.text);
                if PROMELA_ONLY_SYMBOLS.contains(&joined.as_str()) {
                    last.text = joined.into();
                    return;
                }
                token.has_leading_space = scan_first_token(&joined).1 > last.text.len();
            } else {
                let is_word =
                    |token: &SourceToken| matches!(token.kind, TokenKind::Name | TokenKind::Number);
                token.has_leading_space = is_word(last) && is_word(&token);
            }
        }
        self.tokens.push(token);
    }
}
