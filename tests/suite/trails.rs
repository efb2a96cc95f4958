//! Counterexample length and formatting, trails, HTML pages and simulation.

use std::fs;
use std::io::Read;
use std::path::Path;

use fastrand::Rng;
use lariat::diagnostics::Sources;
use lariat::frontend::{self, FrontendOptions, ModelLanguage};
use lariat::ir::IrModel;
use lariat::ir::interpreter::{Interpreter, MoveEffects, State};
use lariat::property::Property;
use lariat::report::{ReportContext, TraceReport};
use lariat::simulate::Simulator;
use lariat::trace::RecordedTrace;
use lariat::trace::trail::{ModelOrigin, PropertySpec, Trail};
use lariat::verify::{PropertyVerdict, VerifyOptions};
use serde_json::Value;

use crate::formulas::FormulaGenerator;
use crate::generate::generate_model;
use crate::liveness::generate_formulas;
use crate::reference;
use crate::support::{
    TestDirectory, check_properties, create_settings, get_seed_range, load_promela,
};

const SAMPLE: &str = include_str!("../trails/sample.pml");
const RACE: &str = "byte n, done;\nactive [2] proctype add() {\n byte t;\n t = n; n = t + 1; done++\n}\n\
                    active proctype judge() { done == 2; assert(n == 2) }\n";

fn find_counterexample(
    model: &IrModel,
    property: &Property,
    settings: &VerifyOptions,
) -> Option<RecordedTrace> {
    match check_properties(model, std::slice::from_ref(property), settings).remove(0).verdict {
        PropertyVerdict::Violated(counterexample) => Some(*counterexample),
        _ => None,
    }
}

fn list_states(model: &IrModel, run: &RecordedTrace) -> Vec<State> {
    let mut states = Vec::new();
    run.visit_states(&Interpreter::new(model), |state| states.push(state.clone()));
    states
}

/// Returns the minimum number of steps to a violation of `safety`, if `model` has one and has at
/// most 1,000 states.
fn find_min_step_count(model: &IrModel) -> Option<usize> {
    let (space, interpreter) =
        (reference::explore_state_space(model, 1000)?, Interpreter::new(model));
    let mut depths = vec![0];
    for (state, steps) in space.steps.iter().enumerate() {
        for (_, target) in steps {
            depths.extend((*target == depths.len()).then_some(depths[state] + 1));
        }
    }
    let lengths = space.states.iter().zip(depths).filter_map(|(state, depth)| {
        let steps = interpreter.list_steps(state);
        let fails =
            steps.iter().any(|step| step.assertion_failed || step.get_target(state).is_none());
        (fails || (steps.is_empty() && !interpreter.is_valid_end(state)))
            .then_some(depth + usize::from(fails))
    });
    lengths.min()
}

#[test]
fn generated_counterexamples_are_shortest_and_replay_from_their_trails() {
    let (mut measured, mut lassos) = (0, 0);
    for seed in get_seed_range(24) {
        let generated = generate_model(seed);
        let formulas = generate_formulas(
            &generated,
            seed,
            &[FormulaGenerator::ALL, FormulaGenerator::WITHOUT_NEXT],
            2,
        );
        let model = load_promela(&generated.text, &formulas, &[]);
        if reference::explore_state_space(&model, 1000).is_none() {
            continue;
        }
        if let Some(min_step_count) = find_min_step_count(&model) {
            let trace =
                find_counterexample(&model, &Property::Safety, &create_settings(2)).unwrap();
            assert_eq!(trace.get_length(), min_step_count, "seed {seed}");
            measured += 1;
        }
        let (fair, sources) = (seed % 3 == 0, &Sources::default());
        let formula_properties = model.supplied_formulas.iter().cloned().map(Property::Formula);
        for property in
            Property::list_default_properties(&model).into_iter().chain(formula_properties)
        {
            let settings =
                VerifyOptions { uses_reduction: true, is_fair: fair, ..create_settings(1) };
            let Some(trace) = find_counterexample(&model, &property, &settings) else { continue };
            let (property_spec, mut bytes) =
                (PropertySpec { fair, ..PropertySpec::default() }, Vec::new());
            Trail::new(&model, sources, ModelOrigin::default(), property_spec, &trace)
                .write_json(&mut bytes)
                .unwrap();
            let replayed =
                Trail::read_bytes(&bytes).unwrap().replay_on_model(&model, &property).run;
            assert_eq!(
                (&replayed.cause, list_states(&model, &replayed)),
                (&trace.cause, list_states(&model, &trace)),
                "seed {seed}"
            );
            assert_eq!(
                TraceReport::new(ReportContext { model: &model, sources }, &property, &replayed)
                    .length,
                trace.get_length()
            );
            lassos += usize::from(trace.cycle_start.is_some());
        }
    }
    assert!(measured > 0 && lassos > 0);
}

