//! The formula parser, generic over the tokens and propositions of a host language.
//!
//! By increasing precedence: `->` and `<->`, `||`, `&&`, `U W V M`, the host's operators, and the
//! prefix operators. Every binary operator is left-associative, as in SPIN. A temporal prefix
//! applies to a whole comparison (`[] n <= 2`), while `!` binds as in the host (`!x == 1`).
//!
//! A parenthesis opens a proposition if a host operator follows the matching parenthesis, which one
//! linear scan determines. Otherwise it opens a formula, and is reparsed as a proposition only if
//! that formula ends before the matching parenthesis, as in `(c -> a : b)`. The parser is
//! iterative.

use std::collections::BTreeMap;

use super::{Formula, LtlBinaryOperator, LtlUnaryOperator};
use crate::diagnostics::{Diagnostic, Span};

/// The maximum nesting depth of operators and of parentheses. A chain `a && b && …` nests to the
/// left.
pub const MAX_DEPTH: usize = 10_000;

/// The role of a host token in the formula grammar.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FormulaToken {
    Unary(LtlUnaryOperator),
    Binary(LtlBinaryOperator),
    /// Parsed as a negated `<->`.
    ExclusiveOr,
    Open,
    Close,
    /// A binary operator of the host that binds tighter than `&&`, such as `+` or `==`.
    Infix,
    /// The end of the input.
    End,
    Other,
}

impl FormulaToken {
    /// Returns the operator or parenthesis that is spelled `text`.
    pub fn from_spelling(text: &str) -> Option<FormulaToken> {
        Some(match text {
            "(" => FormulaToken::Open,
            ")" => FormulaToken::Close,
            "!" | "¬" => FormulaToken::Unary(LtlUnaryOperator::Not),
            "X" | "next" | "○" | "◯" => FormulaToken::Unary(LtlUnaryOperator::Next),
            "F" | "<>" | "eventually" | "◇" | "◊" | "⋄" | "♢" => {
                FormulaToken::Unary(LtlUnaryOperator::Eventually)
            }
            "G" | "[]" | "always" | "□" | "◻" | "⬜" => {
                FormulaToken::Unary(LtlUnaryOperator::Always)
            }
            "&&" | "/\\" | "∧" => FormulaToken::Binary(LtlBinaryOperator::And),
            "||" | "\\/" | "∨" => FormulaToken::Binary(LtlBinaryOperator::Or),
            "->" | "implies" | "→" | "⇒" | "⟶" | "⟹" => {
                FormulaToken::Binary(LtlBinaryOperator::Implies)
            }
            "<->" | "equivalent" | "↔" | "⇔" | "⟷" | "⟺" => {
                FormulaToken::Binary(LtlBinaryOperator::Equivalent)
            }
            "U" | "until" | "stronguntil" => FormulaToken::Binary(LtlBinaryOperator::Until),
            "W" | "weakuntil" => FormulaToken::Binary(LtlBinaryOperator::WeakUntil),
            "V" | "R" | "release" => FormulaToken::Binary(LtlBinaryOperator::Release),
            "M" => FormulaToken::Binary(LtlBinaryOperator::StrongRelease),
            "⊕" => FormulaToken::ExclusiveOr,
            _ => return None,
        })
    }

    /// Returns the precedence of a binary operator; a higher value binds more tightly.
    fn get_precedence(self) -> Option<u8> {
        match self {
            FormulaToken::ExclusiveOr
            | FormulaToken::Binary(LtlBinaryOperator::Implies | LtlBinaryOperator::Equivalent) => {
                Some(1)
            }
            FormulaToken::Binary(LtlBinaryOperator::Or) => Some(2),
            FormulaToken::Binary(LtlBinaryOperator::And) => Some(3),
            FormulaToken::Binary(_) => Some(4),
            _ => None,
        }
    }
}

/// The part of the host's expression grammar that a proposition may use.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum PropositionExtent {
    /// A unary expression: no binary operator outside parentheses.
    Operand,
    /// Every operator that binds tighter than `&&`.
    Comparison,
}

/// A cursor over the tokens of a language whose expressions are the propositions.
pub trait FormulaHost {
    /// A cursor position, which increases as the cursor advances.
    type Position: Copy + Ord;
    type Proposition;

    fn get_position(&self) -> Self::Position;

    fn reset_position(&mut self, position: Self::Position);

