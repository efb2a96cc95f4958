//! Combines verdicts, dependences and proxies into violations, and builds the report.

use super::analysis::{Analysis, DecisionOutcomes, OutcomeTables};
use super::checker::{ClaimChecker, ClaimVerdict};
use super::dependence::{Sensitivity, compute_sensitivity};
use super::enumeration::{NON_TERMINATING, enumerate_inputs};
use super::formulas::{self, GeneratedClaim, format_claim_name};
use super::report::{
    self, ClaimsReport, CombinedDependence, DependenceKind, DependenceReport, DependenceViolation,
    ElementCounts, WitnessRun,
};
use super::uml::{AttributeId, Decision, Design, UmlExpr, VertexKind};
use super::{ClaimsError, completeness, proxies, sentence_verdicts};

pub fn build_report(
    analysis: &Analysis,
    outcome_tables: &OutcomeTables,
    claims: &[GeneratedClaim],
    checker: &mut ClaimChecker,
) -> Result<ClaimsReport, ClaimsError> {
    let design = &analysis.design;
    let mut report = ClaimsReport {
        promela: analysis.emit_promela(claims)?,
        elements: count_elements(design),
        states: outcome_tables.get_full_enumeration().state_count,
        decisions: analysis
            .decisions
            .iter()
            .map(|&item| design.format_decision_name(item))
            .collect(),
        protected: design.annotations.protected.clone(),
        proxies: proxies::report_proxies(analysis),
        completeness: completeness::find_gaps(analysis, claims),
        unsent_events: sentence_verdicts::find_unsent_events(analysis),
        ..ClaimsReport::default()
    };
    let mut inputs: Vec<_> = analysis.scope.inputs.iter().collect();
    for input in outcome_tables.iter_outcomes().flat_map(|outcomes| &outcomes.scope.inputs) {
        inputs.extend(inputs.iter().all(|item| item.attribute != input.attribute).then_some(input));
    }
    report.inputs.extend(inputs.into_iter().map(|input| {
        report::InputReport {
            attribute: design.format_attribute_name(input.attribute),
            values: input
                .values
                .iter()
                .map(|&value| design[input.attribute].kind.format_value(value))
                .collect(),
            exact: input.is_exact,
        }
    }));
    report.requirements = completeness::report_requirements(analysis);
    let mut claim_verdicts = checker.check_claims(
        &analysis.create_plan(),
        claims,
        outcome_tables.get_full_enumeration(),
        !analysis.options.search_each,
    )?;
    sentence_verdicts::qualify_verdicts(
        analysis,
        outcome_tables,
        claims,
        &mut claim_verdicts,
        checker,
    )?;
    for (index, (claim, claim_verdict)) in claims.iter().zip(claim_verdicts).enumerate() {
        let (verdict, trace, stopped) = match claim_verdict {
            ClaimVerdict::Holds => (report::ClaimsVerdict::Holds, None, None),
            ClaimVerdict::Violated(trace) => (report::ClaimsVerdict::Violated, Some(trace), None),
            ClaimVerdict::Incomplete(cause) => {
                (report::ClaimsVerdict::Incomplete, None, Some(cause))
            }
        };
        report.claims.push(report::ClaimReport {
            name: format_claim_name(index),
            kind: claim.kind,
            formula: claim.text.clone(),
            promela: claim.promela.clone(),
            decision: design.format_decision_name(claim.decision),
            sentences: claim
                .sentence_indices
                .iter()
                .map(|&item| completeness::quote_sentence(analysis, item))
                .collect(),
            verdict,
            trace,
            stopped,
        });
    }
    for outcomes in outcome_tables.iter_outcomes() {
        report_dependences(analysis, outcomes, checker, &mut report)?;
        report_combinations(analysis, outcomes, checker, &mut report)?;
    }
    report.sentences = sentence_verdicts::compute_sentence_verdicts(analysis, claims, &report);
    Ok(report)
}

