//! The parsed inputs of one analysis, and the outcome tables of its decisions.

use std::collections::BTreeSet;

use super::data::DataSet;

use super::enumeration::{InputEnumeration, OutcomeTable, enumerate_inputs};
use super::promela::{PromelaSymbols, TranslationPlan};
use super::requirements::{BehaviouralRule, ConditionAtom, Requirements};
use super::scope::{DesignSlice, GivenValues, SliceCriterion};
use super::uml::{self, AttributeId, Decision, Design, EventId};

use super::{
    AnalysisLimits, ClaimsError, ClaimsInputs, ClaimsOptions, InputResult, ModelDiagnostics,
    create_input_error,
};
use crate::diagnostics::Diagnostic;

pub struct Analysis<'a> {
    pub options: &'a ClaimsOptions,
    pub design: Design,
    pub requirements: Option<Requirements>,
    pub data: Option<DataSet>,
    /// The decisions of the annotations, followed by the decisions of the requirements.
    pub decisions: Vec<Decision>,
    /// The scope that covers all claims.
    pub scope: DesignSlice,
    given_values: GivenValues,
    required_inputs: BTreeSet<AttributeId>,
    symbols: PromelaSymbols,
    watched_calls: BTreeSet<EventId>,
    watched_events: BTreeSet<EventId>,
}

/// The outcome table of every decision, each over the decision's own inputs. Decisions with equal
/// scopes share one enumeration.
pub struct OutcomeTables {
    /// The first group has the scope of the whole analysis, and all decisions.
    groups: Vec<(DesignSlice, Vec<Decision>, InputEnumeration)>,
    /// For each decision, the index of its group and its index within that group.
    locations: Vec<(usize, usize)>,
}

/// One decision's outcomes over its own inputs.
#[derive(Clone, Copy)]
pub struct DecisionOutcomes<'a> {
    pub decision: Decision,
    pub scope: &'a DesignSlice,
    pub table: &'a OutcomeTable,
}

impl OutcomeTables {
    pub fn get_full_enumeration(&self) -> &InputEnumeration {
        &self.groups[0].2
    }

    pub fn iter_outcomes(&self) -> impl Iterator<Item = DecisionOutcomes<'_>> {
        self.locations.iter().map(|&(group, decision_index)| {
            let (scope, decisions, enumeration) = &self.groups[group];
            DecisionOutcomes {
                decision: decisions[decision_index],
                scope,
                table: &enumeration.tables[decision_index],
            }
        })
    }
}

