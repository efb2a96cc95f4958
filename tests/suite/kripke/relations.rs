//! Compares the solver with brute force on generated relations.

use std::collections::BTreeSet;

use fastrand::Rng;
use lariat::export::ExportFormat;
use lariat::frontend::{self, FrontendOptions, ModelLanguage};
use lariat::ir::interpreter::Interpreter;

use super::{assert_matches_interpreter, export_text, load_model, try_load_model};
use crate::support::get_seed_range;

const NAMES: [&str; 4] = ["x", "y", "z", "b"];
const DOMAINS: [(i32, i32); 4] = [(-2, 7), (0, 3), (1, 3), (0, 1)];

type RelationValuation = [i32; 4];
type TermEvaluator = Box<dyn Fn(&[RelationValuation; 2]) -> i32>;

/// The text of a term, and its evaluator for a state and a successor.
struct GeneratedTerm(String, TermEvaluator);

fn combine_terms(
    GeneratedTerm(left_text, left): GeneratedTerm,
    symbol: &str,
    apply: fn(i32, i32) -> i32,
    GeneratedTerm(right_text, right): GeneratedTerm,
) -> GeneratedTerm {
    GeneratedTerm(
        format!("({left_text} {symbol} {right_text})"),
        Box::new(move |pair| apply(left(pair), right(pair))),
    )
}

fn create_constant(value: i32) -> GeneratedTerm {
    GeneratedTerm(value.to_string(), Box::new(move |_| value))
}

fn create_variable(index: usize, primed: bool) -> GeneratedTerm {
    let text = format!("{}{}", NAMES[index], if primed { "'" } else { "" });
    GeneratedTerm(text, Box::new(move |pair| pair[usize::from(primed)][index]))
}

fn generate_number(random: &mut Rng, depth: u32) -> GeneratedTerm {
    let inner = |random: &mut Rng| generate_number(random, depth - 1);
    match random.u32(..if depth == 0 { 4 } else { 11 }) {
        0 => create_constant(random.i32(-2..6)),
        1..=3 => create_variable(random.usize(..3), random.u32(..5) < 2),
        4 => combine_terms(inner(random), "+", |a, b| a + b, inner(random)),
        5 => combine_terms(inner(random), "-", |a, b| a - b, inner(random)),
        6 => combine_terms(create_constant(random.i32(-3..4)), "*", |a, b| a * b, inner(random)),
        7 => {
            combine_terms(inner(random), "mod", i32::rem_euclid, create_constant(random.i32(1..5)))
        }
        8 => combine_terms(inner(random), "/", |a, b| a / b, create_variable(2, random.bool())),
        9 => create_conditional(generate_condition(random, 0), inner(random), inner(random)),
        _ => inner(random),
    }
}

fn create_conditional(
    GeneratedTerm(a, test): GeneratedTerm,
    GeneratedTerm(b, then): GeneratedTerm,
    GeneratedTerm(c, otherwise): GeneratedTerm,
) -> GeneratedTerm {
    GeneratedTerm(
        format!("if {a} then {b} else {c} endif"),
        Box::new(move |pair| if test(pair) != 0 { then(pair) } else { otherwise(pair) }),
    )
}

fn generate_condition(random: &mut Rng, depth: u32) -> GeneratedTerm {
    let inner = |random: &mut Rng| generate_condition(random, depth - 1);
    let kind =
        if depth == 0 || random.u32(..6) == 0 { random.u32(..10) } else { random.u32(10..21) };
    match kind {
        0..=2 => combine_terms(
            create_variable(random.usize(..3), true),
            "=",
            |a, b| (a == b).into(),
            generate_number(random, 1),
        ),
        3 => combine_terms(
            generate_number(random, 2),
            "=",
            |a, b| (a == b).into(),
            generate_number(random, 1),
        ),
        4 => combine_terms(
            generate_number(random, 2),
            "<",
            |a, b| (a < b).into(),
            generate_number(random, 1),
        ),
        5 => combine_terms(
            generate_number(random, 1),
            "≥",
            |a, b| (a >= b).into(),
            generate_number(random, 2),
        ),
        6 => combine_terms(
            generate_number(random, 0),
            "!=",
            |a, b| (a != b).into(),
            generate_number(random, 0),
        ),
        7 => create_variable(3, random.bool()),
        8 | 9 => {
            let (index, is_complement) = (random.usize(..4), random.bool());
            let text =
                format!("same({}{})", if is_complement { "V \\ " } else { "" }, NAMES[index]);
            GeneratedTerm(
                text,
                Box::new(move |[current, next]| {
                    (0..4)
                        .all(|item| (item == index) == is_complement || current[item] == next[item])
                        .into()
                }),
            )
        }
        10..=13 => combine_terms(inner(random), "and", |a, b| a & b, inner(random)),
        14..=16 => combine_terms(inner(random), "or", |a, b| a | b, inner(random)),
        17 => combine_terms(inner(random), "->", |a, b| (a <= b).into(), inner(random)),
        18 => combine_terms(inner(random), "<->", |a, b| (a == b).into(), inner(random)),
        19 => create_conditional(inner(random), inner(random), inner(random)),
        _ => {
            let GeneratedTerm(text, value) = inner(random);
            GeneratedTerm(format!("(not {text})"), Box::new(move |pair| 1 - value(pair)))
        }
    }
}

