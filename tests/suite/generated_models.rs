//! Checks that the model generator produces valid, small and varied models.

use std::path::Path;

use lariat::frontend::{self, FrontendOptions, ModelLanguage};

use crate::{generate, reference};

#[test]
fn generated_models_load_and_have_mixed_verdicts() {
    let mut spaces = Vec::new();
    for seed in 0..100 {
        let generate::GeneratedModel { text, propositions } = generate::generate_model(seed);
        assert_eq!(text, generate::generate_text(seed));
        assert!(propositions.len() >= 2);
        let options = FrontendOptions { propositions, ..FrontendOptions::default() };
        let loaded = frontend::load_model(
            ModelLanguage::Promela,
            Path::new("model.pml"),
            text.as_bytes(),
            &options,
        );
        let model = loaded.model.unwrap_or_else(|| panic!("{text}{:?}", loaded.diagnostics));
        spaces.extend(reference::explore_state_space(&model, 200));
    }
    let count_spaces = |predicate: fn(&reference::ReferenceStateSpace) -> bool| {
        spaces.iter().filter(|space| predicate(space)).count()
    };
    assert!(count_spaces(|space| space.states.len() >= 10) >= 30);
    assert!(
        count_spaces(|space| !(space.has_deadlock
            || space.assertion_failed
            || space.has_run_time_error))
            >= 25
    );
    assert!(count_spaces(|space| space.has_deadlock) >= 5);
    assert!(count_spaces(|space| space.assertion_failed) >= 1);
}
