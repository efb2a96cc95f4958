//! The Promela front end's diagnostics and limits, and the metadata that it provides to reports.
//! The tables under `tests/models/` test the semantics.

use std::collections::HashSet;
use std::path::Path;

use lariat::frontend::{
    self, FrontendOptions, LoadResult, MAX_NESTING_DEPTH, ModelLanguage, STACK_SIZE_BYTES,
};
use lariat::ir::IrModel;
use lariat::ir::interpreter::Interpreter;

use crate::reference;
use crate::support::TestDirectory;

fn load_with_options(text: &str, options: &FrontendOptions) -> LoadResult {
    frontend::load_model(ModelLanguage::Promela, Path::new("model.pml"), text.as_bytes(), options)
}

fn load_text(text: &str) -> LoadResult {
    load_with_options(text, &FrontendOptions::default())
}

fn render_diagnostics(loaded: &LoadResult) -> String {
    loaded
        .diagnostics
        .iter()
        .map(|diagnostic| diagnostic.render_with_excerpt(&loaded.sources))
        .collect()
}

/// Returns the IR of `text`, and asserts that there is no diagnostic.
#[track_caller]
fn load_valid_model(text: &str) -> IrModel {
    let loaded = load_text(text);
    assert!(loaded.diagnostics.is_empty(), "{:.2000}", render_diagnostics(&loaded));
    loaded.model.unwrap()
}

/// Returns a model with a few globals on line 1 and a process with `body`.
fn wrap_in_process(body: &str) -> String {
    let globals = "typedef T { byte size }; T t; byte count, row[2]; chan c = [1] of { byte };";
    format!("{globals}\nactive proctype p() {{ {body} }}\n")
}

/// Asserts that `text` has exactly one diagnostic, which contains `phrase` and is an error if
/// `is_error`.
#[track_caller]
fn assert_diagnostic(text: &str, is_error: bool, phrase: &str) {
    let loaded = load_text(text);
    let report = render_diagnostics(&loaded);
    let actual = (loaded.model.is_none(), loaded.diagnostics.len(), report.contains(phrase));
    assert_eq!(actual, (is_error, 1, true), "{text:.300}\n{report:.2000}");
}

fn list_error_lines(text: &str) -> Vec<usize> {
    let LoadResult { diagnostics, sources, .. } = load_text(text);
    diagnostics.iter().filter_map(|error| Some(sources.get_line_number(error.span?))).collect()
}

fn run_on_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(STACK_SIZE_BYTES).spawn(test).unwrap().join().unwrap();
}

#[test]
fn invalid_statement_emits_one_error_with_cause() {
    for (body, phrase) in [
        ("cuont++", "did you mean `count`?"),
        ("t.sise++", "did you mean `size`?"),
        ("again: skip; goto agian", "did you mean `again`?"),
        ("asert(count > 0)", "did you mean `assert`?"),
        ("byet other; skip", "did you mean `byte`?"),
        ("{ byte inner }; inner++", "visible only in its own block"),
        ("byte count; skip", "first declared here"),
        ("here: skip; here: skip", "`here` is already declared"),
        ("count = 1 count = 2", "expected `;`, found `count`"),
        ("count += 1", "no compound assignment"),
        ("count + 1 = 2", "needs a variable on its left"),
        ("if :: skip od", "expected `fi`"),
        ("if :: fi", "expected a statement"),
        ("if :: else :: else fi", "a second `else`"),
        ("row = 1", "needs an index"),
        ("count[1] = 1", "not an array"),
        ("count = t", "is a structure"),
        ("count!1", "not a channel"),
        ("count = _", "cannot be used in this way"),
        ("c?_pid", "cannot be used in this way"),
        ("count = 0x10", "not a decimal number"),
        ("count = 99999999999", "does not fit in 32 bits"),
        ("break", "not inside a loop"),
        ("do :: d_step { count++; break } od", "must not leave a `d_step`"),
        ("goto in; d_step { skip; in: skip }", "must not enter a `d_step`"),
        ("spin: goto spin", "a cycle that has only jumps"),
        ("count = count && run p()", "`run` cannot be used here"),
        ("count = run p() + run p()", "`run` cannot be used here"),
        ("run p() > 0", "`run` cannot be used here"),
        ("run p(1)", "takes 0 value(s)"),
        ("return 1", "needs a call"),
        ("select (count : 3 .. 1)", "the range 3 .. 1"),
        ("c_code { now.count++; }", "embedded C"),
        ("c_expr { now.count > 0 } -> skip", "embedded C"),
    ] {
        assert_diagnostic(&wrap_in_process(body), true, phrase);
    }
}

