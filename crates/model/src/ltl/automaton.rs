//! Transition-based generalised Büchi automata.

use super::scc::SccDecomposition;

pub const MAX_STATES: usize = 65_000;
pub const MAX_TRANSITIONS: usize = 1_000_000;
pub const MAX_SETS: u32 = u64::BITS;

/// The limit that an automaton exceeds.
#[derive(Clone, Copy, PartialEq, Eq, Debug, thiserror::Error)]
pub enum TooLarge {
    #[error("the automaton has more than {MAX_STATES} states")]
    States,
    #[error("the automaton has more than {MAX_TRANSITIONS} transitions")]
    Transitions,
    #[error("the automaton is too large: its construction exceeds the step limit")]
    Steps,
}

/// Accepts a word if some run from state 0 passes a transition of each acceptance set infinitely
/// often. With no sets, every infinite run accepts.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct BuchiAutomaton {
    /// The outgoing transitions of each state. There is at least one state.
    pub states: Vec<Vec<BuchiTransition>>,
    /// The number of acceptance sets, at most 64.
    pub set_count: u32,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct BuchiTransition {
    /// A conjunction of literals; the empty conjunction is true.
    pub label: Vec<AtomLiteral>,
    pub target: usize,
    /// Bit `i` puts the transition in acceptance set `i`.
    pub marks: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct AtomLiteral {
    pub atom: usize,
    pub positive: bool,
}

/// The strength of a strongly connected component (Renault et al. 2013).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum ComponentStrength {
    /// No cycle is accepting.
    Rejecting,
    /// Every cycle is accepting.
    Weak,
    /// Acceptance depends on the marks of the cycle.
    Strong,
}

/// A strongly connected component.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct AutomatonComponent {
    /// The index in reverse topological order: no transition leads to a higher index.
    pub index: usize,
    pub strength: ComponentStrength,
}

impl BuchiTransition {
    pub fn is_enabled(&self, mut holds: impl FnMut(usize) -> bool) -> bool {
        self.label.iter().all(|literal| holds(literal.atom) == literal.positive)
    }
}

impl BuchiAutomaton {
    /// Returns the marks of a transition that is in every acceptance set.
    pub fn get_all_marks(&self) -> u64 {
        u64::MAX.checked_shr(MAX_SETS - self.set_count).unwrap_or(0)
    }

    /// Returns every transition with its source state.
    pub fn iter_transitions(&self) -> impl Iterator<Item = (usize, &BuchiTransition)> {
        let states = self.states.iter().enumerate();
        states.flat_map(|(source, outgoing)| {
            outgoing.iter().map(move |transition| (source, transition))
        })
    }

    /// Returns the component of each state. Labels are ignored, so the result is sound for any
    /// labels.
    pub fn compute_components(&self) -> Vec<AutomatonComponent> {
        let sccs_without = |marks: u64| {
            let kept =
                self.iter_transitions().filter(|(_, transition)| transition.marks & marks == 0);
            SccDecomposition::new(
                self.states.len(),
                kept.map(|(source, transition)| (source, transition.target)),
            )
        };
        let sccs = sccs_without(0);
        let mut component_marks = vec![0; sccs.members.len()];
        for (source, transition) in self.iter_transitions() {
            if sccs.component_of[source] == sccs.component_of[transition.target] {
                component_marks[sccs.component_of[source]] |= transition.marks;
            }
        }
        let mut avoids_a_set = vec![false; sccs.members.len()];
        for set in 0..self.set_count {
            sccs_without(1 << set)
                .iter_cyclic_states()
                .for_each(|state| avoids_a_set[sccs.component_of[state]] = true);
        }
        let strength = |index: usize| {
            if !sccs.is_cyclic[index] || !component_marks[index] & self.get_all_marks() != 0 {
                ComponentStrength::Rejecting
            } else if avoids_a_set[index] {
                ComponentStrength::Strong
            } else {
                ComponentStrength::Weak
            }
        };
        sccs.component_of
            .iter()
            .map(|&index| AutomatonComponent { index, strength: strength(index) })
            .collect()
    }

    /// Returns whether `state` has a self-loop with the label true and all marks, and so accepts
    /// every word.
    pub fn is_universal(&self, state: usize) -> bool {
        self.states[state].iter().any(|transition| {
            transition.target == state
                && transition.label.is_empty()
                && !transition.marks & self.get_all_marks() == 0
        })
    }

    /// Returns whether all outgoing transitions of each state have the same marks.
    pub fn is_state_based(&self) -> bool {
        self.iter_transitions()
            .all(|(source, transition)| transition.marks == self.states[source][0].marks)
    }
}
