//! Parses automata in version 1 of the Hanoi Omega-Automata format.
//!
//! Every unsupported feature that could change the language is an error: acceptance other than
//! generalised Büchi, alternation, and unknown upper-case header items.

mod header;
mod kripke;
mod label;
mod lexer;

use std::ops::Range;

use super::{
    AtomLiteral, BuchiAutomaton, BuchiTransition, MAX_STATES, MAX_TRANSITIONS, TooLarge,
    run_with_stack,
};
use header::{HoaCondition, HoaHeader, parse_target_state};
pub(crate) use kripke::{HoaKripkeStructure, HoaState, parse_kripke_structure};
use label::HoaLabelParser;
use lexer::{HoaLexer, HoaToken};

pub const MAX_PROPOSITIONS: usize = 10_000;
const MAX_NESTING: usize = 1_000;
/// The stack size that suffices for recursion to the depths `MAX_PROPOSITIONS` and `MAX_NESTING`.
const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
#[error("{message}")]
pub struct HoaError {
    /// The byte range of the invalid text.
    pub range: Range<usize>,
    pub message: String,
}

/// Returns the single automaton in `text` and the name of each atom.
///
/// A single start state swaps indices with state 0. Otherwise state 0 is a new state with the
/// transitions of all start states.
pub fn parse_automaton(text: &str) -> Result<(BuchiAutomaton, Vec<String>), HoaError> {
    run_on_large_stack(|| {
        let (mut lexer, mut labels) = (HoaLexer::new(text)?, HoaLabelParser::new());
        let header = HoaHeader::parse_header(&mut lexer, &mut labels, MAX_STATES)?;
        HoaBodyParser {
            lexer,
            labels,
            header,
            states: Vec::new(),
            targets: Vec::new(),
            transition_count: 0,
        }
        .parse_body()
    })
}

fn run_on_large_stack<T: Send>(
    operation: impl FnOnce() -> Result<T, HoaError> + Send,
) -> Result<T, HoaError> {
    let no_stack = || Err(HoaError { range: 0..0, message: "out of memory".into() });
    run_with_stack(STACK_BYTES, operation).unwrap_or_else(no_stack)
}

/// Parses `--END--`, and checks that `header` declares every proposition that `labels` has seen.
fn parse_end_marker(
    lexer: &mut HoaLexer,
    labels: &HoaLabelParser,
    header: &HoaHeader,
) -> Result<(), HoaError> {
    if !lexer.consume_symbol("--END--")? {
        return Err(lexer.create_error("expected an edge, `State:` or `--END--`"));
    }
    if lexer.token != HoaToken::End {
        return Err(lexer.create_error("expected the end of the file, after one automaton"));
    }
    let count = header.names.len();
    if let Some((atom, range)) =
        labels.highest_proposition.clone().filter(|&(atom, _)| atom >= count)
    {
        let message = format!("there is no proposition {atom}: the header declares {count}");
        return Err(HoaError { range, message });
    }
    Ok(())
}

struct HoaBodyParser<'a> {
    lexer: HoaLexer<'a>,
    labels: HoaLabelParser<'a>,
    header: HoaHeader,
    /// The transitions of each state, or `None` for a state that has not been listed.
    states: Vec<Option<Vec<BuchiTransition>>>,
    /// The target of each edge and its byte range.
    targets: Vec<(usize, Range<usize>)>,
    transition_count: usize,
}

