//! The text formats of automata, and `lariat ltl`.

use std::process::Command;

use fastrand::Rng;
use lariat::ltl::{self, BuchiAutomaton, ComponentStrength, hoa, print};

use crate::formulas::{FormulaGenerator, LassoWord, mutate_text};
use crate::ltl_syntax::parse_formula_text;

const HEADER: &str = r#"HOA: v1 AP: 2 "a" "b""#;

/// The text after `HEADER`, and a formula with the same language.
const SAMPLES: [(&str, &str); 8] = [
    ("Start: 0 Acceptance: 2 Inf(0) & Inf(1) --BODY-- State: 0 0 0 {0} 0 {1} 0 {0 1} --END--", "GFa & GFb"),
    ("Start: 0 Acceptance: 1 Inf(0) --BODY-- State: 0 0 0 {0} 0 0 --END--", "GF(a & !b)"),
    (
        "States: 2 Start: 0 Start: 1 Acceptance: 1 Inf(0) --BODY--
         State: [0] 0 \"yes\" {0} 0 1 State: [!0] 1 0 1 --END--",
        "GFa",
    ),
    (
        "Start: 1 Alias: @a 0 Alias: @go !(@a | f) & t | 1 Acceptance: 3 (Inf(2)) tool: \"x\" other: 1 t
         --BODY-- State: 1 [@go] 1 {0} /* a /* nested */ comment */ [0&1] 0 State: 0 {2} [t] 0 --END--",
        "(!a | b) U (a & b)",
    ),
    ("Start: 0 Acceptance: 1 Inf(!0) --BODY-- State: 0 [0] 0 {0} [!0] 0 --END--", "GF!a"),
    ("Start: 0 Acceptance: 0 t --BODY-- State: 0 [0] 0 --END--", "Ga"),
    ("Start: 0 Acceptance: 0 f --BODY-- State: 0 [t] 0 --END--", "false"),
    ("States: 0 Acceptance: 0 t --BODY-- --END--", "false"),
];

fn parse_hoa_after_header(rest: &str) -> Result<BuchiAutomaton, hoa::HoaError> {
    hoa::parse_automaton(&format!("{HEADER} {rest}")).map(|(automaton, _)| automaton)
}

#[test]
fn hoa_parser_accepts_every_label_and_acceptance_form() {
    let mut rng = Rng::with_seed(6);
    for (text, formula) in SAMPLES {
        let automaton = parse_hoa_after_header(text).unwrap();
        let formula = parse_formula_text(&format!("(a | !a | b) & ({formula})")).unwrap().formula;
        for lasso in (0..100).map(|_| LassoWord::new_random(&mut rng)) {
            assert_eq!(
                lasso.is_accepted_by(&automaton),
                lasso.satisfies_formula(&formula),
                "{text}"
            );
        }
    }
}

#[test]
fn hoa_may_have_byte_order_mark_and_crlf() {
    let text = format!("\u{feff}{HEADER} {}", SAMPLES[0].0).replace(' ', "\r\n");
    assert_eq!(
        hoa::parse_automaton(&text).unwrap().0,
        parse_hoa_after_header(SAMPLES[0].0).unwrap()
    );
}

#[test]
fn hoa_errors_report_cause_and_range() {
    let body = |states: &str| format!("Start: 0 Acceptance: 1 Inf(0) --BODY-- {states} --END--");
    for (rest, expected_text, cause) in [
        (
            "Acceptance: 2 Fin(0) & Inf(1) acc-name: Rabin 1 --BODY--".into(),
            "Fin",
            "Rabin acceptance",
        ),
        ("Acceptance: 2 Inf(0) | Inf(1) --BODY--".into(), "|", "only Büchi"),
        ("Start: 0&1".into(), "&", "alternating"),
        ("Other: 1".into(), "Other:", "not supported"),
        ("AP: 0".into(), "AP:", "duplicate"),
        ("States: 99999999999999999999999".into(), "99999999999999999999999", "more than 65000"),
        ("--BODY--".into(), "--BODY--", "no `Acceptance:`"),
        ("/* a".into(), "/*", "never closed"),
        (body("State: 0 [t] 0&0"), "&", "alternating"),
        (body("State: 0 [2] 0"), "2", "no proposition 2"),
        (body("State: 0 [@x] 0"), "@x", "no alias"),
        (body("State: 0 [t] 7"), "7", "not listed"),
        (body("State: 0 [t] 0 {1}"), "1", "no acceptance set 1"),
        (body("State: 0 0 0 0"), "0", "2^2 edges"),
        (body("State: 0 State: 0"), "0", "twice"),
        (body("State: 0 --ABORT--"), "--ABORT--", "incomplete"),
        (body("State: 0") + " HOA:", "HOA:", "one automaton"),
        (body(&format!("State: 0 [{}", "(".repeat(5000))), "(", "nested more than 1000"),
    ] {
        let error = parse_hoa_after_header(&rest).unwrap_err();
        assert_eq!(&format!("{HEADER} {rest}")[error.range], expected_text, "{rest}");
        assert!(error.message.contains(cause), "{rest}: {}", error.message);
    }
}