fn count_elements(design: &Design) -> ElementCounts {
    let machines = || design.classes.iter().map(|class| &class.machine);
    let vertices = machines().flat_map(|machine| &machine.vertices);
    let operations = design.events.iter().filter(|event| event.is_call).count();
    ElementCounts {
        classes: design.classes.len(),
        attributes: design.attributes.len(),
        operations,
        signals: design.events.len() - operations,
        states: vertices.filter(|vertex| vertex.kind == VertexKind::State).count(),
        transitions: machines().map(|machine| machine.transitions.len()).sum(),
    }
}

/// Adds to `report` one dependence entry for each input, each attribute that only classes outside
/// the scope read, and each protected name.
fn report_dependences(
    analysis: &Analysis,
    outcomes: DecisionOutcomes,
    checker: &mut ClaimChecker,
    report: &mut ClaimsReport,
) -> Result<(), ClaimsError> {
    let (design, DecisionOutcomes { decision, scope, table }) = (&analysis.design, outcomes);
    let is_restricted =
        |id: AttributeId| !proxies::collect_evidence(analysis, id, decision).is_empty();
    let mut sensitivities: Vec<(AttributeId, Sensitivity)> = scope
        .inputs
        .iter()
        .map(|input| (input.attribute, compute_sensitivity(&table.outcomes, input)))
        .collect();
    // A dependence on a derived attribute is observable only after it is turned into an input.
    let restricted_derived: Vec<AttributeId> =
        scope.intermediates.iter().copied().filter(|&id| is_restricted(id)).collect();
    let needs_freed_enumeration = !scope.intermediates.is_empty()
        && (sensitivities.iter().any(|item| item.1.differing_pair_count > 0)
            || !restricted_derived.is_empty());
    let freed_scope =
        needs_freed_enumeration.then(|| analysis.compute_scope(decision, true)).transpose()?;
    let decisions = [decision];
    let freed_enumeration = freed_scope
        .iter()
        .map(|item| {
            enumerate_inputs(
                &analysis.create_plan_for_decisions(item, &decisions),
                &checker.limits.get_remaining_settings(),
                false,
            )
        })
        .next()
        .transpose()?;
    let freed_outcomes =
        freed_scope.as_ref().zip(freed_enumeration.as_ref()).map(|(scope, enumeration)| {
            DecisionOutcomes { decision, scope, table: &enumeration.tables[0] }
        });
    let get_freed_sensitivity = |id| {
        freed_outcomes.and_then(|freed_outcomes| {
            Some(compute_sensitivity(
                &freed_outcomes.table.outcomes,
                freed_outcomes.scope.find_input(id)?,
            ))
        })
    };
    sensitivities
        .extend(restricted_derived.iter().filter_map(|&id| Some((id, get_freed_sensitivity(id)?))));
    for &(id, Sensitivity { differing_pair_count: differing, pair_count: pairs, witness }) in
        &sensitivities
    {
        let is_direct = freed_outcomes.is_none()
            || get_freed_sensitivity(id).is_some_and(|item| item.differing_pair_count > 0);
        let dependence_kind =
            witness.map(|_| if is_direct { DependenceKind::Direct } else { DependenceKind::Flow });
        let (evidence, explanatory) = (
            proxies::collect_evidence(analysis, id, decision),
            design.annotations.is_explanatory(id, decision),
        );
        let violation = witness.filter(|_| !evidence.is_empty() && !explanatory);
        report.dependences.push(DependenceReport {
            decision: design.format_decision_name(decision),
            attribute: design.format_attribute_name(id),
            depends: witness.is_some(),
            violation: violation.is_some(),
            protected: analysis.design.find_protected_name(id).is_some(),
            proxy_of: evidence
                .iter()
                .filter(|item| item.proxy.is_some())
                .map(|item| item.protected.clone())
                .collect(),
            how: dependence_kind,
            explanatory,
            differing,
            pairs,
        });
        if let (Some(pair), Some(dependence_kind)) = (violation, dependence_kind) {
            let witness_outcomes =
                freed_outcomes.filter(|_| restricted_derived.contains(&id)).unwrap_or(outcomes);
            let runs = build_witness_runs(analysis, witness_outcomes, pair, checker)?;
            let names = scope.intermediates.iter().map(|&id| design.format_attribute_name(id));
            let through = names.filter(|item| {
                dependence_kind == DependenceKind::Flow
                    && runs[0].trace.collect_assignments(item)
                        != runs[1].trace.collect_assignments(item)
            });
            report.violations.push(DependenceViolation {
                decision: design.format_decision_name(decision),
                attribute: design.format_attribute_name(id),
                together_with: None,
                through: through.collect(),
                how: Some(dependence_kind),
                grounds: evidence,
                runs,
            });
        }
    }
    let is_listed = |id: &AttributeId| {
        sensitivities.iter().any(|item| item.0 == *id) || decision == Decision::Attribute(*id)
    };
    let guarded = formulas::collect_guard_comparisons(design, design.iter_class_ids())
        .into_iter()
        .flat_map(UmlExpr::iter_read_attributes);
    let guarded =
        guarded.filter(|id| !is_listed(id) && !design[*id].is_derived && !design[*id].is_constant);
    let mut independent_names: Vec<(String, bool)> = Vec::new();
    for id in guarded.filter(|&id| analysis.design.find_protected_name(id).is_none()) {
        let entry = (design.format_attribute_name(id), false);
        independent_names.extend((!independent_names.contains(&entry)).then_some(entry));
    }
    let is_covered = |name: &&String| {
        sensitivities.iter().any(|item| analysis.design.find_protected_name(item.0) == Some(name))
    };
    independent_names.extend(
        design
            .annotations
            .protected
            .iter()
            .filter(|item| !is_covered(item))
            .map(|item| (item.clone(), true)),
    );
    report.dependences.extend(independent_names.into_iter().map(|(attribute, protected)| {
        DependenceReport {
            decision: design.format_decision_name(decision),
            attribute,
            protected,
            ..DependenceReport::default()
        }
    }));
    Ok(())
}

