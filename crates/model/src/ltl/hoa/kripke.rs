//! Parses Kripke structures in HOA: automata that accept every run and have one letter per state.

use std::ops::Range;

use super::header::{HoaHeader, parse_target_state};
use super::label::HoaLabelParser;
use super::lexer::{HoaLexer, HoaToken, unescape_string};
use super::{HoaError, parse_end_marker, run_on_large_stack};
use crate::ltl::AtomLiteral;

const MAX_STATES: usize = 1 << 26;

pub struct HoaKripkeStructure {
    pub propositions: Vec<String>,
    /// The states, in source order.
    pub states: Vec<HoaState>,
}

pub struct HoaState {
    pub number: usize,
    pub name: Option<String>,
    pub range: Range<usize>,
    /// The indices of the true propositions.
    pub true_propositions: Vec<usize>,
    /// Indices into `states` of the enclosing structure.
    pub successors: Vec<usize>,
    pub is_initial: bool,
}

pub fn parse_kripke_structure(text: &str) -> Result<HoaKripkeStructure, HoaError> {
    run_on_large_stack(|| {
        let (mut lexer, mut labels) = (HoaLexer::new(text)?, HoaLabelParser::new());
        let header = HoaHeader::parse_header(&mut lexer, &mut labels, MAX_STATES)?;
        if !header.conditions.is_empty() {
            let message = "a model must accept every run (`Acceptance: 0 t`); pass a property automaton with `--automaton`";
            return Err(HoaError { range: 0..4, message: message.into() });
        } else if header.starts.is_empty() {
            return Err(HoaError {
                range: 0..4,
                message: "there is no initial state: S0 is empty without `Start:`".into(),
            });
        }
        let (mut states, mut targets, mut state_indices) =
            (Vec::new(), Vec::new(), foldhash::HashMap::default());
        while lexer.token == HoaToken::Header("State:") {
            lexer.read_next_token()?;
            let state = parse_state(&mut lexer, &mut labels, &header, |target, range| {
                targets.push((Some(states.len()), target, range))
            })?;
            if state_indices.insert(state.number, states.len()).is_some() {
                return Err(HoaError {
                    range: state.range,
                    message: format!("state {} is listed twice", state.number),
                });
            }
            states.push(state);
        }
        parse_end_marker(&mut lexer, &labels, &header)?;
        let starts = header.starts.into_iter().map(|(start, range)| (None, start, range));
        for (source, target, range) in starts.chain(targets) {
            let missing =
                || HoaError { range, message: format!("state {target} is not listed in the body") };
            let target = *state_indices.get(&target).ok_or_else(missing)?;
            match source {
                Some(source) => states[source].successors.push(target),
                None => states[target].is_initial = true,
            }
        }
        Ok(HoaKripkeStructure { propositions: header.names, states })
    })
}

/// Parses a state, calling `add_edge` for each edge. The label is either on the state or repeated
/// on each edge.
fn parse_state(
    lexer: &mut HoaLexer,
    labels: &mut HoaLabelParser,
    header: &HoaHeader,
    mut add_edge: impl FnMut(usize, Range<usize>),
) -> Result<HoaState, HoaError> {
    let (mut letter, limit) =
        (labels.parse_label(lexer)?, header.state_count.unwrap_or(MAX_STATES));
    let (range, number, mut name) = (lexer.range.clone(), lexer.parse_index("state", limit)?, None);
    if let HoaToken::String(text) = lexer.token {
        name = Some(unescape_string(text));
        lexer.read_next_token()?;
    }
    loop {
        if lexer.consume_symbol("{")? {
            while !lexer.consume_symbol("}")? {
                lexer.parse_index("acceptance set", header.declared_set_count)?;
            }
        }
        if !matches!(lexer.token, HoaToken::Integer(_) | HoaToken::Symbol("[")) {
            break;
        }
        if let Some(edge_label) = labels.parse_label(lexer)?
            && *letter.get_or_insert_with(|| edge_label.clone()) != edge_label
        {
            return Err(lexer.create_error(format!(
                "the edges of state {number} have different labels, so this is not a Kripke structure"
            )));
        }
        let target_range = lexer.range.clone();
        add_edge(parse_target_state(lexer, limit)?, target_range);
    }
    let true_propositions = match &letter.unwrap_or(vec![Vec::new()])[..] {
        [cube] if cube.len() >= header.names.len() => cube
            .iter()
            .filter(|literal| literal.positive)
            .map(|literal: &AtomLiteral| literal.atom)
            .collect(),
        _ => {
            return Err(HoaError {
                range,
                message: format!(
                    "the label of state {number} must assign a truth value to every proposition"
                ),
            });
        }
    };
    Ok(HoaState {
        number,
        name,
        range,
        true_propositions,
        successors: Vec::new(),
        is_initial: false,
    })
}
