//! Translates a formula to a small automaton with the same language.
//!
//! The formula is rewritten and then expanded by a tableau. Each later stage preserves the
//! language, and is skipped if it exceeds its own step budget. The tests compare the result with
//! [`Formula::holds_on_lasso`], and `ci/ltlcross.py` compares it with Spot.

mod cube_labels;
mod degeneralise;
mod graph;
mod implication;
mod normal_form;
mod rewrite;
mod scc_filter;
mod simulation;
mod tableau;
mod term;
mod wdba;

use super::bdd::BddManager;
use super::{BuchiAutomaton, ComponentStrength, Formula, MAX_SETS, TooLarge, run_with_stack};
use graph::{BddAutomaton, DominanceMode};

/// The step budget shared by the mandatory stages.
const MAX_MANDATORY_STEPS: usize = 100_000_000;
/// The step budget of each optional stage.
const MAX_OPTIONAL_STEPS: usize = 4_000_000;

/// The number of transitions per state above which a less deterministic translation is also tried.
const RETRY_TRANSITIONS_PER_STATE: usize = 32;

/// The stages recurse over the formula and its atoms, so the stack size depends on both.
const STACK_BYTES: usize = 2 << 20;
const STACK_BYTES_PER_LEVEL: usize = 8 << 10;
const STACK_BYTES_PER_ATOM: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AcceptanceKind {
    /// Up to 64 transition-based acceptance sets.
    Generalised,
    /// One transition-based acceptance set.
    Buchi,
    /// One acceptance set that contains all or none of each state's outgoing transitions.
    StateBuchi,
}

/// Returns a generalised Büchi automaton that accepts exactly the words that satisfy `formula`.
///
/// If `formula` is the negation of a safety formula, the only accepting component is a universal
/// state: always for syntactic safety, and otherwise unless the subset construction exceeds its
/// budget. Transitions with the same source and target may be enabled together; a search may treat
/// them as one transition with the union of their marks.
pub fn translate_formula(formula: &Formula) -> Result<BuchiAutomaton, TooLarge> {
    translate_with_acceptance(formula, AcceptanceKind::Generalised)
}

pub fn translate_with_acceptance(
    formula: &Formula,
    acceptance: AcceptanceKind,
) -> Result<BuchiAutomaton, TooLarge> {
    let atoms = formula.list_atoms();
    let stack = STACK_BYTES
        + STACK_BYTES_PER_LEVEL * formula.compute_depth()
        + STACK_BYTES_PER_ATOM * atoms.len();
    let attempt = |trim| FormulaTranslator { formula, atoms: &atoms, trim }.run_stages(acceptance);
    let translate = || {
        let first = attempt(DominanceMode::Letters);
        let has_many_transitions = |first: &BuchiAutomaton| {
            first.iter_transitions().count() > RETRY_TRANSITIONS_PER_STATE * first.states.len()
        };
        match first {
            Err(TooLarge::Steps | TooLarge::Transitions) => attempt(DominanceMode::WholeEdges),
            Ok(first) if has_many_transitions(&first) => {
                Ok(match attempt(DominanceMode::WholeEdges) {
                    Ok(second) if is_preferred_automaton(&second, &first) => second,
                    _ => first,
                })
            }
            _ => first,
        }
    };
    run_with_stack(stack, translate).unwrap_or(Err(TooLarge::Steps))
}

/// Returns whether `second` has under a quarter of the transitions of `first`, and no greater
/// strength.
fn is_preferred_automaton(second: &BuchiAutomaton, first: &BuchiAutomaton) -> bool {
    let get_max_strength = |automaton: &BuchiAutomaton| {
        let components = automaton.compute_components().into_iter().enumerate();
        let searched = components.filter(|&(state, _)| !automaton.is_universal(state));
        searched
            .map(|(_, component)| component.strength)
            .fold(ComponentStrength::Rejecting, Ord::max)
    };
    4 * second.iter_transitions().count() < first.iter_transitions().count()
        && get_max_strength(second) <= get_max_strength(first)
}

struct FormulaTranslator<'a> {
    formula: &'a Formula,
    atoms: &'a [usize],
    trim: DominanceMode,
}

impl FormulaTranslator<'_> {
    fn run_stages(&self, acceptance: AcceptanceKind) -> Result<BuchiAutomaton, TooLarge> {
        let bdds = &mut BddManager::new(MAX_MANDATORY_STEPS);
        let mut graph = self.build_tableau(true, bdds)?;
        graph = self.simplify_graph(graph, bdds)?;
        if let Some(weak) = self.try_wdba_minimization(&graph, bdds) {
            graph = scc_filter::minimize_acceptance_sets(&weak, bdds)?;
        }
        if acceptance != AcceptanceKind::Generalised || graph.set_count > MAX_SETS as usize {
            graph = degeneralise::degeneralise_graph(
                &graph,
                acceptance == AcceptanceKind::StateBuchi,
                bdds,
            )?;
            graph = self.try_simulation_reduction(graph, bdds);
        }
        cube_labels::convert_to_automaton(&graph, self.atoms, bdds)
    }

    fn build_tableau(
        &self,
        positive: bool,
        bdds: &mut BddManager,
    ) -> Result<BddAutomaton, TooLarge> {
        let mut terms = term::LtlTermTable::new(bdds);
        let root = normal_form::normalise_formula(&mut terms, self.formula, positive, self.atoms)?;
        let graph = tableau::build_tableau(&mut terms, root, self.trim)?;
        scc_filter::remove_dead_states(&graph, bdds)
    }

    /// Returns `graph` reduced to a fixed point. Simulation depends on the marks of the edges
    /// between components, so it runs with those marks both set and cleared.
    fn simplify_graph(
        &self,
        mut graph: BddAutomaton,
        bdds: &mut BddManager,
    ) -> Result<BddAutomaton, TooLarge> {
        let mut size = None;
        loop {
            for mark_bridges in [true, false] {
                scc_filter::reset_irrelevant_marks(&mut graph, mark_bridges);
                graph = self.try_simulation_reduction(graph, bdds);
            }
            graph = scc_filter::remove_dead_states(&graph, bdds)?;
            graph = scc_filter::merge_transient_states(&graph, bdds)?;
            graph = scc_filter::minimize_acceptance_sets(&graph, bdds)?;
            let new_size = Some((graph.states.len(), graph.iter_edges().count(), graph.set_count));
            if std::mem::replace(&mut size, new_size) == new_size {
                return Ok(graph);
            }
        }
    }

    fn try_simulation_reduction(&self, graph: BddAutomaton, bdds: &mut BddManager) -> BddAutomaton {
        let reduce =
            |bdds: &mut BddManager| simulation::reduce_by_simulation(&graph, self.trim, bdds);
        bdds.run_with_budget(MAX_OPTIONAL_STEPS, reduce).unwrap_or(graph)
    }

    /// Returns the minimal weak deterministic automaton for `graph`, if it has at most 25% more
    /// states, or is terminal while `graph` is not.
    fn try_wdba_minimization(
        &self,
        graph: &BddAutomaton,
        bdds: &mut BddManager,
    ) -> Option<BddAutomaton> {
        if self.trim == DominanceMode::WholeEdges {
            return None;
        }
        let minimal = |bdds: &mut BddManager| {
            wdba::minimize_wdba(graph, bdds, |bdds| self.build_tableau(false, bdds))
        };
        let weak = bdds.run_with_budget(MAX_OPTIONAL_STEPS, minimal)??;
        let is_small = 4 * weak.states.len() <= 5 * graph.states.len();
        (is_small || (weak.is_terminal() && !graph.is_terminal())).then_some(weak)
    }
}