#[test]
fn deadlock_takes_precedence_over_assertion_at_same_depth() {
    for options in ["x = 1; assert(false) :: x = 2; false", "x = 2; false :: x = 1; assert(false)"]
    {
        let model = load_promela(&format!("byte x; init {{ if :: {options} fi }}"), &[], &[]);
        assert_eq!(
            find_counterexample(&model, &Property::Safety, &create_settings(1))
                .unwrap()
                .get_length(),
            1
        );
    }
}

#[test]
fn minimization_removes_irrelevant_processes_and_loops() {
    let text =
        "byte x; active [3] proctype idle() { byte i; do :: i < 50 -> i++ :: else -> break od }
                init { x = 1; x = 2; assert(x == 1) }";
    let reduced = VerifyOptions { uses_reduction: true, ..create_settings(1) };
    assert_eq!(
        find_counterexample(&load_promela(text, &[], &[]), &Property::Safety, &reduced)
            .unwrap()
            .get_length(),
        3
    );
    let text = "byte x; bit y; init { do :: x = (x + 1) % 100 :: y = 1 - y od }";
    let model = load_promela(text, &["<> [] (y == 0)".into()], &[]);
    let property = Property::Formula(model.supplied_formulas[0].clone());
    assert_eq!(
        find_counterexample(&model, &property, &create_settings(1)).unwrap().get_length(),
        2
    );
}

#[test]
fn version_1_trail_replays() {
    let directory = TestDirectory::with_files(&[("m.pml", SAMPLE)]);
    directory.write_file("t", include_str!("../trails/version_1.json"));
    let phrases = [
        "starts echo[1]",
        "gets [ping]",
        "post = [pong,7]",
        "pair.low = 7",
        "prints \"pong 7\"",
        "the cycle starts here",
        "only after step",
    ];
    directory.assert_output("replay m.pml t", 1, &phrases);
    assert!(
        !directory
            .assert_output("replay m.pml t --process echo --variable pair", 1, &["pair.high = 1"])
            .contains("init[")
    );
    directory.assert_output("replay m.pml t --variable pots", 2, &["did you mean"]);
    directory.assert_output("replay m.pml t --process 9", 2, &["no process `9`"]);
}

#[test]
fn replay_reports_effect_of_model_edit() {
    let directory = TestDirectory::with_files(&[("m.pml", RACE)]);
    directory.assert_output("check m.pml --property assertions --trail t", 1, &["n = 1"]);
    for (from, to, status, phrase) in [
        ("t + 1;", "t+1; /* moved */\n\n", 1, "assertions: violated"),
        ("byte n,", "byte n = 1,", 0, "the violation is gone"),
        ("t + 1", "n + 1", 2, "diverges at step"),
        ("t = n; n = t + 1;", "atomic { t = n; n = t + 1 };", 2, "step 2: add"),
        ("done;", "done = 5;", 2, "cannot execute `done == 2`"),
    ] {
        directory.write_file("e.pml", &RACE.replace(from, to));
        directory.assert_output("replay e.pml t", status, &[phrase]);
    }
}

