//! Loops within one step: their classification under each setting, and their memory use.

use lariat::codegen::{CompileOptions, CompiledModel};
use lariat::ir::VariableId;
use lariat::ir::interpreter::{Fault, Interpreter, StepOutcome};
use lariat::property::Property;
use lariat::trace::ViolationCause;
use lariat::verify::{PropertyVerdict, VerifyOptions};

use crate::support::{
    TestDirectory, check_properties, create_settings, is_satisfied, load_promela,
};

/// Asserts that `property` of the model `text` has the `expected` cause of violation, or holds if
/// that is `None`, with and without reduction and fairness.
fn assert_violation_cause(text: &str, property: Property, expected: Option<ViolationCause>) {
    let (model, properties) = (load_promela(text, &[], &[]), [property]);
    for (reduce, fair) in [(false, false), (true, false), (true, true)] {
        let outcome = check_properties(
            &model,
            &properties,
            &VerifyOptions { uses_reduction: reduce, is_fair: fair, ..create_settings(1) },
        )
        .remove(0);
        match &outcome.verdict {
            PropertyVerdict::Violated(run) => {
                assert_eq!(Some(&run.cause), expected.as_ref(), "{text}")
            }
            _ => assert!(is_satisfied(&outcome) && expected.is_none(), "reduce: {reduce}\n{text}"),
        }
    }
}

#[test]
fn loop_without_exit_is_error_in_every_context() {
    let models = [
        // Only one of two interleavings enters the loop.
        "bit g; active proctype p() { d_step { do :: g :: else -> break od } }
         active proctype q() { g = 1; g = 0 }",
        // The loop is local to its process, and another process never stops.
        "bit x; active proctype p() {
             byte i; if :: i = 1 :: i = 2 fi; atomic { skip; do :: i == 2 :: i == 1 -> break od } }
         active proctype q() { do :: x = 0 od }",
        // The receiver of a rendezvous loops.
        "chan c = [0] of { byte }; active proctype p() { c!1 }
         active proctype q() { byte v; atomic { c?v; do :: v == 1 :: else -> break od } }",
        // Only one instance of a process type loops.
        "proctype w(byte k) { atomic { skip; do :: k == 2 :: else -> break od } }
         init { run w(1); run w(2) }",
        // The escape is never enabled.
        "byte y; active proctype p() { atomic { skip; { do :: y = (y + 1) % 3 od } unless { y == 7 } } }",
        // The loop branches, and the only exit precedes it.
        "byte y; active proctype p() { atomic { skip; do
             :: y == 0 -> break :: y < 2 -> y++ :: y == 1 -> y = 3 :: y > 1 -> y = 1 od } }",
        "chan c = [1] of { byte }; active proctype p() { atomic { skip; d_step { do :: c!1; c?_ od } } }",
    ];
    for text in models {
        let expected = ViolationCause::RunTimeError(Fault::EndlessStep);
        assert_violation_cause(text, Property::Assertions, Some(expected));
    }
}

#[test]
fn blocking_counts_as_exit_of_loop() {
    let text =
        "byte y; active proctype p() { atomic { skip; do :: y < 3 -> y++ :: y == 1 -> y = 0 od } }";
    assert_violation_cause(text, Property::Assertions, None);
}

#[test]
fn accept_label_counts_only_on_cycle_within_step() {
    let cases = [
        ("do :: y = 1; y = 0 :: y = 2; accept: y = 1; y = 0 :: break od", false),
        ("do :: y = 1; do :: y < 200 -> accept: y++ :: else -> break od :: break od", false),
        ("do :: y < 3 -> accept: y++ :: y = y :: break od", true),
    ];
    for (body, expected) in cases {
        let text = format!("byte y; active proctype p() {{ atomic {{ skip; {body} }} }}");
        for reduce in [false, true] {
            let settings = VerifyOptions { uses_reduction: reduce, ..create_settings(1) };
            let outcomes =
                check_properties(&load_promela(&text, &[], &[]), &[Property::Accept], &settings);
            assert_eq!(is_satisfied(&outcomes[0]), expected, "reduce: {reduce}\n{text}");
        }
    }
}

