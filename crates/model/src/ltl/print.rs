//! Prints automata as HOA, Promela never claims and DOT.
//!
//! `names` holds the name of each atom, and `title` describes the automaton. Both are user input
//! and are escaped for the format.

use std::collections::BTreeMap;

use super::formula::is_single_operand;
use super::{AtomLiteral, BuchiAutomaton, BuchiTransition};

/// Returns `automaton` in HOA, with state-based acceptance where possible.
pub fn format_hoa(automaton: &BuchiAutomaton, names: &[String], title: &str) -> String {
    let (sets, on_states) = (automaton.set_count, automaton.is_state_based());
    let condition = join_or_default((0..sets).map(|set| format!("Inf({set})")), "&", "t");
    let kind = match sets {
        0 => "all".to_owned(),
        1 => "Buchi".to_owned(),
        _ => format!("generalized-Buchi {sets}"),
    };
    let propositions: String =
        names.iter().map(|name| format!(" {}", quote_string(name))).collect();
    let placement = if on_states { "state-acc" } else { "trans-acc" };
    let mut lines = vec![
        "HOA: v1".to_owned(),
        format!("name: {}", quote_string(title)),
        format!("States: {}", automaton.states.len()),
        "Start: 0".to_owned(),
        format!("AP: {}{propositions}", names.len()),
        format!("acc-name: {kind}"),
        format!("Acceptance: {sets} {condition}"),
        format!("properties: trans-labels explicit-labels {placement}"),
        "--BODY--".to_owned(),
    ];
    for (state, transitions) in automaton.states.iter().enumerate() {
        let state_marks = if on_states { get_state_marks(transitions) } else { 0 };
        lines.push(format!("State: {state}{}", format_marks(state_marks)));
        for BuchiTransition { label, target, marks } in transitions {
            let label = join_or_default(
                label.iter().map(|literal| format_literal(literal, &literal.atom.to_string())),
                "&",
                "t",
            );
            lines.push(format!("[{label}] {target}{}", format_marks(marks & !state_marks)));
        }
    }
    lines.join("\n") + "\n--END--\n"
}

/// Returns `automaton` as a Promela never claim.
///
/// # Panics
/// Unless `automaton` has exactly one acceptance set, which is state-based.
pub fn format_never_claim(automaton: &BuchiAutomaton, names: &[String], title: &str) -> String {
    assert!(
        automaton.set_count == 1 && automaton.is_state_based(),
        "a never claim needs state-based Büchi acceptance"
    );
    let name = |state: usize| match get_state_marks(&automaton.states[state]) {
        _ if automaton.is_universal(state) => "accept_all".to_owned(),
        0 => format!("T0_S{state}"),
        _ => format!("accept_S{state}"),
    };
    let comment = title.replace("*/", "* /").replace(['\n', '\r'], " ");
    let mut lines = vec![format!("never {{ /* {comment} */")];
    let states = 0..if automaton.is_universal(0) { 1 } else { automaton.states.len() };
    for state in states.clone().filter(|&state| !automaton.is_universal(state)) {
        lines.push(format!("{}:", name(state)));
        if automaton.states[state].is_empty() {
            lines.push("\tfalse;".to_owned());
            continue;
        }
        lines.push("\tif".to_owned());
        for BuchiTransition { label, target, .. } in &automaton.states[state] {
            // Parenthesised, because the name may be a macro that expands to operators.
            let literals = label
                .iter()
                .map(|literal| format_literal(literal, &format!("({})", names[literal.atom])));
            lines.push(format!(
                "\t:: ({}) -> goto {}",
                join_or_default(literals, " && ", "1"),
                name(*target)
            ));
        }
        lines.push("\tfi;".to_owned());
    }
    // Terminating the claim lets SPIN report a violation without a cycle search.
    if states.into_iter().any(|state| automaton.is_universal(state)) {
        lines.push("accept_all:\n\tskip".to_owned());
    }
    lines.join("\n") + "\n}\n"
}

pub fn format_dot(automaton: &BuchiAutomaton, names: &[String], title: &str) -> String {
    let on_states = automaton.set_count <= 1 && automaton.is_state_based();
    let literal = |literal: &AtomLiteral| match names[literal.atom].as_str() {
        name if is_single_operand(name) => format_literal(literal, name),
        name => format_literal(literal, &format!("({name})")),
    };
    let mut lines = vec![
        "digraph automaton {".to_owned(),
        format!("  graph [rankdir=LR, labelloc=t, label={}]", quote_dot_text(title)),
        "  start [shape=point]".to_owned(),
        "  start -> 0".to_owned(),
    ];
    for (state, transitions) in automaton.states.iter().enumerate() {
        let accepts = on_states && get_state_marks(transitions) == automaton.get_all_marks();
        lines
            .push(format!("  {state} [shape={}]", if accepts { "doublecircle" } else { "circle" }));
        let mut edges: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for BuchiTransition { label, target, marks } in transitions {
            let cubes = edges.entry((target, if on_states { 0 } else { *marks })).or_default();
            cubes.push(join_or_default(label.iter().map(literal), " && ", "true"));
        }
        for ((target, marks), cubes) in edges {
            let label = quote_dot_text(&(cubes.join(" || ") + &format_marks(marks)));
            lines.push(format!("  {state} -> {target} [label={label}]"));
        }
    }
    lines.join("\n") + "\n}\n"
}

fn get_state_marks(transitions: &[BuchiTransition]) -> u64 {
    transitions.first().map_or(0, |first| first.marks)
}

fn format_marks(marks: u64) -> String {
    let sets = (0..u64::BITS).filter(|set| marks >> set & 1 == 1).map(|set| set.to_string());
    if marks == 0 { String::new() } else { format!(" {{{}}}", join_or_default(sets, " ", "")) }
}

fn format_literal(literal: &AtomLiteral, name: &str) -> String {
    format!("{}{name}", if literal.positive { "" } else { "!" })
}

fn join_or_default(parts: impl Iterator<Item = String>, separator: &str, default: &str) -> String {
    let parts: Vec<String> = parts.collect();
    if parts.is_empty() { default.to_owned() } else { parts.join(separator) }
}

/// Returns `text` as a DOT string. Escapes `&`, because Graphviz decodes HTML entities in plain
/// labels.
pub fn quote_dot_text(text: &str) -> String {
    quote_string(&text.replace('&', "&amp;").replace("&amp;&amp; ", "&& "))
}

pub fn quote_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