impl<'a> Analysis<'a> {
    pub fn new(
        inputs: &'a ClaimsInputs,
        messages: &mut ModelDiagnostics,
    ) -> InputResult<Analysis<'a>> {
        let ClaimsInputs { model, options, .. } = inputs;
        let text = model.decode_text(options.encoding)?;
        let design =
            uml::parse_design(&model.path, &text, &mut messages.sources, &mut messages.warnings)?;
        let requirements = inputs.requirements.as_ref();
        let requirements = requirements
            .map(|item| {
                Requirements::from_file(
                    item,
                    inputs.glossary.as_ref(),
                    options.encoding,
                    &design,
                    &text,
                )
            })
            .transpose()?;
        let data = inputs
            .data
            .as_ref()
            .map(|item| DataSet::from_file(item, &design, options))
            .transpose()?;
        let matched_elements =
            requirements.iter().flat_map(|item| &item.matches).map(|item| item.element);
        let mut seen = BTreeSet::new();
        let decisions: Vec<Decision> = (design.annotations.iter_decisions())
            .chain(matched_elements.filter(|&item| design.has_action_for_decision(item)))
            .filter(|&item| seen.insert(item))
            .collect();
        let not_inputs = design.annotations.iter_decisions().collect();
        let mut focus = SliceCriterion {
            decisions: decisions.clone(),
            fixed_decisions: not_inputs,
            ..SliceCriterion::default()
        };
        let (mut watched_calls, mut watched_events) = (BTreeSet::new(), BTreeSet::new());
        for rule in requirements.iter().flat_map(|item| &item.rules) {
            focus.decisions.push(rule.decision);
            if let Decision::Call(call) = rule.decision {
                watched_calls.insert(call);
            }
            for fact in rule.condition.iter().flatten() {
                match *fact {
                    ConditionAtom::Predicate(ref condition) => {
                        focus.conditions.push(condition.clone())
                    }
                    ConditionAtom::InState { class, .. } => focus.classes.extend([class]),
                    ConditionAtom::EventDequeued(event) => {
                        watched_events.insert(event);
                        focus.classes.insert(design[event].receiver);
                    }
                }
            }
        }
        if focus.decisions.is_empty() {
            focus.classes = design.iter_class_ids().collect();
        }
        let given_values = parse_given_values(options, &design)?;
        let is_required_input = |&id: &AttributeId| {
            design.find_protected_name(id).is_some()
                || given_values.contains_key(&id)
                || data.as_ref().is_some_and(|data| data.find_column(&design[id].name).is_some())
        };
        focus.required_inputs = design.iter_attribute_ids().filter(is_required_input).collect();
        let (scope, symbols) =
            (DesignSlice::new(&design, &focus, &given_values)?, PromelaSymbols::new(&design));
        let is_unassigned =
            |&&id: &&AttributeId| !design.has_action_for_decision(Decision::Attribute(id));
        for attribute in scope.intermediates.iter().filter(is_unassigned).map(|&id| &design[id]) {
            let message =
                format!("nothing assigns the derived `{}`, so it never varies", attribute.name);
            messages.warnings.push(Diagnostic::new_warning(attribute.span, message));
        }
        Ok(Analysis {
            options,
            design,
            requirements,
            data,
            decisions,
            scope,
            given_values,
            required_inputs: focus.required_inputs,
            symbols,
            watched_calls,
            watched_events,
        })
    }

    pub fn get_rules(&self) -> &[BehaviouralRule] {
        self.requirements.as_ref().map_or(&[], |requirements| &requirements.rules)
    }

    pub fn create_plan(&self) -> TranslationPlan<'_> {
        TranslationPlan {
            design: &self.design,
            symbols: &self.symbols,
            scope: &self.scope,
            decisions: &self.decisions,
            watched_calls: &self.watched_calls,
            watched_events: &self.watched_events,
            queue_capacity: self.options.queue,
            vectors: None,
        }
    }

    /// Returns a plan for `decisions` over `scope`, without instrumentation for behavioural claims.
    pub fn create_plan_for_decisions<'p>(
        &'p self,
        scope: &'p DesignSlice,
        decisions: &'p [Decision],
    ) -> TranslationPlan<'p> {
        static NONE: BTreeSet<EventId> = BTreeSet::new();
        TranslationPlan {
            scope,
            decisions,
            watched_calls: &NONE,
            watched_events: &NONE,
            ..self.create_plan()
        }
    }

    pub fn compute_scope(
        &self,
        decision: Decision,
        free_derived: bool,
    ) -> InputResult<DesignSlice> {
        let (decisions, not_inputs) = (vec![decision], vec![decision]);
        let required_inputs = self.required_inputs.clone();
        let focus = SliceCriterion {
            decisions,
            fixed_decisions: not_inputs,
            required_inputs,
            free_derived,
            ..SliceCriterion::default()
        };
        DesignSlice::new(&self.design, &focus, &self.given_values)
    }

    pub fn compute_outcome_tables(
        &self,
        limits: AnalysisLimits,
    ) -> Result<OutcomeTables, ClaimsError> {
        let mut group_specs = vec![(self.scope.clone(), self.decisions.clone())];
        let mut locations = Vec::new();
        for (index, &decision) in self.decisions.iter().enumerate() {
            let scope = self.compute_scope(decision, false)?;
            locations.push(match group_specs.iter().position(|group| group.0 == scope) {
                Some(0) => (0, index),
                Some(group) => {
                    group_specs[group].1.push(decision);
                    (group, group_specs[group].1.len() - 1)
                }
                None => {
                    group_specs.push((scope, vec![decision]));
                    (group_specs.len() - 1, 0)
                }
            });
        }
        let enumerate_group = |(scope, decisions): (DesignSlice, Vec<Decision>)| {
            let enumeration = enumerate_inputs(
                &self.create_plan_for_decisions(&scope, &decisions),
                &limits.get_remaining_settings(),
                true,
            )?;
            Ok((scope, decisions, enumeration))
        };
        Ok(OutcomeTables {
            groups: group_specs
                .into_iter()
                .map(enumerate_group)
                .collect::<Result<_, ClaimsError>>()?,
            locations,
        })
    }
}

fn parse_given_values(options: &ClaimsOptions, design: &Design) -> InputResult<GivenValues> {
    let mut given_values = GivenValues::new();
    for (name, texts) in &options.values {
        let Some(id) =
            design.iter_attribute_ids().find(|&id| design.format_attribute_name(id) == *name)
        else {
            let names: Vec<String> =
                design.iter_attribute_ids().map(|id| design.format_attribute_name(id)).collect();
            let error = Diagnostic::new_error(
                None,
                format!("values are given for `{name}`, which is not an attribute"),
            );
            return Err(error.with_suggestion(name, names.iter().map(String::as_str)).into());
        };
        let value = |text: &String| match design[id].kind.parse_literal(text.trim()) {
            Some(value) => Ok(value),
            None => create_input_error(None, format!("`{text}` is not a value of `{name}`")),
        };
        let values: BTreeSet<i32> = texts.iter().map(value).collect::<InputResult<_>>()?;
        given_values.extend((!values.is_empty()).then(|| (id, values.into_iter().collect())));
    }
    Ok(given_values)
}
