//! Reduction by direct simulation (Somenzi and Bloem 2000).
//!
//! State q simulates p if, for each edge of p and each letter, q has an edge with at least the same
//! marks whose target simulates the target of p's edge. Mutually simulating states are merged, and
//! an edge is removed where an edge to a strictly simulating target covers it. State-based
//! acceptance is preserved.

use super::graph::{BddAutomaton, DominanceMode};
use crate::ltl::TooLarge;
use crate::ltl::bdd::{Bdd, BddManager};

pub fn reduce_by_simulation(
    graph: &BddAutomaton,
    trim: DominanceMode,
    bdds: &mut BddManager,
) -> Result<BddAutomaton, TooLarge> {
    let simulated_by = compute_simulation(graph, bdds)?;
    let is_better = |&first: &usize, &second: &usize| {
        simulated_by[second][first] && !simulated_by[first][second]
    };
    let states =
        graph.states.iter().map(|edges| edges.remove_dominated_edges(trim, bdds, is_better));
    let trimmed =
        BddAutomaton { states: states.collect::<Result<_, _>>()?, set_count: graph.set_count };
    let first_equivalent = |state: usize| {
        (0..=state).find(|&other| simulated_by[state][other] && simulated_by[other][state])
    };
    let representatives: Vec<_> = (0..simulated_by.len()).map(first_equivalent).collect();
    trimmed.redirect_edges(bdds, |state| representatives[state])
}

/// Returns the simulation relation of `graph`: entry `[p][q]` is whether `q` simulates `p`.
fn compute_simulation(
    graph: &BddAutomaton,
    bdds: &mut BddManager,
) -> Result<Vec<Vec<bool>>, TooLarge> {
    let state_count = graph.states.len();
    bdds.consume_step_budget(state_count.saturating_mul(state_count).saturating_mul(4))?;
    let mut simulated_by = vec![vec![true; state_count]; state_count];
    let sccs = graph.compute_sccs();
    // A row depends only on its successors' rows, so components are processed bottom-up.
    for (members, &cyclic) in sccs.members.iter().zip(&sccs.is_cyclic) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &state in members {
                bdds.consume_step_budget(state_count)?;
                for other in (0..state_count).filter(|&other| other != state) {
                    if simulated_by[state][other]
                        && !simulates_edges(graph, other, state, &simulated_by, bdds)?
                    {
                        simulated_by[state][other] = false;
                        changed = cyclic;
                    }
                }
            }
        }
    }
    Ok(simulated_by)
}

fn simulates_edges(
    graph: &BddAutomaton,
    other: usize,
    state: usize,
    simulated_by: &[Vec<bool>],
    bdds: &mut BddManager,
) -> Result<bool, TooLarge> {
    for (&target, label) in &graph.states[state].0 {
        if graph.states[other].get_uncovered_letters(label, bdds, |&other_target| {
            simulated_by[target][other_target]
        })? != Bdd::FALSE
        {
            return Ok(false);
        }
    }
    Ok(true)
}
