//! Partitions properties into groups that share one reduced and compiled model.
//!
//! Without reduction all properties form one group. With it, all state queries do, since they share
//! a search. Other properties are grouped by the variables that they read, because each additional
//! visible variable weakens the reduction.

use std::collections::BTreeSet;

use super::prepared_model::PrepareOptions;
use super::search_plan::MAX_QUERIES_PER_SEARCH;
use super::task::VerificationTask;
use super::{VerifyError, VerifyOptions};
use crate::ir::{Expr, IrModel, VariableId};
use crate::property::Property;
use crate::property::accept_instrumentation::{create_accept_query, instrument_accept_labels};
use crate::property::query::{PropositionTable, Query};
use crate::property::vacuity::{collect_premises, collect_vacuity_checks};
use crate::reduce::Visibility;

const FAIRNESS_REASON: &str = "partial-order reduction is disabled by `--fair`";

pub type ModelTask<'a> = VerificationTask<'a, Property>;

#[derive(Default)]
pub struct PropertyGroup<'a> {
    state_tasks: Vec<ModelTask<'a>>,
    automaton_tasks: Vec<ModelTask<'a>>,
    /// Whether the compiled code records the statements that it executes.
    pub tracks_coverage: bool,
    /// Whether the invariants are visible although no task checks assertions.
    has_visible_invariants: bool,
    propositions: PropositionTable,
    key: GroupKey,
    instrumented: Option<IrModel>,
}

/// Properties with equal keys share a group.
#[derive(Default, PartialEq)]
enum GroupKey {
    #[default]
    Shared,
    /// `accept`, on a model that is instrumented for it.
    Instrumented,
    Temporal {
        /// Why the property is sensitive to stuttering, if it is.
        stutter_sensitivity: Option<&'static str>,
        variables: BTreeSet<VariableId>,
    },
}

impl GroupKey {
    fn new(property: &Property, settings: &VerifyOptions) -> GroupKey {
        let formula = property.get_formula();
        let is_invariant = formula.is_some_and(|named| named.formula.as_invariant().is_some());
        let stutter_sensitivity = match property {
            Property::Safety | Property::Assertions | Property::Deadlock => {
                return GroupKey::Shared;
            }
            _ if !settings.uses_reduction || is_invariant => return GroupKey::Shared,
            Property::Claim { .. } => Some("a never claim may be sensitive to stuttering"),
            Property::Automaton { .. } => Some("a given automaton may be sensitive to stuttering"),
            _ if settings.is_fair => Some(FAIRNESS_REASON),
            _ => formula
                .filter(|named| named.formula.uses_next())
                .map(|_| "`X` is sensitive to stuttering"),
        };
        let variables = formula
            .into_iter()
            .flat_map(|named| &named.propositions)
            .flat_map(|proposition| proposition.expr.iter_nodes())
            .filter_map(|node| match node {
                Expr::Load(lvalue) => Some(lvalue.variable),
                _ => None,
            });
        GroupKey::Temporal { stutter_sensitivity, variables: variables.collect() }
    }
}

/// Returns the groups of `properties`. Their tasks are numbered in order, from `first_index`.
pub fn group_properties<'a>(
    model: &IrModel,
    properties: &'a [Property],
    first_index: usize,
    settings: &VerifyOptions,
) -> Result<Vec<PropertyGroup<'a>>, VerifyError> {
    let mut groups: Vec<PropertyGroup> = Vec::new();
    for (index, property) in (first_index..).zip(properties) {
        let instrumentation =
            matches!(property, Property::Accept).then(|| instrument_accept_labels(model)).flatten();
        let key = match instrumentation {
            Some(_) => GroupKey::Instrumented,
            None => GroupKey::new(property, settings),
        };
        let group_index = groups.iter().position(|group| group.key == key).unwrap_or(groups.len());
        if group_index == groups.len() {
            groups.push(PropertyGroup { key, ..PropertyGroup::default() });
        }
        let (group, formula) = (&mut groups[group_index], property.get_formula());
        let propositions = &mut group.propositions;
        let vacuity_checks =
            formula.map_or_else(Vec::new, |named| collect_vacuity_checks(named, propositions));
        let query = match instrumentation {
            Some((instrumented, parity)) => {
                group.instrumented = Some(instrumented);
                create_accept_query(parity, propositions)
            }
            None => Query::new(model, property, propositions)
                .map_err(|cause| VerifyError::Formula { name: property.get_name(), cause })?,
        };
        let premises = formula.map_or_else(Vec::new, |named| collect_premises(named, propositions));
        let is_state_query = matches!(query, Query::State { .. });
        group.tracks_coverage |= is_state_query;
        let tasks =
            if is_state_query { &mut group.state_tasks } else { &mut group.automaton_tasks };
        let name = property.get_name();
        tasks.push(VerificationTask { index, name, property, query, vacuity_checks, premises });
    }
    Ok(groups)
}

impl<'a> PropertyGroup<'a> {
    /// Returns the tasks, in slices that each take one search.
    pub fn iter_searches(&self) -> impl Iterator<Item = &[ModelTask<'a>]> {
        self.state_tasks.chunks(MAX_QUERIES_PER_SEARCH).chain(self.automaton_tasks.chunks(1))
    }

    /// Makes the reductions preserve the invariants of `model`, and so their run-time errors.
    pub fn make_invariants_visible(&mut self, model: &IrModel) {
        self.has_visible_invariants = true;
        for invariant in &model.invariants {
            self.propositions.intern_expression(&invariant.condition);
        }
    }

    /// Returns whether the reductions preserve the model's assertions and invariants.
    pub fn preserves_assertions(&self) -> bool {
        let checks_assertions =
            |task: &ModelTask| matches!(task.property, Property::Safety | Property::Assertions);
        self.has_visible_invariants || self.state_tasks.iter().any(checks_assertions)
    }

    pub fn get_prepare_options(&self, settings: &VerifyOptions) -> PrepareOptions<'_> {
        let visibility = Visibility {
            propositions: &self.propositions.expressions,
            checks_assertions: self.preserves_assertions(),
            runs_claims: self
                .automaton_tasks
                .iter()
                .any(|task| task.property.get_claim().is_some()),
            stutter_sensitivity: match self.key {
                GroupKey::Shared => None,
                GroupKey::Instrumented => settings.is_fair.then_some(FAIRNESS_REASON),
                GroupKey::Temporal { stutter_sensitivity, .. } => stutter_sensitivity,
            },
        };
        PrepareOptions {
            visibility,
            tracks_coverage: self.tracks_coverage,
            instrumented: self.instrumented.as_ref(),
        }
    }
}
