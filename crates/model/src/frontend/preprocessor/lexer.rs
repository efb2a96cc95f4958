//! Splits text into preprocessing tokens.
//!
//! A backslash at the end of a line splices it to the next line, even inside a name. A line ends at
//! LF, CR LF or CR.

use super::{SourceToken, TokenKind};
use crate::diagnostics::{Diagnostic, ExpansionId, FileId, Sources, Span};
use crate::frontend::diagnostic_sink::INVALID_UTF8;

/// A token with the attributes that only the preprocessor uses.
#[derive(Clone, Debug)]
pub(super) struct Lexeme {
    pub token: SourceToken,
    /// The physical line on which the token starts.
    pub line: u32,
    /// Whether the token named a macro inside that macro's own expansion, and so is never replaced.
    pub is_non_replaceable: bool,
}

/// Returns the tokens of `file`, for a language that has no preprocessor.
pub fn tokenize_file(file: FileId, sources: &Sources) -> Result<Vec<SourceToken>, Diagnostic> {
    let lexemes = scan_lexemes(sources.get_text(file), file, None)?;
    lexemes.into_iter().map(|lexeme| validate_token(lexeme.token)).collect()
}

/// Returns `token`, or an error if it is an unterminated literal or invalid UTF-8. An unmatched
/// quote makes the rest of its line one symbol. That is an error only if it reaches the parser,
/// since skipped groups and `#error` contain prose.
pub(super) fn validate_token(token: SourceToken) -> Result<SourceToken, Diagnostic> {
    if token.kind == TokenKind::Symbol && token.text.starts_with(['"', '\'']) {
        let message = format!("this `{}` is not closed on its line", &token.text[..1]);
        return Err(Diagnostic::new_error(token.span, message));
    }
    if token.kind != TokenKind::Text && token.text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Diagnostic::new_error(token.span, INVALID_UTF8));
    }
    Ok(token)
}

pub(super) fn scan_lexemes(
    text: &str,
    file: FileId,
    expansion: Option<ExpansionId>,
) -> Result<Vec<Lexeme>, Diagnostic> {
    if u32::try_from(text.len()).is_err() {
        return Err(Diagnostic::new_error(None, "the file is larger than 4 GiB"));
    }
    let span =
        |start: usize, end: usize| Span { file, start: start as u32, end: end as u32, expansion };
    let mut scanner = Scanner::new(text);
    let mut lexemes = Vec::new();
    let mut spelling = String::new();
    let (mut starts_line, mut spaced) = (true, false);
    while let Some(first) = scanner.peek_character() {
        let (start, line) = (scanner.offset, scanner.line);
        if first.is_whitespace() || matches!(first, '\0' | '\u{feff}') {
            scanner.consume_character();
            starts_line |= is_line_end(first);
        } else if scanner.try_consume_text("//") {
            scanner.skip_line();
            // In Shift JIS, GBK and Big5, the second byte of a character can be a backslash.
            let comment = &text[start..scanner.offset];
            if let Some(offset) =
                ["\u{fffd}\\\n", "\u{fffd}\\\r"].iter().find_map(|end| comment.find(end))
            {
                let message = "this comment ends in invalid UTF-8 and a backslash, which would \
                               comment out the next line";
                let error =
                    Diagnostic::new_error(span(start + offset, start + offset + 4), message);
                return Err(error.with_help("save the file as UTF-8"));
            }
        } else if scanner.try_consume_text("/*") {
            while !scanner.try_consume_text("*/") {
                let unclosed = || {
                    Diagnostic::new_error(span(start, start + 1), "this comment is never closed")
                };
                scanner.consume_character().ok_or_else(unclosed)?;
            }
        } else {
            let mut reader = scanner;
            let kind = scanner.scan_token();
            spelling.clear();
            while reader.offset < scanner.offset {
                spelling.extend(reader.consume_character());
            }
            let (text, span) = (spelling.as_str().into(), span(start, scanner.end));
            let token = SourceToken { kind, text, span, starts_line, has_leading_space: spaced };
            lexemes.push(Lexeme { token, line, is_non_replaceable: false });
            (starts_line, spaced) = (false, false);
            continue;
        }
        spaced = true;
    }
    Ok(lexemes)
}

