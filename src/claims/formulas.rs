//! LTL claims: pairs about guards and decisions, and the formulas of behavioural requirements.
//!
//! Promela has one initial state, so a claim about the inputs is evaluated where `ready` becomes
//! true. No formula uses `X`, which SPIN's default build rejects.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::promela::TranslationPlan;
use super::requirements::{BehaviouralRule, ConditionAtom, RuleKind};
use super::uml::{AttributeId, ClassId, Decision, Design, UmlExpr, UmlOperator, UmlType};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Debug)]
#[serde(rename_all = "kebab-case")]
pub enum ClaimKind {
    Pair,
    Combination,
    Response,
    Converse,
    Prohibition,
}

impl ClaimKind {
    /// Returns whether the design must satisfy claims of this kind. A pair only describes the
    /// design.
    pub fn is_required(self) -> bool {
        !matches!(self, ClaimKind::Pair | ClaimKind::Combination)
    }
}

pub struct GeneratedClaim {
    pub kind: ClaimKind,
    /// The formula in the design's names.
    pub text: String,
    pub promela: String,
    pub decision: Decision,
    /// For a claim about the initial state: its premise, and the value that must eventually occur.
    pub initial_implication: Option<(UmlExpr, i32)>,
    /// The indices of the source sentences.
    pub sentence_indices: Vec<usize>,
    /// The index of the source rule. `None` for a pair or an inferred converse.
    pub rule_index: Option<usize>,
}

pub fn format_claim_name(index: usize) -> String {
    format!("claim{}", index + 1)
}

/// Returns the atomic comparisons in the guards of `classes`. Of comparisons that partition the
/// values equally, such as `x < 5` and `x >= 5`, only the first is kept.
pub fn collect_guard_comparisons(
    design: &Design,
    classes: impl Iterator<Item = ClassId>,
) -> Vec<&UmlExpr> {
    let mut seen = foldhash::HashSet::default();
    let guards = classes.flat_map(|class| design[class].machine.iter_guards());
    guards
        .flat_map(UmlExpr::collect_comparisons)
        .filter(|comparison| seen.insert(normalise_comparison(comparison, design)))
        .collect()
}

pub fn normalise_comparison(comparison: &UmlExpr, design: &Design) -> UmlExpr {
    let Some((id, operator, constant)) = comparison.as_bound() else { return comparison.clone() };
    let (operator, constant) = match operator {
        _ if design[id].kind == UmlType::Boolean => return UmlExpr::Attribute(id),
        UmlOperator::Less | UmlOperator::AtLeast => (UmlOperator::AtLeast, constant),
        UmlOperator::AtMost | UmlOperator::Greater => {
            (UmlOperator::AtLeast, constant.saturating_add(1))
        }
        _ => (UmlOperator::Equal, constant),
    };
    UmlExpr::new_binary(operator, UmlExpr::Attribute(id), UmlExpr::Constant(constant))
}

pub fn reads_attribute(expr: &UmlExpr, attribute: AttributeId) -> bool {
    expr.iter_read_attributes().any(|id| id == attribute)
}

/// Returns the proposition that `decision` has `value` or is queued, as display text and as
/// Promela.
fn format_goal(plan: &TranslationPlan, decision: Decision, value: i32) -> (String, String) {
    let TranslationPlan { design, symbols, .. } = plan;
    let name = design.format_decision_name(decision);
    match decision {
        Decision::Call(id) => (format!("queued({name})"), symbols.format_is_queued(design, id)),
        Decision::Attribute(id) => (
            format!("{name} == {}", design[id].kind.format_value(value)),
            format!("{} == {}", symbols.get_attribute_variable(id), symbols.format_number(value)),
        ),
    }
}

