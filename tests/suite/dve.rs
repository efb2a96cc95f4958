//! Tests the DVE front end on small models whose state counts are derived from the language
//! definition.

use std::path::Path;

use lariat::frontend::{self, FrontendOptions, ModelLanguage, STACK_SIZE_BYTES};
use lariat::ir::IrModel;
use lariat::ir::interpreter::Interpreter;
use lariat::ltl::{Formula, LtlBinaryOperator, LtlUnaryOperator};

use crate::reference::{self, ReferenceStateSpace};

/// Returns the IR of `text`, or its rendered diagnostics.
fn load_text(text: &str, options: &FrontendOptions) -> Result<IrModel, String> {
    let loaded =
        frontend::load_model(ModelLanguage::Dve, Path::new("model.dve"), text.as_bytes(), options);
    let render = || {
        loaded
            .diagnostics
            .iter()
            .map(|diagnostic| diagnostic.render_with_excerpt(&loaded.sources))
            .collect()
    };
    loaded.model.ok_or_else(render)
}

fn load_system(declarations: &str) -> IrModel {
    load_text(&format!("{declarations} system async;"), &FrontendOptions::default())
        .unwrap_or_else(|error| panic!("{error}"))
}

fn explore_system(declarations: &str) -> ReferenceStateSpace {
    reference::explore_state_space(&load_system(declarations), 1000).expect("a small model")
}

/// Returns the state count and the transition count of the system with `declarations`.
fn count_states_and_transitions(declarations: &str) -> (usize, usize) {
    let space = explore_system(declarations);
    assert!(!space.has_run_time_error && !space.assertion_failed);
    (space.states.len(), space.steps.iter().map(Vec::len).sum())
}

/// Returns the values of `expressions` in the last state that the search finds.
fn evaluate_in_last_state(declarations: &str, expressions: &[&str]) -> Vec<i32> {
    let propositions = expressions.iter().map(|&text| text.into()).collect();
    let options = FrontendOptions { propositions, ..FrontendOptions::default() };
    let model = load_text(&format!("{declarations} system async;"), &options)
        .unwrap_or_else(|error| panic!("{error}"));
    let last = reference::explore_state_space(&model, 1000).unwrap().states.pop().unwrap();
    let interpreter = Interpreter::new(&model);
    model
        .supplied_propositions
        .iter()
        .map(|proposition| interpreter.evaluate_global_expr(&last, &proposition.expr).unwrap())
        .collect()
}

/// Returns a process `name` with one transition from `a` to `b`, whose clauses are `body`.
fn format_one_step_process(name: &str, body: &str) -> String {
    format!("process {name} {{ state a, b; init a; trans a -> b {{ {body} }}; }}\n")
}

#[track_caller]
fn assert_error(text: &str, phrases: &[&str]) {
    let report = load_text(text, &FrontendOptions::default()).expect_err("it should be refused");
    assert!(phrases.iter().all(|phrase| report.contains(phrase)), "{report:.2000}");
}

#[test]
fn values_wrap_and_effects_run_in_order() {
    let model = format!(
        "byte x = 255, y; int z = 32767; {}",
        format_one_step_process("P", "effect x = x + 2, y = x, z = z + 1;")
    );
    assert_eq!(
        evaluate_in_last_state(&model, &["x", "y", "z", "P.a", "P.b"]),
        [1, 1, -32768, 0, 1]
    );
}

#[test]
fn precedence_is_that_of_c_with_imply_lowest() {
    let expressions =
        ["1 or 0 and 0", "1 or 1 imply 0", "not 0 + 1", "1--1", "6 | 1 & 2", "1 << 1 + 1", "~true"];
    assert_eq!(
        evaluate_in_last_state(&format_one_step_process("P", ""), &expressions),
        [1, 0, 2, 2, 6, 4, -2]
    );
}