#[test]
fn replay_rejects_cycle_that_does_not_repeat() {
    let text = "int count; byte x; init { do :: x < 9 -> x = x + STEP; count++ od }";
    let directory = TestDirectory::with_files(&[("m.pml", text)]);
    directory.run_lariat("check m.pml -DSTEP=0 --ltl <>(x==20) --trail t", 1);
    directory.assert_output("replay m.pml t", 1, &["does not restore count"]);
    directory.write_file(
        "e.pml",
        &format!("{} active proctype stop() {{ count > 1000000; x = 20 }}", text),
    );
    directory.assert_output("replay e.pml t", 2, &["does not return to its first state"]);
    directory.write_file(
        "m.pml",
        "byte x, step = STEP; init { do :: x < 9 -> x = x + step :: else -> x = 20 od }",
    );
    directory.run_lariat("check m.pml -DSTEP=0 --ltl <>(x==20) --trail t", 1);
    directory.assert_output("replay m.pml t -DSTEP=1", 2, &["in round 10 of the cycle"]);
}

/// A graph whose minimised lasso does not close if its cycle starts one step too early.
const GRAPH: &str = "var p, q : bool\nstate s0 {} -> s4, s5\nstate s1 {} -> s3\nstate s2 {p} -> s5\n\
                     state s3 {} -> s5, s0\nstate s4 {p} -> s5, s1\nstate s5 {p} -> s2, s1\ninit s0\n";

#[test]
fn generated_lassos_are_closed_paths() {
    let mut lasso_count = 0;
    let formulas = ["[] (p -> <> q)", "[] <> p", "<> [] q"].map(String::from);
    for seed in get_seed_range(12) {
        let mut random = Rng::with_seed(seed);
        let node_count = random.usize(3..9);
        let edges =
            Vec::from_iter((0..node_count).map(|_| [0; 2].map(|_| random.usize(..node_count))));
        let mut text = String::from("var p, q : bool\ninit s0\n");
        for (node, [left, right]) in edges.iter().enumerate() {
            let label = random.choice(["", "p", "p", "q"]).unwrap();
            text += &format!("state s{node} {{{label}}} -> s{left}, s{right}\n");
        }
        let options = FrontendOptions { formulas: formulas.to_vec(), ..FrontendOptions::default() };
        let loaded =
            frontend::load_model(ModelLanguage::Ks, Path::new("g.ks"), text.as_bytes(), &options);
        let context =
            ReportContext { model: loaded.model.as_ref().unwrap(), sources: &loaded.sources };
        for property in context.model.supplied_formulas.iter().cloned().map(Property::Formula) {
            let settings = VerifyOptions {
                uses_reduction: true,
                is_fair: seed % 2 == 0,
                ..create_settings(1)
            };
            let Some(trace) = find_counterexample(context.model, &property, &settings) else {
                continue;
            };
            let trace_json = serde_json::json!(TraceReport::new(context, &property, &trace));
            let mut nodes = vec![0];
            for line in trace_json["lines"].as_array().unwrap() {
                let source = nodes[nodes.len() - 1];
                let value = line["changes"][0]["value"].as_str();
                let target = value.map_or(source, |value| value[1..2].parse().unwrap());
                assert!(edges[source].contains(&target), "seed {seed}: {trace_json}");
                nodes.push(target);
            }
            let start = trace_json["cycle_start"].as_u64().unwrap() as usize;
            assert!(start + 1 < nodes.len(), "seed {seed}: {trace_json}");
            assert_eq!(nodes[start], nodes[nodes.len() - 1], "seed {seed}: {trace_json}");
            lasso_count += 1;
        }
    }
    assert!(lasso_count > 10);
}

#[test]
fn cycle_start_state_equals_end_state() {
    let directory = TestDirectory::with_files(&[("g.ks", GRAPH)]);
    let report = directory.assert_output(
        "check g.ks --ltl [](p-><>q)",
        1,
        &["s5 { p }\n  -- the cycle starts here"],
    );
    assert!(!report.contains("does not restore"), "{report}");
}

