//! The number of instances of a process type, and the locals that distinguish them.

use std::collections::BTreeSet;

use super::{ValueRanges, compute_component_indices, get_assigned_variable, iter_loaded_variables};
use crate::ir::{Action, Expr, IrModel, ProcessType, ProcessTypeId, VariableId};

fn iter_control_flow_edges(process_type: &ProcessType) -> impl Iterator<Item = (usize, usize)> {
    process_type.locations.iter().enumerate().flat_map(|(location_index, location)| {
        location.edges.iter().map(move |edge| (location_index, edge.target.0))
    })
}

/// Returns for each process type whether every run creates at most one instance of it.
pub fn find_singleton_types(ranges: &ValueRanges) -> Vec<bool> {
    let model = ranges.model;
    // The creation sites of each type: `None` for the initial state, otherwise the parent's type
    // and whether the spawn lies on a cycle.
    let mut creation_sites: Vec<Vec<Option<(ProcessTypeId, bool)>>> =
        vec![Vec::new(); model.process_types.len()];
    ranges
        .initial_state
        .processes
        .iter()
        .for_each(|process| creation_sites[process.process_type.0].push(None));
    for id in model
        .iter_process_type_ids()
        .filter(|&id| model[id].iter_edges().any(|edge| edge.iter_spawned_types().next().is_some()))
    {
        let component = compute_component_indices(
            model[id].locations.len(),
            iter_control_flow_edges(&model[id]),
        );
        for ((source, target), edge) in
            iter_control_flow_edges(&model[id]).zip(model[id].iter_edges())
        {
            edge.iter_spawned_types().for_each(|child| {
                creation_sites[child.0].push(Some((id, component[source] == component[target])))
            });
        }
    }
    let is_singleton = |mut id: ProcessTypeId| {
        for _ in 0..creation_sites.len() {
            match creation_sites[id.0][..] {
                [] | [None] => return true,
                [Some((parent, false))] => id = parent,
                _ => break,
            }
        }
        false
    };
    model.iter_process_type_ids().map(is_singleton).collect()
}

/// Returns the scalar locals that no edge assigns and that select an array element or a channel.
/// Most are parameters.
pub fn find_distinguishing_locals(model: &IrModel) -> Vec<VariableId> {
    let assigned: BTreeSet<VariableId> = model
        .iter_edges()
        .flat_map(|edge| &edge.actions)
        .filter_map(get_assigned_variable)
        .collect();
    let mut selectors: Vec<&Expr> =
        model.iter_edges().filter_map(|edge| Some(edge.transfer.as_ref()?.get_channel())).collect();
    for action in model.iter_edges().flat_map(|edge| &edge.actions) {
        if let Action::Assign(lvalue, _) = action {
            selectors.extend(&lvalue.indices);
        }
    }
    for expr in model.process_types.iter().flat_map(ProcessType::iter_expressions) {
        match expr {
            Expr::Load(lvalue) => selectors.extend(&lvalue.indices),
            Expr::Length(channel) | Expr::Full(channel) | Expr::Poll(channel, _) => {
                selectors.push(channel)
            }
            _ => {}
        }
    }
    let is_constant_local = |&id: &VariableId| {
        model[id].owner.is_some() && model[id].dimensions.is_empty() && !assigned.contains(&id)
    };
    selectors
        .into_iter()
        .flat_map(iter_loaded_variables)
        .filter(is_constant_local)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}
