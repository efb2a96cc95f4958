//! Parses the model's `ltl` blocks, and the formulas and propositions of the command line.

use super::{PreprocessedFile, PromelaParser};
use crate::frontend::diagnostic_sink::FrontendResult;
use crate::frontend::formulas::{FormulaReader, normalize_formula_tokens};
use crate::frontend::promela::syntax::{ExprKind, Identifier, LtlBlock, PropositionSyntax};
use crate::frontend::reader::{TokenCursor, TokenReader};

impl PromelaParser<'_, '_> {
    pub fn defer_formula(&mut self) -> FrontendResult<()> {
        let span = self.consume_token();
        let name = if self.is_at_name() {
            self.consume_word()
        } else {
            self.unnamed_formula_count += 1;
            Identifier { text: format!("ltl_{}", self.unnamed_formula_count - 1).into(), span }
        };
        let mut tokens = self.consume_braced_tokens()?;
        tokens.pop();
        tokens.remove(0);
        self.deferred_formulas.push((
            name,
            TokenCursor::new(normalize_formula_tokens(tokens), self.get_previous_token().span),
        ));
        Ok(())
    }

    /// Parses the deferred `ltl` blocks, then `formulas` and `propositions`.
    pub fn parse_properties(
        &mut self,
        formulas: Vec<PreprocessedFile>,
        propositions: Vec<PreprocessedFile>,
    ) {
        for (name, cursor) in std::mem::take(&mut self.deferred_formulas) {
            let formula = self.parse_to_end(cursor, |parser| parser.parse_named_formula(name));
            self.program.formulas.extend(formula);
        }
        for PreprocessedFile { file, tokens } in formulas {
            let cursor = TokenCursor::from_file_tokens(normalize_formula_tokens(tokens), file);
            let name = Identifier {
                text: self.sources.get_text(file).into(),
                span: cursor.tokens[0].span,
            };
            let formula = self.parse_to_end(cursor, |parser| parser.parse_named_formula(name));
            self.program.given_formulas.extend(formula);
        }
        for PreprocessedFile { file, tokens } in propositions {
            let proposition = self
                .parse_to_end(TokenCursor::from_file_tokens(tokens, file), |parser| {
                    parser.parse_with_text(Self::parse_expression)
                });
            self.program.given_propositions.extend(proposition);
        }
    }

    fn parse_named_formula(&mut self, name: Identifier) -> FrontendResult<LtlBlock> {
        let (formula, propositions) = self.parse_formula()?;
        Ok(LtlBlock { name, formula, propositions })
    }
}

impl<'d> FormulaReader<'d> for PromelaParser<'_, 'd> {
    type Proposition = PropositionSyntax;

    fn parse_proposition(&mut self, min_precedence: u8) -> FrontendResult<PropositionSyntax> {
        self.parse_with_text(|parser| parser.parse_binary_expression(min_precedence))
    }

    fn get_constant_value(proposition: &PropositionSyntax) -> Option<i32> {
        if let ExprKind::Number(value) = *proposition.expr.kind { Some(value) } else { None }
    }

    fn is_declared_name(&self, name: &str) -> bool {
        self.globals.contains(name) || self.proctypes.contains(name)
    }
}