#[test]
fn arrays_and_constants_are_initialised_and_truncated() {
    let model = format!(
        "const byte N = 258, T[3] = {{7, 8}}; byte a[N] = {{4, 5, 6}}, b[T[0]] = {{a[1]}}, i = 1; {}",
        format_one_step_process("P", "effect a = T[i];")
    );
    assert_eq!(
        evaluate_in_last_state(&model, &["N", "a[0]", "a[1]", "b", "b[6]", "T[2]"]),
        [2, 8, 5, 5, 0, 0]
    );
    assert!(
        explore_system(&format!(
            "const byte T[1] = {{1}}; {}",
            format_one_step_process("P", "guard T[1];")
        ))
        .has_run_time_error
    );
}

#[test]
fn rendezvous_transfers_then_runs_receiver_then_sender() {
    let (sender, receiver) = (
        format_one_step_process("S", "sync c!x + 300; effect x = x * 2;"),
        format_one_step_process("R", "sync c?y; effect x = x + 1;"),
    );
    let model = |channel| format!("int x = 1, y; channel {channel}; {sender} {receiver}");
    assert_eq!(evaluate_in_last_state(&model("c"), &["x", "y"]), [4, 301]);
    assert_eq!(evaluate_in_last_state(&model("{byte} c[0]"), &["y"]), [45]);
    assert_eq!(
        count_states_and_transitions(&(model("c") + &format_one_step_process("Q", "sync c?y;"))),
        (3, 2)
    );
}

#[test]
fn buffered_channel_is_bounded_queue() {
    let model = "channel {byte, int} c[2];
        process S { byte n; state s; init s; trans s -> s { guard n < 3; sync c!{n, -n}; effect n = n + 1; }; }
        process R { byte a; int b; state r; init r; trans r -> r { sync c?{a, b}; }; }";
    assert_eq!(count_states_and_transitions(model), (9, 10));
    assert_eq!(evaluate_in_last_state(model, &["R->a", "R->b"]), [2, -2]);
}

#[test]
fn process_forward_reference_resolves() {
    let later =
        "process Q { byte v[2]; state a, b; init a; trans a -> b { effect v[1] = 3; }, -> b {}; }";
    assert_eq!(
        count_states_and_transitions(
            &(format_one_step_process("P", "guard Q.b && Q->v[1] == 3;") + later)
        ),
        (4, 3)
    );
}

#[test]
fn committed_processes_have_priority() {
    let committed = |name, start, body| {
        format!(
            "process {name} {{ state a, b, c; init {start}; commit b; trans a -> b {{}}, b -> c {{ {body} }}; }}"
        )
    };
    assert_eq!(
        count_states_and_transitions(
            &(committed("P", "a", "") + &format_one_step_process("Q", ""))
        ),
        (6, 6)
    );
    let sender = format!("channel k; {}", committed("P", "b", "sync k!;"));
    assert_eq!(
        count_states_and_transitions(&(sender.clone() + &format_one_step_process("Q", "sync k?;"))),
        (1, 0)
    );
    assert_eq!(
        count_states_and_transitions(
            &(sender + &committed("Q", "b", "sync k?;") + &format_one_step_process("R", ""))
        ),
        (3, 2)
    );
}

#[test]
fn assertion_is_checked_in_every_state_and_changes_no_count() {
    let explore_with_assertion = |assertion| {
        let observer_process =
            format!("process P {{ byte v = 1; state s, t; init s; assert {assertion}; }}");
        explore_system(&format!(
            "byte x; {observer_process} {}",
            format_one_step_process("Q", "effect x = 1;")
        ))
    };
    for (assertion, fails) in
        [("s: x == v", true), ("s: x < v", true), ("s: x <= v, t: false", false)]
    {
        let space = explore_with_assertion(assertion);
        assert_eq!(
            (space.assertion_failed, space.has_deadlock, space.states.len()),
            (fails, true, 2)
        );
    }
}

#[test]
fn property_process_is_claim_and_takes_no_pid() {
    let property_process =
        "process W { state q, r; init q; accept r; trans q -> r { guard P.b; }; }";
    let options =
        FrontendOptions { propositions: vec!["P.a".into()], ..FrontendOptions::default() };
    let model = load_text(
        &format!(
            "{property_process} {} system async property W;",
            format_one_step_process("P", "")
        ),
        &options,
    )
    .unwrap();
    let claim = &model[model.claims[0]];
    let marks: Vec<_> =
        claim.locations.iter().map(|location| (location.accept, location.valid_end)).collect();
    assert_eq!(marks, [(false, false), (true, false)]);
    let interpreter = Interpreter::new(&model);
    let initial = interpreter.create_first_initial_state().unwrap();
    assert_eq!(initial.processes.len(), 1);
    assert_eq!(
        interpreter.evaluate_global_expr(&initial, &model.supplied_propositions[0].expr),
        Ok(1)
    );
}

