//! Parsing and printing formulas.

use std::path::Path;

use fastrand::Rng;
use lariat::diagnostics::{Diagnostic, Sources};
use lariat::ltl::syntax::MAX_DEPTH;
use lariat::ltl::text::{self, ParsedFormula};

use crate::formulas::{FormulaGenerator, mutate_text};

pub fn parse_formula_text(formula: &str) -> Result<ParsedFormula, Diagnostic> {
    let mut sources = Sources::default();
    let file = sources.add_file(Path::new("formula"), formula.as_bytes());
    text::parse_formula(&sources, file)
}

fn reformat_formula(formula: &str) -> String {
    let parsed = parse_formula_text(formula).unwrap_or_else(|error| panic!("{formula}: {error:?}"));
    parsed.formula.format_with_names(&parsed.spellings)
}

#[test]
fn operator_precedence_matches_spin() {
    for (input, expected) in [
        ("a -> b -> c", "(a -> b) -> c"),
        ("a <-> b -> c", "(a <-> b) -> c"),
        ("a || b && c", "a || (b && c)"),
        ("a U b && c", "(a U b) && c"),
        ("a U b W c V d M e", "(((a U b) W c) V d) M e"),
        ("[] a U b", "([] a) U b"),
        ("[] a -> b", "([] a) -> b"),
        ("!<> a && X b && !c && X d", "(!<> a) && (X b) && !c && X d"),
        ("![]p", "![] p"),
        ("[] n <= 2", "[] (n <= 2)"),
        ("G F n != 7", "[] <> (n != 7)"),
        ("n < 2 U n == 2", "(n < 2) U (n == 2)"),
    ] {
        assert_eq!(reformat_formula(input), expected);
    }
}

#[test]
fn every_operator_spelling_parses() {
    for (input, expected) in [
        ("always (a implies eventually b)", "[] (a -> <> b)"),
        ("next a until b weakuntil c release d", "(((X a) U b) W c) V d"),
        ("a /\\ b \\/ c equivalent d stronguntil e", "((a && b) || c) <-> (d U e)"),
        ("□(¬a ∧ b → ◇c ∨ ○⊤) ↔ ⊥", "([] ((!a && b) -> ((<> c) || X true))) <-> false"),
        ("GFa & XG!b | 1 R 0", "(([] <> a) && X [] !b) || (true V false)"),
        ("a xor b", "!(a <-> b)"),
        ("G(a)", "[] a"),
        ("[] (Full -> <> Go)", "[] (Full -> <> Go)"),
        ("G FULL", "[] FULL"),
    ] {
        assert_eq!(reformat_formula(input), expected);
    }
}

#[test]
fn parser_separates_propositions_from_operators() {
    for (input, atoms) in [
        ("(a+b) > 2", &["(a + b) > 2"][..]),
        ("(a && b) == c", &["(a && b) == c"]),
        ("(a && !b)", &["a", "b"]),
        ("(p U q)", &["p", "q"]),
        ("!x == 1", &["!x == 1"]),
        ("!(x == 1) && x==1", &["x == 1"]),
        ("!!(a || b) + 1 > 0", &["!!(a || b) + 1 > 0"]),
        ("[] ((c -> a : b) U d)", &["(c -> a : b)", "d"]),
        ("((a + 1) * 2 > 3)", &["(a + 1) * 2 > 3"]),
        ("p[1]@cs U len(c) > x.y", &["p[1]@cs", "len(c) > x.y"]),
        ("\"a U b\" U \"c\" U c", &["a U b", "c"]),
    ] {
        assert_eq!(parse_formula_text(input).unwrap().names, atoms, "{input}");
    }
}

#[test]
fn syntax_errors_report_their_offset() {
    for (input, start, message) in [
        ("", 0, "expected a formula"),
        ("a U", 3, "expected a formula"),
        ("[] (a U b", 9, "expected an operator or `)`"),
        ("(a U b c)", 7, "expected an operator or `)`"),
        ("(c -> a : )", 10, "expected a proposition"),
        ("a && $", 5, "expected a proposition"),
        ("(a U b) + 1", 3, "expected `)`"),
        ("a = 1", 2, "expected an operator or the end of the formula"),
        ("a)", 1, "expected an operator or the end of the formula"),
        ("[] x[1", 3, "expected a proposition"),
    ] {
        let error = parse_formula_text(input).err().expect(input);
        assert_eq!((error.span.unwrap().start, &*error.message), (start, message), "{input}");
    }
}

#[test]
fn depth_is_limited() {
    let shapes: [fn(usize) -> String; 4] = [
        |depth| "X ".repeat(depth) + "a",
        |depth| "a && ".repeat(depth) + "a",
        |depth| "(".repeat(depth) + "a" + &")".repeat(depth),
        |depth| "(a U ".repeat(depth) + "a" + &")".repeat(depth),
    ];
    for shape in shapes {
        assert!(reformat_formula(&shape(MAX_DEPTH)).contains('a'));
        let error = parse_formula_text(&shape(MAX_DEPTH + 1)).err().unwrap();
        assert_eq!(error.message, "the formula is nested more than 10000 levels deep");
    }
}

#[test]
fn printed_formula_round_trips() {
    let names = ["a", "x + 1 > 2", "\"b c\""];
    let mut rng = Rng::with_seed(1);
    for size in (0..2000).map(|case| case % 20) {
        let formula = FormulaGenerator::ALL.generate_formula(&mut rng, names.len(), size);
        let printed = formula.format_with_names(&names);
        assert_eq!(reformat_formula(&printed), printed);
        assert_eq!(
            parse_formula_text(&printed).unwrap().formula.compute_depth(),
            formula.compute_depth(),
            "{printed}"
        );
    }
}

#[test]
fn mutated_formula_parses_or_reports_valid_span() {
    let fragments =
        ["(", ")", "!", "\"", "[", "]", "->", ":", "==", "GF", " U ", "□", "é", "-", "@"];
    let mut rng = Rng::with_seed(2);
    for _ in 0..20_000 {
        let formula = FormulaGenerator::ALL.generate_formula(&mut rng, 3, 4).format_with_names(&[
            "p[i]@l",
            "!n < 2",
            "(c -> a : b)",
        ]);
        let mutated_text = mutate_text(&mut rng, &formula, &fragments);
        match parse_formula_text(&mutated_text) {
            Ok(parsed) => {
                assert_eq!(parsed.formula.list_atoms().len(), parsed.names.len(), "{mutated_text}")
            }
            Err(error) => {
                let span = error.span.unwrap();
                assert!(
                    mutated_text.get(span.start as usize..span.end as usize).is_some(),
                    "{mutated_text}"
                );
            }
        }
    }
}
