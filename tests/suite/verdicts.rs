//! Verdicts that must not be a silent pass: steps that never end, run-time errors outside the
//! product, and properties that check nothing.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use lariat::codegen::{CompileOptions, CompiledModel};
use lariat::ir::interpreter::Fault;
use lariat::ir::{IrModel, VariableId};
use lariat::property::{Property, VerdictNote};
use lariat::trace::ViolationCause;
use lariat::verify::{self, PropertyOutcome, PropertyVerdict, VerifyOptions};
use lariat::{Checker, ModelFile};

use crate::generate::generate_model;
use crate::reference;
use crate::support::{
    check_properties, create_settings, get_seed_range, is_satisfied, load_promela, run_lariat,
};

const ENDLESS_STEP_MESSAGE: &str = "can never end";
const ERROR_AFTER_GOAL: &str = "byte a[2], i = 2; bit done;
    active proctype p() { done = 1; skip; skip; a[i] = 1 }
    ltl goal { <> done }";

/// Runs each command on `text`, saved as `m.pml`, and asserts its exit status and that its output
/// contains the given text.
fn assert_commands(text: &str, commands: &[(&str, i32, &str)]) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("m.pml"), text).unwrap();
    for &(arguments, expected_status, expected_text) in commands {
        let (status, output) = run_lariat(directory.path(), arguments);
        assert!(
            status == expected_status && output.contains(expected_text),
            "{arguments}: exit {status}, expected {expected_status} and `{expected_text}`\n{output}\n{text}"
        );
    }
}

fn get_fault(outcome: &PropertyOutcome) -> Option<&Fault> {
    let PropertyVerdict::Violated(counterexample) = &outcome.verdict else { return None };
    if let ViolationCause::RunTimeError(fault) = &counterexample.cause { Some(fault) } else { None }
}

/// Returns the four combinations of reduction and fairness.
fn list_settings() -> [VerifyOptions; 4] {
    [(false, false), (false, true), (true, false), (true, true)].map(|(reduce, fair)| {
        VerifyOptions { uses_reduction: reduce, is_fair: fair, ..create_settings(1) }
    })
}

#[test]
fn non_terminating_step_is_run_time_error_in_every_command() {
    let bodies = [
        "atomic { x = 1; do :: x = 1 od }",
        "d_step { x = 1; do :: x == 1 -> n++ :: else -> break od }",
        "atomic { x = 1; do :: wide++ od }",
        "atomic { x = 1; do :: x == 1 -> unread++ :: x == 0 -> break od }",
        "n = 1; n = 2; atomic { x = 1; do :: n < 9 -> n++ :: n == 9 -> n = 2 :: n == 0 -> break od }",
    ];
    for body in bodies {
        let text = format!(
            "bit x; byte n; int wide, unread; active proctype p() {{ {body} }}
             ltl f {{ [] (x == 0 && wide == 0) }}"
        );
        assert_commands(
            &text,
            &[
                ("check m.pml --property ltl:f --trail t", 1, ENDLESS_STEP_MESSAGE),
                ("replay m.pml t", 1, ENDLESS_STEP_MESSAGE),
                ("check m.pml --ltl '<> [] (x == 0)' --fair", 1, ENDLESS_STEP_MESSAGE),
                ("check m.pml --property deadlock --swarm --memory 200M", 1, ENDLESS_STEP_MESSAGE),
                ("simulate m.pml --seed 1 --trail s", 1, ENDLESS_STEP_MESSAGE),
                ("replay m.pml s", 1, ENDLESS_STEP_MESSAGE),
                ("simulate m.pml --seed 1 --steps 100000", 1, ENDLESS_STEP_MESSAGE),
            ],
        );
    }
}

#[test]
fn one_branch_without_exit_is_run_time_error() {
    let branch = "byte n; active proctype p() {
        atomic { do :: n == 0 -> break :: n == 0 -> n = 1 :: n > 0 -> n = 3 - n od } }";
    let rendezvous_loop = "chan c = [0] of { bit }; chan d = [0] of { bit };
        active proctype p() { c!0; do :: atomic { d?0; c!0 } od }
        active proctype q() { do :: atomic { c?0; d!0 } od }";
    for text in [branch, rendezvous_loop] {
        for settings in list_settings() {
            let outcomes =
                check_properties(&load_promela(text, &[], &[]), &[Property::Deadlock], &settings);
            assert_eq!(get_fault(&outcomes[0]), Some(&Fault::EndlessStep), "{text}");
        }
    }
}

