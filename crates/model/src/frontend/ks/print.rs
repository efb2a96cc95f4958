//! Prints names, values and terms as valid `.ks` or as LaTeX.

use super::lexer::{KEYWORDS, get_canonical_spelling, is_word_character};

use super::term::KsOperator;
use super::{KripkeNode, KsDocument, KsDomain, KsTerm, KsType};
use crate::ir::BinaryOp;

/// Precedence levels, from lowest to highest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum KsPrecedence {
    Implication,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Atom,
}

#[derive(Clone, Copy)]
pub struct KsPrinter<'a> {
    pub document: &'a KsDocument,
    pub latex: bool,
}

/// Returns `name`, quoted unless it is a plain identifier.
pub fn quote_name(name: &str) -> String {
    let is_word =
        name.chars().all(is_word_character) && name.starts_with(|c: char| !c.is_ascii_digit());
    if is_word && !KEYWORDS.contains(&name) && get_canonical_spelling(name) == name && name != "V" {
        return name.into();
    }
    format!("\"{}\"", name.replace('"', "'").replace(char::is_control, " "))
}

impl<'a> KsPrinter<'a> {
    pub fn from_document(document: &'a KsDocument) -> KsPrinter<'a> {
        KsPrinter { document, latex: false }
    }

    pub fn select_syntax(self, plain: &'static str, latex: &'static str) -> &'static str {
        if self.latex { latex } else { plain }
    }

    pub fn format_name(self, name: &str) -> String {
        if !self.latex {
            return quote_name(name);
        }
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let escape = |character: char| match character {
            '_' | '#' | '$' | '%' | '&' | '{' | '}' | ' ' => format!("\\{character}"),
            '\\' | '^' | '~' => "?".into(),
            _ => character.into(),
        };
        let (letters, digits): (String, _) =
            (stem.chars().map(escape).collect(), &name[stem.len()..]);
        let letters = if stem.len() == 1 { letters } else { format!("\\mathit{{{letters}}}") };
        if digits.is_empty() { letters } else { format!("{letters}_{{{digits}}}") }
    }

    pub fn format_variable(self, variable: usize) -> String {
        let variable = &self.document.variables[variable];
        self.format_name(&variable.name)
            + &variable.index.map_or(String::new(), |index| format!("[{index}]"))
    }

    pub fn format_value(self, value: i32, kind: KsType) -> String {
        match kind {
            KsType::Number => value.to_string(),
            KsType::Boolean => self
                .select_syntax(
                    ["false", "true"][usize::from(value != 0)],
                    ["\\bot", "\\top"][usize::from(value != 0)],
                )
                .into(),
            KsType::Enumeration(id) => {
                self.format_name(&self.document.enumerations[id][value as usize - 1])
            }
        }
    }

    fn format_set(self, members: impl Iterator<Item = String>) -> String {
        let (open, close) = (self.select_syntax("{", "\\{"), self.select_syntax("}", "\\}"));
        format!("{open}{}{close}", members.collect::<Vec<_>>().join(", "))
    }

    pub fn format_domain(self, domain: KsDomain) -> String {
        match domain.kind {
            KsType::Boolean => self.select_syntax("bool", "\\mathbb{B}").into(),
            KsType::Number if domain == KsDomain::INT => {
                self.select_syntax("int", "\\mathbb{Z}").into()
            }
            KsType::Number if self.latex => {
                format!("\\{{{}, \\dots, {}\\}}", domain.low, domain.high)
            }
            KsType::Number => format!("{}..{}", domain.low, domain.high),
            kind => self
                .format_set((domain.low..=domain.high).map(|value| self.format_value(value, kind))),
        }
    }

    /// Returns the labels of `node`: its variable values and its true propositions.
    pub fn format_labels(self, node: &KripkeNode) -> Vec<String> {
        let label =
            |&(variable, value): &(usize, i32)| match self.document.variables[variable].domain.kind
            {
                KsType::Boolean => (value != 0).then(|| self.format_variable(variable)),
                kind => Some(format!(
                    "{} = {}",
                    self.format_variable(variable),
                    self.format_value(value, kind)
                )),
            };
        node.values.iter().filter_map(label).collect()
    }

    pub fn format_term(self, term: &KsTerm) -> String {
        let mut text = String::new();
        self.write_term(term, KsPrecedence::Implication, &mut text);
        text
    }

