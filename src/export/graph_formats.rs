//! Prints an explicit Kripke structure as `.ks`, DOT and HOA.

use std::collections::BTreeSet;

use super::{
    ExportOutcome, MAX_LISTED_VALUES, create_export_error, format_declarations, format_ltl_blocks,
    join_lines,
};
use crate::frontend::hoa::DEADLOCK;
use crate::frontend::ks::{KripkeGraph, KripkeNode, KsDocument, KsPrinter, KsType, quote_name};
use crate::ltl::hoa::MAX_PROPOSITIONS;
use crate::ltl::print::{self, quote_dot_text};

pub fn format_ks_graph(document: &KsDocument, graph: &KripkeGraph) -> String {
    let name = |node: &KripkeNode| {
        if node.name.parse::<u32>().is_ok() && !node.name.starts_with('+') {
            node.name.clone()
        } else {
            quote_name(&node.name)
        }
    };
    let state = |node: &KripkeNode| {
        let labels = KsPrinter::from_document(document).format_labels(node).join(", ");
        let successors: Vec<String> =
            node.successors.iter().map(|&next| name(&graph.nodes[next])).collect();
        let labels = if labels.is_empty() { labels } else { format!(" {{ {labels} }}") };
        format!(
            "state {}{labels}{}{}",
            name(node),
            if successors.is_empty() { "" } else { " -> " },
            successors.join(", ")
        )
    };
    let list = |keyword: &str, predicate: fn(&&KripkeNode) -> bool| {
        let names: Vec<String> = graph.nodes.iter().filter(predicate).map(name).collect();
        (!names.is_empty()).then(|| format!("{keyword} {}", names.join(", ")))
    };
    let edge_count: usize = graph.nodes.iter().map(|node| node.successors.len()).sum();
    let mut lines = vec![format!(
        "// M = (S, S0, R, L) with |S| = {} and |R| = {edge_count}",
        graph.nodes.len()
    )];
    lines.extend(format_declarations(document).into_iter().chain(graph.nodes.iter().map(state)));
    lines.extend(
        list("init", |node| node.is_initial)
            .into_iter()
            .chain(list("end", |node| node.is_valid_end)),
    );
    join_lines(lines.into_iter().chain(format_ltl_blocks(document)))
}

/// Returns `graph` in DOT. A state without successors has a dashed self-loop, and a valid end state
/// also a double border.
pub fn format_dot(document: &KsDocument, graph: &KripkeGraph, title: &str) -> String {
    let mut lines = vec![
        "digraph kripke {".into(),
        format!("  graph [labelloc=t, label={}]", quote_dot_text(title)),
        "  node [shape=box, style=rounded]".into(),
    ];
    for (node_index, node) in graph.nodes.iter().enumerate() {
        let labels = KsPrinter::from_document(document)
            .format_labels(node)
            .into_iter()
            .map(|label| label.replace('"', ""));
        let label = quote_dot_text(
            &[node.name.clone()].into_iter().chain(labels).collect::<Vec<_>>().join("\n"),
        );
        let border = if node.is_valid_end { ", peripheries=2" } else { "" };
        lines.push(format!("  {node_index} [label={}{border}]", label.replace('\n', "\\n")));
        if node.is_initial {
            lines.extend([
                format!("  start{node_index} [shape=point]"),
                format!("  start{node_index} -> {node_index}"),
            ]);
        }
        lines.extend(node.successors.iter().map(|next| format!("  {node_index} -> {next}")));
        lines.extend(
            node.successors
                .is_empty()
                .then(|| format!("  {node_index} -> {node_index} [style=dashed]")),
        );
    }
    join_lines(lines.into_iter().chain(["}".into()]))
}

