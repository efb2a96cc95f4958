//! Dead variable reduction: a variable whose value is never read again is reset to zero.
//!
//! The reduction applies only to a variable that a single process can read, and only where every
//! path of that process overwrites it before any relevant read. States that differ only in such
//! values are bisimilar (Bozga, Fernandez and Ghirvu, 1999), so every property is preserved.

use fixedbitset::FixedBitSet;

use super::Visibility;
use super::residual_checks::{build_residual_check, iter_error_inputs};
use crate::analysis::{
    DepthFirstOrder, EvaluationSite, ValueRanges, find_singleton_types, get_assigned_variable,
    iter_loaded_variables,
};
use crate::ir::{Action, Edge, Expr, IrModel, ProcessTypeId, VariableId};

/// The limit on location count times variable count. A process type that reaches this limit is
/// skipped.
const MAX_LIVENESS_BITS: usize = 1 << 30;

/// The process types that access a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
enum VariableUsers {
    Unused,
    Single(ProcessTypeId),
    Shared,
}

/// Resets the dead variables of `model`, and returns whether that changed an edge. `ranges` must be
/// those of the unreduced model.
pub fn reset_dead_variables(
    model: &mut IrModel,
    ranges: &ValueRanges,
    visibility: Visibility,
) -> bool {
    let (users, singleton_types) =
        (find_variable_users(model, visibility), find_singleton_types(ranges));
    let mut private_variables = vec![Vec::new(); model.process_types.len()];
    let mut variable_indices = vec![None; model.variables.len()];
    for (id, variable) in model.variables.iter().enumerate() {
        if let VariableUsers::Single(user) = users[id]
            && (variable.owner.is_some() || singleton_types[user.0])
            && !variable.is_transient
            && ranges.get_variable_range(VariableId(id)).get_constant().is_none()
            && ranges.get_constant_cells(VariableId(id)).is_none()
        {
            variable_indices[id] = Some(private_variables[user.0].len());
            private_variables[user.0].push(VariableId(id));
        }
    }
    let mut changed = false;
    for (id, variables) in model.iter_process_type_ids().zip(private_variables) {
        if !variables.is_empty() && variables.len() * model[id].locations.len() < MAX_LIVENESS_BITS
        {
            changed |= LivenessAnalysis {
                ranges,
                process_type: id,
                variables,
                variable_indices: &variable_indices,
            }
            .insert_resets(model);
        }
    }
    changed
}

fn find_variable_users(model: &IrModel, visibility: Visibility) -> Vec<VariableUsers> {
    let mut users = vec![VariableUsers::Unused; model.variables.len()];
    let mut record_use = |variable: VariableId, user: Option<ProcessTypeId>| {
        users[variable.0] = match (users[variable.0], user) {
            (VariableUsers::Unused, Some(user)) => VariableUsers::Single(user),
            (VariableUsers::Single(previous), Some(user)) if previous == user => {
                VariableUsers::Single(user)
            }
            _ => VariableUsers::Shared,
        };
    };
    let shared = visibility
        .propositions
        .iter()
        .chain(&model.end_conditions)
        .chain(model.setup.iter().flat_map(Action::get_operands));
    shared
        .flat_map(iter_loaded_variables)
        .chain(model.last_mover)
        .for_each(|variable| record_use(variable, None));
    for id in model.iter_process_type_ids() {
        let user = Some(id).filter(|id| !model.claims.contains(id));
        let actions = model[id].iter_edges().flat_map(|edge| &edge.actions).chain(&model[id].setup);
        let loaded = model[id]
            .iter_expressions()
            .filter_map(|expr| if let Expr::Load(lvalue) = expr { Some(lvalue) } else { None });
        model[id].priority.into_iter().for_each(|variable| record_use(variable, None));
        loaded.for_each(|lvalue| {
            record_use(lvalue.variable, user.filter(|_| lvalue.process.is_none()))
        });
        for action in actions {
            let is_remote = matches!(action, Action::Assign(lvalue, _) if lvalue.process.is_some());
            get_assigned_variable(action)
                .into_iter()
                .for_each(|variable| record_use(variable, user.filter(|_| !is_remote)));
        }
    }
    users
}

