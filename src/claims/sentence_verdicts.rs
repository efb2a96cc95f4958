//! Computes the verdict of each requirement sentence.
//!
//! Invariant: a sentence holds only if all its words were read, each of its conditions occurs, and
//! its verdict is the same under both plausible interpretations.

use super::ClaimsError;
use super::analysis::{Analysis, OutcomeTables};
use super::checker::{ClaimChecker, ClaimVerdict};
use super::formulas::{self, ClaimKind, GeneratedClaim};
use super::promela::TranslationPlan;
use super::report::{self, ClaimsReport, ClaimsVerdict, SentenceVerdict};
use super::requirements::{BehaviouralRule, ConditionAtom, IndependenceRequirement, RuleKind};
use super::uml::{Decision, EventId};

/// Returns the events that trigger a transition in scope, and that no action sends.
pub fn find_unsent_events(analysis: &Analysis) -> Vec<String> {
    let design = &analysis.design;
    let transitions = analysis.scope.classes.iter().flat_map(|&id| &design[id].machine.transitions);
    let mut events: Vec<EventId> =
        transitions.flat_map(|transition| transition.triggers.iter().copied()).collect();
    events.sort();
    events.dedup();
    events.retain(|&id| !design.has_action_for_decision(Decision::Call(id)));
    events.into_iter().map(|id| design.format_event_name(id)).collect()
}

/// Changes to incomplete each of `verdicts` whose behavioural claim does not decide its sentences.
pub fn qualify_verdicts(
    analysis: &Analysis,
    outcome_tables: &OutcomeTables,
    claims: &[GeneratedClaim],
    verdicts: &mut [ClaimVerdict],
    checker: &mut ClaimChecker,
) -> Result<(), ClaimsError> {
    let Some(requirements) = &analysis.requirements else { return Ok(()) };
    let (plan, unsent_events) = (analysis.create_plan(), find_unsent_events(analysis));
    let mut probes = Vec::new();
    for (index, (claim, verdict)) in claims.iter().zip(verdicts.iter_mut()).enumerate() {
        let holds = match verdict {
            ClaimVerdict::Holds => true,
            ClaimVerdict::Violated(_) => false,
            ClaimVerdict::Incomplete(_) => continue,
        };
        let needs_events = claim.kind.is_required() && (holds || claim.kind == ClaimKind::Response);
        let rule = claim.rule_index.map(|index| &requirements.rules[index]);
        let is_inferred = claim.kind == ClaimKind::Converse && rule.is_none();
        if needs_events && !unsent_events.is_empty() {
            let cause = format!("nothing sends `{}`", unsent_events.join("`, `"));
            *verdict = ClaimVerdict::Incomplete(cause);
        } else if is_inferred && !holds && requirements.may_allow_decision(claim.decision) {
            let name = analysis.design.format_decision_name(claim.decision);
            let cause = format!(
                "`{name}` also occurs under other conditions, which an unchecked sentence may allow"
            );
            *verdict = ClaimVerdict::Incomplete(cause);
        } else if let Some(rule) = rule {
            probes.extend(build_probes(&plan, rule, holds).into_iter().map(|entry| (index, entry)));
        }
    }
    let texts: Vec<&str> = probes.iter().map(|entry| entry.1.formula.as_str()).collect();
    let results =
        checker.check_formulas(&plan, &texts, outcome_tables.get_full_enumeration().is_cyclic)?;
    // Iterates in reverse, so that the first cause of each claim is the last to be written.
    for ((index, probe), result) in probes.into_iter().zip(results).rev() {
        if matches!(result, ClaimVerdict::Incomplete(_)) {
            verdicts[index] = result;
        } else if matches!(result, ClaimVerdict::Holds) != probe.expected_to_hold {
            verdicts[index] = ClaimVerdict::Incomplete(probe.cause);
        }
    }
    Ok(())
}

/// An auxiliary formula. A claim's verdict is valid only if this formula has the expected verdict.
struct AuxiliaryCheck {
    formula: String,
    expected_to_hold: bool,
    cause: String,
}

/// Returns the probes for the claim of `rule`. `holds` is the verdict of that claim.
fn build_probes(
    plan: &TranslationPlan,
    rule: &BehaviouralRule,
    holds: bool,
) -> Vec<AuxiliaryCheck> {
    if !holds {
        return build_interpretation_probe(plan, rule, false).into_iter().collect();
    }
    let mut probes = Vec::new();
    for alternative in &rule.condition {
        let rule = BehaviouralRule { condition: vec![alternative.clone()], ..rule.clone() };
        let (text, condition) = formulas::format_condition(plan, &[&rule]);
        probes.push(AuxiliaryCheck {
            formula: format!("[] !(ready && {condition})"),
            expected_to_hold: false,
            cause: format!("its trigger `{text}` never occurs"),
        });
        // The other kinds of claim do not distribute over the alternatives.
        if rule.kind == RuleKind::NotWhen {
            probes.extend(build_interpretation_probe(plan, &rule, true));
        }
    }
    if rule.kind != RuleKind::NotWhen {
        probes.extend(build_interpretation_probe(plan, rule, true));
    }
    probes
}

