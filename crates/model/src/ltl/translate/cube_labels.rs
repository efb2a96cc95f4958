//! Converts BDD-labelled edges to transitions labelled by cubes.

use super::graph::{BddAutomaton, BddLabel};
use crate::ltl::bdd::{Bdd, BddManager};
use crate::ltl::sum_of_products::SumOfProductsCache;
use crate::ltl::{BuchiAutomaton, BuchiTransition, MAX_TRANSITIONS, TooLarge};

/// The maximum number of distinct mark conditions for which an edge is split into disjoint
/// transitions. Above this limit, each condition becomes one transition, because a disjoint split
/// is exponential.
const MAX_DISJOINT_CONDITIONS: usize = 2;

/// Returns `graph`, which has at most 64 sets, as an automaton. `atoms` maps each BDD variable to
/// its atom in the formula.
pub fn convert_to_automaton(
    graph: &BddAutomaton,
    atoms: &[usize],
    bdds: &mut BddManager,
) -> Result<BuchiAutomaton, TooLarge> {
    let (mut covers, mut parts, mut transition_count) =
        (SumOfProductsCache::default(), Vec::new(), 0_usize);
    for (source, target, label) in graph.iter_edges() {
        for (letters, marks) in split_by_marks(label, bdds)? {
            let cover = covers.compute_cover(letters, bdds)?;
            transition_count = transition_count.saturating_add(cover.cube_count);
            if transition_count > MAX_TRANSITIONS {
                return Err(TooLarge::Transitions);
            }
            parts.push((source, target, marks, cover));
        }
    }
    let mut states = vec![Vec::new(); graph.states.len()];
    for (source, target, marks, cover) in parts {
        for mut label in cover.list_cubes(bdds)? {
            label.iter_mut().for_each(|literal| literal.atom = atoms[literal.atom]);
            states[source].push(BuchiTransition { label, target, marks });
        }
    }
    Ok(BuchiAutomaton { states, set_count: graph.set_count as u32 })
}

fn split_by_marks(label: &BddLabel, bdds: &mut BddManager) -> Result<Vec<(Bdd, u64)>, TooLarge> {
    let sets_with = |letters: Bdd| {
        let sets = label.marks.iter().enumerate().filter(|&(_, &mark)| mark == letters);
        sets.fold(0_u64, |marks, (set, _)| marks | 1 << set)
    };
    let mut conditions = label.marks.clone();
    conditions.retain(|&mark| mark != Bdd::FALSE && mark != label.guard);
    conditions.sort_unstable();
    conditions.dedup();
    let unconditional_marks = sets_with(label.guard);
    let mut parts = vec![(label.guard, unconditional_marks)];
    if conditions.len() > MAX_DISJOINT_CONDITIONS {
        parts.extend(
            conditions.iter().map(|&letters| (letters, unconditional_marks | sets_with(letters))),
        );
        return Ok(parts);
    }
    for condition in conditions {
        for (letters, marks) in std::mem::take(&mut parts) {
            parts.push((bdds.intersect_sets(letters, condition)?, marks | sets_with(condition)));
            parts.push((bdds.subtract_sets(letters, condition)?, marks));
        }
    }
    Ok(parts)
}