#[test]
fn invalid_top_level_item_emits_one_error_with_cause() {
    for (item, phrase) in [
        ("active proctpye q() { skip }", "did you mean `proctype`?"),
        ("proctype p() { skip }", "`p` is already declared"),
        ("proctype q(byte a, byte b) { skip }", "put `;` between declarations"),
        ("proctype worker() { run wroker() }", "did you mean `worker`?"),
        ("byte len;", "found the keyword `len`"),
        ("byte grid[2][2];", "one dimension"),
        ("byte none[0];", "at least 1"),
        ("byte some[count + 1];", "must be a constant"),
        ("unsigned wide : 33;", "at most 32"),
        ("byte mine = _pid;", "only be used in a process"),
        ("typedef Loop { Loop inner }", "before it is complete"),
        ("c_decl { int n; }", "embedded C"),
        ("c_state \"int n\" \"Global\"", "embedded C"),
        ("never { c?1 }", "it can poll"),
        ("trace { count++ }", "only contain sends and receives"),
        ("trace { accept: do :: c!1 od }", "not supported"),
        ("ltl { [] p@nowhere }", "`p` has no label `nowhere`"),
        ("ltl { [] p:nothing }", "`p` has no variable `nothing`"),
        ("ltl { [] timeout }", "only be used in a process"),
        ("ltl same { true } ltl same { false }", "two formulas"),
        ("inline f(a) { a++ } init { f() }", "takes 1 argument(s)"),
        ("inline f() { g() } inline g() { f() } init { f() }", "calls itself"),
        ("init { do :: skip", "the end of the input"),
    ] {
        assert_diagnostic(&(wrap_in_process("skip") + item), true, phrase);
    }
    assert_diagnostic("", true, "starts no process");
    assert_diagnostic("proctype p() { skip }", true, "starts no process");
}

#[test]
fn suspicious_statements_emit_warnings() {
    for (body, phrase) in [
        ("count = 256", "the stored value is 0"),
        ("row[2] = 1", "has 2 elements"),
        ("c!1,2", "declared with 1 field(s)"),
        ("do :: end: c?_ od", "marks the state after the guard"),
        ("if :: if :: count :: else fi :: skip fi", "does not wait"),
        ("d_step { { skip } unless { count } }", "has no effect"),
    ] {
        assert_diagnostic(&wrap_in_process(body), false, phrase);
    }
    assert_diagnostic(
        "active proctype p() { if :: here: skip fi } ltl { <> p@here }",
        false,
        "is never at",
    );
}

#[test]
fn dead_code_emits_no_execution_warning() {
    for body in [
        "if :: 0 > 0 -> row[0 - 1] = 0 :: else fi",
        "if :: 2 == 2 :: else -> row[2] = 0 fi",
        "if :: count > 0 && 2 < 2 -> count++; row[2] = 0 :: else fi",
        "if :: false -> d_step { count = 256; c!1,2 } :: else fi",
        "count = (2 < 2 -> row[2] : 0)",
        "2 < 2 && row[2] == 0",
        "2 == 2 || row[2] == 0",
        "goto done; row[2] = 0; done: skip",
        "for (count : 2 .. 2 - 1) { row[2] = 0 }",
        "if :: 1 > 1 -> select (count : 1 .. 1 - 1) :: else fi",
    ] {
        load_valid_model(&wrap_in_process(body));
    }
    for body in [
        "if :: count > 0 -> row[2] = 0 :: else fi",
        "if :: false :: else -> row[2] = 0 fi",
        "row[2] == 0 && false",
        "byte first = row[2]; goto done; done: skip",
    ] {
        assert_diagnostic(&wrap_in_process(body), false, "has 2 elements");
    }
}

