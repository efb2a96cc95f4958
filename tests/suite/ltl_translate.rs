//! Compares translated automata with the reference semantics of formulas.

use fastrand::Rng;
use lariat::ltl::{self, AcceptanceKind, BuchiAutomaton, ComponentStrength, Formula, TooLarge};

use crate::formulas::{FormulaGenerator, LassoWord};
use crate::ltl_syntax::parse_formula_text;

fn parse_formula(text: &str) -> Formula {
    parse_formula_text(text).unwrap().formula
}

fn translate_text(text: &str) -> BuchiAutomaton {
    ltl::translate_formula(&parse_formula(text)).unwrap()
}

/// Returns `count` copies of `pattern`, with `#` replaced by the index, joined by `operator`.
fn repeat_pattern(pattern: &str, operator: &str, count: usize) -> String {
    let copies = (0..count).map(|number| pattern.replace('#', &number.to_string()));
    copies.collect::<Vec<_>>().join(operator)
}

fn assert_same_language(formula: &Formula, automaton: &BuchiAutomaton, rng: &mut Rng) {
    for lasso in (0..24).map(|_| LassoWord::new_random(rng)) {
        assert_eq!(
            lasso.is_accepted_by(automaton),
            lasso.satisfies_formula(formula),
            "{formula:?} on {lasso:?}"
        );
    }
}

fn is_reachability(automaton: &BuchiAutomaton) -> bool {
    let components = automaton.compute_components().into_iter().enumerate();
    let mut accepting =
        components.filter(|(_, component)| component.strength != ComponentStrength::Rejecting);
    accepting.next().is_none_or(|(state, _)| automaton.is_universal(state))
        && accepting.next().is_none()
}

#[test]
fn lasso_evaluation_matches_known_values() {
    // The word is {a} followed by the cycle {b} {a, b} {}.
    let lasso = LassoWord { letters: vec![0b01, 0b10, 0b11, 0b00], prefix: 1 };
    for (text, holds) in [
        ("a U b", true),
        ("a && X X X X b", true),
        ("a && X X X b", false),
        ("[] <> (a && b)", true),
        ("<> [] (a || b)", false),
        ("a && [] (!b -> X b)", true),
        ("a && X X X (!a U (a && b))", true),
        ("(a || !b || b) W false", true),
        ("(a || !b || b) U false", false),
        ("(a && b) V (a || b)", true),
        ("false V (a || !a)", true),
        ("false M (a || !a)", false),
    ] {
        assert_eq!(lasso.satisfies_formula(&parse_formula(text)), holds, "{text}");
    }
}

#[test]
fn automata_accept_words_that_satisfy_their_formulas() {
    let operators =
        [FormulaGenerator::ALL, FormulaGenerator::WITHOUT_NEXT, FormulaGenerator::FAIRNESS];
    let kinds = [
        AcceptanceKind::Generalised,
        AcceptanceKind::Generalised,
        AcceptanceKind::Buchi,
        AcceptanceKind::StateBuchi,
    ];
    let cases = std::env::var("LARIAT_FORMULAS").map_or(600, |count| count.parse().unwrap());
    let mut rng = Rng::with_seed(3);
    for case in 0..cases {
        let (size, kind) = (rng.usize(1..11), kinds[case % kinds.len()]);
        let formula = operators[case % operators.len()].generate_formula(&mut rng, 3, size);
        let automaton = ltl::translate_with_acceptance(&formula, kind).unwrap();
        assert!(kind == AcceptanceKind::Generalised || automaton.set_count == 1);
        assert!(kind != AcceptanceKind::StateBuchi || automaton.is_state_based());
        assert_same_language(&formula, &automaton, &mut rng);
    }
}

#[test]
fn negated_safety_formula_needs_only_reachability() {
    let mut rng = Rng::with_seed(4);
    for size in (0..200).map(|case| case % 9) {
        let formula = FormulaGenerator::SAFETY.generate_formula(&mut rng, 3, size).into_negation();
        assert!(is_reachability(&ltl::translate_formula(&formula).unwrap()), "{formula:?}");
    }
    for semantic_safety_formula in
        ["(a U b) || [] a", "<> r -> (!p U r)", "[] (q && <> r -> (p U r))"]
    {
        assert!(
            is_reachability(&translate_text(&format!("!({semantic_safety_formula})"))),
            "{semantic_safety_formula}"
        );
    }
}