#[test]
fn accept_label_inside_d_step_emits_warning() {
    for body in [
        "do :: d_step { y = 1; accept: y = 0 } od",
        "do :: d_step { accept: y = 1; y = 0 } od",
        "atomic { skip; do :: d_step { y = 1; accept: y = 0 } :: break od }",
    ] {
        let text = format!("byte y; active proctype p() {{ {body} }}");
        let other = "active proctype q() { y == 9; accept: skip }";
        let directory =
            TestDirectory::with_files(&[("a.pml", &text), ("b.pml", &format!("{text} {other}"))]);
        let phrases = ["this label has no effect"];
        directory.assert_output("check a.pml --property accept", 2, &phrases);
        directory.assert_output("check b.pml --property accept --deny-warnings", 1, &phrases);
    }
}

/// Each exit has a different list of choices, so storing all of them takes quadratic memory.
#[test]
fn filtered_search_of_branching_loop_keeps_only_selected_step() {
    let text = "int i; chan c = [1] of { byte }; active proctype p() { atomic { c!7; do
        :: break :: i < 1500 -> i++; if :: c?_; c!7 :: skip fi od } }";
    let model = load_promela(text, &[], &[]);
    let interpreter = Interpreter::new(&model);
    let state = interpreter.create_first_initial_state().unwrap();
    let steps = interpreter.list_steps(&state);
    let expected = steps.last().unwrap();
    let filtered =
        interpreter.list_filtered_steps(&state, &|step| step.outcome == expected.outcome);
    assert!(steps.len() > 1500);
    assert_eq!(filtered.len(), 2);
    assert_eq!(
        (&filtered[1].outcome, &filtered[1].choices),
        (&expected.outcome, &expected.choices)
    );
}

/// The large array makes both implementations store only a few states of the inner loop.
#[test]
fn long_deterministic_loops_are_classified_from_sparse_states() {
    for (exit, accept_label) in [("", ""), (":: break", ""), (":: break", "accept:")] {
        let text = format!(
            "bit parity; byte i; int a[8000]; active proctype p() {{ atomic {{ parity = 1;
                 do :: a[0] < 9 -> i = 0; a[0] = 8; a[1] = 70000;
                       do :: i < 70 -> {accept_label} i++ :: else -> break od
                 {exit} od }} }}"
        );
        let mut model = load_promela(&text, &[], &[]);
        let parity = model.variables.iter().position(|variable| variable.name == "parity");
        model.accept_parity = parity.map(VariableId);
        let compiled = CompiledModel::new(&model, &[], CompileOptions::default()).unwrap();
        assert!(compiled.sample_states(1).compare_with_interpreter(&model, &[]).is_ok(), "{text}");
    }
}

#[test]
fn endless_step_test_runs_at_each_doubling_of_depth() {
    let text = "int n; bit flag; init { atomic { do :: flag -> break :: else -> n++ od } }";
    let model = load_promela(text, &[], &[]);
    let interpreter =
        Interpreter::new(&model).with_endless_step_test(|_, _, _, limit| limit > 5000);
    let steps = interpreter.list_steps(&interpreter.create_first_initial_state().unwrap());
    let results: Vec<_> = steps.iter().map(|step| (&step.outcome, step.move_count)).collect();
    assert_eq!(results, [(&StepOutcome::Fault(Fault::EndlessStep), 1 << 17)]);
}

/// Storing each deferred state would take 800 MB.
#[test]
fn long_d_step_is_explored_within_memory_limit() {
    let text = "int i; byte a[200000]; active proctype p() {
        d_step { do :: i < 16000000 -> a[i % 200000]++; i++ :: else -> break od } }";
    let directory = TestDirectory::with_files(&[("m.pml", text)]);
    directory.run_lariat("explore m.pml --threads 1 --memory 200M", 0);
}

/// Storing each intermediate state in the interpreter would take over 1 GB.
#[test]
#[cfg(target_os = "linux")]
fn long_endless_d_step_is_replayed_within_the_address_space_limit() {
    let text = "short i; int a[100000]; active proctype p() {
        d_step { do :: i < 700 -> i = (i + 1) % 700 :: else -> break od } }";
    let directory = TestDirectory::with_files(&[("m.pml", text)]);
    let output = std::process::Command::new("sh")
        .args(["-c", "ulimit -v 1000000; exec \"$0\" check \"$1\" --threads 1"])
        .arg(env!("CARGO_BIN_EXE_lariat"))
        .arg(directory.get_path("m.pml"))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.code() == Some(1) && report.contains("can never end"), "{output:?}");
}
