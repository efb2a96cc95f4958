//! IR-to-IR reductions that shrink the state space and preserve every verdict.
//!
//! The reduced model has the locations and edges of the original model, so its steps can be
//! replayed there. `docs/reduction.md` shows why the techniques can be combined.

mod dead_variables;
mod residual_checks;
mod slicing;
mod step_merging;

use crate::analysis::{ValueRanges, find_distinguishing_locals};
use crate::ir::interpreter::{Fault, Interpreter};
use crate::ir::{Expr, IrModel, VariableId};

/// The parts of a model that a search observes.
#[derive(Clone, Copy)]
pub struct Visibility<'a> {
    pub propositions: &'a [Expr],
    /// Whether assertions are checked. If true, `propositions` must contain the model's invariants;
    /// otherwise the invariants are removed.
    pub checks_assertions: bool,
    /// Whether the search executes the model's never claims.
    pub runs_claims: bool,
    /// The reason why the search is sensitive to the order and number of invisible steps, if it is.
    pub stutter_sensitivity: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ReductionTechnique {
    Slicing,
    DeadVariables,
    Merging,
    StubbornSets,
}

/// Whether a technique was applied, and otherwise the reason.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct ReductionStatus {
    pub technique: ReductionTechnique,
    pub skip_reason: Option<String>,
}

pub struct ReducedModel {
    pub model: IrModel,
    /// `model` before step merging. The dependence analysis uses its shorter steps.
    pub unmerged: IrModel,
    /// By process type and location, whether a process there takes its next step before the state
    /// is stored.
    pub merged_locations: Vec<Vec<bool>>,
    /// The locals that distinguish the instances of a process type.
    pub distinguishing_locals: Vec<VariableId>,
    /// The reason why steps must not be reordered, if there is one.
    pub order_sensitivity: Option<&'static str>,
    pub statuses: Vec<ReductionStatus>,
}

impl ReductionTechnique {
    pub fn get_name(self) -> &'static str {
        match self {
            ReductionTechnique::Slicing => "slicing",
            ReductionTechnique::DeadVariables => "dead variables",
            ReductionTechnique::Merging => "step merging",
            ReductionTechnique::StubbornSets => "stubborn sets",
        }
    }
}

/// Returns the value ranges of `model`, or the run-time error of its initialisation.
pub fn compute_value_ranges(model: &IrModel) -> Result<ValueRanges<'_>, Fault> {
    Ok(ValueRanges::new(model, Interpreter::new(model).create_first_initial_state()?))
}

pub fn reduce_model(original: &IrModel, visibility: Visibility) -> Result<ReducedModel, Fault> {
    let mut model = original.clone();
    for &claim in original.claims.iter().filter(|_| !visibility.runs_claims) {
        model[claim].locations.iter_mut().for_each(|location| location.edges.clear());
    }
    if !visibility.checks_assertions {
        model.invariants.clear();
    }
    let ranges = compute_value_ranges(original)?;
    let distinguishing_locals = find_distinguishing_locals(original);
    let is_sliced = slicing::slice_model(&mut model, &ranges, visibility);
    let order_sensitivity = visibility
        .stutter_sensitivity
        .or_else(|| find_schedule_sensitivity(&model, visibility.propositions));
    let merge_plan = order_sensitivity.map_or_else(
        || {
            step_merging::plan_merging(&model, visibility.propositions, &distinguishing_locals)
                .map(Some)
        },
        |_| Ok(None),
    )?;
    let has_resets = dead_variables::reset_dead_variables(&mut model, &ranges, visibility);
    let unmerged = model.clone();
    let (merged_locations, is_any_merged) =
        merge_plan.map_or_else(Default::default, |plan| plan.apply_to_model(&mut model));
    let create_status = |technique: ReductionTechnique, is_applied: bool, reason: &'static str| {
        ReductionStatus { technique, skip_reason: (!is_applied).then(|| reason.into()) }
    };
    let statuses = vec![
        create_status(ReductionTechnique::Slicing, is_sliced, "every variable is relevant"),
        create_status(ReductionTechnique::DeadVariables, has_resets, "no variable is ever dead"),
        create_status(
            ReductionTechnique::Merging,
            is_any_merged,
            order_sensitivity.unwrap_or("no step is local and invisible"),
        ),
    ];
    Ok(ReducedModel {
        model,
        unmerged,
        merged_locations,
        distinguishing_locals,
        order_sensitivity,
        statuses,
    })
}

/// Returns a reason if `model` or `propositions` can observe which process moved, or the locations
/// of all processes.
fn find_schedule_sensitivity(model: &IrModel, propositions: &[Expr]) -> Option<&'static str> {
    let statement_expressions =
        model.process_types.iter().flat_map(|process_type| process_type.iter_expressions());
    let reason = |expr: &Expr| match expr {
        Expr::IsPreempted => Some("the model has priorities"),
        Expr::Enabled(_) | Expr::PcValue(_) => {
            Some("`enabled` or `pc_value` makes every step visible")
        }
        _ => None,
    };
    let last_mover = model.last_mover.map(|_| "`_last` makes every step visible");
    last_mover.or_else(|| {
        statement_expressions.chain(propositions.iter().flat_map(Expr::iter_nodes)).find_map(reason)
    })
}
