//! Selects the subjects of each decision, and generates the claims of an analysis.

use std::collections::BTreeSet;

use super::analysis::{Analysis, DecisionOutcomes, OutcomeTables};
use super::formulas::{self, GeneratedClaim, format_claim_name};
use super::requirements::Requirements;
use super::uml::{AttributeId, Decision, UmlExpr};
use super::{InputResult, create_input_error, dependence, proxies};

const MAX_CLAIMS: usize = 20_000;

impl Analysis<'_> {
    pub fn is_subject(&self, id: AttributeId, decision: Decision) -> bool {
        let is_named = |item: &Requirements| {
            item.matches.iter().any(|item| item.element == Decision::Attribute(id))
        };
        self.requirements.as_ref().is_none_or(is_named)
            || !proxies::collect_evidence(self, id, decision).is_empty()
    }

    /// Returns the comparisons that get claims for `decision`, ordered by the rank of their
    /// subjects.
    pub fn select_comparisons(&self, decision: Decision) -> Vec<&UmlExpr> {
        let is_relevant = |id: AttributeId| {
            decision != Decision::Attribute(id)
                && !self.design.annotations.is_explanatory(id, decision)
                && self.is_subject(id, decision)
        };
        let mut comparisons =
            formulas::collect_guard_comparisons(&self.design, self.scope.classes.iter().copied());
        comparisons.retain(|comparison| comparison.iter_read_attributes().any(is_relevant));
        comparisons.sort_by_cached_key(|comparison| {
            let mut matches =
                self.requirements.iter().flat_map(|element_match| &element_match.matches);
            let match_index = matches.position(|element_match| {
                comparison
                    .iter_read_attributes()
                    .any(|id| element_match.element == Decision::Attribute(id))
            });
            match_index.unwrap_or(usize::MAX)
        });
        comparisons
    }

    /// Returns each input that the decision depends on although its value alone excludes no
    /// outcome, with a second input that exposes the dependence, if one suffices.
    pub fn find_masked_dependences(
        &self,
        DecisionOutcomes { scope, table, .. }: DecisionOutcomes,
    ) -> Vec<(AttributeId, Option<AttributeId>)> {
        let masked = dependence::find_masked_inputs(&table.outcomes, scope);
        let inputs = scope.inputs.iter().filter(|input| masked.contains(&input.attribute));
        let dependent = inputs.filter(|input| {
            dependence::compute_sensitivity(&table.outcomes, input).differing_pair_count > 0
        });
        dependent
            .map(|input| {
                (input.attribute, dependence::find_interacting_input(&table.outcomes, scope, input))
            })
            .collect()
    }

    pub fn generate_claims(&self, outcome_tables: &OutcomeTables) -> Vec<GeneratedClaim> {
        let (plan, mut claims) = (self.create_plan(), Vec::new());
        let all_comparisons =
            formulas::collect_guard_comparisons(&self.design, self.scope.classes.iter().copied());
        for (outcomes, table) in
            outcome_tables.iter_outcomes().zip(&outcome_tables.get_full_enumeration().tables)
        {
            let (decision, selected_comparisons) =
                (outcomes.decision, self.select_comparisons(outcomes.decision));
            let mut values =
                if let Decision::Call(_) = decision { vec![1] } else { table.decode_set(!0) };
            values.reverse();
            let mut groups: Vec<Vec<&UmlExpr>> =
                selected_comparisons.iter().map(|&item| vec![item]).collect();
            let mut pairs: BTreeSet<[AttributeId; 2]> = BTreeSet::new();
            pairs.extend(self.find_masked_dependences(outcomes).into_iter().filter_map(
                |(input_id, partner_id)| {
                    Some([input_id.min(partner_id?), input_id.max(partner_id?)])
                },
            ));
            pairs
                .extend(proxies::find_joint_proxies(self, outcomes).into_iter().map(|item| item.0));
            for [first, second] in pairs {
                let select_by_attribute = |id| {
                    all_comparisons
                        .iter()
                        .copied()
                        .filter(move |item| formulas::reads_attribute(item, id))
                };
                let combinations = select_by_attribute(first).flat_map(|left| {
                    select_by_attribute(second).map(move |right| vec![left, right])
                });
                groups.extend(combinations.filter(|item| {
                    item[0] != item[1]
                        && item.iter().any(|item| selected_comparisons.contains(item))
                }));
            }
            for group in groups.iter().take(MAX_CLAIMS.saturating_sub(claims.len()) + 1) {
                claims.extend(formulas::build_pair_claims(&plan, group, decision, &values));
            }
        }
        claims.extend(formulas::build_behavioural_claims(&plan, self.get_rules()));
        claims
    }

    pub fn emit_promela(&self, claims: &[GeneratedClaim]) -> InputResult<String> {
        if claims.len() > MAX_CLAIMS {
            return create_input_error(
                None,
                format!("the analysis needs more than {MAX_CLAIMS} claims; name fewer decisions"),
            );
        }
        let names: Vec<String> = (0..claims.len()).map(format_claim_name).collect();
        let named_formulas =
            names.iter().zip(claims).map(|(name, claim)| (name.as_str(), claim.promela.as_str()));
        Ok(self.create_plan().emit_model(&named_formulas.collect::<Vec<_>>())?.text)
    }
}
