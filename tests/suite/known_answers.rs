//! Runs the binary on every case in `tests/models/*/expected.tsv`.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use rayon::prelude::*;

type ExpectationRow = HashMap<String, String>;

fn run_lariat(command: &str, model: &Path, options: &[&str]) -> (i32, serde_json::Value) {
    let output = Command::new(env!("CARGO_BIN_EXE_lariat"))
        .arg(command)
        .arg(model)
        .args(options)
        .arg("--json")
        .output()
        .unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap_or_default())
}

/// Returns the options and the expected verdict of each check that `row` specifies.
fn list_checks(row: &ExpectationRow) -> Vec<(Vec<&str>, &str)> {
    let (check, fair) = row["check"]
        .strip_suffix(":fair")
        .map_or((&row["check"][..], None), |check| (check, Some("--fair")));
    let (verdict, kinds) = row["verdict"].split_once(':').unwrap_or((&row["verdict"], "runtime"));
    let options =
        if check == "formula" { ["--ltl", &row["formula"]] } else { ["--property", check] };
    let mut checks = vec![(options.into_iter().chain(fair).collect(), verdict)];
    for (kind, name) in [("assert", "assertions"), ("deadlock", "deadlock")]
        .into_iter()
        .filter(|_| kinds != "runtime")
    {
        checks.push((
            vec!["--property", name],
            if kinds.contains(kind) { "violated" } else { "holds" },
        ));
    }
    checks
}

fn find_mismatches(directory: &Path, row: &ExpectationRow) -> Vec<String> {
    let (model, mut mismatches) = (directory.join(&row["model"]), Vec::new());
    for (options, verdict) in list_checks(row) {
        for mode in [&[][..], &["--no-reduce", "--threads", "1"]] {
            let (status, report) = run_lariat("check", &model, &[&options[..], mode].concat());
            let expected_status =
                ["holds", "violated", "rejected"].iter().position(|&word| word == verdict).unwrap();
            if status != expected_status as i32
                || report["results"][0]["verdict"].as_str().unwrap_or("rejected") != verdict
            {
                mismatches.push(format!(
                    "{} {options:?} {mode:?}: exit {status}, expected {verdict}",
                    model.display()
                ));
            }
        }
    }
    if let Ok(states) = row["states"].parse::<u64>() {
        let actual_count = run_lariat("explore", &model, &[]).1["states"].as_u64();
        mismatches.extend(
            (actual_count != Some(states)).then(|| {
                format!("{}: {actual_count:?} states, expected {states}", model.display())
            }),
        );
    }
    mismatches
}

#[test]
fn hash_table_protocol_holds_and_each_mutant_fails() {
    let model = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/models/table.pml"));
    assert_eq!(run_lariat("check", model, &[]).0, 0);
    for mutant in ["PLAIN_STORE", "NO_STRAYS"] {
        assert_eq!(run_lariat("check", model, &["--property", "assertions", "-D", mutant]).0, 1);
    }
}

#[test]
fn every_model_matches_its_expected_results() {
    let mut rows = Vec::new();
    for directory in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if let Ok(mut table) = csv::ReaderBuilder::new()
            .delimiter(b'\t')
            .quoting(false)
            .flexible(true)
            .from_path(directory.join("expected.tsv"))
        {
            let header = table.headers().unwrap().clone();
            let create_row = |record: csv::StringRecord| {
                header
                    .iter()
                    .map(String::from)
                    .zip(record.iter().chain(std::iter::repeat("")).map(String::from))
                    .collect::<ExpectationRow>()
            };
            rows.extend(
                table.records().map(|record| (directory.clone(), create_row(record.unwrap()))),
            );
        }
    }
    assert!(rows.len() > 200);
    let mismatches: Vec<String> =
        rows.par_iter().flat_map(|(directory, row)| find_mismatches(directory, row)).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}
