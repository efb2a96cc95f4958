//! Step merging: a process that reaches a local step takes it immediately, and the intermediate
//! state is not stored.
//!
//! A location is *local* if no access of another process ever conflicts with its steps, and the
//! steps are invisible to every proposition. They then form an ample set by themselves (Peled,
//! 1993; compare Lipton's reduction, 1975). So every run of the merged model is a run of the
//! original, and every original run has a stutter-equivalent merged run. No process is ignored
//! forever, because an iteration limit makes every loop of local steps reach a stored state.

use std::collections::BTreeSet;

use super::compute_value_ranges;
use crate::analysis::{
    AccessMask, DepthFirstOrder, EvaluationSite, Footprint, ProcessInstance, ResourceMap,
    compute_component_indices, find_atomic_loop_heads, find_singleton_types,
};
use crate::ir::interpreter::{Fault, Interpreter};
use crate::ir::{
    Action, BinaryOp, Edge, Expr, IrModel, LValue, Location, ProcessType, ProcessTypeId,
    ScalarType, Transfer, UnaryOp, Variable, VariableId,
};

/// The maximum number of locations that a step may traverse and still be merged.
const MAX_STEP_LOCATIONS: usize = 256;
/// The maximum number of iterations of local loops within one step: for branching loops, and for
/// deterministic loops.
const ITERATION_LIMITS: [i32; 2] = [1, 32];

/// The locations at which steps are merged. The tables are indexed by process type and location.
pub struct MergePlan {
    is_local: Vec<Vec<bool>>,
    follows_rendezvous_send: Vec<Vec<bool>>,
    spawned_types: BTreeSet<ProcessTypeId>,
}

/// The footprints of all edges of one process, or of all instances of a process type.
struct ProcessFootprints {
    process_type: ProcessTypeId,
    is_singleton: bool,
    edges: Vec<Vec<Footprint>>,
    accesses: AccessMask,
}

pub fn plan_merging(
    model: &IrModel,
    propositions: &[Expr],
    distinguishing_locals: &[VariableId],
) -> Result<MergePlan, Fault> {
    let ranges = compute_value_ranges(model)?;
    let resources = ResourceMap::new(&ranges, propositions);
    let (singleton_types, interpreter) = (find_singleton_types(&ranges), Interpreter::new(model));
    let footprints = |site: EvaluationSite, process_type: ProcessTypeId, is_singleton: bool| {
        let edges = resources.compute_footprints(site, process_type);
        ProcessFootprints {
            process_type,
            is_singleton,
            accesses: edges
                .iter()
                .flatten()
                .fold(AccessMask::default(), |union, edge| union | edge.accesses),
            edges,
        }
    };
    let mut all_footprints: Vec<ProcessFootprints> = ranges
        .spawned_types
        .iter()
        .map(|&id| footprints(EvaluationSite::from_process_type(id), id, singleton_types[id.0]))
        .collect();
    for (pid, process) in ranges
        .initial_state
        .processes
        .iter()
        .enumerate()
        .filter(|(_, process)| !ranges.spawned_types.contains(&process.process_type))
    {
        let instance_locals = distinguishing_locals
            .iter()
            .filter(|&&id| model[id].owner == Some(process.process_type));
        let locals = instance_locals
            .map(|&id| (id, process.frame.cells[interpreter.get_cell_range(id).start]))
            .collect();
        let instance = ProcessInstance { process_type: process.process_type, pid, locals };
        all_footprints.push(footprints(
            EvaluationSite {
                instance: Some(&instance),
                ..EvaluationSite::from_process_type(process.process_type)
            },
            process.process_type,
            true,
        ));
    }
    let steps: Vec<Vec<Option<Vec<usize>>>> =
        model.process_types.iter().map(find_intermediate_locations).collect();
    let is_process =
        |id: ProcessTypeId| all_footprints.iter().any(|footprints| footprints.process_type == id);
    let mut is_local: Vec<Vec<bool>> = model
        .iter_process_type_ids()
        .map(|id| vec![is_process(id); model[id].locations.len()])
        .collect();
    let visible_accesses = resources.compute_proposition_accesses(propositions);
    for (index, footprints) in all_footprints.iter().enumerate() {
        let others = all_footprints
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != index || !footprints.is_singleton);
        let other_accesses =
            others.fold(visible_accesses, |union, (_, other)| union | other.accesses);
        for (location_index, is_local_step) in
            is_local[footprints.process_type.0].iter_mut().enumerate()
        {
            let edges = &footprints.edges[location_index];
            // If all edges have the same blocking condition, either all are blocked or no other
            // process can enable one.
            let get_blocking_condition = |edge: &Footprint| {
                edge.blocked_conflicts.map(|blocked_conflicts| blocked_conflicts.0)
            };
            let has_common_condition = edges
                .iter()
                .all(|edge| get_blocking_condition(edge) == get_blocking_condition(&edges[0]));
            let first = edges.iter().map(|edge| {
                if has_common_condition { edge.conflicts } else { edge.get_all_conflicts() }
            });
            let has_later_conflict = |intermediate_locations: &Vec<usize>| {
                intermediate_locations
                    .iter()
                    .flat_map(|&location_index| &footprints.edges[location_index])
                    .any(|edge| edge.get_all_conflicts().intersects_mask(&other_accesses))
            };
            *is_local_step &= !edges.is_empty()
                && !{ first }.any(|conflicts| conflicts.intersects_mask(&other_accesses))
                && steps[footprints.process_type.0][location_index].as_ref().is_some_and(
                    |intermediate_locations| !has_later_conflict(intermediate_locations),
                );
        }
    }
    let find_send_targets = |id: ProcessTypeId| {
        let mut is_send_target = vec![false; model[id].locations.len()];
        let may_send_rendezvous = |edge: &&Edge| matches!(&edge.transfer, Some(Transfer::Send { channel, .. }) if ranges.may_be_rendezvous(EvaluationSite::from_process_type(id), channel));
        model[id]
            .iter_edges()
            .filter(may_send_rendezvous)
            .for_each(|edge| is_send_target[edge.target.0] = true);
        is_send_target
    };
    Ok(MergePlan {
        is_local,
        follows_rendezvous_send: model.iter_process_type_ids().map(find_send_targets).collect(),
        spawned_types: ranges.spawned_types.clone(),
    })
}