/// Returns the formula of another plausible interpretation of `rule`, if its verdict can differ
/// from `holds`.
fn build_interpretation_probe(
    plan: &TranslationPlan,
    rule: &BehaviouralRule,
    holds: bool,
) -> Option<AuxiliaryCheck> {
    let design = plan.design;
    let mut facts = rule.condition.iter().flatten();
    let event = facts.clone().find_map(|fact| match fact {
        ConditionAtom::EventDequeued(id) => Some(*id),
        _ => None,
    });
    let is_mutable = facts.any(|fact| match fact {
        ConditionAtom::Predicate(test) => test
            .iter_read_attributes()
            .any(|id| design.has_action_for_decision(Decision::Attribute(id))),
        ConditionAtom::EventDequeued(_) | ConditionAtom::InState { .. } => true,
    });
    let is_assignment = matches!(rule.decision, Decision::Attribute(_));
    let condition = format!("(ready && {})", formulas::format_condition(plan, &[rule]).1);
    let response = formulas::format_response(plan, rule);
    let format_after_event =
        |rest: &str| format!("[] ({condition} -> ({condition} W (!{condition} && {rest})))");
    let name = design.format_decision_name(rule.decision);
    let step_cause =
        format!("the verdict depends on whether the condition is read before or after `{name}`");
    let (formula, cause) = match (rule.kind, event) {
        // The value that an attribute has before the design reacts satisfies `<>` trivially.
        (RuleKind::When, _) if holds && is_assignment => (
            match event {
                Some(_) => format_after_event(&format!("<> {response}")),
                None => format!("[] <> (!{condition} || {response})"),
            },
            format!("`{name}` has the required value, but does not keep it"),
        ),
        // The claim covers the step that handles the event; this formula also covers later steps.
        (RuleKind::NotWhen, Some(event)) if holds => {
            let current_event = plan.symbols.get_event_variable(design[event].receiver);
            (
                format_after_event(&format!("((!{response}) W ({current_event} != 0))")),
                format!(
                    "`{name}` can follow `{}` in a later step, before the next event",
                    design.format_event_name(event)
                ),
            )
        }
        // The claim reads the condition before the step; these formulas read it after the step.
        (RuleKind::NotWhen, None) if is_mutable || holds && is_assignment => {
            (format!("[] !({condition} && {response})"), step_cause)
        }
        (RuleKind::OnlyWhen, None) if if holds { is_assignment } else { is_mutable } => {
            (format!("[] ((ready && {response}) -> {condition})"), step_cause)
        }
        _ => return None,
    };
    Some(AuxiliaryCheck { formula, expected_to_hold: holds, cause })
}

/// Returns the verdict of each sentence. `report` must already have its dependences, and its claims
/// in the order of `claims`.
pub fn compute_sentence_verdicts(
    analysis: &Analysis,
    claims: &[GeneratedClaim],
    report: &ClaimsReport,
) -> Vec<report::SentenceReport> {
    let Some(requirements) = &analysis.requirements else { return Vec::new() };
    let mut results = vec![Vec::new(); requirements.sentences.len()];
    for (claim, checked) in claims.iter().zip(&report.claims) {
        for &index in &claim.sentence_indices {
            results[index].push((checked.verdict, checked.stopped.clone()));
        }
    }
    for independence in &requirements.independences {
        results[independence.sentence].push(compute_independence_verdict(
            analysis,
            independence,
            report,
        ));
    }
    let sampled = report.inputs.iter().find(|input| !input.exact);
    let mut causes = vec![None; results.len()];
    for (index, cause) in &requirements.unread {
        causes[*index].get_or_insert_with(|| cause.clone());
    }
    let mut sentences = Vec::new();
    for ((sentence, results), unread) in requirements.sentences.iter().zip(results).zip(causes) {
        let cause =
            unread.or_else(|| results.iter().find_map(|entry| entry.1.clone())).or_else(|| {
                Some(format!("the values of `{}` are only samples", sampled?.attribute))
                    .filter(|_| !results.is_empty())
            });
        let (verdict, cause) = if results.iter().any(|entry| entry.0 == ClaimsVerdict::Violated) {
            (SentenceVerdict::Violated, None)
        } else if results.is_empty() {
            (SentenceVerdict::Unchecked, cause)
        } else if cause.is_some() {
            (SentenceVerdict::Incomplete, cause)
        } else {
            (SentenceVerdict::Holds, None)
        };
        sentences.push(report::SentenceReport {
            line: sentence.line,
            id: sentence.id.clone(),
            text: sentence.text.clone(),
            normative: cause.is_some() || !results.is_empty(),
            verdict,
            cause,
        });
    }
    sentences
}

fn compute_independence_verdict(
    analysis: &Analysis,
    IndependenceRequirement { decision, protected, .. }: &IndependenceRequirement,
    report: &ClaimsReport,
) -> (ClaimsVerdict, Option<String>) {
    let name = analysis.design.format_decision_name(*decision);
    let violations = report.violations.iter().filter(|entry| entry.decision == name);
    if violations.flat_map(|entry| &entry.grounds).any(|entry| entry.protected == *protected) {
        return (ClaimsVerdict::Violated, None);
    }
    let is_protected = |attribute: &str| {
        let mut ids = analysis.design.iter_attribute_ids();
        ids.any(|id| {
            analysis.design.find_protected_name(id) == Some(protected)
                && analysis.design.format_attribute_name(id) == attribute
        })
    };
    let explained_dependence = report.dependences.iter().find(|entry| {
        entry.decision == name
            && entry.depends
            && (entry.proxy_of.contains(protected) || is_protected(&entry.attribute))
    });
    let cause = if !analysis.decisions.contains(decision) {
        Some(format!("no action assigns or calls `{name}`"))
    } else if let Some(dependence) = explained_dependence {
        Some(format!(
            "`{name}` depends on `{}`, which an annotation calls explanatory",
            dependence.attribute
        ))
    } else if report.proxies.without_column.contains(protected)
        || report.proxies.without_cut.contains(protected)
    {
        Some(format!("the data set has no usable column for `{protected}`"))
    } else {
        report.unsent_events.first().map(|event| format!("nothing sends `{event}`"))
    };
    (if cause.is_some() { ClaimsVerdict::Incomplete } else { ClaimsVerdict::Holds }, cause)
}
