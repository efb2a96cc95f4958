//! Proxy detection: finds the attributes that are protected, or are proxies of protected data.

use super::analysis::{Analysis, DecisionOutcomes};
use super::data::DataSetColumn;
use super::dependence::compute_sensitivity;
use super::metric::{Metric, ProxyFinding};
use super::report::{self, Evidence, ProxyMeasurement};
use super::uml::{AttributeId, Decision};

/// Returns the metric and threshold for `decision`: from the options, the annotation, or the
/// default.
pub fn get_proxy_criterion(analysis: &Analysis, decision: Decision) -> (Metric, f64) {
    let policy = analysis.design.annotations.find_policy(decision);
    let metric = analysis.options.metric.or(policy.and_then(|policy| policy.metric));
    let threshold = analysis.options.threshold.or(policy.and_then(|policy| policy.threshold));
    (metric.unwrap_or_default(), threshold.unwrap_or(Metric::DEFAULT_THRESHOLD))
}

/// Returns the association of each protected name's column with the joint value of `columns`.
fn measure_columns(
    analysis: &Analysis,
    columns: &[&DataSetColumn],
    (metric, threshold): (Metric, f64),
) -> Vec<ProxyMeasurement> {
    let measured = |protected: &String| {
        let protected_column = analysis.data.as_ref()?.find_column(protected)?;
        let measures = protected_column.measure_association(columns);
        (measures.rows > 0
            && !columns.iter().any(|&other_column| std::ptr::eq(other_column, protected_column)))
        .then(|| ProxyMeasurement {
            protected: protected.clone(),
            columns: columns.iter().map(|column| column.header.clone()).collect(),
            finding: metric.classify_measures(&measures, threshold),
            metric,
            threshold,
            measures,
        })
    };
    analysis.design.annotations.protected.iter().filter_map(measured).collect()
}

/// Returns the protected names of which `attributes` are jointly a proxy.
fn find_proxy_evidence(
    analysis: &Analysis,
    attributes: &[AttributeId],
    decision: Decision,
) -> Vec<Evidence> {
    let column = |&id: &AttributeId| analysis.data.as_ref()?.find_column(&analysis.design[id].name);
    let columns: Option<Vec<&DataSetColumn>> = attributes.iter().map(column).collect();
    let measured = columns
        .map(|item| measure_columns(analysis, &item, get_proxy_criterion(analysis, decision)))
        .unwrap_or_default();
    let proxies = measured.into_iter().filter(|item| item.finding == ProxyFinding::Proxy);
    proxies.map(|item| Evidence { protected: item.protected.clone(), proxy: Some(item) }).collect()
}

/// Returns the protected names that attribute `id` is, or is a proxy of, under the metric of
/// `decision`.
pub fn collect_evidence(analysis: &Analysis, id: AttributeId, decision: Decision) -> Vec<Evidence> {
    let direct_evidence = analysis
        .design
        .find_protected_name(id)
        .map(|name| Evidence { protected: name.clone(), proxy: None });
    direct_evidence.into_iter().chain(find_proxy_evidence(analysis, &[id], decision)).collect()
}

/// Returns the pairs of non-explanatory inputs that the decision depends on, and that are a proxy
/// only jointly.
pub fn find_joint_proxies(
    analysis: &Analysis,
    DecisionOutcomes { decision, scope, table }: DecisionOutcomes,
) -> Vec<([AttributeId; 2], Vec<Evidence>)> {
    let Some(data) = &analysis.data else { return Vec::new() };
    let relevant_inputs = scope.inputs.iter().filter(|input| {
        data.find_column(&analysis.design[input.attribute].name).is_some()
            && !analysis.design.annotations.is_explanatory(input.attribute, decision)
            && compute_sensitivity(&table.outcomes, input).differing_pair_count > 0
    });
    let relevant_inputs: Vec<_> = relevant_inputs
        .map(|item| (item.attribute, collect_evidence(analysis, item.attribute, decision)))
        .collect();
    let mut pairs = Vec::new();
    for (index, (first, first_evidence)) in relevant_inputs.iter().enumerate() {
        for (second, second_evidence) in &relevant_inputs[index + 1..] {
            let mut joint_evidence = find_proxy_evidence(analysis, &[*first, *second], decision);
            joint_evidence.retain(|item| {
                !first_evidence
                    .iter()
                    .chain(second_evidence)
                    .any(|single_evidence| single_evidence.protected == item.protected)
            });
            pairs.extend(
                (!joint_evidence.is_empty()).then_some(([*first, *second], joint_evidence)),
            );
        }
    }
    pairs
}

/// Returns the measures of every column against every protected name, under each decision's
/// criterion.
pub fn report_proxies(analysis: &Analysis) -> report::ProxyReport {
    let Some(data) = &analysis.data else { return report::ProxyReport::default() };
    let mut criteria = Vec::new();
    for criterion in
        analysis.decisions.iter().map(|&decision| get_proxy_criterion(analysis, decision))
    {
        criteria.extend((!criteria.contains(&criterion)).then_some(criterion));
    }
    let measure_all = |&criterion: &_| {
        data.columns.iter().flat_map(move |item| measure_columns(analysis, &[item], criterion))
    };
    let column = |item: &DataSetColumn| report::ColumnReport {
        header: item.header.clone(),
        name: item.name.clone(),
        nearest: item.nearest_name.clone(),
        cuts: item.cuts.clone(),
        categories: item.categories,
    };
    let inputs = analysis.scope.inputs.iter().map(|input| &analysis.design[input.attribute].name);
    let mut missing_columns: Vec<String> = Vec::new();
    for name in analysis.design.annotations.protected.iter().chain(inputs) {
        missing_columns.extend(
            (data.find_column(name).is_none() && !missing_columns.contains(name))
                .then(|| name.clone()),
        );
    }
    report::ProxyReport {
        examined: true,
        columns: data.columns.iter().map(column).collect(),
        without_column: missing_columns,
        without_cut: (analysis.design.annotations.protected.iter())
            .filter(|name| data.find_column(name).is_some_and(|column| column.needs_cut))
            .cloned()
            .collect(),
        measures: criteria.iter().flat_map(measure_all).collect(),
    }
}
