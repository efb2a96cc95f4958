//! A simple sequential search on the interpreter, which is the oracle for the search engine.

use std::collections::HashMap;

use lariat::ir::IrModel;
use lariat::ir::interpreter::{Interpreter, State, Step};

/// A complete state space. The initial state has index 0.
#[derive(Default)]
pub struct ReferenceStateSpace {
    pub states: Vec<State>,
    /// For each state, its steps without a run-time error, each with its target's index.
    pub steps: Vec<Vec<(Step, usize)>>,
    pub assertion_failed: bool,
    pub has_deadlock: bool,
    pub has_run_time_error: bool,
}

/// Returns the state space of `model`, or `None` if it has more than `limit` states.
pub fn explore_state_space(model: &IrModel, limit: usize) -> Option<ReferenceStateSpace> {
    let interpreter = Interpreter::new(model);
    let Ok(initial) = interpreter.create_first_initial_state() else {
        return Some(ReferenceStateSpace {
            has_run_time_error: true,
            ..ReferenceStateSpace::default()
        });
    };
    let mut state_indices = HashMap::from([(initial.clone(), 0)]);
    let mut space = ReferenceStateSpace { states: vec![initial], ..ReferenceStateSpace::default() };
    while let Some(state) = space.states.get(space.steps.len()).cloned() {
        let steps = interpreter.list_steps(&state);
        space.has_deadlock |= steps.is_empty() && !interpreter.is_valid_end(&state);
        for invariant in &model.invariants {
            let value = interpreter.evaluate_global_expr(&state, &invariant.condition);
            space.assertion_failed |= value == Ok(0);
            space.has_run_time_error |= value.is_err();
        }
        let mut edges = Vec::new();
        for step in steps {
            space.assertion_failed |= step.assertion_failed;
            let Some(target) = step.get_target(&state) else {
                space.has_run_time_error = true;
                continue;
            };
            let target_index = *state_indices.entry(target.clone()).or_insert_with(|| {
                space.states.push(target.clone());
                space.states.len() - 1
            });
            edges.push((step, target_index));
        }
        space.steps.push(edges);
        if space.states.len() > limit {
            return None;
        }
    }
    Some(space)
}
