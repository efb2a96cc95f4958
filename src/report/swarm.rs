//! The swarm statistics in the text and JSON reports.

use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};

use super::format_stop_reason;
use crate::search::Stop;
use crate::verify::{PropertyOutcome, PropertyVerdict, SwarmReport};

/// If `outcome` is incomplete, returns the reason why `swarm` stopped, and advice to append to it.
fn describe_stop(swarm: &SwarmReport, outcome: &PropertyOutcome) -> Option<(String, &'static str)> {
    let PropertyVerdict::Incomplete(stop) = outcome.verdict else { return None };
    let reason = format_stop_reason(stop, outcome.limits);
    Some(match stop {
        Stop::Overflow => (reason, ""),
        _ if swarm.statistics.is_saturated => (
            "the swarm has most likely seen every state".into(),
            "; only a search without --swarm can prove it",
        ),
        Stop::Memory if swarm.statistics.run_count > 0 => (
            "the swarm has run its searches of every table size within the memory limit".into(),
            "; with --time it continues, and a larger --memory allows larger tables",
        ),
        Stop::Memory => (reason, "; increase --memory"),
        Stop::Time => (reason, "; increase --time, or use another --seed"),
        _ => (reason, ""),
    })
}

fn format_count(number: usize) -> HumanCount {
    HumanCount(number as u64)
}

fn round_to_two_digits(number: usize) -> usize {
    let unit = 10usize.pow(number.max(10).ilog10() - 1);
    (number + unit / 2) / unit * unit
}

pub fn format_swarm_lines(outcome: &PropertyOutcome) -> Vec<String> {
    let Some(swarm @ SwarmReport { seed, statistics, .. }) = &outcome.swarm else {
        return Vec::new();
    };
    let stop_description = describe_stop(swarm, outcome);
    let mut lines = Vec::from_iter(
        stop_description.as_ref().map(|(reason, advice)| format!("  {reason}{advice}")),
    );
    lines.push(match stop_description.is_none() {
        true => format!("  swarm: found by seed {seed}; `--swarm --seed {seed}` reproduces it"),
        false => format!("  swarm: started from seed {seed}"),
    });
    lines.push(format!(
        "  searches: {}, up to {} steps deep, with tables of up to {}",
        format_count(statistics.run_count),
        format_count(statistics.max_depth),
        HumanBytes(statistics.max_table_bytes as u64)
    ));
    let states = match statistics.is_estimate() {
        true => format!(
            "about {}",
            format_count(round_to_two_digits(statistics.count_distinct_states()))
        ),
        false => format_count(statistics.count_distinct_states()).to_string(),
    };
    let fraction = match statistics.is_exhaustive() {
        true => "most likely all",
        false => "an unknown fraction of all",
    };
    lines.push(format!("  coverage: {states} distinct states, {fraction}"));
    lines
}

pub fn add_swarm_json_fields(outcome: &PropertyOutcome, object: &mut Value) {
    let Some(swarm @ SwarmReport { seed, statistics, .. }) = &outcome.swarm else { return };
    if let Some((reason, _)) = describe_stop(swarm, outcome) {
        object["stopped"] = json!(reason);
    }
    if statistics.is_saturated && matches!(outcome.verdict, PropertyVerdict::Incomplete(_)) {
        // A saturated swarm stops itself with `Stop::Interrupted`; no signal is involved.
        object["interrupted"] = json!(false);
    }
    object["seed"] = json!(seed);
    object["coverage"] = json!(statistics.is_exhaustive().then_some(1.0));
    object["depth"] = json!(statistics.max_depth);
    object["swarm"] = json!({
        "searches": statistics.run_count,
        "states_are_estimated": statistics.is_estimate(),
        "visits": statistics.visit_count,
        "deepest": statistics.max_depth,
        "largest_table": statistics.max_table_bytes,
    });
}