    /// Returns the token at the cursor; see [`FormulaToken::from_spelling`].
    ///
    /// A declared name spelled like a prefix operator (`F`, `G`, `next`) must be `Other`. A name
    /// spelled like a binary operator (`R`, `M`) needs no special case, because the parser requests
    /// a proposition wherever an operand is expected.
    fn peek_token(&self) -> FormulaToken;

    /// Consumes the token at the cursor. Never called at the end of the input.
    fn skip_token(&mut self);

    /// Returns the span of the token at the cursor.
    fn get_span(&self) -> Span;

    /// Parses an expression of the given `extent` at the cursor. The parser may discard the result
    /// and reset the cursor. On an error, the cursor stays at the position of the error.
    fn parse_proposition(
        &mut self,
        extent: PropositionExtent,
    ) -> Result<Self::Proposition, Diagnostic>;

    /// Returns `Formula::Constant`, or `Formula::Atom` with the same index for equal propositions.
    /// Called after parsing, for each `proposition` from left to right.
    fn intern_atom(&mut self, proposition: Self::Proposition) -> Result<Formula, Diagnostic>;
}

/// Parses the longest formula at the cursor of `host`. The caller checks the following token.
pub fn parse_formula<H: FormulaHost>(host: &mut H) -> Result<Formula, Diagnostic> {
    let mut parser = FormulaParser {
        host,
        postfix: Vec::new(),
        pending: Vec::new(),
        groups: Vec::new(),
        opens_proposition: BTreeMap::new(),
    };
    parser.parse_operand()?;
    while parser.parse_operator()? {
        parser.parse_operand()?;
    }
    build_formula(parser.host, parser.postfix)
}

enum PostfixItem<P> {
    Proposition(P),
    Operator(FormulaToken, Span),
}

/// An open parenthesis, with the lengths of the parser's stacks at that point.
struct ParenthesisGroup<Position> {
    start: Position,
    span: Span,
    postfix_length: usize,
    pending_length: usize,
}

struct FormulaParser<'a, H: FormulaHost> {
    host: &'a mut H,
    postfix: Vec<PostfixItem<H::Proposition>>,
    /// Operators whose last operand is still being parsed.
    pending: Vec<(FormulaToken, Span)>,
    groups: Vec<ParenthesisGroup<H::Position>>,
    opens_proposition: BTreeMap<H::Position, bool>,
}