#[test]
fn loop_with_exit_emits_note_and_applies_accept_label() {
    let on_loop =
        "bit x; active proctype p() { atomic { x = 1; accept: do :: x = 1 - x :: break od } }";
    assert_commands(
        on_loop,
        &[
            ("check m.pml --property safety", 0, "may not end"),
            ("check m.pml --property accept --trail t", 1, "loops forever"),
            ("replay m.pml t", 1, "loops forever"),
            ("check m.pml --property accept --no-reduce --fair", 1, "may not end"),
        ],
    );
    let on_one_option = "byte x; active proctype p() {
        atomic { x = 1; do :: x == 1 -> skip :: x == 1 -> x = 2; accept: x = 1 :: break od } }";
    assert_commands(on_one_option, &[("check m.pml --property accept", 1, "loops forever")]);
    let before_loop = "bit x; active proctype p() { atomic { x = 1; accept: x = 0; do :: x = 1 - x :: break od } }";
    assert_commands(before_loop, &[("check m.pml --property accept", 0, "may not end")]);
}

/// Returns a model, drawn from `seed`, of two processes whose atomic sequences are random graphs
/// over a counter.
fn generate_looping_model(seed: u64) -> String {
    const LOCATION_COUNT: usize = 4;
    let mut random = Rng::with_seed(seed);
    let mut text = "bit done; byte n, a[2]; chan c = [0] of { bit };\n".to_string();
    for name in ["p", "q"] {
        text += &format!("active proctype {name}() {{ done = 1; end: atomic {{ skip;\n");
        let accepting = random.usize(..LOCATION_COUNT);
        for location in 0..LOCATION_COUNT {
            let label = if location == accepting { "accept: " } else { "" };
            text += &format!("{label}L{location}: if");
            for _ in 0..random.usize(1..3) {
                let statements = [
                    "skip",
                    "skip",
                    "n = (n + 1) % 3",
                    "n = 0",
                    "n != 1",
                    "n < 2",
                    "c!0",
                    "c?0",
                    "a[n] = 0",
                    "done = 0",
                ];
                let statement = random.choice(statements).unwrap();
                let target = random.usize(..LOCATION_COUNT + 2).min(LOCATION_COUNT);
                text += &format!(" :: {statement}; goto L{target}");
            }
            text += " fi;\n";
        }
        text += &format!("L{LOCATION_COUNT}: skip }} }}\n");
    }
    text
}

#[test]
fn compiled_loop_classification_matches_interpreter() {
    for seed in get_seed_range(60) {
        let text = generate_looping_model(seed);
        let mut model = load_promela(&text, &[], &[]);
        let parity = model.variables.iter().position(|variable| variable.name == "done");
        model.accept_parity = parity.map(VariableId).filter(|_| seed % 3 != 0);
        let compiled = CompiledModel::new(&model, &[], CompileOptions::default()).unwrap();
        if let Err(difference) = compiled.sample_states(60).compare_with_interpreter(&model, &[]) {
            panic!("seed {seed}: {difference}\n{text}");
        }
    }
}

fn list_properties(model: &IrModel) -> Vec<Property> {
    let formulas = model.supplied_formulas.iter().cloned();
    let witnesses = formulas.clone().map(Property::create_witness);
    Property::list_selectable_properties(model)
        .into_iter()
        .chain(formulas.map(Property::Formula))
        .chain(witnesses)
        .collect()
}

#[test]
fn verdicts_agree_with_and_without_reduction_on_models_with_run_time_errors() {
    let formulas = ["<> done".to_string(), "n == 0 U done".into(), "X done".into()];
    let (mut faulty_count, mut error_free_count) = (0, 0);
    for seed in get_seed_range(12) {
        let text = generate_looping_model(seed) + "never { do :: !done od }";
        let model = load_promela(&text, &formulas, &[]);
        let has_error = reference::explore_state_space(&model, 100_000).unwrap().has_run_time_error;
        *(if has_error { &mut faulty_count } else { &mut error_free_count }) += 1;
        // Each property is checked alone, so that no other search can find the error.
        for property in list_properties(&model) {
            let [full, reduced] = [false, true].map(|reduce| {
                let settings = VerifyOptions {
                    uses_reduction: reduce,
                    is_fair: seed % 3 == 1,
                    ..create_settings(1)
                };
                let outcome =
                    check_properties(&model, std::slice::from_ref(&property), &settings).remove(0);
                (is_satisfied(&outcome), outcome.verdict.get_witness_answer(&property))
            });
            let context = format!("seed {seed}, {}\n{text}", property.get_name());
            assert_eq!(full, reduced, "{context}");
            assert!(!has_error || full == (false, None), "{context}");
        }
    }
    assert!(faulty_count > 2 && error_free_count > 2, "{faulty_count}, {error_free_count}");
}

