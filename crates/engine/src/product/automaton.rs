//! The Büchi automaton of a negated property, with the SCC data that the emptiness check uses.

use std::collections::BTreeSet;

use crate::ltl::{AutomatonComponent, BuchiAutomaton, BuchiTransition, ComponentStrength};

/// The valuations of an automaton state that reads more atoms are neither enumerated nor cached.
pub const MAX_ENUMERATED_ATOMS: usize = 10;

/// An automaton that accepts the counterexamples.
pub struct PropertyAutomaton {
    /// The automaton, whose atoms are the system's propositions. For a never claim, the claim's
    /// control-flow graph.
    pub(super) automaton: BuchiAutomaton,
    /// The index of the never claim, if the system executes the automaton itself.
    pub(super) claim: Option<usize>,
    components: Vec<AutomatonComponent>,
    /// For each state, the atoms that its transitions read, in ascending order.
    pub(super) atoms: Vec<Vec<usize>>,
    /// For each state, whether reaching it is a violation.
    pub(super) is_final: Vec<bool>,
    /// Whether a finite run is extended by repeating its last state.
    pub(super) has_stutter_extension: bool,
}

/// A transition of the automaton, which labels an edge of the product.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct AutomatonEdge {
    pub(super) target: u16,
    pub(super) is_target_final: bool,
    /// A bit for each acceptance set that contains the transition.
    pub marks: u64,
    /// Whether the target is in an accepting SCC, so that the successor may lie on an accepting cycle.
    pub is_candidate: bool,
    /// Whether source and target are in the same accepting SCC.
    pub is_internal: bool,
}

impl PropertyAutomaton {
    pub fn from_automaton(
        automaton: BuchiAutomaton,
        has_stutter_extension: bool,
    ) -> PropertyAutomaton {
        let is_final = (0..automaton.states.len())
            .map(|state| has_stutter_extension && automaton.is_universal(state))
            .collect();
        let collect_atoms = |transitions: &Vec<BuchiTransition>| {
            let literals = transitions.iter().flat_map(|transition| &transition.label);
            Vec::from_iter(literals.map(|literal| literal.atom).collect::<BTreeSet<usize>>())
        };
        let atoms = automaton.states.iter().map(collect_atoms).collect();
        PropertyAutomaton {
            components: automaton.compute_components(),
            atoms,
            automaton,
            claim: None,
            is_final,
            has_stutter_extension,
        }
    }

    /// Wraps the never claim with index `claim`. `control_flow` must have every transition of the
    /// claim, with the marks on those that leave an accepting state.
    pub fn from_claim(
        claim: usize,
        control_flow: BuchiAutomaton,
        is_final: Vec<bool>,
    ) -> PropertyAutomaton {
        PropertyAutomaton {
            claim: Some(claim),
            is_final,
            ..PropertyAutomaton::from_automaton(control_flow, true)
        }
    }

    #[inline]
    pub(super) fn get_strength(&self, state: usize) -> ComponentStrength {
        if self.is_final[state] {
            ComponentStrength::Rejecting
        } else {
            self.components[state].strength
        }
    }

    fn get_max_strength(&self) -> Option<ComponentStrength> {
        (0..self.is_final.len()).map(|state| self.get_strength(state)).max()
    }

    /// Returns whether some counterexample may need a cycle rather than a finite prefix.
    pub fn needs_cycles(&self) -> bool {
        self.get_max_strength() > Some(ComponentStrength::Rejecting)
    }

    /// Returns the number of acceptance sets that OWCTY must test: none for a weak automaton.
    pub fn count_tested_sets(&self) -> u32 {
        if self.get_max_strength() == Some(ComponentStrength::Strong) || self.claim.is_some() {
            self.automaton.set_count
        } else {
            0
        }
    }

    /// Returns a bit for each acceptance set.
    pub fn get_all_marks(&self) -> u64 {
        self.automaton.get_all_marks()
    }

    /// Returns whether the product contains every reachable state of the system. It does if the
    /// automaton can read every word, by staying among states that have a transition for each letter.
    pub fn covers_every_state(&self) -> bool {
        let mut is_total = vec![self.claim.is_none(); self.atoms.len()];
        let mut has_changed = true;
        while is_total[0] && std::mem::take(&mut has_changed) {
            for state in 0..is_total.len() {
                if is_total[state] && !self.covers_every_letter(state, &is_total) {
                    (is_total[state], has_changed) = (false, true);
                }
            }
        }
        is_total[0]
    }

    /// Returns whether each letter is known to enable a transition from `state` to a state that
    /// satisfies `is_allowed`.
    fn covers_every_letter(&self, state: usize, is_allowed: &[bool]) -> bool {
        let (atoms, transitions) = (&self.atoms[state], &self.automaton.states[state]);
        let list_allowed = || transitions.iter().filter(|transition| is_allowed[transition.target]);
        let is_covered = |valuation: usize| {
            let is_true =
                |atom| atoms.binary_search(&atom).is_ok_and(|bit| valuation >> bit & 1 != 0);
            list_allowed().any(|transition| transition.is_enabled(is_true))
        };
        list_allowed().any(|transition| transition.label.is_empty())
            || (atoms.len() <= MAX_ENUMERATED_ATOMS && (0..1 << atoms.len()).all(is_covered))
    }

    /// Returns the enabled edges from `state`, those to a final state first. `get_value` gives the
    /// value of an atom by its index in `self.atoms[state]`.
    #[cold]
    pub(super) fn compute_enabled_edges(
        &self,
        state: usize,
        get_value: impl Fn(usize) -> bool,
        is_internal_only: bool,
    ) -> Box<[AutomatonEdge]> {
        let is_true = |atom: usize| self.atoms[state].binary_search(&atom).is_ok_and(&get_value);
        let mut edges: Vec<AutomatonEdge> = Vec::new();
        for transition in
            self.automaton.states[state].iter().filter(|transition| transition.is_enabled(is_true))
        {
            // A run can alternate among parallel transitions, so their marks may be merged.
            match edges.iter_mut().find(|edge| usize::from(edge.target) == transition.target) {
                Some(edge) => edge.marks |= transition.marks,
                None => edges.push(self.create_edge(state, transition.target, transition.marks)),
            }
        }
        edges.retain(|edge| edge.is_internal || !is_internal_only);
        edges.sort_by_key(|edge| !edge.is_target_final);
        edges.into()
    }

    #[inline]
    pub(super) fn create_edge(&self, source: usize, target: usize, marks: u64) -> AutomatonEdge {
        let is_candidate = self.get_strength(target) != ComponentStrength::Rejecting;
        AutomatonEdge {
            target: target as u16,
            is_target_final: self.is_final[target],
            marks,
            is_candidate,
            is_internal: is_candidate
                && self.components[source].index == self.components[target].index,
        }
    }
}
