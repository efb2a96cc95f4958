//! WDBA minimisation: the minimal weak deterministic Büchi automaton, where one exists (Dax et al.
//! 2007, Löding 2001).
//!
//! A component of the subset automaton is accepting if the run on some accepted word stays in it,
//! so no word is lost. The result is used only if no run on a rejected word stays in such a
//! component.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::graph::{BddAutomaton, BddEdges, BddLabel};
use super::scc_filter;
use crate::ltl::TooLarge;
use crate::ltl::bdd::{Bdd, BddManager};
use crate::ltl::scc::SccDecomposition;

/// Returns the minimal WDBA for `graph`, or `None` if there is none. `complement` builds an
/// automaton for the words that `graph` rejects.
pub fn minimize_wdba(
    graph: &BddAutomaton,
    bdds: &mut BddManager,
    complement: impl FnOnce(&mut BddManager) -> Result<BddAutomaton, TooLarge>,
) -> Result<Option<BddAutomaton>, TooLarge> {
    let subsets = BddAutomaton::from_successors(vec![0], 0, |subset| {
        compute_subset_successors(graph, subset, bdds)
    })?
    .0;
    let sccs = subsets.compute_sccs();
    let accepting = find_recurrent_components(&subsets, &sccs, graph, bdds)?;
    if !graph.is_terminal() {
        let rejecting = find_recurrent_components(&subsets, &sccs, &complement(bdds)?, bdds)?;
        if accepting.iter().zip(rejecting).any(|(&accepts, rejects)| accepts && rejects) {
            return Ok(None);
        }
    }
    let ranks = compute_ranks(&subsets, &sccs, &accepting);
    let representatives = find_equivalent_states(&subsets, ranks.clone(), bdds)?;
    let mut marked = BddAutomaton { states: subsets.states, set_count: 1 };
    for (source, _, label) in marked.iter_edges_mut() {
        *label = BddLabel::new_uniform(label.guard, 1, ranks[source].is_multiple_of(2));
    }
    let merged = marked.redirect_edges(bdds, |state| Some(representatives[state]))?;
    scc_filter::remove_dead_states(&merged, bdds).map(Some)
}

/// Returns the successors of `subset`. Every letter has exactly one, possibly the empty subset.
fn compute_subset_successors(
    graph: &BddAutomaton,
    subset: &[usize],
    bdds: &mut BddManager,
) -> Result<BddEdges<Vec<usize>>, TooLarge> {
    let mut guards = BTreeMap::new();
    for (&target, label) in subset.iter().flat_map(|&state| &graph.states[state].0) {
        let guard = guards.entry(target).or_insert(Bdd::FALSE);
        *guard = bdds.compute_set_union(*guard, label.guard)?;
    }
    let mut classes = vec![(Bdd::TRUE, Vec::new())];
    for (target, guard) in guards {
        for (letters, targets) in std::mem::take(&mut classes) {
            bdds.consume_step_budget(8 + targets.len())?;
            let inside_guard =
                (bdds.intersect_sets(letters, guard)?, [&targets[..], &[target]].concat());
            let outside_guard = (bdds.subtract_sets(letters, guard)?, targets);
            classes.extend(
                [inside_guard, outside_guard].into_iter().filter(|class| class.0 != Bdd::FALSE),
            );
        }
    }
    let mut edges = BddEdges::new();
    for (letters, targets) in classes {
        let universal = targets.iter().find(|&&target| graph.is_universal(target));
        let targets = universal.map_or_else(|| targets.clone(), |&target| vec![target]);
        edges.add_edge(targets, BddLabel::new_uniform(letters, 0, false), bdds)?;
    }
    Ok(edges)
}

/// Returns, for each component of `subsets`, whether the run on a word that `other` accepts stays
/// in that component.
fn find_recurrent_components(
    subsets: &BddAutomaton,
    sccs: &SccDecomposition,
    other: &BddAutomaton,
    bdds: &mut BddManager,
) -> Result<Vec<bool>, TooLarge> {
    let (product, pairs) = BddAutomaton::from_successors(
        (0, 0),
        other.set_count,
        |&(subset, state): &(usize, usize)| {
            let mut edges = BddEdges::new();
            for (&next_subset, step) in &subsets.states[subset].0 {
                for (&next_state, label) in &other.states[state].0 {
                    if bdds.intersect_sets(step.guard, label.guard)? != Bdd::FALSE {
                        let label = label.combine_labels(label, |letters, _| {
                            bdds.intersect_sets(letters, step.guard)
                        })?;
                        edges.add_edge((next_subset, next_state), label, bdds)?;
                    }
                }
            }
            Ok(edges)
        },
    )?;
    let product_sccs = product.compute_sccs();
    let mut visited = vec![false; sccs.members.len()];
    for (members, accepts) in
        product_sccs.members.iter().zip(product.find_accepting_components(&product_sccs))
    {
        visited[sccs.component_of[pairs[members[0]].0]] |= accepts;
    }
    Ok(visited)
}

/// Returns the lowest ranks that never increase along an edge and are even on exactly the accepting
/// cycles. States with the same language get the same rank.
fn compute_ranks(graph: &BddAutomaton, sccs: &SccDecomposition, accepting: &[bool]) -> Vec<usize> {
    let mut ranks = vec![0_usize; sccs.members.len()];
    for (component, members) in sccs.members.iter().enumerate() {
        let targets = members.iter().flat_map(|&state| graph.states[state].0.keys());
        let successor_rank =
            targets.map(|&target| ranks[sccs.component_of[target]]).max().unwrap_or(0);
        let has_wrong_parity =
            sccs.is_cyclic[component] && accepting[component] != successor_rank.is_multiple_of(2);
        ranks[component] = successor_rank + usize::from(has_wrong_parity);
    }
    sccs.component_of.iter().map(|&component| ranks[component]).collect()
}

/// Refines `classes` by Moore's algorithm. Returns the first state of each state's class.
fn find_equivalent_states(
    graph: &BddAutomaton,
    mut classes: Vec<usize>,
    bdds: &mut BddManager,
) -> Result<Vec<usize>, TooLarge> {
    loop {
        let (mut first, mut refined) = (HashMap::default(), Vec::new());
        for (state, edges) in graph.states.iter().enumerate() {
            let mut signature = BddEdges::new();
            for (&target, label) in &edges.0 {
                signature.add_edge(classes[target], label.clone(), bdds)?;
            }
            refined.push(*first.entry((classes[state], signature)).or_insert(state));
        }
        if refined == classes {
            return Ok(classes);
        }
        classes = refined;
    }
}