#[test]
fn formula_with_empty_product_holds_exactly_if_no_error_is_reachable() {
    let mut compared_count = 0;
    for seed in get_seed_range(40) {
        let text = generate_model(seed).text;
        let model = load_promela(&text, &["<> true".into()], &[]);
        let Some(space) = reference::explore_state_space(&model, 500) else { continue };
        let properties = [Property::Formula(model.supplied_formulas[0].clone())];
        let outcomes = check_properties(
            &model,
            &properties,
            &VerifyOptions { uses_reduction: seed % 2 == 0, ..create_settings(1) },
        );
        assert_eq!(is_satisfied(&outcomes[0]), !space.has_run_time_error, "seed {seed}\n{text}");
        compared_count += 1;
    }
    assert!(compared_count > 10);
}

#[test]
fn explore_reports_run_time_error_after_failed_assertion() {
    let text = "byte a[2], i = 2; active proctype p() { assert(false); a[i] = 1 }";
    assert_commands(text, &[("explore m.pml", 1, "index 2")]);
}

#[test]
fn error_outside_product_violates_every_kind_of_property() {
    let automaton = "HOA: v1 States: 1 Start: 0 AP: 1 \"done\" Acceptance: 1 Inf(0)
        --BODY-- State: 0 {0} [!0] 0 --END--";
    let directory = tempfile::tempdir().unwrap();
    let text = format!("{ERROR_AFTER_GOAL} never {{ do :: !done od }}");
    std::fs::write(directory.path().join("m.pml"), &text).unwrap();
    std::fs::write(directory.path().join("a.hoa"), automaton).unwrap();
    let property_options = [
        "--property ltl:goal",
        "--property never",
        "--automaton a.hoa",
        "--witness '<> done'",
        "--witness '[] !done'",
    ];
    for property_option in property_options {
        for mode in ["--no-reduce", "--fair"] {
            for arguments in
                [&format!("check m.pml {property_option} {mode} --trail t"), "replay m.pml t"]
            {
                let (status, output) = run_lariat(directory.path(), arguments);
                assert!(
                    status == 1 && output.contains("index 2"),
                    "{property_option} {mode}\n{output}"
                );
            }
        }
    }
    let file = ModelFile::from_text("m.pml", text).unwrap();
    let report = Checker::of_file(&file).property("never").unwrap();
    assert!(report.counterexample().unwrap().cause.contains("index 2"));
}

#[test]
fn every_kind_of_error_outside_product_is_found() {
    let statements = [
        "c!1; c?a[i]",
        "c!a[i]",
        "z = 1 % z",
        "z = 255; z++; z = 1 / z",
        "printf(\"%d\", a[i])",
        "assert(a[i] == 0)",
        "unset!1",
        "z = len(unset)",
        "unset = c; unset!1, 2",
        "d_step { z = 1; z == 2 }",
        "atomic { z = 1; do :: z = 1 od }",
        "for (z : 0 .. 2) { a[z] = 1 }",
    ];
    for statement in statements {
        let text = format!(
            "bit done; byte a[2], i = 2, z; chan c = [1] of {{ byte }}; chan unset;
             active proctype p() {{ done = 1; skip; skip; {statement} }} ltl goal {{ <> done }}"
        );
        let model = load_promela(&text, &[], &[]);
        for settings in list_settings() {
            let outcomes =
                check_properties(&model, &[Property::Named(model.formulas[0].clone())], &settings);
            assert!(get_fault(&outcomes[0]).is_some(), "{statement}");
        }
    }
}

#[test]
fn swarm_witness_notes_that_errors_were_not_excluded() {
    let arguments = "check m.pml --witness 'X done' --swarm --seed 1 --memory 200M";
    assert_commands(ERROR_AFTER_GOAL, &[(arguments, 0, "run-time errors")]);
}

#[test]
fn error_search_runs_only_if_needed_and_must_finish() {
    // The counters make the model far too large to search, but the formula is decided after one step.
    let check_statement = |statement: &str| {
        let text = format!(
            "int m, n; byte a[2]; bit done; ltl goal {{ <> done }}
             active proctype p() {{ done = 1; do :: m >= 0 -> m++ :: n >= 0 -> n++; {statement} od }}"
        );
        let model = load_promela(&text, &[], &[]);
        let interrupt = Arc::new(AtomicBool::new(false));
        let settings =
            VerifyOptions { interrupt_flag: Some(interrupt.clone()), ..create_settings(1) };
        let mut interrupt_error_search = |name: &str, _| {
            interrupt.fetch_or(name == "run-time errors", Relaxed);
        };
        let properties = [Property::Named(model.formulas[0].clone())];
        let results =
            verify::verify_properties(&model, &properties, &settings, &mut interrupt_error_search);
        results.unwrap().outcomes.remove(0)
    };
    assert!(is_satisfied(&check_statement("a[done] = 1")));
    let outcome = check_statement("a[n - n] = 1");
    assert!(matches!(outcome.verdict, PropertyVerdict::Incomplete(_)));
    assert_eq!(outcome.notes, [VerdictNote::ErrorSearchIncomplete]);
}

