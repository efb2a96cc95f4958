//! The HOA lexer.

use std::ops::Range;

use super::HoaError;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum HoaToken<'a> {
    /// A header name, including its colon.
    Header(&'a str),
    Identifier(&'a str),
    Alias(&'a str),
    Integer(usize),
    /// The text between the quotes, with escape sequences unprocessed.
    String(&'a str),
    /// Punctuation, `--BODY--`, `--END--` or `--ABORT--`.
    Symbol(&'a str),
    End,
}

pub struct HoaLexer<'a> {
    text: &'a str,
    pub token: HoaToken<'a>,
    pub range: Range<usize>,
}

impl<'a> HoaLexer<'a> {
    pub fn new(text: &'a str) -> Result<HoaLexer<'a>, HoaError> {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        let mut lexer = HoaLexer { text, token: HoaToken::End, range: start..start };
        lexer.read_next_token()?;
        Ok(lexer)
    }

    pub fn create_error(&self, message: impl Into<String>) -> HoaError {
        HoaError { range: self.range.clone(), message: message.into() }
    }

    pub fn consume_symbol(&mut self, symbol: &str) -> Result<bool, HoaError> {
        let found = self.token == HoaToken::Symbol(symbol);
        if found {
            self.read_next_token()?;
        }
        Ok(found)
    }

    pub fn expect_symbol(&mut self, symbol: &str) -> Result<(), HoaError> {
        if self.consume_symbol(symbol)? {
            Ok(())
        } else {
            Err(self.create_error(format!("expected `{symbol}`")))
        }
    }

    /// Parses an index below `count`. `noun` names the indexed item in an error.
    pub fn parse_index(&mut self, noun: &str, count: usize) -> Result<usize, HoaError> {
        match self.token {
            HoaToken::Integer(index) if index < count => self.read_next_token().map(|()| index),
            HoaToken::Integer(index) => Err(self.create_error(format!(
                "there is no {noun} {index}: the number must be below {count}"
            ))),
            _ => Err(self.create_error(format!("expected the {noun}'s number"))),
        }
    }

    /// Parses a count of at most `limit`. `nouns` names the counted items in an error.
    pub fn parse_count(&mut self, nouns: &str, limit: usize) -> Result<usize, HoaError> {
        match self.token {
            HoaToken::Integer(count) if count <= limit => self.read_next_token().map(|()| count),
            HoaToken::Integer(_) => Err(self.create_error(format!("more than {limit} {nouns}"))),
            _ => Err(self.create_error(format!("expected the number of {nouns}"))),
        }
    }

    pub fn read_next_token(&mut self) -> Result<(), HoaError> {
        let rest = self.skip_whitespace()?;
        let start = self.text.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            (self.token, self.range) = (HoaToken::End, start..start);
            return Ok(());
        };
        self.range = start..start + first.len_utf8();
        let get_run_length =
            |predicate: fn(&u8) -> bool| 1 + rest.bytes().skip(1).take_while(predicate).count();
        let get_word_length =
            || get_run_length(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
        let (token, length) = match first {
            '0'..='9' => {
                let length = get_run_length(u8::is_ascii_digit);
                (HoaToken::Integer(rest[..length].parse().unwrap_or(usize::MAX)), length)
            }
            'a'..='z' | 'A'..='Z' | '_' => match get_word_length() {
                length if rest[length..].starts_with(':') => {
                    (HoaToken::Header(&rest[..=length]), length + 1)
                }
                length => (HoaToken::Identifier(&rest[..length]), length),
            },
            '@' => (HoaToken::Alias(&rest[..get_word_length()]), get_word_length()),
            '"' => {
                let mut escaped = false;
                let inside = rest[1..].find(|character| {
                    let closes = character == '"' && !escaped;
                    escaped = character == '\\' && !escaped;
                    closes
                });
                let inside =
                    inside.ok_or_else(|| self.create_error("this string is never closed"))?;
                (HoaToken::String(&rest[1..=inside]), inside + 2)
            }
            '!' | '&' | '|' | '(' | ')' | '[' | ']' | '{' | '}' => {
                (HoaToken::Symbol(&rest[..1]), 1)
            }
            _ => match ["--BODY--", "--END--", "--ABORT--"].iter().find(|&s| rest.starts_with(s)) {
                Some(symbol) => (HoaToken::Symbol(symbol), symbol.len()),
                None => return Err(self.create_error(format!("unexpected character {first:?}"))),
            },
        };
        (self.token, self.range) = (token, start..start + length);
        if token == HoaToken::Symbol("--ABORT--") {
            return Err(
                self.create_error("the automaton is incomplete: its producer wrote `--ABORT--`")
            );
        }
        Ok(())
    }

    /// Returns the text after the current token and any whitespace and nested comments.
    fn skip_whitespace(&mut self) -> Result<&'a str, HoaError> {
        let (mut rest, mut depth) = (&self.text[self.range.end..], 0_usize);
        loop {
            rest = rest.trim_start();
            if let Some(after) = rest.strip_prefix("/*") {
                if depth == 0 {
                    self.range = self.text.len() - rest.len()..self.text.len() - after.len();
                }
                (rest, depth) = (after, depth + 1);
            } else if depth == 0 {
                return Ok(rest);
            } else if let Some(after) = rest.strip_prefix("*/") {
                (rest, depth) = (after, depth - 1);
            } else {
                let after = rest.strip_prefix(|_| true);
                rest = after.ok_or_else(|| self.create_error("this comment is never closed"))?;
            }
        }
    }
}

pub fn unescape_string(string: &str) -> String {
    let mut characters = string.chars();
    let next =
        || characters.next().and_then(|c| if c == '\\' { characters.next() } else { Some(c) });
    std::iter::from_fn(next).collect()
}
