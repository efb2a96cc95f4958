//! Parses the action language: the subset of Java for guards and effects.

use super::ast::SpannedText;
use super::symbol_table::UmlSymbolTable;
use super::{AttributeId, ClassId, MAX_DEPTH, UmlAction, UmlExpr, UmlGuard, UmlOperator, UmlType};
use crate::claims::InputResult;
use crate::diagnostics::Diagnostic;

/// The maximum token count of a guard or statement, which bounds the recursion depth.
const MAX_TOKENS: usize = 1000;
const TWO_CHARACTER_OPERATORS: [&str; 13] =
    ["==", "!=", "<=", ">=", "&&", "||", "++", "--", "+=", "-=", "*=", ":=", "::"];
const UNSUPPORTED_KEYWORDS: [&str; 9] =
    ["if", "while", "for", "do", "switch", "return", "new", "try", "throw"];

pub fn parse_guard(
    text: &SpannedText,
    class: ClassId,
    symbols: &mut UmlSymbolTable,
) -> InputResult<UmlGuard> {
    let tokens = split_tokens(&text.text);
    if tokens == ["else"] {
        return Ok(UmlGuard::Else);
    }
    let mut parser = ActionParser::new(&tokens, "guard", text, class, symbols)?;
    let condition = parser.parse_typed_expression(&UmlType::Boolean, 0)?;
    parser.expect_end().map(|()| UmlGuard::When(condition))
}

pub fn parse_effect(
    text: &SpannedText,
    class: ClassId,
    symbols: &mut UmlSymbolTable,
) -> InputResult<Vec<UmlAction>> {
    let mut actions = Vec::new();
    for tokens in split_tokens(&text.text).split(|token| *token == ";") {
        let mut parser = ActionParser::new(tokens, "action", text, class, symbols)?;
        // A line break separates statements without a semicolon.
        while !parser.tokens.is_empty() {
            actions.push(parser.parse_statement()?);
            if !parser.tokens.first().is_some_and(|next| is_at_line_start(&text.text, next)) {
                parser.expect_end()?;
            }
        }
    }
    Ok(actions)
}

/// Returns whether a line break precedes `token`, which must be a slice of `text`.
fn is_at_line_start(text: &str, token: &str) -> bool {
    let before = &text[..token.as_ptr().addr() - text.as_ptr().addr()];
    before[before.trim_end().len()..].contains(['\n', '\r'])
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn split_tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return tokens };
        if text.starts_with("//") {
            text = text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest);
            continue;
        }
        let length = match text.find(|character| !is_word_character(character)) {
            Some(0) if TWO_CHARACTER_OPERATORS.iter().any(|pair| text.starts_with(pair)) => 2,
            Some(0) => first.len_utf8(),
            end => end.unwrap_or(text.len()),
        };
        tokens.push(&text[..length]);
        text = &text[length..];
    }
}

struct ActionParser<'a> {
    tokens: &'a [&'a str],
    text_kind: &'a str,
    text: &'a SpannedText,
    class: ClassId,
    symbols: &'a mut UmlSymbolTable,
}

