//! Parses the header of a HOA automaton, up to `--BODY--`.

use std::ops::Range;

use foldhash::HashSet;

use super::label::HoaLabelParser;
use super::lexer::{HoaLexer, HoaToken, unescape_string};
use super::{HoaError, MAX_PROPOSITIONS};
use crate::ltl::MAX_SETS;

#[derive(Default)]
pub struct HoaHeader {
    pub state_count: Option<usize>,
    pub starts: Vec<(usize, Range<usize>)>,
    pub names: Vec<String>,
    pub declared_set_count: usize,
    /// The conditions that an accepting run satisfies infinitely often.
    pub conditions: Vec<HoaCondition>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HoaCondition {
    InSet(usize),
    NotInSet(usize),
    False,
}

impl HoaHeader {
    pub fn parse_header<'a>(
        lexer: &mut HoaLexer<'a>,
        labels: &mut HoaLabelParser<'a>,
        max_states: usize,
    ) -> Result<HoaHeader, HoaError> {
        if lexer.token != HoaToken::Header("HOA:") {
            return Err(lexer.create_error("expected `HOA: v1`"));
        }
        let (mut header, mut seen, mut kind) = (HoaHeader::default(), HashSet::default(), None);
        let mut unsupported = None;
        while let HoaToken::Header(item) = lexer.token {
            match item {
                "Start:" | "Alias:" => {}
                "HOA:" | "States:" | "AP:" | "Acceptance:" if seen.insert(item) => {}
                _ if seen.contains(item) => {
                    return Err(lexer.create_error(format!("duplicate header item `{item}`")));
                }
                "State:" => break,
                // Only lower-case header items are guaranteed not to affect the semantics.
                _ if item.starts_with(char::is_uppercase) => {
                    return Err(lexer.create_error(format!("`{item}` is not supported")));
                }
                _ => {}
            }
            lexer.read_next_token()?;
            match (item, lexer.token) {
                ("HOA:", HoaToken::Identifier("v1")) => lexer.read_next_token()?,
                ("HOA:", _) => return Err(lexer.create_error("only version `v1` is supported")),
                ("States:", _) => {
                    header.state_count = Some(lexer.parse_count("states", max_states)?)
                }
                ("Start:", _) => {
                    let range = lexer.range.clone();
                    header.starts.push((parse_target_state(lexer, max_states)?, range));
                }
                ("AP:", _) => header.names = parse_proposition_names(lexer)?,
                ("Alias:", _) => labels.parse_alias(lexer)?,
                ("Acceptance:", _) => unsupported = header.parse_acceptance(lexer)?,
                ("acc-name:", HoaToken::Identifier(name)) => {
                    kind = skip_item(lexer).map(|()| Some(name))?
                }
                _ => skip_item(lexer)?,
            }
        }
        if let Some(range) = unsupported {
            let kind = kind
                .map_or("acceptance with `Fin` or `|`".into(), |kind| format!("{kind} acceptance"));
            let message = format!("{kind} is not supported, only Büchi and generalised Büchi");
            return Err(HoaError { range, message });
        }
        if lexer.token == HoaToken::Symbol("--BODY--") && !seen.contains("Acceptance:") {
            return Err(lexer.create_error("the header has no `Acceptance:`"));
        }
        lexer.expect_symbol("--BODY--")?;
        Ok(header)
    }

    /// Parses the acceptance condition. Returns `None` for a conjunction of `Inf`, `t` and `f`, and
    /// otherwise the byte range of the unsupported token.
    fn parse_acceptance(&mut self, lexer: &mut HoaLexer) -> Result<Option<Range<usize>>, HoaError> {
        self.declared_set_count = lexer.parse_count("acceptance sets", i32::MAX as usize)?;
        let mut depth = 0_usize;
        loop {
            while lexer.consume_symbol("(")? {
                depth += 1;
            }
            let (token, range) = (lexer.token, lexer.range.clone());
            let condition = match token {
                HoaToken::Identifier("t") => lexer.read_next_token().map(|()| None)?,
                HoaToken::Identifier("f") => {
                    lexer.read_next_token().map(|()| Some(HoaCondition::False))?
                }
                HoaToken::Identifier("Inf") => Some(self.parse_inf_condition(lexer)?),
                HoaToken::Identifier("Fin") => return skip_item(lexer).map(|()| Some(range)),
                _ => return Err(lexer.create_error("expected `Inf`, `t` or `f`")),
            };
            self.conditions.extend(condition.filter(|new| !self.conditions.contains(new)));
            if self.conditions.len() > MAX_SETS as usize {
                return Err(HoaError {
                    range,
                    message: format!("more than {MAX_SETS} acceptance sets"),
                });
            }
            while depth > 0 && lexer.consume_symbol(")")? {
                depth -= 1;
            }
            if lexer.token == HoaToken::Symbol("|") {
                let range = lexer.range.clone();
                return skip_item(lexer).map(|()| Some(range));
            }
            if !lexer.consume_symbol("&")? {
                return if depth == 0 { Ok(None) } else { Err(lexer.create_error("expected `)`")) };
            }
        }
    }

    fn parse_inf_condition(&self, lexer: &mut HoaLexer) -> Result<HoaCondition, HoaError> {
        lexer.read_next_token()?;
        lexer.expect_symbol("(")?;
        let condition =
            if lexer.consume_symbol("!")? { HoaCondition::NotInSet } else { HoaCondition::InSet };
        let set = lexer.parse_index("acceptance set", self.declared_set_count)?;
        lexer.expect_symbol(")").map(|()| condition(set))
    }
}

/// Parses the target of a `Start:` item or an edge, which must be below `state_count`.
pub fn parse_target_state(lexer: &mut HoaLexer, state_count: usize) -> Result<usize, HoaError> {
    let state = lexer.parse_index("state", state_count)?;
    if lexer.token == HoaToken::Symbol("&") {
        return Err(lexer.create_error("alternating automata are not supported"));
    }
    Ok(state)
}

fn parse_proposition_names(lexer: &mut HoaLexer) -> Result<Vec<String>, HoaError> {
    let range = lexer.range.clone();
    let count = lexer.parse_count("propositions", MAX_PROPOSITIONS)?;
    let mut names = Vec::new();
    while let HoaToken::String(name) = lexer.token {
        names.push(unescape_string(name));
        lexer.read_next_token()?;
    }
    if names.len() != count {
        let message =
            format!("`AP:` declares {count} propositions, but lists {} names", names.len());
        return Err(HoaError { range, message });
    }
    Ok(names)
}

fn skip_item(lexer: &mut HoaLexer) -> Result<(), HoaError> {
    while !matches!(lexer.token, HoaToken::Header(_) | HoaToken::Symbol("--BODY--") | HoaToken::End)
    {
        lexer.read_next_token()?;
    }
    Ok(())
}
