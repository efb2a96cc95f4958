//! Preprocessing tokens. Keywords are not distinguished from names.

use std::rc::Rc;

use crate::diagnostics::Span;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TokenKind {
    Name,
    /// A digit followed by letters, digits and `_`, so not always a valid number. A dot ends the
    /// token: `1..5` is three tokens.
    Number,
    /// `'a'`. The text keeps its quotes and escapes.
    Character,
    /// `"text"`. The text keeps its quotes and escapes.
    Text,
    /// The longest C punctuator, or one of `::`, `..`, `??`, `!!`, `[]`, `<>` and `<->`, or any
    /// other single character.
    Symbol,
}

#[derive(Clone, Debug)]
pub struct SourceToken {
    pub kind: TokenKind,
    pub text: Rc<str>,
    pub span: Span,
    /// Whether the token is first on its line in the output of `gcc -E`, which SPIN reads.
    pub starts_line: bool,
    /// Whether white space or a comment precedes the token.
    pub has_leading_space: bool,
}

impl SourceToken {
    /// Returns whether the token's text is `text`.
    pub fn has_text(&self, text: &str) -> bool {
        &*self.text == text
    }

    /// Returns the code of a [`TokenKind::Character`], if it is exactly one ASCII character or
    /// escape.
    pub fn get_character_code(&self) -> Option<u8> {
        let inside = self.text.strip_prefix('\'')?.strip_suffix('\'')?;
        match inside.as_bytes() {
            [plain] => Some(*plain),
            br"\n" => Some(b'\n'),
            br"\r" => Some(b'\r'),
            br"\t" => Some(b'\t'),
            br"\f" => Some(0x0c),
            [b'\\', b'0'..=b'7', ..] => u8::from_str_radix(&inside[1..], 8).ok(),
            [b'\\', b'x', _, ..] => u8::from_str_radix(&inside[2..], 16).ok(),
            [b'\\', escaped] => Some(*escaped),
            _ => None,
        }
    }
}

/// Returns `tokens` as one line of text, with a space wherever the source had white space.
pub fn format_tokens<'a>(tokens: impl IntoIterator<Item = &'a SourceToken>) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.has_leading_space && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(&token.text);
    }
    text
}
