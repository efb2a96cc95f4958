//! Compares the swarm with the exact searches, and tests its seeds, its limits, and that it never
//! reports "holds".

use std::process::Command;
use std::time::Duration;

use lariat::ir::IrModel;
use lariat::ir::interpreter::Interpreter;
use lariat::property::Property;
use lariat::search::Stop;
use lariat::trace::RecordedTrace;
use lariat::verify::{PropertyOutcome, PropertyVerdict, SwarmOptions, SwarmReport, VerifyOptions};
use serde_json::Value;

use crate::formulas::FormulaGenerator;
use crate::generate::generate_model;
use crate::liveness::generate_formulas;
use crate::reference;
use crate::support::{
    check_properties, create_settings, get_seed_range, is_satisfied, load_promela,
};

/// A model without a violation, whose state space is too large for any test to exhaust.
const LARGE_MODEL: &str = "
    byte noise[6];
    active [6] proctype stir() { do :: noise[_pid]++ :: noise[_pid]-- od }";

fn create_swarm_settings(seed: u64, threads: usize) -> VerifyOptions {
    VerifyOptions { swarm: Some(SwarmOptions { seed: Some(seed) }), ..create_settings(threads) }
}

fn get_swarm_report(outcome: &PropertyOutcome) -> &SwarmReport {
    outcome.swarm.as_ref().expect("swarm statistics")
}

fn get_counterexample(outcome: &PropertyOutcome) -> Option<&RecordedTrace> {
    match &outcome.verdict {
        PropertyVerdict::Holds => panic!("a swarm must not report `holds`"),
        PropertyVerdict::Violated(counterexample) => Some(counterexample),
        PropertyVerdict::Incomplete(_) => None,
    }
}

fn format_counterexample(outcome: &PropertyOutcome) -> impl PartialEq + std::fmt::Debug + use<> {
    let counterexample = get_counterexample(outcome).expect("a counterexample");
    format!("{counterexample:?}")
}

fn list_all_properties(model: &IrModel) -> Vec<Property> {
    let formulas = model.supplied_formulas.iter().cloned().map(Property::Formula);
    Property::list_selectable_properties(model).into_iter().chain(formulas).collect()
}

