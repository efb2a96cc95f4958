//! Runs a nondeterministic Büchi automaton on the proposition values of a prefix or a lasso.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::truth_table::TruthTable;
use crate::ltl::{BuchiAutomaton, BuchiTransition, ComponentStrength};

/// The current states of a nondeterministic automaton, each with the union of the acceptance marks
/// on the paths to it.
pub(super) type AutomatonFrontier = BTreeMap<usize, u64>;

/// Returns the successor of `frontier` after `automaton` reads the state at `position`.
fn advance_frontier(
    automaton: &BuchiAutomaton,
    truth_table: &TruthTable,
    frontier: &AutomatonFrontier,
    position: usize,
) -> AutomatonFrontier {
    let is_enabled = |transition: &&BuchiTransition| {
        let mut literals = transition.label.iter();
        literals
            .all(|literal| truth_table.get_value(position, literal.atom) == Some(literal.positive))
    };
    let mut next = AutomatonFrontier::new();
    for (&source, marks) in frontier {
        for transition in automaton.states[source].iter().filter(is_enabled) {
            *next.entry(transition.target).or_default() |= marks | transition.marks;
        }
    }
    next
}

/// Returns the position of the first state after which the frontier of `automaton` satisfies
/// `predicate`.
pub(super) fn find_first_frontier(
    automaton: &BuchiAutomaton,
    truth_table: &TruthTable,
    predicate: impl Fn(&AutomatonFrontier) -> bool,
) -> Option<usize> {
    let mut frontier = AutomatonFrontier::from([(0, 0)]);
    (0..truth_table.state_count).find(|&position| {
        frontier = advance_frontier(automaton, truth_table, &frontier, position);
        predicate(&frontier)
    })
}

/// Returns the position of the first state after which `automaton` accepts every continuation.
pub(super) fn find_accepted_prefix(
    automaton: &BuchiAutomaton,
    truth_table: &TruthTable,
) -> Option<usize> {
    find_first_frontier(automaton, truth_table, |frontier| {
        frontier.keys().any(|&state| automaton.is_universal(state))
    })
}

/// Returns whether `automaton` accepts the lasso whose cycle has the positions in `cycle`.
///
/// A transition of `rounds` summarises all paths between two automaton states over one round of the
/// cycle. It has the union of their marks, since a run that takes it infinitely often can alternate
/// between those paths.
pub(super) fn is_lasso_accepted(
    automaton: &BuchiAutomaton,
    truth_table: &TruthTable,
    cycle: Range<usize>,
) -> bool {
    let read_range = |source: usize, positions: Range<usize>| {
        positions.fold(AutomatonFrontier::from([(source, 0)]), |frontier, position| {
            advance_frontier(automaton, truth_table, &frontier, position)
        })
    };
    let mut rounds = BuchiAutomaton { states: Vec::new(), set_count: automaton.set_count };
    let mut sources = Vec::from_iter(read_range(0, 0..cycle.start).into_keys());
    let mut state_indices: HashMap<usize, usize> = sources.iter().copied().zip(0..).collect();
    while let Some(&source) = sources.get(rounds.states.len()) {
        let transitions = read_range(source, cycle.clone()).into_iter().map(|(state, marks)| {
            let target = *state_indices.entry(state).or_insert_with(|| {
                sources.push(state);
                sources.len() - 1
            });
            BuchiTransition { label: Vec::new(), target, marks }
        });
        rounds.states.push(transitions.collect());
    }
    !sources.is_empty()
        && rounds
            .compute_components()
            .iter()
            .any(|component| component.strength != ComponentStrength::Rejecting)
}