impl<H: FormulaHost> FormulaParser<'_, H> {
    /// Parses prefix operators, opening parentheses and the following proposition.
    fn parse_operand(&mut self) -> Result<(), Diagnostic> {
        loop {
            let (start, pending) = (self.host.get_position(), self.pending.len());
            while self.host.peek_token() == FormulaToken::Unary(LtlUnaryOperator::Not) {
                self.shift_operator();
            }
            match self.host.peek_token() {
                FormulaToken::Unary(_) => self.shift_operator(),
                FormulaToken::Open if !self.is_at_proposition_parenthesis() => self.open_group()?,
                FormulaToken::Close | FormulaToken::End => {
                    return Err(Diagnostic::new_error(self.host.get_span(), "expected a formula"));
                }
                _ => {
                    let mut proposition =
                        self.host.parse_proposition(PropositionExtent::Operand)?;
                    if self.host.peek_token() == FormulaToken::Infix {
                        // The negations belong to the host's expression.
                        self.host.reset_position(start);
                        self.pending.truncate(pending);
                        proposition = self.host.parse_proposition(PropositionExtent::Comparison)?;
                    }
                    self.postfix.push(PostfixItem::Proposition(proposition));
                    return Ok(());
                }
            }
        }
    }

    /// Parses closing parentheses and a binary operator. Returns false if there is no operator.
    fn parse_operator(&mut self) -> Result<bool, Diagnostic> {
        loop {
            let token = self.host.peek_token();
            self.reduce_operators(token.get_precedence().unwrap_or(0));
            if token.get_precedence().is_some() {
                self.shift_operator();
                return Ok(true);
            }
            match self.groups.pop() {
                None => return Ok(false),
                Some(_) if token == FormulaToken::Close => self.host.skip_token(),
                Some(group) => self.reparse_as_proposition(group)?,
            }
        }
    }

    fn shift_operator(&mut self) {
        self.pending.push((self.host.peek_token(), self.host.get_span()));
        self.host.skip_token();
    }

    /// Reduces the pending operators of the innermost group with at least the given `precedence`.
    fn reduce_operators(&mut self, precedence: u8) {
        let group_start = self.groups.last().map_or(0, |group| group.pending_length);
        while self.pending.len() > group_start
            && let Some((token, span)) = self.pending.pop_if(|(token, _)| {
                token
                    .get_precedence()
                    .is_none_or(|pending_precedence| pending_precedence >= precedence)
            })
        {
            self.postfix.push(PostfixItem::Operator(token, span));
        }
    }

    fn open_group(&mut self) -> Result<(), Diagnostic> {
        let (start, span) = (self.host.get_position(), self.host.get_span());
        if self.groups.len() == MAX_DEPTH {
            return Err(create_depth_error(span));
        }
        let (postfix, pending) = (self.postfix.len(), self.pending.len());
        self.groups.push(ParenthesisGroup {
            start,
            span,
            postfix_length: postfix,
            pending_length: pending,
        });
        self.host.skip_token();
        Ok(())
    }

    /// Reparses `group` as a proposition. If that also fails, returns the error of the parse that
    /// advanced further.
    fn reparse_as_proposition(
        &mut self,
        group: ParenthesisGroup<H::Position>,
    ) -> Result<(), Diagnostic> {
        let (reached, span) = (self.host.get_position(), self.host.get_span());
        self.host.reset_position(group.start);
        self.postfix.truncate(group.postfix_length);
        match self.host.parse_proposition(PropositionExtent::Operand) {
            Ok(proposition) => {
                self.postfix.push(PostfixItem::Proposition(proposition));
                Ok(())
            }
            Err(error) if self.host.get_position() > reached => Err(error),
            Err(_) => Err(Diagnostic::new_error(span, "expected an operator or `)`")
                .with_related(group.span, "this parenthesis is still open")),
        }
    }

    /// Returns whether a host operator follows the parenthesis that matches the one at the cursor.
    fn is_at_proposition_parenthesis(&mut self) -> bool {
        let start = self.host.get_position();
        if !self.opens_proposition.contains_key(&start) {
            let mut open = Vec::new();
            loop {
                let (token, position) = (self.host.peek_token(), self.host.get_position());
                if token == FormulaToken::End {
                    break;
                }
                self.host.skip_token();
                if token == FormulaToken::Open {
                    open.push(position);
                } else if token == FormulaToken::Close {
                    let continues = self.host.peek_token() == FormulaToken::Infix;
                    self.opens_proposition.extend(open.pop().map(|opening| (opening, continues)));
                }
                if open.is_empty() {
                    break;
                }
            }
            self.opens_proposition.extend(open.into_iter().map(|unclosed| (unclosed, false)));
            self.host.reset_position(start);
        }
        self.opens_proposition[&start]
    }
}

fn build_formula<H: FormulaHost>(
    host: &mut H,
    postfix: Vec<PostfixItem<H::Proposition>>,
) -> Result<Formula, Diagnostic> {
    const OPERAND_INVARIANT: &str = "the parser gives each operator its operands";
    let mut operands: Vec<(Formula, usize)> = Vec::new();
    for item in postfix {
        let (token, span) = match item {
            PostfixItem::Proposition(proposition) => {
                operands.push((host.intern_atom(proposition)?, 0));
                continue;
            }
            PostfixItem::Operator(token, span) => (token, span),
        };
        let (right, mut depth) = operands.pop().expect(OPERAND_INVARIANT);
        let mut join = |operator, right| {
            let (left, left_depth) = operands.pop().expect(OPERAND_INVARIANT);
            depth = depth.max(left_depth);
            Formula::new_binary(operator, left, right)
        };
        let formula = match token {
            FormulaToken::Unary(operator) => Formula::new_unary(operator, right),
            FormulaToken::Binary(operator) => join(operator, right),
            _ => Formula::new_unary(
                LtlUnaryOperator::Not,
                join(LtlBinaryOperator::Equivalent, right),
            ),
        };
        if depth == MAX_DEPTH {
            return Err(create_depth_error(span));
        }
        operands.push((formula, depth + 1));
    }
    Ok(operands.pop().expect(OPERAND_INVARIANT).0)
}

fn create_depth_error(span: Span) -> Diagnostic {
    Diagnostic::new_error(span, format!("the formula is nested more than {MAX_DEPTH} levels deep"))
}
