//! Confirms on the interpreter that an open step can never end.

use crate::ir::interpreter::{CLAIM_PID, Interpreter, State};
use crate::reduce::{self, Visibility};

/// The intermediate state limit of the search without slicing, which decides most loops at less
/// cost than slicing the model.
const UNSLICED_STATE_LIMIT: usize = 1 << 10;

/// Returns whether a search of at most `point_limit` intermediate states from `state` proves that
/// the open step of the process `owner` cannot finish.
pub fn is_step_inescapable(
    interpreter: &Interpreter,
    state: &State,
    owner: usize,
    point_limit: usize,
) -> bool {
    // Slicing is a bisimulation, and it removes the counters on which no guard depends.
    let decide_in_slice = || {
        let observer = Visibility {
            propositions: &[],
            checks_assertions: false,
            runs_claims: owner == CLAIM_PID,
            stutter_sensitivity: Some("merging would move the end of the step"),
        };
        let sliced = reduce::reduce_model(interpreter.model, observer).ok()?;
        Interpreter::new(&sliced.model).can_step_end(state, owner, point_limit)
    };
    interpreter.can_step_end(state, owner, UNSLICED_STATE_LIMIT).or_else(decide_in_slice)
        == Some(false)
}
