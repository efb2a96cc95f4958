//! Parses standalone formulas, whose propositions are not resolved against a model.
//!
//! A proposition is a name, a quoted string or a comparison. Two propositions are equal if their
//! tokens are equal. Both SPIN's and Spot's spellings are accepted.

use std::ops::Range;

use foldhash::HashMap;

use super::syntax::{self, FormulaHost, FormulaToken, PropositionExtent};
use super::{Formula, LtlBinaryOperator, LtlUnaryOperator};
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};

/// Each symbol precedes its prefixes, so that the first match is the longest.
const SYMBOLS: [&str; 16] = [
    "<->", "<=>", "->", "=>", "[]", "<>", "&&", "||", "/\\", "\\/", "==", "!=", "<=", ">=", "<<",
    ">>",
];

pub struct ParsedFormula {
    pub formula: Formula,
    /// The name of each atom.
    pub names: Vec<String>,
    /// The source text of each atom, including any quotes.
    pub spellings: Vec<String>,
}

/// Parses the whole of `file` as one formula.
pub fn parse_formula(sources: &Sources, file: FileId) -> Result<ParsedFormula, Diagnostic> {
    let text = sources.get_text(file);
    let mut host = StandaloneFormulaHost {
        file,
        text,
        tokens: tokenize_formula(text),
        cursor: 0,
        atom_indices: HashMap::default(),
        spellings: Vec::new(),
    };
    let formula = syntax::parse_formula(&mut host)?;
    if host.peek_token() != FormulaToken::End {
        return Err(host.create_expected_error("an operator or the end of the formula"));
    }
    let names = host.spellings.iter().map(|spelling| strip_quotes(spelling).to_owned()).collect();
    Ok(ParsedFormula { formula, names, spellings: host.spellings })
}

fn strip_quotes(text: &str) -> &str {
    let inside = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.filter(|inside| !inside.contains('"')).unwrap_or(text)
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn classify_token(text: &str) -> FormulaToken {
    match text {
        "&" => FormulaToken::Binary(LtlBinaryOperator::And),
        "|" => FormulaToken::Binary(LtlBinaryOperator::Or),
        "=>" => FormulaToken::Binary(LtlBinaryOperator::Implies),
        "<=>" => FormulaToken::Binary(LtlBinaryOperator::Equivalent),
        "~" => FormulaToken::Unary(LtlUnaryOperator::Not),
        "xor" | "^" => FormulaToken::ExclusiveOr,
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "+" | "-" | "*" | "/" | "%" | "<<" | ">>" => {
            FormulaToken::Infix
        }
        _ => FormulaToken::from_spelling(text).unwrap_or(FormulaToken::Other),
    }
}

/// Returns the tokens of `text`, followed by `End`.
fn tokenize_formula(text: &str) -> Vec<(FormulaToken, Range<usize>)> {
    // In a formula with `[]` or `<>`, `Full` is a name and not Spot's `F ull`.
    let splits_words = !text.contains("[]") && !text.contains("<>");
    let (mut tokens, mut start) = (Vec::new(), 0);
    loop {
        let rest = text[start..].trim_start();
        start = text.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            tokens.push((FormulaToken::End, start..start));
            return tokens;
        };
        let after_operators = rest.trim_start_matches(['F', 'G', 'X']);
        let operators = rest.len() - after_operators.len();
        if operators > 0
            && splits_words
            && after_operators
                .chars()
                .next()
                .is_none_or(|c| c.is_lowercase() || !is_name_character(c))
        {
            tokens.extend(
                (start..start + operators)
                    .map(|offset| (classify_token(&text[offset..=offset]), offset..offset + 1)),
            );
            start += operators;
            continue;
        }
        let length = if first == '"' {
            rest[1..].find('"').map_or(1, |inside| inside + 2)
        } else if is_name_character(first) {
            get_reference_length(rest)
        } else {
            let symbol = SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol));
            symbol.map_or(first.len_utf8(), |symbol| symbol.len())
        };
        tokens.push((classify_token(&rest[..length]), start..start + length));
        start += length;
    }
}

/// Returns the length of the keyword, number or reference (such as `p[i + 1]@end`) at the start of
/// `text`.
fn get_reference_length(text: &str) -> usize {
    let word = text.find(|character| !is_name_character(character)).unwrap_or(text.len());
    if classify_token(&text[..word]) != FormulaToken::Other {
        return word;
    }
    let mut depth = 0_usize;
    for (offset, character) in text.char_indices().skip_while(|&(offset, _)| offset < word) {
        let after = &text[offset + character.len_utf8()..];
        match character {
            '[' | '(' => depth += 1,
            ']' | ')' if depth > 0 => depth -= 1,
            '.' | '@' | ':' if after.starts_with(char::is_alphabetic) => {}
            '?' if after.starts_with(['[', '?']) => {}
            _ if depth > 0 || is_name_character(character) => {}
            _ => return offset,
        }
    }
    text.len()
}

