//! Aggregates the runs of a study into medians and ratios, and detects disagreements between tools.

use std::collections::BTreeSet;

use super::plan::StudyPlan;
use super::problem::StudyCase;
use super::series::RunSeries;
use crate::jobs::case::JobQuery;
use crate::jobs::table::format_count;
use crate::jobs::{JobResult, JobStatus, JobVerdict};

pub struct StudyResults<'a> {
    pub(super) plan: &'a StudyPlan,
    pub(super) environment: &'a [(String, String)],
    pub(super) rows: Vec<StudyRow<'a>>,
}

pub(super) struct StudyRow<'a> {
    pub study_case: &'a StudyCase,
    /// One entry for each configuration.
    pub entries: Vec<SeriesSummary<'a>>,
    /// Describes how the configurations disagree. Such a row is excluded from all ratios and means.
    pub disagreement: Option<String>,
}

pub(super) struct SeriesSummary<'a> {
    pub is_supported: bool,
    pub runs: &'a [(usize, JobResult)],
    pub compile_seconds: Option<f64>,
    /// `None` unless there are runs, and each has a definite verdict.
    pub statistics: Option<RunStatistics>,
    /// Whether no run is pending.
    pub is_done: bool,
}

#[derive(Clone, Copy)]
pub(super) struct RunStatistics {
    pub seconds: SampleSummary,
    pub peak_bytes: SampleSummary,
    pub states: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) struct SampleSummary {
    pub min: f64,
    pub average: f64,
    pub max: f64,
}

/// Selects a quantity for which lower is better.
pub(super) type StudyMetric = fn(RunStatistics) -> Option<SampleSummary>;

pub(super) const SECONDS: StudyMetric = |statistics| Some(statistics.seconds);
pub(super) const MEMORY: StudyMetric = |statistics| Some(statistics.peak_bytes);
pub(super) const STATES: StudyMetric =
    |statistics| SampleSummary::from_median([statistics.states? as f64]);
pub(super) const BYTES_PER_STATE: StudyMetric = |value| value.peak_bytes.divide_by(STATES(value)?);

/// Below this state count, peak memory is dominated by the fixed memory of the process.
const MIN_STATES_FOR_DENSITY: u64 = 1_000_000;

impl SampleSummary {
    fn from_values(
        values: impl IntoIterator<Item = f64>,
        average: fn(&[f64]) -> f64,
    ) -> Option<SampleSummary> {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Some(SampleSummary {
            min: *values.first()?,
            max: *values.last()?,
            average: average(&values),
        })
    }

    pub fn from_median(values: impl IntoIterator<Item = f64>) -> Option<SampleSummary> {
        SampleSummary::from_values(values, |value| {
            (value[value.len() / 2] + value[(value.len() - 1) / 2]) / 2.0
        })
    }

    pub fn from_geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<SampleSummary> {
        SampleSummary::from_values(values, |value| {
            (value.iter().map(|value| value.ln()).sum::<f64>() / value.len() as f64).exp()
        })
    }

    /// Returns `self` divided by `other`: the ratio of the averages, with the minimum and maximum
    /// ratio of any two runs. Returns `None` unless all values are positive.
    pub fn divide_by(self, other: SampleSummary) -> Option<SampleSummary> {
        (self.min > 0.0 && other.min > 0.0).then(|| SampleSummary {
            min: self.min / other.max,
            average: self.average / other.average,
            max: self.max / other.min,
        })
    }
}

impl<'a> SeriesSummary<'a> {
    fn new(series: Option<&'a RunSeries>, repeats: usize) -> SeriesSummary<'a> {
        let runs = series.map_or(&[][..], |series| &series.runs);
        let median = |get_value: fn(&JobResult) -> Option<f64>| {
            SampleSummary::from_median(runs.iter().filter_map(|value| get_value(&value.1)))
        };
        let has_failed = series.is_some_and(RunSeries::has_failed);
        let statistics = || {
            Some(RunStatistics {
                seconds: median(|result| Some(result.seconds))?,
                peak_bytes: median(|result| Some(result.peak_bytes? as f64))?,
                states: median(|result| Some(result.states? as f64))
                    .map(|value| value.average as u64),
            })
        };
        SeriesSummary {
            is_supported: series.is_some(),
            runs,
            compile_seconds: series.and_then(|series| series.prepared.as_ref()?.compile_seconds),
            statistics: statistics().filter(|_| !has_failed),
            is_done: series.is_none() || has_failed || runs.len() == repeats,
        }
    }

    pub fn get_last_result(&self) -> Option<&'a JobResult> {
        self.runs.last().map(|(_, result)| result)
    }