/// Returns `graph` in HOA, encoding values and deadlocks as [`crate::frontend::format_hoa`] reads them.
pub fn format_hoa(
    document: &KsDocument,
    graph: &KripkeGraph,
    title: &str,
) -> ExportOutcome<String> {
    let printer = KsPrinter::from_document(document);
    let kind = |variable: usize| document.variables[variable].domain.kind;
    let booleans = (0..document.variables.len())
        .filter(|&variable| kind(variable) == KsType::Boolean)
        .map(|variable| (variable, 1));
    let values = graph
        .nodes
        .iter()
        .flat_map(|node| &node.values)
        .copied()
        .filter(|value| kind(value.0) != KsType::Boolean);
    let atoms: BTreeSet<(usize, i32)> = booleans.chain(values).collect();
    if atoms.len() >= MAX_PROPOSITIONS || atoms.len() * graph.nodes.len() > MAX_LISTED_VALUES {
        return create_export_error(
            format!(
                "HOA output is too large: it needs {} propositions, one for each value of each variable, in each of {} states",
                atoms.len(),
                graph.nodes.len()
            ),
            "try `--as kripke`",
        );
    }
    let name = |&(variable, value): &(usize, i32)| match kind(variable) {
        KsType::Boolean => printer.format_variable(variable).replace('"', ""),
        kind => {
            format!("{}={}", printer.format_variable(variable), printer.format_value(value, kind))
                .replace('"', "")
        }
    };
    let mut names: Vec<String> = atoms.iter().map(name).collect();
    let is_deadlock = |node: &KripkeNode| node.successors.is_empty() && !node.is_valid_end;
    let deadlock_atom =
        atoms.iter().zip(&names).find(|(_, name)| *name == DEADLOCK).map(|pair| pair.0);
    if let Some(&(variable, _)) = deadlock_atom {
        for (index, node) in graph.nodes.iter().enumerate() {
            let has_only_self_loop = node.successors.iter().all(|&target| target == index);
            if is_deadlock(node) != (has_only_self_loop && node.get_value(variable) != 0) {
                let message = format!(
                    "HOA output marks deadlocks with the proposition `{DEADLOCK}`, but the model's own \
                     `{DEADLOCK}` has another meaning in state `{}`",
                    node.name
                );
                return create_export_error(
                    message,
                    "rename the proposition, or use `--as kripke`",
                );
            }
        }
    }
    let marks_deadlocks = deadlock_atom.is_none() && graph.nodes.iter().any(is_deadlock);
    names.extend(marks_deadlocks.then(|| DEADLOCK.into()));

    let mut lines = vec![
        "HOA: v1".into(),
        format!("name: {}", print::quote_string(title)),
        format!("States: {}", graph.nodes.len()),
    ];
    lines.extend(
        (0..graph.nodes.len())
            .filter(|&node_index| graph.nodes[node_index].is_initial)
            .map(|node_index| format!("Start: {node_index}")),
    );
    lines.push(format!(
        "AP: {}{}",
        names.len(),
        names.iter().map(|name| format!(" {}", print::quote_string(name))).collect::<String>()
    ));
    lines.extend(
        [
            "acc-name: all",
            "Acceptance: 0 t",
            "properties: state-labels explicit-labels state-acc",
            "--BODY--",
        ]
        .map(String::from),
    );
    for (node_index, node) in graph.nodes.iter().enumerate() {
        let values = node.get_valuation(document.variables.len());
        let truth_values = atoms
            .iter()
            .map(|&(variable, value)| values[variable] == value)
            .chain(marks_deadlocks.then(|| is_deadlock(node)));
        let literals: Vec<String> = truth_values
            .enumerate()
            .map(|(atom, holds)| format!("{}{atom}", if holds { "" } else { "!" }))
            .collect();
        let label = if literals.is_empty() { "t".into() } else { literals.join("&") };
        let successors =
            node.successors.iter().chain(node.successors.is_empty().then_some(&node_index));
        lines.push(format!("State: [{label}] {node_index} {}", print::quote_string(&node.name)));
        lines.push(successors.map(usize::to_string).collect::<Vec<_>>().join(" "));
    }
    Ok(join_lines(lines.into_iter().chain(["--END--".into()])))
}