fn list_valuations() -> Vec<RelationValuation> {
    DOMAINS.iter().enumerate().fold(vec![[0; 4]], |valuations, (index, &(low, high))| {
        let with = |mut values: RelationValuation, value| {
            values[index] = value;
            values
        };
        valuations
            .into_iter()
            .flat_map(|values| (low..=high).map(move |value| with(values, value)))
            .collect()
    })
}

#[test]
fn solver_successors_match_brute_force() {
    let (valuations, mut edges) = (list_valuations(), 0);
    for seed in get_seed_range(200) {
        let mut random = Rng::with_seed(seed);
        let GeneratedTerm(relation, holds) = generate_condition(&mut random, 2 + seed as u32 % 4);
        // An `int` has no finite domain, so the solver must derive its bounds.
        let (domain, bounds) =
            if seed % 3 == 0 { ("int", "-2 <= x' <= 7 and") } else { ("-2..7", "") };
        let text = format!(
            "var x : {domain} var y : 0..3 var z : 1..3 var b : bool\ninit x in -2..7\ntrans {bounds} {relation}"
        );
        // A `same` that conflicts with an assignment is an error, but is literal under a negation.
        let text = match try_load_model("r.ks", &text, &[]) {
            Err(errors) if errors.contains("`same` keeps") => {
                text.replace("same(", "not not same(")
            }
            _ => text,
        };
        for text in [&text, &export_text("r.ks", &text, ExportFormat::Formula)] {
            let model = load_model("r.ks", text, &[]);
            let interpreter = Interpreter::new(&model);
            let states: Vec<_> = interpreter.iter_initial_states().collect();
            assert!(states.iter().map(|state| &state.globals.cells).eq(&valuations));
            for (state, &current) in (0..8)
                .map(|_| random.usize(..valuations.len()))
                .map(|item| (&states[item], &valuations[item]))
            {
                let steps = interpreter.list_steps(state);
                let actual: BTreeSet<&[i32]> = steps
                    .iter()
                    .map(|step| &step.get_target(state).unwrap().globals.cells[..])
                    .collect();
                let expected: BTreeSet<&[i32]> = valuations
                    .iter()
                    .filter(|&&next| holds(&[current, next]) != 0)
                    .map(|item| &item[..])
                    .collect();
                assert_eq!(actual, expected, "seed {seed}, from {current:?}\n{text}");
                edges += actual.len();
            }
        }
        if seed % 4 == 0 {
            let text = text.replace("x in -2..7", "x = 1 and y = 2 and b");
            let model = load_model("r.ks", &text, &[]);
            assert_matches_interpreter(&model, &text, 6);
        }
    }
    assert!(edges > 1000);
}

#[test]
fn initial_states_match_brute_force() {
    for seed in get_seed_range(300) {
        let GeneratedTerm(formula, holds) = generate_condition(&mut Rng::with_seed(seed), 3);
        if formula.contains("same") {
            continue;
        }
        let text = format!(
            "var x : -2..7 var y : 0..3 var z : 1..3 var b : bool init {} trans same(V)",
            formula.replace('\'', "")
        );
        let expected: Vec<RelationValuation> =
            list_valuations().into_iter().filter(|&values| holds(&[values; 2]) != 0).collect();
        match try_load_model("r.ks", &text, &[]) {
            Ok(model) => assert!(
                Interpreter::new(&model)
                    .iter_initial_states()
                    .map(|item| item.globals.cells)
                    .eq(expected),
                "{text}"
            ),
            Err(diagnostics) => {
                assert!(expected.is_empty() && diagnostics.contains("S0 is empty"), "{diagnostics}")
            }
        }
    }
}

#[test]
fn independent_cases_yield_linearly_many_edges() {
    let text = "var a[40] : 0..1000000  init forall i in 0..39: a[i] = i
        trans forall i in 0..39: (a[i] < 39 and a[i]' = a[i] + 1) or (a[i] = 39 and a[i]' = 0)";
    let model = load_model("r.ks", text, &[]);
    assert!(model.iter_edges().count() < 40);
    assert_matches_interpreter(&model, text, 40);
    assert_eq!(
        super::compute_verdicts("r.ks", text, &["G F a[0] = 39"]),
        (40, vec!["holds", "holds"])
    );
}

#[test]
fn unsatisfiability_warnings_agree_with_brute_force() {
    const DECLARATIONS: &str = "var x : -2..7 var y : 0..3 var z : 1..3 var b, k : bool trans ";
    let (states, mut warning_count) = (list_valuations(), 0);
    for seed in get_seed_range(100) {
        let mut random = Rng::with_seed(seed);
        let conjuncts = [(); 4].map(|()| generate_condition(&mut random, 1));
        let relation = conjuncts.each_ref().map(|conjunct| conjunct.0.as_str()).join(" and ");
        let text = format!("{DECLARATIONS}k' and {relation}");
        let loaded = frontend::load_model(
            ModelLanguage::Ks,
            "r.ks".as_ref(),
            text.as_bytes(),
            &FrontendOptions::default(),
        );
        if loaded.diagnostics.iter().any(|diagnostic| {
            diagnostic.message == "this disjunct is unsatisfiable"
                && diagnostic.span.is_some_and(|span| span.start as usize == DECLARATIONS.len())
        }) {
            let mut pairs =
                states.iter().flat_map(|&current| states.iter().map(move |&next| [current, next]));
            let is_solution = |pair| conjuncts.iter().all(|conjunct| conjunct.1(&pair) != 0);
            assert!(!pairs.any(is_solution), "seed {seed}\n{text}");
            warning_count += 1;
        }
    }
    assert!(warning_count > 0);
}