/// Returns the kind and the length of the first token of `text`, which must not start with a space.
pub(super) fn scan_first_token(text: &str) -> (TokenKind, usize) {
    let mut scanner = Scanner::new(text);
    (scanner.scan_token(), scanner.end)
}

/// Each symbol precedes its own prefixes, so the first match is the longest.
const LONG_SYMBOLS: [&str; 30] = [
    "...", "<<=", ">>=", "<->", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##", "::", "..", "??", "!!", "[]", "<>",
];

fn is_line_end(character: char) -> bool {
    matches!(character, '\n' | '\r')
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// A position in the text, which is never inside a line splice.
#[derive(Clone, Copy)]
struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    /// The offset just after the last consumed character.
    end: usize,
    line: u32,
}

impl Scanner<'_> {
    fn new(text: &str) -> Scanner<'_> {
        let mut scanner = Scanner { text, offset: 0, end: 0, line: 1 };
        scanner.skip_line_splices();
        scanner
    }

    fn skip_line_splices(&mut self) {
        while self.text.as_bytes().get(self.offset) == Some(&b'\\') {
            let rest = self.text[self.offset + 1..].trim_start_matches([' ', '\t']);
            let Some(rest) = rest.strip_prefix("\r\n").or(rest.strip_prefix(is_line_end)) else {
                return;
            };
            self.offset = self.text.len() - rest.len();
            self.line += 1;
        }
    }

    fn peek_character(&self) -> Option<char> {
        match *self.text.as_bytes().get(self.offset)? {
            byte if byte.is_ascii() => Some(byte.into()),
            _ => self.text[self.offset..].chars().next(),
        }
    }

    fn consume_character(&mut self) -> Option<char> {
        let character = self.peek_character()?;
        self.offset += character.len_utf8();
        self.end = self.offset;
        self.line += u32::from(
            character == '\n' || character == '\r' && self.peek_character() != Some('\n'),
        );
        self.skip_line_splices();
        Some(character)
    }

    fn try_consume_text(&mut self, expected: &str) -> bool {
        if self.text.as_bytes().get(self.offset) != expected.as_bytes().first() {
            return false;
        }
        let mut lookahead = *self;
        let is_match =
            expected.chars().all(|character| lookahead.consume_character() == Some(character));
        if is_match {
            *self = lookahead;
        }
        is_match
    }

    fn skip_while(&mut self, predicate: impl Fn(char) -> bool) {
        while self.peek_character().is_some_and(&predicate) {
            self.consume_character();
        }
    }

    fn skip_line(&mut self) {
        self.skip_while(|character| !is_line_end(character));
    }

    fn scan_token(&mut self) -> TokenKind {
        match self.peek_character() {
            Some(first) if is_word_character(first) => {
                self.skip_while(is_word_character);
                if first.is_ascii_digit() { TokenKind::Number } else { TokenKind::Name }
            }
            Some('"') => self.scan_quoted_literal('"', TokenKind::Text),
            // SPIN accepts this as a quote character, but C does not.
            Some('\'') if self.try_consume_text("'''") => TokenKind::Character,
            Some('\'') => self.scan_quoted_literal('\'', TokenKind::Character),
            _ => {
                if !LONG_SYMBOLS.iter().any(|symbol| self.try_consume_text(symbol)) {
                    self.consume_character();
                }
                TokenKind::Symbol
            }
        }
    }

    fn scan_quoted_literal(&mut self, quote: char, kind: TokenKind) -> TokenKind {
        self.consume_character();
        let mut escaped = false;
        while let Some(character) =
            self.peek_character().filter(|&character| !is_line_end(character))
        {
            self.consume_character();
            if character == quote && !escaped {
                return kind;
            }
            escaped = character == '\\' && !escaped;
        }
        TokenKind::Symbol
    }
}
