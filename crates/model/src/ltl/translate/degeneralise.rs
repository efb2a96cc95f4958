//! Degeneralisation: replaces the acceptance sets by one, with a counter of the sets visited in
//! order.
//!
//! The counter matters only inside an accepting component, so it is 0 elsewhere and may take any
//! value on entry to such a component (Babiak et al. 2013).

use super::graph::{BddAutomaton, BddEdges, BddLabel};
use crate::ltl::TooLarge;
use crate::ltl::bdd::{Bdd, BddManager};

/// Returns `graph` with one acceptance set. If `on_states`, the outgoing edges of a state are all
/// marked or all unmarked.
pub fn degeneralise_graph(
    graph: &BddAutomaton,
    on_states: bool,
    bdds: &mut BddManager,
) -> Result<BddAutomaton, TooLarge> {
    let (sccs, set_count) = (graph.compute_sccs(), graph.set_count);
    let accepting = graph.find_accepting_components(&sccs);
    // A full counter marks its state if `on_states`, and otherwise the incoming edge.
    let stored = |counter: usize| if counter == set_count && !on_states { 0 } else { counter };
    // On entry, reuse a counter value that an internal edge produces, to avoid an extra state.
    let mut entry = vec![None; graph.states.len()];
    for (source, target, label) in graph.iter_edges() {
        if sccs.component_of[source] == sccs.component_of[target]
            && accepting[sccs.component_of[target]]
        {
            let visited_set_count =
                label.marks.iter().take_while(|&&mark| mark != Bdd::FALSE).count();
            entry[target] = entry[target].max(Some(stored(visited_set_count)));
        }
    }
    let enter = |state: usize| (state, entry[state].unwrap_or(0));
    let successors = |&(state, counter): &(usize, usize)| {
        let accepts = accepting[sccs.component_of[state]];
        let state_is_marked = on_states && accepts && counter == set_count;
        let mut edges = BddEdges::new();
        for (&target, label) in &graph.states[state].0 {
            if !accepts || sccs.component_of[state] != sccs.component_of[target] {
                edges.add_edge(
                    enter(target),
                    BddLabel::new_uniform(label.guard, 1, state_is_marked),
                    bdds,
                )?;
                continue;
            }
            let mut letters = label.guard;
            for reached in (if counter == set_count { 0 } else { counter })..=set_count {
                let next_set = label.marks.get(reached).copied().unwrap_or(Bdd::FALSE);
                let marked = if on_states { state_is_marked } else { reached == set_count };
                let partial_label =
                    BddLabel::new_uniform(bdds.subtract_sets(letters, next_set)?, 1, marked);
                edges.add_edge((target, stored(reached)), partial_label, bdds)?;
                letters = bdds.intersect_sets(letters, next_set)?;
                if letters == Bdd::FALSE {
                    break;
                }
            }
        }
        Ok(edges)
    };
    Ok(BddAutomaton::from_successors(enter(0), 1, successors)?.0)
}
