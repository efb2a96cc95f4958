//! Differential tests on generated models: compiled code against the interpreter, and several
//! threads against one.

use lariat::codegen::{CompileOptions, CompiledModel};
use lariat::ir::Expr;
use lariat::property::Property;

use crate::generate::generate_model;
use crate::reference;
use crate::support::{
    check_properties, create_settings, explore_model, get_seed_range, is_satisfied, load_promela,
};

#[test]
fn compiled_steps_equal_interpreted_steps() {
    for seed in get_seed_range(150) {
        let generated = generate_model(seed);
        let model = load_promela(&generated.text, &[], &generated.propositions);
        let propositions: Vec<Expr> = model
            .supplied_propositions
            .iter()
            .map(|proposition| proposition.expr.clone())
            .collect();
        let options = CompileOptions { optimise: seed % 2 == 0, track_coverage: seed % 3 == 0 };
        let compiled = CompiledModel::new(&model, &propositions, options).unwrap();
        if let Err(difference) =
            compiled.sample_states(150).compare_with_interpreter(&model, &propositions)
        {
            panic!("seed {seed}: {difference}\n{}", generated.text);
        }
    }
}

#[test]
fn state_counts_and_safety_verdicts_match_reference_for_each_thread_count() {
    let mut compared_count = 0;
    for seed in get_seed_range(40) {
        let model = load_promela(&generate_model(seed).text, &[], &[]);
        let Some(space) = reference::explore_state_space(&model, 3000) else { continue };
        let expected = [space.assertion_failed, space.has_deadlock]
            .map(|failed| !failed && !space.has_run_time_error);
        for threads in [1, 2, 8] {
            let explored = explore_model(&model, &create_settings(threads));
            assert_eq!(is_satisfied(&explored), !space.has_run_time_error, "seed {seed}");
            assert!(
                space.has_run_time_error || explored.statistics.state_count == space.states.len(),
                "seed {seed}"
            );
            let outcomes = check_properties(
                &model,
                &[Property::Assertions, Property::Deadlock],
                &create_settings(threads),
            );
            assert_eq!(
                [is_satisfied(&outcomes[0]), is_satisfied(&outcomes[1])],
                expected,
                "seed {seed}"
            );
        }
        compared_count += 1;
    }
    assert!(compared_count > 20);
}
