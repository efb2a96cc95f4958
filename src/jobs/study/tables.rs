//! The tables of a study.

use super::results::{
    BYTES_PER_STATE, MEMORY, SECONDS, STATES, SampleSummary, SeriesSummary, StudyMetric,
    StudyResults, StudyRow, compute_geometric_mean,
};
use crate::jobs::table::{ReportTable, format_count, format_number, format_optional};

const MEBIBYTE: f64 = (1 << 20) as f64;

pub struct CaptionedTable {
    pub title: &'static str,
    pub caption: String,
    pub table: ReportTable,
}

fn format_ratio(ratio: SampleSummary) -> String {
    format!("{}×", format_number(ratio.average))
}

/// Returns `table` without its first column if the study has no groups.
fn remove_empty_group_column(results: &StudyResults, mut table: ReportTable) -> ReportTable {
    if results.iter_groups().all(|(group, _)| group.is_empty()) {
        table.rows.iter_mut().chain([&mut table.header]).for_each(|row| drop(row.remove(0)));
        table.numeric_columns = table.numeric_columns.start - 1..table.numeric_columns.end - 1;
    }
    table
}

pub fn create_summary_table(results: &StudyResults) -> CaptionedTable {
    let header =
        ["group", "tool", "solved", "speed-up", "memory ratio", "state ratio", "bytes/state"];
    let mut table = ReportTable::new(&header, 2..7);
    for (group, rows) in results.iter_groups() {
        for column in results.list_columns() {
            let supported_count =
                rows.iter().filter(|row| row.entries[column].is_supported).count();
            let is_solved = |row: &&StudyRow| {
                let entry = &row.entries[column];
                entry.is_done && entry.statistics.is_some() && row.disagreement.is_none()
            };
            let solved = rows.iter().filter(is_solved).count();
            let format_mean = |mean: Option<(SampleSummary, usize)>, unit: &str| match mean {
                Some((mean, case_count)) if case_count < supported_count => {
                    format!("{}{unit} (of {case_count})", format_number(mean.average))
                }
                mean => format_optional(mean.map(|(mean, _)| format_number(mean.average) + unit)),
            };
            let ratio = |metric| {
                format_mean(
                    compute_geometric_mean(rows, |row| row.compute_ratio(0, column, metric)),
                    "×",
                )
            };
            let large_rows =
                rows.iter().filter(|row| row.has_min_state_count() && row.disagreement.is_none());
            let density =
                compute_geometric_mean(large_rows, |row| row.get_metric(column, BYTES_PER_STATE));
            let names = [
                group.into(),
                results.get_column_name(column).into(),
                format!("{solved}/{supported_count}"),
            ];
            let density = format_mean(density, "");
            let line = [&names[..], &[SECONDS, MEMORY, STATES].map(ratio), &[density]].concat();
            table.rows.extend((supported_count > 0).then_some(line));
        }
    }
    let caption = format!(
        "Geometric means. A ratio is the value of {} divided by that of the tool, over the cases that both solved and agree on. \
         Bytes/state is over the cases with a million states or more.",
        results.get_column_name(0)
    );
    CaptionedTable { title: "Summary", caption, table: remove_empty_group_column(results, table) }
}

/// Returns a table of `metric` with a row for each case and a column for each configuration.
fn create_case_table(
    results: &StudyResults,
    metric: StudyMetric,
    format_value: fn(&SeriesSummary, SampleSummary) -> String,
) -> ReportTable {
    let names = results.list_columns().map(|column| results.get_column_name(column));
    let header = Vec::from_iter(["group", "case"].into_iter().chain(names));
    let mut table = ReportTable::new(&header, 2..header.len());
    for row in &results.rows {
        let cell = |column: usize| {
            let entry = &row.entries[column];
            let ratio = row.compute_ratio(0, column, metric).filter(|_| column > 0);
            let ratio = format_optional(ratio.map(|ratio| format!(" ({})", format_ratio(ratio))));
            match row.get_metric(column, metric) {
                Some(value) => format_value(entry, value) + &ratio,
                None if entry.statistics.is_some() => String::new(),
                None => entry.get_verdict_name().into(),
            }
        };
        let mark = if row.disagreement.is_some() { " (DISAGREE)" } else { "" };
        let names = [row.study_case.group.clone(), format!("{}{mark}", row.study_case.name)];
        table.rows.push(names.into_iter().chain(results.list_columns().map(cell)).collect());
    }
    table
}