    /// Returns the spelling and precedence of `operator`, and the minimum precedence of each
    /// operand.
    fn get_operator_syntax(
        self,
        operator: KsOperator,
    ) -> (&'static str, KsPrecedence, [KsPrecedence; 2]) {
        let comparison = |plain, latex| {
            (self.select_syntax(plain, latex), KsPrecedence::Comparison, [KsPrecedence::Sum; 2])
        };
        let sum = |symbol| (symbol, KsPrecedence::Sum, [KsPrecedence::Sum, KsPrecedence::Product]);
        let product = |plain, latex| {
            (
                self.select_syntax(plain, latex),
                KsPrecedence::Product,
                [KsPrecedence::Product, KsPrecedence::Atom],
            )
        };
        match operator {
            KsOperator::Implies => (
                self.select_syntax("->", "\\rightarrow"),
                KsPrecedence::Implication,
                [KsPrecedence::Or; 2],
            ),
            KsOperator::Modulo => product("mod", "\\bmod"),
            KsOperator::Builtin(BinaryOp::Add) => sum("+"),
            KsOperator::Builtin(BinaryOp::Subtract) => sum("-"),
            KsOperator::Builtin(BinaryOp::Multiply) => product("*", "\\cdot"),
            KsOperator::Builtin(BinaryOp::Divide) => product("/", "/"),
            KsOperator::Builtin(BinaryOp::Remainder) => product("%", "\\mathbin{\\%}"),
            KsOperator::Builtin(BinaryOp::NotEqual) => comparison("!=", "\\neq"),
            KsOperator::Builtin(BinaryOp::Less) => comparison("<", "<"),
            KsOperator::Builtin(BinaryOp::LessOrEqual) => comparison("<=", "\\leq"),
            KsOperator::Builtin(BinaryOp::Greater) => comparison(">", ">"),
            KsOperator::Builtin(BinaryOp::GreaterOrEqual) => comparison(">=", "\\geq"),
            KsOperator::Builtin(_) => comparison("=", "="),
        }
    }

    fn write_term(self, term: &KsTerm, min_precedence: KsPrecedence, text: &mut String) {
        let precedence = match term {
            KsTerm::Not(_) => KsPrecedence::Not,
            KsTerm::Binary(operator, ..) => self.get_operator_syntax(*operator).1,
            KsTerm::Conjunction(_) => KsPrecedence::And,
            KsTerm::Disjunction(_) => KsPrecedence::Or,
            _ => KsPrecedence::Atom,
        };
        text.extend((precedence < min_precedence).then_some('('));
        match term {
            KsTerm::Constant(value, kind) => text.push_str(&self.format_value(*value, *kind)),
            KsTerm::Current(variable) => text.push_str(&self.format_variable(*variable)),
            KsTerm::Next(variable) => text.push_str(&(self.format_variable(*variable) + "'")),
            KsTerm::Same { is_complement, variables } => {
                let names = variables.iter().map(|&variable| self.format_variable(variable));
                let arguments = match is_complement {
                    true if variables.is_empty() => "V".into(),
                    true => format!(
                        "V {} {}",
                        self.select_syntax("\\", "\\setminus"),
                        self.format_set(names)
                    ),
                    false => names.collect::<Vec<_>>().join(", "),
                };
                text.push_str(&format!(
                    "{}({arguments})",
                    self.format_name("same").trim_matches('"')
                ));
            }
            KsTerm::Not(operand) => {
                text.push_str(self.select_syntax("not ", "\\neg "));
                self.write_term(operand, KsPrecedence::Atom, text);
            }
            KsTerm::Binary(operator, left, right) => {
                let (symbol, _, operand_precedences) = self.get_operator_syntax(*operator);
                self.write_term(left, operand_precedences[0], text);
                text.push_str(&format!(" {symbol} "));
                self.write_term(right, operand_precedences[1], text);
            }
            KsTerm::Conjunction(parts) | KsTerm::Disjunction(parts) => {
                let word = if precedence == KsPrecedence::And {
                    self.select_syntax(" and ", " \\land ")
                } else {
                    self.select_syntax(" or ", " \\lor ")
                };
                for (index, part) in parts.iter().enumerate() {
                    text.push_str(if index == 0 { "" } else { word });
                    self.write_term(part, KsPrecedence::Not, text);
                }
            }
            KsTerm::If(parts) => {
                let words = [
                    ("if ", "(\\text{if } "),
                    (" then ", " \\text{ then } "),
                    (" else ", " \\text{ else } "),
                ];
                for (part, (plain, latex)) in parts.iter().zip(words) {
                    text.push_str(self.select_syntax(plain, latex));
                    self.write_term(part, KsPrecedence::Implication, text);
                }
                text.push_str(self.select_syntax(" endif", ")"));
            }
        }
        text.extend((precedence < min_precedence).then_some(')'));
    }
}
