//! Parses HOA labels: Boolean expressions over propositions and aliases.

use std::ops::Range;

use foldhash::HashMap;

use super::lexer::{HoaLexer, HoaToken};
use super::{HoaError, MAX_NESTING, MAX_PROPOSITIONS};
use crate::ltl::bdd::{Bdd, BddManager};
use crate::ltl::sum_of_products::{STEPS_PER_LITERAL, SumOfProductsCache};
use crate::ltl::{AtomLiteral, TooLarge};

const MAX_STEPS: usize = 100_000_000;

pub struct HoaLabelParser<'a> {
    bdds: BddManager,
    covers: SumOfProductsCache,
    aliases: HashMap<&'a str, Bdd>,
    /// The highest proposition index so far and its byte range. Checked last, because an alias may
    /// precede `AP:`.
    pub highest_proposition: Option<(usize, Range<usize>)>,
}

impl<'a> HoaLabelParser<'a> {
    pub fn new() -> HoaLabelParser<'a> {
        HoaLabelParser {
            bdds: BddManager::new(MAX_STEPS),
            covers: SumOfProductsCache::default(),
            aliases: HashMap::default(),
            highest_proposition: None,
        }
    }

    /// Parses the name and expression after `Alias:`.
    pub fn parse_alias(&mut self, lexer: &mut HoaLexer<'a>) -> Result<(), HoaError> {
        let HoaToken::Alias(name) = lexer.token else {
            return Err(lexer.create_error("expected a name that starts with `@`"));
        };
        if self.aliases.contains_key(name) {
            return Err(lexer.create_error(format!("`{name}` is defined twice")));
        }
        lexer.read_next_token()?;
        let letters = self.parse_junction(lexer, false, 0)?;
        self.aliases.insert(name, letters);
        Ok(())
    }

    /// Parses an optional label in square brackets, and returns its disjunctive normal form.
    pub fn parse_label(
        &mut self,
        lexer: &mut HoaLexer,
    ) -> Result<Option<Vec<Vec<AtomLiteral>>>, HoaError> {
        if !lexer.consume_symbol("[")? {
            return Ok(None);
        }
        let letters = self.parse_junction(lexer, false, 0)?;
        let cover = map_limit_error(self.covers.compute_cover(letters, &mut self.bdds), lexer)?;
        let cubes = map_limit_error(cover.list_cubes(&mut self.bdds), lexer)?;
        lexer.expect_symbol("]")?;
        Ok(Some(cubes))
    }

    /// Subtracts from the step budget the cost of an edge's label `cubes`, which may be implicit or
    /// copied from the state.
    pub fn consume_label_budget(
        &mut self,
        cubes: &[Vec<AtomLiteral>],
        lexer: &HoaLexer,
    ) -> Result<(), HoaError> {
        map_limit_error(
            self.bdds
                .consume_step_budget(STEPS_PER_LITERAL * cubes.iter().map(Vec::len).sum::<usize>()),
            lexer,
        )
    }

    fn parse_junction(
        &mut self,
        lexer: &mut HoaLexer,
        is_conjunction: bool,
        depth: usize,
    ) -> Result<Bdd, HoaError> {
        let mut operands = Vec::new();
        while operands.is_empty() || lexer.consume_symbol(if is_conjunction { "&" } else { "|" })? {
            operands.push(match is_conjunction {
                true => self.parse_operand(lexer, depth)?,
                false => self.parse_junction(lexer, true, depth)?,
            });
        }
        map_limit_error(self.bdds.join_sets(is_conjunction, &operands), lexer)
    }

    fn parse_operand(&mut self, lexer: &mut HoaLexer, depth: usize) -> Result<Bdd, HoaError> {
        if depth > MAX_NESTING {
            return Err(lexer
                .create_error(format!("the label is nested more than {MAX_NESTING} levels deep")));
        }
        if lexer.consume_symbol("!")? {
            let operand = self.parse_operand(lexer, depth + 1)?;
            return map_limit_error(self.bdds.complement_set(operand), lexer);
        }
        if lexer.consume_symbol("(")? {
            let inside = self.parse_junction(lexer, false, depth + 1)?;
            return lexer.expect_symbol(")").map(|()| inside);
        }
        let letters = match lexer.token {
            HoaToken::Identifier("t") => Bdd::TRUE,
            HoaToken::Identifier("f") => Bdd::FALSE,
            HoaToken::Alias(name) => match self.aliases.get(name) {
                Some(&letters) => letters,
                None => {
                    return Err(lexer.create_error(format!("no alias `{name}` has been defined")));
                }
            },
            HoaToken::Integer(_) => {
                let range = lexer.range.clone();
                let atom = lexer.parse_index("proposition", MAX_PROPOSITIONS)?;
                if self.highest_proposition.as_ref().is_none_or(|(highest, _)| atom > *highest) {
                    self.highest_proposition = Some((atom, range));
                }
                return map_limit_error(self.bdds.create_atom(atom), lexer);
            }
            _ => {
                return Err(
                    lexer.create_error("expected a proposition's number, an alias, `t` or `f`")
                );
            }
        };
        lexer.read_next_token().map(|()| letters)
    }
}

fn map_limit_error<T>(result: Result<T, TooLarge>, lexer: &HoaLexer) -> Result<T, HoaError> {
    result.map_err(|_| {
        lexer.create_error("converting the labels to sums of products exceeds the step limit")
    })
}