pub fn create_time_table(results: &StudyResults) -> CaptionedTable {
    let mut table = create_case_table(
        results,
        SECONDS,
        |entry, SampleSummary { min: least, average: middle, max: most }| {
            let spread = format!(" ±{:.0}%", 50.0 * (most - least) / middle);
            format_number(middle) + if entry.runs.len() > 1 { &spread } else { "" }
        },
    );
    for column in results.list_columns() {
        let seconds = results.rows.iter().map(|row| row.entries[column].compile_seconds);
        if seconds.clone().any(|seconds| seconds.is_some()) {
            table.header.push(format!("compile time of {}", results.get_column_name(column)));
            table.rows.iter_mut().zip(seconds).for_each(|(row, compile_seconds)| {
                row.push(format_optional(compile_seconds.map(format_number)))
            });
            table.numeric_columns.end += 1;
        }
    }
    let caption = "Seconds for the whole process: the median, ± half the range, and the speed-up. \
                   Compile time that has its own column is excluded from all other figures.";
    CaptionedTable {
        title: "Time",
        caption: caption.into(),
        table: remove_empty_group_column(results, table),
    }
}

pub fn create_memory_table(results: &StudyResults) -> CaptionedTable {
    let table =
        create_case_table(results, MEMORY, |_, bytes| format_number(bytes.average / MEBIBYTE));
    let caption = "Peak resident memory in MiB: the median, and the baseline divided by it.";
    CaptionedTable {
        title: "Memory",
        caption: caption.into(),
        table: remove_empty_group_column(results, table),
    }
}

pub fn create_state_table(results: &StudyResults) -> CaptionedTable {
    let table =
        create_case_table(results, STATES, |_, states| format_count(Some(states.average as u64)));
    let caption = "Stored states, and the baseline divided by them. Counts must be equal only after \
                   a complete, unreduced search without a formula.";
    CaptionedTable {
        title: "States",
        caption: caption.into(),
        table: remove_empty_group_column(results, table),
    }
}

pub fn create_verdict_table(results: &StudyResults) -> CaptionedTable {
    let mut table = ReportTable::new(&["group", "case", "model", "question", "verdict"], 5..5);
    table.rows.extend(results.rows.iter().map(|row| {
        let (study_case, solved) =
            (row.study_case, row.entries.iter().find(|entry| entry.statistics.is_some()));
        let verdict = if row.disagreement.is_some() {
            "DISAGREE"
        } else {
            solved.map_or("unknown", SeriesSummary::get_verdict_name)
        };
        let (model, question) =
            (study_case.case.model_spec.model.clone(), study_case.case.format_query());
        vec![study_case.group.clone(), study_case.name.clone(), model, question, verdict.into()]
    }));
    CaptionedTable {
        title: "Cases",
        caption: "The model and the property of each case.".into(),
        table: remove_empty_group_column(results, table),
    }
}