#[test]
fn formulas_distinguish_implication_from_remote_variable() {
    let text = "byte G; process P { byte v; state a; init a; } system async;";
    let options = FrontendOptions {
        formulas: vec!["[] (G -> P->v == 1 and not P.a)".into()],
        ..FrontendOptions::default()
    };
    let supplied = load_text(text, &options).unwrap().supplied_formulas.remove(0);
    let texts: Vec<_> = supplied.propositions.iter().map(|proposition| &proposition.text).collect();
    assert_eq!(texts, ["G", "P->v == 1", "P.a"]);
    let conjunction = Formula::new_binary(
        LtlBinaryOperator::And,
        Formula::Atom(1),
        Formula::new_unary(LtlUnaryOperator::Not, Formula::Atom(2)),
    );
    let implication =
        Formula::new_binary(LtlBinaryOperator::Implies, Formula::Atom(0), conjunction);
    assert_eq!(supplied.formula, Formula::new_unary(LtlUnaryOperator::Always, implication));
}

#[test]
fn one_run_reports_several_errors_with_suggestions() {
    let text = "byte count; channel c;
        process P { state idle, busy; init idle; trans
            idle -> bussy {},
            busy -> idle { guard cuont > 0; },
            idle -> idle { sync c!1; },
            idle -> idle { gaurd 1; }; }
        process Q { state s; init s; trans s -> s { sync c?; }; }
        system async;";
    let phrases =
        ["model.dve:3:21", "mean `busy`", "mean `count`", "mean `guard`", "has 1 field, not 0"];
    assert_error(text, &phrases);
    assert_eq!(
        load_text(text, &FrontendOptions::default()).unwrap_err().matches("error").count(),
        4
    );
}

#[test]
fn invalid_and_unsupported_models_are_rejected() {
    let process = format_one_step_process("P", "");
    for (before, after, phrase) in [
        ("byte x, x;", "async", "declared twice"),
        ("byte a[2000000000];", "async", "at most"),
        ("byte a[0];", "async", "at least 1"),
        ("channel c[2];", "async", "needs types"),
        ("byte x; const byte N = x;", "async", "must be a constant"),
        ("#define N 2\n", "async", "no preprocessor"),
        ("", "sync", "synchronous"),
        ("", "async property P", "from 1 to 255"),
        (
            &format!("const byte N = 1; {}", format_one_step_process("Q", "effect N = 2;")),
            "async",
            "cannot be assigned",
        ),
        (
            &format!("byte x; {}", format_one_step_process("W", "effect x = 1;")),
            "async property W",
            "only its own",
        ),
        (&format_one_step_process("W", "guard W.a;"), "async property W", "cannot be observed"),
    ] {
        assert_error(&format!("{before} {process} system {after};"), &[phrase]);
    }
    assert_error(&process, &["expected `system async;`"]);
}

#[test]
fn nesting_is_bounded() {
    let check = || {
        for guard in ["(".repeat(20_000), "x + ".repeat(20_000), "not ".repeat(20_000)] {
            assert_error(
                &format!(
                    "byte x; {} system async;",
                    format_one_step_process("P", &format!("guard {guard} x;"))
                ),
                &["nest over"],
            );
        }
    };
    std::thread::Builder::new().stack_size(STACK_SIZE_BYTES).spawn(check).unwrap().join().unwrap();
}

#[test]
fn diagnostic_omits_oversized_source_line() {
    let text = format!("byte count; {:5000} byte other = cuont;", "");
    assert_error(&text, &["model.dve:1:5027", "did you mean `count`"]);
    assert!(load_text(&text, &FrontendOptions::default()).unwrap_err().len() < 500);
}