#[test]
fn cycle_is_unrolled_until_its_sliced_variables_recur() {
    // The loop body, the expected cycle length, and the variable that the report names as unrestored.
    for (body, cycle_length, drifting) in [
        ("a++", 256, None),
        ("a = 7; b = a", 2, None),
        ("a = (a + 1) % 101; b = (b + 1) % 5", 2 * 505, None),
        ("n = (n + 1) % 10000", 10_000, None),
        ("n = (n + 1) % 10001", 1, Some("n")),
        ("n++; a = 1 - a", 4, Some("n")),
        ("a = (a + 1) % 71; b = (b + 1) % 73", 2 * 71 * 73, None),
    ] {
        let text = format!("byte a, b; int n; bit p; init {{ do :: {body} od }}");
        let directory = TestDirectory::with_files(&[("m.pml", &text)]);
        for command in ["check m.pml --ltl <>p --trail t --json", "replay m.pml t --json"] {
            let report: Value = serde_json::from_str(&directory.run_lariat(command, 1)).unwrap();
            let trace_json =
                &report.get("results").map_or(&report, |results| &results[0])["counterexample"];
            let [length, start] =
                ["length", "cycle_start"].map(|key| trace_json[key].as_u64().unwrap());
            assert_eq!(length - start, cycle_length, "{body}");
            let details = trace_json["details"].to_string();
            let named =
                details.split("does not restore ").nth(1).and_then(|text| text.split(':').next());
            assert_eq!(named, drifting, "{body}");
        }
    }
}