#[test]
fn missing_accept_label_is_rejected_and_missing_progress_label_is_noted() {
    let text = "bit x; active proctype p() { acept: do :: x = 1 - x od }";
    assert_commands(
        text,
        &[
            ("check m.pml --property accept", 2, "no process has an `accept` label"),
            ("check m.pml --property progress", 1, "no `progress` label"),
        ],
    );
    let file = ModelFile::from_text("m.pml", text).unwrap();
    let error = Checker::of_file(&file).property("accept").unwrap_err();
    assert!(error.to_string().contains("`accept` label"), "{error}");
    let report = Checker::of_file(&file).property("progress").unwrap();
    assert!(report.notes.iter().any(|note| note.contains("no `progress` label")));
}

#[test]
fn library_checks_every_claim_under_name_never() {
    let text = "bit x; active proctype p() { x = 1 }
        never first { do :: x == 2 od } never second { do :: skip :: x == 1 -> break od }";
    let file = ModelFile::from_text("m.pml", text).unwrap();
    assert!(Checker::of_file(&file).property("never:first").unwrap().holds());
    assert!(Checker::of_file(&file).property("never").unwrap().counterexample().is_some());
}

#[test]
fn unsatisfied_premise_emits_vacuity_note() {
    let text = "bit sent, done, tick;
        active proctype link() { sent = 1; sent = 0; done = 1 }
        active proctype clock() { do :: tick = !tick od }";
    // Each formula, and whether it is vacuous without and with fairness.
    let cases = [
        ("([] <> (sent && tick) && <> done) -> [] done", [true, true]),
        ("[] ((done && <> sent) -> [] tick)", [true, true]),
        ("sent -> [] done", [true, true]),
        ("X (<> (sent && done) -> [] tick)", [true, true]),
        ("[] done || (([] <> (sent && done)) -> [] tick)", [true, true]),
        ("([] !done) -> [] <> tick", [false, true]),
        ("(<> [] done) -> <> sent", [false, false]),
    ];
    for (formula, expected) in cases {
        let model = load_promela(text, &[formula.into()], &[]);
        for settings in list_settings() {
            let properties = [Property::Formula(model.supplied_formulas[0].clone())];
            let outcome = check_properties(&model, &properties, &settings).remove(0);
            let is_vacuous = outcome.notes.iter().any(|remark| {
                matches!(remark, VerdictNote::UnsatisfiablePremise { .. }) && remark.is_vacuity()
            });
            assert!(is_satisfied(&outcome), "{formula}");
            assert_eq!(is_vacuous, expected[usize::from(settings.is_fair)], "{formula}");
        }
    }
    assert_commands(text, &[("check m.pml --ltl '([] !done) -> <> sent' --fair", 0, "vacuous")]);
}

#[test]
fn vacuity_notes_are_preserved_in_shared_invariant_search() {
    let text = "byte x, y; active proctype p() { do :: x = (x + 1) % 30; y = x od }";
    // Only the last premise is unreachable, and the earlier formulas exhaust the search's event
    // bits.
    let formulas: Vec<String> =
        (11..=30).map(|value| format!("[] (x == {value} -> y > 5)")).collect();
    let model = load_promela(text, &formulas, &[]);
    let properties: Vec<_> =
        model.supplied_formulas.iter().cloned().map(Property::Formula).collect();
    let outcomes = check_properties(&model, &properties, &create_settings(1));
    for (index, outcome) in outcomes.iter().enumerate() {
        let is_vacuous =
            outcome.notes.iter().any(|note| matches!(note, VerdictNote::UnreachablePremise(_)));
        assert!(is_satisfied(outcome) && is_vacuous == (index == 19), "{}", formulas[index]);
    }
}

#[test]
fn unprofitable_stubborn_sets_report_measured_ratio() {
    let text = "byte x; active [2] proctype p() { do :: x = (x + 1) % 4; assert(x < 4) od }";
    let reason = "omitted 0.0% of the steps, and the threshold is 8.3%";
    assert_commands(text, &[("check m.pml --json", 0, reason)]);
}
