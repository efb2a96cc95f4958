//! Adapts a language's parser to [`crate::ltl::syntax`], so that its expressions are the atomic
//! propositions of a formula.

use foldhash::HashMap;

use super::diagnostic_sink::FrontendResult;
use super::operator;
use super::preprocessor::{SourceToken, TokenKind};
use super::reader::{TokenReader, split_symbol};
use crate::diagnostics::{Diagnostic, Span};
use crate::ltl::Formula;
use crate::ltl::syntax::{self, FormulaHost, PropositionExtent};

/// The lowest precedence above that of `&&`.
const MIN_PROPOSITION_PRECEDENCE: u8 = 3;

pub trait FormulaReader<'d>: TokenReader<'d> {
    type Proposition;

    /// Parses an expression whose operators have at least the precedence `min_precedence`.
    fn parse_proposition(&mut self, min_precedence: u8) -> FrontendResult<Self::Proposition>;

    fn get_constant_value(proposition: &Self::Proposition) -> Option<i32>;

    /// Returns whether the model declares `name`. A declared name shadows a temporal operator with
    /// the same spelling.
    fn is_declared_name(&self, name: &str) -> bool;

    /// Returns the token at the cursor in its C spelling.
    fn get_operator_text(&self) -> &str {
        self.get_text()
    }

    /// Parses the longest formula at the cursor. Returns the formula and the propositions that its
    /// atoms index.
    fn parse_formula(&mut self) -> FrontendResult<(Formula, Vec<Self::Proposition>)> {
        let mut host = PropositionCollector {
            parser: self,
            propositions: Vec::new(),
            atom_indices: HashMap::default(),
        };
        Ok((syntax::parse_formula(&mut host)?, host.propositions))
    }
}

/// Returns `tokens` with `/\` and `\/` joined and `!!` split, so that each operator of a formula is
/// one token.
pub fn normalize_formula_tokens(tokens: Vec<SourceToken>) -> Vec<SourceToken> {
    let mut result: Vec<SourceToken> = Vec::new();
    for token in split_symbol(tokens, "!!") {
        match (result.last_mut(), &*token.text) {
            (Some(last), "\\") if last.has_text("/") && !token.has_leading_space => {
                last.text = "&&".into()
            }
            (Some(last), "/") if last.has_text("\\") && !token.has_leading_space => {
                last.text = "||".into()
            }
            _ => result.push(token),
        }
    }
    result
}

struct PropositionCollector<'p, 'd, P: FormulaReader<'d>> {
    parser: &'p mut P,
    propositions: Vec<P::Proposition>,
    /// The index of each proposition, keyed by its tokens so that white space is ignored.
    atom_indices: HashMap<String, usize>,
}

impl<'d, P: FormulaReader<'d>> FormulaHost for PropositionCollector<'_, 'd, P> {
    type Position = usize;
    type Proposition = (P::Proposition, String);

    fn get_position(&self) -> usize {
        self.parser.get_cursor().index
    }

    fn reset_position(&mut self, position: usize) {
        self.parser.get_cursor_mut().index = position;
    }

    fn peek_token(&self) -> syntax::FormulaToken {
        let token = self.parser.get_token();
        let is_declared =
            || token.kind == TokenKind::Name && self.parser.is_declared_name(&token.text);
        match syntax::FormulaToken::from_spelling(self.parser.get_operator_text()) {
            Some(syntax::FormulaToken::Unary(_)) if is_declared() => syntax::FormulaToken::Other,
            Some(operator) => operator,
            None if self.parser.is_at_end() => syntax::FormulaToken::End,
            None if operator::parse_binary_operator(self.parser.get_operator_text()).is_some() => {
                syntax::FormulaToken::Infix
            }
            None => syntax::FormulaToken::Other,
        }
    }

    fn skip_token(&mut self) {
        self.parser.consume_token();
    }

    fn get_span(&self) -> Span {
        self.parser.get_span()
    }

    fn parse_proposition(
        &mut self,
        reach: PropositionExtent,
    ) -> Result<Self::Proposition, Diagnostic> {
        let start = self.get_position();
        let min_precedence =
            if reach == PropositionExtent::Operand { u8::MAX } else { MIN_PROPOSITION_PRECEDENCE };
        let proposition = self.parser.parse_proposition(min_precedence).map_err(|error| *error)?;
        let tokens = &self.parser.get_cursor().tokens[start..self.get_position()];
        Ok((proposition, tokens.iter().flat_map(|token| [&*token.text, " "]).collect()))
    }

    fn intern_atom(
        &mut self,
        (proposition, key): Self::Proposition,
    ) -> Result<Formula, Diagnostic> {
        if let Some(value) = P::get_constant_value(&proposition) {
            return Ok(Formula::Constant(value != 0));
        }
        Ok(Formula::Atom(*self.atom_indices.entry(key).or_insert_with(|| {
            self.propositions.push(proposition);
            self.propositions.len() - 1
        })))
    }
}
