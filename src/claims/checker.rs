//! Runs LTL searches for the verdicts of claims, and for the runs that demonstrate a dependence.

use super::enumeration::{InputEnumeration, NON_TERMINATING, OutcomeTable};
use super::formulas::{GeneratedClaim, format_claim_name};
use super::promela::TranslationPlan;
use super::trace::DesignTrace;
use super::uml::Decision;
use super::{AnalysisLimits, ClaimsError};
use crate::property::Property;
use crate::verify::{self, ProgressCallback, PropertyVerdict, VerifyOptions};

#[derive(Clone, Debug)]
pub enum ClaimVerdict {
    Holds,
    Violated(DesignTrace),
    Incomplete(String),
}

pub struct ClaimChecker<'a> {
    pub(super) limits: AnalysisLimits<'a>,
    pub progress_callback: ProgressCallback<'a>,
}

impl ClaimChecker<'_> {
    pub fn check_formulas(
        &mut self,
        plan: &TranslationPlan,
        formulas: &[&str],
        is_fair: bool,
    ) -> Result<Vec<ClaimVerdict>, ClaimsError> {
        if formulas.is_empty() {
            return Ok(Vec::new());
        }
        let names: Vec<String> = (0..formulas.len()).map(format_claim_name).collect();
        let named_formulas: Vec<_> =
            names.iter().map(String::as_str).zip(formulas.iter().copied()).collect();
        let promela = plan.emit_model(&named_formulas)?;
        let loaded = promela.load_model(Vec::new())?;
        let properties: Vec<_> = loaded.0.formulas.iter().cloned().map(Property::Named).collect();
        let settings = VerifyOptions { is_fair, ..self.limits.get_remaining_settings() };
        let checked =
            verify::verify_properties(&loaded.0, &properties, &settings, self.progress_callback)?;
        let verdict = |outcome: &verify::PropertyOutcome| match &outcome.verdict {
            PropertyVerdict::Holds => ClaimVerdict::Holds,
            PropertyVerdict::Violated(run) => {
                ClaimVerdict::Violated(DesignTrace::new(plan, &promela, &loaded, run))
            }
            PropertyVerdict::Incomplete(stop) => ClaimVerdict::Incomplete(stop.to_string()),
        };
        Ok(checked.outcomes.iter().map(verdict).collect())
    }

    /// Returns the verdict of each of `claims`, from one LTL search per claim.
    ///
    /// With `reuses_enumeration` and an acyclic design, `enumeration` has already decided each
    /// claim about the initial state. Those searches are restricted to the failing vectors, to
    /// confirm the verdicts and produce the traces.
    pub fn check_claims(
        &mut self,
        plan: &TranslationPlan,
        claims: &[GeneratedClaim],
        enumeration: &InputEnumeration,
        reuses_enumeration: bool,
    ) -> Result<Vec<ClaimVerdict>, ClaimsError> {
        let is_enumerated = |claim: &GeneratedClaim| {
            reuses_enumeration && !enumeration.is_cyclic && claim.initial_implication.is_some()
        };
        let (enumerated_claims, other_claims): (Vec<&GeneratedClaim>, Vec<&GeneratedClaim>) =
            claims.iter().partition(|item| is_enumerated(item));
        let failures: Vec<Option<usize>> = enumerated_claims
            .iter()
            .map(|item| find_failing_vector(plan, item, enumeration))
            .collect();
        let mut vectors: Vec<usize> = failures.iter().flatten().copied().chain([0]).collect();
        vectors.sort();
        vectors.dedup();
        fn collect_formulas<'a>(claims: &[&'a GeneratedClaim]) -> Vec<&'a str> {
            claims.iter().map(|claim| claim.promela.as_str()).collect()
        }
        let confirmed = self.check_formulas(
            &TranslationPlan { vectors: Some(&vectors), ..*plan },
            &collect_formulas(&enumerated_claims),
            false,
        )?;
        let is_inconsistent = |(failure, verdict): (&Option<usize>, &ClaimVerdict)| {
            matches!(
                (failure, verdict),
                (Some(_), ClaimVerdict::Holds) | (None, ClaimVerdict::Violated(_))
            )
        };
        if failures.iter().zip(&confirmed).any(is_inconsistent) {
            return Err(verify::VerifyError::Internal(
                "the input enumeration and the LTL search disagree about a claim".into(),
            )
            .into());
        }
        // In an acyclic design every run terminates, and is therefore fair.
        let searched =
            self.check_formulas(plan, &collect_formulas(&other_claims), enumeration.is_cyclic)?;
        let (mut confirmed, mut searched) = (confirmed.into_iter(), searched.into_iter());
        Ok(claims
            .iter()
            .filter_map(|item| if is_enumerated(item) { confirmed.next() } else { searched.next() })
            .collect())
    }

    /// Returns a final value of `decision` and a run for each input vector of `pair`, whose outcome
    /// sets differ. A value that the other vector cannot produce is preferred.
    pub fn find_witness_runs(
        &mut self,
        plan: &TranslationPlan,
        decision: Decision,
        table: &OutcomeTable,
        pair: [usize; 2],
    ) -> Result<Vec<(i32, DesignTrace)>, ClaimsError> {
        let [first, second] = pair.map(|vector| table.outcomes[vector]);
        let values = [(first, second), (second, first)].map(|(outcome_set, other_set)| {
            table
                .decode_set(outcome_set & !other_set)
                .into_iter()
                .chain(table.decode_set(outcome_set))
                .next()
                .unwrap_or(0)
        });
        let formulas = [0, 1].map(|side| {
            let end_condition =
                if table.outcomes[pair[side]] & NON_TERMINATING == 0 { "settled" } else { "ready" };
            let (name, value) = (
                plan.symbols.get_decision_variable(decision),
                plan.symbols.format_number(values[side]),
            );
            format!("[] !(vector == {} && {end_condition} && {name} == {value})", pair[side])
        });
        let plan = TranslationPlan { vectors: Some(&pair), ..*plan };
        let run = |(value, verdict)| match verdict {
            ClaimVerdict::Violated(trace) => Ok((value, trace)),
            ClaimVerdict::Incomplete(cause) => Err(ClaimsError::Stopped(cause)),
            ClaimVerdict::Holds => Err(verify::VerifyError::Internal(
                "the LTL search found no run for an enumerated outcome".into(),
            )
            .into()),
        };
        values
            .into_iter()
            .zip(self.check_formulas(&plan, &[&formulas[0], &formulas[1]], false)?)
            .map(run)
            .collect()
    }
}

fn find_failing_vector(
    plan: &TranslationPlan,
    claim: &GeneratedClaim,
    enumeration: &InputEnumeration,
) -> Option<usize> {
    let (condition, value) = claim.initial_implication.as_ref()?;
    let table = &enumeration.tables
        [plan.decisions.iter().position(|&decision| decision == claim.decision)?];
    let required_set = table.encode_value(*value);
    (0..table.inevitable.len()).find(|&vector| {
        table.inevitable[vector] & required_set == 0
            && condition
                .evaluate_expression(&|id| plan.scope.get_initial_value(plan.design, vector, id))
                != 0
    })
}