/// Returns the claims `g -> <> goal` for each of `values` and each polarity of the `comparisons` in
/// `g`.
pub fn build_pair_claims(
    plan: &TranslationPlan,
    comparisons: &[&UmlExpr],
    decision: Decision,
    values: &[i32],
) -> Vec<GeneratedClaim> {
    let mut conditions: Vec<Option<UmlExpr>> = vec![None];
    for &comparison in comparisons {
        let extend_condition = |before: &Option<UmlExpr>| {
            [comparison.clone(), comparison.clone().into_negation()].map(|next| match before {
                Some(before) => Some(UmlExpr::new_binary(UmlOperator::And, before.clone(), next)),
                None => Some(next),
            })
        };
        conditions = conditions.iter().flat_map(extend_condition).collect();
    }
    let claim = |condition: &UmlExpr, value: i32| {
        let ((display_text, goal), left) =
            (format_goal(plan, decision, value), condition.format_for_design(plan.design));
        let left =
            if matches!(condition, UmlExpr::Binary(..)) { format!("({left})") } else { left };
        let promela_condition = plan.symbols.format_expression(condition);
        GeneratedClaim {
            kind: if comparisons.len() == 1 { ClaimKind::Pair } else { ClaimKind::Combination },
            text: format!("{left} -> <>({display_text})"),
            promela: format!("(!ready) U (ready && (({promela_condition}) -> (<> ({goal}))))"),
            decision,
            initial_implication: Some((condition.clone(), value)),
            sentence_indices: Vec::new(),
            rule_index: None,
        }
    };
    let build_claims =
        |&value: &i32| conditions.iter().flatten().map(move |premise| claim(premise, value));
    values.iter().flat_map(build_claims).collect()
}

/// Returns the disjunction of the conditions of `rules`, as display text and as Promela.
pub fn format_condition(plan: &TranslationPlan, rules: &[&BehaviouralRule]) -> (String, String) {
    let TranslationPlan { design, symbols, .. } = plan;
    let fact = |fact: &ConditionAtom| match *fact {
        ConditionAtom::Predicate(ref expr) => {
            (expr.format_for_design(design), symbols.format_expression(expr))
        }
        ConditionAtom::EventDequeued(id) => (
            format!("taken({})", design.format_event_name(id)),
            format!(
                "{} == {}",
                symbols.get_event_variable(design[id].receiver),
                symbols.get_message_name(id)
            ),
        ),
        ConditionAtom::InState { class, state, negated } => {
            let (sign, name) = (if negated { "!" } else { "" }, &design[class].machine[state].name);
            (
                format!("{sign}in({name})"),
                format!("{sign}({})", symbols.format_is_active(design, class, state)),
            )
        }
    };
    let format_conjunction = |facts: &Vec<ConditionAtom>| {
        let (display_text, promela_terms): (Vec<_>, Vec<_>) = facts.iter().map(fact).unzip();
        (display_text.join(" && "), format!("(({}))", promela_terms.join(") && (")))
    };
    let (display_text, promela_terms): (Vec<_>, Vec<_>) =
        rules.iter().flat_map(|rule| &rule.condition).map(format_conjunction).unzip();
    (display_text.join(" || "), format!("({})", promela_terms.join(" || ")))
}

/// Returns one claim for each of `rules`, and for each required response an inferred converse,
/// which allows the response under any condition that requires it.
pub fn build_behavioural_claims(
    plan: &TranslationPlan,
    rules: &[BehaviouralRule],
) -> Vec<GeneratedClaim> {
    let mut claims = Vec::new();
    let mut required: BTreeMap<(Decision, i32), Vec<&BehaviouralRule>> = BTreeMap::new();
    for (index, rule) in rules.iter().enumerate() {
        let claim = match rule.kind {
            RuleKind::When => {
                required.entry((rule.decision, rule.value)).or_default().push(rule);
                build_response_claim(plan, rule)
            }
            RuleKind::OnlyWhen => {
                build_restriction_claim(plan, &[rule], ClaimKind::Converse, false)
            }
            RuleKind::NotWhen => {
                build_restriction_claim(plan, &[rule], ClaimKind::Prohibition, false)
            }
        };
        claims.push(GeneratedClaim { rule_index: Some(index), ..claim });
    }
    // An explicit "only when" replaces the inferred converse.
    for rule in rules.iter().filter(|rule| rule.kind == RuleKind::OnlyWhen) {
        required.remove(&(rule.decision, rule.value));
    }
    claims.extend(
        required
            .values()
            .map(|rules| build_restriction_claim(plan, rules, ClaimKind::Converse, true)),
    );
    claims
}

