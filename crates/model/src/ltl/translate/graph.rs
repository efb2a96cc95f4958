//! The intermediate automaton: one BDD-labelled edge for each pair of states.
//!
//! For each acceptance set, an edge stores the letters on which it is in that set, so `n` fairness
//! assumptions take `n` BDDs instead of 2^n edges. Merging parallel edges by uniting their marks,
//! or splitting them again, preserves the language: a run that can take each mark infinitely often
//! can take the marks in turn.

use std::collections::BTreeMap;
use std::hash::Hash;

use foldhash::HashMap;

use crate::ltl::bdd::{Bdd, BddManager};
use crate::ltl::scc::SccDecomposition;
use crate::ltl::{MAX_STATES, MAX_TRANSITIONS, TooLarge};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct BddLabel {
    pub guard: Bdd,
    /// For each acceptance set, the subset of `guard` that is in the set.
    pub marks: Vec<Bdd>,
}

impl BddLabel {
    /// Returns a label that is in all `set_count` sets if `marked`, and otherwise in none.
    pub fn new_uniform(guard: Bdd, set_count: usize, marked: bool) -> BddLabel {
        BddLabel { guard, marks: vec![if marked { guard } else { Bdd::FALSE }; set_count] }
    }

    pub fn is_fully_marked(&self) -> bool {
        self.marks.iter().all(|&mark| mark == self.guard)
    }

    /// Returns the result of applying `operation` to the two guards and to each pair of marks.
    pub fn combine_labels(
        &self,
        other: &BddLabel,
        mut operation: impl FnMut(Bdd, Bdd) -> Result<Bdd, TooLarge>,
    ) -> Result<BddLabel, TooLarge> {
        let guard = operation(self.guard, other.guard)?;
        let marks =
            self.marks.iter().zip(&other.marks).map(|(&mark, &other)| operation(mark, other));
        Ok(BddLabel { guard, marks: marks.collect::<Result<_, _>>()? })
    }

    /// Returns the letters of this label on which `other` is enabled with at least the same marks.
    pub fn get_covered_letters(
        &self,
        other: &BddLabel,
        bdds: &mut BddManager,
    ) -> Result<Bdd, TooLarge> {
        let mut letters = bdds.intersect_sets(self.guard, other.guard)?;
        for (&mark, &other) in self.marks.iter().zip(&other.marks) {
            if letters == Bdd::FALSE {
                break;
            }
            let missing = bdds.subtract_sets(mark, other)?;
            letters = bdds.subtract_sets(letters, missing)?;
        }
        Ok(letters)
    }
}

/// Selects the part of a dominated edge that is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DominanceMode {
    /// Removes the dominated letters, which makes the automaton more deterministic.
    Letters,
    /// Removes only fully dominated edges, because the remaining letters can require exponentially
    /// many cubes.
    WholeEdges,
}

/// The outgoing edges of a state, by target. No guard is empty.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct BddEdges<Target = usize>(pub BTreeMap<Target, BddLabel>);

impl<Target: Ord + Clone> BddEdges<Target> {
    pub fn new() -> BddEdges<Target> {
        BddEdges(BTreeMap::new())
    }

    pub fn add_edge(
        &mut self,
        target: Target,
        label: BddLabel,
        bdds: &mut BddManager,
    ) -> Result<(), TooLarge> {
        bdds.consume_step_budget(16 + label.marks.len())?;
        if let Some(existing) = self.0.get_mut(&target) {
            *existing = existing
                .combine_labels(&label, |left, right| bdds.compute_set_union(left, right))?;
        } else if label.guard != Bdd::FALSE {
            self.0.insert(target, label);
        }
        Ok(())
    }

    /// Returns the letters of `label` that no edge to an `eligible` target covers.
    pub fn get_uncovered_letters(
        &self,
        label: &BddLabel,
        bdds: &mut BddManager,
        eligible: impl Fn(&Target) -> bool,
    ) -> Result<Bdd, TooLarge> {
        let mut uncovered = label.guard;
        for (target, other) in &self.0 {
            bdds.consume_step_budget(1)?;
            if eligible(target) {
                let matched = label.get_covered_letters(other, bdds)?;
                uncovered = bdds.subtract_sets(uncovered, matched)?;
                if uncovered == Bdd::FALSE {
                    break;
                }
            }
        }
        Ok(uncovered)
    }

    /// Returns the edges without the parts that edges to better targets cover. `is_better` must be
    /// a strict partial order.
    pub fn remove_dominated_edges(
        &self,
        trim: DominanceMode,
        bdds: &mut BddManager,
        is_better: impl Fn(&Target, &Target) -> bool,
    ) -> Result<BddEdges<Target>, TooLarge> {
        let mut kept = BddEdges::new();
        for (target, label) in &self.0 {
            let uncovered =
                self.get_uncovered_letters(label, bdds, |other| is_better(other, target))?;
            let uncovered = if trim == DominanceMode::WholeEdges && uncovered != Bdd::FALSE {
                label.guard
            } else {
                uncovered
            };
            let label = label
                .combine_labels(label, |letters, _| bdds.intersect_sets(letters, uncovered))?;
            kept.add_edge(target.clone(), label, bdds)?;
        }
        Ok(kept)
    }
}

