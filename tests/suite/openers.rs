//! Generated models in which a statement opens nested blocks. `ci/against_spin.py --openers`
//! compares their semantics with SPIN's; this test compares compiled code with the interpreter.

use lariat::property::Property;
use lariat::verify::VerifyOptions;

use crate::generate::generate_openers;
use crate::reference;
use crate::support::{
    check_properties, create_settings, explore_model, get_seed_range, is_satisfied, load_promela,
};

#[test]
fn engine_agrees_with_interpreter_on_nested_blocks() {
    for seed in get_seed_range(42) {
        let text = generate_openers(seed).text;
        let model = load_promela(&text, &[], &[]);
        let space = reference::explore_state_space(&model, 100_000).expect("a small state space");
        if !space.has_run_time_error {
            let state_count = explore_model(&model, &create_settings(1)).statistics.state_count;
            assert_eq!(state_count, space.states.len(), "seed {seed}\n{text}");
        }
        let reduced = VerifyOptions { uses_reduction: true, ..create_settings(1) };
        let is_safe = !(space.has_deadlock || space.assertion_failed || space.has_run_time_error);
        let outcome = &check_properties(&model, &[Property::Safety], &reduced)[0];
        assert_eq!(is_satisfied(outcome), is_safe, "seed {seed}\n{text}");
    }
}