    pub fn get_verdict_name(&self) -> &'static str {
        let absent = if self.is_supported { "not run" } else { "n/a" };
        self.get_last_result().map_or(absent, |result| result.verdict.as_str())
    }

    /// Returns whether the only run was stopped by the time limit of `seconds`.
    pub fn has_timed_out(&self, seconds: f64) -> bool {
        matches!(self.runs, [(_, result)] if result.verdict == JobVerdict::Incomplete && result.seconds >= seconds)
    }

    fn get_status(&self) -> JobStatus {
        let failure_status =
            self.get_last_result().and_then(|result| result.verdict.get_failure_status());
        failure_status.unwrap_or(if self.is_done {
            JobStatus::Passed
        } else {
            JobStatus::Unfinished
        })
    }
}

impl StudyRow<'_> {
    pub fn get_metric(&self, column: usize, metric: StudyMetric) -> Option<SampleSummary> {
        metric(self.entries[column].statistics?)
    }

    /// Returns the `metric` of the configuration `baseline` divided by that of `column`.
    pub fn compute_ratio(
        &self,
        baseline: usize,
        column: usize,
        metric: StudyMetric,
    ) -> Option<SampleSummary> {
        let ratio = self.get_metric(baseline, metric)?.divide_by(self.get_metric(column, metric)?);
        ratio.filter(|_| self.disagreement.is_none())
    }

    /// Returns whether every configuration stores at least [`MIN_STATES_FOR_DENSITY`] states.
    pub fn has_min_state_count(&self) -> bool {
        let counts = self.entries.iter().filter_map(|entry| entry.statistics?.states);
        counts.min().is_some_and(|states| states >= MIN_STATES_FOR_DENSITY)
    }

    pub fn get_status(&self, column: usize) -> JobStatus {
        if self.disagreement.is_some() {
            JobStatus::Failed
        } else {
            self.entries[column].get_status()
        }
    }
}

/// Returns the geometric mean of `value` over the `rows` that have one, and their count.
pub(super) fn compute_geometric_mean<'a>(
    rows: impl IntoIterator<Item = &'a StudyRow<'a>>,
    value: impl Fn(&StudyRow) -> Option<SampleSummary>,
) -> Option<(SampleSummary, usize)> {
    let values: Vec<f64> = rows.into_iter().filter_map(|row| Some(value(row)?.average)).collect();
    SampleSummary::from_geometric_mean(values.iter().copied()).map(|mean| (mean, values.len()))
}

/// Returns the `rows` that have a `value` in each of the `columns`, ignoring columns that have none
/// at all. Means that share a plot use these rows, so that no mean benefits from omitting hard
/// cases.
pub(super) fn select_common_rows<'a, 'b>(
    rows: &[&'a StudyRow<'b>],
    columns: &[usize],
    value: impl Fn(&StudyRow, usize) -> Option<SampleSummary>,
) -> Vec<&'a StudyRow<'b>> {
    let has_any = |&&column: &&usize| rows.iter().any(|row| value(row, column).is_some());
    let columns = Vec::from_iter(columns.iter().filter(has_any));
    let has_all = |row: &&StudyRow| columns.iter().all(|&&column| value(row, column).is_some());
    rows.iter().copied().filter(has_all).collect()
}

/// Returns a description of the disagreement among `entries`, if any. Verdicts must always agree;
/// state counts must agree after a complete, unreduced search without a property automaton.
fn find_disagreement(
    plan: &StudyPlan,
    study_case: &StudyCase,
    entries: &[SeriesSummary],
) -> Option<String> {
    let runs = plan.configurations.iter().zip(entries).flat_map(|(configuration, entry)| {
        entry.runs.iter().map(move |(_, result)| (configuration, result))
    });
    let describe_difference = |quantity: &str, reports: Vec<(&str, String, String)>| {
        let distinct_values =
            BTreeSet::from_iter(reports.iter().map(|(_, _, normalized)| normalized));
        let mut descriptions: Vec<_> = reports
            .iter()
            .map(|(configuration, text, _)| format!("{configuration}: {text}"))
            .collect();
        descriptions.dedup();
        (distinct_values.len() > 1)
            .then(|| format!("{quantity} differ: {}", descriptions.join("; ")))
    };
    let definite = runs.clone().filter(|(_, result)| result.verdict.is_definite());
    let verdicts = definite.map(|(configuration, result)| {
        // Other tools do not distinguish a run-time error from other violations.
        let normalized = if result.verdict == JobVerdict::RunTimeError {
            JobVerdict::Violated
        } else {
            result.verdict
        };
        (&*configuration.name, result.verdict.as_str().into(), normalized.as_str().into())
    });
    let is_reachability_search = match &study_case.case.query {
        JobQuery::Property(name) => ["safety", "assertions", "deadlock"].contains(&name.as_str()),
        question => *question == JobQuery::Explore,
    };
    let complete_runs = runs.filter(|(configuration, result)| {
        let is_complete = matches!(result.verdict, JobVerdict::Holds | JobVerdict::Complete);
        is_reachability_search
            && is_complete
            && !configuration.setting.apply_to_case(&study_case.case).reduce
    });
    // pan prints eight significant digits.
    let decimals = if complete_runs.clone().any(|(configuration, _)| configuration.tool.is_spin()) {
        7
    } else {
        19
    };
    let counts = complete_runs.filter_map(|(configuration, result)| {
        Some((
            &*configuration.name,
            format_count(result.states),
            format!("{:.decimals$e}", result.states?),
        ))
    });
    describe_difference("verdicts", verdicts.collect())
        .or_else(|| describe_difference("state counts", counts.collect()))
}