#[test]
fn loop_within_step_is_unrolled() {
    let text = "TYPE n; bit p; init { atomic { skip; do :: n++ :: break od }; p = 1 }";
    let directory = TestDirectory::with_files(&[("m.pml", text)]);
    let report = directory.assert_output(
        "check m.pml -DTYPE=byte --ltl <>p --json",
        1,
        &[r#""value":"255""#],
    );
    assert!(!report.contains("does not restore"));
    directory.assert_output(
        "check m.pml -DTYPE=int --ltl <>p --trail t",
        1,
        &["does not restore n:"],
    );
    directory.assert_output("replay m.pml t", 1, &["does not restore n:"]);
    directory.write_file("e.pml", &text.replace("p = 1", "n < 1000000; p = 1"));
    directory.assert_output("replay e.pml t", 2, &["does not return to its first state"]);
}

#[test]
fn stored_inexact_cycle_is_closed_on_replay() {
    let directory = TestDirectory::with_files(&[("m.pml", "byte n; bit p; init { do :: n++ od }")]);
    directory.write_file("t", include_str!("../trails/version_1_drifts.json"));
    assert!(
        !directory.assert_output("replay m.pml t", 1, &["  256  "]).contains("does not restore")
    );
    directory.write_file("m.pml", "int n; bit p; init { do :: n++ od }");
    directory.assert_output("replay m.pml t", 1, &["does not restore n:"]);
    directory.write_file("m.pml", "int n; bit p; init { do :: n++ :: n > 99999 -> p = 1 od }");
    directory.assert_output("replay m.pml t", 2, &["does not return to its first state"]);
}

#[test]
fn formula_is_evaluated_on_stutter_extension() {
    let directory = TestDirectory::with_files(&[("m.pml", "bit p; init { false }")]);
    directory.assert_output(
        "check m.pml --ltl X(X(X(p))) --trail t",
        1,
        &["repeating its last state"],
    );
    directory.run_lariat("replay m.pml t", 1);
}

#[test]
fn trail_stores_its_automaton() {
    let directory = TestDirectory::with_files(&[("m.pml", "bit p; init { do :: p = 1 - p od }")]);
    directory.write_file("a.hoa", &directory.run_lariat("ltl --negate <>[]p", 0));
    directory.run_lariat("check m.pml --automaton a.hoa --trail t", 1);
    directory.write_file("a.hoa", "");
    directory.assert_output("replay m.pml t", 1, &["cycle"]);
}

#[test]
fn invalid_trails_and_output_paths_are_rejected() {
    let directory = TestDirectory::with_files(&[("m.pml", RACE)]);
    directory.run_lariat("check m.pml --trail t", 1);
    let valid_trail = directory.read_file("t");
    for (invalid_trail, phrase) in [
        (valid_trail[..valid_trail.len() / 2].to_string(), "truncated"),
        ("1:0:4\n2:1:7\n".into(), "not a lariat trail"),
        (valid_trail.replace("\"version\":1", "\"version\":99"), "version 99"),
        (valid_trail.replace("[0,0]", "[0,999]"), "damaged"),
        (valid_trail.replace("\"steps\"", "\"stops\""), "damaged"),
        (
            include_str!("../trails/version_1.json").replace("ltl:settles", "safety"),
            "another model",
        ),
    ] {
        directory.write_file("bad", &invalid_trail);
        directory.assert_output("replay m.pml bad", 2, &[phrase]);
    }
    directory.assert_output("check m.pml --trail m.pml", 2, &["it is an input"]);
    directory.assert_output("check m.pml --html nowhere/page.html", 2, &["cannot write"]);
    directory.assert_output(
        "check m.pml --property safety --property deadlock --trail t",
        2,
        &["a single property"],
    );
    directory.assert_output(
        "check m.pml --property deadlock --trail t",
        0,
        &["no file is written"],
    );
    assert_eq!(
        (directory.read_file("t"), fs::read_dir(directory.get_path(".")).unwrap().count()),
        (valid_trail, 3)
    );
}

#[test]
fn long_trace_is_abridged_and_its_trail_is_complete() {
    let directory = TestDirectory::with_files(&[(
        "m.pml",
        "short i; init { do :: i < 300 -> i++ :: else -> assert(false) od }",
    )]);
    assert!(
        directory.assert_output("check m.pml --trail t", 1, &["502 lines omitted"]).lines().count()
            < 120
    );
    assert!(directory.run_lariat("replay m.pml t", 1).lines().count() > 600);
}

/// Runs `lariat` with `arguments`, and asserts that it reports a violation. Returns its standard
/// output, and its peak resident memory in bytes up to the last read of that output.
#[cfg(target_os = "linux")]
fn measure_violation_report(directory: &TestDirectory, arguments: &str) -> (String, usize) {
    let mut child = directory.spawn_lariat(arguments);
    let (mut stdout, mut output, mut peak_bytes) = (child.stdout.take().unwrap(), Vec::new(), 0);
    loop {
        // `ru_maxrss` would include the memory of this process.
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kibibytes = field.map_or(0, |text| text.trim_end_matches("kB").trim().parse().unwrap());
        peak_bytes = peak_bytes.max(kibibytes << 10);
        if stdout.by_ref().take(1 << 16).read_to_end(&mut output).unwrap() == 0 {
            break;
        }
    }
    assert_eq!(child.wait().unwrap().code(), Some(1), "{arguments}");
    (String::from_utf8(output).unwrap(), peak_bytes)
}

#[test]
#[cfg(target_os = "linux")]
fn long_counterexamples_are_reported_within_the_memory_limit() {
    const MEMORY_LIMIT: usize = 64 << 20;
    // The vectors of 20,000 states take 80 MB.
    let (declarations, count) = ("int n, wide[1000]; bit p;", "d_step { n < 20000 -> n++ }");
    let chain = format!("do :: {count} :: n == 20000 -> assert(p) od");
    let cycle = format!("skip; do :: {count} :: d_step {{ n == 20000 -> n = 0 }} od");
    let long_step = "d_step { for (n : 1 .. 10000) { skip } }; assert(p)";
    // The process body, the options, the step count, and the line count of the cycle.
    for (body, options, expected_length, expected_cycle_lines) in [
        (&*chain, "--no-reduce", 20_002, None),
        (&*chain, "--no-reduce --swarm --seed 1", 20_002, None),
        (&*cycle, "--no-reduce --ltl <>p", 20_002, Some(40_002)),
        (long_step, "--no-reduce", 2, None),
    ] {
        let text = format!("{declarations} init {{ {body} }}");
        let directory = TestDirectory::with_files(&[("m.pml", &text)]);
        let check = format!("check m.pml --threads 2 --memory {MEMORY_LIMIT} --trail t {options}");
        for command in [&*check, "replay m.pml t"] {
            let (output, peak_bytes) =
                measure_violation_report(&directory, &format!("{command} --json"));
            assert!((1 << 20..MEMORY_LIMIT).contains(&peak_bytes), "{command}: {peak_bytes}");
            let report: Value = serde_json::from_str(&output).unwrap();
            let trace = &report.get("results").map_or(&report, |all| &all[0])["counterexample"];
            let line_count = trace["lines"].as_array().unwrap().len() as u64;
            let cycle_lines = trace["cycle_start"].as_u64().map(|start| line_count - start);
            assert_eq!(trace["length"], expected_length, "{command}");
            assert_eq!(cycle_lines, expected_cycle_lines, "{command}");
        }
    }
}

#[test]
fn claim_moves_are_listed_only_on_request() {
    let text = "bit p; init { do :: p = 1 - p od } never { accept: do :: !p; p od }";
    let directory = TestDirectory::with_files(&[("m.pml", text)]);
    assert!(
        !directory.run_lariat("check m.pml --property never --trail t", 1).contains("  never  ")
    );
    directory.assert_output("replay m.pml t --process never", 1, &["  never  "]);
    directory.write_file("m.pml", "bit p; init { p = 1 } never { !p; assert(!p) }");
    directory.assert_output("check m.pml --property never", 1, &["assert(!p)  fails"]);
}

#[test]
fn incomplete_report_names_limit() {
    let directory = TestDirectory::with_files(&[("m.pml", "int n; init { do :: n++ od }")]);
    directory.assert_output(
        "explore m.pml --memory 16M",
        3,
        &["memory limit reached (--memory 16.00 MiB)"],
    );
    directory.assert_output(
        "check m.pml --no-reduce --time 1ms",
        3,
        &["time limit reached (--time 1ms)"],
    );
}

#[test]
fn dead_branch_is_listed_once() {
    let text = "byte x; init { if :: x == 1 -> x++; x++ :: else fi; x--; if :: x == 7 :: else fi }";
    let listed = "never reached\n  m.pml:1: x == 1 (and 2 more after it)\n  m.pml:1: x == 7\n\n";
    TestDirectory::with_files(&[("m.pml", text)]).assert_output("check m.pml", 0, &[listed]);
}

#[test]
fn report_on_claims_does_not_replace_input() {
    let directory =
        TestDirectory::with_files(&[("m.uml", include_str!("../models/uml/permit.uml"))]);
    directory.write_file("r.txt", "A resident gets a permit.");
    directory.assert_output("claims m.uml --promela m.uml", 2, &["it is an input"]);
    directory.assert_output(
        "claims m.uml --requirements r.txt --html r.txt",
        2,
        &["it is an input"],
    );
}

#[test]
fn model_text_is_escaped_in_all_outputs() {
    let directory = TestDirectory::with_files(&[(
        "m.pml",
        "init { printf(\"</script> %c[2J &lt; \\\"\\n\", 27); assert(false) }",
    )]);
    assert!(!directory.assert_output("check m.pml --html p", 1, &["</script>"]).contains('\x1b'));
    assert!(!directory.assert_output("simulate m.pml", 1, &["</script>"]).contains('\x1b'));
    assert_eq!(directory.read_file("p").matches("</script>").count(), 2);
    directory.assert_output(
        "show m.pml --as dot --control-flow",
        0,
        &[r#"&amp;lt; \\\"\\n\", 27)"]"#],
    );
}

#[test]
fn simulation_is_reproducible_and_saves_trail() {
    let directory = TestDirectory::with_files(&[("m.pml", SAMPLE)]);
    let command = "simulate m.pml -DLIMIT=3 --seed 5 --steps 40 --verbose --trail t";
    assert_eq!(
        directory.assert_output(command, 0, &["40 steps"]),
        directory.assert_output(command, 0, &["pong 3"])
    );
    directory.assert_output("replay m.pml t", 0, &["  40  ", "no violation"]);
    directory.write_file("m.pml", "init { byte i; atomic { i = 1; assert(i == 0); i = 2 } }");
    directory.assert_output("simulate m.pml --trail t", 1, &["i = 1"]);
    directory.assert_output("replay m.pml t", 1, &["i = 1"]);
}

/// Asserts that the model `text` has the same run for `seed` with and without compiled code.
/// Returns the number of moves that the compiled code executed.
fn count_compiled_moves(text: &str, seed: u64) -> u64 {
    const STEPS: u64 = 200;
    let model = load_promela(text, &[], &[]);
    let interpreter = Interpreter::new(&model);
    let simulator = Simulator::new(&interpreter);
    let Ok(initial) = interpreter.create_first_initial_state() else { return 0 };
    let [(_, interpreted_result), (compiled, compiled_result)] =
        [false, true].map(|uses_compiled_code| {
            let (mut run, mut random) =
                (simulator.start_simulation(initial.clone()), Rng::with_seed(seed));
            let mut printed = Vec::new();
            let mut print = |effects: &MoveEffects| {
                printed.extend(effects.printed.iter().cloned());
                Ok::<(), ()>(())
            };
            if uses_compiled_code {
                run.run_compiled_steps(0, STEPS, &mut random, &mut print).unwrap();
            }
            let compiled = run.move_count;
            while run.step_count < STEPS && !run.is_in_endless_step() {
                let Some((offer, chosen)) = run.choose_random_move(&mut random) else { break };
                print(&run.apply_move(&offer, chosen)).unwrap();
            }
            (
                compiled,
                (
                    run.get_cause(),
                    run.step_count,
                    run.move_count,
                    run.stepper.state,
                    printed,
                    random,
                ),
            )
        });
    assert_eq!(interpreted_result, compiled_result, "seed {seed}\n{text}");
    compiled
}

#[test]
fn compiled_simulation_matches_interpreter() {
    let rendezvous_model = "chan c = [0] of { byte }; int x;
        active [2] proctype s() { do :: atomic { x--; c!_pid; x = x * 3 } :: c!7 od }
        active [2] proctype r() { byte v; do :: atomic { c?v; printf(\"%d %d\", v, x) } :: c?7 od }";
    let spawning = "byte n; proctype p() { atomic { n++; timeout; printf(\"%d\", _pid) } }
        init { do :: _nr_pr < 30 -> if :: run p() :: skip fi :: timeout -> d_step { n++; n == 0 } od }";
    for seed in 0..4 {
        assert!(count_compiled_moves(rendezvous_model, seed) > 200);
        assert!(count_compiled_moves(spawning, seed) > 50);
    }
    assert!(
        get_seed_range(40)
            .map(|seed| count_compiled_moves(&generate_model(seed).text, seed))
            .sum::<u64>()
            > 200
    );
}

#[test]
fn trail_output_does_not_change_simulation() {
    let text = "byte x; init { do :: x++ :: printf(\"%d\", x) :: x > 99 -> assert(x < 99) od }";
    let directory = TestDirectory::with_files(&[("m.pml", text)]);
    let command = "simulate m.pml --seed 1 --steps 1000000";
    assert!(
        directory
            .run_lariat(&format!("{command} --trail t"), 1)
            .starts_with(&directory.assert_output(command, 1, &["98"]))
    );
}

#[test]
fn interactive_run_can_be_undone() {
    let directory =
        TestDirectory::with_files(&[("m.pml", "byte x; init { if :: x = 1 :: x = 2 fi; x == 1 }")]);
    let phrases =
        ["nothing to undo", "2) init[0]", "not on the menu", "back at step 0", "deadlock"];
    directory.assert_output_with_input(
        "simulate m.pml -i --trail t",
        "u\n7\n1\nu\n2\n",
        1,
        &phrases,
    );
    assert!(!directory.assert_output("replay m.pml t", 1, &["with x = 2"]).contains("x = 1"));
}