/// Returns for each location the intermediate locations of its steps. An entry is `None` if a step
/// may loop or overflow, because merging would then lose the preceding step too.
fn find_intermediate_locations(process_type: &ProcessType) -> Vec<Option<Vec<usize>>> {
    let heads: BTreeSet<usize> = find_atomic_loop_heads(process_type).into_iter().collect();
    let may_overflow = |edge: &Edge| {
        edge.iter_operands()
            .flat_map(Expr::iter_nodes)
            .any(|node| matches!(node, Expr::Checked(..)))
    };
    let is_unmergeable: Vec<bool> = process_type
        .locations
        .iter()
        .enumerate()
        .map(|(location_index, location)| {
            heads.contains(&location_index) || location.edges.iter().any(may_overflow)
        })
        .collect();
    let collect_reachable = |start: usize| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(location_index) = pending.pop() {
            if is_unmergeable[location_index] || reached.len() > MAX_STEP_LOCATIONS {
                return None;
            }
            let targets = process_type.locations[location_index]
                .edges
                .iter()
                .filter(|edge| edge.is_atomic)
                .map(|edge| edge.target.0);
            pending.extend(targets.filter(|&target| reached.insert(target)));
        }
        Some(reached.into_iter().collect())
    };
    (0..process_type.locations.len()).map(collect_reachable).collect()
}

impl MergePlan {
    /// Makes the edges of `model` into local locations atomic. Returns the local locations that a
    /// process enters without atomicity, as a rendezvous sender or when it is spawned, and whether
    /// any step was merged.
    pub fn apply_to_model(mut self, model: &mut IrModel) -> (Vec<Vec<bool>>, bool) {
        let (mut counters, mut is_any_merged) = ([None; 2], false);
        for id in model.iter_process_type_ids() {
            let is_local = &mut self.is_local[id.0];
            let intermediate_locations: BTreeSet<usize> = model[id]
                .iter_edges()
                .filter(|edge| edge.is_atomic)
                .map(|edge| edge.target.0)
                .collect();
            for (head, is_deterministic) in find_local_loops(&model[id], is_local) {
                // An iteration limit must not interrupt an atomic sequence of the original model.
                if intermediate_locations.contains(&head)
                    || model[id].locations[head].edges.iter().any(Edge::is_exit)
                {
                    is_local[head] = false;
                    continue;
                }
                let kind = usize::from(is_deterministic);
                let counter =
                    *counters[kind].get_or_insert_with(|| create_iteration_counter(model));
                model[id].locations[head]
                    .edges
                    .iter_mut()
                    .for_each(|edge| limit_iterations(edge, counter, ITERATION_LIMITS[kind]));
            }
            for edge in model[id].locations.iter_mut().flat_map(|location| &mut location.edges) {
                let merges = !edge.is_atomic && !edge.is_exit() && is_local[edge.target.0];
                (edge.is_atomic, is_any_merged) =
                    (edge.is_atomic || merges, is_any_merged || merges);
            }
            self.follows_rendezvous_send[id.0][model[id].start.0] |=
                self.spawned_types.contains(&id);
            self.follows_rendezvous_send[id.0]
                .iter_mut()
                .zip(is_local)
                .for_each(|(is_merged, is_local)| *is_merged &= *is_local);
        }
        is_any_merged |= self.follows_rendezvous_send.iter().flatten().any(|&is_merged| is_merged);
        (self.follows_rendezvous_send, is_any_merged)
    }
}

