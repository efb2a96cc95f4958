//! Warnings, notes, unreached statements and run-time errors in the reports of a batch.

use serde_json::Value;

use super::{CORRECT_MODEL, VIOLATING_MODEL};
use crate::support::TestDirectory;

const REDEFINED: &str = "#define A 1\n#define A 2\nactive proctype p() { assert(A == 2) }\n";
const VACUOUS: &str = "byte x; active proctype p() { do :: x = 1 - x od }
    ltl response { [] (x == 7 -> <> (x == 8)) }\n";
const DEAD_BRANCH: &str = "byte x, y; active proctype p() { if :: x > 0 -> y = 42 :: else fi }\n";
const INDEX_ERROR: &str = "byte a[2], i; active proctype p() { do :: a[i] = 1; i++ od }\n";

#[test]
fn reports_include_new_and_journaled_notes() {
    let models = [("a.pml", REDEFINED), ("b.pml", VACUOUS), ("c.pml", DEAD_BRANCH)];
    let directory = TestDirectory::with_files(&models);
    directory.write_file("jobs.toml", "models = '*.pml'");
    for is_from_journal in [false, true] {
        let terminal = directory.run_lariat("batch jobs.toml", 0);
        assert_eq!(terminal.contains("4 from the journal"), is_from_journal, "{terminal}");
        let files = ["results.json", "results.csv", "junit.xml", "report.html", "all.journal"];
        let reports = files.map(|name| directory.read_file(&format!("jobs.out/{name}")));
        for report in reports.iter().chain([&terminal]) {
            for expected in ["a.pml:2: ", "holds vacuously", "y = 42"] {
                assert!(report.contains(expected), "no {expected:?} in {report}");
            }
        }
        directory.assert_not_passed(0);
    }
}

#[test]
fn deny_warnings_fails_on_warnings_and_vacuity_but_not_on_unreached_statements() {
    for (model, status) in [(REDEFINED, 1), (VACUOUS, 1), (DEAD_BRANCH, 0), (CORRECT_MODEL, 0)] {
        let directory =
            TestDirectory::with_files(&[("model", model), ("jobs.toml", "models = 'model'")]);
        directory.run_lariat("check model", 0);
        directory.run_lariat("check model --deny-warnings", status);
        directory.run_batch("", 0);
        assert_eq!(directory.run_batch("--deny-warnings", status), 0);
        directory.assert_not_passed(status as usize);
        directory.run_batch("--deny-warnings --rerun", status);
    }
}

#[test]
fn warning_about_uml_design_is_reported_and_denied() {
    let design = include_str!("../../models/uml/desk.puml").replace("gender", "resdent");
    let files = [
        ("design.puml", design.as_str()),
        ("jobs.toml", "models = 'design.puml'\nproperties = 'assertions'"),
    ];
    let directory = TestDirectory::with_files(&files);
    directory.assert_output("check design.puml --property assertions", 0, &["warning"]);
    directory.run_lariat("check design.puml --property assertions --deny-warnings", 1);
    directory.assert_output("batch jobs.toml", 0, &["warning: design.puml:"]);
    directory.run_batch("--deny-warnings", 1);
}

#[test]
fn run_time_error_matches_only_expect_run_time_error() {
    let directory = TestDirectory::with_files(&[("error", INDEX_ERROR), ("bad", VIOLATING_MODEL)]);
    for (job, expected, status, verdict) in [
        ("models = 'error'", "violated", 1, "run-time-error"),
        ("models = 'error'\nltl = '[] (a[0] < 5)'", "violated", 1, "run-time-error"),
        ("models = 'error'\nproperties = 'explore'", "run-time-error", 0, "run-time-error"),
        ("models = 'bad'", "run-time-error", 1, "violated"),
        ("models = 'error'", "run-time-error", 0, "run-time-error"),
    ] {
        directory.write_file("jobs.toml", &format!("{job}\nexpect = '{expected}'"));
        directory.run_batch("", status);
        assert_eq!(directory.read_job_fields("verdict"), [verdict]);
    }
    directory
        .run_lariat(&format!("replay error jobs.out/{}", directory.read_job_fields("trail")[0]), 1);
}

#[test]
fn neither_limit_nor_end_of_swarm_is_interruption() {
    let directory =
        TestDirectory::with_files(&[("good", CORRECT_MODEL), ("endless", super::HUGE_MODEL)]);
    for arguments in ["good --swarm", "endless --time 10ms"] {
        let output = directory
            .spawn_lariat(&format!("check --json {arguments}"))
            .wait_with_output()
            .unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(report["results"][0]["interrupted"], false, "{report}");
    }
}