struct LivenessAnalysis<'a> {
    ranges: &'a ValueRanges<'a>,
    process_type: ProcessTypeId,
    variables: Vec<VariableId>,
    /// For each variable that only one process accesses, its index in that process type's
    /// `variables`.
    variable_indices: &'a [Option<usize>],
}

impl LivenessAnalysis<'_> {
    fn mark_live(&self, live: &mut FixedBitSet, variables: impl Iterator<Item = VariableId>) {
        live.extend(variables.filter_map(|variable| self.variable_indices[variable.0]));
    }

    /// Transforms `live` from the variables live after `actions` to those live before them. Returns
    /// the actions that must be kept.
    fn propagate_through_actions(
        &self,
        site: EvaluationSite,
        actions: &[Action],
        live: &mut FixedBitSet,
    ) -> Vec<Action> {
        let mut kept = Vec::new();
        for action in actions.iter().rev() {
            let target = get_assigned_variable(action)
                .and_then(|variable| self.variable_indices[variable.0]);
            let is_dead = target.is_some_and(|target| !live[target]);
            let Some(action) = (if is_dead {
                build_residual_check(self.ranges, site, action)
            } else {
                Some(action.clone())
            }) else {
                continue;
            };
            if let Some(target) = target.filter(
                |_| !matches!(&action, Action::Assign(lvalue, _) if !lvalue.indices.is_empty()),
            ) {
                live.remove(target);
            }
            match &action {
                Action::Print(_, fallible_operands) => {
                    self.mark_live(live, fallible_operands.iter().flat_map(iter_error_inputs))
                }
                other => self.mark_live(
                    live,
                    other.get_operands().into_iter().flat_map(iter_loaded_variables),
                ),
            }
            kept.push(action);
        }
        kept.reverse();
        kept
    }

    /// Returns the variables that are live before `edge`, and the actions of `edge` that must be
    /// kept.
    fn propagate_through_edge(
        &self,
        edge: &Edge,
        live: &[FixedBitSet],
    ) -> (FixedBitSet, Vec<Action>) {
        let mut live = live[edge.target.0].clone();
        let actions = self.propagate_through_actions(
            EvaluationSite {
                transfer: edge.transfer.as_ref(),
                ..EvaluationSite::from_process_type(self.process_type)
            },
            &edge.actions,
            &mut live,
        );
        self.mark_live(&mut live, edge.iter_test_operands().flat_map(iter_loaded_variables));
        (live, actions)
    }

    fn build_resets(&self, possibly_nonzero: &FixedBitSet, live: &FixedBitSet) -> Vec<Action> {
        possibly_nonzero
            .difference(live)
            .map(|variable_index| Action::Fill(self.variables[variable_index], Expr::Constant(0)))
            .collect()
    }

    fn insert_resets(&self, model: &mut IrModel) -> bool {
        let locals: FixedBitSet = (0..self.variables.len())
            .filter(|&variable_index| model[self.variables[variable_index]].owner.is_some())
            .collect();
        let process_type = &mut model[self.process_type];
        let mut live =
            vec![FixedBitSet::with_capacity(self.variables.len()); process_type.locations.len()];
        DepthFirstOrder::from_process_type(process_type).iterate_to_fixpoint(|location_index| {
            let previous = live[location_index].count_ones(..);
            for edge in &process_type.locations[location_index].edges {
                let before = self.propagate_through_edge(edge, &live).0;
                live[location_index].union_with(&before);
            }
            live[location_index].count_ones(..) != previous
        });
        // Only a live variable can be nonzero, apart from a global that still has its initial
        // value.
        let (mut changed, start) = (false, process_type.start.0);
        for (location_index, location) in process_type.locations.iter_mut().enumerate() {
            for edge in location.edges.iter_mut().filter(|edge| !edge.is_exit()) {
                let (mut actions, mut possibly_nonzero) =
                    (self.propagate_through_edge(edge, &live).1, live[location_index].clone());
                self.mark_live(
                    &mut possibly_nonzero,
                    actions.iter().filter_map(get_assigned_variable),
                );
                let resets = self.build_resets(&possibly_nonzero, &live[edge.target.0]);
                changed |= !resets.is_empty() || actions != edge.actions;
                actions.extend(resets);
                edge.actions = actions;
            }
        }
        process_type.setup.extend(self.build_resets(&locals, &live[start]));
        changed
    }
}
