//! Finds the processes that make a cycle unfair under weak fairness.

use std::collections::BTreeSet;

use super::counterexample::RecordedTrace;
use crate::ir::interpreter::Interpreter;

/// Returns the pids that are enabled in every state of the cycle of `counterexample`, and never
/// move in it.
pub fn find_starved_processes(
    interpreter: &Interpreter,
    counterexample: &RecordedTrace,
) -> Vec<usize> {
    let start = counterexample.cycle_start;
    let cursor = start.and_then(|start| counterexample.create_cursor_at(interpreter, start));
    let Some(mut cursor) = cursor else { return Vec::new() };
    let mut starved_pids: Option<BTreeSet<usize>> = None;
    while !starved_pids.as_ref().is_some_and(BTreeSet::is_empty) {
        let (state, mut movers) = (cursor.get_state().clone(), BTreeSet::new());
        let step = cursor.execute_step(|chosen_move| {
            movers.extend([chosen_move.mover.pid, chosen_move.get_last_transition().pid])
        });
        let Some(step) = step else { break };
        if step.is_claim_step {
            continue;
        }
        let candidates = starved_pids.unwrap_or_else(|| (0..state.processes.len()).collect());
        let is_enabled = |&pid: &usize| {
            pid < state.processes.len()
                && interpreter
                    .list_moves(&state, pid, step.timeout)
                    .is_ok_and(|moves| !moves.is_empty())
        };
        starved_pids = Some(candidates.difference(&movers).copied().filter(is_enabled).collect());
    }
    starved_pids.into_iter().flatten().collect()
}
