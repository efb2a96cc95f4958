//! The searches of one IR model, which share one executor and their results about the model.

use std::collections::BTreeSet;
use std::time::Duration;

use super::dispatch::{explore_system, verify_tasks};
use super::executor::SearchExecutor;
use super::prepared_model::{PreparedModel, with_prepared_model};
use super::property_group::{PropertyGroup, group_properties};
use super::{
    ProgressCallback, PropertyOutcome, PropertyVerdict, VerificationResults, VerifyError,
    VerifyOptions,
};
use crate::codegen::CompileError;
use crate::ir::interpreter::{Fault, Interpreter};
use crate::ir::{IrModel, LocationLabel, ProcessTypeId};
use crate::property::query::Query;
use crate::property::{Property, VerdictNote};
use crate::reduce;
use crate::search::SearchStatistics;
use crate::trace::{RecordedTrace, ViolationCause};

pub struct VerificationSession<'a> {
    pub model: &'a IrModel,
    pub executor: SearchExecutor<'a>,
    /// Whether a search has covered all reachable states without a run-time error.
    pub is_error_free: bool,
    /// The process types that a search has seen loop within a step.
    looping_process_types: BTreeSet<ProcessTypeId>,
}

impl<'a> VerificationSession<'a> {
    pub fn new(
        model: &'a IrModel,
        settings: &'a VerifyOptions,
        report_progress: ProgressCallback<'a>,
    ) -> Result<Self, VerifyError> {
        Ok(VerificationSession {
            model,
            executor: SearchExecutor::new(settings, report_progress)?,
            is_error_free: false,
            looping_process_types: BTreeSet::new(),
        })
    }

    /// Returns the outcome of every property if computing the initial state is a run-time error.
    pub fn check_initialization(&self) -> Option<PropertyOutcome> {
        let fault = Interpreter::new(self.model).create_first_initial_state().err()?;
        let verdict =
            PropertyVerdict::Violated(Box::new(RecordedTrace::from_initialization_error(fault)));
        Some(PropertyOutcome::new(verdict, SearchStatistics::default(), Duration::ZERO))
    }

    /// Returns whether evaluating an invariant of the model may raise a run-time error.
    pub fn has_fallible_invariants(&self) -> Result<bool, VerifyError> {
        if self.model.invariants.is_empty() {
            return Ok(false);
        }
        let ranges = reduce::compute_value_ranges(self.model).map_err(CompileError::Setup)?;
        Ok(ranges.iter_fallible_invariants().next().is_some())
    }

    /// Prepares the model for `group`, and returns the result of `search` on it.
    pub fn search_group<T>(
        &mut self,
        group: &PropertyGroup,
        search: impl FnOnce(&SearchExecutor, &PreparedModel) -> Result<T, VerifyError>,
    ) -> Result<T, VerifyError> {
        let (model, executor) = (self.model, &self.executor);
        let options = group.get_prepare_options(executor.settings);
        with_prepared_model(model, options, executor, |prepared| {
            let result = search(executor, prepared);
            let looping = model
                .iter_process_type_ids()
                .filter(|&id| prepared.compiled.has_looped_within_step(id));
            self.looping_process_types.extend(looping);
            result
        })
    }

    /// Visits every reachable state. Returns a violation only for a run-time error.
    pub fn explore_model(&mut self) -> Result<PropertyOutcome, VerifyError> {
        // The reduction preserves everything that is visible to `safety`.
        let (properties, error_property) = ([Property::Safety], Property::create_error_property());
        let mut groups = group_properties(self.model, &properties, 0, self.executor.settings)?;
        groups[0].tracks_coverage = false;
        let mut outcome = self.search_group(&groups[0], |executor, prepared| {
            let mut outcome = explore_system(executor, prepared, &error_property)?;
            prepared.annotate_outcome(&error_property, &mut outcome);
            Ok(outcome)
        })?;
        self.add_model_notes(&error_property, &mut outcome);
        Ok(outcome)
    }

    /// Returns the outcomes of exhaustive searches for all tasks of `groups`, by task index.
    pub fn verify_groups(
        &mut self,
        groups: &[PropertyGroup],
    ) -> Result<VerificationResults, VerifyError> {
        let (mut outcomes, mut unreached, mut is_error_free) = (Vec::new(), None, false);
        let can_remove_errors =
            self.executor.settings.uses_reduction && self.has_fallible_invariants()?;
        for group in groups {
            let preserves_errors = !can_remove_errors || group.preserves_assertions();
            self.search_group(group, |executor, prepared| {
                for tasks in group.iter_searches() {
                    let results = verify_tasks(executor, prepared, tasks)?;
                    is_error_free |= results.is_error_free && preserves_errors;
                    let is_state_search = matches!(tasks[0].query, Query::State { .. });
                    if group.tracks_coverage && is_state_search && results.is_error_free {
                        unreached = Some(prepared.list_unreached_statements());
                    }
                    for (task, mut outcome) in tasks.iter().zip(results.outcomes) {
                        prepared.annotate_outcome(task.property, &mut outcome);
                        outcomes.push((task.index, outcome));
                    }
                }
                Ok(())
            })?;
        }
        self.is_error_free |= is_error_free;
        outcomes.sort_by_key(|&(index, _)| index);
        let outcomes = outcomes.into_iter().map(|(_, outcome)| outcome).collect();
        Ok(VerificationResults { outcomes, unreached_statements: unreached })
    }

    /// Adds to the `outcome` of `property` the notes on the model, which draw on all searches so far.
    pub fn add_model_notes(&self, property: &Property, outcome: &mut PropertyOutcome) {
        if matches!(property, Property::Progress) && !self.model.has_label(LocationLabel::Progress)
        {
            outcome.notes.push(VerdictNote::NoProgressLabel);
        }
        let shows_endless_step = matches!(&outcome.verdict, PropertyVerdict::Violated(counterexample)
            if counterexample.cause == ViolationCause::RunTimeError(Fault::EndlessStep));
        if !shows_endless_step {
            let names = self.looping_process_types.iter().map(|&id| self.model[id].name.clone());
            outcome.notes.extend(names.map(VerdictNote::StepMayNotEnd));
        }
    }
}