/// Returns a set of local locations that intersects every loop of local steps, each with whether
/// its loop is deterministic.
fn find_local_loops(process_type: &ProcessType, is_local: &[bool]) -> Vec<(usize, bool)> {
    let intermediate_locations = find_intermediate_locations(process_type);
    let iter_step_locations = |location_index: usize| {
        intermediate_locations[location_index]
            .iter()
            .flatten()
            .copied()
            .chain([location_index])
            .filter(move |_| is_local[location_index])
    };
    let iter_step_targets = |location_index: usize| {
        let edges = iter_step_locations(location_index)
            .flat_map(|location_index| &process_type.locations[location_index].edges);
        edges
            .filter(|edge| !edge.is_atomic && !edge.is_exit() && is_local[edge.target.0])
            .map(|edge| edge.target.0)
    };
    let count = process_type.locations.len();
    let heads = DepthFirstOrder::new(count, process_type.start.0, iter_step_targets).loop_heads;
    if heads.is_empty() {
        return Vec::new();
    }
    let component = compute_component_indices(
        count,
        (0..count).flat_map(|location_index| {
            iter_step_targets(location_index).map(move |end| (location_index, end))
        }),
    );
    let branching: BTreeSet<usize> = (0..count)
        .filter(|&location_index| {
            iter_step_locations(location_index)
                .any(|location_index| !is_deterministic(&process_type.locations[location_index]))
        })
        .map(|location_index| component[location_index])
        .collect();
    heads.into_iter().map(|head| (head, !branching.contains(&component[head]))).collect()
}

/// Returns a heuristic guess of whether at most one edge of `location` is ever enabled. A wrong
/// guess affects only performance.
fn is_deterministic(location: &Location) -> bool {
    let unprioritized_edges: Vec<&Edge> =
        location.edges.iter().filter(|edge| edge.yields_to.is_empty()).collect();
    let are_exclusive = |left: &Expr, right: &Expr| match (left, right) {
        (Expr::Unary(UnaryOp::Not, negated), other)
        | (other, Expr::Unary(UnaryOp::Not, negated)) => **negated == *other,
        (
            Expr::Binary(left_operator, left_operand, first),
            Expr::Binary(other, right_operand, second),
        ) => {
            let (first, second) = match (&**first, &**second) {
                (Expr::Constant(first), Expr::Constant(second)) => (*first, *second),
                _ => (0, 0),
            };
            let satisfies_both = |value: i32| {
                left_operator.apply_to_operands(value, first) != Some(0)
                    && other.apply_to_operands(value, second) != Some(0)
            };
            let list_boundary_values =
                |bound: i32| [bound.saturating_sub(1), bound, bound.saturating_add(1)];
            left_operand == right_operand
                && !list_boundary_values(first)
                    .into_iter()
                    .chain(list_boundary_values(second))
                    .any(satisfies_both)
        }
        _ => false,
    };
    location.edges.iter().all(|edge| edge.choices.is_empty())
        && unprioritized_edges.windows(2).all(|pair| are_exclusive(&pair[0].guard, &pair[1].guard))
}

/// Adds a transient iteration counter to `model`, and returns it.
fn create_iteration_counter(model: &mut IrModel) -> VariableId {
    model.variables.push(Variable {
        name: "iteration_count".into(),
        scalar_type: ScalarType::BYTE,
        dimensions: Vec::new(),
        owner: None,
        is_transient: true,
    });
    VariableId(model.variables.len() - 1)
}

/// Makes `edge` increment `counter`, and block once `counter` reaches `limit`, which ends the step.
fn limit_iterations(edge: &mut Edge, counter: VariableId, limit: i32) {
    let load_counter = || Expr::Load(LValue::from_scalar(counter));
    let is_below_limit = Expr::build_binary(BinaryOp::Less, load_counter(), Expr::Constant(limit));
    edge.guard = Expr::build_binary(
        BinaryOp::And,
        is_below_limit,
        std::mem::replace(&mut edge.guard, Expr::TRUE),
    );
    edge.actions.push(Action::Assign(
        LValue::from_scalar(counter),
        Expr::build_binary(BinaryOp::Add, load_counter(), Expr::Constant(1)),
    ));
}