impl<'a> StudyResults<'a> {
    pub(super) fn new(
        plan: &'a StudyPlan,
        environment: &'a [(String, String)],
        series: &'a [Vec<Option<RunSeries>>],
    ) -> StudyResults<'a> {
        let row = |(study_case, row_series): (&'a StudyCase, &'a Vec<Option<RunSeries>>)| {
            let entries: Vec<_> = row_series
                .iter()
                .map(|value| SeriesSummary::new(value.as_ref(), plan.repeats))
                .collect();
            StudyRow {
                study_case,
                disagreement: find_disagreement(plan, study_case, &entries),
                entries,
            }
        };
        let rows = plan.cases.iter().zip(series).map(row).collect();
        StudyResults { plan, environment, rows }
    }

    pub(super) fn list_columns(&self) -> std::ops::Range<usize> {
        0..self.plan.configurations.len()
    }

    pub(super) fn get_column_name(&self, column: usize) -> &'a str {
        &self.plan.configurations[column].name
    }

    pub(super) fn iter_groups(&self) -> impl Iterator<Item = (&str, &[StudyRow<'a>])> {
        let groups =
            self.rows.chunk_by(|left, right| left.study_case.group == right.study_case.group);
        groups.map(|rows| (rows[0].study_case.group.as_str(), rows))
    }

    pub fn get_status(&self) -> JobStatus {
        let all = self
            .rows
            .iter()
            .flat_map(|row| self.list_columns().map(|column| row.get_status(column)));
        all.max().unwrap_or(JobStatus::Passed)
    }

    /// Returns the warning that every table and plot carries if results are missing or disagree.
    pub(super) fn format_warning_banner(&self) -> Option<String> {
        let is_done = self.rows.iter().flat_map(|row| &row.entries).all(|entry| entry.is_done);
        let is_disputed = self.rows.iter().any(|row| row.disagreement.is_some());
        let has_errors = (self.rows.iter().flat_map(|row| &row.entries))
            .any(|entry| matches!(entry.get_status(), JobStatus::Rejected | JobStatus::Crashed));
        let warnings = [
            (is_disputed, "THE TOOLS DISAGREE"),
            (has_errors, "A TOOL REJECTED A CASE OR CRASHED"),
            (!is_done, "UNFINISHED: runs are missing"),
        ];
        let warnings: Vec<_> =
            warnings.iter().filter(|warning| warning.0).map(|warning| warning.1).collect();
        (!warnings.is_empty()).then(|| warnings.join(". "))
    }

    /// Returns a line for each disagreement, and for each run without a definite verdict.
    pub(super) fn list_disagreements_and_failures(&self) -> Vec<String> {
        let mut problems = Vec::new();
        for row in &self.rows {
            let title = row.study_case.format_title();
            problems.extend(
                row.disagreement.as_ref().map(|disagreement| format!("{title}: {disagreement}")),
            );
            for column in self.list_columns() {
                let result = row.entries[column]
                    .get_last_result()
                    .filter(|result| !result.verdict.is_definite());
                problems.extend(result.map(|result| {
                    format!(
                        "{title}, {}: {}: {}",
                        self.get_column_name(column),
                        result.verdict.as_str(),
                        result.summarize_detail()
                    )
                }));
            }
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sample_summary_computes_medians_means_and_ratios() {
        let even = SampleSummary::from_median([8.0, 1.0, 4.0, 2.0]).unwrap();
        assert_eq!(even, SampleSummary { min: 1.0, average: 3.0, max: 8.0 });
        let odd = SampleSummary::from_median([4.0, 1.0, 2.0]).unwrap();
        assert_eq!(even.divide_by(odd), Some(SampleSummary { min: 0.25, average: 1.5, max: 8.0 }));
        assert!(
            (SampleSummary::from_geometric_mean([2.0, 8.0]).unwrap().average - 4.0).abs() < 1e-9
        );
        assert_eq!(
            (
                SampleSummary::from_median([]),
                odd.divide_by(SampleSummary::from_median([0.0]).unwrap())
            ),
            (None, None)
        );
    }
}