/// Returns whether `text` is a complete quoted string, or a reference with balanced brackets.
fn is_complete_operand(text: &str) -> bool {
    let count = |brackets: [char; 2]| text.matches(brackets).count();
    strip_quotes(text) != text
        || (text.starts_with(is_name_character) && count(['(', '[']) == count([')', ']']))
        || matches!(text, "⊤" | "⊥")
}

struct StandaloneFormulaHost<'a> {
    file: FileId,
    text: &'a str,
    tokens: Vec<(FormulaToken, Range<usize>)>,
    cursor: usize,
    atom_indices: HashMap<String, usize>,
    spellings: Vec<String>,
}

impl<'a> StandaloneFormulaHost<'a> {
    fn get_token_text(&self) -> &'a str {
        &self.text[self.tokens[self.cursor].1.clone()]
    }

    fn create_expected_error(&self, description: &str) -> Diagnostic {
        let error = Diagnostic::new_error(self.get_span(), format!("expected {description}"));
        match self.get_token_text() {
            "=" => error.with_help("equality is written `==`"),
            "\"" => error.with_help("this quotation mark is never closed"),
            text if text.starts_with(is_name_character) && !is_complete_operand(text) => {
                error.with_help("this name has an unclosed bracket")
            }
            _ => error,
        }
    }

    fn append_token(&mut self, text: &mut String, padding: &str) {
        text.extend([padding, self.get_token_text(), padding]);
        self.skip_token();
    }
}

impl FormulaHost for StandaloneFormulaHost<'_> {
    type Position = usize;
    type Proposition = String;

    fn get_position(&self) -> usize {
        self.cursor
    }

    fn reset_position(&mut self, position: usize) {
        self.cursor = position;
    }

    fn peek_token(&self) -> FormulaToken {
        self.tokens[self.cursor].0
    }

    fn skip_token(&mut self) {
        self.cursor += 1;
    }

    fn get_span(&self) -> Span {
        let Range { start, end } = self.tokens[self.cursor].1;
        Span { file: self.file, start: start as u32, end: end as u32, expansion: None }
    }

    fn parse_proposition(&mut self, extent: PropositionExtent) -> Result<String, Diagnostic> {
        // For each open parenthesis, the expected token: `)`, or the `:` of a conditional.
        let (mut text, mut expected_tokens) = (String::new(), Vec::new());
        loop {
            while matches!(self.get_token_text(), "(" | "!" | "~" | "-") {
                expected_tokens.extend((self.peek_token() == FormulaToken::Open).then_some(")"));
                self.append_token(&mut text, "");
            }
            if self.peek_token() != FormulaToken::Other
                || !is_complete_operand(self.get_token_text())
            {
                return Err(self.create_expected_error("a proposition"));
            }
            self.append_token(&mut text, "");
            while expected_tokens
                .pop_if(|next| *next == ")" && self.peek_token() == FormulaToken::Close)
                .is_some()
            {
                self.append_token(&mut text, "");
            }
            match (self.peek_token(), expected_tokens.last_mut()) {
                (FormulaToken::Infix, None) if extent == PropositionExtent::Comparison => {}
                (_, None) => return Ok(text),
                (
                    FormulaToken::Infix
                    | FormulaToken::Binary(LtlBinaryOperator::And | LtlBinaryOperator::Or),
                    _,
                ) => {}
                (FormulaToken::Binary(LtlBinaryOperator::Implies), Some(next)) if *next == ")" => {
                    *next = ":"
                }
                (_, Some(next)) if *next == self.get_token_text() => *next = ")",
                (_, Some(&mut next)) => {
                    return Err(self.create_expected_error(&format!("`{next}`")));
                }
            }
            self.append_token(&mut text, " ");
        }
    }

    fn intern_atom(&mut self, spelling: String) -> Result<Formula, Diagnostic> {
        Ok(match spelling.as_str() {
            "true" | "1" | "⊤" => Formula::Constant(true),
            "false" | "0" | "⊥" => Formula::Constant(false),
            _ => Formula::Atom(
                *self.atom_indices.entry(strip_quotes(&spelling).to_owned()).or_insert_with(|| {
                    self.spellings.push(spelling);
                    self.spellings.len() - 1
                }),
            ),
        })
    }
}
