//! The `.ks` lexer. Tokens are produced on demand, so a large graph is never tokenized at once.

use crate::diagnostics::{FileId, Span};
use crate::frontend::diagnostic_sink::{FrontendResult, INVALID_UTF8, create_error};
use crate::frontend::preprocessor::{SourceToken, TokenKind};

/// Each symbol precedes its prefixes, so that the first match is the longest.
const MULTI_CHARACTER_SYMBOLS: [&str; 20] = [
    "<->", "<=>", "->", "=>", ":=", "==", "!=", "<=", ">=", "&&", "||", "/\\", "\\/", "++", "--",
    "+=", "-=", "..", "[]", "<>",
];

/// The reserved words, sorted for binary search.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "and", "cobegin", "coend", "const", "do", "else", "endfor", "endif", "endwhile", "exists",
    "false", "for", "forall", "if", "iff", "implies", "in", "init", "ltl", "mod", "not", "or",
    "program", "prop", "same", "skip", "then", "trans", "true", "var", "while",
];

#[derive(Clone)]
pub struct KsLexer<'a> {
    file: FileId,
    text: &'a str,
    offset: usize,
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns the canonical spelling of the operator or keyword `text`.
pub fn get_canonical_spelling(text: &str) -> &str {
    match text {
        "and" | "&" | "/\\" | "∧" => "&&",
        "or" | "|" | "\\/" | "∨" => "||",
        "not" | "~" | "¬" => "!",
        "implies" | "=>" | "→" | "⇒" | "⟶" | "⟹" => "->",
        "iff" | "<=>" | "↔" | "⇔" | "⟷" | "⟺" => "<->",
        "=" => "==",
        "≠" => "!=",
        "≤" | "⩽" => "<=",
        "≥" | "⩾" => ">=",
        "−" => "-",
        "×" | "·" | "⋅" => "*",
        "′" | "’" => "'",
        "∖" => "\\",
        "∈" => "in",
        "∀" => "forall",
        "∃" => "exists",
        "⊤" => "true",
        "⊥" => "false",
        "ℤ" => "int",
        "∥" | "‖" => "||",
        other => other,
    }
}

impl<'a> KsLexer<'a> {
    pub fn new(file: FileId, text: &'a str) -> KsLexer<'a> {
        KsLexer { file, text, offset: 0 }
    }

    fn create_span(&self, length: usize) -> Span {
        let (start, end) = (self.offset as u32, (self.offset + length) as u32);
        Span { file: self.file, start, end, expansion: None }
    }

    fn skip_whitespace(&mut self) -> FrontendResult<()> {
        loop {
            let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
            let rest = self.text[self.offset..].trim_start_matches(is_blank);
            self.offset = self.text.len() - rest.len();
            if rest.starts_with("//") {
                self.offset += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else if let Some(inside) = rest.strip_prefix("/*") {
                let Some(length) = inside.find("*/") else {
                    return create_error(self.create_span(2), "this comment is never closed");
                };
                self.offset += length + 4;
            } else {
                return Ok(());
            }
        }
    }

    pub fn read_token(&mut self) -> FrontendResult<Option<SourceToken>> {
        let start_offset = self.offset;
        self.skip_whitespace()?;
        let (skipped_text, rest) =
            (&self.text[start_offset..self.offset], &self.text[self.offset..]);
        let Some(first) = rest.chars().next() else { return Ok(None) };
        let (kind, length) = if is_word_character(first) {
            let kind = if first.is_ascii_digit() { TokenKind::Number } else { TokenKind::Name };
            (kind, rest.find(|character| !is_word_character(character)).unwrap_or(rest.len()))
        } else if first == '"' {
            match rest[1..].find(['"', '\n', '\r']) {
                Some(inside) if rest[1 + inside..].starts_with('"') => {
                    (TokenKind::Text, inside + 2)
                }
                _ => {
                    return create_error(
                        self.create_span(1),
                        "this `\"` is not closed on its line",
                    );
                }
            }
        } else {
            let long_symbol =
                MULTI_CHARACTER_SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol));
            (TokenKind::Symbol, long_symbol.map_or(first.len_utf8(), |symbol| symbol.len()))
        };
        let span = self.create_span(length);
        // Every invalid byte decodes to U+FFFD, so different quoted names would become one.
        if rest[..length].contains(char::REPLACEMENT_CHARACTER) {
            return create_error(span, INVALID_UTF8);
        }
        self.offset += length;
        let starts_line = start_offset == 0 || skipped_text.contains(['\n', '\r']);
        Ok(Some(SourceToken {
            kind,
            text: rest[..length].into(),
            span,
            starts_line,
            has_leading_space: !skipped_text.is_empty(),
        }))
    }

    /// Returns the tokens before the first for which `is_boundary(token, token_count)` is true. The
    /// boundary token is not consumed.
    pub fn read_tokens_until(
        &mut self,
        is_boundary: impl Fn(&SourceToken, usize) -> bool,
    ) -> FrontendResult<Vec<SourceToken>> {
        let mut tokens = Vec::new();
        loop {
            let start_offset = self.offset;
            match self.read_token()? {
                Some(token) if !is_boundary(&token, tokens.len()) => tokens.push(token),
                _ => {
                    self.offset = start_offset;
                    return Ok(tokens);
                }
            }
        }
    }
}