pub fn create_method_table(results: &StudyResults) -> CaptionedTable {
    let (plan, mut table) = (results.plan, ReportTable::new(&["parameter", "value"], 0..0));
    let mut parameters = results.environment.to_vec();
    parameters.push(("Repeats".into(), plan.repeats.to_string()));
    parameters.extend(
        plan.timeout
            .map(|limit| ("Time limit".into(), humantime::format_duration(limit).to_string())),
    );
    parameters.extend(
        plan.memory_limit
            .map(|limit| ("Memory limit".into(), crate::jobs::table::format_size(limit as u64))),
    );
    for configuration in &plan.configurations {
        let options =
            [&configuration.setting.compile[..], &configuration.setting.options].concat().join(" ");
        parameters.extend(
            (!options.is_empty())
                .then(|| (format!("Options of {}", configuration.base_name), options)),
        );
    }
    parameters.dedup();
    table.rows.extend(parameters.into_iter().map(|(name, value)| vec![name, value]));
    let caption = "Measured by lariat study, one process at a time, with the repeats interleaved.";
    CaptionedTable { title: "Method", caption: caption.into(), table }
}

/// Returns a long-format table: for each case and configuration, the identifying columns followed
/// by each record from `list_records`, under `header`.
fn create_long_table(
    results: &StudyResults,
    header: &str,
    list_records: impl Fn(&StudyRow, usize) -> Vec<Vec<String>>,
) -> ReportTable {
    let header = format!("group,case,tool,setting,threads,status,{header}");
    let mut table = ReportTable::new(&Vec::from_iter(header.split(',')), 0..0);
    for row in &results.rows {
        for column in results.list_columns().filter(|&column| row.entries[column].is_supported) {
            let configuration = &results.plan.configurations[column];
            let names = [
                row.study_case.group.clone(),
                row.study_case.name.clone(),
                configuration.tool.name.clone(),
                format_optional(configuration.setting.name.as_ref()),
                configuration.threads.to_string(),
                row.get_status(column).as_str().into(),
            ];
            table
                .rows
                .extend(list_records(row, column).iter().map(|line| [&names[..], line].concat()));
        }
    }
    table
}

pub fn create_run_table(results: &StudyResults) -> ReportTable {
    let header = "round,verdict,seconds,peak_bytes,states,transitions,compile_seconds,detail";
    create_long_table(results, header, |row, column| {
        let entry = &row.entries[column];
        let line = |round: usize| match entry.runs.iter().find(|run| run.0 == round) {
            Some((_, result)) => Some(vec![
                round.to_string(),
                result.verdict.as_str().into(),
                format_optional(result.peak_bytes.map(|_| format!("{:.4}", result.seconds))),
                format_optional(result.peak_bytes),
                format_optional(result.states),
                format_optional(result.transitions),
                format_optional(entry.compile_seconds.map(|seconds| format!("{seconds:.4}"))),
                result.summarize_detail().into(),
            ]),
            None if entry.is_done => None,
            None => {
                Some([vec![round.to_string(), "not run".into()], vec![String::new(); 6]].concat())
            }
        };
        (1..=results.plan.repeats).filter_map(line).collect()
    })
}

pub fn create_median_table(results: &StudyResults) -> ReportTable {
    let header = "runs,verdict,seconds,least_seconds,most_seconds,speed_up,compile_seconds,\
                  peak_bytes,states,bytes_per_state";
    create_long_table(results, header, |row, column| {
        let entry = &row.entries[column];
        let decimal =
            |value: Option<f64>| format_optional(value.map(|value| format!("{value:.4}")));
        let get_median = |metric| row.get_metric(column, metric).map(|spread| spread.average);
        let seconds = row.get_metric(column, SECONDS);
        vec![vec![
            entry.runs.len().to_string(),
            entry.get_verdict_name().into(),
            decimal(get_median(SECONDS)),
            decimal(seconds.map(|seconds| seconds.min)),
            decimal(seconds.map(|seconds| seconds.max)),
            decimal(row.compute_ratio(0, column, SECONDS).map(|ratio| ratio.average)),
            decimal(entry.compile_seconds),
            format_optional(get_median(MEMORY).map(f64::round)),
            format_optional(get_median(STATES)),
            decimal(get_median(BYTES_PER_STATE)),
        ]]
    })
}