#[test]
fn common_formulas_translate_to_minimal_automata() {
    for (text, states, strength) in [
        ("false", 1, ComponentStrength::Rejecting),
        ("[] <> a && <> [] !a", 1, ComponentStrength::Rejecting),
        ("[] a", 1, ComponentStrength::Weak),
        ("![] (a -> <> b)", 2, ComponentStrength::Weak),
        ("![] <> a", 2, ComponentStrength::Weak),
        ("!<> [] a", 1, ComponentStrength::Strong),
        ("[] (a -> <> b)", 2, ComponentStrength::Strong),
    ] {
        let automaton = translate_text(text);
        let strongest =
            automaton.compute_components().iter().map(|component| component.strength).max();
        assert_eq!((automaton.states.len(), strongest), (states, Some(strength)), "{text}");
    }
}

#[test]
fn fairness_assumptions_keep_automaton_size_bounded() {
    for (assumption, count, states, transitions) in [
        ("[] <> a#", 8, 2, 11),
        ("(<> [] a# -> [] <> b#)", 8, 2, 19),
        ("([] <> a# -> [] <> b#)", 8, 258, 1600),
    ] {
        let text = format!("!({} -> [] (p -> <> q))", repeat_pattern(assumption, " && ", count));
        let automaton = translate_text(&text);
        assert_eq!(automaton.states.len(), states, "{text}");
        assert!(automaton.iter_transitions().count() <= transitions, "{text}");
        assert_same_language(&parse_formula(&text), &automaton, &mut Rng::with_seed(5));
    }
}

#[test]
fn more_than_64_sets_are_degeneralised() {
    for (count, sets) in [(64, 64), (70, 1)] {
        let automaton = translate_text(&repeat_pattern("[] <> a#", " && ", count));
        assert_eq!(automaton.set_count, sets);
        let mut lasso =
            LassoWord { letters: (0..count).map(|atom| 1 << atom).collect(), prefix: 0 };
        assert!(lasso.is_accepted_by(&automaton));
        lasso.prefix = 1;
        assert!(!lasso.is_accepted_by(&automaton));
    }
}

#[test]
fn translation_stays_nondeterministic_when_labels_are_exponential() {
    for count in [12, 40] {
        let text = format!("![] ({})", repeat_pattern("(a# || b#)", " && ", count));
        let automaton = translate_text(&text);
        assert_eq!(automaton.iter_transitions().count(), count + 2);
        assert!(is_reachability(&automaton));
    }
}

#[test]
fn deep_and_wide_formulas_are_translated() {
    assert_eq!(translate_text(&("X ".repeat(10_000) + "a")).states.len(), 10_002);
    assert_eq!(translate_text(&("G F ".repeat(5_000) + "a")).states.len(), 1);
    let wide = translate_text(&format!("[] ({})", repeat_pattern("a#", " && ", 9_000)));
    assert_eq!(wide.states[0][0].label.len(), 9_000);
}

#[test]
fn automaton_above_transition_limit_is_rejected() {
    let text = format!("[] ({})", repeat_pattern("(a# || b#)", " && ", 40));
    assert_eq!(ltl::translate_formula(&parse_formula(&text)), Err(TooLarge::Transitions));
}

#[test]
fn compound_atoms_preserve_semantics() {
    let mut rng = Rng::with_seed(9);
    for size in (0..500).map(|case| case % 12) {
        let formula = FormulaGenerator::ALL.generate_formula(&mut rng, 3, size);
        let (abstracted, definitions) = formula.with_compound_atoms(1, 3);
        assert!(definitions.iter().all(Formula::is_propositional));
        let mut lasso = LassoWord::new_random(&mut rng);
        for letter in &mut lasso.letters {
            *letter &= 0b111;
            for (index, definition) in definitions.iter().enumerate() {
                let holds =
                    LassoWord { letters: vec![*letter], prefix: 0 }.satisfies_formula(definition);
                *letter |= u128::from(holds) << (3 + index);
            }
        }
        assert_eq!(
            lasso.satisfies_formula(&abstracted),
            lasso.satisfies_formula(&formula),
            "{formula:?}"
        );
    }
}

#[test]
fn compound_atoms_avoid_exponential_labels() {
    let invariant = parse_formula(&format!("![] ({})", repeat_pattern("(a# && b#)", " || ", 40)));
    let (abstracted, definitions) = invariant.with_compound_atoms(8, 80);
    assert_eq!(
        (
            definitions.len(),
            ltl::translate_formula(&abstracted).unwrap().iter_transitions().count()
        ),
        (1, 3)
    );
}
