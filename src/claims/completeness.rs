//! Reports the matches in the requirements, and the guards, decisions and sentences without a
//! claim.

use super::analysis::Analysis;
use super::formulas::{self, GeneratedClaim, normalise_comparison};
use super::report::{self, Completeness, CoverageGap, SentenceQuote};
use super::uml::{Decision, UmlExpr};

pub fn quote_sentence(analysis: &Analysis, sentence: usize) -> SentenceQuote {
    let sentence = analysis.requirements.as_ref().map(|source| &source.sentences[sentence]);
    sentence
        .map(|source| SentenceQuote { line: source.line, text: source.text.clone() })
        .unwrap_or_default()
}

pub fn report_requirements(analysis: &Analysis) -> Option<report::RequirementsReport> {
    let requirements = analysis.requirements.as_ref()?;
    let matches = requirements.matches.iter().map(|element_match| report::MatchReport {
        element: analysis.design.format_decision_name(element_match.element),
        words: element_match.words.clone(),
        rank: element_match.rank,
        partial: element_match.is_partial,
        sentence: quote_sentence(analysis, element_match.sentence_index),
    });
    let ignored = requirements.unread_words.iter().map(|(sentence, words)| report::UnreadWords {
        sentence: quote_sentence(analysis, *sentence),
        words: words.clone(),
    });
    Some(report::RequirementsReport {
        keywords: requirements.keywords.clone(),
        matches: matches.collect(),
        ignored: ignored.collect(),
        not_understood: requirements.unread.len(),
    })
}

pub fn find_gaps(analysis: &Analysis, claims: &[GeneratedClaim]) -> Completeness {
    let design = &analysis.design;
    let pair_premises =
        claims.iter().filter_map(|claim| claim.initial_implication.as_ref()).map(|entry| &entry.0);
    let covered_comparisons: foldhash::HashSet<UmlExpr> = pair_premises
        .flat_map(UmlExpr::collect_comparisons)
        .map(|entry| normalise_comparison(entry, design))
        .collect();
    let in_scope =
        formulas::collect_guard_comparisons(design, analysis.scope.classes.iter().copied());
    let guard = |comparison: &UmlExpr| {
        let is_true_for_all_decisions = |predicate: &dyn Fn(_, Decision) -> bool| {
            analysis.decisions.iter().all(|&decision| {
                comparison.iter_read_attributes().all(|id| predicate(id, decision))
            })
        };
        let cause = if !in_scope.iter().any(|entry| {
            normalise_comparison(entry, design) == normalise_comparison(comparison, design)
        }) {
            "its class can affect no decision"
        } else if is_true_for_all_decisions(&|id, decision| decision == Decision::Attribute(id)) {
            "it tests the decision itself"
        } else if is_true_for_all_decisions(&|id, decision| {
            design.annotations.is_explanatory(id, decision)
        }) {
            "its attribute is explanatory"
        } else {
            "the requirements do not name its attribute"
        };
        CoverageGap { item: comparison.format_for_design(design), line: None, cause: cause.into() }
    };
    let guards = formulas::collect_guard_comparisons(design, design.iter_class_ids()).into_iter();
    let guards = guards
        .filter(|entry| !covered_comparisons.contains(&normalise_comparison(entry, design)))
        .map(guard);

    let is_decided = |decision: Decision| claims.iter().any(|claim| claim.decision == decision);
    let calls = design.iter_event_ids().filter(|&id| design[id].is_call).map(Decision::Call);
    let decision = |decision: Decision| {
        let cause = match (
            analysis.decisions.contains(&decision),
            design.has_action_for_decision(decision),
        ) {
            (true, false) => "no action assigns or calls it",
            _ if is_decided(decision) => return None,
            (true, true) => "no guard is on a subject that is not explanatory for it",
            (false, true) => "neither an annotation nor a requirement names it",
            (false, false) => return None,
        };
        Some(CoverageGap {
            item: design.format_decision_name(decision),
            line: None,
            cause: cause.into(),
        })
    };
    let decisions =
        design.iter_attribute_ids().map(Decision::Attribute).chain(calls).filter_map(decision);
    Completeness {
        guards: guards.collect(),
        decisions: decisions.collect(),
        sentences: find_sentence_gaps(analysis, claims, &covered_comparisons),
    }
}

fn find_sentence_gaps(
    analysis: &Analysis,
    claims: &[GeneratedClaim],
    covered_comparisons: &foldhash::HashSet<UmlExpr>,
) -> Vec<CoverageGap> {
    let Some(requirements) = &analysis.requirements else { return Vec::new() };
    let mut covered: foldhash::HashSet<Decision> =
        claims.iter().map(|claim| claim.decision).collect();
    covered.extend(
        covered_comparisons.iter().flat_map(UmlExpr::iter_read_attributes).map(Decision::Attribute),
    );
    let mut causes =
        vec![Some("it names no attribute or operation".to_string()); requirements.sentences.len()];
    for entry in &requirements.matches {
        let cause = &mut causes[entry.sentence_index];
        *cause = cause
            .take()
            .filter(|_| !covered.contains(&entry.element))
            .map(|_| "no claim mentions the elements that it names".into());
    }
    requirements.rules.iter().for_each(|rule| causes[rule.sentence_index] = None);
    requirements.independences.iter().for_each(|entry| causes[entry.sentence] = None);
    for (sentence, cause) in &requirements.unread {
        causes[*sentence] = Some(format!("it gives no behavioural claim: {cause}"));
    }
    let gap = |(sentence, cause): (&super::requirements::RequirementSentence, Option<String>)| {
        Some(CoverageGap { item: sentence.text.clone(), line: Some(sentence.line), cause: cause? })
    };
    requirements.sentences.iter().zip(causes).filter_map(gap).collect()
}
