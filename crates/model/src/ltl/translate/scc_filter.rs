//! Simplifications based on the strongly connected components.
//!
//! Only the marks inside an accepting component matter, and each component may number its
//! acceptance sets independently. Each function preserves the language.

use foldhash::HashMap;

use super::graph::{BddAutomaton, BddLabel};
use crate::ltl::TooLarge;
use crate::ltl::bdd::{Bdd, BddManager};
use crate::ltl::scc::SccDecomposition;

/// Returns `graph` without the states from which no word is accepted.
pub fn remove_dead_states(
    graph: &BddAutomaton,
    bdds: &mut BddManager,
) -> Result<BddAutomaton, TooLarge> {
    let sccs = graph.compute_sccs();
    let mut live = graph.find_accepting_components(&sccs);
    for &state in sccs.members.iter().flatten() {
        live[sccs.component_of[state]] |=
            graph.states[state].0.keys().any(|&target| live[sccs.component_of[target]]);
    }
    graph.redirect_edges(bdds, |state| live[sccs.component_of[state]].then_some(state))
}

/// Clears the marks in rejecting components. Edges between components get all marks if
/// `mark_bridges`, and otherwise none.
pub fn reset_irrelevant_marks(graph: &mut BddAutomaton, mark_bridges: bool) {
    let (sccs, sets) = (graph.compute_sccs(), graph.set_count);
    let accepting = graph.find_accepting_components(&sccs);
    for (source, target, label) in graph.iter_edges_mut() {
        let is_bridge = sccs.component_of[source] != sccs.component_of[target];
        if is_bridge || !accepting[sccs.component_of[source]] {
            *label = BddLabel::new_uniform(label.guard, sets, is_bridge && mark_bridges);
        }
    }
}

/// Returns `graph` with each state on no cycle replaced by a state with the same guards and
/// targets, ignoring marks. The replacement cannot reach the replaced state, which would then be on
/// a cycle, so no new cycle arises.
pub fn merge_transient_states(
    graph: &BddAutomaton,
    bdds: &mut BddManager,
) -> Result<BddAutomaton, TooLarge> {
    let sccs = graph.compute_sccs();
    let get_signature = |state: usize| -> Vec<(usize, Bdd)> {
        graph.states[state].0.iter().map(|(&target, label)| (target, label.guard)).collect()
    };
    let mut state_by_signature: HashMap<_, _> =
        sccs.iter_cyclic_states().map(|state| (get_signature(state), state)).collect();
    let substitutes: Vec<usize> = (0..graph.states.len())
        .map(|state| match sccs.is_cyclic[sccs.component_of[state]] {
            true => state,
            false => *state_by_signature.entry(get_signature(state)).or_insert(state),
        })
        .collect();
    graph.redirect_edges(bdds, |state| Some(substitutes[state]))
}

/// Returns `graph` with only the acceptance sets that each component needs, renumbered from 0.
pub fn minimize_acceptance_sets(
    graph: &BddAutomaton,
    bdds: &mut BddManager,
) -> Result<BddAutomaton, TooLarge> {
    let sccs = graph.compute_sccs();
    let accepting = graph.find_accepting_components(&sccs);
    let mut needed = find_avoidable_sets(graph, &sccs, bdds)?;
    let mut sets = 0;
    for (component, inner) in graph.list_internal_labels(&sccs).iter().enumerate() {
        if accepting[component] {
            drop_implied_sets(&mut needed[component], inner, bdds)?;
            sets = sets.max(needed[component].len());
        } else if sccs.is_cyclic[component] {
            sets = sets.max(1);
        }
    }
    let mut result = BddAutomaton { states: graph.states.clone(), set_count: sets };
    for (source, target, label) in result.iter_edges_mut() {
        let component = sccs.component_of[source];
        if component == sccs.component_of[target] && accepting[component] {
            label.marks = needed[component].iter().map(|&set| label.marks[set]).collect();
            label.marks.resize(sets, label.guard);
        } else {
            *label = BddLabel::new_uniform(label.guard, sets, false);
        }
    }
    Ok(result)
}

/// Returns, for each component in `sccs`, the acceptance sets that some internal cycle avoids.
fn find_avoidable_sets(
    graph: &BddAutomaton,
    sccs: &SccDecomposition,
    bdds: &mut BddManager,
) -> Result<Vec<Vec<usize>>, TooLarge> {
    let mut avoidable = vec![Vec::new(); sccs.members.len()];
    for set in 0..graph.set_count {
        bdds.consume_step_budget(graph.states.len())?;
        let missing = graph.iter_edges().filter(|(.., label)| label.marks[set] != label.guard);
        let missing =
            SccDecomposition::new(graph.states.len(), missing.map(|(from, to, _)| (from, to)));
        missing
            .iter_cyclic_states()
            .for_each(|state| avoidable[sccs.component_of[state]].push(set));
    }
    avoidable.iter_mut().for_each(Vec::dedup);
    Ok(avoidable)
}

/// Removes from `sets` each set that contains another on all `inner` labels.
fn drop_implied_sets(
    sets: &mut Vec<usize>,
    inner: &[&BddLabel],
    bdds: &mut BddManager,
) -> Result<(), TooLarge> {
    for index in (0..sets.len()).rev() {
        'others: for other in (0..sets.len()).filter(|&other| other != index) {
            for label in inner {
                if !bdds.is_subset(label.marks[sets[other]], label.marks[sets[index]])? {
                    continue 'others;
                }
            }
            sets.remove(index);
            break;
        }
    }
    Ok(())
}