/// Returns the propositions that signal the response: one flag for each caller, or `decision ==
/// value`.
fn format_response_propositions(
    plan: &TranslationPlan,
    decision: Decision,
    value: i32,
) -> Vec<String> {
    match decision {
        Decision::Call(id) => plan
            .iter_callers(id)
            .map(|caller| plan.symbols.get_call_flag(caller, id).into())
            .collect(),
        Decision::Attribute(_) => vec![format!("({})", format_goal(plan, decision, value).1)],
    }
}

fn join_formulas(parts: Vec<String>, separator: &str, default_text: &str) -> String {
    if parts.is_empty() { default_text.into() } else { format!("({})", parts.join(separator)) }
}

/// Returns the Promela condition that the call of `rule` is being made, or its attribute has the
/// value.
pub fn format_response(plan: &TranslationPlan, rule: &BehaviouralRule) -> String {
    join_formulas(format_response_propositions(plan, rule.decision, rule.value), " || ", "false")
}

/// Returns the claim that the response of `rule` follows each time its condition becomes true.
fn build_response_claim(plan: &TranslationPlan, rule: &BehaviouralRule) -> GeneratedClaim {
    let (display_text, promela_condition) = format_condition(plan, &[rule]);
    let promela_condition = format!("(ready && {promela_condition})");
    let response_condition = format_response(plan, rule);
    GeneratedClaim {
        kind: ClaimKind::Response,
        text: format!(
            "when {display_text}, eventually {}",
            format_goal(plan, rule.decision, rule.value).0
        ),
        promela: format!(
            "[] ((!{promela_condition}) -> ((!{promela_condition}) W ({promela_condition} && (<> {response_condition}))))"
        ),
        decision: rule.decision,
        initial_implication: None,
        sentence_indices: vec![rule.sentence_index],
        rule_index: None,
    }
}

/// Returns the claim that the response of `rules` occurs only in a step from a state that allows
/// it. An event is transient, so it need only have occurred since the previous response.
///
/// With `allows_same_step`, the condition may also become true in the step that responds, as it
/// does for an entry action.
fn build_restriction_claim(
    plan: &TranslationPlan,
    rules: &[&BehaviouralRule],
    kind: ClaimKind,
    allows_same_step: bool,
) -> GeneratedClaim {
    let (&BehaviouralRule { decision, value, .. }, (display_text, promela_condition)) =
        (rules[0], format_condition(plan, rules));
    let facts = rules.iter().flat_map(|rule| rule.condition.iter().flatten());
    let has_event = facts.into_iter().any(|fact| matches!(fact, ConditionAtom::EventDequeued(_)));
    let format_release = |allowed: &str, response_condition: &str| match allows_same_step {
        true => allowed.to_string(),
        false => format!("({allowed} && !{response_condition})"),
    };
    let formula = |response_condition: String| match kind {
        ClaimKind::Converse if has_event => {
            let before = format!("(!ready || {response_condition})");
            let release = format_release(&promela_condition, &response_condition);
            format!(
                "([] ({before} -> ({before} W ((!{before}) && ((!{response_condition}) W {release})))))"
            )
        }
        _ => {
            let allowed = if kind == ClaimKind::Converse {
                promela_condition.clone()
            } else {
                format!("(!{promela_condition})")
            };
            let release = format_release(&allowed, &response_condition);
            format!(
                "([] ((ready && !{response_condition} && !{allowed}) -> ((!{response_condition}) W {release})))"
            )
        }
    };
    let connective = if kind == ClaimKind::Converse { "only when" } else { "never when" };
    GeneratedClaim {
        kind,
        text: format!("{} {connective} {display_text}", format_goal(plan, decision, value).0),
        promela: join_formulas(
            format_response_propositions(plan, decision, value).into_iter().map(formula).collect(),
            " && ",
            "[] true",
        ),
        decision,
        initial_implication: None,
        rule_index: None,
        sentence_indices: rules
            .iter()
            .map(|rule| rule.sentence_index)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
    }
}
