//! An index of the edges of a location by guards of the form `pc == 7 && …`, which avoids testing
//! every edge.
//!
//! Invariant: an edge is skipped only if its guard would evaluate to 0 without an error.

use foldhash::HashMap;

use crate::ir::{BinaryOp, Expr, IrModel, LValue, Location, LocationId, ProcessTypeId, VariableId};

const MIN_INDEXED_EDGES: usize = 8;

#[derive(Default)]
pub(super) struct GuardIndex {
    /// By scalar variable and value, the edges whose guard requires that value.
    cases: HashMap<VariableId, HashMap<i32, Vec<usize>>>,
    unindexed_edges: Vec<usize>,
}

pub(super) type GuardIndices = HashMap<(ProcessTypeId, LocationId), GuardIndex>;

pub(super) fn build_guard_indices(model: &IrModel) -> GuardIndices {
    let locations = model
        .iter_process_type_ids()
        .flat_map(|id| model[id].iter_location_ids().map(move |location_id| (id, location_id)));
    let indexed_locations = locations
        .filter(|&(id, location_id)| model[id][location_id].edges.len() >= MIN_INDEXED_EDGES);
    indexed_locations
        .map(|(id, location_id)| ((id, location_id), GuardIndex::new(&model[id][location_id])))
        .collect()
}

fn get_scalar_variable(expr: &Expr) -> Option<VariableId> {
    match expr {
        Expr::Load(LValue { variable, indices, process: None }) if indices.is_empty() => {
            Some(*variable)
        }
        _ => None,
    }
}

/// Returns whether `condition` is a scalar or an upper bound on a scalar, like the iteration limit
/// of a merged loop. Such a condition cannot raise an error.
fn is_infallible(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(BinaryOp::Less, left, right) => {
            get_scalar_variable(left).is_some() && matches!(**right, Expr::Constant(_))
        }
        _ => get_scalar_variable(condition).is_some(),
    }
}

/// Returns the variable and the value of the equality at the start of `guard`, skipping conjuncts
/// that cannot raise an error.
fn find_leading_equality(guard: &Expr) -> Option<(VariableId, i32)> {
    match guard {
        Expr::Binary(BinaryOp::And, first, rest) => {
            find_leading_equality(if is_infallible(first) { rest } else { first })
        }
        Expr::Binary(BinaryOp::Equal, left, right) => match **right {
            Expr::Constant(value) => Some((get_scalar_variable(left)?, value)),
            _ => None,
        },
        _ => None,
    }
}

impl GuardIndex {
    fn new(location: &Location) -> GuardIndex {
        let mut guard_index = GuardIndex::default();
        for (index, edge) in location.edges.iter().enumerate() {
            match find_leading_equality(&edge.guard) {
                Some((variable, value)) => {
                    guard_index.cases.entry(variable).or_default().entry(value).or_default()
                }
                None => &mut guard_index.unindexed_edges,
            }
            .push(index);
        }
        guard_index
    }

    /// Returns the ascending indices of the edges that may be enabled. `get_value` returns the
    /// value of a scalar.
    pub fn list_candidate_edges(&self, get_value: impl Fn(VariableId) -> i32) -> Vec<usize> {
        let matching_edges =
            self.cases.iter().filter_map(|(&variable, edges)| edges.get(&get_value(variable)));
        let mut edges: Vec<usize> =
            matching_edges.flatten().chain(&self.unindexed_edges).copied().collect();
        edges.sort_unstable();
        edges
    }
}
