//! Edge cases of the `.ks` language, and invalid input.

use lariat::frontend::{MAX_NESTING_DEPTH, STACK_SIZE_BYTES};

use super::{assert_matches_interpreter, compute_verdicts, load_model, try_load_model};

/// The model text, a formula, the state count, and the verdicts for deadlock and for the formula.
#[rustfmt::skip]
const EDGE_CASES: &[(&str, &str, usize, &str)] = &[
    ("state 0 -> 1 state 1 { p } init 0 end 1", "F G p", 2, "holds holds"),
    ("state F -> G\nstate G -> F\ninit F", "GF \"G\"", 2, "holds holds"),
    ("state a { c = red } -> b\nstate b { c = green } -> a\ninit a", "G (c = red -> X c = green)", 2, "holds holds"),
    ("var p : bool\nstate a -> a\ninit a", "F p", 1, "holds violated"),
    ("var state : {on, off} init state = on trans state' != state", "G F state = off", 2, "holds holds"),
    ("var x : {0, 1} init x = 0 trans x′ ≠ x ∧ ∃ i ∈ 0..1 . x′ = i", "□◇ x = 1", 2, "holds holds"),
    ("var x : 0..3 init x = 0 trans x' = x + 1", "F G x = 3", 4, "violated holds"),
    ("var x : 0..3 init x = 0 trans x' = x + 1 end x = 3", "G x < 4", 4, "holds holds"),
    ("var x : 0..2 init x = 0 trans x' = (x - 1) mod 3", "X x = 2", 3, "holds holds"),
    ("var x, y : 0..9 init x = 1 and y = 2 trans x' = y and y' = x", "G x + y = 3", 2, "holds holds"),
    ("var x, y : int init x = 0 and y = 0 trans x' + y' = 3 and x' >= 0 and y' >= 0", "X G x + y = 3", 5, "holds holds"),
    ("var x, y : int init x = 0 and y = 0 trans 0 <= x' < y' <= 2", "G x < 2", 4, "holds holds"),
    ("var x : int init x = 8 trans 2 * x' = x", "F G x = 1", 4, "violated holds"),
    ("var n : int init n = 0 trans (n < 3 -> n' = n + 1) and (n >= 3 -> n' = 0)", "G F n = 3", 4, "holds holds"),
    ("var c : {a, b} var n : int init c = a and n = 0 trans c' != c and (c = a -> n' = 1) and (c = b -> n' = 2)", "G n < 3", 3, "holds holds"),
    ("var x : 0..4 init x = 0 trans x' != 0 and 4 / x' = 2", "X x = 2", 2, "holds holds"),
    ("var x : 0..1 prop flip = x' != x trans flip", "G F x = 1", 2, "holds holds"),
    ("var a[3] : bool init not exists i in 0..2: a[i] trans a[0]' and forall i in 0..2: (i > 0 -> a[i]' = a[i - 1])", "F a[2]", 4, "holds holds"),
    ("var x : 0..1 init x = 0 program { x++; x++ }", "true", 2, "violated violated"),
    ("var x, y : 0..2 init x = 0 and y = 0 program { cobegin x := 1 || y := 2 coend; done: }", "F (done && y = 2)", 6, "holds holds"),
    ("var lock : bool init !lock program { lock(lock); unlock(lock) }", "X lock", 3, "holds holds"),
    ("var pc : 0..3 program { for (pc = 0; pc < 3; pc++) ; }", "F G pc = 3", 12, "holds holds"),
    ("program { }", "true", 1, "holds holds"),
    // A 32-bit overflow does not wrap, is not a deadlock, and does not hide other violations.
    ("var n : int init n = 1 trans n' = 2 * n", "G n > 0", 31, "incomplete incomplete"),
    ("var n : int init n = 1 trans n' = 2 * n", "G F n < 1000", 31, "incomplete incomplete"),
    ("var n : int init n = 1 program { while n * 2 > 0 do n := n * 2 endwhile }", "G n > 0", 61, "incomplete incomplete"),
    ("var n : int init n = 2147483647 trans same(n)", "G n + 1 > 0", 1, "holds incomplete"),
    ("var n : int init n = 2147483647 trans same(n)", "F n + 1 > 0", 1, "holds incomplete"),
    ("var n : int var k : 0..99 init n = 1 and k = 0 trans (k = 0 and n' = 4 * n and same(k)) or (n = 1 and k' = (k + 1) mod 100 and same(n))", "G F k = 100", 115, "incomplete violated"),
];

#[test]
fn edge_cases_have_expected_states_and_verdicts() {
    for &(text, formula, states, verdicts) in EDGE_CASES {
        let actual = compute_verdicts("m.ks", text, &[formula]);
        assert_eq!((actual.0, &*actual.1.join(" ")), (states, verdicts), "{text}\n{formula}");
        assert_matches_interpreter(&load_model("m.ks", text, &[]), text, 200);
    }
}

