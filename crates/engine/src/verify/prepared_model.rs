//! An IR model, reduced and compiled for a search.

use super::diagnosis::collect_diagnosis_notes;
use super::executor::SearchExecutor;
use super::replayable_system::ReplayableSystem;
use super::{PropertyOutcome, PropertyVerdict, VerifyError, VerifyOptions};
use crate::analysis::DependenceAnalysis;
use crate::codegen::{self, CompileError, CompiledModel};
use crate::ir::interpreter::Fault;
use crate::ir::{IrModel, ProcessTypeId, StatementId};
use crate::por::ReducedSystem;
use crate::product::{Product, PropertyAutomaton, iter_path_states};
use crate::property::Property;
use crate::property::query::build_claim_automaton;
use crate::reduce::{self, ReductionStatus, ReductionTechnique, Visibility};
use crate::search::{SearchStatistics, Stop};
use crate::system::{PathState, SystemPath, TransitionSystem};
use crate::trace::{PathReplayer, RecordedTrace, ViolationCause};

/// The maximum edge count at which Cranelift's optimiser costs less time than it can save.
const MAX_OPTIMIZED_EDGES: usize = 2000;

pub struct PreparedModel<'a> {
    settings: &'a VerifyOptions,
    original: &'a IrModel,
    /// Has the locations and edges of `original`, though their actions and atomicity may differ.
    searched: &'a IrModel,
    pub compiled: &'a CompiledModel,
    reduced_system: Option<&'a ReducedSystem<'a, CompiledModel>>,
    reductions: Vec<ReductionStatus>,
}

#[derive(Clone, Copy)]
pub struct PrepareOptions<'a> {
    pub visibility: Visibility<'a>,
    pub tracks_coverage: bool,
    /// The model to search instead of the original.
    pub instrumented: Option<&'a IrModel>,
}

/// Reduces and compiles `original` on the workers of `executor`, and returns what `action` computes
/// from the result.
pub fn with_prepared_model<T>(
    original: &IrModel,
    options: PrepareOptions,
    executor: &SearchExecutor,
    action: impl FnOnce(&PreparedModel) -> Result<T, VerifyError>,
) -> Result<T, VerifyError> {
    let PrepareOptions { visibility, tracks_coverage, instrumented } = options;
    let (settings, unreduced) = (executor.settings, instrumented.unwrap_or(original));
    let reduced = settings.uses_reduction.then(|| reduce::reduce_model(unreduced, visibility));
    let reduced = reduced.transpose().map_err(CompileError::Setup)?;
    let searched = reduced.as_ref().map_or(unreduced, |reduced| &reduced.model);
    let codegen_options = codegen::CompileOptions {
        track_coverage: tracks_coverage,
        optimise: searched.iter_edges().nth(MAX_OPTIMIZED_EDGES).is_none(),
    };
    let compiled = executor
        .pool
        .install(|| CompiledModel::new(searched, visibility.propositions, codegen_options))?;
    let reorderable = reduced.as_ref().filter(|reduced| reduced.order_sensitivity.is_none());
    let values = reorderable.map(|reduced| reduce::compute_value_ranges(&reduced.unmerged));
    let values = values.transpose().map_err(CompileError::Setup)?;
    let reduced_system = reorderable.zip(values.as_ref()).map(|(reduced, values)| {
        let dependence = DependenceAnalysis::new(values, visibility.propositions);
        executor.run_search("reduction", |context| {
            ReducedSystem::new(&compiled, reduced, dependence, &context.control.is_cancelled)
        })
    });
    let reduced_system = reduced_system.as_ref();
    let list_reductions = |reduced: &reduce::ReducedModel| {
        let unprofitable = reduced_system.filter(|system| !system.uses_stubborn_sets());
        let trial_reason = unprofitable.map(|system| system.trial.to_string());
        let skipped = reduced.order_sensitivity.map(String::from).or(trial_reason);
        [
            &reduced.statuses[..],
            &[ReductionStatus {
                technique: ReductionTechnique::StubbornSets,
                skip_reason: skipped,
            }],
        ]
        .concat()
    };
    let (compiled, reductions) =
        (&compiled, reduced.as_ref().map(list_reductions).unwrap_or_default());
    action(&PreparedModel { settings, original, searched, compiled, reduced_system, reductions })
}

impl PreparedModel<'_> {
    /// Adds the status of the reductions to `outcome`, and the notes that explain its verdict on
    /// `property`.
    pub fn annotate_outcome(&self, property: &Property, outcome: &mut PropertyOutcome) {
        outcome.reductions.clone_from(&self.reductions);
        let notes = collect_diagnosis_notes(self.original, property, &outcome.verdict);
        outcome.notes.splice(..0, notes);
    }

    /// Returns the explicit statements of processes that no search has executed.
    pub fn list_unreached_statements(&self) -> Vec<StatementId> {
        let model = self.original;
        let mut is_exempt: Vec<bool> =
            model.statements.iter().map(|statement| statement.is_implicit).collect();
        let claim_statements = model
            .claims
            .iter()
            .flat_map(|&claim| model[claim].iter_edges())
            .map(|edge| edge.statement);
        claim_statements
            .chain(model.invariants.iter().map(|invariant| invariant.statement))
            .for_each(|id| is_exempt[id.0] = true);
        (0..is_exempt.len())
            .map(StatementId)
            .filter(|&id| !is_exempt[id.0] && !self.compiled.is_statement_reached(id))
            .collect()
    }
}

impl ReplayableSystem for PreparedModel<'_> {
    type Property = Property;
    type Counterexample = Box<RecordedTrace>;
    type Error = VerifyError;

    fn get_transition_system(&self) -> &dyn TransitionSystem {
        self.reduced_system.map_or(self.compiled, |system| system)
    }

    unsafe fn replay_path(
        &self,
        property: &Property,
        path: &SystemPath,
        product: &Product,
        statistics: &SearchStatistics,
    ) -> Result<PropertyVerdict, VerifyError> {
        // SAFETY: the caller guarantees that `path` is a path of `product`.
        let states = unsafe { iter_path_states(product, path, self.settings.is_fair) };
        let states: Box<dyn Iterator<Item = PathState>> = match self.reduced_system {
            // SAFETY: `product` wraps the reduced system, so the states are reachable in it.
            Some(system) => Box::new(unsafe { system.expand_merged_path(states, path.events) }),
            None => Box::new(states),
        };
        let replay = PathReplayer {
            original: self.original,
            searched: self.searched,
            compiled: self.compiled,
            property,
            is_fair: self.settings.is_fair,
            is_reduced: self.settings.uses_reduction,
        };
        let counterexample = replay
            .build_counterexample(states, path.events, statistics)
            .map_err(|error| VerifyError::Internal(error.to_string()))?;
        Ok(match counterexample.cause {
            ViolationCause::PropositionError(Fault::Overflow) => {
                PropertyVerdict::Incomplete(Stop::Overflow)
            }
            _ => PropertyVerdict::Violated(Box::new(counterexample)),
        })
    }

    fn create_claim_automaton(&self, claim: ProcessTypeId) -> PropertyAutomaton {
        build_claim_automaton(self.original, claim, self.compiled.get_claim_locations(claim))
    }
}
