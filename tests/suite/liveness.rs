//! Compares the parallel emptiness check with a sequential reference, on generated inputs.

use std::collections::BTreeSet;

use fastrand::Rng;
use lariat::ir::interpreter::Interpreter;
use lariat::ir::{IrModel, NamedFormula};
use lariat::ltl::{self, Formula};
use lariat::property::Property;
use lariat::verify::VerifyOptions;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef};

use crate::formulas::FormulaGenerator;
use crate::generate::{GeneratedModel, generate_model};
use crate::reference::{self, ReferenceStateSpace};
use crate::support::{
    check_properties, create_settings, get_seed_range, is_satisfied, load_promela,
};

/// Returns the text of random formulas, drawn from `seed`, over the propositions of `generated`.
pub fn generate_formulas(
    generated: &GeneratedModel,
    seed: u64,
    operator_sets: &[FormulaGenerator],
    formula_count: usize,
) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let names: Vec<String> =
        generated.propositions.iter().map(|text| format!("({text})")).collect();
    let formula = |index: usize| -> Formula {
        let size = random.usize(1..6);
        operator_sets[index % operator_sets.len()].generate_formula(&mut random, names.len(), size)
    };
    (0..formula_count).map(formula).map(|formula| formula.format_with_names(&names)).collect()
}

/// Returns whether `named` holds in `space`, by building the whole product and testing each SCC.
fn holds_in_reference_check(
    model: &IrModel,
    space: &ReferenceStateSpace,
    named: &NamedFormula,
    fair: bool,
) -> bool {
    let (automaton, interpreter) = (
        ltl::translate_formula(&named.formula.clone().into_negation()).unwrap(),
        Interpreter::new(model),
    );
    let get_node_index = |state: usize, automaton_state: usize| {
        NodeIndex::new(state * automaton.states.len() + automaton_state)
    };
    // An edge has its acceptance marks, and the processes that are enabled but do not move.
    let mut product: DiGraph<(), (u64, BTreeSet<usize>)> = DiGraph::new();
    (0..space.states.len() * automaton.states.len()).for_each(|_| _ = product.add_node(()));
    for (state_index, (state, steps)) in space.states.iter().zip(&space.steps).enumerate() {
        let atom_values: Vec<bool> = named
            .propositions
            .iter()
            .map(|proposition| {
                interpreter.evaluate_global_expr(state, &proposition.expr).unwrap() != 0
            })
            .collect();
        let enabled: BTreeSet<usize> =
            steps.iter().map(|(step, _)| step.pid).filter(|_| fair).collect();
        let mut edges: Vec<(usize, BTreeSet<usize>)> =
            steps.iter().map(|(step, target)| (*target, &enabled - &step.get_movers())).collect();
        edges.extend(steps.is_empty().then(|| (state_index, BTreeSet::new())));
        for (automaton_state, transition) in automaton
            .iter_transitions()
            .filter(|(_, transition)| transition.is_enabled(|atom| atom_values[atom]))
        {
            for (target, starved_pids) in &edges {
                product.add_edge(
                    get_node_index(state_index, automaton_state),
                    get_node_index(*target, transition.target),
                    (transition.marks, starved_pids.clone()),
                );
            }
        }
    }
    let mut search = Dfs::new(&product, get_node_index(0, 0));
    while search.next(&product).is_some() {}
    let is_accepting = |component: &Vec<NodeIndex>| {
        let members: BTreeSet<NodeIndex> = component.iter().copied().collect();
        let internal_edges = component
            .iter()
            .flat_map(|&get_node_index| product.edges(get_node_index))
            .filter(|edge| members.contains(&edge.target()));
        let merged_marks = internal_edges
            .map(|edge| edge.weight().clone())
            .reduce(|left, right| (left.0 | right.0, &left.1 & &right.1));
        merged_marks.is_some_and(|(marks, starved)| {
            marks == automaton.get_all_marks() && starved.is_empty()
        })
    };
    !kosaraju_scc(&product)
        .iter()
        .filter(|component| search.discovered.contains(component[0].index()))
        .any(is_accepting)
}

#[test]
fn verdicts_equal_reference_check_with_and_without_fairness() {
    let (mut case_count, mut holds_count, mut fair_only_count) = (0, 0, 0);
    for seed in get_seed_range(30) {
        let generated = generate_model(seed);
        let formulas = generate_formulas(
            &generated,
            seed,
            &[FormulaGenerator::ALL, FormulaGenerator::FAIRNESS, FormulaGenerator::WITHOUT_NEXT],
            6,
        );
        let model = load_promela(&generated.text, &formulas, &[]);
        // Only a large product triggers bounded cycle searches and parallel BFS levels.
        let state_limit = if seed % 8 == 7 { 12_000 } else { 1500 };
        let Some(space) = reference::explore_state_space(&model, state_limit)
            .filter(|space| !space.has_run_time_error)
        else {
            continue;
        };
        let properties: Vec<Property> =
            model.supplied_formulas.iter().cloned().map(Property::Formula).collect();
        let [unfair, fair] = [false, true].map(|fair| {
            let expected: Vec<bool> = model
                .supplied_formulas
                .iter()
                .map(|named| holds_in_reference_check(&model, &space, named, fair))
                .collect();
            for thread_count in [1, 2, 8] {
                let actual: Vec<bool> = check_properties(
                    &model,
                    &properties,
                    &VerifyOptions { is_fair: fair, ..create_settings(thread_count) },
                )
                .iter()
                .map(is_satisfied)
                .collect();
                assert_eq!(
                    actual, expected,
                    "seed {seed}, fair {fair}, {thread_count} threads: {formulas:?}\n{}",
                    generated.text
                );
            }
            expected
        });
        case_count += 2 * formulas.len();
        holds_count += unfair.iter().chain(&fair).filter(|&&holds_count| holds_count).count();
        fair_only_count += unfair.iter().zip(&fair).filter(|(unfair, fair)| unfair != fair).count();
    }
    println!(
        "{case_count} cases, each on 1, 2 and 8 threads; {holds_count} hold, {fair_only_count} only under fairness"
    );
    assert!(holds_count > case_count / 10 && holds_count < case_count * 9 / 10);
}