#[test]
fn printed_hoa_round_trips() {
    let names = ["a", "say \"b\"", "c\\"].map(String::from);
    let mut rng = Rng::with_seed(7);
    for size in (0..100).map(|case| case % 8) {
        let automaton =
            ltl::translate_formula(&FormulaGenerator::ALL.generate_formula(&mut rng, 3, size))
                .unwrap();
        let (read, read_names) =
            hoa::parse_automaton(&print::format_hoa(&automaton, &names, "\"")).unwrap();
        let sorted = |mut automaton: BuchiAutomaton| {
            automaton.states.iter_mut().flatten().for_each(|item| item.label.sort());
            automaton
        };
        assert_eq!((sorted(read), &read_names[..]), (sorted(automaton), &names[..]));
    }
}

#[test]
fn mutated_hoa_parses_or_reports_valid_range() {
    let fragments = [
        "0", "1", "70000", "[", "{", "}", "&", "!", "\"", "\\", "/*", "State:", "Start: 2", "é",
        "@a",
    ];
    let mut rng = Rng::with_seed(8);
    for (sample, _) in SAMPLES.iter().cycle().take(5_000) {
        let mutated_text = mutate_text(&mut rng, &format!("{HEADER} {sample}"), &fragments);
        match hoa::parse_automaton(&mutated_text) {
            Ok((automaton, names)) => {
                assert!(!automaton.states.is_empty());
                for (_, item) in automaton.iter_transitions() {
                    assert!(item.target < automaton.states.len(), "{mutated_text}");
                    assert_eq!(item.marks & !automaton.get_all_marks(), 0, "{mutated_text}");
                    assert!(
                        item.label.iter().all(|literal| literal.atom < names.len()),
                        "{mutated_text}"
                    );
                }
            }
            Err(error) => assert!(mutated_text.get(error.range).is_some(), "{mutated_text}"),
        }
    }
}

#[test]
fn components_are_classified_by_strength() {
    let automaton = parse_hoa_after_header(
        "Start: 0 Acceptance: 2 Inf(0) & Inf(1) --BODY--
         State: 0 [t] 0 {0} [t] 1 {1}
         State: 1 [t] 2 {0} State: 2 [t] 1 {1} [t] 3
         State: 3 [t] 3 {0} [t] 3 {1} [t] 4
         State: 4 [t] 5 {0 1}
         State: 5 [t] 5 {0 1} --END--",
    )
    .unwrap();
    use ComponentStrength::{Rejecting, Strong, Weak};
    let actual = automaton.compute_components().into_iter().map(|item| (item.index, item.strength));
    let expected = [(4, Rejecting), (3, Weak), (3, Weak), (2, Strong), (1, Rejecting), (0, Weak)];
    assert_eq!(actual.collect::<Vec<_>>(), expected);
    assert_eq!((0..6).filter(|&state| automaton.is_universal(state)).collect::<Vec<_>>(), [5]);
}

/// Runs `lariat ltl` with `arguments`, and returns the exit status and the output.
fn run_ltl_command(arguments: &[&str]) -> (i32, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_lariat")).arg("ltl").args(arguments).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

#[test]
fn ltl_command_prints_never_claim() {
    let claim = "never { /* ![] (n < 2) */
T0_S0:
\tif
\t:: ((n < 2)) -> goto T0_S0
\t:: (!(n < 2)) -> goto accept_all
\tfi;
accept_all:
\tskip
}
";
    assert_eq!(run_ltl_command(&["[] n<2", "--negate", "--as", "never"]), (0, claim.to_owned()));
}

#[test]
fn ltl_command_escapes_user_input() {
    let (_, dot) = run_ltl_command(&[r#"G "a\&lt;""#, "--as", "dot"]);
    assert!(dot.contains(r#"label="[] \"a\\&amp;lt;\"""#), "{dot}");
    let (_, claim) = run_ltl_command(&[r#"G "a /* b */""#, "--as", "never"]);
    assert!(claim.starts_with(r#"never { /* [] "a /* b * /" */"#), "{claim}");
}

#[test]
fn ltl_command_reports_error_position() {
    let (status, message) = run_ltl_command(&["[] (a U)"]);
    assert_eq!(status, 2);
    assert!(message.contains("expected a formula") && message.contains("formula:1:8"), "{message}");
}