impl<'a> ActionParser<'a> {
    fn new(
        tokens: &'a [&'a str],
        description: &'a str,
        text: &'a SpannedText,
        class: ClassId,
        symbols: &'a mut UmlSymbolTable,
    ) -> InputResult<ActionParser<'a>> {
        let parser = ActionParser { tokens, text_kind: description, text, class, symbols };
        if tokens.len() > MAX_TOKENS {
            return parser.report_error(format!("it has more than {MAX_TOKENS} tokens"));
        }
        Ok(parser)
    }

    fn create_diagnostic(&self, cause: impl std::fmt::Display) -> Diagnostic {
        let words: Vec<&str> = self.text.text.split_whitespace().take(24).collect();
        let (description, class) = (self.text_kind, &self.symbols.design[self.class].name);
        let message = format!("in the {description} `{}` of {class}: {cause}", words.join(" "));
        Diagnostic::new_error(self.text.span, message)
    }

    fn report_error<T>(&self, cause: impl std::fmt::Display) -> InputResult<T> {
        Err(self.create_diagnostic(cause).into())
    }

    fn report_unknown_name<T>(
        &self,
        class: ClassId,
        description: &str,
        name: &str,
    ) -> InputResult<T> {
        let cause = format!("{} has no {description} `{name}`", self.symbols.design[class].name);
        Err(self
            .create_diagnostic(cause)
            .with_suggestion(name, self.symbols.iter_visible_names(class))
            .into())
    }

    fn consume_token(&mut self, token: &str) -> bool {
        let is_next = self.tokens.first() == Some(&token);
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }

    fn report_unexpected_token<T>(&self, expected: &str) -> InputResult<T> {
        match self.tokens.first() {
            Some(token) => self.report_error(format!("expected {expected}, but found `{token}`")),
            None => self.report_error(format!("expected {expected}, but the text ends")),
        }
    }

    fn expect_end(&self) -> InputResult<()> {
        if self.tokens.is_empty() { Ok(()) } else { self.report_unexpected_token("the end") }
    }

    fn parse_word(&mut self) -> InputResult<&'a str> {
        match self.tokens {
            [word, ..] if UNSUPPORTED_KEYWORDS.contains(word) => {
                self.report_error(format!("`{word}` is not supported"))
            }
            [word, rest @ ..] if word.starts_with(is_word_character) => {
                self.tokens = rest;
                Ok(word)
            }
            _ => self.report_unexpected_token("a name or a number"),
        }
    }

    /// Parses the rest of `a.b.name`, whose first word is `name`. Returns the final class and
    /// member name.
    fn parse_member(&mut self, mut name: &'a str) -> InputResult<(ClassId, &'a str)> {
        let mut class = self.class;
        while self.consume_token(".") {
            match self.symbols.find_link(class, name) {
                Some(target) => class = target,
                None => return self.report_unknown_name(class, "link", name),
            }
            name = self.parse_word()?;
        }
        Ok((class, name))
    }

    fn resolve_attribute(
        &mut self,
        class: ClassId,
        name: &str,
    ) -> InputResult<(AttributeId, UmlType)> {
        let Some(id) = self.symbols.resolve_attribute(class, name) else {
            return self.report_unknown_name(class, "attribute", name);
        };
        match &self.symbols.design[id].kind {
            UmlType::Other(kind) if kind.is_empty() => self.report_error(format!("`{name}` has no type")),
            UmlType::Other(kind) => self.report_error(format!(
                "`{name}` has the type {kind}, and only booleans, integers and enumerations are supported"
            )),
            kind => Ok((id, kind.clone())),
        }
    }

    fn parse_statement(&mut self) -> InputResult<UmlAction> {
        let prefix =
            ["++", "--"].into_iter().find(|operator_text| self.consume_token(operator_text));
        let first = self.parse_word()?;
        let (class, name) = self.parse_member(first)?;
        let signs = ["=", ":=", "+=", "-=", "*=", "++", "--"];
        let Some(operator_text) = prefix
            .or_else(|| signs.into_iter().find(|operator_text| self.consume_token(operator_text)))
        else {
            return self.parse_send(class, name);
        };
        let (target, kind) = self.resolve_attribute(class, name)?;
        let value = match UmlOperator::from_symbol(&operator_text[..1]) {
            None => self.parse_typed_expression(&kind, 0)?,
            Some(_) if kind != UmlType::Integer => {
                return self.report_error(format!("`{name}` is not an integer"));
            }
            Some(operator) => {
                let amount = if operator_text.ends_with('=') {
                    self.parse_typed_expression(&kind, 0)?
                } else {
                    UmlExpr::Constant(1)
                };
                UmlExpr::new_binary(operator, UmlExpr::Attribute(target), amount)
            }
        };
        Ok(UmlAction::Assign(target, value))
    }

    fn parse_send(&mut self, class: ClassId, name: &str) -> InputResult<UmlAction> {
        let is_call = self.consume_token("(");
        if is_call && !self.consume_token(")") {
            return self.report_error(format!("the arguments of `{name}` are not supported"));
        }
        match self.symbols.resolve_event(class, name, is_call) {
            Some(event) => Ok(UmlAction::Send(event)),
            None => self.report_unknown_name(class, "operation or signal", name),
        }
    }

    fn parse_typed_expression(&mut self, expected: &UmlType, depth: usize) -> InputResult<UmlExpr> {
        let found = self.parse_expression(0, expected, depth)?;
        self.check_type(found, expected)
    }

    fn check_type(
        &self,
        (expr, found): (UmlExpr, UmlType),
        expected: &UmlType,
    ) -> InputResult<UmlExpr> {
        let expected_name = match expected {
            _ if found == *expected => return Ok(expr),
            UmlType::Boolean => "a boolean".into(),
            UmlType::Enumeration(literals) => format!("one of {}", literals.join(", ")),
            _ => "an integer".into(),
        };
        self.report_error(format!(
            "`{}` should be {expected_name}",
            expr.format_for_design(&self.symbols.design)
        ))
    }

    /// Parses operators with a precedence above `min_precedence`. `hint` resolves unqualified
    /// enumeration literals.
    fn parse_expression(
        &mut self,
        min_precedence: u8,
        hint: &UmlType,
        depth: usize,
    ) -> InputResult<(UmlExpr, UmlType)> {
        let mut left = self.parse_operand(hint, depth)?;
        while let Some(operator) =
            self.peek_operator().filter(|next| next.get_precedence() > min_precedence)
        {
            self.tokens = &self.tokens[1..];
            let (operand_type, result_type) = match operator {
                UmlOperator::And | UmlOperator::Or => (UmlType::Boolean, UmlType::Boolean),
                UmlOperator::Equal | UmlOperator::NotEqual => (left.1.clone(), UmlType::Boolean),
                _ if operator.is_comparison() => (UmlType::Integer, UmlType::Boolean),
                _ => (UmlType::Integer, UmlType::Integer),
            };
            let right = self.parse_expression(operator.get_precedence(), &operand_type, depth)?;
            if matches!(operator, UmlOperator::Divide | UmlOperator::Remainder)
                && !matches!(right.0, UmlExpr::Constant(1..))
            {
                return self.report_error("only division by a positive constant is supported");
            }
            let operands =
                (self.check_type(left, &operand_type)?, self.check_type(right, &operand_type)?);
            left = (UmlExpr::new_binary(operator, operands.0, operands.1), result_type);
        }
        Ok(left)
    }

    fn peek_operator(&self) -> Option<UmlOperator> {
        match *self.tokens.first()? {
            "and" => Some(UmlOperator::And),
            "or" => Some(UmlOperator::Or),
            token => UmlOperator::from_symbol(token),
        }
    }

    fn parse_operand(&mut self, hint: &UmlType, depth: usize) -> InputResult<(UmlExpr, UmlType)> {
        if depth > MAX_DEPTH {
            self.report_error(format!("it nests more than {MAX_DEPTH} deep"))
        } else if self.consume_token("(") {
            let inner = self.parse_expression(0, hint, depth + 1)?;
            if self.consume_token(")") { Ok(inner) } else { self.report_unexpected_token("`)`") }
        } else if self.consume_token("!") || self.consume_token("not") {
            let inner = self.parse_operand(hint, depth + 1)?;
            Ok((self.check_type(inner, &UmlType::Boolean)?.into_negation(), UmlType::Boolean))
        } else if let Some(operator_text) =
            ["+", "-"].into_iter().find(|operator_text| self.consume_token(operator_text))
        {
            let inner = self.parse_operand(hint, depth + 1)?;
            let inner = self.check_type(inner, &UmlType::Integer)?;
            let minus =
                |inner| UmlExpr::new_binary(UmlOperator::Subtract, UmlExpr::Constant(0), inner);
            Ok((if operator_text == "-" { minus(inner) } else { inner }, UmlType::Integer))
        } else {
            self.parse_primary_expression(hint)
        }
    }

    fn parse_primary_expression(&mut self, hint: &UmlType) -> InputResult<(UmlExpr, UmlType)> {
        let word = self.parse_word()?;
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            return match word.parse() {
                Ok(value) if !self.consume_token(".") => {
                    Ok((UmlExpr::Constant(value), UmlType::Integer))
                }
                _ => self.report_error("only 32-bit integers are supported"),
            };
        } else if let Some(value) = UmlType::Boolean.parse_literal(word) {
            return Ok((UmlExpr::Literal(value, word.to_lowercase()), UmlType::Boolean));
        } else if let Some(kind) = self.symbols.find_enumeration(word)
            && (self.consume_token(".") || self.consume_token("::"))
        {
            let literal = self.parse_word()?;
            return match kind.parse_literal(literal) {
                Some(value) => Ok((UmlExpr::Literal(value, literal.into()), kind)),
                None => self.report_error(format!("{word} has no literal `{literal}`")),
            };
        } else if let Some(value) = hint.parse_literal(word) {
            return Ok((UmlExpr::Literal(value, word.into()), hint.clone()));
        }
        let (class, name) = self.parse_member(word)?;
        if self.consume_token("(") {
            return self.report_error(format!(
                "the call of `{name}` inside an expression is not supported"
            ));
        }
        self.resolve_attribute(class, name).map(|(id, kind)| (UmlExpr::Attribute(id), kind))
    }
}