#[test]
fn uninstantiated_proctype_emits_no_execution_warning() {
    let create_text = |instance_count: u32, body: &str| {
        let worker = "proctype q() { byte first = 256; row[2] = 0 }";
        format!("{} active [{instance_count}] {worker}", wrap_in_process(body))
    };
    for (instance_count, body, warning_count) in [
        (0, "skip", 0),
        (0, "if :: 1 > 1 -> run q() :: else fi", 0),
        (0, "if :: count > 1 -> run q() :: else fi", 2),
        (1, "skip", 2),
    ] {
        let loaded = load_text(&create_text(instance_count, body));
        assert_eq!(
            loaded.diagnostics.len(),
            warning_count,
            "{body}\n{}",
            render_diagnostics(&loaded)
        );
    }
    assert_diagnostic(
        &(wrap_in_process("skip") + "never { row[2] == 0 }"),
        false,
        "has 2 elements",
    );
}

#[test]
fn unreached_list_omits_dead_copies_of_live_statements() {
    let header = "#define SET if :: false -> n = 7 :: else -> n = 8 fi
        byte n;
        inline f(k) { if :: k > 0 && n < 9 -> n = k :: k == 0 -> n++ fi }
        inline g() { SET }
        inline h() { n = 5 }";
    for (body, expected) in [
        ("f(0); f(2)", &[][..]),
        ("f(2); f(2)", &["n++", "n++"]),
        ("g(); g()", &["n = 7", "n = 7"]),
        ("h(); goto done; h(); done: skip", &["n = 5"]),
    ] {
        let directory =
            TestDirectory::with_files(&[("m.pml", &format!("{header}\ninit {{ {body} }}"))]);
        let output = directory.run_lariat("check m.pml --json", 0);
        let report: serde_json::Value = serde_json::from_str(&output).unwrap();
        let unreached = report["unreached"].as_array().unwrap();
        let actual: Vec<_> = unreached.iter().map(|entry| &entry["statement"]).collect();
        assert_eq!(actual, expected, "{body}");
    }
}

#[test]
fn else_order_warning_applies_only_to_outer_choice() {
    load_valid_model(&wrap_in_process("if :: d_step { if :: count :: else fi } :: skip fi"));
    assert_diagnostic(
        &wrap_in_process("if :: d_step { else } :: count fi"),
        false,
        "does not wait",
    );
}

#[test]
fn assigned_channel_variable_may_change_its_type() {
    load_valid_model(include_str!("../models/promela/channel_variable_changes_format.pml"));
}

#[test]
fn parser_recovers_and_reports_several_errors() {
    let syntax =
        "byte a = ;\nbyte b;\ninit {\nb = ;\nif\n:: b = = 1\n:: b++\nfi\nb = )\n}\nltl { [] }";
    assert_eq!(list_error_lines(syntax), [1, 4, 6, 9, 11]);
    assert_eq!(
        list_error_lines("byte a = b;\ninit {\nc++\na++\ngoto d\n}\nltl { e }"),
        [1, 3, 5, 7]
    );
    let many = load_text(&wrap_in_process(&"count = ;".repeat(1000)));
    assert!(many.diagnostics.len() < 30 && render_diagnostics(&many).contains("too many errors"));
}

#[test]
fn inline_error_has_spans_of_definition_and_call() {
    let text = "inline bump(v) {\nv++\n}\ninit {\nbump(missing)\n}";
    for phrase in ["model.pml:2:1", "5 │ bump(missing)", "in this call of the inline `bump`"] {
        assert_diagnostic(text, true, phrase);
    }
}

#[test]
fn statements_have_expanded_text_and_invocation_line() {
    let loaded = load_text(
        "#define RESET(v) v = 0
         byte n;
         inline add(k) { n = n +
                             k; RESET(n) }
         init {
           RESET(n)
           add(2 * 3)
         }",
    );
    let explicit_statements =
        loaded.model.iter().flat_map(|model| &model.statements).filter(|s| !s.is_implicit);
    let actual: Vec<_> = explicit_statements
        .map(|s| (loaded.sources.get_line_number(s.span), &s.text[..]))
        .collect();
    assert_eq!(actual, [(6, "n = 0"), (3, "n = n + 2 * 3"), (4, "n = 0")]);
}