/// An automaton with BDD labels. State 0 is initial.
#[derive(Clone, PartialEq, Eq)]
pub struct BddAutomaton {
    pub states: Vec<BddEdges>,
    pub set_count: usize,
}

impl BddAutomaton {
    /// Returns the graph that `successors` reaches from `initial`, and the key of each state.
    pub fn from_successors<Key: Ord + Hash + Clone>(
        initial: Key,
        set_count: usize,
        mut successors: impl FnMut(&Key) -> Result<BddEdges<Key>, TooLarge>,
    ) -> Result<(BddAutomaton, Vec<Key>), TooLarge> {
        let mut indices = HashMap::from_iter([(initial.clone(), 0)]);
        let (mut keys, mut states, mut edge_count) = (vec![initial], Vec::new(), 0);
        while let Some(key) = keys.get(states.len()) {
            let BddEdges(outgoing) = successors(key)?;
            edge_count += outgoing.len();
            let numbered = outgoing.into_iter().map(|(target, label)| {
                let number = indices.entry(target).or_insert_with_key(|target| {
                    keys.push(target.clone());
                    keys.len() - 1
                });
                (*number, label)
            });
            states.push(BddEdges(numbered.collect()));
            if keys.len() > MAX_STATES {
                return Err(TooLarge::States);
            }
            if edge_count > MAX_TRANSITIONS {
                return Err(TooLarge::Transitions);
            }
        }
        Ok((BddAutomaton { states, set_count }, keys))
    }

    /// Returns the reachable graph after redirecting each edge to `substitute(target)`. An edge
    /// without a substitute is removed.
    pub fn redirect_edges(
        &self,
        bdds: &mut BddManager,
        substitute: impl Fn(usize) -> Option<usize>,
    ) -> Result<BddAutomaton, TooLarge> {
        let successors = |&state: &usize| {
            let mut edges = BddEdges::new();
            for (&target, label) in &self.states[state].0 {
                if let Some(target) = substitute(target) {
                    edges.add_edge(target, label.clone(), bdds)?;
                }
            }
            Ok(edges)
        };
        Ok(BddAutomaton::from_successors(substitute(0).unwrap_or(0), self.set_count, successors)?.0)
    }

    /// Returns the source, target and label of every edge.
    pub fn iter_edges(&self) -> impl Iterator<Item = (usize, usize, &BddLabel)> {
        self.states.iter().enumerate().flat_map(|(source, edges)| {
            edges.0.iter().map(move |(&target, label)| (source, target, label))
        })
    }

    pub fn iter_edges_mut(&mut self) -> impl Iterator<Item = (usize, usize, &mut BddLabel)> {
        self.states.iter_mut().enumerate().flat_map(|(source, edges)| {
            edges.0.iter_mut().map(move |(&target, label)| (source, target, label))
        })
    }

    pub fn compute_sccs(&self) -> SccDecomposition {
        SccDecomposition::new(
            self.states.len(),
            self.iter_edges().map(|(source, target, _)| (source, target)),
        )
    }

    /// Returns the labels of the internal edges of each component in `sccs`.
    pub fn list_internal_labels(&self, sccs: &SccDecomposition) -> Vec<Vec<&BddLabel>> {
        let mut inner = vec![Vec::new(); sccs.members.len()];
        for (source, target, label) in self.iter_edges() {
            if sccs.component_of[source] == sccs.component_of[target] {
                inner[sccs.component_of[source]].push(label);
            }
        }
        inner
    }

    /// Returns whether each component in `sccs` contains an accepting cycle.
    pub fn find_accepting_components(&self, sccs: &SccDecomposition) -> Vec<bool> {
        let accepts = |inner: Vec<&BddLabel>| {
            let is_visited = |set: usize| inner.iter().any(|label| label.marks[set] != Bdd::FALSE);
            !inner.is_empty() && (0..self.set_count).all(is_visited)
        };
        self.list_internal_labels(sccs).into_iter().map(accepts).collect()
    }

    pub fn is_universal(&self, state: usize) -> bool {
        let self_loop = self.states[state].0.get(&state);
        self_loop.is_some_and(|label| label.guard == Bdd::TRUE && label.is_fully_marked())
    }

    /// Returns whether a word is accepted exactly when a run on it reaches a universal state.
    pub fn is_terminal(&self) -> bool {
        let sccs = self.compute_sccs();
        let accepting = self.find_accepting_components(&sccs);
        (0..self.states.len())
            .all(|state| !accepting[sccs.component_of[state]] || self.is_universal(state))
    }
}