#[rustfmt::skip]
const INVALID_MODELS: &[(&str, &str)] = &[
    ("state start -> strat\ninit start", "the state `strat` is not declared"),
    ("state a\ninit b", "the state `b` is not declared"),
    ("state a -> a", "S0 is empty"),
    ("init\nstate a -> a", "S0 is empty"),
    ("state a\nstate a\ninit a", "declared twice"),
    ("state a { v = 1 } -> b\nstate b\ninit a", "`b` has no value for `v`"),
    ("state a { v = 1, v = 2 }\ninit a", "listed twice"),
    ("var v : 0..1\nstate a { v = 2 }\ninit a", "in the domain of `v`"),
    ("var x : 0..1 init x = 2 trans same(V)", "S0 is empty"),
    ("var n, m : int init n = 0 and m = 0 trans n' = n + 1", "`m'` is unbounded, and R leaves it free"),
    ("var n : int init n = 0 trans n' > n", "`n'` is unbounded"),
    ("var n : int init n = 0 trans n = 0 -> n' = 1", "`n'` is unbounded"),
    ("var n : int program { n++ }", "`n` is unbounded, and `init` leaves it free"),
    ("var a[40] : bool trans same(V)", "initial states"),
    ("var x : 0..1 init x' = 0 trans true", "only in `trans`"),
    ("var x : 1..0 trans true", "is empty"),
    ("var c : {red, green} trans c' = gren", "did you mean `green`"),
    ("var c : {red, green} trans c' = c + 1", "can only be compared"),
    ("var a, b : bool trans a -> b -> a'", "parentheses"),
    ("var a[2] : bool trans a[2]'", "index 2 is outside"),
    ("var a[2], i : 0..1 trans a[i]' = 1", "expected a constant"),
    ("var x : 0..1 trans forall i in 0..2000000000: x' != i", "too large"),
    ("var x : 0..1 trans true program { skip }", "one graph, one `trans` or one `program`"),
    ("program { a: skip; a: skip }", "declared twice"),
    ("program { while true do skip }", "expected `endwhile`"),
    ("", "no `state`, no `trans` and no `program`"),
];

const HEADER: &str = "HOA: v1 Start: 0 AP: 2 \"a\" \"b c\" Acceptance: 0 t --BODY--";

#[test]
fn invalid_input_reports_cause_and_location() {
    let hoa = [
        (format!("{HEADER} State: [0] 0 0 --END--"), "must assign a truth value"),
        (format!("{HEADER} State: [0&1] 0 1 --END--"), "state 1 is not listed"),
        (format!("{HEADER} State: 0 [0&1] 0 [0&!1] 0 --END--"), "not a Kripke structure"),
        (format!("{HEADER} State: [0&1] 0 0 --END--").replace("Start: 0", ""), "S0 is empty"),
        (
            format!("{HEADER} State: [0&1] 0 0 --END--").replace("0 t", "1 Inf(0)"),
            "must accept every run",
        ),
    ];
    let hoa = hoa.iter().map(|(text, cause)| ("m.hoa", &**text, *cause));
    for (name, text, cause) in
        INVALID_MODELS.iter().map(|&(text, cause)| ("m.ks", text, cause)).chain(hoa)
    {
        let diagnostics = try_load_model(name, text, &[]).expect_err(text);
        assert!(
            diagnostics.contains(cause) && diagnostics.contains(&format!("{name}:")),
            "{text}\n{diagnostics}"
        );
    }
}

#[test]
fn hoa_may_label_states_or_their_edges() {
    for body in
        ["State: [0&!1] 0 1 State: [!0&1] 1 1 0", "State: 1 [!0&1] 1 [1&!0] 0 State: 0 [0&!1] 1"]
    {
        let actual = compute_verdicts(
            "m.hoa",
            &format!("{HEADER} {body} --END--"),
            &["G (a -> X \"b c\")", "G F a"],
        );
        assert_eq!(actual, (2, vec!["holds", "holds", "violated"]));
    }
}

#[test]
fn large_graph_parses_in_chunks_and_lowers_to_one_edge() {
    let node = |index: usize| {
        format!("state s{index} {{ p{index}, v = {} }} -> s{}\n", index % 7, (index + 1) % 5000)
    };
    let text = format!("init s0\n{}ltl {{ G F p4999 }}", (0..5000).map(node).collect::<String>());
    assert_eq!(load_model("m.ks", &text, &[]).iter_edges().count(), 1);
    assert_eq!(
        compute_verdicts("m.ks", &text, &["G v < 6"]),
        (5000, vec!["holds", "holds", "violated"])
    );
}

#[test]
fn deep_nesting_is_rejected() {
    let shapes = [
        ("trans ", "("),
        ("trans ", "not "),
        ("trans x' = ", "x + "),
        ("trans ", "forall i in 0..0: "),
        ("program { ", "if x then "),
        ("program { ", "{"),
    ];
    let check_shapes = move || {
        for (start, fragment) in shapes {
            let diagnostics = try_load_model(
                "m.ks",
                &format!("var x : 0..1 {start}{}x", fragment.repeat(2 * MAX_NESTING_DEPTH)),
                &[],
            )
            .unwrap_err();
            assert!(diagnostics.contains("nest over"), "{fragment}");
        }
    };
    std::thread::Builder::new()
        .stack_size(STACK_SIZE_BYTES)
        .spawn(check_shapes)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn diagnostics_count_lines_with_every_line_ending() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = ["// comment", "state a -> a", "init b", ""].join(ending);
        let diagnostics = try_load_model("m.ks", &text, &[]).unwrap_err();
        assert!(diagnostics.contains("m.ks:3:6"), "{ending:?}: {diagnostics}");
    }
}