#[test]
fn only_dead_statements_have_no_edge() {
    let model = load_valid_model(&wrap_in_process(
        "do :: true -> skip; count++; break :: goto out od;
         atomic { for (count in row) { skip }; goto out }; count = 9; out: count = 1; end: false",
    ));
    let edges = model.process_types[0].locations.iter().flat_map(|location| &location.edges);
    let used: HashSet<_> = edges.map(|edge| edge.statement.0).collect();
    let statements = model.statements.iter().enumerate();
    let dead = statements.filter(|(id, statement)| !statement.is_implicit && !used.contains(id));
    assert_eq!(dead.map(|(_, statement)| &statement.text).collect::<Vec<_>>(), ["count = 9"]);
}

#[test]
fn hidden_variable_is_stored_if_later_step_may_read_it() {
    let text = |body: &str| format!("hidden byte h, hs[2]; byte n; init {{ {body} }}");
    for transient_body in
        ["d_step { h = 1; n > 0; n = h }", "atomic { hs[0] = 1; n = hs[0] }", "h = 1"]
    {
        assert!(
            load_valid_model(&text(transient_body)).variables[..2]
                .iter()
                .all(|variable| variable.is_transient),
            "{transient_body}"
        );
    }
    for live_body in [
        "h = 1; n = h",
        "atomic { h = 1; n > 0; n = h }",
        "d_step { if :: n -> h = 1 :: else fi; n = h }",
        "d_step { hs[n] = 1; n = hs[0] }",
        "h = 1 } ltl { [] h",
    ] {
        assert_diagnostic(&text(live_body), false, "is stored");
    }
}

#[test]
fn command_line_formulas_resolve_macros_and_labels() {
    let options = FrontendOptions {
        formulas: vec!["[] (BIG -> F (n>2 /\\ p@done))".into()],
        propositions: vec!["BIG".into(), "p@done".into()],
        ..FrontendOptions::default()
    };
    let text = "#define BIG n > 2\nbyte n = 3; active proctype p() { n++; done: skip }";
    let model = load_with_options(text, &options).model.unwrap();
    let atoms = model.supplied_formulas[0].propositions.iter().map(|atom| &atom.text);
    assert_eq!(atoms.collect::<Vec<_>>(), ["n > 2", "p@done"]);
    let interpreter = Interpreter::new(&model);
    let start = interpreter.create_first_initial_state().unwrap();
    let values = model
        .supplied_propositions
        .iter()
        .map(|variable| interpreter.evaluate_global_expr(&start, &variable.expr));
    assert_eq!(values.collect::<Vec<_>>(), [Ok(1), Ok(0)]);
}

#[test]
fn nesting_is_accepted_up_to_limit_and_rejected_above() {
    run_on_large_stack(|| {
        for (open, close) in
            [("(", ")"), ("row[", "]"), ("~", ""), ("", "+ count"), ("{", "}"), ("if :: ", " fi")]
        {
            let nest = |depth| {
                wrap_in_process(&format!("{}count{}", open.repeat(depth), close.repeat(depth)))
            };
            assert!(
                reference::explore_state_space(&load_valid_model(&nest(MAX_NESTING_DEPTH - 5)), 9)
                    .is_some()
            );
            assert_diagnostic(&nest(MAX_NESTING_DEPTH + 5), true, "nest over");
        }
    });
}

#[test]
fn oversized_expansions_are_rejected() {
    run_on_large_stack(|| {
        assert_diagnostic("byte a[2000000000]", true, "too large");
        assert_diagnostic("chan c = [2000000000] of { int }", true, "too large");
        assert_diagnostic("chan c[256] = [1] of { bit }", true, "at most 255 channels");
        let levels = |level: fn(usize, usize) -> String| {
            (0..60).map(|n| level(n + 1, n)).collect::<String>()
        };
        let structures = levels(|new, old| format!("typedef T{new} {{ T{old} a, b }}"));
        assert_diagnostic(&format!("typedef T0 {{ bit b }} {structures}"), true, "too large");
        let inlines = levels(|new, old| format!("inline f{new}(v) {{ f{old}((v + v)) }}"));
        assert_diagnostic(
            &format!("inline f0(v) {{ v }} {inlines} init {{ f60(1) }}"),
            true,
            "too large",
        );
        let escape = format!("if :: {} fi", ["count"; 3000].join(" + "));
        assert_diagnostic(
            &wrap_in_process(&format!("{{ {} }} unless {{ {escape} }}", "count++;".repeat(3000))),
            true,
            "too large",
        );
    });
}