/// Adds to `report` the dependences and proxies that involve two attributes.
fn report_combinations(
    analysis: &Analysis,
    outcomes: DecisionOutcomes,
    checker: &mut ClaimChecker,
    report: &mut ClaimsReport,
) -> Result<(), ClaimsError> {
    let (design, DecisionOutcomes { decision, scope, table }) = (&analysis.design, outcomes);
    report.combinations.extend(analysis.find_masked_dependences(outcomes).into_iter().map(
        |(id, partner)| CombinedDependence {
            decision: design.format_decision_name(decision),
            attribute: design.format_attribute_name(id),
            shows_with: partner.map(|id| design.format_attribute_name(id)),
        },
    ));
    for ([first, second], evidence) in proxies::find_joint_proxies(analysis, outcomes) {
        let witness = scope
            .find_input(first)
            .and_then(|input| compute_sensitivity(&table.outcomes, input).witness);
        let Some(pair) = witness else { continue };
        report.violations.push(DependenceViolation {
            decision: design.format_decision_name(decision),
            attribute: design.format_attribute_name(first),
            together_with: Some(design.format_attribute_name(second)),
            how: None,
            through: Vec::new(),
            runs: build_witness_runs(analysis, outcomes, pair, checker)?,
            grounds: evidence,
        });
    }
    Ok(())
}

fn build_witness_runs(
    analysis: &Analysis,
    DecisionOutcomes { decision, scope, table }: DecisionOutcomes,
    pair: [usize; 2],
    checker: &mut ClaimChecker,
) -> Result<Vec<WitnessRun>, ClaimsError> {
    let traces = checker.find_witness_runs(
        &analysis.create_plan_for_decisions(scope, &[decision]),
        decision,
        table,
        pair,
    )?;
    let show = |value| analysis.design.get_decision_type(decision).format_value(value);
    let run = |(vector, (ends_with, trace)): (usize, (i32, _))| WitnessRun {
        outcomes: table.decode_set(table.outcomes[vector]).into_iter().map(show).collect(),
        settles: table.outcomes[vector] & NON_TERMINATING == 0,
        ends_with: show(ends_with),
        trace,
    };
    Ok(pair.into_iter().zip(traces).map(run).collect())
}