/// Returns the exit status and the output of `lariat check --swarm` on the model `text`.
fn run_swarm_command(text: &str, arguments: &[&str]) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.pml");
    std::fs::write(&path, text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lariat"));
    let output = command.args(["check", "--swarm"]).arg(path).args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

fn run_swarm_json(text: &str, arguments: &[&str]) -> (i32, Value) {
    let (status, output) = run_swarm_command(text, &[arguments, &["--json"]].concat());
    (status, serde_json::from_str(&output).unwrap())
}

#[test]
fn swarm_agrees_with_exact_search_on_small_models() {
    let (mut case_count, mut violation_count) = (0, 0);
    for seed in get_seed_range(24) {
        let generated = generate_model(seed);
        let kinds =
            [FormulaGenerator::ALL, FormulaGenerator::FAIRNESS, FormulaGenerator::WITHOUT_NEXT];
        let model =
            load_promela(&generated.text, &generate_formulas(&generated, seed, &kinds, 3), &[]);
        if reference::explore_state_space(&model, 1500).is_none_or(|space| space.has_run_time_error)
        {
            continue;
        }
        let (properties, fair, reduce) =
            (list_all_properties(&model), seed % 2 == 0, seed % 3 == 0);
        let exact = check_properties(
            &model,
            &properties,
            &VerifyOptions { is_fair: fair, ..create_settings(1) },
        );
        let swarm_outcome = check_properties(
            &model,
            &properties,
            &VerifyOptions {
                is_fair: fair,
                uses_reduction: reduce,
                ..create_swarm_settings(seed, 2)
            },
        );
        for ((property, exact), swarm_outcome) in properties.iter().zip(&exact).zip(&swarm_outcome)
        {
            let (name, text) = (property.get_name(), &generated.text);
            assert_eq!(
                get_counterexample(swarm_outcome).is_none(),
                is_satisfied(exact),
                "seed {seed}, {name}\n{text}"
            );
            assert!(
                get_counterexample(swarm_outcome).is_some()
                    || get_swarm_report(swarm_outcome).statistics.is_saturated
            );
            (case_count, violation_count) =
                (case_count + 1, violation_count + usize::from(!is_satisfied(exact)));
        }
    }
    assert!(violation_count > case_count / 10 && violation_count < case_count * 9 / 10);
}

#[test]
fn seed_reproduces_violation_with_other_threads_and_memory() {
    let climb = "
        byte level;
        active proctype climb() {
            do :: level < 60 -> level++ :: level < 60 -> level = level / 2 :: level == 60 -> break od;
            assert(noise[0] + noise[1] + noise[2] + noise[3] + noise[4] + noise[5] < 0);
            do :: skip od
        }";
    let formulas = ["[] <> (level < 60)".into(), "[] (level < 50)".into()];
    let model = load_promela(&format!("{LARGE_MODEL}{climb}"), &formulas, &[]);
    let formulas = model.supplied_formulas.iter().cloned().map(Property::Formula);
    let properties: Vec<Property> = formulas.chain([Property::Assertions]).collect();
    for property in properties.chunks(1) {
        let first = &check_properties(&model, property, &create_swarm_settings(5, 3))[0];
        assert_eq!(
            format_counterexample(first),
            format_counterexample(
                &check_properties(&model, property, &create_swarm_settings(5, 1))[0]
            )
        );
        let seed = get_swarm_report(first).seed;
        for threads in [1, 4] {
            let settings = VerifyOptions {
                memory_limit: Some(6 << 30),
                ..create_swarm_settings(seed, threads)
            };
            let repeated = &check_properties(&model, property, &settings)[0];
            assert_eq!(
                (get_swarm_report(repeated).seed, format_counterexample(repeated)),
                (seed, format_counterexample(first))
            );
        }
        assert!(
            get_counterexample(first).unwrap().get_length() < 200,
            "{}",
            get_counterexample(first).unwrap().get_length()
        );
    }
}

#[test]
fn violation_at_depth_60000_is_found() {
    let text = "int n; active proctype p() { do :: d_step { n < 60000 -> n++ } :: n == 60000 -> assert(false) od }";
    let outcome = &check_properties(
        &load_promela(text, &[], &[]),
        &[Property::Safety],
        &create_swarm_settings(1, 2),
    )[0];
    assert!(get_counterexample(outcome).unwrap().get_length() > 60_000);
}

#[test]
fn violation_after_dynamic_process_creation_is_found() {
    let text = "byte n; proctype q() { n++; end: false }
        init { do :: n < 40 && _nr_pr == n + 1 -> run q() :: n == 40 -> assert(false) od }";
    let model = load_promela(text, &[], &[]);
    let outcome =
        &check_properties(&model, &[Property::Assertions], &create_swarm_settings(1, 2))[0];
    let last = get_counterexample(outcome).unwrap().compute_last_state(&Interpreter::new(&model));
    assert_eq!(last.unwrap().processes.len(), 41);
}

#[test]
fn swarm_without_time_limit_terminates_and_schedules_every_property() {
    let text = format!("{LARGE_MODEL}\nltl settles {{ <> [] (noise[0] != 3) }}");
    let (status, report) =
        run_swarm_json(&text, &["--memory", "32M", "--threads", "1", "--no-reduce"]);
    let [safety, settles] = [0, 1].map(|index| &report["results"][index]);
    assert_eq!((status, &settles["verdict"]), (1, &"violated".into()));
    assert_eq!(safety["verdict"], "incomplete");
    assert!(safety["states"].as_u64() > Some(100_000) && safety["coverage"].is_null());
    assert_eq!(safety["swarm"]["states_are_estimated"], true);
}

#[test]
fn partial_search_reports_no_coverage_percentage() {
    let (_, report) = run_swarm_command(LARGE_MODEL, &["--time", "200ms", "--no-reduce"]);
    assert!(report.contains("an unknown fraction") && !report.contains('%'), "{report}");
}

#[test]
fn time_limit_stops_swarm() {
    let settings =
        VerifyOptions { timeout: Some(Duration::from_millis(100)), ..create_swarm_settings(1, 2) };
    let outcomes =
        check_properties(&load_promela(LARGE_MODEL, &[], &[]), &[Property::Safety], &settings);
    assert!(matches!(outcomes[0].verdict, PropertyVerdict::Incomplete(Stop::Time)));
}

#[test]
fn exhaustive_swarm_is_incomplete_and_has_no_notes() {
    let text = "byte x; active proctype p() { do :: x = (x + 1) % 9 :: x > 9 -> x = 0 od }
        ltl vacuous { [] (x > 9 -> <> (x == 1)) }";
    let (status, report) = run_swarm_json(text, &["--seed", "7", "--no-reduce"]);
    assert_eq!((status, &report["unreached"]), (3, &Value::Null));
    for result in report["results"].as_array().unwrap() {
        assert_eq!(result["verdict"], "incomplete");
        assert_eq!((result["seed"].as_u64(), result["coverage"].as_f64()), (Some(7), Some(1.0)));
        assert_eq!((&result["states"], &result["notes"]), (&9.into(), &Value::Array(Vec::new())));
    }
    let (_, report) = run_swarm_command(text, &["--seed", "7"]);
    assert!(report.contains("seed 7") && report.contains("coverage") && !report.contains("holds"));
    for (formula, status, verdict) in
        [("<> (x == 20)", 3, "incomplete"), ("<> (x == 8)", 0, "found")]
    {
        let (exit, report) = run_swarm_json(text, &["--witness", formula]);
        assert_eq!((exit, report["results"][0]["verdict"].as_str()), (status, Some(verdict)));
    }
}

#[test]
fn every_search_kind_produces_replayable_counterexamples() {
    let formulas = ["<> [] (noise[0] != 9)".into(), "[] (noise[0] + noise[1] < 30)".into()];
    let text = "byte noise[2];
        active [2] proctype stir() { do :: noise[_pid] < 20 -> noise[_pid]++ :: noise[_pid] = 0 od }";
    let model = load_promela(text, &formulas, &[]);
    let properties = Vec::from_iter(model.supplied_formulas.iter().cloned().map(Property::Formula));
    for seed in get_seed_range(24) {
        let settings = VerifyOptions { is_fair: seed % 2 == 0, ..create_swarm_settings(seed, 1) };
        for outcome in check_properties(&model, &properties, &settings) {
            assert!(
                get_counterexample(&outcome)
                    .is_some_and(|counterexample| counterexample.get_length() <= 60),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn seeded_bugs_are_found() {
    let models = [
        include_str!("../../benches/models/window.pml"),
        include_str!("../../benches/models/stacks.pml"),
        include_str!("../../benches/models/lift.pml"),
    ];
    for model in models.map(|text| load_promela(text, &[], &[])) {
        let property = Vec::from_iter(Property::list_default_properties(&model).pop());
        assert!(
            get_counterexample(
                &check_properties(&model, &property, &create_swarm_settings(1, 2))[0]
            )
            .is_some()
        );
    }
}

#[test]
fn counterexample_larger_than_memory_limit_is_reported() {
    let text = "int n; byte wide[4000];
        active proctype p() { do :: d_step { n < 9000 -> n++ } :: n == 9000 -> assert(wide[7]) od }";
    let (status, report) =
        run_swarm_command(text, &["--memory", "64M", "--seed", "1", "--no-reduce"]);
    assert!(status == 1 && report.contains("n = 9000"), "{report}");
}