impl HoaBodyParser<'_> {
    fn parse_body(mut self) -> Result<(BuchiAutomaton, Vec<String>), HoaError> {
        while self.lexer.token == HoaToken::Header("State:") {
            self.lexer.read_next_token()?;
            self.parse_state()?;
        }
        parse_end_marker(&mut self.lexer, &self.labels, &self.header)?;
        // Treating an unlisted state as terminal would drop the runs through that state.
        for (state, range) in self.header.starts.iter().chain(&self.targets) {
            if self.states.get(*state).is_none_or(Option::is_none) {
                let message = format!("state {state} is not listed in the body");
                return Err(HoaError { range: range.clone(), message });
            }
        }
        let starts = self.header.starts.iter().map(|&(start, _)| start).collect();
        let states = self.states.into_iter().map(Option::unwrap_or_default).collect();
        let automaton = BuchiAutomaton { states, set_count: self.header.conditions.len() as u32 };
        Ok((set_start_states(automaton, starts), self.header.names))
    }

    fn get_state_limit(&self) -> usize {
        self.header.state_count.unwrap_or(MAX_STATES)
    }

    fn parse_state(&mut self) -> Result<(), HoaError> {
        let state_label = self.labels.parse_label(&mut self.lexer)?;
        let range = self.lexer.range.clone();
        let state = self.lexer.parse_index("state", self.get_state_limit())?;
        if let HoaToken::String(_) = self.lexer.token {
            self.lexer.read_next_token()?;
        }
        let state_sets = self.parse_acceptance_sets()?;
        let (mut transitions, mut explicit_count, mut implicit_count) = (Vec::new(), 0, 0);
        while matches!(self.lexer.token, HoaToken::Integer(_) | HoaToken::Symbol("[")) {
            let cubes = match (self.labels.parse_label(&mut self.lexer)?, &state_label) {
                (Some(_), Some(_)) => {
                    return Err(self
                        .lexer
                        .create_error("both this edge and its state have a label"));
                }
                (Some(cubes), None) => {
                    explicit_count += 1;
                    cubes
                }
                (None, Some(cubes)) => cubes.clone(),
                (None, None) => {
                    implicit_count += 1;
                    vec![create_implicit_label(implicit_count - 1, self.header.names.len())]
                }
            };
            self.labels.consume_label_budget(&cubes, &self.lexer)?;
            self.transition_count += cubes.len();
            if self.transition_count > MAX_TRANSITIONS {
                return Err(self.lexer.create_error(TooLarge::Transitions.to_string()));
            }
            let (limit, target_range) = (self.get_state_limit(), self.lexer.range.clone());
            let target = parse_target_state(&mut self.lexer, limit)?;
            self.targets.push((target, target_range));
            let marks = (state_sets | self.parse_acceptance_sets()?)
                ^ self
                    .get_condition_mask(|condition| matches!(condition, HoaCondition::NotInSet(_)));
            transitions.extend(cubes.into_iter().map(|label| BuchiTransition {
                label,
                target,
                marks,
            }));
        }
        let atom_count = self.header.names.len();
        if implicit_count > 0
            && (explicit_count > 0
                || 1_usize.checked_shl(atom_count as u32) != Some(implicit_count))
        {
            let message = format!(
                "state {state} needs a label on every edge, or 2^{atom_count} edges with none"
            );
            return Err(HoaError { range, message });
        }
        self.states.resize(self.states.len().max(state + 1), None);
        match self.states[state].replace(transitions) {
            None => Ok(()),
            Some(_) => Err(HoaError { range, message: format!("state {state} is listed twice") }),
        }
    }

    /// Parses an optional list of acceptance sets in braces. Returns the bit mask of the conditions
    /// that refer to those sets.
    fn parse_acceptance_sets(&mut self) -> Result<u64, HoaError> {
        let mut mask = 0;
        if self.lexer.consume_symbol("{")? {
            while !self.lexer.consume_symbol("}")? {
                let set =
                    self.lexer.parse_index("acceptance set", self.header.declared_set_count)?;
                mask |= self.get_condition_mask(|condition| {
                    condition == HoaCondition::InSet(set)
                        || condition == HoaCondition::NotInSet(set)
                });
            }
        }
        Ok(mask)
    }

    fn get_condition_mask(&self, predicate: impl Fn(HoaCondition) -> bool) -> u64 {
        let conditions = self.header.conditions.iter().enumerate();
        conditions.fold(0, |bits, (bit, &condition)| bits | u64::from(predicate(condition)) << bit)
    }
}

/// Returns the implicit label of the edge with the given `index`, over `atom_count` atoms.
fn create_implicit_label(index: usize, atom_count: usize) -> Vec<AtomLiteral> {
    let is_set = |atom: usize| index.checked_shr(atom as u32).unwrap_or(0) & 1 == 1;
    (0..atom_count).map(|atom| AtomLiteral { atom, positive: is_set(atom) }).collect()
}

fn set_start_states(mut automaton: BuchiAutomaton, mut starts: Vec<usize>) -> BuchiAutomaton {
    starts.sort_unstable();
    starts.dedup();
    let states = &mut automaton.states;
    let start = if let [only] = *starts {
        only
    } else {
        states.push(starts.iter().flat_map(|&start| states[start].clone()).collect());
        states.len() - 1
    };
    states.swap(0, start);
    for transition in states.iter_mut().flatten() {
        if transition.target == 0 || transition.target == start {
            transition.target = start - transition.target;
        }
    }
    automaton
}
